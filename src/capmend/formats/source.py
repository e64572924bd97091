"""`--to source`: each caption goes back to the places that it was read from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats import authorship, in_place
from capmend.formats.columns import is_findings
from capmend.formats.destination import Destination, WriteReport
from capmend.formats.in_place import Assignment
from capmend.formats.photos import writing as photos
from capmend.formats.photos.sidecars import KINDS
from capmend.formats.records import Dataset, Row, counted


def can_save(dataset: Dataset) -> bool:
    return any(row.places for row in dataset.rows)


def check(destination: Destination, source: Dataset) -> None:
    if source.rows and not can_save(source):
        if source.format == "images":
            why = "has no captions yet, so choose their place with --to txt, xmp or embedded"
        elif any(is_findings(row.extra) for row in source.rows):
            why = "is the output of `edit` or `check`, whose columns would no longer agree"
        else:
            why = f"({source.format}) cannot be changed in place: name a table with -o"
        raise CapmendError(f"{source.path} {why}")
    if (path := destination.path) is None:
        return
    if path.exists() and any(
        path.samefile(read) for read in (source.path, source.caption_file or source.path)
    ):
        raise CapmendError(f"{path} is the input: leave out -o to change it in place")
    if source.caption_file and not destination.overwrite and _is_taken(path):
        raise CapmendError(f"{path} exists: choose another name, or pass --overwrite (which can be undone)")


def has_place(row: Row, source: Dataset) -> bool:
    return bool(row.places or _usual_place(source))


def write(
    rows: Sequence[Row], destination: Destination, source: Dataset, clear: Sequence[Row] = ()
) -> WriteReport:
    """Write the rows with their new captions, and take out the captions of `clear`."""
    report = WriteReport(destination.dry_run)
    one_file = source.caption_file is not None
    assignments = []
    for row, caption in (*((row, row.caption or None) for row in rows), *((row, "") for row in clear)):
        for place in row.places:
            copy_to = destination.path
            if copy_to and not one_file:
                copy_to /= os.path.relpath(place.path, source.root)
            if copy_to and not destination.overwrite and _is_taken(copy_to):
                report.problems.append(f"{copy_to} exists, and is kept unless you pass --overwrite")
            else:
                assignments.append(Assignment(place, caption, row.where, copy_to))
    homeless = [row for row in rows if row.caption and not row.places]
    if kind := _usual_place(source):
        beside = [row for row in homeless if row.image]
        name = destination.xmp_name if kind == "xmp" else None
        source.seen |= {(row.image, kind): {} for row in beside}  # they had no caption when they were read
        assignments += photos.assignments(
            beside, replace(destination, format=kind, xmp_name=name), report, source
        )
        assignments = photos.without_contested(assignments, report)
    elif homeless:
        names = [row.where for row in homeless]
        report.problems.append(counted(f"not written, as they have no place in {source.path}", names))
    report.problems = list(dict.fromkeys(report.problems))
    in_place.write(assignments, destination, report)
    if one_file and destination.path in report.written and not destination.dry_run:
        authorship.remember(report.written[0], authorship.file_digest(report.written[0]))
    return report


def _usual_place(source: Dataset) -> str | None:
    """An image with no caption gets one where its neighbours have theirs."""
    return next((kind for kind in (*KINDS, "embedded") if kind in source.format.split("+")), None)


def _is_taken(path: Path) -> bool:
    return path.exists() and not authorship.is_own_output(path)
