"""What a run asks of the model, and the columns that the answers fill."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from capmend.checking.rules import find_faults
from capmend.checking.rules.fault import SURE
from capmend.formats.columns import CHECK_COLUMNS, EDIT_COLUMNS, free_name, own_columns
from capmend.formats.records import Row
from capmend.results import Caption, Checked, Claim, Edited

if TYPE_CHECKING:
    from capmend.pipeline.model import Model
    from capmend.vision.extractor import ImageInput

Columns = dict[str, Any]  # plain JSON, with the new caption under "caption"

TEXT_ONLY = "text only: not compared with its image"

_DIGITS = 4  # later ones depend on the number of threads


@dataclass(frozen=True)
class Task:
    """A call of `caption`, `check` or `edit`, less the images."""

    name: Literal["caption", "check", "edit"]
    options: dict[str, Any]

    @property
    def text_only(self) -> bool:
        return bool(self.options.get("text_only"))

    def ask(self, model: "Model", images: Sequence["ImageInput"], rows: Sequence[Row]) -> list[Columns]:
        if self.name == "caption":
            return [self._captioned(result) for result in model.caption(images, **self.options)]
        captions = [row.caption for row in rows]
        if self.name == "check":
            return [
                {"caption": result.caption} | _findings(result) for result in model.check(images, captions)
            ]
        return [self._edited(result) for result in model.edit(images, captions, **self.options)]

    def _captioned(self, result: Caption) -> Columns:
        columns = self._written(result) | {
            "drafter": result.drafter,
            "fit": round(result.fit, _DIGITS),
            "unsure": result.unsure,
        }
        return columns | ({"note": result.note} if self.options.get("rules") else {})

    def _written(self, result: Caption | Edited) -> Columns:
        columns: Columns = {"caption": result.caption}
        if self.options.get("n_best", 1) > 1:
            columns["alternatives"] = [
                {"caption": other.caption, "score": round(other.score, _DIGITS)}
                for other in result.alternatives
            ]
        return columns

    def _edited(self, result: Edited) -> Columns:
        return self._written(result) | {
            "original": result.original,
            "edits": [
                asdict(edit) | {"span": list(edit.span), "confidence": round(edit.confidence, _DIGITS)}
                for edit in result.edits
            ],
            "fit": round(result.fit, _DIGITS),
            "flagged": result.flagged,
            "suggestion": result.suggestion,
            **_findings(result),
        }

    def answered(self, row: Row, columns: Columns) -> Row:
        """The output row. A column of the user's that has the name of one of ours is renamed, not lost."""
        ours = {"caption": columns.keys(), "check": CHECK_COLUMNS, "edit": EDIT_COLUMNS}[self.name]
        earlier = own_columns(row.extra)
        extra = {key: value for key, value in columns.items() if key != "caption"}
        for key, value in row.extra.items():
            if key not in earlier:  # what an earlier run said of an earlier caption
                extra[free_name(key, {*ours, *extra}) if key in ours or key in extra else key] = value
        return replace(row, caption=row.caption if self.name == "check" else columns["caption"], extra=extra)

    def as_duplicate(self, columns: Columns, reason: str) -> Columns:
        """Add the finding. No fix is applied or offered, as the caption may be true of the other image."""
        text = columns["original" if self.name == "edit" else "caption"]
        claim = Claim(
            span=(0, len(text)), text=text, kind="duplicate", doubt=SURE, doubted=True, reasons=(reason,)
        )
        unfixed = [other | {"fix": None} for other in columns["claims"]]
        found = {"claims": [_plain(claim), *unfixed], "doubt": max(columns["doubt"] or 0, SURE)}
        left: Columns = {"caption": text, "edits": [], "flagged": True} if self.name == "edit" else {}
        return columns | found | left

    def failed(self, row: Row, error: str) -> Row | None:
        """`check` and `edit` owe a row for each caption.

        `caption` has nothing to say of an image it cannot read.
        """
        if self.name == "caption":
            return None
        caption = row.caption or ""
        if self.name == "check":
            return self.answered(row, _findings(Checked(caption=caption, doubt=None)) | {"error": error})
        unchanged = self._edited(Edited(original=caption, caption=caption, edits=(), fit=0.0))
        return self.answered(row, unchanged | {"fit": None, "error": error})


def text_findings(caption: str | None) -> Columns:
    """The columns of `check --text-only`."""
    if not caption:
        return {"doubt": None, "claims": [], "note": "there is no caption"}
    faults = find_faults(caption)
    doubt = max((fault.doubt for fault in faults), default=0.0)
    return {"doubt": doubt, "claims": [*map(_plain, faults)], "note": TEXT_ONLY}


def _plain(claim: Claim) -> Columns:
    fix = claim.fix and {"span": list(claim.fix.span), "new": claim.fix.new}
    return vars(claim) | {"span": list(claim.span), "reasons": list(claim.reasons), "fix": fix}


def _findings(result: Checked | Edited) -> Columns:
    return {"doubt": result.doubt, "claims": [*map(_plain, result.claims)], "note": result.note}
