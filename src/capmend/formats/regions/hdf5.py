"""HDF5: `image_features (N, 36, 2048)`, with the image of each row given in a file beside it."""

import pickletools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from capmend.errors import CapmendError, import_extra
from capmend.formats.limits import check_size, read_json
from capmend.formats.regions import MAX_BYTES, Regions

# All that a pickled dictionary of numbers and strings is made of.
_VALUES = {
    "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1",
    "STRING", "BINSTRING", "SHORT_BINSTRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE",
}  # fmt: skip
_STRUCTURE = {
    "PROTO", "FRAME", "MARK", "DICT", "EMPTY_DICT", "SETITEM", "SETITEMS",
    "PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE", "STOP",
}  # fmt: skip


def read(path: Path, index: Path | None = None) -> Iterator[Regions]:
    h5py = import_extra("h5py", "HDF5 files", "hdf5")

    def dataset(name: str) -> Any:
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            return None
        found = file[name]
        if not isinstance(found, h5py.Dataset) or found.external or found.is_virtual:
            raise CapmendError(f"{path}: {name} is not an array that lies in this file")
        return found

    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise CapmendError(f"{path} is not a readable HDF5 file: {error}") from None
    with file:
        features, spans = dataset("image_features"), dataset("pos_boxes")  # spans: for 10 to 100 boxes
        if features is None or features.ndim != (3 if spans is None else 2):
            raise CapmendError(f"{path} has no array image_features of shape (images, boxes, size)")
        count = len(features if spans is None else spans)
        for name, row in sorted(_read_index(index or _find_index(path)).items(), key=lambda pair: pair[1]):
            if not 0 <= row < count:
                raise CapmendError(f"the index puts {name} in row {row}, but {path} has {count} rows")
            yield name, partial(_load, features, spans, row)


def _load(features: Any, spans: Any, row: int) -> np.ndarray:
    try:
        start, end = (row, row + 1) if spans is None else map(int, spans[row, :2])
        size = (end - start) * features.size // max(len(features), 1) * features.dtype.itemsize
        check_size(f"row {row}", size, MAX_BYTES)
        return features[row] if spans is None else features[start:end]
    except (OSError, ValueError) as error:
        raise CapmendError(f"row {row} is damaged ({error})") from None


def _find_index(path: Path) -> Path:
    for ending in ("_imgid2idx.pkl", "_imgid2idx.json"):
        if (index := path.with_name(path.stem + ending)).is_file():
            return index
    raise CapmendError(f"{path} does not say which image is in which row: name that file with --index")


def _read_index(path: Path) -> dict[str, int]:
    """`{image id: row}`, from JSON or from a pickle. JSON may also list the ids in order."""
    check_size(path, path.stat().st_size, MAX_BYTES)
    index = read_json(path) if path.suffix.lower() == ".json" else _pickled_dictionary(path)
    if isinstance(index, list):
        index = {str(name): row for row, name in enumerate(index)}
    if not isinstance(index, dict) or not all(isinstance(row, int) for row in index.values()):
        raise CapmendError(f"{path} does not map image ids to row numbers")
    return {str(name): row for name, row in index.items()}


def _pickled_dictionary(path: Path) -> dict[Any, Any]:
    """Read the pickle's instructions as data, running none: its values come as key, value, key, value."""
    values = []
    try:
        for instruction, value, _ in pickletools.genops(path.read_bytes()):
            if instruction.name in _VALUES:
                values.append(value)
            elif instruction.name not in _STRUCTURE:
                raise ValueError(f"it has the instruction {instruction.name}")
        return dict(zip(values[::2], values[1::2], strict=True))
    except ValueError as error:
        raise CapmendError(
            f"{path} is not a plain dictionary of ids and rows ({error}), and pickles are never run; "
            "give the index as JSON with --index"
        ) from None
