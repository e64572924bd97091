"""HEIC and AVIF (ISO/IEC 23008-12): boxes, and a table of items of which EXIF and XMP are two.

Changed items go into a new data box behind the table, and the offsets of all the others move along.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from capmend.errors import CapmendError
from capmend.formats.metadata.parts import Block, Bytes, NewValues, Part, exactly
from capmend.formats.metadata.tiff import Exif
from capmend.formats.metadata.xmp import Xmp
from capmend.formats.places import Splice, spliced

_XMP_TYPE = b"application/rdf+xml"
_IN_FILE, _IN_TABLE = 0, 1  # how an item's offsets count
_PLAIN_BOXES = {b"ftyp", b"meta", b"mdat", b"free", b"skip"}  # others may hold offsets, or a signature
_VERSION = 4  # the bytes of a box's version and flags
_FIRST_TYPED_VERSION = 2  # of an item's description
_MAX_ITEM = 0xFFFF


class Box(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int


def boxes(data: Bytes, position: int, end: int) -> Iterator[Box]:
    while position + 8 <= end:
        size, kind = struct.unpack(">I4s", exactly(data, position, 8))
        body = position + 8
        if size == 1:
            size, body = int.from_bytes(exactly(data, body, 8)), body + 8
        stop = position + size if size else end
        if not body <= stop <= end:
            raise ValueError("a box has an impossible length")
        yield Box(kind, position, body, stop)
        position = stop


class _Numbers:
    """Reads a box's numbers one after another."""

    def __init__(self, data: bytes, box: Box) -> None:
        self._data, self.position = data, box.body
        self.version = self.take(_VERSION) >> 24

    def take(self, size: int) -> int:
        self.position += size
        return int.from_bytes(exactly(self._data, self.position - size, size))


@dataclass
class _Location:
    method: int
    reference: int
    base: int
    extents: list[tuple[int, int, int]]  # index, offset, length


