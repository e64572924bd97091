"""The chunks of a WebP."""

import struct
from collections.abc import Iterator

from capmend.formats.metadata.parts import SIGNED, Block, Bytes, Field, NewValues, Part, exactly
from capmend.formats.metadata.tiff import Exif
from capmend.formats.metadata.xmp import Xmp
from capmend.formats.places import Splice

_FIRST_CHUNK, _FIRST_BODY = 12, 20
_HAS_XMP, _HAS_ALPHA = 0x04, 0x10
_SIDE = 0x3FFF  # 14 bits


class Webp:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._end = 8 + int.from_bytes(data[4:8], "little")

    def parts(self) -> Iterator[Part]:
        position = _FIRST_CHUNK
        while position < self._end:
            kind, size = struct.unpack("<4sI", exactly(self._data, position, 8))
            at = kind, position, position + 8 + size + size % 2
            if kind == b"EXIF":
                yield Block(Exif, exactly(self._data, position + 8, size).removeprefix(b"Exif\0\0"), at)
            elif kind == b"XMP ":
                yield Block(Xmp, exactly(self._data, position + 8, size), at)
            elif kind == b"C2PA":
                yield Field(SIGNED, "")
            position = at[2]
        if position != self._end or position > len(self._data):
            raise ValueError("its chunks do not add up")

    def rewrite(self, values: NewValues) -> list[Splice]:
        splices = []
        for part, value in values.items():
            kind, start, end = part.at or (b"XMP ", self._end, self._end)
            splices.append(Splice(start, end, _chunk(kind, value)))
            if part.at is None:
                splices.append(self._announce_xmp())
        size = self._end - 8 + sum(splice.growth for splice in splices)
        return [Splice(4, 8, size.to_bytes(4, "little")), *splices]

    def _announce_xmp(self) -> Splice:
        """Only the extended layout may have metadata. Its header repeats the picture's size."""
        body, flags = exactly(self._data, _FIRST_BODY, 10), _HAS_XMP
        first = self._data[_FIRST_CHUNK : _FIRST_CHUNK + 4]
        if first == b"VP8X":
            return Splice(_FIRST_BODY, _FIRST_BODY + 1, bytes([body[0] | flags]))
        if first == b"VP8L":
            bits = int.from_bytes(body[1:5], "little")
            last_column, last_row = bits & _SIDE, bits >> 14 & _SIDE
            flags |= _HAS_ALPHA * (bits >> 28 & 1)
        else:
            last_column, last_row = ((side & _SIDE) - 1 for side in struct.unpack("<HH", body[6:]))
        header = (
            flags.to_bytes(4, "little") + last_column.to_bytes(3, "little") + last_row.to_bytes(3, "little")
        )
        return Splice(_FIRST_CHUNK, _FIRST_CHUNK, _chunk(b"VP8X", header))


def _chunk(kind: bytes, body: bytes) -> bytes:
    return kind + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)
