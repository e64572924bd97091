"""Metadata is containers within containers: a JPEG holds Photoshop resources, which hold IPTC's fields."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from capmend.errors import CapmendError
from capmend.formats.places import Splice

SIGNED = "C2PA"  # the name of an empty field that stands for Content Credentials


class FileBytes:
    """A file that is sliced like bytes, and read only where it is sliced."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))


Bytes = bytes | FileBytes


@dataclass(eq=False, slots=True)
class Field:
    name: str  # ExifTool's group and tag
    text: str
    at: Any = None  # its container's note of where it lies; None if it is still to be made
    raw: bytes = b""  # the text's bytes, where nothing says what their encoding is
    encoding: str = "cp1252"  # of those bytes, if they are not UTF-8


@dataclass(eq=False, slots=True)
class Block:
    container: "Opener"
    data: bytes
    at: Any = None


Part = Field | Block
NewValues = Mapping[Part, Any]  # text for a field, bytes for a block


class Container(Protocol):
    def parts(self) -> Iterator[Part]:
        """Only those that may hold a caption. A damaged container raises once it has given what it can."""

    def rewrite(self, values: NewValues) -> list[Splice]: ...


Opener = Callable[[bytes], Container]


def exactly(data: Bytes, start: int, size: int) -> bytes:
    if size < 0 or start + size > len(data):
        raise ValueError("a part reaches past the end")
    return data[start : start + size]


def undeclared_text(data: bytes) -> str:
    """The Metadata Working Group's rule for EXIF and IPTC text: UTF-8 if it is valid as that."""
    data = data.partition(b"\0")[0]
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def signed() -> CapmendError:
    return CapmendError("it has Content Credentials, whose signature any change would break")
