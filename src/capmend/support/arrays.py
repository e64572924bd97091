"""Named arrays in a safetensors file: every such file that capmend writes, it writes and reads here."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from capmend.errors import CapmendError, refuse_newer
from capmend.support.files import write_bytes

Arrays = dict[str, np.ndarray]


def to_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_json(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """To store as the array "crc32", in a file that changes after its model's manifest is written."""
    return to_json(zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays))))


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], **metadata: object) -> None:
    """A format with a version of its own gives it as `version`."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_bytes(path, save(contiguous, {name: str(value) for name, value in metadata.items()} or None))


def load_arrays(path: Path, newest: int | None = None) -> tuple[Arrays, dict[str, str]]:
    """The arrays and the metadata. With `newest`, the file must be of that version or an older one.

    The arrays are copies, since Windows cannot replace a file that is still mapped.
    """
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if newest is not None:
                refuse_newer(path, int(metadata["version"]), newest)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if "crc32" in arrays and not np.array_equal(arrays.pop("crc32"), checksum(arrays)):
            raise ValueError("its checksum does not match")
        return arrays, metadata
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CapmendError(f"{path} is missing or damaged: {error}") from error
