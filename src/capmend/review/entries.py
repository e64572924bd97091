"""A caption under review: what it said, what the model proposes, and what was decided."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import from_json

from capmend.formats import Row
from capmend.results import Edit, Edited
from capmend.text.diff import apply

Verdict = Literal["accepted", "rejected", "retyped"]
Status = Literal["open", Verdict]


def _cell(value: object) -> object:
    """A table that holds only text keeps lists and numbers as JSON."""
    return from_json(value or "null") if isinstance(value, str) else value


class Check(BaseModel):
    """What the editor made of a caption."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    proposed: str
    edits: Annotated[tuple[Edit, ...], BeforeValidator(lambda value: _cell(value) or ())] = ()
    fit: Annotated[float | None, BeforeValidator(_cell)] = None
    flagged: Annotated[bool, BeforeValidator(lambda value: value or False)] = False
    problem: str | None = None

    @classmethod
    def of(cls, edited: Edited) -> "Check":
        proposed = (edited.flagged and edited.suggestion) or edited.caption
        return cls(proposed=proposed, edits=edited.edits, fit=edited.fit, flagged=edited.flagged)


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    caption: str


@dataclass(slots=True, eq=False)
class Entry:
    id: str
    number: int  # its place in the file, from 1
    row: Row
    file_name: str
    original: str
    check: Check | None = None
    stamp: str | None = None  # the model and image that `check` was made from; None if it came with the file
    decision: Decision | None = None

    @property
    def status(self) -> Status:
        return self.decision.verdict if self.decision else "open"

    @property
    def proposed(self) -> str:
        return self.check.proposed if self.check else self.original

    @property
    def caption(self) -> str:
        """The caption as decided or, until then, as proposed."""
        return self.decision.caption if self.decision else self.proposed

    @property
    def fit(self) -> float | None:
        return self.check.fit if self.check else None

    @property
    def problem(self) -> str | None:
        if self.row.image is None:
            return "the image was not found"
        return self.check.problem if self.check else None

    @property
    def confidence(self) -> float | None:
        """That of the least sure edit. A caption written afresh, for a flagged or empty one, has none."""
        if not self.check or not self.check.edits or self.check.flagged or not self.original.strip():
            return None
        return min(edit.confidence for edit in self.check.edits)


def read_entries(rows: list[Row]) -> list[Entry]:
    """An id comes from the image's name and the original words, so it outlasts changes to the file."""
    seen: Counter[tuple[str, str]] = Counter()
    entries = []
    for number, row in enumerate(rows, 1):
        original, check = _original_and_check(row)
        name = _well_formed(row.file_name)
        key = f"{len(name)}:{name}:{seen[name, original]}:{original}"
        seen[name, original] += 1
        id = hashlib.blake2b(key.encode(), digest_size=10).hexdigest()
        entries.append(Entry(id, number, row, name, original, check))
    return entries


def was_edited(row: Row) -> bool:
    """Whether `capmend edit` wrote this row."""
    return "original" in row.extra and "edits" in row.extra


def _original_and_check(row: Row) -> tuple[str, Check | None]:
    caption = _well_formed(row.caption)
    if not was_edited(row):
        return caption, None
    original = _well_formed(row.extra["original"])
    if original.strip() == caption.strip():  # some formats trim a caption as they read it
        caption = original
    found = {name: row.extra.get(name) for name in ("edits", "fit", "flagged")}
    found["problem"] = row.extra.get("error") or None
    try:
        check = Check.model_validate({"proposed": caption, **found})
    except ValidationError:
        return original, Check(proposed=caption)
    if check.flagged and caption == original and (suggestion := _well_formed(row.extra.get("suggestion"))):
        return original, check.model_copy(update={"proposed": suggestion})
    if not _explain(check.edits, original, caption):  # the file was changed by hand since
        return original, check.model_copy(update={"edits": ()})
    return original, check


def _explain(edits: tuple[Edit, ...], original: str, caption: str) -> bool:
    try:
        return not edits or apply(original, edits).strip() == caption.strip()
    except ValueError:
        return False


def _well_formed(value: Any) -> str:
    return "" if value is None else str(value).encode(errors="replace").decode()
