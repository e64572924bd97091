"""The JSON that the API takes and gives."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from capmend.formats.limits import MAX_CAPTION
from capmend.results import Edit, Rules
from capmend.review.choices import Choice, Piece, compose, pieces, settle
from capmend.review.entries import Entry, Status
from capmend.review.export import Undecided
from capmend.review.findings import RowFinding
from capmend.review.listing import ClaimKind, Order, RowFilter
from capmend.review.taught import TaughtPhoto
from capmend.text.diff import apply, diff

Confidence = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[str, Field(max_length=MAX_CAPTION)]
Format = Literal["jsonl", "csv", "tsv", "json", "parquet", "imagefolder", "txt", "caption", "xmp", "source"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    detail: str = Field(description="One line that names the cause.")


class ReviewRow(BaseModel):
    """One caption of one image."""

    id: str = Field(description="Stays the same as long as the image's name and the original caption do.")
    number: int = Field(description="The row's place in the file, from 1.")
    file_name: str
    status: Status
    state: str = Field(description="Changes with the decision. See `replaces`.")
    original: str
    proposed: str = Field(description="The editor's caption or, for a flagged row, its suggestion.")
    caption: str = Field(description="The caption as decided or, for an open row, as proposed.")
    diff: list[Piece] = Field(description="From `original` to `caption`.")
    edits: tuple[Edit, ...]
    findings: list[RowFinding] = Field(description="Each edit, each offered fix, and each other doubt.")
    taken: tuple[Choice, ...] = Field(description="The fixes of an open row that `take-fixes` took.")
    confidence: float | None = Field(description="The least sure edit's, if they repair all that is doubted.")
    doubt: float | None = Field(description="The chance that something in `original` is false.")
    fit: float | None = Field(description="How well `original` fits the image, from 0 to 1.")
    flagged: bool = Field(description="The original seems wholly wrong.")
    checked: bool = Field(description="The editor has seen this row.")
    note: str | None = Field(description="Why the caption's claims could not be checked.")
    problem: str | None

    @classmethod
    def of(cls, entry: Entry) -> "ReviewRow":
        found, findings, original = entry.assessment, entry.findings, entry.original
        if entry.decision:
            shown = pieces(original, diff(original, entry.caption))
        else:
            shown = pieces(original, compose(original, findings, settle(findings, entry.taken))[0], findings)
        own = {"diff": shown, "edits": found.edits if found else (), "fit": found and found.fit}
        same = {name: getattr(entry, name) for name in cls.model_fields.keys() - {*own, "checked"}}
        return cls.model_validate(own | same | {"checked": found is not None})


class Choices(Strict):
    choices: list[Choice] = []
    take: bool = Field(True, description="Whether a repair with no choice is taken.")


class RowView(BaseModel):
    """A row with a choice made at each of its findings. A decided row is as it was decided."""

    row: ReviewRow
    choices: list[Choice] = Field(description="One for each finding.")
    caption: str
    diff: list[Piece]
    refused: list[int] = Field([], description="Findings that are left, as the choice had no clean result.")

    @classmethod
    def of(cls, row: ReviewRow, asked: Choices) -> "RowView":
        if row.status != "open":
            return cls(row=row, choices=[], caption=row.caption, diff=row.diff)
        choices = settle(row.findings, [*row.taken, *asked.choices], take=asked.take)
        edits, refused = compose(row.original, row.findings, choices)
        for index in refused:
            choices[index].action = "leave"
        shown = pieces(row.original, edits, row.findings)
        return cls(row=row, choices=choices, caption=apply(row.original, edits), diff=shown, refused=refused)


class RowQuery(RowFilter, Strict):
    order: Order = Field("worst", description="Most doubted first, surest edit first, or as in the file.")
    after: str | None = Field(None, description="The id of the last row of the page before.")
    limit: int = Field(50, ge=0, le=1000)


class RowPage(BaseModel):
    rows: list[ReviewRow]
    total: int = Field(description="How many rows match, on all pages.")
    more: bool


class RowIds(Strict):
    ids: list[str] = Field(max_length=1000)


class Checking(BaseModel):
    """The background check of rows that came without the editor's result."""

    running: bool
    done: int
    total: int
    unopened: int | None = Field(description="Images still to be opened, once problems have been listed.")
    problem: str | None


