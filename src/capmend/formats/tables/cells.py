"""Cutting delimited text into rows and cells, and naming each row that does not fit its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from capmend.errors import CapmendError
from capmend.formats.columns import UNNAMED, Record, caption_columns, distinct, image_columns, plain
from capmend.formats.discovery import is_image, names_an_image
from capmend.formats.limits import MAX_ROW, BadRow
from capmend.formats.records import ReadOptions, counted, split_name

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))

_DELIMITERS = ",\t;|"
_IN_PROSE = ",;"  # the delimiters that captions hold too, so that quotes must be taken seriously
_FORMULA = re.compile(r"'*\s*[=+\-@]")  # counting earlier apostrophes makes the escape reversible
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
_PAIR = ("file_name", "caption")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    first_line: int  # the number of lines above the first row
    image: int | None  # the index of the column, if it is known
    caption: int | None


class TableRow(NamedTuple):
    number: int  # of its first line
    text: str
    record: Record
    spills: bool  # its last cell is a caption that was typed with the delimiter in it, and no quotes


def escaped(text: str) -> str:
    """A cell that a spreadsheet shows as text."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def find_layout(path: Path, head: Sequence[str], options: ReadOptions) -> Layout:
    """The first line that, with some delimiter, is a header or already an image and its caption."""

    def layout(delimiter: str, titles: Sequence[str], first_line: int) -> Layout:
        names = distinct(titles)
        image, caption = (
            names.index(found[0]) if found and found[0] in names else None
            for found in (image_columns(names, options), caption_columns(names, options))
        )
        return Layout(delimiter, names, first_line, image, caption)

    widest = None
    for number, line in enumerate(head):
        for delimiter in sorted(_DELIMITERS, key=lambda one: one != "\t" or one not in line.strip()):
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            cells = [_unescaped(cell).strip() for cell in row]
            filled = [cell for cell in cells if cell]
            if len(filled) < len(_PAIR):
                continue
            if image_columns(cells, options) and caption_columns(cells, options):
                return layout(delimiter, cells, number + 1)
            if any(map(names_an_image, filled)):  # the rows have begun
                if widest and widest.delimiter == delimiter:
                    return widest  # its names are unknown, which `find_columns` will say
                if names_an_image(cells[0]) and (
                    len(filled) == len(_PAIR) or line.count(", ") >= len(filled) - len(_PAIR)
                ):
                    return layout(delimiter, _PAIR, number)
                if cells[: len(_PAIR)] == filled:
                    return layout(delimiter, _PAIR[::-1], number)
                if any(map(is_image, filled)):
                    raise CapmendError(
                        f"{path}: add a header line, with file_name and caption above those columns"
                    )
            if widest is None or len(cells) > len(widest.names):
                widest = layout(delimiter, cells, number + 1)
    if widest is None:
        raise CapmendError(f"{path} is not a table with an image column and a caption column")
    return widest


