"""The JSON that the API takes and gives."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from capmend.formats.limits import MAX_CAPTION
from capmend.results import Edit, Rules
from capmend.review.entries import Entry, Status
from capmend.review.export import Undecided
from capmend.review.session import Filter, Order
from capmend.text.diff import diff

Confidence = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(max_length=MAX_CAPTION)]
Format = Literal["jsonl", "csv", "tsv", "json", "parquet", "imagefolder", "txt", "caption", "xmp"]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    detail: str = Field(description="One line that names the cause.")


class Piece(BaseModel):
    """A stretch of a word diff."""

    kind: Literal["same", "removed", "added"]
    text: str


class Row(BaseModel):
    """One caption of one image."""

    id: str = Field(description="Stays the same as long as the image's name and the original caption do.")
    number: int = Field(description="The row's place in the file, from 1.")
    file_name: str
    status: Status
    original: str
    proposed: str = Field(description="The editor's caption or, for a flagged row, its suggestion.")
    caption: str = Field(description="The caption as decided or, for an open row, as proposed.")
    diff: list[Piece] = Field(description="From `original` to `caption`.")
    edits: tuple[Edit, ...]
    confidence: float | None = Field(description="That of the least sure edit.")
    fit: float | None = Field(description="How well `original` fits the image, from 0 to 1.")
    flagged: bool = Field(description="The original seems wholly wrong.")
    checked: bool = Field(description="The editor has seen this row.")
    problem: str | None

    @classmethod
    def of(cls, entry: Entry) -> "Row":
        check = entry.check
        return cls(
            id=entry.id,
            number=entry.number,
            file_name=entry.file_name,
            status=entry.status,
            original=entry.original,
            proposed=entry.proposed,
            caption=entry.caption,
            diff=_pieces(entry),
            edits=check.edits if check else (),
            confidence=entry.confidence,
            fit=entry.fit,
            flagged=bool(check and check.flagged),
            checked=check is not None,
            problem=entry.problem,
        )


def _pieces(entry: Entry) -> list[Piece]:
    original, new = entry.original, entry.caption
    if entry.check and entry.check.flagged and original != new == entry.proposed:
        edits = [Edit(span=(0, len(original)), old=original, new=new, confidence=0)]
    else:
        edits = diff(original, new) if new != original else []
    pieces, position = [], 0
    for edit in edits:
        pieces += [
            Piece(kind="same", text=original[position : edit.span[0]]),
            Piece(kind="removed", text=edit.old),
            Piece(kind="added", text=edit.new),
        ]
        position = edit.span[1]
    return [piece for piece in (*pieces, Piece(kind="same", text=original[position:])) if piece.text]


class RowQuery(Filter, Request):
    order: Order = Field("worst", description="Lowest fit first, surest edit first, or as in the file.")
    after: str | None = Field(None, description="The id of the last row of the page before.")
    limit: int = Field(50, ge=0, le=1000)


class Rows(BaseModel):
    rows: list[Row]
    total: int = Field(description="How many rows match, on all pages.")
    more: bool


class Checking(BaseModel):
    """The background check of rows that came without the editor's result."""

    running: bool
    done: int
    total: int
    problem: str | None


class Summary(BaseModel):
    name: str
    counts: dict[Status, int]
    can_undo: bool
    detached: int = Field(description="Stored decisions on captions that the file no longer has.")
    decisions_file: str
    model_folder: str | None = Field(description="Where the memory is kept; null with --no-model.")
    checking: Checking


class Decide(Request):
    id: str
    status: Status = Field(description="`rejected` keeps the original; `open` takes a decision back.")
    caption: Text | None = Field(
        None, description="Needed for `retyped`. For `accepted`, the text accepted; by default `proposed`."
    )


class AcceptAbove(Request):
    confidence: Confidence


class Changed(BaseModel):
    count: int
    rows: list[Row] = Field(description="The first 50 of the rows that changed.")
    summary: Summary


class Export(Request):
    format: Format
    undecided: Undecided = Field("original", description="What to write for rows that are still open.")
    beside_images: bool = Field(False, description="For sidecars and imagefolder, in place of a new folder.")
    overwrite: bool = Field(
        False, description="Replace captions that are there. `capmend undo` restores them."
    )


class Done(BaseModel):
    message: str
    path: str | None
    problems: list[str] = Field(description="The first 100 of the rows or files that were passed over.")


class CaptionOptions(Request):
    banned: list[Text] = []
    required: list[Text] = []
    prefix: Text = ""
    max_chars: int | None = Field(None, ge=1)
    n_best: int = Field(1, ge=1, le=20)
    explain: bool = Field(False, description="Add the attention and what was recalled.")

    def keywords(self) -> dict[str, Any]:
        """The options, as the model takes them."""
        banned, required = tuple(self.banned), tuple(self.required)
        rules = Rules(banned=banned, required=required, prefix=self.prefix, max_chars=self.max_chars)
        others = self.model_dump(exclude={"caption", *vars(rules)})
        return {"rules": None if rules == Rules() else rules, **others}


class EditOptions(CaptionOptions):
    caption: Text = Field(description="The caption to mend.")
    mode: Literal["careful", "rewrite"] = "careful"
    confidence: Confidence | None = Field(None, description="The least confidence of a careful edit.")
