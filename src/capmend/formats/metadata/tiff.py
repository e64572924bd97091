"""TIFF's directories of tags, which are also the layout of EXIF and of most raw files.

Nothing ever moves, as maker notes and pixels are found by offsets that only their makers know.
A value that outgrows its room goes to the end.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from capmend.formats.metadata.iptc import PhotoshopResources, TiffIptc
from capmend.formats.metadata.parts import (
    Block,
    Bytes,
    Field,
    NewValues,
    Opener,
    Part,
    exactly,
    signed,
    undeclared_text,
)
from capmend.formats.metadata.xmp import Xmp
from capmend.formats.places import Splice

DESCRIPTION = "EXIF:ImageDescription"
USER_COMMENT = "EXIF:UserComment"
CAMERA = ("EXIF:Make", "EXIF:Model")
_ASCII_TAGS = {0x010E: DESCRIPTION, 0x010F: CAMERA[0], 0x0110: CAMERA[1]}
_WINDOWS_TAGS = {0x9C9B: "EXIF:XPTitle", 0x9C9C: "EXIF:XPComment", 0x9C9F: "EXIF:XPSubject"}
_XMP, _EXIF_DIRECTORY, _USER_COMMENT = 0x02BC, 0x8769, 0x9286
_BLOCK_TAGS: dict[int, Opener] = {_XMP: Xmp, 0x83BB: TiffIptc, 0x8649: PhotoshopResources}
_SUB_DIRECTORIES, _PHOTOMETRIC, _DNG_VERSION = 0x014A, 0x0106, 0xC612
_C2PA = 0xCD41  # its manifest, which is in the last directory
_SENSOR_DATA = (32803, 34892)  # colour filter array, linear raw
_BYTE = 1
_TYPE_SIZES = {3: 2, 4: 4, 8: 2, 9: 4, 13: 4, 16: 8, 18: 8}  # of whole numbers; text has 1
_BIG_TIFF = (b"II+\0", b"MM\0+")
SIGNATURES = (b"II*\0", b"MM\0*", *_BIG_TIFF)
_UNICODE, _ASCII = b"UNICODE\0", b"ASCII\0\0\0"


class _Tag(NamedTuple):
    number: int
    type: int
    length: int
    value: bytes  # or its offset
    position: int


class Exif:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        if data[:2] not in (b"II", b"MM"):
            raise ValueError("EXIF has no byte order")
        self._order = "<" if data[:2] == b"II" else ">"
        big = data[:4] in _BIG_TIFF
        self._offset = struct.Struct(self._order + ("Q" if big else "I"))
        self._count = struct.Struct(self._order + ("Q" if big else "H"))
        self._tag = struct.Struct(self._order + ("HHQ8s" if big else "HHI4s"))
        self._first = self._number(self._offset, self._offset.size)

    def parts(self) -> Iterator[Part]:
        for tag in self._directory(self._first):
            if name := _ASCII_TAGS.get(tag.number):
                yield Field(name, undeclared_text(raw := self._value(tag)).strip(), tag, raw)
            elif name := _WINDOWS_TAGS.get(tag.number):
                yield Field(name, _wide_text(self._value(tag), "utf-16-le"), tag)
            elif container := _BLOCK_TAGS.get(tag.number):
                yield Block(container, self._value(tag), tag)
            elif tag.number == _EXIF_DIRECTORY:
                for inner in self._directory(self._numbers(tag)[0]):
                    if inner.number == _USER_COMMENT:
                        yield Field(USER_COMMENT, self._comment(self._value(inner)), inner)

    def holds_sensor_data(self) -> bool:
        """Whether this is a camera's raw file, in which the picture that TIFF readers see is a thumbnail."""
        tags = self._directory(self._first)
        for start in [
            start for tag in tags if tag.number == _SUB_DIRECTORIES for start in self._numbers(tag)
        ]:
            tags += self._directory(start)
        return self._data[8:10] == b"CR" or any(
            tag.number == _DNG_VERSION
            or (tag.number == _PHOTOMETRIC and self._numbers(tag)[0] in _SENSOR_DATA)
            for tag in tags
        )

    def rewrite(self, values: NewValues) -> list[Splice]:
        end = len(self._data)
        splices, entries, tail = [], {}, b""
        for part, new in values.items():
            tag = part.at or _Tag(_XMP, _BYTE, 0, b"", 0)
            value = self._encoded(tag, new) if isinstance(part, Field) else new
            start, room = self._room(tag)
            if len(value) <= self._offset.size:
                pointer, kept = value, b""
            elif len(value) <= room:
                pointer, kept = tag.value, value
            else:
                tail += bytes((end + len(tail)) % 2)
                pointer, kept = self._offset.pack(end + len(tail)), b""
                tail += value
            if room:
                splices.append(Splice(start, start + room, kept.ljust(room, b"\0")))
            length = len(value) // _TYPE_SIZES.get(tag.type, 1)
            entries[tag.position] = self._tag.pack(tag.number, tag.type, length, pointer)
        if added := entries.pop(0, None):  # a longer directory needs a new place too
            tail += bytes((end + len(tail)) % 2)
            splices.append(
                Splice(self._offset.size, 2 * self._offset.size, self._offset.pack(end + len(tail)))
            )
            tail += self._longer_directory(entries, added)
        splices += [Splice(position, position + len(entry), entry) for position, entry in entries.items()]
        return [*splices, Splice(end, end, tail)]

    def _longer_directory(self, changed: dict[int, bytes], added: bytes) -> bytes:
        tags = self._directory(self._first)
        entries = [changed.get(tag.position) or self._tag.pack(*tag[:4]) for tag in tags]
        entries.insert(sum(tag.number < _XMP for tag in tags), added)
        return self._count.pack(len(entries)) + b"".join(entries) + self._offset.pack(self._next(self._first))

    def _next(self, start: int) -> int:
        """Where the directory after this one starts, or 0."""
        size = self._count.size + self._number(self._count, start) * self._tag.size
        return self._number(self._offset, start + size)

    def _number(self, layout: struct.Struct, position: int) -> int:
        return layout.unpack(exactly(self._data, position, layout.size))[0]

    def _directory(self, start: int) -> list[_Tag]:
        if not start:
            return []
        first, size = start + self._count.size, self._tag.size
        entries = exactly(self._data, first, self._number(self._count, start) * size)
        return [
            _Tag(number, kind, length, value, first + index * size)
            for index, (number, kind, length, value) in enumerate(self._tag.iter_unpack(entries))
        ]

    def _room(self, tag: _Tag) -> tuple[int, int]:
        """The start and size of a value that is too long to lie in its tag."""
        size = tag.length * _TYPE_SIZES.get(tag.type, 1)
        return (self._offset.unpack(tag.value)[0], size) if size > self._offset.size else (0, 0)

    def _value(self, tag: _Tag) -> bytes:
        start, size = self._room(tag)
        return (
            exactly(self._data, start, size)
            if size
            else tag.value[: tag.length * _TYPE_SIZES.get(tag.type, 1)]
        )

    def _numbers(self, tag: _Tag) -> list[int]:
        layout = self._order + {1: "B", 2: "H", 4: "I", 8: "Q"}[_TYPE_SIZES.get(tag.type, 1)]
        return [number for (number,) in struct.iter_unpack(layout, self._value(tag))]

    def _comment(self, value: bytes) -> str:
        code, text = value[: len(_UNICODE)], value[len(_UNICODE) :]
        if code != _UNICODE:
            return undeclared_text(text).strip()
        first, second = text[::2].count(0), text[1::2].count(0)  # writers disagree on the byte order
        return _wide_text(
            text, self._utf16 if first == second else "utf-16-be" if first > second else "utf-16-le"
        )

    @property
    def _utf16(self) -> str:
        return "utf-16-le" if self._order == "<" else "utf-16-be"

    def _encoded(self, tag: _Tag, text: str) -> bytes:
        if tag.number == _USER_COMMENT:
            return _ASCII + text.encode() if text.isascii() else _UNICODE + text.encode(self._utf16)
        return (text + "\0").encode("utf-16-le" if tag.number in _WINDOWS_TAGS else "utf-8")


class Tiff(Exif):
    """A whole file, any of whose directories may hold a signature."""

    def rewrite(self, values: NewValues) -> list[Splice]:
        start, seen = self._first, {0}
        while start not in seen:
            if any(tag.number == _C2PA for tag in self._directory(start)):
                raise signed()
            seen.add(start)
            start = self._next(start)
        return super().rewrite(values)


def _wide_text(data: bytes, encoding: str) -> str:
    return data.decode(encoding, "ignore").partition("\0")[0].lstrip("\ufeff").strip()
