"""Check: claims, evidence, verdicts."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from capmend.checking.checker import Checker
from capmend.checking.witness import Witness
from capmend.pipeline.parts import Parts
from capmend.results import Checked
from capmend.support.threads import parallel_map
from capmend.vision.features import Features

T = TypeVar("T")


def check(parts: Parts, images: Sequence[Features], captions: Sequence[str]) -> list[Checked]:
    checker = parts.checker
    return by_image(
        parts, checker, images, captions, lambda witness, text: checker.examine(witness, text).result()
    )


def by_image(
    parts: Parts,
    checker: Checker,
    images: Sequence[Features],
    captions: Sequence[str],
    work: Callable[[Witness, str], T],
    trusted: Collection[str] = (),
) -> list[T]:
    """`work` on each caption, in order. An image's captions share one witness, and images share the cores."""
    rows: dict[str, list[int]] = {}
    for row, image in enumerate(images):
        rows.setdefault(image.key, []).append(row)
    taught = (
        {key: parts.taught.near(images[same[0]]).trusted() for key, same in rows.items()}
        if parts.taught
        else {}
    )

    def one_image(key: str) -> dict[int, T]:
        witness = checker.witness(images[rows[key][0]], {*trusted, *taught.get(key, ())})
        return {row: work(witness, captions[row]) for row in rows[key]}

    found = parallel_map(one_image, rows, checker.vlm.parallel if checker.vlm else 1)
    done = {row: result for results in found for row, result in results.items()}
    return [done[row] for row in range(len(images))]
