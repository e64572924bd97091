"""IPTC's Information Interchange Model, and the Photoshop resources that carry it."""

import struct
from collections.abc import Iterator

from capmend.errors import CapmendError
from capmend.formats.metadata.parts import Block, Field, NewValues, Part, exactly, undeclared_text
from capmend.formats.places import Splice

CAPTION = "IPTC:Caption-Abstract"
DIGEST = "Photoshop:IPTCDigest"  # of the IPTC block, as it was when XMP last agreed with it
MAX_CAPTION_BYTES = 2000  # IIM 4.2
_DATASETS = {  # by record and number: the name, and the most bytes
    (2, 120): (CAPTION, MAX_CAPTION_BYTES),
    (2, 105): ("IPTC:Headline", 256),
    (2, 5): ("IPTC:ObjectName", 64),
}
_MARKER = 0x1C
_EXTENDED = 0x8000  # in a length, says that it is the length of the length
_CHARACTER_SET, _UTF8 = (1, 90), b"\x1b%G"
_ENVELOPE, _APPLICATION = 1, 2
_IPTC_RESOURCE, _DIGEST_RESOURCE = 0x0404, 0x0425


class Iptc:
    alignment = 1

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._datasets: list[tuple[tuple[int, int], int, bytes]] = []  # number, start, value

    def parts(self) -> Iterator[Part]:
        data, position = self._data, 0
        while position < len(data) and data[position]:
            marker, record, number, size = struct.unpack_from(">BBBH", data, position)
            if marker != _MARKER:
                raise ValueError("IPTC is out of step")
            start = position + 5
            if size & _EXTENDED:
                width = size - _EXTENDED
                size, start = int.from_bytes(exactly(data, start, width)), start + width
            value = exactly(data, start, size)
            self._datasets.append(((record, number), position, value))
            if known := _DATASETS.get((record, number)):
                at = (record, number, position, start + size)
                yield Field(known[0], undeclared_text(value).strip(), at, value)
            position = start + size
        self._end = position

    def rewrite(self, values: NewValues) -> list[Splice]:
        encoding, splices = self._encoding_for(values)
        for part, text in values.items():
            record, number, start, end = part.at
            try:
                value = text.encode(encoding)[: _DATASETS[record, number][1]]
            except UnicodeEncodeError:
                raise CapmendError(
                    "its IPTC fields are in a character set that lacks the caption's"
                ) from None
            splices.append(
                Splice(
                    start, end, _dataset(record, number, value.decode(encoding, "ignore").encode(encoding))
                )
            )
        if self.alignment > 1:
            size = self._end + sum(splice.growth for splice in splices)
            splices.append(Splice(self._end, len(self._data), bytes(-size % self.alignment)))
        return splices

    def _encoding_for(self, values: NewValues) -> tuple[str, list[Splice]]:
        """UTF-8, declared if need be, unless that would change how the other fields read."""
        declared = next((value for number, _, value in self._datasets if number == _CHARACTER_SET), None)
        if declared is not None:
            return "utf-8" if declared == _UTF8 else "ascii", []
        if all(text.isascii() for text in values.values()):
            return "ascii", []
        changed = {part.at[2] for part in values}
        others = b" ".join(
            value.replace(b"\0", b"")
            for (record, _), start, value in self._datasets
            if record == _APPLICATION and start not in changed
        )
        if not others.isascii():
            code_page = next(part.encoding for part in values if isinstance(part, Field))
            return "utf-8" if undeclared_text(others).encode() == others else code_page, []
        start = next(start for number, start, _ in self._datasets if number > _CHARACTER_SET)
        has_envelope = self._datasets[0][0][0] == _ENVELOPE
        version = b"" if has_envelope else _dataset(_ENVELOPE, 0, b"\0\4")
        return "utf-8", [Splice(start, start, version + _dataset(*_CHARACTER_SET, _UTF8))]


class TiffIptc(Iptc):
    alignment = 4  # TIFF stores the block as 32-bit numbers


class PhotoshopResources:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def parts(self) -> Iterator[Part]:
        data, position = self._data, 0
        while position < len(data) and data[position]:
            signature, number, name_size = struct.unpack_from(">4sHB", data, position)
            start = position + 6 + (name_size + 2) // 2 * 2
            size = int.from_bytes(exactly(data, start, 4))
            value = exactly(data, start + 4, size)
            position = min(start + 4 + size + size % 2, len(data))
            if (signature, number) == (b"8BIM", _IPTC_RESOURCE):
                yield Block(Iptc, value, (start, position))
            elif (signature, number) == (b"8BIM", _DIGEST_RESOURCE):
                yield Field(DIGEST, value.hex(), (start, position))

    def rewrite(self, values: NewValues) -> list[Splice]:
        splices = []
        for part, value in values.items():
            data = bytes.fromhex(value) if isinstance(part, Field) else value
            start, end = part.at
            splices.append(Splice(start, end, len(data).to_bytes(4) + data + bytes(len(data) % 2)))
        return splices


def _dataset(record: int, number: int, value: bytes) -> bytes:
    return struct.pack(">BBBH", _MARKER, record, number, len(value)) + value
