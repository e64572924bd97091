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
        flagged = any(not fault.fix for fault in faults) or (
            "edits" in row.extra and row.extra.get("flagged") is True
        )
        if not row.caption or flagged or (twins and _is_duplicate(model(), row, twins)):
            chosen.append(row)
        elif faults:
            mendable.append(row.where)
    source.notes.append(
        f"captions that are neither missing nor flagged, kept: {len(source.rows) - len(chosen):,}"
    )
    source.notes += (
        [counted("of those, broken in a way that `capmend edit` can mend", mendable)] if mendable else []
    )
    return chosen


def _is_duplicate(model: "Model", row: Row, twins: Sequence[Row]) -> bool:
    [image] = model.see([row])
    return not isinstance(image, CapmendError) and bool(duplicates.shared(model, image, twins))
