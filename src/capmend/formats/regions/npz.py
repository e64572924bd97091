"""One `<id>.npz` or `<id>.npy` file an image."""

import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from capmend.errors import CapmendError
from capmend.formats.limits import check_size
from capmend.formats.regions import MAX_BYTES, Regions

_KEYS = ("feat", "features", "z")


def read(path: Path) -> Iterator[Regions]:
    yield path.stem, partial(_load, path)


def _load(path: Path) -> np.ndarray:
    try:
        check_size(path.name, path.stat().st_size, MAX_BYTES)
        with path.open("rb") as file:
            archive = np.load(file, allow_pickle=False)
            if isinstance(archive, np.ndarray):
                return archive
            key = next((key for key in _KEYS if key in archive.files), None)
            if key is None:
                raise CapmendError(f"{path.name} has none of the keys {_KEYS}, but {archive.files}")
            check_size(path.name, sum(info.file_size for info in archive.zip.infolist()), MAX_BYTES)
            return np.asarray(archive[key])
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it holds a pickle, which is never loaded" if "pickle" in str(error) else error
        raise CapmendError(f"{path.name} cannot be read: {cause}") from None
