"""Edit: check, then repair what is doubted. Or rewrite, with the Edit paper's editors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from capmend.checking.checker import Checker
from capmend.checking.draft import Draft
from capmend.checking.enforcing import FORCED, enforce
from capmend.checking.examination import Examination
from capmend.checking.judge import THRESHOLD
from capmend.checking.witness import Witness
from capmend.drafting.generator import Request
from capmend.drafting.rewriting import preference, redraft, rewrite
from capmend.pipeline import fitting
from capmend.pipeline.captioning import caption
from capmend.pipeline.checking import by_image
from capmend.pipeline.parts import Parts
from capmend.pipeline.searching import within_rules
from capmend.results import Caption, Edited, Rules
from capmend.text.diff import diff
from capmend.text.rules import breaches
from capmend.text.spans import covers
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

# The share of a caption's things that must be doubted for it to be wholly wrong; and if its fit is poor too.
MOSTLY, PARTLY = 2 / 3, 1 / 3
MISFIT = 0.06  # a fit that none of 60 sound dev captions came near
TELLS_AGAINST = -1.0  # the summed log lift below which its words are rarer for the image than in general
DIGITS = 3


@dataclass(frozen=True)
class Editor:
    parts: Parts
    request: Request
    taught_words: bool

    def mended(
        self, images: Sequence[Features], texts: Sequence[str], confidence: float | None
    ) -> list[Edited]:
        parts, checker = self.parts, self.parts.checker

        def mend(witness: Witness, text: str) -> Edited:
            examination = checker.examine(witness, text)
            draft, fit = examination.repaired(confidence), fitting.fit(parts, witness.image, text)
            if examination.is_broken or _is_wholly_wrong(parts, witness, examination, draft, fit):
                return _row(examination, None, fit)
            return _row(examination, self._finished(checker, witness, examination, draft), fit)

        return by_image(parts, images, texts, mend, _demanded(self.request.rules))

    def rewritten(self, images: Sequence[Features], texts: Sequence[str], passes: int) -> list[Edited]:
        """The claims are those of `--quick`, since a rewrite does not turn on them."""
        parts, checker, rows = self.parts, self.parts.quick_checker, []
        rewrites = rewrite(parts.generator, images, texts, self.request, passes)
        for image, old, (new, left) in zip(images, texts, rewrites, strict=True):
            new = parts.taught.near(image).rewritten(old, new) if parts.taught else new
            witness = checker.witness(image, _demanded(self.request.rules))
            examination = checker.examine(witness, old)
            if left:
                examination.notes.append(
                    f"too long to rewrite, which suits one short sentence: {left} left as written"
                )
            confidence = preference(parts.generator, image, old, new) if new != old else 0
            changed = Draft(old, diff(old, new, round(confidence, DIGITS)))
            draft = self._finished(checker, witness, examination, changed)
            rows.append(_row(examination, draft, fitting.fit(parts, image, old)))
        return rows

    def completed(self, images: Sequence[Features], rows: list[Edited]) -> list[Edited]:
        """Write the empty captions, and suggest one for the flagged."""
        lost = [i for i, row in enumerate(rows) if row.flagged or not row.original.strip()]
        written = (
            caption(self.parts, [images[i] for i in lost], replace(self.request, n_best=1)) if lost else []
        )
        rows = list(rows)
        for i, fresh in zip(lost, written, strict=True):
            if (old := rows[i].original).strip():
                rows[i] = replace(rows[i], suggestion=fresh.caption)
            else:
                edits = tuple(diff(old, fresh.caption, round(fresh.fit, DIGITS)))
                rows[i] = Edited(
                    original=old, caption=fresh.caption, edits=edits, fit=fresh.fit, note=_remark(fresh)
                )
        return rows

    def detailed(self, images: Sequence[Features], rows: list[Edited], explain: bool) -> list[Edited]:
        """Add the editors' n best rewrites of each original, and the explanation."""
        parts, request = self.parts, self.request
        drafts = [tokenize(row.original) or tokenize(row.caption) for row in rows]
        if request.n_best > 1:
            results = zip(images, redraft(parts.generator, images, drafts, request), strict=True)
            choices = (within_rules(parts, image, best, request) for image, best in results)
            rows = [replace(row, alternatives=each) for row, each in zip(rows, choices, strict=True)]
        if explain:
            reasons = parts.generator.look(images).explain(drafts, [tokenize(row.caption) for row in rows])
            rows = [replace(row, explanation=reason) for row, reason in zip(rows, reasons, strict=True)]
        return rows

    def _finished(self, checker: Checker, witness: Witness, found: Examination, draft: Draft) -> Draft | None:
        """With the taught words, and within the house rules. None, with a note, if it cannot keep those."""
        rules = self.request.rules
        if self.taught_words and self.parts.taught:
            _put_in(self.parts.taught.near(witness.image).rename(draft.text), draft, rules)
        if rules and draft.original.strip() and (broken := enforce(checker, witness, draft, rules)):
            causes = ", ".join(dict.fromkeys(map(str, broken)))
            found.notes.append(f"its own words cannot keep the rules: {causes}")
            return None
        return draft


def _put_in(renamed: str, draft: Draft, rules: Rules | None) -> None:
    """Taught words, unless they break a house rule. Where one meets a repair, the two make one repair."""
    text, repairs = draft.text, draft.edits
    if set(map(str, breaches(rules, renamed))) <= set(map(str, breaches(rules, text))):
        draft.become(renamed, FORCED)
        draft.edits = [
            edit if any(covers(edit.span, old.span) for old in repairs) else replace(edit, kind="taught")
            for edit in draft.edits
        ]


def _row(examination: Examination, draft: Draft | None, fit: float) -> Edited:
    """Without a draft, the caption is flagged and left as it was."""
    checked, kept = examination.result(), draft or Draft(examination.caption)
    row = Edited(original=kept.original, edits=tuple(kept.edits), fit=fit, **vars(checked))
    return replace(row, caption=kept.text, flagged=draft is None)


def _demanded(rules: Rules | None) -> set[str]:
    """Words that a rule puts there are not faults."""
    return (
        {word for phrase in (*rules.required, rules.prefix) for word in tokenize(phrase)} if rules else set()
    )


def _remark(fresh: Caption) -> str | None:
    drafter = "written by the vision-language model" if fresh.drafter == "vlm" else None
    return "; ".join(filter(None, [drafter, fresh.note or ("unsure" if fresh.unsure else None)])) or None


def _is_wholly_wrong(
    parts: Parts, witness: Witness, examination: Examination, draft: Draft, fit: float
) -> bool:
    """A caption of another image. One that a single edit puts right is not.

    A poor fit is not enough, since "Our holiday, 2019" has one too: the words must tell against the image.
    """
    findings = examination.findings
    things = {f.claim.question: f.doubt >= THRESHOLD for f in findings if f.claim.kind == "object"}
    doubted = sum(things.values())
    lifts = [f.evidence["mention"] for f in findings if "mention" in f.evidence]
    misfit = bool(parts.embed) and fit < MISFIT and len(lifts) > 1 and sum(lifts) < TELLS_AGAINST
    borne_out = not witness.vlm or doubted >= max(PARTLY * len(things), 1)
    wrong = (doubted > 1 and doubted >= MOSTLY * len(things)) or (misfit and borne_out)
    if wrong and len(draft.edits) == 1:
        return fitting.fits_poorly(parts, fitting.fit(parts, witness.image, draft.text))
    return wrong
