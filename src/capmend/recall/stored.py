"""Named arrays in one versioned safetensors file."""

import json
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


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], version: int) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    write_bytes(path, save(contiguous, {"version": str(version)}))


def load_arrays(path: Path, version: int) -> Arrays:
    """The arrays of a file of this version or an older one."""
    try:
        with safe_open(path, "numpy") as file:
            refuse_newer(path, int(file.metadata()["version"]), version)
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except FileNotFoundError as error:
        raise CapmendError(f"{path} is missing") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CapmendError(f"{path} is damaged: {error}") from error
