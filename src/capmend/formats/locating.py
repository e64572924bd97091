"""Finding the image that a caption file names."""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

from capmend.formats.discovery import is_image, split_suffix, walk
from capmend.formats.records import Dataset

_NEARBY = 2  # folders deep, when the user has not said where the images are
_COCO_NAME = re.compile(r"(?:coco_[a-z-]+\d{4}_)?(\d{12})", re.IGNORECASE)


def coco_id(file_name: str) -> int | None:
    """The id in `COCO_val2014_000000391895.jpg` or `000000391895.jpg`."""
    match = _COCO_NAME.fullmatch(split_suffix(file_name)[0].rpartition("/")[2])
    return int(match[1]) if match else None


def locate_images(dataset: Dataset, images: Path | None, near: Path | None = None) -> None:
    """Fill in each row's missing `image`: at its exact path, or else the one file nearby that it can mean."""
    home = dataset.root
    wanted = {
        row.file_name: dataset.locations.get(row.file_name, row.file_name).replace("\\", "/")
        for row in dataset.rows
        if row.image is None
    }
    base = images or near or home
    if base == home and re.search(r"^annotations?$|_text$", home.resolve().name, re.IGNORECASE):
        base = home.resolve().parent  # COCO and Flickr8k keep their captions in a folder beside the images

    found: dict[str, Path] = {}
    for name, location in wanted.items():
        for folder in (images,) if images else dict.fromkeys((home, base)):
            if _is_file(folder / location):
                found[name] = folder / location
                break
    if len(found) < len(wanted):
        taken = set(found.values())
        index = _index(walk(base, depth=None if images else _NEARBY))
        for name in (name for name in wanted if name not in found):
            paths = [base / match for match in _matches(wanted[name], index)]
            paths = [
                path for path in paths if path not in taken or path.parent == (base / wanted[name]).parent
            ]
            if len(paths) == 1:
                found[name] = paths[0]
            elif paths:
                dataset.problems.append(
                    f"{name} could be {paths[0]} or {paths[1]}: name the right folder with --images"
                )

    real_base = base.resolve()
    inside = cache(lambda folder: folder.resolve().is_relative_to(real_base))
    outside = {name for name, path in found.items() if not inside(path.parent)}
    for row in dataset.rows:
        if row.image is None and row.file_name in found:
            row.outside = row.file_name in outside
            if not row.outside or is_image(found[row.file_name].name):
                row.image = found[row.file_name]


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # too long to be a name, or in a folder that is closed to us
        return False


def _fold(text: str) -> str:
    """Equal for names that macOS or Windows take to be equal."""
    return unicodedata.normalize("NFC", text).casefold()


def _index(names: list[str]) -> dict[str, list[str]]:
    """Images by their base name, their stem and their COCO id."""
    index = defaultdict(list)
    for name in filter(is_image, names):
        base_name = _fold(name.rpartition("/")[2])
        number = coco_id(base_name)
        for key in {base_name, split_suffix(base_name)[0], base_name if number is None else str(number)}:
            index[key].append(name)
    return index


def _matches(location: str, index: dict[str, list[str]]) -> list[str]:
    """Images of that name whose folders don't contradict it: `cats/1.jpg` never means `dogs/1.jpg`."""
    *folders, base_name = _fold(location).split("/")
    folders = [folder for folder in reversed(folders) if folder not in ("", ".", "..")]
    by_agreement = defaultdict(list)
    for name in index.get(base_name, ()):
        pairs = list(zip(folders, reversed(_fold(name).split("/")[:-1]), strict=False))
        if all(ours == theirs for ours, theirs in pairs):
            by_agreement[len(pairs)].append(name)
    return by_agreement[max(by_agreement, default=0)]
