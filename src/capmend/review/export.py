"""What leaves a review: caption files, and examples for the memory."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

from capmend.errors import CapmendError
from capmend.formats import Dataset, Destination, Item, Row, WriteReport, check_destination, write_captions
from capmend.formats.authorship import is_own_output
from capmend.formats.columns import EDIT_COLUMNS
from capmend.formats.destination import TABLES
from capmend.formats.reading import no_garbage_collection
from capmend.review.entries import Entry, was_edited
from capmend.review.session import Session

Undecided = Literal["original", "proposed", "omit"]


def export(session: Session, destination: Destination, undecided: Undecided) -> WriteReport:
    """Write every row in input order, with its caption as decided. Never writes over the input."""
    if _is_input(destination, session.dataset):
        raise CapmendError("that would overwrite the captions under review: export to another place")
    with no_garbage_collection():
        rows = [_row(entry, undecided) for entry in session.entries if entry.decision or undecided != "omit"]
    if not rows:
        raise CapmendError("there is nothing to export: no row has been decided")
    check_destination(rows, destination, source=session.dataset)
    return write_captions(rows, destination, source=session.dataset)


def export_path(session: Session, format: str) -> Path:
    if format in TABLES:
        return _named(session, f"reviewed.{format}")
    is_folder = session.dataset.path.is_dir() or session.dataset.format == "imagefolder"
    return (_outside if is_folder else _named)(session, f"reviewed-{format}")


def default_model(session: Session) -> Path:
    return (_outside if session.source.is_dir() else _named)(session, "model")


def examples(session: Session) -> list[Item]:
    """Each image with its accepted and retyped captions."""
    rows = [
        replace(entry.row, caption=entry.caption)
        for entry in session.entries
        if entry.status in ("accepted", "retyped") and entry.row.image
    ]
    return replace(session.dataset, rows=rows).items()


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
    caption = entry.caption if entry.decision or undecided == "proposed" else entry.original
    stale = (*EDIT_COLUMNS, "error") if was_edited(entry.row) else ()
    extra = {name: value for name, value in entry.row.extra.items() if name not in stale}
    return replace(entry.row, caption=caption or None, extra=extra | {"review_status": entry.status})


def _is_input(destination: Destination, dataset: Dataset) -> bool:
    path, kind = destination.path, destination.kind
    if path and path.is_file():  # the caption file itself, or one of a folder's several
        source = dataset.caption_file or dataset.path
        among_several = kind == dataset.format and path.resolve().is_relative_to(source.resolve())
        return path.samefile(source) or (among_several and not is_own_output(path))
    if kind in TABLES or kind not in dataset.format.split("+"):
        return False
    return path is None or path.resolve() == dataset.root.resolve()
