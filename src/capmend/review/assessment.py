"""What the model made of a caption: fresh from it, or from the columns that `check` and `edit` write."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import from_json

from capmend.formats import Row
from capmend.formats.columns import is_findings, own_columns
from capmend.results import Claim, Edit, Edited
from capmend.text.diff import apply


def _cell(value: object) -> object:
    """A table that holds only text keeps lists and numbers as JSON, perhaps with a decimal comma."""
    return from_json(re.sub(r"^(\d+),", r"\1.", value) or "null") if isinstance(value, str) else value


_Number = Annotated[float | None, BeforeValidator(_cell)]
_LIST = BeforeValidator(lambda value: _cell(value) or ())


class Assessment(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    proposed: str
    edits: Annotated[tuple[Edit, ...], _LIST] = ()
    fit: _Number = None
    flagged: Annotated[bool, BeforeValidator(lambda value: value or False)] = False
    doubt: _Number = None
    claims: Annotated[tuple[Claim, ...], _LIST] = ()
    note: Annotated[str | None, BeforeValidator(lambda value: value or None)] = None
    problem: str | None = None

    @classmethod
    def of(cls, edited: Edited) -> "Assessment":
        proposed = (edited.flagged and edited.suggestion) or edited.caption
        return cls(proposed=proposed, **{name: getattr(edited, name) for name in _SHARED})


_SHARED = ("edits", "fit", "flagged", "doubt", "claims", "note")  # with `Edited`, and with its columns


def read_assessment(row: Row) -> tuple[str, Assessment | None]:
    """The row's original caption, and as much of what `check` or `edit` said as is true of that."""
    caption = well_formed(row.caption)
    own = {name: row.extra.get(name) for name in own_columns(row.extra)}
    if not (edited := is_findings(own)) and "claims" not in own:
        return caption, None
    original = well_formed(row.extra["original"]) if edited else caption
    if original.strip() == caption.strip():  # some formats trim a caption as they read it
        caption = original
    columns = {name: own.get(name) for name in _SHARED}
    try:
        found = Assessment(proposed=caption, problem=row.extra.get("error") or None, **columns)
    except ValidationError:
        return original, Assessment(proposed=caption) if edited else None
    if any(original[slice(*claim.span)] != claim.text for claim in found.claims):  # changed by hand since
        if not edited:
            return original, None
        found = found.model_copy(update={"claims": ()})
    if found.flagged and caption == original and (suggestion := well_formed(row.extra.get("suggestion"))):
        return original, found.model_copy(update={"proposed": suggestion})
    if not _explain(found.edits, original, caption):
        return original, found.model_copy(update={"edits": ()})
    return original, found


def well_formed(value: Any) -> str:
    return "" if value is None else str(value).encode(errors="replace").decode()


def _explain(edits: tuple[Edit, ...], original: str, caption: str) -> bool:
    try:
        return not edits or apply(original, edits).strip() == caption.strip()
    except ValueError:
        return False
