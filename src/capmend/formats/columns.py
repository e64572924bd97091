"""Which column is which, for every format that is a table."""

import ast
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.places import Place
from capmend.formats.records import Dataset, ReadOptions, Row, split_name
from capmend.formats.tables.json_paths import Trail, select, steps
from capmend.text.rules import UNMET

Record = dict[str, Any]
Cell = tuple[Trail, Any]
# The places of a caption, from its record's number, its trail in that record, its text and the image's cell.
Placer = Callable[[int, Trail, str | None, Cell], tuple[Place, ...]]

HEAD = 50  # rows within which a header must come
UNNAMED = "unnamed "  # starts the name of a column that has none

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
    ("images",),
    ("imageurl", "imgurl", "fileurl", "photourl"),
    ("url", "src"),
)
_CAPTION = (
    ("caption", "captions", "text"),
    ("comment", "description", "alttext", "alt", "sentence", "sentences", "raw", "txt", "imagecaption"),
    ("alternativetext", "imagealttext", "imagedescription", "captionabstract"),
    ("prompt",),
    ("title",),
)
CHECK_COLUMNS = frozenset(["doubt", "claims", "note", "error"])
EDIT_COLUMNS = CHECK_COLUMNS | {
    "original",
    "edits",
    "fit",
    "flagged",
    "suggestion",
    "alternatives",
    "explanation",
}
CAPTION_COLUMNS = frozenset(["drafter", "fit", "unsure"])
_ID = ("imageid", "cocoid", "imgid")
_TEXT_KEYS = ("raw", "caption", "text")  # of a caption that is an object
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})[,\s]*)*\]")  # as JSON, pandas or NumPy write one


def is_findings(names: Iterable[str]) -> bool:
    """Whether these are the columns that `check` or `edit` wrote."""
    return {"original", "edits"}.issubset(names)


def own_columns(record: Mapping[str, Any]) -> frozenset[str]:
    """The columns that `caption`, `check` or `edit` wrote. Any other is the user's, whatever its name."""
    names: set[str] = set()
    lists = {name for name in ("claims", "edits") if str(record.get(name, "absent") or "[").startswith("[")}
    if "doubt" in record and "claims" in lists:
        names |= CHECK_COLUMNS
    if "original" in record and "edits" in lists:  # the first release wrote no claims, and so no `note`
        names |= EDIT_COLUMNS - CHECK_COLUMNS | {"error"}
    if record.keys() >= CAPTION_COLUMNS:
        names |= CAPTION_COLUMNS | ({"note"} if str(record.get("note") or UNMET).startswith(UNMET) else set())
    return frozenset(names)


def as_id(value: object) -> int | str | None:
    """An id or a name, if the value is one. Pandas and spreadsheets write 12 as 12.0."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`File Name`, `file_name` and `fileName` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


def distinct(titles: Sequence[str]) -> list[str]:
    """Names that can be keys. A second `caption` becomes `caption ` and so stays ambiguous."""
    names: dict[str, None] = {}
    for number, name in enumerate(titles, 1):
        name = name or f"{UNNAMED}{number}"
        while name in names:
            name += " "
        names[name] = None
    return list(names)


def cells(record: Mapping[str, Any], column: str) -> list[Cell]:
    """The values that a column's name or a path gives, with each entry of a list by itself."""
    found: list[Cell] = []
    for trail, value in (((column,), record[column]),) if column in record else select(record, column):
        if isinstance(value, list):
            found += [((*trail, index), entry) for index, entry in enumerate(value)]
        else:
            found.append((trail, value))
    return found


def image_name(value: object, options: ReadOptions) -> str | None:
    """Spaces around the name stay for `locate_images` to judge, if it is going to run."""
    if isinstance(value, dict):
        value = value.get("path") or value.get("url") or value.get("src")
    if (name := as_id(value)) is None:
        return None
    return value if isinstance(value, str) and options.find_images else str(name)


def listed_in(text: object) -> list[str] | None:
    """The captions in a cell that spells out a list of them."""
    if isinstance(text, str) and text.startswith("[") and _LIST.fullmatch(text):
        with suppress(ValueError, SyntaxError):
            try:
                return json.loads(text)
            except ValueError:
                return [ast.literal_eval(one) for one in re.findall(_STRING, text)]
    return None


