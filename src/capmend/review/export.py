"""Writing the reviewed captions to another place."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

from capmend.errors import CapmendError
from capmend.formats import Dataset, Destination, Row, WriteReport
from capmend.formats.authorship import is_own_output
from capmend.formats.columns import free_name, own_columns
from capmend.formats.destination import IN_PLACE, OUTPUT_FORMATS, TABLES
from capmend.formats.photos.sidecars import TEXT_KINDS
from capmend.formats.reading import no_garbage_collection
from capmend.formats.replacing import remove_file
from capmend.formats.source import can_save
from capmend.formats.writing import check_destination, write_captions
from capmend.review.entries import Entry
from capmend.review.export_record import ExportRecord, located
from capmend.review.saving import save
from capmend.review.session import Session
from capmend.runs.origin import from_folder
from capmend.support.messages import plural

Undecided = Literal["original", "proposed", "omit"]


def export(session: Session, destination: Destination, undecided: Undecided) -> tuple[WriteReport, list[str]]:
    """Write every row in input order, as decided, but never over the input. Returns remarks on it too."""
    dataset = session.dataset
    if is_input(destination, dataset):
        raise CapmendError("that would overwrite the captions under review: export to another place")
    if destination.kind == "source" and destination.path and undecided == "omit":
        raise CapmendError("a copy of the source has all its rows: choose another format to leave some out")
    with session.lock, no_garbage_collection():
        entries = [entry for entry in session.entries if entry.decision or undecided != "omit"]
        rows = [_row(entry, undecided) for entry in entries]
        notes = []
        if undecided == "proposed" and (waiting := unchecked(session)):
            notes.append(f"Written as it was, for want of a check: {plural(waiting, 'caption')}.")
    if not rows:
        raise CapmendError("there is nothing to export: no row has been decided")

    record, name = ExportRecord(session.ledger.path), _export_name(destination, session)
    if destination.kind == "source":
        cleared, report = [], save(session, destination, proposed=undecided == "proposed")
    else:
        check_destination(rows, destination, source=dataset)
        cleared = _outdated(record, name, rows, destination, dataset)
        for path in cleared:
            remove_file(path, record.files[path].digest)
        report = write_captions(rows, destination, source=dataset, like_source=True)
    if destination.kind in IN_PLACE and destination.path is None:  # these files are the user's, not exports
        return report, notes
    replaced = set(report.replaced)
    for path in report.written:
        earlier = record.files.get(located(path))
        was_ours = destination.kind in TEXT_KINDS and earlier is not None and earlier.created
        record.add(path, name, created=was_ours or path not in replaced)
    if report.written or cleared:
        record.save()
    if removed := sum(not path.exists() for path in cleared):
        notes.insert(0, f"Removed {plural(removed, 'file')} that only the last export had.")
    return report, notes


def unchecked(session: Session) -> int:
    return sum(not (entry.assessment or entry.decision) for entry in session.entries)


def is_one_file(format: str, dataset: Dataset) -> bool:
    return format in TABLES or (format == "source" and dataset.caption_file is not None)


def can_copy(dataset: Dataset) -> bool:
    """Whether the format "source" has room for every row. A library of photos is too large to copy."""
    is_text = dataset.caption_file is not None or dataset.format == "pages"
    return is_text and can_save(dataset) and all(row.places for row in dataset.rows)


def nearest_format(dataset: Dataset) -> str:
    """To the source's, of those that can be written afresh."""
    format = {"coco-results": "json", "images": "txt"}.get(dataset.format, dataset.format.partition("+")[0])
    return format if format in OUTPUT_FORMATS else "jsonl"


def export_path(session: Session, format: str) -> Path:
    if is_one_file(format, session.dataset):
        return _named(
            session, f"reviewed.{format}" if format in TABLES else f"reviewed{session.source.suffix}"
        )
    is_folder = session.dataset.path.is_dir() or session.dataset.format == "imagefolder"
    return (_outside if is_folder else _named)(session, f"reviewed-{format}")


def default_model(session: Session) -> Path:
    return (_outside if session.source.is_dir() else _named)(session, "model")


def is_input(destination: Destination, dataset: Dataset) -> bool:
    path, kind = destination.path, destination.kind
    if path and path.is_file():  # the caption file itself, or one of a folder's several
        source = dataset.caption_file or dataset.path
        among_several = kind == dataset.format and path.resolve().is_relative_to(source.resolve())
        return path.samefile(source) or (among_several and not is_own_output(path))
    if kind in TABLES or kind not in dataset.format.split("+"):
        return False
    return path is None or path.resolve() == dataset.root.resolve()


def _outdated(
    record: ExportRecord, name: str, rows: list[Row], destination: Destination, dataset: Dataset
) -> list[Path]:
    """The files that the same export made before, that nobody has changed, and that are no longer right."""
    earlier = [path for path, file in record.files.items() if file.export == name and file.created]
    if destination.kind in TABLES:  # which is replaced in one step
        return []
    if earlier and destination.kind != "imagefolder":  # whose one file is merged into, and so never shrinks
        trial = write_captions(rows, replace(destination, dry_run=True), source=dataset)
        earlier = sorted(set(earlier) - set(map(located, trial.unchanged)))
    return list(filter(record.is_untouched, earlier))


def _export_name(destination: Destination, session: Session) -> str:
    """Reviews of two splits may export to one folder, and neither outdates the other."""
    place = from_folder(session.ledger.path.parent, destination.path.resolve()) if destination.path else ""
    splits = sorted({row.split or "" for row in session.dataset.rows})
    return " ".join([destination.kind, str(place), *splits]).strip()


def _named(session: Session, ending: str) -> Path:
    """Beside the decisions."""
    stem = "captions" if session.source.is_dir() else session.source.stem
    return session.ledger.path.with_name(f"{stem}.{ending}")


def _outside(session: Session, ending: str) -> Path:
    """Beside the collection's folder if that can be, so as not to be read as a part of it."""
    root = session.dataset.root.resolve()
    if session.ledger.path.is_relative_to(root) and root.name and os.access(root.parent, os.W_OK):
        return Path(f"{root}.{ending}")
    return _named(session, ending)


def _row(entry: Entry, undecided: Undecided) -> Row:
    """Without what capmend said of the original, and with every column of the user's."""
    caption, stale = entry.result(proposed=undecided == "proposed"), own_columns(entry.row.extra)
    if caption == entry.original and stale.isdisjoint(("claims", "edits")):
        stale = frozenset()  # what `caption` said of it still holds
    extra = {name: value for name, value in entry.row.extra.items() if name not in stale}
    if "review_status" in extra:
        extra[free_name("review_status", extra)] = extra["review_status"]
    return replace(entry.row, caption=caption or None, extra=extra | {"review_status": entry.status})
