"""One data set from several files: shards, a file for each split, or metadata in each folder."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from capmend.formats.records import Dataset, Row, SplitName, split_name


def join(folder: Path, parts: Sequence[Dataset], *, relative: bool = False) -> Dataset:
    """With `relative`, each part's file names count from where that part lies."""
    places = [part.path.relative_to(folder) for part in parts]
    splits = [split_in(place) for place in places]
    named_for_splits = all(splits) and (len(parts) > 1 or relative)
    clash = not relative and _names_clash(parts)
    for part, place, split in zip(parts, places, splits, strict=True):
        prefix = place.with_suffix("") if clash else place.parent if relative else Path()
        for row in part.rows:
            if prefix.parts:
                row.file_name = f"{prefix.as_posix()}/{row.file_name}"
            if named_for_splits:
                row.split = row.split or split
    return replace(
        parts[0],
        path=parts[0].path if places == [Path(places[0].name)] else folder,
        rows=[row for part in parts for row in part.rows],
        problems=[line for part in parts for line in part.problems],
        notes=list(dict.fromkeys(line for part in parts for line in part.notes)),
        understood=list(dict.fromkeys(line for part in parts for line in part.understood)),
    )


def split_in(place: Path) -> SplitName | None:
    """The split named in a path such as `annotations/captions_val2017.json`."""
    return next(filter(None, map(split_name, re.findall("[a-z]+", str(place).lower()))), None)


def split_by_folder(rows: Sequence[Row]) -> None:
    """Take splits from `train/`, `val/` and `test/`, but only if every image is in one of them."""
    splits = [split_name(row.file_name.partition("/")[0]) for row in rows]
    if all(splits):
        for row, split in zip(rows, splits, strict=True):
            row.split = row.split or split


def _names_clash(parts: Sequence[Dataset]) -> bool:
    """Whether one name means different images in different parts."""
    images: dict[str, object] = {}
    for part in parts:
        named = {row.file_name: row.image for row in part.rows if row.image}
        if any(images.get(name, image) != image for name, image in named.items()):
            return True
        images |= named
    return False
