"""Writing the decisions into the source: the file under review, or the one that `check` or `edit` read."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import Dataset, Destination, ReadOptions, Row, WriteReport
from capmend.formats import source as to_source
from capmend.formats.records import counted
from capmend.review.entries import Entry, read_entries, words
from capmend.review.export_record import read_without_exports
from capmend.review.session import Session
from capmend.runs.inputs import captions_to_edit
from capmend.runs.origin import Origin, origin_of


def read_for_review(path: Path, options: ReadOptions) -> Dataset:
    """An output of `check` or `edit` has the images of its source, unless others are named."""
    dataset = read_without_exports(path, options)
    if not options.images and (origin := origin_of(path)):
        with suppress(CapmendError):  # the source may have gone, and the output can still be reviewed
            found = {row.file_name: row for row in _read(origin).rows}
            for row in dataset.rows:
                theirs = found.get(row.file_name, row)
                row.image, row.outside = theirs.image, theirs.outside
    return dataset


def save(session: Session, destination: Destination, *, proposed: bool = False) -> WriteReport:
    """The source is read afresh, so it may have changed. A withdrawn decision gives way to the original.

    With a path, `destination` gets a copy of the file under review instead.
    """
    path, options = session.dataset.path, session.dataset.options
    origin = None if destination.path else origin_of(path)
    source = _read(origin) if origin else read_without_exports(path, options)
    to_source.check(destination, source)
    clear: list[Row] = []
    rows, originals, missed = [], {}, []
    with session.lock:
        wanted = {entry: entry.result(proposed=proposed) for entry in session.entries}
        found = _counterparts(wanted, read_entries(source.rows, session.ledger.originals()))
        for entry, caption in wanted.items():
            theirs, is_new = found.get(entry), caption != entry.original
            if theirs is None:
                missed += [entry.row.where] * is_new
            elif is_new:
                rows.append(replace(theirs.row, caption=caption))
                originals[theirs.file_name, theirs.nth, words(caption)] = entry.original
            elif words(theirs.row.caption) != words(caption):
                (rows if caption.strip() else clear).append(replace(theirs.row, caption=caption))
        if destination.path:  # a copy has the other pages too
            rows += [replace(row, caption=None) for row in source.rows]
        elif not destination.dry_run:
            session.ledger.save_originals(originals)
        report = to_source.write(rows, destination, source, clear)
    if missed:
        report.problems.append(counted("not written, as the caption has changed since it was read", missed))
    return report


def _read(origin: Origin) -> Dataset:
    return captions_to_edit(origin.paths, origin.options, None, checking=True)


def _counterparts(wanted: dict[Entry, str], present: list[Entry]) -> dict[Entry, Entry]:
    """For each entry, the row of its image that holds its original, or a text that was decided for it."""
    free = defaultdict(list)
    for theirs in present:
        free[theirs.file_name].append(theirs)
    found: dict[Entry, Entry] = {}
    for may_have_moved, (entry, caption) in product((False, True), wanted.items()):
        for theirs in free[entry.file_name] if entry not in found else ():
            held = words(theirs.row.caption)
            is_ours = words(entry.original) in (held, words(theirs.original)) or held == words(caption)
            if is_ours and (may_have_moved or theirs.nth == entry.nth):
                found[entry] = theirs
                free[entry.file_name].remove(theirs)
                break
    return found
