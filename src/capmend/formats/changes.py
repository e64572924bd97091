"""Changing many files so that every one can be put back."""

import errno
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import undo
from capmend.formats.destination import WriteReport
from capmend.formats.limits import cause_of
from capmend.formats.places import Splice, spliced
from capmend.support.files import write_bytes


@dataclass(frozen=True)
class FileChange:
    """A file's next contents. They are held as splices, so that a whole library's changes fit in memory."""

    path: Path
    splices: list[Splice]
    after: undo.Upcoming
    base: Path | None = None  # the file that the splices apply to, if any

    @classmethod
    def whole(cls, path: Path, data: bytes) -> "FileChange":
        return cls(path, [Splice(0, 0, data)], undo.Upcoming(undo.digest(data)))

    def contents(self) -> bytes:
        with suppress(ValueError):
            data = spliced(self.base.read_bytes() if self.base else b"", self.splices)
            if undo.digest(data) == self.after.digest:
                return data
        raise CapmendError("another program changed it meanwhile, so it is left as it is")


def apply(changes: Iterable[FileChange], report: WriteReport, folders: Iterable[Path]) -> None:
    """Write each file, after its undo record. `folders` are all that the job covers, done earlier or not."""
    by_folder: dict[Path, list[FileChange]] = defaultdict(list)
    for change in changes:
        by_folder[change.path.parent].append(change)
    for folder, files in by_folder.items():
        try:
            if not report.dry_run:
                undo.record(folder, {change.path.name: change.after for change in files})
        except (OSError, CapmendError) as error:
            _note(report, f"nothing was written in {folder}", error)
            continue
        for change in files:
            existed = change.path.exists()
            try:
                if not report.dry_run:
                    write_bytes(change.path, change.contents())
            except (OSError, CapmendError) as error:
                _note(report, str(change.path), error)
                continue
            report.written.append(change.path)
            report.replaced += [change.path] if existed else []
    if not report.dry_run:
        report.run = undo.finish(set(folders))


def _note(report: WriteReport, where: str, error: Exception) -> None:
    """One file's trouble is noted, but a full disk ends the run."""
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise error
    report.problems.append(f"{where}: {cause_of(error)}")
