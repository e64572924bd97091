"""A page's images, and their alt texts as captions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from capmend.errors import CapmendError
from capmend.formats.places import Splice, one_line

DECORATIVE = "decorative"
TEMPLATED = "filled in by a template"


@dataclass(frozen=True)
class ShownImage:
    start: int  # of its markup, in bytes
    source: str
    alt: str | None  # None if it is missing
    with_alt: Callable[[str], list[Splice]]
    left_alone: str | None = None  # why it is neither checked nor changed


class Page:
    """A `CaptionHolder`. A key is an image's number in the page, with its source."""

    def __init__(self, images: list[ShownImage]) -> None:
        self.images = sorted(images, key=lambda image: image.start)

    def caption(self, key: tuple[int, str]) -> str | None:
        number, source = key
        if (
            number >= len(self.images)
            or self.images[number].source != source
            or self.images[number].left_alone
        ):
            raise CapmendError("its images have changed since it was read")
        return self.images[number].alt

    def splices(self, captions: Mapping[tuple[int, str], str]) -> list[Splice]:
        return [
            splice
            for (number, _), text in captions.items()
            for splice in self.images[number].with_alt(one_line(text))
        ]
