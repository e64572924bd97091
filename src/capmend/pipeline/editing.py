"""Edit: check, then repair what is doubted. Or rewrite, with the Edit paper's editors."""

from collections.abc import Sequence
from dataclasses import replace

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
from capmend.text.diff import chain, diff
from capmend.text.rules import breaches
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

# The share of a caption's things that must be doubted for it to be wholly wrong; and if its fit is poor too.
MOSTLY, PARTLY = 2 / 3, 1 / 3
MISFIT = 0.06  # a fit that none of 60 sound dev captions came near
TELLS_AGAINST = (
    -1.0
)  # the summed log lift below which a caption's words are rarer for its image than in general
DIGITS = 3


def edit(
    parts: Parts,
    images: Sequence[Features],
    captions: Sequence[str],
    rules: Rules | None,
    confidence: float | None,
    taught_words: bool = False,
) -> list[Edited]:
    checker = parts.checker

    def mend(witness: Witness, text: str) -> Edited:
        examination = checker.examine(witness, text)
        draft = examination.repaired(confidence)
        fit = fitting.fit(parts, witness.image, text)
        if examination.is_broken or _is_wholly_wrong(parts, witness, examination, draft, fit):
            return replace(_row(checker, witness, examination, Draft(text), None, fit), flagged=True)
        if taught_words:
            _put_in_taught_words(parts, witness.image, draft, rules)
        return _row(checker, witness, examination, draft, rules, fit)

    return by_image(parts, images, captions, mend, _demanded(rules))


def rewritten(
    parts: Parts,
    images: Sequence[Features],
    captions: Sequence[str],
    request: Request,
    passes: int,
    taught_words: bool = False,
) -> list[Edited]:
    """The claims are those of `--quick`, since a rewrite does not turn on them."""
    rewrites = rewrite(parts.generator, images, captions, request, passes)
    texts = [each.text for each in rewrites]
    if parts.taught:
        texts = [
            parts.taught.near(image).rewritten(old, new)
            for image, old, new in zip(images, captions, texts, strict=True)
        ]
    confidences = preference(parts.generator, images, captions, texts)
    checker, rows = parts.quick_checker, []
    for image, old, new, confidence, (_, left) in zip(
        images, captions, texts, confidences, rewrites, strict=True
    ):
        witness = checker.witness(image, _demanded(request.rules))
        examination = checker.examine(witness, old)
        if left:
            examination.notes.append(
                f"too long to rewrite, which suits one short sentence: {left} left as written"
            )
        draft = Draft(old, diff(old, new, round(confidence, DIGITS)))
        if taught_words:
            _put_in_taught_words(parts, image, draft, request.rules)
        rows.append(_row(checker, witness, examination, draft, request.rules, fitting.fit(parts, image, old)))
    return rows


def completed(parts: Parts, images: Sequence[Features], rows: list[Edited], request: Request) -> list[Edited]:
    """Write the empty captions, and suggest one for the flagged."""
    lost = [i for i, row in enumerate(rows) if row.flagged or not row.original.strip()]
    written = caption(parts, [images[i] for i in lost], replace(request, n_best=1)) if lost else []
    rows = list(rows)
    for i, fresh in zip(lost, written, strict=True):
        if rows[i].original.strip():
            rows[i] = replace(rows[i], suggestion=fresh.caption)
        else:
            edits = diff(rows[i].original, fresh.caption, round(fresh.fit, DIGITS))
            rows[i] = Edited(
                original=rows[i].original,
                caption=fresh.caption,
                edits=tuple(edits),
                fit=fresh.fit,
                note=_remark(fresh),
            )
    return rows


def detailed(
    parts: Parts, images: Sequence[Features], rows: list[Edited], request: Request, explain: bool
) -> list[Edited]:
    """Add the editors' n best rewrites of each original, and the explanation."""
    drafts = [tokenize(row.original) or tokenize(row.caption) for row in rows]
    if request.n_best > 1:
        results = zip(rows, images, redraft(parts.generator, images, drafts, request), strict=True)
        rows = [
            replace(row, alternatives=within_rules(parts, image, best, request))
            for row, image, best in results
        ]
    if explain:
        reasons = parts.generator.look(images).explain(drafts, [tokenize(row.caption) for row in rows])
        rows = [replace(row, explanation=reason) for row, reason in zip(rows, reasons, strict=True)]
    return rows


def _put_in_taught_words(parts: Parts, image: Features, draft: Draft, rules: Rules | None) -> None:
    """Unless they break a house rule. Where one meets a repair, the two make one edit, which is a repair."""
    assert parts.taught
    text, repairs = draft.text, draft.edits
    renamed = parts.taught.near(image).rename(text)
    if set(map(str, breaches(rules, renamed))) <= set(map(str, breaches(rules, text))):
        for change in reversed(diff(text, renamed, FORCED)):
            draft.edits = chain(draft.original, draft.edits, change)
        draft.edits = [
            edit
            if any(edit.span[0] <= old.span[0] and old.span[1] <= edit.span[1] for old in repairs)
            else replace(edit, kind="taught")
            for edit in draft.edits
        ]


def _row(
    checker: Checker,
    witness: Witness,
    examination: Examination,
    draft: Draft,
    rules: Rules | None,
    fit: float,
) -> Edited:
    broken = enforce(checker, witness, draft, rules) if rules and draft.original.strip() else []
    if broken:
        draft = Draft(draft.original)
        examination.notes.append(
            f"its own words cannot keep the rules: {', '.join(dict.fromkeys(map(str, broken)))}"
        )
    checked = examination.result()
    return Edited(
        original=draft.original,
        caption=draft.text,
        edits=tuple(draft.edits),
        fit=fit,
        flagged=bool(broken),
        doubt=checked.doubt,
        claims=checked.claims,
        note=checked.note,
    )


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
    doubted, lifts = (
        sum(things.values()),
        [f.evidence["mention"] for f in findings if "mention" in f.evidence],
    )
    misfit = (
        fitting.fits_poorly(parts, fit) and fit < MISFIT and len(lifts) > 1 and sum(lifts) < TELLS_AGAINST
    )
    borne_out = not witness.vlm or doubted >= max(PARTLY * len(things), 1)
    wrong = (doubted > 1 and doubted >= MOSTLY * len(things)) or (misfit and borne_out)
    if wrong and len(draft.edits) == 1:
        return fitting.fits_poorly(parts, fitting.fit(parts, witness.image, draft.text))
    return wrong
