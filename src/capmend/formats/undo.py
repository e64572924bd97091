"""Undo records: what files held before capmend changed them.

A record is a ZIP file about one folder. It is on disk, as `pending-<time>-<folder's digest>.zip`, before any
file changes. The run that finishes the job puts its own name in place of `pending`, so a run that was killed
and its repetition are undone as one.

Its `record.json` gives each file's digest `after` the change, and the member that holds the file as it was
`before`. Version 2 adds `link`, for a file that was a link, and `patch`, for an image of which only the
changed bytes are kept. Those versions lie in `.capmend-undo`, beside the files. Version 3 lies in the user's
private folder, and adds the `folder` that it is about, with its `inode`.
"""

import hashlib
import json
import os
import re
import shutil
import time
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from capmend.errors import CapmendError, refuse_newer
from capmend.formats.authorship import digest, path_digest
from capmend.formats.destination import WriteReport
from capmend.formats.limits import MAX_JSON, cause_of, check_size
from capmend.formats.places import Splice, spliced
from capmend.formats.replacing import private_folder, remove_file, repair, replacing, state_of
from capmend.support.files import atomic_write, remove_leftovers, staged

VERSION = 3
KEPT_DAYS, KEPT_BYTES = 90, 4 * 2**30
_OLD_FOLDER = ".capmend-undo"
_NAME = re.compile(r"(?:pending|\d{20})-\d{20}(?:-\w{32})?\.zip")
_STORED = re.compile(r"(?:pending|\d{20})-\d{20}-.+|\w{32}\.(?:old|new)")  # also originals and spares


class FileChange(NamedTuple):
    """A file's digest as it was read and as it is to be. None stands for no file."""

    path: Path
    before: str | None
    after: str | None
    fill: Callable[[Path], object]  # writes the new contents to the path given
    patch: list[Splice] | None = None  # turns them back, so that undo needs no copy of the file
    old_caption: str | None = None  # for when the patch no longer fits


@dataclass
class UndoReport:
    restored: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)  # they did not exist before
    problems: list[str] = field(default_factory=list)


