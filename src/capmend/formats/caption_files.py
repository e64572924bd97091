"""Recognising one caption file, and handing it to its reader."""

from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.records import Dataset, ReadOptions
from capmend.formats.tables import delimited, flickr8k, json_rows, jsonl, parquet, webdataset, xlsx

JSON_FORMATS = ("json", "karpathy", "coco", "coco-results", "conversations")
SUFFIXES = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".token": "flickr8k",
    ".parquet": "parquet",
    ".tar": "webdataset",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
_BINARY = {"parquet": parquet, "webdataset": webdataset, "xlsx": xlsx}
_READERS = {**_BINARY, **dict.fromkeys(JSON_FORMATS, json_rows), "jsonl": jsonl, "flickr8k": flickr8k}


def read_file(path: Path, options: ReadOptions) -> Dataset:
    format = options.format if options.format not in (None, "imagefolder") else _recognise(path)
    return _READERS.get(format or "", delimited).read(path, options)


def _recognise(path: Path) -> str:
    """By content first: a `.txt` may be a CSV, and a `.json` may be JSON Lines."""
    with path.open("rb") as file:
        head = file.read(512)
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    by_suffix = SUFFIXES.get(path.suffix.lower())
    if not head or (not text and len(head) < 512):
        raise CapmendError(f"{path} is empty")
    if by_suffix in _BINARY:
        return by_suffix
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head[257:263] in (b"ustar\0", b"ustar "):
        return "webdataset"
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise CapmendError(f"{path} is an archive or an old workbook: unpack it, or save it as CSV or .xlsx")
    if by_suffix == "jsonl" and not text.startswith(b"["):
        return "jsonl"
    if by_suffix in ("json", "jsonl") or (
        by_suffix is None and text.startswith((b"{", b"[{", b"[\n", b"[\r"))
    ):
        return "json"
    return "flickr8k" if flickr8k.recognise(path) else "csv"