class Table:
    def __init__(self, lines: Sequence[str], layout: Layout) -> None:
        self._lines, self._layout = lines, layout
        self._flickr30k = [plain(name) for name in layout.names] == ["imagename", "commentnumber", "comment"]
        self._named = (
            max(index for index, name in enumerate(layout.names) if not name.startswith(UNNAMED)) + 1
        )
        self.rows: list[TableRow] = []
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.has_quotes = True
        try:
            split = list(self._split(csv.QUOTE_MINIMAL))
        except csv.Error as error:
            if layout.delimiter in _IN_PROSE:
                raise CapmendError(str(error)) from None
            self.notes.append(f"{error}, so all quotation marks are read as text")
            split, self.has_quotes = list(self._split(csv.QUOTE_NONE)), False

        widths = Counter(len(cells) for _, _, cells in split if any(cells))
        self._usual = max(widths, key=lambda width: (widths[width], -width), default=0)
        uneven: list[str] = []
        for number, text, cells in split:
            try:
                self._add(number, text, cells, uneven)
            except BadRow as error:
                self.problems.append(f"line {number}: {error}")
        if uneven:
            self.notes.append(
                counted("lines whose cells do not match the header, so may have shifted", uneven)
            )

    def _add(self, number: int, text: str, cells: list[str], uneven: list[str]) -> None:
        layout, names = self._layout, self._layout.names
        if not any(map(str.strip, cells)):
            return
        mismatch = BadRow(f"{len(cells)} cells under {self._named} column names")
        caption_is_last = layout.caption == len(names) - 1
        while (
            len(cells) > len(names)
            and not cells[-1].strip()
            and (caption_is_last or len(cells) <= self._usual)
        ):
            cells.pop()
        if spills := len(cells) > len(names):
            *front, rest = text.split(layout.delimiter, len(names) - 1)
            if (
                not caption_is_last
                or '"' in "".join(front) + rest.lstrip()[:1]
                or not self._only_caption_spills(cells)
            ):
                raise mismatch
            cells = [*front, rest]
        elif self._flickr30k and len(cells) == len(names) - 1:  # one published row lacks its second pipe
            cells = [cells[0], *cells[1].split(maxsplit=1)]
        elif len(cells) == 1 and not names_an_image(cells[0].strip()):
            raise BadRow(f"not a row, as it has no {layout.delimiter!r}")
        elif 1 < len(cells) < self._named and len(cells) <= (layout.caption or 0):
            raise mismatch
        elif 1 < len(cells) < self._named or (
            layout.caption == self._named - 1 and "".join(cells[self._named :]).strip()
        ):
            uneven.append(str(number))

        values = [_unescaped(cell).strip() for cell in cells]
        if values == names:
            return
        if layout.image is not None and layout.image < len(cells) and f'"{cells[layout.image]}"' in text:
            values[layout.image] = _unescaped(cells[layout.image])  # spaces within quotes are part of a name
        pairs = zip(names, values + [""] * len(names), strict=False)
        record = {key: cell for key, cell in pairs if cell or not key.startswith(UNNAMED)}
        self.rows.append(TableRow(number, text, record, spills))

    def _only_caption_spills(self, cells: list[str]) -> bool:
        """Whether the extra cells can only be the caption's: no other text or row could own them."""
        last = len(self._layout.names) - 1
        others = [cell.strip() for index, cell in enumerate(cells[:last]) if index != self._layout.image]
        no_text = all(not cell or _NUMBER.fullmatch(cell) or split_name(cell) for cell in others)
        return no_text and not any(is_image(cell.strip()) for cell in cells[last:-1])

    def _split(self, quoting: Any) -> Iterator[tuple[int, str, list[str]]]:
        """Each row's line number, text and cells."""
        layout = self._layout
        pending: list[str] = []

        def lines() -> Iterator[str]:
            for line in self._lines[layout.first_line :]:
                pending.append(line)
                yield line.rstrip(" \r\n") if len(pending) == 1 and line.count('"') % 2 == 0 else line

        padded = layout.delimiter in _IN_PROSE
        reader = csv.reader(
            lines(), delimiter=layout.delimiter, quoting=quoting, skipinitialspace=padded, strict=True
        )
        number = layout.first_line + 1
        try:
            for cells in reader:
                if len(pending) > 1 and self._is_row(pending[0]) and any(map(self._is_row, pending[1:])):
                    raise csv.Error(f"it would swallow the rows up to line {number + len(pending) - 1}")
                yield number, "".join(pending), cells
                number += len(pending)
                pending.clear()
        except csv.Error as error:
            raise csv.Error(
                f'line {number}: a quote is not closed, or is not doubled as "" ({error})'
            ) from None

    def _is_row(self, line: str) -> bool:
        """Whether a line would be a whole row if quotes were plain text."""
        layout = self._layout
        cells = [cell.strip() for cell in line.split(layout.delimiter)]
        if len(cells) < self._named:
            return False
        image = cells[layout.image or 0] if layout.image != self._named - 1 else cells[-1]
        return names_an_image(image) or bool(
            re.fullmatch(r"[\w-]*\d[\w-]*", image) and len(cells) == self._named
        )
