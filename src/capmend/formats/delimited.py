"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats.columns import (
    JSON_COLUMNS,
    NUMBER_COLUMNS,
    OPTIONAL_TEXT_COLUMNS,
    Record,
    all_keys,
    caption_columns,
    from_records,
    image_columns,
    plain,
)
from capmend.formats.discovery import is_image
from capmend.formats.limits import MAX_ROW, read_lines
from capmend.formats.records import Dataset, ReadOptions

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))

_DELIMITERS = ",\t;|"
_HEAD = 50  # lines within which the header must come
_FORMULA = re.compile(r"'*\s*[=+\-@]")  # counting earlier apostrophes makes the escape reversible
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    first_line: int  # the number of lines above the first row


def read(path: Path, options: ReadOptions) -> Dataset:
    layout = _find_layout(path, options)
    records, problems = _load(path, layout, options)
    if problems and not records:
        raise CapmendError(problems[0])
    for _, record in records:
        _restore_types(record)
    dataset = from_records(path, "tsv" if layout.delimiter == "\t" else "csv", "line", records, options)
    dataset.problems[:0] = problems
    return dataset


def load(path: Path) -> tuple[list[tuple[int, Any]], list[str]]:
    """Each row's line number and cells, and a message for each row that does not fit the header."""
    return _load(path, _find_layout(path, ReadOptions()), ReadOptions())


def dump(
    records: Sequence[Record], file: BinaryIO, delimiter: str = ",", verbatim: str | None = None
) -> None:
    """Write a table in which no cell is a formula. Only the column `verbatim` is left unescaped."""
    names = all_keys(records) or ["file_name", "caption"]
    text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(map(_cell, names))
    for record in records:
        writer.writerow(record.get(name) if name == verbatim else _cell(record.get(name)) for name in names)
    text.detach()


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = str(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _uncell(text: str) -> str:
    return (text[1:] if text.startswith("'") and _FORMULA.match(text) else text).strip()


def _find_layout(path: Path, options: ReadOptions) -> _Layout:
    """The first line that, with some delimiter, is a header or already an image and its caption."""
    widest = None
    for number, line in enumerate(islice(read_lines(path), _HEAD)):
        for delimiter in _DELIMITERS:
            cells = [
                _uncell(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ]
            filled = [cell for cell in cells if cell]
            if len(filled) < 2:
                continue
            if image_columns(cells, options) and caption_columns(cells, options):
                return _Layout(delimiter, _distinct(cells), number + 1)
            if any(map(is_image, filled)):  # the rows have begun
                if widest and widest.delimiter == delimiter:
                    return widest  # its names are unknown, which `find_columns` will say
                if is_image(cells[0]) and (len(filled) == 2 or line.count(", ") >= len(filled) - 2):
                    return _Layout(delimiter, ["file_name", "caption"], number)
                raise CapmendError(f"{path}: add a header line that names the columns file_name and caption")
            if widest is None or len(cells) > len(widest.names):
                widest = _Layout(delimiter, _distinct(cells), number + 1)
    if widest is None:
        raise CapmendError(f"{path} is not a table with an image column and a caption column")
    return widest


def _distinct(names: list[str]) -> list[str]:
    """Names that can be keys. A second `caption` becomes `caption ` and so stays ambiguous."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name or f"unnamed {number}"
        while name in distinct:
            name += " "
        distinct[name] = None
    return list(distinct)


def _load(path: Path, layout: _Layout, options: ReadOptions) -> tuple[list[tuple[int, Any]], list[str]]:
    try:
        rows = list(_split(path, layout, csv.QUOTE_MINIMAL))
    except csv.Error as error:
        if layout.delimiter in ",;":
            raise CapmendError(f"{path}: {error}") from None
        rows = list(_split(path, layout, csv.QUOTE_NONE))  # with tabs and pipes, quotes are often just text

    names = layout.names
    caption_is_last = names[-1:] == caption_columns(names, options)
    flickr30k = [plain(name) for name in names] == ["imagename", "commentnumber", "comment"]
    records, problems = [], []
    for number, line, cells in rows:
        while len(cells) > len(names) and not cells[-1].strip():
            cells.pop()
        if len(cells) > len(names):
            *front, rest = line.split(layout.delimiter, len(names) - 1)
            if not caption_is_last or '"' in "".join(front) + rest.lstrip()[:1]:
                problems.append(f"{path}: line {number}: {len(cells)} cells under {len(names)} column names")
                continue
            cells = [*front, rest]  # a caption typed with the delimiter in it, and no quotes around it
        elif flickr30k and len(cells) == 2:  # one published row lacks its second pipe
            cells = [cells[0], *cells[1].split(maxsplit=1)]
        cells = [_uncell(cell) for cell in cells]
        if len(cells) == 1 and cells[0] and not is_image(cells[0]):
            problems.append(f"{path}: line {number}: not a row, as it has no {layout.delimiter!r}")
        elif any(cells) and cells != names:
            pairs = zip(names, cells + [""] * len(names), strict=False)
            records.append(
                (number, {key: cell for key, cell in pairs if cell or not key.startswith("unnamed ")})
            )
    return records, problems


def _split(path: Path, layout: _Layout, quoting: Any) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's line number, text and cells."""
    pending: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(read_lines(path), layout.first_line, None):
            pending.append(line)
            yield line.rstrip(" \r\n") if len(pending) == 1 and line.count('"') % 2 == 0 else line

    padded = layout.delimiter in ",;"
    reader = csv.reader(
        lines(), delimiter=layout.delimiter, quoting=quoting, skipinitialspace=padded, strict=True
    )
    number = layout.first_line + 1
    try:
        for cells in reader:
            yield number, "".join(pending), cells
            number += len(pending)
            pending.clear()
    except csv.Error as error:
        raise csv.Error(f'line {number}: a quote is not closed, or is not doubled as "" ({error})') from None


def _restore_types(record: Record) -> None:
    """Give back the types that JSON would have kept, in the columns that capmend itself writes."""
    if number := re.fullmatch(r"(0|[1-9]\d{0,17})(\.0)?", record.get("image_id", "")):
        record["image_id"] = int(number[1])
    if "original" in record and "edits" in record:
        for name in record.keys() & OPTIONAL_TEXT_COLUMNS:
            record[name] = record[name] or None
        for name in record.keys() & {*NUMBER_COLUMNS, *JSON_COLUMNS}:
            text = record[name].lower() if name == "flagged" else record[name]  # spreadsheets write TRUE
            with suppress(ValueError, RecursionError):
                record[name] = json.loads(
                    text.replace(",", ".") if name in NUMBER_COLUMNS and text else text or "null"
                )
