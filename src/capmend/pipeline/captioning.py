"""Caption: recall, draft and edit with the trained captioner, which hands over what it does not know."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from capmend.checking.claims import find_claims
from capmend.drafting.generator import Request, Written
from capmend.drafting.prompting import Brief
from capmend.errors import CapmendError
from capmend.pipeline.describing import describe
from capmend.pipeline.fitting import fit, fits_poorly, is_strange
from capmend.pipeline.house_rules import RuleKeeper
from capmend.pipeline.parts import Parts
from capmend.results import Alternative, Caption, Rules
from capmend.teaching.revising import Reviser
from capmend.text.rules import continues, keeps, unmet
from capmend.text.tokenizer import tokenize
from capmend.vision.blank import blank_colour
from capmend.vision.features import Features

CHOICES = 8  # captions that are searched for under house rules
LEGIBLE = 512  # pixels a side at which a picture must be blank


def caption(
    parts: Parts,
    images: Sequence[Features],
    request: Request,
    brief: Brief | None = None,
    *,
    edit: bool = True,
    explain: bool = False,
) -> list[Caption]:
    """Only the trained captioner has alternatives and explanations, so with them nothing is handed over."""
    brief, rows = brief or Brief(), dict[int, Caption]()
    strangers = list(range(len(images)))
    if not brief.needs_vlm:
        rows.update(enumerate(_trained(parts, images, request, edit, explain)))
        strangers = [i for i, row in rows.items() if is_strange(parts, images[i], row.fit)]
        rows.update((i, replace(rows[i], unsure=True)) for i in strangers)
    blank = set()
    for i, image in enumerate(images):
        picture = (i in strangers or rows[i].unsure) and image.picture
        if picture and (colour := blank_colour(picture(LEGIBLE))):
            rows[i] = _blank(parts, image, colour, request, brief, rows.get(i))
            blank.add(i)
    handed = [i for i in strangers if images[i].picture and i not in blank]
    if handed and request.n_best == 1 and not explain and parts.vlm:
        described = describe(parts, [images[i] for i in handed], brief, request.rules, edit=edit)
        rows.update(zip(handed, described, strict=True))
    return [rows[i] for i in range(len(images))]


def in_taught_words(
    parts: Parts, images: Sequence[Features], written: list[Written], request: Request
) -> list[Written]:
    if not parts.taught:
        return written
    revisers = (Reviser(parts.taught.near(image), parts.generator, request) for image in images)
    return [reviser.revise(each) for reviser, each in zip(revisers, written, strict=True)]


def _trained(
    parts: Parts, images: Sequence[Features], request: Request, edit: bool, explain: bool
) -> list[Caption]:
    """It first writes what it would without the rules, which shows what a rule must not make it unsay."""
    with_editors = edit  # an explanation shows how they read the caption, even if they do not redraft it
    edit, rules = edit and parts.generator.redrafts, request.rules or Rules()
    free = replace(request, rules=Rules(prefix=rules.prefix) if continues(rules.prefix) else None)
    recalled = parts.generator.look(images)
    drafts = recalled.write(replace(free, n_best=1) if edit else free)
    words = [draft.words for draft in drafts]
    written = recalled.write(free, words) if edit else drafts
    edited = [each.words for each in written] if with_editors else None
    explanations = recalled.explain(words, edited) if explain else [None] * len(images)
    rows = []
    for image, draft, final, explanation in zip(
        images, drafts, in_taught_words(parts, images, written, free), explanations, strict=True
    ):
        best = final.alternatives
        if not all(keeps(rules, each.caption) for each in best):
            best = _ruled(parts, image, best, draft.words if edit else None, request)
        text = best[0].caption
        suited, note = fit(parts, image, text), unmet(rules, text)
        rows.append(
            Caption(
                caption=text,
                draft=draft.text if edit else text,
                alternatives=best if request.n_best > 1 else (),
                explanation=explanation,
                fit=suited,
                unsure=bool(note) or fits_poorly(parts, suited),
                note=note,
            )
        )
    return rows


def _ruled(
    parts: Parts, image: Features, free: Sequence[Alternative], draft: list[str] | None, request: Request
) -> tuple[Alternative, ...]:
    """Each keeps the score of the caption that it was made from."""
    keeper = _keeper(parts, image, request.rules or Rules(), [each.caption for each in free])
    found = [*free, *_searched(parts, image, keeper, draft, request)]
    scores = {each.caption: each.score for each in reversed(found)}
    good: dict[str, Alternative] = {}
    fresh = ((old, new) for old, new in keeper.choices(list(scores)[::-1]) if new not in good)
    for old, new in islice(fresh, request.n_best):
        good[new] = Alternative(caption=new, score=scores[old])
    best = sorted(good.values(), key=lambda each: -each.score)
    return tuple(best) or (replace(free[0], caption=keeper.nearest()),)


def _searched(
    parts: Parts, image: Features, keeper: RuleKeeper, draft: list[str] | None, request: Request
) -> Sequence[Alternative]:
    """The search leaves out what is put in front afterwards: a prefix, and the words that it cannot place."""
    rules, vocabulary = keeper.rules, parts.generator.vocabulary
    known = tuple(each for each in rules.required if all(word in vocabulary for word in tokenize(each)))
    prefix = rules.prefix if continues(rules.prefix) else ""
    front = " ".join(
        [rules.prefix.removeprefix(prefix), *(f"{each}," for each in rules.required if each not in known)]
    )
    room = rules.max_chars and rules.max_chars - len(front.strip()) - bool(front.strip())
    searched = Rules(banned=rules.banned, required=known, prefix=prefix, max_chars=room)
    if all(keeps(searched, text) for text in keeper.free):
        return ()
    request = replace(request, rules=searched, n_best=max(request.n_best, CHOICES))
    try:
        written = parts.generator.look([image]).write(request, None if draft is None else [draft])
    except CapmendError:  # it found none
        return ()
    return in_taught_words(parts, [image], written, request)[0].alternatives


def _keeper(parts: Parts, image: Features, rules: Rules, free: Sequence[str]) -> RuleKeeper:
    """The vision-language model is opened only for rules that can bring in a claim."""
    risky = rules.banned or any(each.islower() and find_claims(each).claims for each in rules.required)
    checker = replace(parts.quick_checker, vlm=parts.vlm if risky and image.picture else None)
    trusted = parts.taught.near(image).trusted() if parts.taught else ()
    return RuleKeeper(checker, checker.witness(image, trusted), rules, free)


def _blank(
    parts: Parts, image: Features, colour: str, request: Request, brief: Brief, row: Caption | None
) -> Caption:
    draft = f"blank, {colour}" if brief.style == "tags" else f"A blank {colour} image."
    keeper = RuleKeeper(
        parts.quick_checker, parts.quick_checker.witness(image), request.rules or Rules(), [draft]
    )
    text = keeper.edited(draft) or keeper.nearest()
    note = unmet(request.rules, text)
    return Caption(
        caption=text,
        draft=draft,
        alternatives=(Alternative(caption=text, score=0.0),) if request.n_best > 1 else (),
        explanation=row.explanation if row else None,
        drafter="blank",
        fit=1.0,
        unsure=bool(note),
        note=note,
    )
