"""The shape that every caption format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from capmend.errors import CapmendError
from capmend.formats.places import Place

SplitName = Literal["train", "dev", "test"]
NAMED = 5  # names in a line that counts more
UNFOLLOWED = "images that could not be followed"  # starts a note

_SPLITS: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def counted(what: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return f"{what} ({len(names):,}): {', '.join(names[:NAMED])}{more}"


def split_name(text: object) -> SplitName | None:
    """The split that `text` names, in any of its usual spellings."""
    return _SPLITS.get(text.strip().lower()) if isinstance(text, str) else None


@dataclass(frozen=True)
class ReadOptions:
    images: Path | None = None  # where the images are, if not beside the captions
    format: str | None = None
    image_column: str | None = None
    caption_column: str | None = None
    find_images: bool = True
    rows: str | None = None  # the path to the rows in JSON, or a workbook's sheet
    exclude: tuple[str, ...] = ()  # patterns for the files and folders to leave out
    ignore: frozenset[Path] = frozenset()  # files, under a folder's real path, to pass over without a word


class ImageSource(Protocol):
    """Where an image's encoded bytes lie: a `Path`, an archive member, a Parquet cell. Picklable."""

    def read_bytes(self) -> bytes: ...


@dataclass(slots=True)
class Row:
    """One caption of one image. `caption` is None for an image that has none."""

    file_name: str
    caption: str | None
    image: ImageSource | None = None  # None when the image was not found
    image_id: int | str | None = None
    split: SplitName | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # columns that capmend does not know
    outside: bool = False  # a caption file led out of its own folder to this image: write nothing there
    places: tuple[Place, ...] = field(default=(), compare=False, repr=False)  # where it can be changed
    unread: bool = False  # it has a sidecar that could not be read, so it may well have a caption

    @property
    def where(self) -> str:
        """What to call the row in a message: `page.html:12`, or else the image's name."""
        place = self.places[0] if self.places else None
        return f"{place.path}:{place.line}" if place and place.line else self.file_name


@dataclass(slots=True)
class Item:
    """One image with all of its captions."""

    file_name: str
    captions: list[str]
    image: ImageSource | None
    image_id: int | str | None
    split: SplitName | None


@dataclass
class Dataset:
    """A caption file or folder as it was understood, with its rows in input order."""

    path: Path
    format: str
    rows: list[Row]
    problems: list[str] = field(default_factory=list)  # one line for each row or file that was passed over
    notes: list[str] = field(default_factory=list)  # what was left out, split or doubtful
    caption_column: str | None = None
    caption_file: Path | None = None  # the one file that the captions came from, if it was one
    locations: dict[str, str] = field(default_factory=dict)  # file_name -> path, where a format has both
    columns: list[str] = field(default_factory=list)  # of a table, in order
    image_column: str | None = None
    understood: list[str] = field(default_factory=list)  # which file and which columns were read
    left_alone: list[Path] = field(default_factory=list)  # images that pages show, with no alt text to check
    options: ReadOptions = ReadOptions()  # with which it was read
    seen: dict[object, Any] = field(default_factory=dict)  # what `already_captioned` found in the destination

    @property
    def root(self) -> Path:
        """The folder that was read, or that holds the file that was read."""
        return self.path if self.path.is_dir() else self.path.parent

    def select(self, split: str | None) -> "Dataset":
        """The rows of one split, or all of them for None."""
        if split is None:
            return self
        wanted = split_name(split)
        if wanted is None:
            raise CapmendError(f"unknown split {split!r}: use train, dev (or val) or test")
        rows = [row for row in self.rows if row.split == wanted]
        if not rows:
            present = ", ".join(sorted({row.split for row in self.rows if row.split})) or "none"
            raise CapmendError(f"{self.path} has no {split} split (its splits: {present})")
        return replace(self, rows=rows)

    def items(self) -> list[Item]:
        """Rows grouped by image, in order of first appearance."""
        grouped: dict[str, Item] = {}
        for row in self.rows:
            item = grouped.get(row.file_name)
            if item is None:
                item = grouped[row.file_name] = Item(row.file_name, [], row.image, row.image_id, row.split)
            if row.caption is not None:
                item.captions.append(row.caption)
        return list(grouped.values())
