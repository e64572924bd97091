"""Writing captions, without ever losing the ones that were there."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from capmend.errors import CapmendError
from capmend.formats import authorship, changes
from capmend.formats import source as to_source
from capmend.formats.columns import Record, plain, to_record
from capmend.formats.destination import TABLES, Destination, WriteReport
from capmend.formats.discovery import METADATA
from capmend.formats.locating import coco_id
from capmend.formats.photos import writing as photos
from capmend.formats.records import Dataset, Row
from capmend.formats.replacing import state_of
from capmend.formats.tables import coco, delimited, imagefolder, jsonl, parquet
from capmend.formats.undo import FileChange
from capmend.support.files import remove_leftovers, staged


def check_destination(
    rows: Sequence[Row], destination: Destination, *, source: Dataset | None = None
) -> None:
    """Raise now whatever would stop `write_captions` after the work is done."""
    path, kind = destination.path, destination.kind
    if kind == "parquet" or (path and path.name == "metadata.parquet"):
        parquet.require_arrow()
    if kind == "source":
        assert source
        to_source.check(destination, source)
        if path:
            _check_folder(path.parent)
        return
    if kind == "imagefolder":
        imagefolder.has_captions(rows[:1], destination, source and replace(source))
        path = path or (source.root if source else None)
    if path is None:
        if kind == "parquet":
            raise CapmendError("Parquet cannot go to standard output: name a file with -o")
        if kind not in TABLES:
            _check_beside_images(rows)
    elif kind in TABLES:
        _check_table(path, destination, source)
    else:
        _check_folder(path.parent if kind == "imagefolder" and path.name in METADATA else path)


def already_captioned(
    rows: Sequence[Row], destination: Destination, *, source: Dataset | None = None
) -> list[bool]:
    """For each row, whether the destination holds a caption that will be kept, so that none is needed.

    Call it before the work. It notes in `source` what is there, and `write_captions` replaces nothing else.
    """
    if destination.kind in TABLES:
        if source and destination.path:
            source.seen.setdefault(destination.path, state_of(destination.path))
        return [False] * len(rows)
    if destination.kind == "imagefolder":
        return imagefolder.has_captions(rows, destination, source)
    if destination.kind == "source":  # a copy takes a mended caption, but no new one in place of an old
        return [
            any(place.held[0] for place in row.places)
            and not (destination.overwrite or (destination.path and row.caption))
            for row in rows
        ]
    return photos.have_captions(rows, destination, source)


def write_captions(
    rows: Sequence[Row], destination: Destination, *, source: Dataset | None = None, like_source: bool = False
) -> WriteReport:
    """Write rows, with their `extra` columns wherever the format has columns.

    With `like_source`, a table has the names and the order of the source's columns, and then any others.
    """
    if destination.kind == "source":
        assert source
        return to_source.write(rows, destination, source)
    if destination.kind == "imagefolder":
        return imagefolder.write(rows, destination, source)
    if destination.kind not in TABLES:
        return photos.write(rows, destination, source)
    before = state_of(destination.path) if destination.path else None
    check_destination(rows, destination, source=source)
    model = source if like_source else None
    if destination.path is None:
        sys.stdout.flush()
        _dump(rows, destination.kind, sys.stdout.buffer, model)
        sys.stdout.buffer.flush()
        return WriteReport()
    before = source.seen.get(destination.path, before) if source else before
    return _write_table(rows, destination.path, before, destination, model)


def _check_table(path: Path, destination: Destination, source: Dataset | None) -> None:
    _check_folder(path.parent)
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise CapmendError(f"{path} is a folder, a link or a device: name a file")
    if destination.overwrite or not path.exists() or not path.stat().st_size:
        return
    is_input = source and source.caption_file == source.path and path.samefile(source.path)
    if is_input or not authorship.is_own_output(path):
        raise CapmendError(f"{path} exists: choose another name, or pass --overwrite (which can be undone)")


def _check_folder(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise CapmendError(f"{existing} is a file, where the output needs a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise CapmendError(f"{existing} cannot be written to: name another place with -o")


def _check_beside_images(rows: Sequence[Row]) -> None:
    folders = {row.image.parent for row in rows if isinstance(row.image, Path) and not row.outside}
    if folders and not any(os.access(folder, os.W_OK) for folder in folders):
        _check_folder(min(folders))
    if not folders and any(row.outside for row in rows):
        raise CapmendError(
            "the images lie outside the captions' folder; to write beside them, name theirs with --images"
        )
    if not folders and any(row.image for row in rows):
        raise CapmendError("the images are inside an archive, so name a folder for the sidecars with -o")


def _write_table(
    rows: Sequence[Row], path: Path, before: str | None, destination: Destination, model: Dataset | None
) -> WriteReport:
    if destination.dry_run:
        line = f"{path}: {len(rows):,} rows{', in place of the file that is there' if before else ''}"
        return WriteReport(dry_run=True, written=[path], replaced=[path] if before else [], preview=[line])
    report = WriteReport()
    with staged(path) as table:
        with table.open("wb") as file:
            _dump(rows, destination.kind, file, model)
        change = FileChange(path, before, after := authorship.file_digest(table), table.replace)
        if state_of(path) == after:
            return WriteReport(unchanged=[path])
        authorship.remember(path, after)
        if before:
            changes.apply([change], report, [path.parent])
        else:  # a new table replaces nothing, so `undo` leaves it
            with changes.noting(report, path):
                changes.carry_out(change)
                report.written.append(path)
            remove_leftovers(path.parent)
    if report.problems:
        raise CapmendError(report.problems[0])
    return report


def _dump(rows: Sequence[Row], kind: str, file: BinaryIO, model: Dataset | None) -> None:
    several_splits = len({row.split for row in rows}) > 1
    records = [_result(row) if kind == "json" else _record(row, several_splits) for row in rows]
    if model and kind != "json" and {model.image_column, model.caption_column} <= set(model.columns):
        records = [_like(model, row) for row in rows]
    if kind == "parquet":
        embedded = any(row.image and not isinstance(row.image, Path) for row in rows)
        parquet.dump(
            records, file, [row.image for row in rows] if embedded else (), [row.file_name for row in rows]
        )
    elif kind in ("csv", "tsv"):
        delimited.dump(records, file, "," if kind == "csv" else "\t")
    else:
        (coco.dump_results if kind == "json" else jsonl.dump)(records, file)


def _record(row: Row, with_split: bool) -> Record:
    known: Record = {"file_name": row.file_name, "caption": row.caption}
    if row.image_id is not None:
        known["image_id"] = row.image_id
    if with_split and "split" not in map(plain, row.extra):
        known["split"] = row.split
    return to_record(row, known)


def _like(model: Dataset, row: Row) -> Record:
    known = {"image_id": row.image_id, model.image_column: row.file_name, model.caption_column: row.caption}
    if model.image_column == "image_id" and row.image_id is not None:
        known["image_id"] = row.image_id
    values = row.extra | known
    return {name: values[name] for name in model.columns if name in values} | row.extra


def _result(row: Row) -> Record:
    image_id = next(one for one in (row.image_id, coco_id(row.file_name), row.file_name) if one is not None)
    known: Record = {"image_id": image_id, "caption": row.caption or ""}
    if row.file_name != str(image_id):
        known["file_name"] = row.file_name
    return to_record(row, known)
