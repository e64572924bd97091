"""Which of a photo's fields is its caption, and changing every field that holds it."""

import hashlib
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from capmend.errors import CapmendError
from capmend.formats.limits import checked_caption
from capmend.formats.metadata import heif, iptc, jpeg, png, tiff, webp, xmp
from capmend.formats.metadata.filler import is_filler, is_notes, is_prose
from capmend.formats.metadata.parts import SIGNED, Block, Bytes, Container, Field, FileBytes, Part, signed
from capmend.formats.places import Splice, same_words, spliced

# The Metadata Working Group's three (Guidelines 2.0, "Description"), and then their doubles.
_DESCRIPTIONS = (
    tiff.DESCRIPTION,
    xmp.DESCRIPTION,
    iptc.CAPTION,
    "XMP-tiff:ImageDescription",
    "PNG:Description",
)
_SECOND_BEST = (xmp.ALT_TEXT, "XMP-acdsee:Notes")
_COMMENTS = ("EXIF:XPComment", "XMP-exif:UserComment", tiff.USER_COMMENT)
_ORDER = (*_DESCRIPTIONS, *_SECOND_BEST, *_COMMENTS)
_DAMAGE = (CapmendError, ValueError, LookupError, OverflowError, struct.error, zlib.error)
_MAX_DEPTH = 4  # a JPEG, its EXIF, Photoshop resources in that, IPTC in those
_CODE_PAGES = (
    *(f"cp{number}" for number in (1252, *range(1250, 1259), 874, 932, 936, 949, 950)),
    "mac-roman",
)
_WIDEST_CHARACTER = 4  # bytes
_TIFF_LIKE_RAW = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0")  # Olympus, Panasonic
_HEIF_BRANDS = re.compile(rb"ftyp(?:he..|m[is]f1|avi[fs])")


class _Node(NamedTuple):
    container: Container
    parts: dict[Part, "_Node | None"]


class _Metadata:
    """A `CaptionHolder` with one caption, whose key is None."""

    filled: tuple[str, ...]  # the fields that get the caption even if they are empty or missing

    def __init__(self, container: Callable[[Any], Container] | None, data: Bytes) -> None:
        self.damage: str | None = None
        self._fields: list[Field] = []
        self._iptc: tuple[Block, _Node] | None = None
        self._root = self._open(container, data, 1) if container else None
        self._read_code_pages()
        self._camera = [field.text for field in self._fields if field.name in tiff.CAMERA]
        self._captions = self._in_order()

    def caption(self, key: None = None) -> str | None:
        return checked_caption(self._captions[0].text) if self._captions else None

    def disagreeing(self) -> list[str]:
        """The field that is the caption and those that say something else, if there are any."""
        others = [one for one in self._captions if one.name in _DESCRIPTIONS and not self._holds_caption(one)]
        return [field.name for field in (self._captions[0], *others)] if others else []

    def splices(self, captions: Mapping[None, str]) -> list[Splice]:
        if self.damage:
            raise CapmendError(self.damage)
        if self._root is None:
            raise CapmendError("captions can be written into JPEG, PNG, WebP, TIFF, HEIC and AVIF files only")
        if any(field.name == SIGNED for field in self._fields):
            raise signed()
        if any(field.name == xmp.DESCRIPTION and is_notes(field.text) for field in self._fields):
            self.filled = (xmp.ALT_TEXT,)
        texts = {field: captions[None] for field in self._fields if self._gives_way(field)}
        try:
            if self._iptc and (digest := self._digest()) and not self._iptc_is_newer():
                block, node = self._iptc
                texts[digest] = _md5(spliced(block.data, _rewrite(node, texts)))
            return _rewrite(self._root, texts)
        except _DAMAGE as error:
            raise CapmendError(_cause(error)) from error

    def _open(self, container: Callable[[Any], Container], data: Bytes, depth: int) -> _Node | None:
        node = None
        try:
            if depth > _MAX_DEPTH:
                raise ValueError("its parts are nested too deeply")
            node = _Node(container(data), {})
            for part in node.container.parts() if depth > 1 else _with_room_for_xmp(node.container):
                if isinstance(part, Field):
                    node.parts[part] = None
                    self._fields.append(part)
                    continue
                inner = node.parts[part] = self._open(part.container, part.data, depth + 1)
                if inner and isinstance(inner.container, iptc.Iptc):
                    self._iptc = self._iptc or (part, inner)
        except _DAMAGE as error:
            self.damage = self.damage or _cause(error)
        return node

    def _read_code_pages(self) -> None:
        """Older programs write the computer's code page. Another field with the same text shows which."""
        unknown = [one for one in self._fields if one.raw and one.text.encode() not in one.raw]
        known = [one.text for one in self._fields if one.text and one not in unknown]
        for field in unknown:
            for encoding in _CODE_PAGES:
                text = field.raw.partition(b"\0")[0].decode(encoding, "replace").strip()
                if any(
                    same_words(text, other) or _is_cut_from(Field(field.name, text), other) for other in known
                ):
                    field.text, field.encoding = text, encoding
                    break

    def _in_order(self) -> list[Field]:
        """EXIF comes first. Then XMP, unless a program that knows no XMP has changed IPTC since."""
        rank: dict[str, float] = {name: index for index, name in enumerate(_ORDER)}
        if self._iptc_is_newer():
            rank[iptc.CAPTION], rank[xmp.DESCRIPTION] = rank[xmp.DESCRIPTION], rank[iptc.CAPTION]
        fields = [
            field
            for field in self._fields
            if field.name in rank
            and not is_filler(field.text, self._camera)
            and not is_notes(field.text)
            and (field.name not in _COMMENTS or is_prose(field.text))
        ]
        whole = [field for field in fields if not any(_is_cut_from(field, other.text) for other in fields)]
        return sorted(whole, key=lambda field: rank[field.name])

    def _digest(self) -> Field | None:
        return next((field for field in self._fields if field.name == iptc.DIGEST), None)

    def _iptc_is_newer(self) -> bool:
        digest = self._digest()
        return bool(self._iptc and digest and digest.text != _md5(self._iptc[0].data))

    def _holds_caption(self, field: Field) -> bool:
        caption = self._captions[0].text if self._captions else ""
        return bool(caption) and (same_words(field.text, caption) or _is_cut_from(field, caption))

    def _gives_way(self, field: Field) -> bool:
        if is_filler(field.text, self._camera):
            return field.name in (_DESCRIPTIONS + self.filled if field.text else self.filled)
        return self._holds_caption(field)


