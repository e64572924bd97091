"""CSV and TSV, as programs write them and as spreadsheets save them: read, written, or changed in place."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats.columns import HEAD, Record, all_keys, from_records
from capmend.formats.limits import decode_text, read_lines
from capmend.formats.places import Place, Splice, one_line
from capmend.formats.records import Dataset, ReadOptions
from capmend.formats.tables.cells import Layout, Table, TableRow, escaped, find_layout
from capmend.formats.tables.json_paths import Trail

Key = tuple[int, str, str, Any]  # a row's index, the caption's column, and the image's column and cell


def read(path: Path, options: ReadOptions) -> Dataset:
    layout, table = _open(path, options)
    if table.problems and not table.rows:
        raise CapmendError(f"{path}: {table.problems[0]}")
    holder = partial(DelimitedFile, layout)
    indexes = {row.number: index for index, row in enumerate(table.rows)}

    def placer(number: int, trail: Trail, caption: str | None, image: tuple[Trail, Any]) -> tuple[Place, ...]:
        key = indexes[number], trail[0], image[0][0], image[1]
        return (Place(path, "table", holder, key, [caption]),)

    records = [(row.number, _with_types(row.record)) for row in table.rows]
    dataset = from_records(
        path, "tsv" if layout.delimiter == "\t" else "csv", "line", records, options, placer
    )
    dataset.problems[:0] = [f"{path}: {line}" for line in table.problems]
    dataset.notes += [f"{path}: {line}" for line in table.notes]
    return dataset


def load(path: Path) -> tuple[list[tuple[int, Any]], list[str]]:
    """Each row's line number and cells, and a message for each row that does not fit the header."""
    _, table = _open(path, ReadOptions())
    return [(row.number, row.record) for row in table.rows], [f"{path}: {line}" for line in table.problems]


def dump(
    records: Sequence[Record], file: BinaryIO, delimiter: str = ",", verbatim: str | None = None
) -> None:
    """Write a table in which no cell is a formula. Only the column `verbatim` is left unescaped."""
    names = all_keys(records) or ["file_name", "caption"]
    text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="")
    plain, quoting = (
        csv.writer(text, delimiter=delimiter, quoting=way) for way in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    )
    plain.writerow(map(_cell, names))
    for record in records:
        cells = [
            str(record.get(name) or "") if name == verbatim else _cell(record.get(name)) for name in names
        ]
        has_outer_spaces = any(cell.lstrip("'") != cell.lstrip("'").strip() for cell in cells)
        (quoting if has_outer_spaces else plain).writerow(cells)
    text.detach()


class DelimitedFile:
    """A `CaptionHolder` that replaces a caption's cell, and no other byte."""

    def __init__(self, layout: Layout, data: bytes) -> None:
        lines = io.StringIO(decode_text(data), newline="").readlines()
        sizes = [len(line.encode()) for line in lines]
        self._starts = list(accumulate(sizes, initial=len(data) - sum(sizes)))  # after any byte-order mark
        self._layout, self._table = layout, Table(lines, layout)

    def caption(self, key: Key) -> str | None:
        index, column, image_column, image = key
        record = self._table.rows[index].record if index < len(self._table.rows) else {}
        if _with_types(record).get(image_column) != image:
            raise CapmendError("its rows have changed since it was read")
        return record.get(column) or None

    def splices(self, captions: Mapping[Key, str]) -> list[Splice]:
        return [
            self._splice(self._table.rows[index], self._layout.names.index(column), caption)
            for (index, column, *_), caption in captions.items()
        ]

    def _splice(self, row: TableRow, column: int, caption: str) -> Splice:
        delimiter, text = self._layout.delimiter, row.text.rstrip("\r\n")
        quoted = r' *"(?:[^"]|"")*"|' if self._table.has_quotes else ""
        cell = re.compile(rf"(?:^|(?<=[{delimiter}]))(?:{quoted}[^{delimiter}]*)")
        spans = [match.span() for match in cell.finditer(text)]
        if column > len(spans) - 1 and row.record[self._layout.names[column]]:
            raise CapmendError(f"line {row.number} lacks a {delimiter!r}")
        start, end = spans[column] if column < len(spans) else (len(text), len(text))
        old = text[start : len(text) if row.spills else end]
        new = escaped(caption)
        needs_quotes = (
            new.startswith('"') or re.search(f"[{delimiter}\r\n]", new) or ('"' in new and delimiter in ",;")
        )
        if not self._table.has_quotes:
            new = one_line(new).replace(delimiter, " ")
        elif needs_quotes or old.lstrip().startswith('"'):
            new = '"' + new.replace('"', '""') + '"'
        padding = (
            "" if new.startswith('"') and delimiter not in ",;" else old[: len(old) - len(old.lstrip(" "))]
        )
        new = delimiter * (column + 1 - len(spans)) + padding + new
        offset = self._starts[row.number - 1] + len(text[:start].encode())
        return Splice(offset, offset + len(old.encode()), new.encode())


def _open(path: Path, options: ReadOptions) -> tuple[Layout, Table]:
    layout = find_layout(path, list(islice(read_lines(path), HEAD)), options)
    lines = list(read_lines(path))
    try:
        return layout, Table(lines, layout)
    except CapmendError as error:
        raise CapmendError(f"{path}: {error}") from None


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return escaped(str(value))


def _with_types(cells: Record) -> Record:
    """An id that is a number is read as one, as it would be from JSON."""
    number = re.fullmatch(r"(0|[1-9]\d{0,17})(\.0)?", cells.get("image_id", ""))
    return cells | {"image_id": int(number[1])} if number else cells
