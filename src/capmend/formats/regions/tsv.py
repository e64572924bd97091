"""Bottom-up attention's TSV: `image_id, image_w, image_h, num_boxes, boxes, features`, with no header."""

import base64
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from capmend.errors import CapmendError
from capmend.formats.limits import check_size
from capmend.formats.regions import MAX_BYTES, Regions


def read(path: Path) -> Iterator[Regions]:
    with path.open("rb", buffering=2**20) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_BYTES + 1), b""), 1):
            check_size(f"{path}: line {number}", len(line), MAX_BYTES)
            name = line[:1000].partition(b"\t")[0].decode("utf-8-sig", "replace").strip()
            if name and name not in ("image_id", "img_id"):
                yield name, partial(_decode, line, f"{path.name}, line {number}")


def _decode(line: bytes, where: str) -> np.ndarray:
    fields = line.rstrip(b"\r\n").split(b"\t")
    if len(fields) not in (6, 10):  # LXMERT's files have objects and attributes before `num_boxes`
        raise CapmendError(f"{where} has {len(fields)} fields, where bottom-up features have 6")
    try:
        count = int(fields[-3])
        text = fields[-1].strip().removeprefix(b"b'").removesuffix(b"'")  # as Python 3 prints bytes
        values = np.frombuffer(base64.b64decode(text, validate=True), "<f4")
        return values.reshape(count, -1) if count else values[:0].reshape(0, 0)
    except ValueError as error:
        raise CapmendError(f"{where} is cut short or damaged ({error})") from None
