"""Caption: recall, draft, edit."""

from collections.abc import Sequence
from dataclasses import replace

from capmend.drafting.generator import Request, Written
from capmend.pipeline.parts import Parts
from capmend.results import Caption
from capmend.teaching.revising import Reviser
from capmend.vision.features import Features


def caption(
    parts: Parts, images: Sequence[Features], request: Request, *, edit: bool = True, explain: bool = False
) -> list[Caption]:
    edit = edit and parts.generator.redrafts
    recalled = parts.generator.look(images)
    drafts = recalled.write(replace(request, n_best=1) if edit else request)
    words = [draft.words for draft in drafts]
    written = recalled.write(request, words) if edit else drafts
    edited = [each.words for each in written] if edit else None
    explanations = recalled.explain(words, edited) if explain else [None] * len(images)
    return [
        Caption(
            caption=final.text,
            draft=draft.text if edit else final.text,
            alternatives=final.alternatives if request.n_best > 1 else (),
            explanation=explanation,
        )
        for final, draft, explanation in zip(
            in_taught_words(parts, images, written, request), drafts, explanations, strict=True
        )
    ]


def in_taught_words(
    parts: Parts, images: Sequence[Features], written: list[Written], request: Request
) -> list[Written]:
    if not parts.taught:
        return written
    revisers = (Reviser(parts.taught.near(image), parts.generator, request) for image in images)
    return [reviser.revise(each) for reviser, each in zip(revisers, written, strict=True)]
