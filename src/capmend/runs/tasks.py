"""What a run asks of the model, and the columns that the answers fill."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from capmend.formats.columns import EDIT_COLUMNS
from capmend.formats.records import Row
from capmend.results import Caption, Edited

if TYPE_CHECKING:
    from capmend.pipeline.core import Pipeline
    from capmend.vision.extractor import ImageInput

Columns = dict[str, Any]  # plain JSON, with the new caption under "caption"

_EDIT_COLUMNS = frozenset((*EDIT_COLUMNS, "error"))
_DIGITS = 4  # later ones depend on the number of threads


@dataclass(frozen=True)
class Task:
    """A call of `Model.caption` or `Model.edit`, less the images."""

    name: Literal["caption", "edit"]
    options: dict[str, Any]

    def ask(self, model: "Pipeline", images: Sequence["ImageInput"], rows: Sequence[Row]) -> list[Columns]:
        if self.name == "caption":
            return [self._captioned(result) for result in model.caption(images, **self.options)]
        results = model.edit(images, [row.caption for row in rows], **self.options)
        return [self._edited(result) for result in results]

    def _captioned(self, result: Caption | Edited) -> Columns:
        columns: Columns = {"caption": result.caption}
        if self.options.get("n_best", 1) > 1:
            columns["alternatives"] = [
                {"caption": other.caption, "score": round(other.score, _DIGITS)}
                for other in result.alternatives
            ]
        return columns

    def _edited(self, result: Edited) -> Columns:
        return self._captioned(result) | {
            "original": result.original,
            "edits": [
                asdict(edit) | {"span": list(edit.span), "confidence": round(edit.confidence, _DIGITS)}
                for edit in result.edits
            ],
            "fit": round(result.fit, _DIGITS),
            "flagged": result.flagged,
            "suggestion": result.suggestion,
        }

    def answered(self, row: Row, columns: Columns) -> Row:
        """The output row. A column of the user's that has the name of one of ours is renamed, not lost."""
        ours = _EDIT_COLUMNS if self.name == "edit" else columns.keys()
        earlier = _EDIT_COLUMNS if {"original", "edits"} <= row.extra.keys() else ()
        extra = {key: value for key, value in columns.items() if key != "caption"}
        for key, value in row.extra.items():
            if key not in earlier:  # what an earlier `edit` said of an earlier caption
                while key in ours or key in extra:
                    key = f"source_{key}"
                extra[key] = value
        return replace(row, caption=columns["caption"], extra=extra)

    def failed(self, row: Row, error: str) -> Row | None:
        """`edit` owes a row for each caption. `caption` has nothing to say of an image it cannot read."""
        if self.name == "caption":
            return None
        caption = row.caption or ""
        unchanged = self._edited(Edited(original=caption, caption=caption, edits=(), fit=0.0))
        return self.answered(row, unchanged | {"fit": None, "error": error})