class XmpSidecar(_Metadata):
    filled = (xmp.DESCRIPTION, xmp.ALT_TEXT)

    def __init__(self, data: bytes) -> None:
        super().__init__(xmp.Xmp, data)
        if self.damage:
            raise CapmendError(self.damage)


class Embedded(_Metadata):
    filled = (xmp.DESCRIPTION,)

    def __init__(self, data: Bytes) -> None:
        super().__init__(_container_of(data[:12]), data)

    @classmethod
    def in_file(cls, path: Path) -> "Embedded":
        """For reading only, which takes a few kilobytes of the file."""
        with path.open("rb") as file:
            return cls(FileBytes(file))


def is_raw(data: bytes) -> bool:
    """Whether these are the bytes of a camera's raw file."""
    if data.startswith(tiff.SIGNATURES):
        try:
            return tiff.Exif(data).holds_sensor_data()
        except _DAMAGE:
            return False
    return data.startswith((*_TIFF_LIKE_RAW, b"FUJIFILM", b"\0MRM")) or data[4:14].startswith(
        (b"ftypcrx", b"\0\0HEAPCCDR")
    )


def _container_of(head: bytes) -> Callable[[Bytes], Container] | None:
    if head.startswith(jpeg.SIGNATURE):
        return jpeg.Jpeg
    if head.startswith(png.SIGNATURE):
        return png.Png
    if head.startswith(tiff.SIGNATURES + _TIFF_LIKE_RAW):
        return tiff.Tiff
    if head.startswith(b"RIFF") and head.endswith(b"WEBP"):
        return webp.Webp
    if _HEIF_BRANDS.match(head, 4):
        return heif.Heif
    return heif.JpegXl if head[4:8] == b"JXL " else None


def _with_room_for_xmp(file: Container) -> Iterator[Part]:
    """An image without XMP gets an empty packet, so that it can take a caption."""
    has_xmp = isinstance(file, xmp.Xmp)
    for part in file.parts():
        has_xmp |= isinstance(part, Block) and part.container is xmp.Xmp
        yield part
    if not has_xmp:
        yield Block(xmp.Xmp, b"")


def _rewrite(node: _Node, texts: Mapping[Field, str]) -> list[Splice]:
    values: dict[Part, str | bytes] = {}
    for part, inner in node.parts.items():
        if isinstance(part, Field):
            if part in texts:
                values[part] = texts[part]
        elif inner and (splices := _rewrite(inner, texts)):
            values[part] = spliced(part.data, splices)
    return node.container.rewrite(values) if values else []


def _is_cut_from(field: Field, text: str) -> bool:
    """IPTC holds only the start of a long caption."""
    is_full = (
        field.name == iptc.CAPTION and len(field.text.encode()) > iptc.MAX_CAPTION_BYTES - _WIDEST_CHARACTER
    )
    return is_full and text != field.text and text.startswith(field.text)


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def _cause(error: Exception) -> str:
    if isinstance(error, CapmendError):
        return str(error)
    return "its metadata is damaged" + (f" ({error})" if type(error) is ValueError else "")
