"""Undo records: what files held before capmend changed them.

A record is a ZIP file in `.capmend-undo`, in the folder whose files it describes, so it moves with them.
It is on disk, as `pending-<time>.zip`, before any of them changes. The run that finishes the job renames
it to `<run>-<time>.zip`. So a run that was killed and its repetition are undone as one.

`record.json` gives each file's digest `after` the change, and the member that holds it `before`. Version 2
adds `link`, for a file that was a link, and `patch`, for an image of which only the changed bytes are kept.
"""

import hashlib
import json
import re
import shutil
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from capmend.errors import CapmendError, refuse_newer
from capmend.formats.authorship import file_digest
from capmend.formats.limits import MAX_JSON, check_size
from capmend.formats.places import Splice, spliced
from capmend.support.files import atomic_write, remove_leftovers, write_bytes, write_text

VERSION = 2
FOLDER = ".capmend-undo"
_NAME = re.compile(r"(pending|\d{20})-\d{20}\.zip")  # sorts by run, pending last, and then by time


@dataclass
class UndoReport:
    restored: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)  # they did not exist before
    problems: list[str] = field(default_factory=list)


class Upcoming(NamedTuple):
    """What a file is about to hold."""

    digest: str
    patch: list[Splice] | None = None  # turns it back, so that no copy of the file is needed
    old_caption: str | None = None  # for when the patch no longer fits


Entries = dict[str, dict[str, Any]]


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def record(folder: Path, upcoming: dict[str, Upcoming]) -> None:
    """Save what it takes to bring back the named files of `folder` as they are now."""
    if (folder / FOLDER).is_symlink():
        raise CapmendError(f"{folder / FOLDER} is a link; remove it")
    entries: Entries = {}
    path = folder / FOLDER / f"pending-{time.time_ns():020}.zip"
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w", strict_timestamps=False) as archive:
        for number, (name, after) in enumerate(upcoming.items()):
            file, member = folder / name, f"{number}/{name.encode(errors='replace').decode()}"
            entry = entries[name] = {"before": member if file.is_file() else None, "after": after.digest}
            if after.patch:
                archive.writestr(member, b"".join(splice.new for splice in after.patch))
                spans = [(start, end, len(old)) for start, end, old in after.patch]
                entry["patch"] = {"spans": spans, "digest": file_digest(file), "caption": after.old_caption}
            elif file.is_file():
                archive.write(file, member)
            if file.is_symlink():
                entry["link"] = str(file.readlink())
        archive.writestr("record.json", json.dumps({"version": VERSION, "files": entries}))


def finish(folders: Iterable[Path]) -> str:
    """Mark the pending records of these folders as one finished run, and return its name."""
    run = f"{time.time_ns():020}"
    for folder in folders:
        remove_leftovers(folder)
        for path in _records(folder):
            if path.name.startswith("pending"):
                remove_leftovers(path.parent)
                with suppress(FileNotFoundError):  # a run beside this one got there first
                    path.rename(path.with_name(path.name.replace("pending", run)))
    return run


def undo(path: Path, *, dry_run: bool = False) -> UndoReport:
    """Take back the latest run that changed this file, or any files under this folder."""
    if not (records := _records_of(path)):
        raise CapmendError(f"there is nothing to undo in {path}")
    run = max(one.name.partition("-")[0] for one in records)
    latest = [one for one in records if one.name.startswith(run)]
    return _take_back(latest, None if path.is_dir() else path.name, dry_run)


def undo_run(run: str, folders: Iterable[Path]) -> UndoReport:
    if not (
        records := [one for folder in folders for one in _records(folder) if one.name.startswith(f"{run}-")]
    ):
        raise CapmendError("there is nothing to undo")
    return _take_back(records, None, dry_run=False)


def _take_back(records: list[Path], only: str | None, dry_run: bool) -> UndoReport:
    records.sort(key=lambda one: one.name, reverse=True)
    entries = {one: _entries(one) for one in records}  # refuse a bad record before anything changes
    report = UndoReport()
    for one in records:
        with _open(one) as archive:
            for name, entry in entries[one].items():
                if only in (None, name):
                    restore = _unpatch if "patch" in entry else _restore
                    restore(one, archive, name, entry, report, dry_run)
        if not dry_run:
            _forget(one, {name: entry for name, entry in entries[one].items() if only not in (None, name)})
    return report