@dataclass(frozen=True)
class Columns:
    image: str
    captions: tuple[str, ...]  # several for `caption_0`, `caption_1`, ...
    image_id: str | None
    split: str | None
    options: ReadOptions

    def rows(self, record: Mapping[str, Any], number: int = 0, placer: Placer | None = None) -> list[Row]:
        """One row for each caption in the record, or one with no caption."""
        images = cells(record, self.image)
        if len(images) > 1:
            raise BadRow(f"several images are named in {self.image!r}")
        if not images or (name := image_name(images[0][1], self.options)) is None:
            raise BadRow(f"no image is named in {self.image!r}")
        image_id = as_id(record.get(self.image_id)) if self.image_id else None
        split = split_name(record.get(self.split)) if self.split else None
        extra = {
            key: value
            for key, value in record.items()
            if key != self.image
            and key not in self.captions
            and (key != "image_id" or (value and image_id is None))
        }
        rows = []
        for trail, text in self._captions(record):
            places = placer(number, trail, text, images[0]) if placer and trail else ()
            rows.append(Row(name, text, None, image_id, split, dict(extra), False, places))
        return rows

    def _captions(self, record: Mapping[str, Any]) -> list[tuple[Trail, str | None]]:
        """Each caption, or else one blank. Its trail is empty if it cannot be changed by itself."""
        found: list[tuple[Trail, str | None]] = []
        for column in self.captions:
            if column not in record and column.isidentifier():
                found.append(((column,), None))
            for trail, value in cells(record, column):
                if isinstance(value, dict) and (keys := [key for key in _TEXT_KEYS if key in value]):
                    trail, value = () if "tokens" in value else (*trail, keys[0]), value[keys[0]]
                if (several := listed_in(value)) is None:
                    found.append((trail, checked_caption(value)))
                else:
                    found += [((), checked_caption(text)) for text in several]
        return found if len(found) == 1 else [one for one in found if one[1]] or found[:1] or [((), None)]


def image_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    return _asked_for(names, options.image_column) if options.image_column else _best(names, _IMAGE)


def caption_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    if options.caption_column:
        return _asked_for(names, options.caption_column)
    if is_findings(names) and "caption" in names:
        return ["caption"]
    return _best(names, _CAPTION[:1]) or _numbered(names) or _best(names, _CAPTION[1:])


def _asked_for(names: Sequence[str], column: str) -> list[str]:
    """The columns of that name, or else the path itself if it starts at one of them."""
    return _best(names, [(plain(column),)]) or [column for first in steps(column)[:1] if first in names]


def find_columns(path: Path, names: Sequence[str], options: ReadOptions) -> Columns:
    image = _only(path, names, image_columns(names, options), options.image_column, "image")
    captions = caption_columns(names, options)
    if not captions or captions != _numbered(names):
        captions = [_only(path, names, captions, options.caption_column, "caption")]
    image_id = next(iter(_best(names, [(name,) for name in _ID])), None)
    return Columns(image, tuple(captions), image_id, next(iter(_best(names, [("split",)])), None), options)


def from_records(
    path: Path,
    format: str,
    unit: str,
    records: Sequence[tuple[int, Any]],
    options: ReadOptions,
    placer: Placer | None = None,
) -> Dataset:
    """A data set from records, each with the number of its `unit` (line or entry) for messages."""
    dataset = Dataset(path, format, [])
    names = all_keys(record for _, record in records if isinstance(record, dict))
    if not names:
        raise CapmendError(f"{path} holds no rows with an image and a caption")
    columns = find_columns(path, names, options)
    note_columns(dataset, columns, names)
    if is_findings(names):  # whose edits would no longer lead to the caption
        placer = None
    values = (
        record.get(column) for _, record in records if isinstance(record, dict) for column in columns.captions
    )
    if any(map(listed_in, values)):
        dataset.notes.append("cells that spell out a list are read as one caption an entry")
    for number, record in records:
        try:
            if not isinstance(record, dict):
                raise BadRow("not an object with an image and a caption")
            if any(value not in (None, "") for value in record.values()):
                dataset.rows += columns.rows(record, number, placer)
        except BadRow as error:
            dataset.problems.append(f"{path}: {unit} {number}: {error}")
    return dataset


def note_columns(dataset: Dataset, columns: Columns, names: list[str]) -> None:
    dataset.columns, dataset.image_column, dataset.caption_column = names, columns.image, columns.captions[0]
    dataset.understood.append(f"images from {columns.image!r}, captions from {_listed(columns.captions)}")


def all_keys(records: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))


def to_record(row: Row, known: Record) -> Record:
    """`known` and then the row's other columns. One that has a known column's name is renamed, not lost."""
    record, taken = dict(known), set(map(plain, known))
    for key, value in row.extra.items():
        record[free_name(key, row.extra | record) if plain(key) in taken else key] = value
    return record


def free_name(name: str, taken: Container[str]) -> str:
    """The name for a column of the user's that has to make way for one of capmend's."""
    while (name := f"source_{name}") in taken:
        pass
    return name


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
