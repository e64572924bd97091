"""Finding the image that a caption file names."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from capmend.formats.discovery import URL, LeftOut, is_image, split_suffix, walk
from capmend.formats.records import Dataset

_NEARBY = 2  # folders deep, when the user has not said where the images are
_COCO_NAME = re.compile(r"(?:coco_[a-z-]+\d{4}_)?(\d{12})", re.IGNORECASE)
_ANY_IMAGES = ("images", "image", "img", "imgs", "photos")  # folder names that say nothing of what they show
Folders = tuple[str, ...]  # of a path, the innermost first


def coco_id(file_name: str) -> int | None:
    """The id in `COCO_val2014_000000391895.jpg` or `000000391895.jpg`."""
    match = _COCO_NAME.fullmatch(split_suffix(file_name)[0].rpartition("/")[2])
    return int(match[1]) if match else None


def locate_images(dataset: Dataset, images: Path | None, near: Path | None = None) -> None:
    """Fill in each row's missing `image`: at its exact path, or else the one file nearby that it can mean."""
    home = dataset.root
    base = images or near or home
    if base == home and re.search(r"^annotations?$|_text$", home.resolve().name, re.IGNORECASE):
        base = home.resolve().parent  # COCO and Flickr8k keep their captions in a folder beside the images
    folders = (images,) if images else tuple(dict.fromkeys((home, base)))

    @cache
    def exact(location: str) -> Path | None:
        spellings = dict.fromkeys((location, location.replace("\\", "/")))
        return next(filter(os.path.isfile, (folder / one for one in spellings for folder in folders)), None)

    rows = [row for row in dataset.rows if row.image is None]
    for row in rows:  # spaces around a name are a slip, unless a file has them too
        if row.file_name != row.file_name.strip() and not exact(row.file_name):
            row.file_name = row.file_name.strip()
    wanted = {row.file_name: dataset.locations.get(row.file_name, row.file_name) for row in rows}
    found = {name: path for name, location in wanted.items() if (path := exact(location))}
    if missing := {name: location for name, location in wanted.items() if name not in found}:
        index = _Index(base, walk(base, depth=None if images else _NEARBY), set(found.values()))
        found |= index.find(missing, dataset.problems)

    real_base = base.resolve()
    inside = cache(lambda folder: folder.resolve().is_relative_to(real_base))
    outside = {name for name, path in found.items() if not inside(path.parent)}
    for row in rows:
        if row.file_name in found:
            row.outside = row.file_name in outside
            if not row.outside or is_image(found[row.file_name].name):
                row.image = found[row.file_name]


class _Index:
    """The images under a folder, by their name, stem or COCO id together with the folders above them."""

    def __init__(self, base: Path, names: list[str], taken: set[Path]) -> None:
        self._base, self._taken = base, taken
        self._above = _parts(f"{base.resolve().as_posix()}/")[1]
        self._beside = {_parts(path.name)[0] for path in base.resolve().parent.glob("*/")}
        self._whole: dict[tuple[str, Folders], list[str]] = defaultdict(list)
        self._ending: dict[tuple[str, Folders], list[str]] = defaultdict(list)
        ordinary = set(LeftOut().sift(names))  # a bare stem means the JPEG, and not its raw file or mask
        for name in filter(is_image, names):
            base_name, folders = _parts(name)
            number = coco_id(base_name)
            others = (split_suffix(base_name)[0], base_name if number is None else str(number))
            for key in {base_name, *(others if name in ordinary else ())}:
                self._whole[key, folders].append(name)
                for depth in range(len(folders) + 1):
                    self._ending[key, folders[:depth]].append(name)

    def find(self, locations: dict[str, str], problems: list[str]) -> dict[str, Path]:
        """`cats/1.jpg` never means `dogs/1.jpg`, and two different paths never mean one file."""
        # By row: the file, and the folders that the row puts above it.
        claims: dict[str, tuple[str, Folders]] = {}
        for name, location in locations.items():
            matches, rest = self._matches(location)
            if len(matches) == 1:
                claims[name] = matches[0], rest
            elif matches:
                first, second = (self._base / match for match in matches)
                problems.append(f"{name} could be {first} or {second}: name the right folder with --images")

        names_base = any(rest[:1] == self._above[:1] for _, rest in claims.values())
        rivals: dict[str, dict[Folders, str]] = defaultdict(dict)
        for name, (match, rest) in list(claims.items()):
            if rest and self._is_another_folder(rest[0], names_base):
                del claims[name]
            elif rest:
                rivals[match].setdefault(rest, name)
        found = {}
        for name, (match, rest) in claims.items():
            if rest and (other := self._rival(rest, rivals[match])):
                problems.append(
                    f"{name} and {other} cannot both be {self._base / match}: name their folder with --images"
                )
            else:
                found[name] = self._base / match
        return found

    def _matches(self, location: str) -> tuple[list[str], Folders]:
        """Up to two images whose folders agree best with the location's, and its folders beyond theirs."""
        key, folders = _parts(location)
        options = [
            (self._ending, len(folders)),
            *((self._whole, depth) for depth in reversed(range(len(folders)))),
        ]
        for index, depth in options:
            if names := index.get((key, folders[:depth])):
                free = (
                    name
                    for name in names
                    if self._base / name not in self._taken or _parts(name)[1] == folders
                )
                return list(islice(free, 2)), folders[depth:]
        return [], ()

    def _is_another_folder(self, folder: str, names_base: bool) -> bool:
        """Whether a row's folder is not `base` by an earlier name: other rows name `base`, or both are there.

        `images` may still stand for its neighbour `images-small`.
        """
        base = self._above[0] if self._above else ""
        return folder != base and (
            names_base or (folder in self._beside and folder not in base and folder not in _ANY_IMAGES)
        )

    def _rival(self, rest: Folders, claims: dict[Folders, str]) -> str | None:
        """Another row that names the same file by other folders, unless this one's are the real ones."""
        if rest == self._above[: len(rest)]:
            return None
        others = (name for folders, name in claims.items() if folders[: len(rest)] != rest[: len(folders)])
        return next(others, None)


def _parts(location: str) -> tuple[str, Folders]:
    """The name and the folders, each equal for what macOS or Windows take to be equal."""
    if URL.match(location):
        location, _, query = location.partition("#")[0].partition("?")
        location = f"{query.replace('/', ' ')}/{unquote(location)}"  # a query tells images apart
    *folders, name = unicodedata.normalize("NFC", location).casefold().replace("\\", "/").split("/")
    return name, tuple(folder for folder in reversed(folders) if folder not in ("", ".", ".."))
