"""Changing captions where they live. Sidecars, images, pages and tables all go through these steps.

A file is changed only if it still holds what was read, and only if the result reads back as it should.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from capmend.errors import CapmendError
from capmend.formats import changes
from capmend.formats.authorship import digest
from capmend.formats.destination import CaptionChange, Destination, WriteReport
from capmend.formats.discovery import is_raw_name
from capmend.formats.limits import read_whole
from capmend.formats.photos.sidecars import KINDS, TEXT_KINDS
from capmend.formats.places import Place, Splice, inverse, same_words, spliced
from capmend.formats.replacing import Changed
from capmend.formats.undo import FileChange

_NOT_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # which XML, for one, cannot hold


class Assignment(NamedTuple):
    place: Place
    caption: str | None  # None leaves what is there, and "" takes it out
    where: str
    copy_to: Path | None = None  # the file that gets the result, if not the place's own

    @property
    def target(self) -> Path:
        return self.copy_to or self.place.path


def write(assignments: Iterable[Assignment], destination: Destination, report: WriteReport) -> WriteReport:
    by_file: dict[Path, list[Assignment]] = defaultdict(list)
    for assignment in assignments:
        by_file[assignment.target].append(assignment)
    planned, made = [], {}
    for path, group in by_file.items():
        with changes.noting(report, path):
            change, made[path] = _plan(path, group, destination, report)
            planned += [change] if change else []
    changes.apply(planned, report, (path.parent for path in by_file))
    for path in report.written:
        for (place, _, where, copy_to), old, new in made[path]:
            report.changes.append(CaptionChange(path, where, old, new))
            if report.dry_run:
                name = where if place.line else f"{path}: {where}" if place.kind == "table" else path
                report.preview.append(f"{name}: {f'{old!r} -> ' if old else ''}{new!r}")
            elif isinstance(place.held, list) and not copy_to:
                place.held.append(new)
    return report


def _plan(
    path: Path, group: list[Assignment], destination: Destination, report: WriteReport
) -> tuple[FileChange | None, list[tuple[Assignment, str | None, str]]]:
    first, is_copy = group[0].place, bool(group[0].copy_to)
    data = read_whole(first.path, first.kind)
    holder = first.holder(data)
    made, kept = [], False
    for assignment in group:
        place, new = assignment.place, _NOT_TEXT.sub(" ", assignment.caption or "").strip()
        if not new and assignment.caption != "":
            continue
        old = holder.caption(place.key)
        if new == (old or "").strip():
            continue
        if place.held and not any(same_words(old, known) for known in place.held):
            report.problems.append(
                f"{path}: {assignment.where}: not written, as it has changed since it was read"
            )
        elif old and not (destination.overwrite or is_copy):
            kept |= not same_words(old, new)
        else:
            made.append((assignment, old, new))
    captions = {assignment.place.key: new for assignment, _, new in made}
    splices = holder.splices(captions) if captions else []
    result = _verified(first, data, splices, captions) if captions else data
    report.kept += [path] if kept else []
    present = read_whole(path, first.kind) if is_copy else data
    if result == present:
        report.unchanged += [] if kept else [path]
        return None, []

    if first.kind == "embedded" and is_raw_name(path.name):
        raise CapmendError("a raw file is never changed; use --to xmp")
    if path.is_symlink() and first.kind not in KINDS:
        raise CapmendError(f"it is a link; name the file that it leads to, {path.resolve()}")
    before = digest(present) if present or path.is_file() else None
    change = FileChange(path, before, digest(result), partial(_fill, first, splices, bool(data)))
    if first.kind == "embedded" and not is_copy:  # so that undo needs no second copy of the library
        change = change._replace(patch=inverse(data, splices), old_caption=made[0][1])
    elif first.kind in KINDS and made and not made[0][2] and not is_copy:  # the caption is taken out
        bare = first.holder(b"").splices({None: made[0][1] or ""}) if first.key is None else []
        change = change._replace(after=None) if spliced(b"", bare) == data else change
    return change, made


def _fill(place: Place, splices: list[Splice], had_contents: bool, temporary: Path) -> None:
    """The file is read again, so that a whole library's changes fit in memory."""
    try:
        temporary.write_bytes(spliced(place.path.read_bytes() if had_contents else b"", splices))
    except ValueError:
        raise Changed from None
    if place.kind == "embedded":  # a copy of a photo has its date too
        status = place.path.stat()
        os.utime(temporary, ns=(status.st_atime_ns, status.st_mtime_ns))


def _verified(place: Place, data: bytes, splices: list[Splice], captions: dict[object, str]) -> bytes:
    try:
        result = spliced(data, splices)
        holder = place.holder(result)
        if place.kind in TEXT_KINDS and any(same_words(result.decode(), new) for new in captions.values()):
            return result  # even a caption that is JSON, of which only the describing strings read back
        wrong = next((new for key, new in captions.items() if not same_words(holder.caption(key), new)), None)
    except (CapmendError, ValueError) as error:
        raise CapmendError(f"it would not read back as it should ({error})") from error
    if wrong is not None:
        raise CapmendError(f"it would not read back as {wrong!r}")
    return result
