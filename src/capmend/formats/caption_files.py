"""Recognising one caption file, and handing it to its reader."""

import json
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.formats import coco, delimited, flickr8k, jsonl, karpathy
from capmend.formats.columns import from_records
from capmend.formats.discovery import is_image
from capmend.formats.limits import read_json
from capmend.formats.records import Dataset, ReadOptions

JSON_FORMATS = ("json", "karpathy", "coco", "coco-results")
SUFFIXES = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".token": "flickr8k",
    ".parquet": "parquet",
    ".tar": "webdataset",
}


def read_file(path: Path, options: ReadOptions) -> Dataset:
    format = options.format if options.format not in (None, "imagefolder") else _recognise(path)
    if format == "webdataset":
        from capmend.formats import webdataset

        return webdataset.read(path, options)
    if format == "parquet":
        from capmend.formats import parquet

        return parquet.read(path, options)
    if format in JSON_FORMATS:
        return _read_json(path, options)
    reader = {"jsonl": jsonl.read, "flickr8k": flickr8k.read}.get(format or "", delimited.read)
    return reader(path, options)


def _recognise(path: Path) -> str:
    """By content first: a `.txt` may be a CSV, and a `.json` may be JSON Lines."""
    with path.open("rb") as file:
        head = file.read(512)
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    by_suffix = SUFFIXES.get(path.suffix.lower())
    if not head or (not text and len(head) < 512):
        raise CapmendError(f"{path} is empty")
    if by_suffix in ("parquet", "webdataset"):
        return by_suffix
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head[257:263] in (b"ustar\0", b"ustar "):
        return "webdataset"
    if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise CapmendError(f"{path} is an archive or a workbook: unpack it, or save it as CSV")
    if by_suffix == "jsonl" and not text.startswith(b"["):
        return "jsonl"
    if by_suffix in ("json", "jsonl") or (
        by_suffix is None and text.startswith((b"{", b"[{", b"[\n", b"[\r"))
    ):
        return "json"
    return "flickr8k" if flickr8k.recognise(path) else "csv"


def _read_json(path: Path, options: ReadOptions) -> Dataset:
    try:
        document = read_json(path)
    except CapmendError as error:
        if isinstance(error.__cause__, json.JSONDecodeError) and error.__cause__.msg == "Extra data":
            return jsonl.read(path, options)
        raise
    try:
        return _from_document(path, document, options)
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"an entry has no {error}" if isinstance(error, KeyError) else "an entry has the wrong type"
        raise CapmendError(f"{path} is not laid out as COCO or Karpathy JSON: {cause}") from error


def _from_document(path: Path, document: Any, options: ReadOptions) -> Dataset:
    if isinstance(document, list):
        return coco.read_results(path, document, options)
    if not isinstance(document, dict):
        raise CapmendError(f"{path} holds no captions")
    images = document.get("images")
    first = images[0] if isinstance(images, list) and images else {}
    if options.format == "karpathy" or (options.format != "coco" and "sentences" in first):
        return karpathy.read(path, document)
    if options.format == "coco" or "annotations" in document or ("id" in first and "caption" not in first):
        return coco.read_annotations(path, document)
    if first:
        return coco.read_results(path, document["images"], options)
    if any(map(is_image, document)) or (document and all(map(str.isdigit, document))):  # {image: captions}
        records = [
            {**(value if isinstance(value, dict) else {"caption": value}), "file_name": name}
            for name, value in document.items()
        ]
        return from_records(path, "json", "entry", list(enumerate(records, 1)), options)
    return coco.read_results(path, [document], options)