class TrackRecord(BaseModel):
    """How the checker has done on the doubted phrases that have been decided."""

    judged: int
    right: int = Field(description="Those that were changed or deleted.")
    threshold: float = Field(description="The least doubt that is marked in this collection.")
    default_threshold: float


class Summary(BaseModel):
    name: str
    revision: int = Field(description="Grows whenever a row changes, and across restarts.")
    counts: dict[Status, int]
    can_undo: bool
    can_redo: bool
    detached: int = Field(description="Stored decisions on captions that the file no longer has.")
    passed_over: list[str] = Field(description="The first 100 of the rows or files that could not be read.")
    decisions_file: str
    model_folder: str | None = Field(description="Where the memory is kept; null with --no-model.")
    checking: Checking
    track_record: TrackRecord
    can_save_to_source: bool


class Decide(Strict):
    id: str
    status: Status = Field(description="`rejected` keeps the original; `open` takes a decision back.")
    caption: Text | None = Field(
        None, description="Needed for `retyped`. For `accepted`, the text accepted; by default `proposed`."
    )
    choices: list[Choice] = Field([], description="Those that led to `caption`. They tune the threshold.")
    replaces: str | None = Field(None, description="The row's `state` as seen. If it has changed: 409.")


class Together(RowFilter, Strict):
    """The open rows among those that the filter lists."""

    without: list[str] = Field([], description="The ids of rows to leave open.")
    dry_run: bool = False
    as_of: int | None = Field(
        None, description="A dry run's `as_of`. Rows that have changed since stay open."
    )


class AcceptAbove(Together):
    confidence: Confidence


class TakeFixes(Together):
    fixes: ClaimKind = Field(description="The kind of finding whose fixes are taken.")


class Replaced(BaseModel, from_attributes=True, populate_by_name=True):
    status: Status = Field("open", validation_alias="verdict")
    caption: str | None = None
    choices: tuple[Choice, ...] = ()


class Change(BaseModel):
    where: str
    diff: list[Piece]

    @classmethod
    def of(cls, where: str, old: str, new: str) -> "Change":
        return cls(where=where, diff=pieces(old, diff(old, new)))


class Changed(BaseModel):
    count: int
    rows: list[ReviewRow] = Field(description="The first 50 of the rows that changed.")
    replaced: list[Replaced] = Field([], description="The decision that each of `rows` had before.")
    changes: list[Change] = Field([], description="In a dry run, what would become of `rows`.")
    still_open: int = Field(0, description="In a dry run, the rows that would have more to decide.")
    untaught: int = Field(0, description="How many captions this took out of the memory.")
    warning: str | None = None
    as_of: int
    summary: Summary


class Export(Strict):
    format: Format | None = Field(
        None, description="`source` is a copy of it. By default, the nearest to that."
    )
    undecided: Undecided = Field("original", description="What to write for rows that are still open.")
    beside_images: bool = Field(False, description="For sidecars and imagefolder, in place of a new folder.")
    overwrite: bool = Field(
        False,
        description="Replace captions that no export of this review wrote. `capmend undo` restores them.",
    )


class ExportOptions(BaseModel):
    format: str = Field(description="The default, where a copy of the source is not possible.")
    can_copy: bool = Field(description="Whether the format `source` can be chosen.")
    beside_images: list[str] = Field(description="The formats that can go beside the images.")
    unchecked: int = Field(description="Open rows that have no proposal yet.")


class Done(BaseModel):
    message: str
    path: str | None
    problems: list[str] = Field(description="The first 100 of the rows or files that were passed over.")
    download: str | None = Field(None, description="Where to fetch the export from, if it is one file.")


class SaveToSource(Strict):
    dry_run: bool = False
    as_of: int | None = Field(None, description="A dry run's `as_of`. If a decision has changed since: 409.")


class SavedToSource(Done):
    count: int
    changes: list[Change] = Field(description="The first 200.")
    can_undo: bool
    as_of: int


class TaughtList(BaseModel):
    photos: list[TaughtPhoto] = Field(description="The newest 200 that match.")
    total: int
    words: list[str] = Field(description="The words of yours that the model has learnt.")


class CaptionOptions(Strict):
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