@dataclass
class Record:
    path: Path
    folder: Path  # where its files are now
    header: dict[str, Any]

    @classmethod
    def save(cls, folder: Path, changes: Iterable[FileChange]) -> "Record":
        folder.mkdir(parents=True, exist_ok=True)
        entries: dict[str, dict[str, Any]] = {}
        path, header = _private_record(f"pending-{time.time_ns():020}", folder)
        with _writing(path) as archive:
            for number, change in enumerate(changes):
                file, member = change.path, str(number)
                entry = entries[file.name] = {"before": change.before and member, "after": change.after}
                if change.patch:
                    archive.writestr(member, b"".join(splice.new for splice in change.patch))
                    spans = [(start, end, len(old)) for start, end, old in change.patch]
                    entry["patch"] = {"spans": spans, "digest": change.before, "caption": change.old_caption}
                elif change.before and file.is_file():
                    archive.write(file, member)
                else:
                    entry["before"] = None
                if file.is_symlink():
                    entry["link"] = str(file.readlink())
            archive.writestr("record.json", json.dumps(header | {"files": entries}))
        return cls(path, folder, header | {"files": entries})

    @classmethod
    def load(cls, path: Path, folder: Path | None = None) -> "Record":
        with _reading(path) as archive:
            check_size(path, archive.getinfo("record.json").file_size, MAX_JSON)
            header = json.loads(archive.read("record.json"))
            refuse_newer(f"the undo record {path}", header["version"], VERSION)
            for name in header["files"]:
                if Path(name).name != name or name in ("", ".."):
                    raise ValueError(f"{name!r} is not in its folder")
            return cls(path, folder or Path(header["folder"]), header)

    def keep_only(self, names: Collection[str]) -> None:
        entries = {name: entry for name, entry in self.header["files"].items() if name in names}
        if not entries:
            self.path.unlink(missing_ok=True)
            if self.path.parent.name == _OLD_FOLDER:
                with suppress(OSError):  # it holds other records
                    self.path.parent.rmdir()
        elif len(entries) < len(self.header["files"]):
            self._copy(self.path, self.header | {"files": entries})

    def make_private(self) -> None:
        """Move a record of version 1 or 2 out of the user's folder, where it might get published."""
        path, header = _private_record(self.path.stem, self.folder)
        self._copy(path, self.header | header)
        self.keep_only(())

    def _copy(self, path: Path, header: dict[str, Any]) -> None:
        with _writing(path) as new, _reading(self.path) as old:
            for member in filter(None, (entry["before"] for entry in header["files"].values())):
                new.writestr(old.getinfo(member), old.read(member))
            new.writestr("record.json", json.dumps(header))

    def take_back(self, only: str | None, report: UndoReport, dry_run: bool) -> None:
        """A file that cannot be written stays in the record, for another try."""
        remaining = set(self.header["files"])
        with _reading(self.path) as archive:
            for name in [name for name in self.header["files"] if only in (None, name)]:
                try:
                    self._restore(archive, name, report, dry_run)
                    remaining.remove(name)
                except (CapmendError, OSError) as error:
                    report.problems.append(f"{self.folder / name}: not restored: {cause_of(error)}")
        if not dry_run:
            remove_leftovers(self.folder)
            self.keep_only(remaining)

    def _restore(self, archive: zipfile.ZipFile, name: str, report: UndoReport, dry_run: bool) -> None:
        target, entry = self.folder / name, self.header["files"][name]
        if not dry_run:
            repair(target)
        now = state_of(target)
        if now == _digest_before(archive, entry) and ("link" not in entry or target.is_symlink()):
            return
        if now != entry["after"]:
            if now or entry["before"]:
                fate = "has changed since capmend wrote it, so it stays" if now else "has been deleted since"
                report.problems.append(f"{target} {fate}; {self._set_aside(archive, name, dry_run)}")
            return
        existed = entry["before"] or "link" in entry
        if dry_run:
            pass
        elif not existed:
            remove_file(target, now)
        elif "link" in entry:
            with staged(target) as temporary:
                temporary.unlink(missing_ok=True)
                temporary.symlink_to(entry["link"])
                temporary.replace(target)
        else:
            with replacing(target, now) as temporary:
                _extract(archive, entry, target, temporary)
        (report.restored if existed else report.removed).append(target)

    def _set_aside(self, archive: zipfile.ZipFile, name: str, dry_run: bool) -> str:
        """Save what a file held for the user to look at, and say where."""
        entry = self.header["files"][name]
        patch = entry.get("patch")
        if not entry["before"] or (patch and not patch["caption"]):
            return "it had no caption before"
        short = f"{digest(os.fsencode(self.folder / name))[:8]}-{name[-40:]}"  # a name takes up to 255 bytes
        aside = private_folder() / f"{'-'.join(self.path.stem.split('-')[:2])}-{short}{'.txt' * bool(patch)}"
        if not dry_run:
            aside.touch(0o600)
            aside.write_bytes(f"{patch['caption']}\n".encode() if patch else archive.read(entry["before"]))
        return f"its earlier {'caption is' if patch else 'contents are'} in {aside}"


def finish(folders: Collection[Path]) -> str:
    """Mark the pending records of these folders as one finished run, and return its name."""
    run, ours = f"{time.time_ns():020}", set(map(path_digest, folders))
    for folder in (*folders, private_folder()):
        remove_leftovers(folder)
        for path in _listed(folder / _OLD_FOLDER):
            with suppress(CapmendError, OSError):  # it stays where it is, and `undo` finds it there
                Record.load(path, folder).make_private()
    for path in private_folder().glob("pending-*.zip"):
        if path.stem.rpartition("-")[2] in ours:
            with suppress(FileNotFoundError):  # a run beside this one got there first
                path.rename(path.with_name(path.name.replace("pending", run)))
    _expire(run)
    return run


def undo(path: Path, *, dry_run: bool = False) -> UndoReport:
    """Take back the latest run that changed this file, or any files under this folder."""
    only = None if path.is_dir() else path.name
    folders = {path.parent.resolve(): path.parent} if only else _folders_under(path)
    records = [record for record in _records_of(folders) if not only or only in record.header["files"]]
    if not records:
        raise CapmendError(f"there is nothing to undo in {path}")
    run = max(records, key=_time).path.name.partition("-")[0]
    return _take_back([record for record in records if record.path.name.startswith(run)], only, dry_run)