class Heif:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._items: dict[int, bytes] = {}

    def parts(self) -> Iterator[Part]:
        meta = next((box for box in boxes(self._data, 0, len(self._data)) if box.kind == b"meta"), None)
        if meta is None:
            return
        self._meta, self._table = meta, self._data[meta.body : meta.end]
        self._boxes = {box.kind: box for box in boxes(self._table, _VERSION, len(self._table))}
        primary = _Numbers(self._table, self._boxes[b"pitm"])
        self._primary = primary.take(4 if primary.version else 2)
        self._locations = self._read_locations()
        self._items = dict(self._read_items())
        described = self._described()
        for item, kind in self._items.items():
            if kind not in (b"Exif", _XMP_TYPE) or self._primary not in described.get(item, [self._primary]):
                continue  # a depth map has metadata too
            data = b"".join(exactly(self._data, start, size) for start, size in self._spans(item))
            header = 4 + int.from_bytes(data[:4]) if kind == b"Exif" else 0
            yield Block(Exif if kind == b"Exif" else Xmp, data[header:], (item, data[:header]))

    def rewrite(self, values: NewValues) -> list[Splice]:
        if others := {box.kind for box in boxes(self._data, 0, len(self._data))} - _PLAIN_BOXES:
            raise CapmendError(
                f"it holds a video, a signature or its maker's data ({min(others).decode('latin-1')})"
            )
        if not self._items:
            raise ValueError("it has no items")
        meta, contents = self._meta, {}
        outside: list[Splice] = []
        inside: list[Splice] = []
        for part, value in values.items():
            item, header = part.at or (self._free_id(), b"")
            contents[item] = header + value
            if part.at is None:
                inside += self._announce_xmp(item)
            for start, size in self._spans(item) if part.at else ():  # the old caption does not linger
                if meta.start <= start < meta.end:
                    inside.append(Splice(start - meta.body, start - meta.body + size, bytes(size)))
                else:
                    outside.append(Splice(start, start + size, bytes(size)))
        data_box = _box(b"mdat", b"".join(contents.values()))

        def table(size: int) -> bytes:
            """Where items lie depends on the size of the table that says so, but not the reverse."""
            located = self._write_locations(contents, meta.start + size, len(data_box))
            old = self._boxes[b"iloc"]
            return _box(b"meta", spliced(self._table, [*inside, Splice(old.start, old.end, located)]))

        return [*outside, Splice(meta.start, meta.end, table(len(table(meta.end - meta.start))) + data_box)]

    def _read_items(self) -> Iterator[tuple[int, bytes]]:
        """Each item's id, with its type or its media type."""
        listing = _Numbers(self._table, self._boxes[b"iinf"])
        listing.take(4 if listing.version else 2)
        for box in boxes(self._table, listing.position, self._boxes[b"iinf"].end):
            entry = _Numbers(self._table, box)
            item = entry.take(4 if entry.version > _FIRST_TYPED_VERSION else 2)
            kind, rest = struct.unpack_from("2x4s", self._table, entry.position)[0], entry.position + 6
            yield item, self._table[rest : box.end].split(b"\0")[1] if kind == b"mime" else kind

    def _described(self) -> dict[int, list[int]]:
        """For each item of metadata, the images that it is about."""
        if not (references := self._boxes.get(b"iref")):
            return {}
        width = "I" if _Numbers(self._table, references).version else "H"
        described: dict[int, list[int]] = {}
        for box in boxes(self._table, references.body + _VERSION, references.end):
            if box.kind == b"cdsc":
                count = struct.unpack_from(f">{width}H", self._table, box.body)[1]
                item, _, *images = struct.unpack_from(f">{width}H{count}{width}", self._table, box.body)
                described.setdefault(item, []).extend(images)
        return described

    def _read_locations(self) -> dict[int, _Location]:
        numbers = _Numbers(self._table, self._boxes[b"iloc"])
        self._version = numbers.version
        offset, length = divmod(numbers.take(1), 16)
        base, index = divmod(numbers.take(1), 16)
        self._sizes = offset, length, base, index if self._version else 0
        self._id_size = 4 if self._version > 1 else 2
        if not length:
            raise ValueError("its items have no lengths")
        locations = {}
        for _ in range(numbers.take(self._id_size)):
            item, method = numbers.take(self._id_size), numbers.take(2 if self._version else 0)
            location = locations[item] = _Location(method, numbers.take(2), numbers.take(base), [])
            for _ in range(numbers.take(2)):
                location.extents.append(
                    (numbers.take(self._sizes[3]), numbers.take(offset), numbers.take(length))
                )
        return locations

    def _write_locations(self, contents: dict[int, bytes], table_end: int, data_size: int) -> bytes:
        offset_size, length_size, base_size, index_size = self._sizes
        offset_size, length_size = max(offset_size, base_size, 4), max(length_size, 4)
        shift, position = table_end + data_size - self._meta.end, table_end + 8
        locations = dict(self._locations)
        for item, content in contents.items():
            locations[item] = _Location(_IN_FILE, 0, 0, [(0, position, len(content))])
            position += len(content)
        body = bytes([self._version, 0, 0, 0, offset_size << 4 | length_size, index_size])
        body += len(locations).to_bytes(self._id_size)
        for item, location in locations.items():
            moves = item not in contents and (location.method, location.reference) == (_IN_FILE, 0)
            body += item.to_bytes(self._id_size) + location.method.to_bytes(2 if self._version else 0)
            body += struct.pack(">HH", location.reference, len(location.extents))
            for index, offset, length in location.extents:
                offset += location.base
                if moves and self._meta.start <= offset < self._meta.end:
                    raise ValueError("an item lies within the table of items")
                offset += shift if moves and offset >= self._meta.end else 0
                body += (
                    index.to_bytes(index_size) + offset.to_bytes(offset_size) + length.to_bytes(length_size)
                )
        return _box(b"iloc", body)

    def _spans(self, item: int) -> list[tuple[int, int]]:
        location = self._locations[item]
        if location.reference or location.method not in (_IN_FILE, _IN_TABLE):
            raise ValueError("its metadata lies elsewhere")
        origin = self._meta.body + self._boxes[b"idat"].body if location.method == _IN_TABLE else 0
        return [(origin + location.base + offset, length) for _, offset, length in location.extents]

    def _free_id(self) -> int:
        """Items and groups of items share their ids."""
        ids = [*self._items, *self._locations]
        if groups := self._boxes.get(b"grpl"):
            ids += [_Numbers(self._table, box).take(4) for box in boxes(self._table, groups.body, groups.end)]
        if max(ids) >= _MAX_ITEM:
            raise CapmendError("it has no room for another item")
        return max(ids) + 1

    def _announce_xmp(self, item: int) -> list[Splice]:
        listing, references = self._boxes[b"iinf"], self._boxes.get(b"iref")
        old = self._table[listing.body : listing.end]
        width = 4 if old[0] else 2
        entry = _box(
            b"infe", struct.pack(">B3xHH", _FIRST_TYPED_VERSION, item, 0) + b"mime\0" + _XMP_TYPE + b"\0"
        )
        count = (int.from_bytes(old[_VERSION : _VERSION + width]) + 1).to_bytes(width)
        items = _box(b"iinf", old[:_VERSION] + count + old[_VERSION + width :] + entry)
        old = self._table[references.body : references.end] if references else bytes(_VERSION)
        link = _box(b"cdsc", struct.pack(">IHI" if old[0] else ">HHH", item, 1, self._primary))
        start, end = (references.start, references.end) if references else (listing.end, listing.end)
        return [Splice(listing.start, listing.end, items), Splice(start, end, _box(b"iref", old + link))]


class JpegXl:
    """The same boxes with no table. It is only read, and boxes that are compressed are passed over."""

    def __init__(self, data: Bytes) -> None:
        self._data = data

    def parts(self) -> Iterator[Part]:
        for box in boxes(self._data, 0, len(self._data)):
            if box.kind == b"xml ":
                yield Block(Xmp, self._data[box.body : box.end])
            elif box.kind == b"Exif":
                header = 4 + int.from_bytes(self._data[box.body : box.body + 4])
                yield Block(Exif, self._data[box.body + header : box.end])

    def rewrite(self, values: NewValues) -> list[Splice]:
        raise CapmendError("capmend does not write into JPEG XL files")


def _box(kind: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + kind + body
