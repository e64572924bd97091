"""What `caption` asks of a drafter, and the last steps that every drafter shares."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from capmend.checking.checker import Checker
from capmend.checking.draft import Draft
from capmend.checking.enforcing import enforce
from capmend.checking.witness import Witness
from capmend.pipeline.fitting import fit, fits_poorly
from capmend.pipeline.parts import Parts
from capmend.results import Caption, Rules
from capmend.text.rules import unmet
from capmend.vision.features import Features


class Drafter(Protocol):
    """The trained captioner, or a vision-language model."""

    def caption(self, images: Sequence[Features]) -> list[Caption]: ...


def ruled(checker: Checker, witness: Witness, text: str, rules: Rules) -> str:
    """A fresh caption, changed to keep as many of the house rules as it can."""
    draft = Draft(text)
    enforce(checker, witness, draft, rules, fresh=True)
    return draft.text


def rated(parts: Parts, image: Features, row: Caption, rules: Rules) -> Caption:
    """With its fit and the rules that it breaks. Either can make it unsure."""
    suited, note = fit(parts, image, row.caption), unmet(rules, row.caption)
    return replace(row, fit=suited, note=note, unsure=row.unsure or bool(note) or fits_poorly(parts, suited))
