"""The one place where a user's file is replaced, made or removed.

A file changes only if it still is what was read. It keeps its hard links, owner, permissions and extended
attributes, and a photo keeps its modification time, by which libraries date it.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from capmend.errors import CapmendError
from capmend.formats.authorship import file_digest, path_digest
from capmend.formats.discovery import is_image
from capmend.support.files import atomic_write, staged, sync
from capmend.support.machine import cache_folder

_COPYFILE_ACL_AND_XATTR = 0b101  # from macOS's <copyfile.h>


class Changed(CapmendError):
    def __init__(self) -> None:
        super().__init__("it has changed since capmend read it")


def private_folder() -> Path:
    """Where the earlier contents of files are kept, for this user's eyes alone."""
    named = os.environ.get("CAPMEND_UNDO")
    choices = [Path(named)] if named else [user_state_path("capmend") / "undo", cache_folder() / "undo"]
    for folder in choices:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    raise CapmendError(f"undo records cannot be kept in {choices[0]}: set CAPMEND_UNDO to another folder")


def state_of(path: Path) -> str | None:
    """A file's digest, or None if there is no such file."""
    return file_digest(path) if path.is_file() else None


def check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not os.access(folder, os.W_OK | os.X_OK):
        raise CapmendError("its folder is read-only")
    if path.exists() and not path.is_symlink() and not os.access(path, os.W_OK):
        raise CapmendError("it is read-only")


@contextmanager
def replacing(path: Path, expected: str | None) -> Iterator[Path]:
    """Yield a temporary path to fill. It becomes `path` if that is still in the `expected` state."""
    check_writable(path)
    with staged(path) as temporary:
        yield temporary
        sync(temporary)
        if expected is None:
            with suppress(OSError):  # the name is taken, or the disk has no hard links
                os.link(temporary, path)  # unlike a rename, this never replaces a file
                return
        if expected is None or _take_attributes(path, temporary):
            _require(path, expected)
            temporary.replace(path)
        else:
            _write_into(path, expected, temporary)


def remove_file(path: Path, expected: str | None) -> None:
    check_writable(path)
    _require(path, expected)
    path.unlink()


def repair(path: Path) -> None:
    """If a run was stopped halfway through writing into this file, put its old contents back."""
    old, new = _spares(path)
    if old.exists() and new.exists() and path.is_file():
        before, after, now = old.read_bytes(), new.read_bytes(), path.read_bytes()
        written = len(os.path.commonprefix([now, after]))  # noqa: RUF071, as these are bytes
        if now not in (before, after) and now[written:] == before[written:]:  # else it is the user's work
            _copy_into(path, old)
    old.unlink(missing_ok=True)
    new.unlink(missing_ok=True)


def _require(path: Path, expected: str | None) -> None:
    if state_of(path) != expected:
        raise Changed


def _take_attributes(path: Path, temporary: Path) -> bool:
    """Make the new file like the old one. False if a rename would still lose something."""
    if not path.is_file():
        raise Changed
    old = path.stat()
    if path.is_symlink():  # the link is replaced, and the file that it leads to is left alone
        temporary.chmod(old.st_mode | 0o200)
        return True
    if old.st_nlink > 1 or sys.platform == "win32":
        return False
    try:
        os.chown(temporary, old.st_uid, old.st_gid)
        shutil.copystat(path, temporary)  # with the extended attributes, but only on Linux
    except OSError:
        return False
    if sys.platform == "darwin" and ctypes.CDLL(None).copyfile(
        bytes(path), bytes(temporary), None, _COPYFILE_ACL_AND_XATTR
    ):
        return False
    if not is_image(path.name):
        os.utime(temporary)
    return True


def _write_into(path: Path, expected: str | None, source: Path) -> None:
    """Change the file itself. This is not atomic, so both versions are kept for `repair` until it is done."""
    try:
        for original, spare in zip((path, source), _spares(path), strict=True):
            with atomic_write(spare) as temporary:
                temporary.touch(0o600)
                shutil.copyfile(original, temporary)
        _require(path, expected)
        _copy_into(path, source)
    finally:
        repair(path)


def _copy_into(path: Path, source: Path) -> None:
    status = path.stat()
    with source.open("rb") as contents, path.open("r+b") as file:
        shutil.copyfileobj(contents, file)
        file.truncate()
    if is_image(path.name):
        with suppress(PermissionError):  # only a file's owner may set its times
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    sync(path)


def _spares(path: Path) -> tuple[Path, Path]:
    stem = private_folder() / path_digest(path)
    return stem.with_suffix(".old"), stem.with_suffix(".new")
