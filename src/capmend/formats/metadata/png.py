"""The chunks of a PNG."""

import struct
import zlib
from collections.abc import Iterator

from capmend.formats.limits import MAX_ROW
from capmend.formats.metadata.iptc import Iptc, PhotoshopResources
from capmend.formats.metadata.parts import (
    SIGNED,
    Block,
    Bytes,
    Field,
    NewValues,
    Opener,
    Part,
    exactly,
    undeclared_text,
)
from capmend.formats.metadata.tiff import Exif
from capmend.formats.metadata.xmp import Xmp
from capmend.formats.places import Splice

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_AFTER_HEADER = len(SIGNATURE) + 25  # IHDR is first, and of one size
_XMP = b"XML:com.adobe.xmp"
_NEW_XMP = _AFTER_HEADER, _AFTER_HEADER, b"iTXt", _XMP, b"\0\0"  # the place of a chunk that is to be made
_FIELDS = (b"Description", b"Comment", b"Title")
_PROFILE = b"Raw profile type "  # ImageMagick's way to store any block, in hexadecimal
_PROFILES: dict[bytes, Opener] = {
    b"exif": Exif,
    b"app1": Exif,
    b"xmp": Xmp,
    b"iptc": PhotoshopResources,
    b"8bim": PhotoshopResources,
}
_EXIF_HEADER = b"Exif\0\0"
_MAX_KEYWORD = 80
_HEX_LINE = 36  # bytes


def chunks(data: Bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's type, and where it starts and ends. The last may reach past a file that was cut short.

    Pixels come in thousands of equal chunks, one after another, so a run of those is given as one.
    """
    position, kind = len(SIGNATURE), b""
    while kind != b"IEND" and position + 8 <= len(data):
        header = data[position : position + 8]
        size, kind = struct.unpack(">I4s", header)
        last, step = position, size + 12
        leap = 1 << (len(data) // step).bit_length() if kind == b"IDAT" else 0
        while leap := leap // 2:
            last += leap * step * (data[last + leap * step : last + leap * step + 8] == header)
        yield kind, position, last + step
        position = last + step


class Png:
    def __init__(self, data: Bytes) -> None:
        self._data = data

    def parts(self) -> Iterator[Part]:
        for kind, start, end in chunks(self._data):
            if kind == b"caBX":
                yield Field(SIGNED, "")
            elif kind == b"eXIf":
                body = exactly(self._data, start + 8, end - start - 12)
                yield Block(Exif, body.removeprefix(_EXIF_HEADER), (start, end, kind, b"", b""))
            elif kind in (b"tEXt", b"zTXt", b"iTXt") and (part := self._text_part(kind, start, end)):
                yield part

    def _text_part(self, kind: bytes, start: int, end: int) -> Part | None:
        keyword = self._data[start + 8 : start + 8 + _MAX_KEYWORD].partition(b"\0")[0]
        container = (
            _PROFILES.get(keyword.removeprefix(_PROFILE).lower()) if keyword.startswith(_PROFILE) else None
        )
        if not (container or keyword == _XMP or keyword.title() in _FIELDS):
            return None
        body = exactly(self._data, start + 8, end - start - 12)[len(keyword) + 1 :]
        language = b"\0\0"
        if kind == b"iTXt":
            tag, translated_keyword, text = body[2:].split(b"\0", 2)
            language, body = b"%s\0%s\0" % (tag, translated_keyword), _inflated(text) if body[0] else text
        elif kind == b"zTXt":
            body = _inflated(body[1:])
        if container:
            _, _, digits = body[1:].split(b"\n", 2)  # after a name and a length
            block = bytes.fromhex("".join(digits.decode().split()))
            header = _EXIF_HEADER if block.startswith(_EXIF_HEADER) else b""
            if container is PhotoshopResources and not block.startswith(b"8BIM"):
                container = Iptc
            return Block(container, block.removeprefix(header), (start, end, kind, keyword, header))
        at = start, end, kind, keyword, language
        if keyword == _XMP:
            return Block(Xmp, body, at)
        return Field(f"PNG:{keyword.title().decode()}", undeclared_text(body).strip(), at)

    def rewrite(self, values: NewValues) -> list[Splice]:
        splices = []
        for part, value in values.items():
            start, end, kind, keyword, prefix = part.at or _NEW_XMP
            if keyword.startswith(_PROFILE):
                block = prefix + value
                lines = block.hex("\n", -_HEX_LINE).encode()
                text = b"\n%s\n%8d\n%s\n" % (keyword.removeprefix(_PROFILE), len(block), lines)
                chunk = b"zTXt%s\0\0%s" % (keyword, zlib.compress(text))
            elif not keyword:
                chunk = kind + value
            else:
                text = value.encode() if isinstance(value, str) else value
                plain = kind != b"iTXt" and text.isascii()
                chunk = (
                    b"tEXt%s\0%s" % (keyword, text)
                    if plain
                    else b"iTXt%s\0\0\0%s%s" % (keyword, prefix, text)
                )
            splices.append(
                Splice(start, end, (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
            )
        return splices


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    text = inflater.decompress(data, MAX_ROW)
    if not inflater.eof:
        raise ValueError("a text is cut short, or too long")
    return text
