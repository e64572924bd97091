"""Changing many files so that every one can be put back."""

import errno
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import undo
from capmend.formats.destination import WriteReport
from capmend.formats.limits import cause_of
from capmend.formats.replacing import Changed, check_writable, remove_file, replacing, state_of
from capmend.formats.undo import FileChange


def apply(changes: Iterable[FileChange], report: WriteReport, folders: Iterable[Path]) -> None:
    """Write each file, after its undo record. `folders` are all that the job covers, done earlier or not."""
    by_folder: dict[Path, list[FileChange]] = defaultdict(list)
    for change in changes:
        with noting(report, change.path):
            check_writable(change.path)
            by_folder[change.path.parent].append(change)
    for folder, files in by_folder.items():
        with noting(report, folder):
            record = None if report.dry_run else undo.Record.save(folder, files)
            done = set()
            for change in files:
                with noting(report, change.path):
                    if record:
                        carry_out(change)
                    done.add(change.path.name)
                    report.written.append(change.path)
                    report.replaced += [change.path] if change.before else []
            if record:
                record.keep_only(done)
    if not report.dry_run:
        report.run = undo.finish(set(folders))


def carry_out(change: FileChange) -> None:
    if change.after is None:
        remove_file(change.path, change.before)
    elif state_of(change.path) != change.after:  # another hard link to it may have been written already
        with replacing(change.path, change.before) as temporary:
            change.fill(temporary)
            if state_of(temporary) != change.after:
                raise Changed


@contextmanager
def noting(report: WriteReport, path: Path) -> Iterator[None]:
    """One file's trouble is noted, but a full disk ends the run."""
    try:
        yield
    except (OSError, CapmendError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        report.problems.append(f"{path}: left as it is: {cause_of(error)}")
