"""Finding the reference image that each result describes."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from capmend.errors import CapmendError
from capmend.formats.discovery import is_image, split_suffix
from capmend.formats.locating import coco_id
from capmend.formats.records import Item, Row

_NAMED = 3  # images in one message, which keeps it to a line


def images_of(rows: Iterable[Row]) -> list[Item]:
    """The images that have captions. Two ids are two images, even under one file name."""
    images: dict[tuple[str, int | str | None], Item] = {}
    for row in rows:
        if row.caption is not None:
            key = row.file_name, row.image_id
            if key not in images:
                images[key] = Item(row.file_name, [], None, row.image_id, row.split)
            images[key].captions.append(row.caption)
    return list(images.values())


def uncaptioned(rows: Sequence[Row]) -> list[Item]:
    """The images that are listed with no caption, such as those whose references were all rejected."""
    blank = {(row.file_name, row.image_id): row.split for row in rows if row.caption is None}
    captioned = {(row.file_name, row.image_id) for row in rows if row.caption is not None} if blank else ()
    return [Item(key[0], [], None, key[1], split) for key, split in blank.items() if key not in captioned]


def label(image: Row | Item) -> str:
    """What to call an image in a message."""
    return f"id {image.image_id}" if image.file_name == str(image.image_id) else repr(image.file_name)


def listed(labels: Sequence[str]) -> str:
    more = len(labels) - _NAMED
    return ", ".join(labels[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _parts(file_name: str) -> list[str]:
    return unicodedata.normalize("NFC", file_name).casefold().replace("\\", "/").split("/")


def _stem(file_name: str) -> str:
    name = _parts(file_name)[-1]
    return split_suffix(name)[0] if is_image(name) else name


def _coco_id(file_name: str) -> str | None:
    number = coco_id(file_name.replace("\\", "/").rpartition("/")[2])
    return None if number is None else str(number)


class ReferenceIndex:
    """Looks results up among the reference images that are `wanted`, and the `others` that are not scored."""

    def __init__(self, wanted: Sequence[Item], others: Sequence[Item] = ()) -> None:
        self.wanted = len(wanted)
        self.images = [*wanted, *others]
        self._by_name = self._index(lambda image: [image.file_name])
        self._by_id = self._index(lambda image: [] if image.image_id is None else [str(image.image_id)])

    def _index(self, keys: Callable[[Item], Iterable[object]]) -> dict[object, list[int]]:
        index = defaultdict(list)
        for place, image in enumerate(self.images):
            for key in keys(image):
                index[key].append(place)
        return dict(index)

    @cached_property
    def _by_tail(self) -> dict[object, list[int]]:
        return self._index(lambda image: _tails(image.file_name))

    @cached_property
    def _by_stem(self) -> dict[object, list[int]]:
        return self._index(lambda image: {_stem(image.file_name), _coco_id(image.file_name)} - {None})

    def _candidates(self, row: Row) -> Iterator[list[int]]:
        """The images that fit each clue in turn. Files number images as they like, so a name comes first."""
        yield self._by_name.get(row.file_name, [])
        yield self._by_id.get(row.file_name if row.image_id is None else str(row.image_id), [])
        for tail in _tails(row.file_name):
            yield self._by_tail.get(tail, [])
        yield self._by_stem.get(_stem(row.file_name), [])
        if number := _coco_id(row.file_name):
            yield self._by_id.get(number) or self._by_stem.get(number, [])

    def find(self, row: Row) -> int | None:
        """The place of the row's image, counting the wanted ones first; None if it has none."""
        possible: list[int] = []
        for places in self._candidates(row):
            narrowed = sorted(set(possible).intersection(places)) if possible else places
            possible = narrowed or possible
            if len(possible) == 1:
                return possible[0]
        wanted = [place for place in possible if place < self.wanted]
        if len(wanted) > 1:
            names = listed([label(self.images[place]) for place in wanted])
            raise CapmendError(f"the result for {label(row)} fits several reference images: {names}")
        return next(iter(wanted or possible), None)


def _tails(file_name: str) -> list[tuple[str, ...]]:
    """The whole path, then ever shorter ends of it, down to the base name."""
    parts = _parts(file_name)
    return [tuple(parts[start:]) for start in range(len(parts))]
