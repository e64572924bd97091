"""Which entries a list shows, and in what order."""

import math
import re
import unicodedata
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from capmend.review.entries import Entry, Status

Order = Literal["worst", "confidence", "file"]
Fault = Literal["chatter", "refusal", "garble", "cut-off", "repeat", "placeholder", "duplicate"]
ClaimKind = Literal["object", "attribute", "count", "action", "relation", "text", "sentence", Fault]
Kind = Literal["all", "doubted", "edited", "offered", "flagged", "unchanged", "empty", "problem", ClaimKind]
Search = Annotated[
    str, Field(max_length=500, description="Words that must all occur, in any case or accent.")
]

ORDERS = {
    "worst": lambda entry: math.inf if (doubt := entry.doubt) is None else -doubt,
    "confidence": lambda entry: -(entry.confidence or 0),
    "file": lambda entry: entry.number,
}
_KINDS = {
    "doubted": lambda entry: any(finding.claims for finding in entry.findings),
    "edited": lambda entry: entry.proposed != entry.original,
    "offered": lambda entry: any(finding.offer for finding in entry.findings),
    "flagged": lambda entry: entry.flagged,
    "unchanged": lambda entry: entry.proposed == entry.original,
    "empty": lambda entry: not entry.original.strip(),
    "problem": lambda entry: entry.problem or (entry.note and entry.original.strip()),
}
_ACCENTS = re.compile("[\u0300-\u036f]")  # Unicode's block of combining diacritical marks


class RowFilter(BaseModel):
    status: Literal["all", Status] = "all"
    kind: Kind = "all"
    search: Search = ""
    confidence: Annotated[
        float | None, Field(ge=0, le=1, description="Only rows whose edits are all at least this sure.")
    ] = None

    def matches(self, entries: list[Entry]) -> list[Entry]:
        if (status := self.status) != "all":
            entries = [entry for entry in entries if entry.status == status]
        if (kind := self.kind) in _KINDS:
            entries = list(filter(_KINDS[kind], entries))
        elif kind != "all":
            entries = [e for e in entries if any(c.kind == kind for one in e.findings for c in one.claims)]
        if (least := self.confidence) is not None:
            entries = [e for e in entries if (sure := e.confidence) is not None and sure >= least]
        for word in folded(self.search).split():
            entries = [e for e in entries if word in folded(f"{e.file_name}\n{e.original}\n{e.caption}")]
        return entries


def folded(text: str) -> str:
    if text.isascii():  # most are, and this is several times as fast
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("’", "'")
