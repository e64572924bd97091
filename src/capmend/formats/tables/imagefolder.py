"""Writing Hugging Face imagefolder metadata, by merging into whatever is already there."""

import io
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import changes
from capmend.formats.authorship import digest
from capmend.formats.columns import (
    CAPTION_COLUMNS,
    EDIT_COLUMNS,
    Columns,
    Record,
    all_keys,
    caption_columns,
    find_columns,
    free_name,
    own_columns,
    to_record,
)
from capmend.formats.destination import Destination, WriteReport
from capmend.formats.discovery import METADATA
from capmend.formats.limits import BadRow
from capmend.formats.records import Dataset, ReadOptions, Row
from capmend.formats.replacing import state_of
from capmend.formats.tables import delimited, jsonl, parquet
from capmend.formats.undo import FileChange


class _MetadataFile:
    """One metadata file's records, by image."""

    def __init__(self, path: Path, source: Dataset | None) -> None:
        self.path, self.before = path, state_of(path)
        self.changed = False
        reader = {".csv": delimited.load, ".parquet": parquet.load}.get(path.suffix, jsonl.load)
        loaded, problems = reader(path) if path.exists() and path.stat().st_size else ([], [])
        problems += [
            f"{path}: line {number}: not an object" for number, one in loaded if not isinstance(one, dict)
        ]
        if problems:
            raise CapmendError(f"{problems[0]}; mend that first, or the line would be lost")
        self.records: list[Record] = [record for _, record in loaded]

        names = all_keys(self.records) or ["file_name"]
        column = source.caption_column if source and source.format == "imagefolder" else None
        if column not in names and caption_columns(names, ReadOptions()):
            column = None
        elif column not in names:
            names.append(column := column or "caption")
        self.columns: Columns = find_columns(path, names, ReadOptions(caption_column=column))
        self.by_image: dict[str, list[Record]] = {}
        for record in self.records:
            self.by_image.setdefault(_normal(str(record.get(self.columns.image)), path.parent), []).append(
                record
            )

    def captions(self, name: str) -> list[str]:
        try:
            rows = [row for record in self.by_image.get(name, ()) for row in self.columns.rows(record)]
        except BadRow as error:
            raise CapmendError(f"{self.path}: {name}: {error}") from None
        return [row.caption for row in rows if row.caption]

    def put(self, name: str, rows: list[Row]) -> None:
        """Give the image these captions in place of its own. Its other columns stay."""
        self.changed = True
        old = self.by_image.get(name, [])
        first = self.columns.captions[0]
        if len(old) == 1 and len(self.columns.captions) > 1:
            texts = [row.caption for row in rows]
            old[0].update({column: texts.pop(0) if texts else None for column in self.columns.captions})
        elif len(old) == 1 and isinstance(old[0].get(first), list):
            old[0][first] = [row.caption for row in rows]
        else:
            for record, row in zip(old, rows, strict=False):
                new = to_record(row, {self.columns.image: name, first: row.caption})
                ours = {first, *own_columns(record)}
                for key in new.keys() & record.keys() & (EDIT_COLUMNS | CAPTION_COLUMNS) - {"error", *ours}:
                    if record[key] not in (None, "", new[key]):
                        record[free_name(key, record)] = record[key]
                    del record[key]
                record |= {key: new[key] for key in new if key not in record or key in ours}
            for record in old[len(rows) :]:
                record.clear()
            self.records += [
                to_record(row, {self.columns.image: name, first: row.caption}) for row in rows[len(old) :]
            ]

    def change(self) -> FileChange:
        records, file = list(filter(None, self.records)), io.BytesIO()
        if self.path.suffix == ".csv":
            delimited.dump(records, file, verbatim=self.columns.image)
        else:
            (parquet.dump if self.path.suffix == ".parquet" else jsonl.dump)(records, file)
        data = file.getvalue()
        return FileChange(self.path, self.before, digest(data), lambda temporary: temporary.write_bytes(data))


def has_captions(rows: Sequence[Row], destination: Destination, source: Dataset | None) -> list[bool]:
    held = [((one.path, name), one.captions(name)) for one, name in _places(rows, destination, source)]
    if source:
        source.seen = dict(held) | source.seen
    return [bool(captions) and not destination.overwrite for _, captions in held]


def write(rows: Sequence[Row], destination: Destination, source: Dataset | None) -> WriteReport:
    report = WriteReport(destination.dry_run)
    groups: dict[tuple[_MetadataFile, str], list[Row]] = {}
    for row, place in zip(rows, _places(rows, destination, source), strict=True):
        if row.caption:
            groups.setdefault(place, []).append(row)
    for (metadata, name), group in groups.items():
        before, after = metadata.captions(name), [row.caption for row in group]
        if before == after:
            continue
        if source and source.seen.get((metadata.path, name), before) != before:
            report.problems.append(
                f"{metadata.path}: {name}: not written, as it has changed since it was read"
            )
            continue
        if before and not destination.overwrite:
            report.kept.append(metadata.path.parent / name)
            continue
        metadata.put(name, group)
        if destination.dry_run:
            report.preview.append(f"{metadata.path}: {name}: {f'{before} -> ' if before else ''}{after}")
    files = list(dict.fromkeys(metadata for metadata, _ in groups))
    report.unchanged += [metadata.path for metadata in files if not metadata.changed]
    planned = [metadata.change() for metadata in files if metadata.changed]
    changes.apply(planned, report, (metadata.path.parent for metadata in files))
    return report


def _places(
    rows: Sequence[Row], destination: Destination, source: Dataset | None
) -> list[tuple[_MetadataFile, str]]:
    """For each row, the metadata file that is nearest above its image, and the image's name from there."""
    target = destination.path or (source.root if source else None)
    if target is None:
        raise CapmendError("name the folder for the imagefolder metadata with -o")
    named = target.name in METADATA
    top = target.parent if named else target
    load = cache(lambda path: _MetadataFile(path, source))
    real = cache(Path.resolve)

    @cache
    def nearest(folder: Path) -> Path:
        if named:
            return target
        for parent in (folder, *folder.parents):
            for path in (top / parent / name for name in METADATA):
                if path.is_file() and real(path.parent).is_relative_to(real(top)):
                    return path
        return top / METADATA[0]

    places = []
    for row in rows:
        name, path = row.file_name, nearest(Path())
        if isinstance(row.image, Path):
            for image, base in (
                (row.image.absolute(), top.absolute()),
                (real(row.image.parent) / row.image.name, real(top)),
            ):
                if image.is_relative_to(base) and ".." not in (relative := image.relative_to(base)).parts:
                    path = nearest(relative.parent)
                    name = (top / relative).relative_to(path.parent).as_posix()
                    break
        places.append((load(path), _normal(name, path.parent)))
    return places


def _normal(name: str, folder: Path) -> str:
    """Outer spaces and backslashes are slips and Windows's separators, unless a file is really so named."""
    tidy = name.strip().replace("\\", "/")
    is_literal = tidy != name and os.path.isfile(folder / name)
    return os.path.normpath(name if is_literal else tidy).replace(os.sep, "/")
