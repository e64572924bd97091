"""`duplicate`: a caption that belongs to another row's image. Only a run sees all the rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import TYPE_CHECKING, NamedTuple

from capmend.errors import CapmendError
from capmend.formats.records import Row

if TYPE_CHECKING:
    from capmend.pipeline.model import Model
    from capmend.vision.features import Features

LONG = 12  # words. Shorter captions, such as "A photo of ohwx dog", are often repeated on purpose
TWINS = 3  # the most images that one is compared with
# These were chosen on dev photos, with benchmarks/duplicates.py.
ALIKE = 0.7  # the cosine from which two images may show the same scene
POOR_FIT, GOOD_FIT = 0.1, 0.5


class Peers(NamedTuple):
    """The rows with whose images a row is compared."""

    twins: tuple[Row, ...] = ()  # they have the same long caption
    neighbours: tuple[Row, ...] = ()  # they come just before and after it


def peers(rows: Sequence[Row]) -> Iterator[Peers]:
    """Those of each row, in order."""
    groups = [list(group) for _, group in groupby(rows, _image)]
    sharing: dict[int | None, dict[object, Row]] = defaultdict(dict)
    for row in rows:
        if (key := _text_key(row)) is not None:
            sharing[key].setdefault(_image(row), row)
    for index, group in enumerate(groups):
        beside = tuple(
            _bare(groups[other][0]) for other in (index - 1, index + 1) if 0 <= other < len(groups)
        )
        for row in group:
            twins = (twin for image, twin in sharing[_text_key(row)].items() if image != _image(row))
            yield Peers(tuple(map(_bare, islice(twins, TWINS))), beside)


def shared(model: "Model", image: "Features", twins: Sequence[Row]) -> str | None:
    """The reason for the finding, if the image looks like none of the others that have its caption."""
    others = _seen(model, twins)
    if others and all(cosine(image, other) < ALIKE for _, other in others):
        return f"{others[0][0]} has the same caption, and looks unlike this image."
    return None


def shifted(model: "Model", image: "Features", caption: str, neighbours: Sequence[Row]) -> str | None:
    """The reason for the finding, if the caption fits a neighbour's image and not its own."""
    if neighbours and model.fit(image, caption) < POOR_FIT:
        for name, other in _seen(model, neighbours):
            if model.fit(other, caption) > GOOD_FIT:
                return f"It fits {name} far better than this image. The captions may have shifted by a row."
    return None


def cosine(one: "Features", other: "Features") -> float:
    a, b = one.pooled, other.pooled
    return float(a @ b / ((a @ a) * (b @ b)) ** 0.5)


def _seen(model: "Model", rows: Sequence[Row]) -> list[tuple[str, "Features"]]:
    pairs = zip(rows, model.see(rows), strict=True) if rows else ()
    return [(row.file_name, image) for row, image in pairs if not isinstance(image, CapmendError)]


def _image(row: Row) -> object:
    return row.file_name, row.image_id


def _text_key(row: Row) -> int | None:
    """A hash, so that a large set is not held twice. None for a short caption."""
    words = (row.caption or "").casefold().split()
    return hash(tuple(words)) if len(words) >= LONG else None


def _bare(row: Row) -> Row:
    """Only what finds the image, since it may travel to a worker."""
    return Row(row.file_name, None, row.image, row.image_id)
