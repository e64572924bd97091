"""The segments of a JPEG that come before its pixels."""

import struct
from collections.abc import Iterator

from capmend.errors import CapmendError
from capmend.formats.metadata.iptc import PhotoshopResources
from capmend.formats.metadata.parts import (
    SIGNED,
    Block,
    Bytes,
    Field,
    NewValues,
    Part,
    exactly,
    undeclared_text,
)
from capmend.formats.metadata.tiff import Exif
from capmend.formats.metadata.xmp import Xmp
from capmend.formats.places import Splice

SIGNATURE = b"\xff\xd8\xff"
_FILL, _APP0, _APP1, _APP2, _APP11, _APP13, _COMMENT = 0xFF, 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xFE
_PIXELS_OR_END = (0xDA, 0xD9)
_EXIF, _XMP, _PHOTOSHOP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_MAX_SEGMENT = 0xFFFF - 2
_PICTURE_LIST = 0xB002  # CIPA DC-007, the Multi-Picture Format


class Jpeg:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._pictures: int | None = None  # where the index of further pictures starts
        self._room_for_xmp = 2  # after JFIF and EXIF, which must come first

    def parts(self) -> Iterator[Part]:
        resources = []
        for marker, start, end in self._segments():
            head = self._data[start + 4 : min(end, start + 64)]
            is_exif = marker == _APP1 and head.startswith(_EXIF[:-1])
            if (is_exif or marker == _APP0) and self._pictures is None:
                self._room_for_xmp = end
            if is_exif:
                yield Block(Exif, self._data[start + 4 + len(_EXIF) : end], (marker, _EXIF, [(start, end)]))
            elif marker == _APP1 and head.startswith(_XMP):
                yield Block(Xmp, self._data[start + 4 + len(_XMP) : end], (marker, _XMP, [(start, end)]))
            elif marker == _APP13 and head.startswith(_PHOTOSHOP):
                resources.append((start, end))
            elif marker == _COMMENT:
                text = undeclared_text(self._data[start + 4 : end]).strip()
                yield Field("File:Comment", text, (marker, b"", [(start, end)]))
            elif marker == _APP2 and head.startswith(b"MPF\0"):
                self._pictures = start + 8
            elif marker == _APP11 and b"c2pa" in head:
                yield Field(SIGNED, "")
        if resources:
            joined = b"".join(self._data[start + 4 + len(_PHOTOSHOP) : end] for start, end in resources)
            yield Block(PhotoshopResources, joined, (_APP13, _PHOTOSHOP, resources))

    def rewrite(self, values: NewValues) -> list[Splice]:
        splices = []
        for part, value in values.items():
            marker, header, spans = part.at or (_APP1, _XMP, [(self._room_for_xmp,) * 2])
            data, room = value.encode() if isinstance(value, str) else value, _MAX_SEGMENT - len(header)
            if len(data) > room and marker != _APP13:  # the one kind that may go on in another segment
                raise CapmendError("its metadata would outgrow the 64 KB that a JPEG segment holds")
            pieces = [header + data[start : start + room] for start in range(0, len(data), room)]
            new = b"".join(struct.pack(">BBH", _FILL, marker, len(piece) + 2) + piece for piece in pieces)
            splices += [Splice(start, end, b"" if index else new) for index, (start, end) in enumerate(spans)]
        return splices + (list(self._moved_pictures(self._pictures, splices)) if self._pictures else [])

    def _segments(self) -> Iterator[tuple[int, int, int]]:
        position, padding = 2, 0
        while True:
            fill, marker, size = struct.unpack(">BBH", exactly(self._data, position, 4))
            if fill != _FILL or marker == _FILL:  # padding, which decoders pass over too
                position, padding = position + 1, padding + 1
                if padding > _MAX_SEGMENT:
                    raise ValueError("its segments are out of step")
            elif marker in _PIXELS_OR_END:
                return
            elif size < 2 or position + 2 + size > len(self._data):
                raise ValueError("a segment has an impossible length")
            else:
                yield marker, position, position + 2 + size
                position += 2 + size

    def _moved_pictures(self, base: int, splices: list[Splice]) -> Iterator[Splice]:
        """Previews, gain maps and stereo pairs are found by their distance from their index."""
        order = "<" if self._data[base : base + 2] == b"II" else ">"

        def read(layout: str, position: int) -> tuple[int, ...]:
            return struct.unpack(
                order + layout, exactly(self._data, position, struct.calcsize(order + layout))
            )

        growth = sum(splice.growth for splice in splices)
        shift = sum(splice.growth for splice in splices if splice.start > base)
        directory = base + read("I", base + 4)[0]
        for index in range(read("H", directory)[0]):
            tag, _, length, start = read("HHII", directory + 2 + 12 * index)
            for position in (
                range(base + start + 4, base + start + length, 16) if tag == _PICTURE_LIST else ()
            ):
                size, offset = read("II", position)
                entry = (size, offset + shift) if offset else (size and size + growth, 0)
                yield Splice(position, position + 8, struct.pack(order + "II", *entry))
