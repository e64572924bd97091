"""Which column is which, for every format that is a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.records import Dataset, ReadOptions, Row, split_name

Record = dict[str, Any]

# Names without case, spaces or punctuation. An earlier group wins; two names from one group are ambiguous.
_IMAGE = (
    ("filename",),
    ("filepath", "imagepath", "imgpath", "imagefile", "imagefilename"),
    ("imagename", "imgname"),
    ("image", "img", "photo", "picture"),
    ("file", "path", "sourcefile"),
    ("imageid",),
    ("cocoid",),
    ("imgid", "photoid"),
    ("key",),
    ("name",),
    ("id",),
)
_CAPTION = (
    ("caption", "captions", "text"),
    ("comment", "description", "alttext", "alt", "sentence", "sentences", "raw", "txt", "imagecaption"),
    ("prompt",),
    ("title",),
)
# What `check` and `edit` say of a caption, by the type that a cell of text must be given back.
NUMBER_COLUMNS = ("fit", "doubt")
JSON_COLUMNS = ("edits", "claims", "flagged", "alternatives", "explanation")
OPTIONAL_TEXT_COLUMNS = ("suggestion", "note")
EDIT_COLUMNS = ("original", *NUMBER_COLUMNS, *JSON_COLUMNS, *OPTIONAL_TEXT_COLUMNS)
_ID = ("imageid", "cocoid", "imgid")


def as_id(value: object) -> int | str | None:
    """An id or a name, if the value is one. Pandas and spreadsheets write 12 as 12.0."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def plain(name: str) -> str:
    """`File Name`, `file_name` and `fileName` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Columns:
    image: str
    captions: tuple[str, ...]  # several for `caption_0`, `caption_1`, ...
    image_id: str | None = None
    split: str | None = None

    def rows(self, record: Mapping[str, Any]) -> list[Row]:
        """One row for each caption in the record, or one with no caption."""
        name = record.get(self.image)
        name = as_id(name.get("path") if isinstance(name, dict) else name)
        if name is None:
            raise BadRow(f"no image is named in {self.image!r}")
        image_id = as_id(record.get(self.image_id)) if self.image_id else None
        split = split_name(record.get(self.split)) if self.split else None
        extra = {
            key: value
            for key, value in record.items()
            if key != self.image and key not in self.captions and key != "image_id"
        }
        texts: list[str | None] = []
        for column in self.captions:
            value = record.get(column)
            for one in value if isinstance(value, list) else (value,):
                if text := checked_caption(one.get("raw", one) if isinstance(one, dict) else one):
                    texts.append(text)
        return [Row(str(name), text, None, image_id, split, dict(extra)) for text in texts or [None]]


def image_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    return _best(names, [(plain(options.image_column),)] if options.image_column else _IMAGE)


def caption_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    if options.caption_column:
        return _best(names, [(plain(options.caption_column),)])
    if {"original", "caption", "edits"} <= set(names):  # written by `capmend edit`
        return ["caption"]
    return _best(names, _CAPTION[:1]) or _numbered(names) or _best(names, _CAPTION[1:])


def find_columns(path: Path, names: Sequence[str], options: ReadOptions) -> Columns:
    image = _only(path, names, image_columns(names, options), options.image_column, "image")
    captions = caption_columns(names, options)
    if not captions or captions != _numbered(names):
        captions = [_only(path, names, captions, options.caption_column, "caption")]
    image_id = next(iter(_best(names, [(name,) for name in _ID])), None)
    return Columns(image, tuple(captions), image_id, next(iter(_best(names, [("split",)])), None))


def from_records(
    path: Path, format: str, unit: str, records: Sequence[tuple[int, Any]], options: ReadOptions
) -> Dataset:
    """A data set from records, each with the number of its `unit` (line or entry) for messages."""
    dataset = Dataset(path, format, [])
    names = all_keys(record for _, record in records if isinstance(record, dict))
    if not names:
        raise CapmendError(f"{path} holds no rows with an image and a caption")
    columns = find_columns(path, names, options)
    note_columns(dataset, columns)
    for number, record in records:
        try:
            if not isinstance(record, dict):
                raise BadRow("not an object with an image and a caption")
            if any(value not in (None, "") for value in record.values()):
                dataset.rows += columns.rows(record)
        except BadRow as error:
            dataset.problems.append(f"{path}: {unit} {number}: {error}")
    return dataset


def note_columns(dataset: Dataset, columns: Columns) -> None:
    dataset.caption_column = columns.captions[0]
    dataset.notes.append(f"images from {columns.image!r}, captions from {_listed(columns.captions)}")


def all_keys(records: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def to_record(row: Row, known: Record) -> Record:
    """`known` and then the row's other columns. One that has a known column's name is renamed, not lost."""
    taken = {plain(name) for name in known}
    return known | {
        f"source_{key}" if plain(key) in taken else key: value for key, value in row.extra.items()
    }


def _best(names: Sequence[str], groups: Iterable[tuple[str, ...]]) -> list[str]:
    plain_names = [(name, plain(name)) for name in names]
    return next(filter(None, ([name for name, key in plain_names if key in group] for group in groups)), [])


def _numbered(names: Sequence[str]) -> list[str]:
    return [name for name in names if re.fullmatch(r"caption\d+", plain(name))]


def _only(path: Path, names: Sequence[str], matches: list[str], asked: str | None, role: str) -> str:
    if asked in matches:
        return asked
    if len(matches) == 1:
        return matches[0]
    if matches:
        problem = f"the {role} could be in any of {_listed(matches)}"
    else:
        problem = f"no {f'column {asked!r}' if asked else f'{role} column'} among {_listed(names)}"
    raise CapmendError(f"{path}: {problem}; name one with --{role}-column")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