def undo_write(report: WriteReport) -> UndoReport:
    """Take back the write that gave this report, whatever has been written elsewhere since."""
    known = _records_of({folder.resolve(): folder for folder in {path.parent for path in report.written}})
    if not (records := [record for record in known if record.path.name.startswith(f"{report.run}-")]):
        raise CapmendError("there is nothing to undo")
    return _take_back(records, None, dry_run=False)


def _take_back(records: list[Record], only: str | None, dry_run: bool) -> UndoReport:
    report = UndoReport()
    for record in sorted(records, key=_time, reverse=True):
        record.take_back(only, report, dry_run)
    return report


def _private_record(stem: str, folder: Path) -> tuple[Path, dict[str, Any]]:
    header = {"version": VERSION, "folder": str(folder.resolve()), "inode": folder.stat().st_ino}
    return private_folder() / f"{stem}-{path_digest(folder)}.zip", header


def _time(record: Record) -> str:
    return record.path.stem.split("-")[1]


def _folders_under(top: Path) -> dict[Path, Path]:
    """Each folder by its real path. Links are followed, as they are in reading."""
    found: dict[Path, Path] = {}
    for name, inner, _ in os.walk(top, followlinks=True):
        if (real := Path(name).resolve()) in found or real in top.resolve().parents:
            inner.clear()
        else:
            found[real] = Path(name)
    return found


def _records_of(folders: dict[Path, Path]) -> Iterator[Record]:
    """A folder that was renamed, or moved within its disk, is known by its inode and by its files."""
    by_inode = {folder.stat().st_ino: folder for folder in folders.values() if folder.is_dir()}
    by_name = {path_digest(real): folder for real, folder in folders.items()}
    for path in _listed(private_folder()):
        if named := by_name.get(path.stem.rpartition("-")[2]):
            yield Record.load(path, named)
            continue
        with suppress(CapmendError, OSError):  # a damaged record of another folder is no obstacle
            record = Record.load(path)
            if (moved := by_inode.get(record.header["inode"])) and not record.folder.exists():
                written = {name: entry["after"] for name, entry in record.header["files"].items()}
                if any(after and state_of(moved / name) == after for name, after in written.items()):
                    yield Record(path, moved, record.header)
    for folder in folders.values():
        yield from (Record.load(path, folder) for path in _listed(folder / _OLD_FOLDER))


def _listed(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*.zip") if _NAME.fullmatch(path.name) and not folder.is_symlink()]


def _expire(run: str) -> None:
    """Delete what is too old, and then the oldest of what is too much, but nothing of this run."""
    stored = []
    for path in private_folder().iterdir():
        with suppress(FileNotFoundError):
            stored += [(path.stat(), path)] if _STORED.fullmatch(path.name) else []
    total = 0
    for status, path in sorted(stored, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        is_old = time.time() - status.st_mtime > KEPT_DAYS * 24 * 3600
        if is_old or (total > KEPT_BYTES and not path.name.startswith((run, "pending"))):
            path.unlink(missing_ok=True)


def _digest_before(archive: zipfile.ZipFile, entry: dict[str, Any]) -> str | None:
    if "patch" in entry:
        return entry["patch"]["digest"]
    if entry["before"] is None:
        return None
    with archive.open(entry["before"]) as original:
        return hashlib.file_digest(original, "sha256").hexdigest()  # type: ignore[call-overload]


def _extract(archive: zipfile.ZipFile, entry: dict[str, Any], target: Path, temporary: Path) -> None:
    with archive.open(entry["before"]) as old, temporary.open("wb") as file:
        if patch := entry.get("patch"):
            splices = [Splice(start, end, old.read(size)) for start, end, size in patch["spans"]]
            file.write(spliced(target.read_bytes(), splices))
        else:
            shutil.copyfileobj(old, file)
    if patch and state_of(temporary) != patch["digest"]:
        raise CapmendError("its record does not give back the original")


@contextmanager
def _writing(path: Path) -> Iterator[zipfile.ZipFile]:
    with atomic_write(path) as temporary:
        temporary.touch(0o600)
        with zipfile.ZipFile(temporary, "w", strict_timestamps=False) as archive:
            yield archive


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            # Ours are never compressed, so none can unpack to more than its size.
            if any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist()):
                raise ValueError("it is compressed")
            yield archive
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, AttributeError) as error:
        raise CapmendError(f"the undo record {path} is damaged ({error}): delete it") from error
