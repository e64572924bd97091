"""How checking and editing go through a batch of captions."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from capmend.checking.witness import Witness
from capmend.pipeline.parts import Parts
from capmend.support.threads import parallel_map
from capmend.vision.features import Features

T = TypeVar("T")


def by_image(
    parts: Parts,
    images: Sequence[Features],
    captions: Sequence[str],
    work: Callable[[Witness, str], T],
    trusted: Collection[str] = (),
) -> list[T]:
    """`work` on each caption, in order. An image's captions share one witness, and images share the cores."""
    checker, rows = parts.checker, dict[str, list[int]]()
    for row, image in enumerate(images):
        rows.setdefault(image.key, []).append(row)

    def one_image(key: str) -> dict[int, T]:
        image = images[rows[key][0]]
        witness = checker.witness(image, {*trusted, *parts.trusted(image)})
        return {row: work(witness, captions[row]) for row in rows[key]}

    found = parallel_map(one_image, rows, checker.vlm.parallel if checker.vlm else 1)
    done = {row: result for results in found for row, result in results.items()}
    return [done[row] for row in range(len(images))]
