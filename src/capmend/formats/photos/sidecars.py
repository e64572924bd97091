"""The files beside a photo that hold its caption, and how their names lead to it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.discovery import is_image, is_raw_name, split_suffix, why_unread
from capmend.formats.limits import checked_caption, decode_text
from capmend.formats.photos.json_captions import JsonCaptions
from capmend.formats.places import CaptionHolder, Splice, one_line

TEXT_KINDS = ("txt", "caption")
KINDS = (*TEXT_KINDS, "xmp")  # those that capmend makes
JSON = "json-sidecar"
PHOTO_KINDS = (*KINDS, "takeout", JSON, "embedded")  # in the order in which they count
PHOTO_FORMATS = (*PHOTO_KINDS, "lines", "photos", "images")
_CAPTION_FOLDERS = {"captions", "Captions", "texts"}  # `captions/a.txt` goes with `images/a.jpg`
_TAKEOUT_ENDING = ".supplemental-metadata"
_TAKEOUT_STEM = 46  # Google Takeout cuts names to so many characters before `.json`
_TAKEOUT_COPY = re.compile(r"(.*?)(?:-edited)?(\(\d+\))?", re.DOTALL)  # IMG(1).JPG goes with IMG.JPG(1).json


class TextSidecar:
    """The whole file is the caption. Its key says whether the text is several captions, one a line."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def caption(self, key: bool | None = None) -> str | None:
        return checked_caption(re.sub(r"\r\n?", "\n", decode_text(self._data)).strip())

    def splices(self, captions: Mapping[bool | None, str]) -> list[Splice]:
        """One line a caption, as trainers expect, unless it already ran over several."""
        ((several, text),) = captions.items()
        if not several and len(self._data.strip().splitlines()) <= 1:
            text = one_line(text)
        return [Splice(0, len(self._data), f"{text}\n".encode())]


def text_sidecar(data: bytes) -> CaptionHolder:
    if decode_text(data).lstrip().startswith(("{", "[")):
        with suppress(CapmendError):  # text such as `{red|blue} dress`
            return JsonCaptions(data, any_key=True)
    return TextSidecar(data)


def holder_of(kind: str) -> Callable[[bytes], CaptionHolder]:
    if kind in (*TEXT_KINDS, JSON):
        return JsonCaptions if kind == JSON else text_sidecar
    from capmend.formats.metadata.captions import Embedded, XmpSidecar  # here, as scoring seldom needs them

    return XmpSidecar if kind == "xmp" else Embedded


def names_for(image: str, kind: str) -> list[str]:
    """The names that an image's sidecar may have, the one that only this image can mean first."""
    stems = [image, split_suffix(image)[0]] if is_image(image) else [image]
    return [f"{stem}.{suffix}" for stem in stems for suffix in (kind, kind.upper())]


class Album:
    """The names in a folder, and which of them are the sidecars of which image."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self.folder, self.names = folder, set(names)
        others = [name for name in self.names if not is_image(name)]
        self._suffixes = {split_suffix(name)[1][1:] for name in others}
        self._caption_folders = sorted({name.partition("/")[0] for name in others} & _CAPTION_FOLDERS)

    @classmethod
    def of(cls, folder: Path) -> "Album":
        return cls(folder, os.listdir(folder) if folder.is_dir() else ())  # noqa: PTH208

    def sidecars(self, image: str, kind: str) -> list[str]:
        suffix = "json" if kind in ("takeout", JSON) else kind
        if suffix not in self._suffixes:
            return []
        if kind == "takeout":
            return [name for name in _takeout_names(image) if name in self.names]
        places = (image, *(f"{other}/{image.split('/', 1)[-1]}" for other in self._caption_folders))
        found = [name for place in places for name in names_for(place, suffix) if name in self.names]
        if len(found) > 1 and len(self._namesakes(image)) > 1:  # `a.txt` is the other image's
            return [name for name in found if name.startswith(image)] or found
        if kind in TEXT_KINDS:  # trainers read `a.txt`
            found.sort(key=lambda name: name.startswith(image))
        return found

    def owners(self, image: str, sidecar: str, kind: str) -> list[str]:
        """The images that have this sidecar of `image`: more than one for `a.jpg`, `a.png` and `a.txt`."""
        return [
            other
            for other in self._namesakes(image)
            if other == image or sidecar in self.sidecars(other, kind)
        ]

    def _namesakes(self, image: str) -> list[str]:
        return self._by_stem.get(split_suffix(image)[0], [image])

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        """A raw file is the same picture as its JPEG, so it is no rival."""
        by_stem = defaultdict(list)
        for name in sorted(self.names):
            if is_image(name) and not is_raw_name(name) and not why_unread(name):
                by_stem[split_suffix(name)[0]].append(name)
        return by_stem


def _takeout_names(image: str) -> Iterable[str]:
    folder, slash, name = image.rpartition("/")
    stem, suffix = os.path.splitext(name)  # noqa: PTH122
    copy = _TAKEOUT_COPY.fullmatch(stem)
    assert copy is not None
    return dict.fromkeys(
        f"{folder}{slash}{full[:length]}{number}.json"
        for base, number in ((stem, ""), (copy[1], copy[2] or ""))
        for full in (base + suffix + _TAKEOUT_ENDING, base + suffix, base)
        for length in (None, _TAKEOUT_STEM)
    )
