"""JSON Lines: one object a line."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats.columns import Cell, Record, from_records
from capmend.formats.limits import read_lines
from capmend.formats.places import Place
from capmend.formats.records import Dataset, ReadOptions
from capmend.formats.tables import conversations
from capmend.formats.tables.json_paths import Trail
from capmend.formats.tables.json_text import JsonKey, JsonLines, encode


def read(path: Path, options: ReadOptions) -> Dataset:
    records, problems = load(path)
    if problems and len(problems) >= len(records):
        raise CapmendError(problems[0])

    def placer(number: int, trail: Trail, caption: str | None, image: Cell) -> tuple[Place, ...]:
        key = JsonKey((number, *trail), ((number, *image[0]), str(image[1])))
        return (Place(path, "table", JsonLines, key, [caption]),)

    if conversations.recognise([record for _, record in records], options):
        dataset = conversations.read(path, "line", records, options, placer)
    else:
        dataset = from_records(path, "jsonl", "line", records, options, placer)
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


def dump(records: Iterable[Record], file: BinaryIO) -> None:
    file.writelines(encode(record) + b"\n" for record in records)
