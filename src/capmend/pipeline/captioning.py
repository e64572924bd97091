"""Caption: choose a drafter for each image. The trained captioner hands over what it does not know."""

from collections.abc import Sequence
from dataclasses import replace

from capmend.drafting.generator import Request
from capmend.drafting.prompting import Brief
from capmend.pipeline.describing import VlmDrafter
from capmend.pipeline.drafter import Drafter, ruled
from capmend.pipeline.fitting import is_strange
from capmend.pipeline.parts import Parts
from capmend.pipeline.searching import TrainedDrafter
from capmend.results import Alternative, Caption, Rules
from capmend.text.rules import unmet
from capmend.vision.blank import blank_colour
from capmend.vision.features import Features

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
    brief, rules, rows = brief or Brief(), request.rules or Rules(), dict[int, Caption]()

    def write(drafter: Drafter, places: list[int]) -> None:
        rows.update(zip(places, drafter.caption([images[i] for i in places]), strict=True))

    strangers = list(range(len(images)))
    if not brief.needs_vlm:
        write(TrainedDrafter(parts, request, edit, explain), strangers)
        strangers = [i for i, row in rows.items() if is_strange(parts, images[i], row.fit)]
        rows.update((i, replace(rows[i], unsure=True)) for i in strangers)
    handed = []
    for i, image in enumerate(images):
        picture = (i in strangers or rows[i].unsure) and image.picture
        if picture and (colour := blank_colour(picture(LEGIBLE))):
            draft = f"blank, {colour}" if brief.style == "tags" else f"A blank {colour} image."
            rows[i] = _blank(parts, image, draft, request, rows.get(i))
        elif picture and i in strangers:
            handed.append(i)
    if handed and request.n_best == 1 and not explain and parts.vlm:
        write(VlmDrafter(parts, parts.vlm, brief, rules, edit), handed)
    return [rows[i] for i in range(len(images))]


def _blank(parts: Parts, image: Features, draft: str, request: Request, row: Caption | None) -> Caption:
    text = ruled(parts.quick_checker, parts.quick_checker.witness(image), draft, request.rules or Rules())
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
