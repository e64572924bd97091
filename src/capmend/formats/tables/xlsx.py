"""Excel workbooks, which are only read."""

import warnings
import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError, import_extra
from capmend.formats.columns import HEAD, caption_columns, distinct, from_records, image_columns
from capmend.formats.limits import MAX_JSON, check_size
from capmend.formats.records import Dataset, ReadOptions


def read(path: Path, options: ReadOptions) -> Dataset:
    sheets = _load(path)
    if options.rows and options.rows not in sheets:
        raise CapmendError(f"{path} has no sheet {options.rows!r}, only {', '.join(map(repr, sheets))}")
    sheets = {
        name: rows for name, rows in sheets.items() if options.rows in (None, name) and any(map(any, rows))
    }
    headers = {
        name: number for name, rows in sheets.items() if (number := _header(rows, options)) is not None
    }
    if len(headers) > 1:
        raise CapmendError(
            f"{path}: the rows could be in {' or '.join(map(repr, headers))}; name one with --rows"
        )
    if not sheets:
        raise CapmendError(f"{path} is empty")
    name = next(iter(headers or sheets))
    rows = sheets[name]
    widths = [sum(map(bool, row)) for row in rows[:HEAD]]
    # Failing a header, the widest row is taken, and `from_records` says that its names are unknown.
    header = headers.get(name, widths.index(max(widths)))
    titles = [_title(cell) for cell in rows[header]]
    names = distinct(titles + [""] * (max(map(len, rows)) - len(titles)))
    records = [
        (number, {key: cell for key, cell in zip(names, row, strict=False) if cell is not None})
        for number, row in islice(enumerate(rows, 1), header + 1, None)
        if row != rows[header]
    ]
    blank = dict.fromkeys(key for key, title in zip(names, titles, strict=False) if title)
    return from_records(
        path, "xlsx", "row", [(number, blank | record) for number, record in records], options
    )


def _load(path: Path) -> dict[str, list[list[Any]]]:
    openpyxl = import_extra("openpyxl", f"{path}: unless saved as CSV, workbooks", "xlsx")
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # remarks on styles
            with zipfile.ZipFile(file) as archive:
                check_size(f"{path}, unpacked,", sum(info.file_size for info in archive.infolist()), MAX_JSON)
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # which exporters often state wrongly
                sheets[sheet.title] = [list(map(_value, row)) for row in sheet.iter_rows(values_only=True)]
            return sheets
    except (CapmendError, OSError):
        raise
    except Exception as error:  # the library raises all kinds on damaged files
        raise CapmendError(f"{path} is not a readable workbook ({error}): save it as CSV") from error


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        from openpyxl.utils.escape import unescape

        return unescape(cell).strip() or None  # Excel stores a carriage return as _x000D_
    return cell


def _title(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _header(rows: list[list[Any]], options: ReadOptions) -> int | None:
    titles = (list(map(_title, row)) for row in rows[:HEAD])
    return next(
        (n for n, row in enumerate(titles) if image_columns(row, options) and caption_columns(row, options)),
        None,
    )
