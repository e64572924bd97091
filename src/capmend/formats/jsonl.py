"""JSON Lines: one object a line."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats.columns import Record, from_records
from capmend.formats.limits import read_lines
from capmend.formats.records import Dataset, ReadOptions


def read(path: Path, options: ReadOptions) -> Dataset:
    records, problems = load(path)
    if problems and len(problems) >= len(records):
        raise CapmendError(problems[0])
    dataset = from_records(path, "jsonl", "line", records, options)
    dataset.problems[:0] = problems
    return dataset


def load(path: Path) -> tuple[list[tuple[int, Any]], list[str]]:
    """Each line's number and value, and a message for each line that has none."""
    records, problems = [], []
    decode = json.JSONDecoder(strict=False).decode
    for number, line in enumerate(read_lines(path), 1):
        if line := line.lstrip("\ufeff").strip():  # joined files have a byte-order mark each
            try:
                records.append((number, decode(line)))
            except (ValueError, RecursionError) as error:
                problems.append(f"{path}: line {number}: not valid JSON ({getattr(error, 'msg', error)})")
    return records, problems


def encode(value: object) -> bytes:
    """JSON on one line, even for readers that end a line at U+2028."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace")


def dump(records: Iterable[Record], file: BinaryIO) -> None:
    file.writelines(encode(record) + b"\n" for record in records)
