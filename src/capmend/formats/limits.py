"""How large a caption file's parts may be, and reading that stops at those sizes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError

MEGABYTE = 2**20
MAX_CAPTION = 20_000  # characters
MAX_ROW = 16 * MEGABYTE  # one line of a table, or one sidecar
MAX_PAGE = 64 * MEGABYTE  # HTML or Markdown
MAX_JSON = 1024 * MEGABYTE  # a JSON file is parsed whole
MAX_EMBEDDED = 2048 * MEGABYTE  # an image that is changed or in a tar file, or a Parquet row group


class BadRow(CapmendError):
    """A row that cannot be used. The rest of its file can."""


def check_size(what: object, size: int, limit: int) -> None:
    if size > limit:
        raise CapmendError(f"{what} is over the limit of {limit // MEGABYTE:,} MB")


def checked_caption(value: object) -> str | None:
    """A caption exactly as given, or None for a blank one."""
    if not isinstance(value, str):
        if value is None or value != value:  # pandas writes NaN for an empty cell
            return None
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise BadRow(f"the caption is a {type(value).__name__}, not text")
        return str(value)
    if len(value) > MAX_CAPTION:
        raise BadRow(f"the caption has {len(value):,} characters, over the limit of {MAX_CAPTION:,}")
    if not value.isascii() and any("\ud800" <= character <= "\udfff" for character in value):
        raise BadRow("the caption holds half of a Unicode surrogate pair")
    return value if value and not value.isspace() else None


def not_utf8(where: object) -> CapmendError:
    return CapmendError(f'{where} is not UTF-8 text: save it again as UTF-8 (in Excel, as "CSV UTF-8")')


def cause_of(error: Exception) -> str:
    """An error's message without the file's name, which the caller has."""
    return getattr(error, "strerror", None) or str(error)


def decode_text(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8("it") from None
    if "\0" in text:
        raise not_utf8("it holds a NUL character, so it")
    return text


def read_whole(path: Path, kind: str) -> bytes:
    """The bytes of a file that holds this kind of `Place`; none if there is no such file."""
    if not path.exists():
        return b""
    if not path.is_file():
        raise CapmendError("not a regular file")
    limit = {"table": MAX_JSON, "embedded": MAX_EMBEDDED, "page": MAX_PAGE}.get(kind, MAX_ROW)
    check_size("the file", path.stat().st_size, limit)
    return path.read_bytes()


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a text file, with their ends. Only CR and LF end a line."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW + 1), ""), 1):
                if len(line) > MAX_ROW:
                    check_size(f"{path}: line {number}", len(line), MAX_ROW)
                if "\0" in line:  # valid in UTF-8, but only UTF-16 and binary files have it
                    raise not_utf8(f"{path}: line {number} holds a NUL character, so it")
                yield line
        except UnicodeDecodeError:
            raise not_utf8(path) from None


def read_json(path: Path) -> Any:
    check_size(path, path.stat().st_size, MAX_JSON)
    try:
        return json.loads(path.read_bytes(), strict=False)
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except (ValueError, RecursionError) as error:
        raise CapmendError(f"{path} is not valid JSON: {error}") from error
