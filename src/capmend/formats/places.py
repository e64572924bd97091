"""Where a caption lives, and what a format must do for it to be changed there."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol


class Splice(NamedTuple):
    """`new` takes the place of the bytes from `start` up to `end`."""

    start: int
    end: int
    new: bytes

    @property
    def growth(self) -> int:
        return len(self.new) - (self.end - self.start)


class CaptionHolder(Protocol):
    """One file's bytes, seen as captions that each have a key. Keys stay the same when captions change.

    Both methods raise `CapmendError` where they cannot be sure of doing no harm.
    """

    def caption(self, key: Any) -> str | None: ...

    def splices(self, captions: Mapping[Any, str]) -> list[Splice]: ...


class Place(NamedTuple):
    """One caption's place in one file. Picklable."""

    path: Path
    kind: str  # of sidecar, or "embedded", "page" or "table"
    holder: Callable[[bytes], CaptionHolder]
    key: Any = None
    # The caption as it was read, and then each that was written here. Any other is someone's later work.
    # Empty for a place that was not read.
    held: Sequence[str | None] = ()
    line: int | None = None  # in a page


def in_order(splices: Iterable[Splice]) -> list[Splice]:
    return sorted(splices, key=lambda splice: splice[:2])


def spliced(data: bytes, splices: Iterable[Splice]) -> bytes:
    pieces, position = [], 0
    for start, end, new in in_order(splices):
        if not position <= start <= end <= len(data):
            raise ValueError("its parts overlap")
        pieces += [data[position:start], new]
        position = end
    return b"".join([*pieces, data[position:]])


def inverse(data: bytes, splices: Iterable[Splice]) -> list[Splice]:
    """The splices that turn `spliced(data, splices)` back into `data`."""
    back, shift = [], 0
    for splice in in_order(splices):
        start = splice.start + shift
        back.append(Splice(start, start + len(splice.new), data[splice.start : splice.end]))
        shift += splice.growth
    return back


def same_words(one: str | None, other: str | None) -> bool:
    """Formats differ in the spaces and line breaks that they can hold."""
    return (one or "").split() == (other or "").split()


def one_line(caption: str) -> str:
    return " ".join(filter(None, map(str.strip, caption.splitlines())))
