"""Changing many small files so that every one can be put back."""

import errno
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import undo
from capmend.formats.destination import WriteReport
from capmend.support.files import write_bytes


def apply(changes: dict[Path, bytes], report: WriteReport, folders: Iterable[Path]) -> None:
    """Write each file, after its undo record. `folders` are all that the job covers, done earlier or not."""
    by_folder: dict[Path, dict[str, bytes]] = defaultdict(dict)
    for path, data in changes.items():
        by_folder[path.parent][path.name] = data
    for folder, files in by_folder.items():
        try:
            if not report.dry_run:
                undo.record(folder, {name: undo.digest(data) for name, data in files.items()})
        except (OSError, CapmendError) as error:
            _note(report, f"nothing was written in {folder}", error)
            continue
        for name, data in files.items():
            existed = (folder / name).exists()
            try:
                if not report.dry_run:
                    write_bytes(folder / name, data)
            except OSError as error:
                _note(report, str(folder / name), error)
                continue
            report.written.append(folder / name)
            report.replaced += [folder / name] if existed else []
    if not report.dry_run:
        undo.finish(set(folders))


def _note(report: WriteReport, where: str, error: Exception) -> None:
    """One file's trouble is noted, but a full disk ends the run."""
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise error
    report.problems.append(f"{where}: {getattr(error, 'strerror', error)}")
