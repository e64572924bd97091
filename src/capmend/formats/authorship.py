"""Whether a file is capmend's own output, untouched. Such a file may be replaced by the next run."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from capmend.support.files import write_text
from capmend.support.machine import features_folder


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def path_digest(path: Path) -> str:
    """A short file name that stands for a path."""
    return digest(os.fsencode(path.resolve()))[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remember(path: Path, upcoming: str) -> None:
    """Call before the file lands. The present contents stay remembered, in case it never does."""
    with suppress(OSError):  # with no cache, replacing the file merely takes --overwrite
        earlier = [file_digest(path)] if is_own_output(path) else []
        write_text(_marker(path), "\n".join([*earlier, upcoming]))


def is_own_output(path: Path) -> bool:
    try:
        digests = _marker(path).read_text().split()
        return file_digest(path) in digests
    except OSError:
        return False


def _marker(path: Path) -> Path:
    return features_folder() / "written" / path_digest(path)
