"""Writes that either happen in full or not at all, and checksums that tell when a file has changed."""

import errno
import os
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

AnyPath = str | os.PathLike[str]
CHUNK_BYTES = 2**20
_STARTED = time.time()


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and remove it afterwards. Missing folders are made."""
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".capmend-{uuid.uuid4().hex}.tmp")
    try:
        if path.exists():  # it may be private
            temporary.touch(0o600)
        yield temporary
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and move it to `path` once the block has filled it.

    This is for capmend's own files. A user's file goes through `formats.replacing`.
    """
    with staged(path) as temporary:
        yield temporary
        sync(temporary)
        if path.is_file():
            shutil.copymode(path, temporary)
        temporary.replace(path)


def sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def remove_leftovers(folder: Path) -> None:
    """Remove the temporary files of runs that were killed before this one began."""
    for path in folder.glob(".capmend-*.tmp"):
        with suppress(OSError):
            if path.stat().st_mtime < _STARTED:
                path.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, with line ends as given."""
    write_bytes(path, text.encode())


def checksum(path: Path) -> str:
    """A file's CRC-32, which finds accidents at several times the speed of a cryptographic hash."""
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
    return f"crc32:{crc:08x}"


def is_safetensors(path: Path) -> bool:
    """Whether the header is sound and the file has the length that it gives. The tensors are not read."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy"):
            return True
    except SafetensorError:
        return False
