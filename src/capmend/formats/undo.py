"""Undo records: what files held before capmend changed them.

A record is a ZIP file in `.capmend-undo`, in the folder whose files it describes, so it moves with them.
It is on disk, as `pending-<time>.zip`, before any of them changes. The run that finishes the job renames
it to `<run>-<time>.zip`. So a run that was killed and its repetition are undone as one.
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

from capmend.errors import CapmendError, refuse_newer
from capmend.formats.authorship import file_digest
from capmend.formats.limits import MAX_JSON, check_size
from capmend.support.files import atomic_write, remove_leftovers

VERSION = 1
FOLDER = ".capmend-undo"
_NAME = re.compile(r"(pending|\d{20})-\d{20}\.zip")  # sorts by run, pending last, and then by time


@dataclass
class UndoReport:
    restored: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)  # they did not exist before
    problems: list[str] = field(default_factory=list)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def record(folder: Path, new_digests: dict[str, str]) -> None:
    """Save the named files of `folder` as they are now, with the digest of what each is about to hold."""
    if (folder / FOLDER).is_symlink():
        raise CapmendError(f"{folder / FOLDER} is a link; remove it")
    entries = {}
    path = folder / FOLDER / f"pending-{time.time_ns():020}.zip"
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w", strict_timestamps=False) as archive:
        for number, (name, after) in enumerate(new_digests.items()):
            member = None
            if (folder / name).is_file():
                member = f"{number}/{name.encode(errors='replace').decode()}"
                archive.write(folder / name, member)
            entries[name] = {"before": member, "after": after}
        archive.writestr("record.json", json.dumps({"version": VERSION, "files": entries}))


def finish(folders: Iterable[Path]) -> None:
    """Mark the pending records of these folders as one finished run."""
    run = f"{time.time_ns():020}"
    for folder in folders:
        remove_leftovers(folder)
        for path in _records(folder):
            if path.name.startswith("pending"):
                remove_leftovers(path.parent)
                with suppress(FileNotFoundError):  # a run beside this one got there first
                    path.rename(path.with_name(path.name.replace("pending", run)))


def undo(path: Path, *, dry_run: bool = False) -> UndoReport:
    """Take back the latest run that changed this file, or any files under this folder."""
    if not (records := _records_of(path)):
        raise CapmendError(f"there is nothing to undo in {path}")
    run = max(one.name.partition("-")[0] for one in records)
    latest = sorted(
        (one for one in records if one.name.startswith(run)), key=lambda one: one.name, reverse=True
    )
    entries = {one: _entries(one) for one in latest}  # refuse a bad record before anything changes

    report = UndoReport()
    for one in latest:
        names = [name for name in entries[one] if path.is_dir() or name == path.name]
        with _open(one) as archive:
            for name in names:
                _restore(one, archive, name, entries[one][name], report, dry_run)
        if not dry_run:
            _forget(
                one,
                {
                    name: entry
                    for name, entry in entries[one].items()
                    if not path.is_dir() and name != path.name
                },
            )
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


def _entries(path: Path) -> dict[str, dict[str, str]]:
    with _open(path) as archive:
        check_size(path, archive.getinfo("record.json").file_size, MAX_JSON)
        header = json.loads(archive.read("record.json"))
        refuse_newer(f"the undo record {path}", header["version"], VERSION)
        for name in header["files"]:
            if Path(name).name != name or name in ("", ".."):
                raise ValueError(f"{name!r} is not in its folder")
        return header["files"]


def _restore(
    path: Path, archive: zipfile.ZipFile, name: str, entry: dict[str, str], report: UndoReport, dry_run: bool
) -> None:
    target = path.parent.parent / name
    now = file_digest(target) if target.is_file() else None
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
        aside = path.with_name(f"{path.stem.partition('-')[2]}-{name}")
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


def _forget(path: Path, remaining: dict[str, dict[str, str]]) -> None:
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