def _records_of(path: Path) -> list[Path]:
    if path.is_dir():
        return [one for folder in path.rglob(FOLDER) for one in _records(folder.parent)]
    return [one for one in _records(path.parent) if path.name in _entries(one)]


def _records(folder: Path) -> list[Path]:
    if (folder / FOLDER).is_symlink():
        return []
    return [path for path in (folder / FOLDER).glob("*.zip") if _NAME.fullmatch(path.name)]


@contextmanager
def _open(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist()):
                raise ValueError(
                    "it is compressed"
                )  # ours never are, so none can unpack to more than its size
            yield archive
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, AttributeError) as error:
        raise CapmendError(f"the undo record {path} is damaged ({error})") from error


def _entries(path: Path) -> Entries:
    with _open(path) as archive:
        check_size(path, archive.getinfo("record.json").file_size, MAX_JSON)
        header = json.loads(archive.read("record.json"))
        refuse_newer(f"the undo record {path}", header["version"], VERSION)
        for name in header["files"]:
            if Path(name).name != name or name in ("", ".."):
                raise ValueError(f"{name!r} is not in its folder")
        return header["files"]


def _restore(
    path: Path, archive: zipfile.ZipFile, name: str, entry: dict[str, Any], report: UndoReport, dry_run: bool
) -> None:
    target = path.parent.parent / name
    now = file_digest(target) if target.is_file() else None
    if "link" in entry and target.is_symlink():
        return
    if "link" in entry and now in (entry["after"], None):
        report.restored.append(target)
        if not dry_run:
            temporary = path.with_suffix(".link")
            temporary.unlink(missing_ok=True)
            temporary.symlink_to(entry["link"])
            temporary.replace(target)
        return
    if entry["before"] is None:
        if now == entry["after"]:
            report.removed.append(target)
            if not dry_run:
                target.unlink()
        elif now:
            report.problems.append(f"{target} has changed since capmend made it, so it stays")
        return

    with archive.open(entry["before"]) as original:
        if now == hashlib.file_digest(original, "sha256").hexdigest():  # type: ignore[call-overload]
            return
    if now in (entry["after"], None):
        report.restored.append(target)
    else:
        aside = _aside(path, name)
        report.problems.append(
            f"{target} has changed since capmend wrote it, so it stays; the original is {aside}"
        )
        target = aside
    if not dry_run:
        with (
            atomic_write(target) as temporary,
            archive.open(entry["before"]) as original,
            temporary.open("wb") as file,
        ):
            shutil.copyfileobj(original, file)


def _unpatch(
    path: Path, archive: zipfile.ZipFile, name: str, entry: dict[str, Any], report: UndoReport, dry_run: bool
) -> None:
    target, patch = path.parent.parent / name, entry["patch"]
    now = file_digest(target) if target.is_file() else None
    if now == entry["after"]:
        with archive.open(entry["before"]) as old:
            splices = [Splice(start, end, old.read(size)) for start, end, size in patch["spans"]]
        original = spliced(target.read_bytes(), splices)
        if digest(original) != patch["digest"]:
            raise ValueError(f"it does not give back {name}")
        report.restored.append(target)
        if not dry_run:
            write_bytes(target, original)
    elif now != patch["digest"]:
        aside = _aside(path, f"{name}.txt")
        earlier = f"its earlier caption is in {aside}" if patch["caption"] else "it had no caption before"
        report.problems.append(
            f"{target} has changed or gone since capmend wrote it, so it is left; {earlier}"
        )
        if patch["caption"] and not dry_run:
            write_text(aside, patch["caption"] + "\n")


def _aside(record_path: Path, name: str) -> Path:
    return record_path.with_name(f"{record_path.stem.partition('-')[2]}-{name}")


def _forget(path: Path, remaining: Entries) -> None:
    """Cut a record down to the entries that have not been undone."""
    if not remaining:
        path.unlink()
        with suppress(OSError):  # it holds older records
            path.parent.rmdir()
        return
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as new, _open(path) as old:
        for member in filter(None, (entry["before"] for entry in remaining.values())):
            new.writestr(old.getinfo(member), old.read(member))
        new.writestr("record.json", json.dumps({"version": VERSION, "files": remaining}))
