"""`caption --redo`: which captions are written again."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from capmend.checking.rules import find_faults
from capmend.errors import CapmendError
from capmend.formats.records import Dataset, Row, counted
from capmend.runs import duplicates

if TYPE_CHECKING:
    from capmend.pipeline.model import Model


def missing_or_flagged(source: Dataset, load: Callable[[], "Model"]) -> list[Row]:
    """A caption that a cut can save is left for `edit`. Only a shared caption loads the model."""
    model = cache(load)
    chosen, mendable = [], []
    for row, (twins, _) in zip(source.rows, duplicates.peers(source.rows), strict=True):
        faults = find_faults(row.caption or "")
        marked = "edits" in row.extra and str(row.extra.get("flagged")).lower() == "true"
        flagged = marked or any(not fault.fix for fault in faults)
        if not row.caption or flagged or (twins and _is_duplicate(model(), row, twins)):
            chosen.append(row)
        elif faults:
            mendable.append(row.where)
    kept = len(source.rows) - len(chosen)
    source.notes.append(f"captions that are neither missing nor flagged, kept: {kept:,}")
    if mendable:
        source.notes.append(counted("of those, broken in a way that `capmend edit` can mend", mendable))
    return chosen


def _is_duplicate(model: "Model", row: Row, twins: Sequence[Row]) -> bool:
    [image] = model.see([row])
    return not isinstance(image, CapmendError) and bool(duplicates.shared(model, image, twins))
