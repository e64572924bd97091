"""What a run asks of the model, and the columns that the answers fill."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from capmend.formats.columns import EDIT_COLUMNS, own_columns
from capmend.formats.records import Row
from capmend.results import Caption, Checked, Edited

if TYPE_CHECKING:
    from capmend.pipeline.core import Pipeline
    from capmend.vision.extractor import ImageInput

Columns = dict[str, Any]  # plain JSON, with the new caption under "caption"

_EDIT_COLUMNS = frozenset((*EDIT_COLUMNS, "error"))
_CHECK_COLUMNS = frozenset(("doubt", "claims", "note", "error"))
_DIGITS = 4  # later ones depend on the number of threads


@dataclass(frozen=True)
class Task:
    """A call of `caption`, `check` or `edit`, less the images."""

    name: Literal["caption", "check", "edit"]
    options: dict[str, Any]

    def ask(self, model: "Pipeline", images: Sequence["ImageInput"], rows: Sequence[Row]) -> list[Columns]:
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
        ours = {"caption": columns.keys(), "check": _CHECK_COLUMNS, "edit": _EDIT_COLUMNS}[self.name]
        earlier = own_columns(row.extra)
        extra = {key: value for key, value in columns.items() if key != "caption"}
        for key, value in row.extra.items():
            if key not in earlier:  # what an earlier run said of an earlier caption
                while key in ours or key in extra:
                    key = f"source_{key}"
                extra[key] = value
        return replace(row, caption=row.caption if self.name == "check" else columns["caption"], extra=extra)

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


def _findings(result: Checked | Edited) -> Columns:
    claims = [
        asdict(claim) | {"span": list(claim.span), "reasons": list(claim.reasons)} for claim in result.claims
    ]
    return {"doubt": result.doubt, "claims": claims, "note": result.note}
