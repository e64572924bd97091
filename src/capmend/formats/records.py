"""The shape that every caption format is read into."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

SplitName = Literal["train", "dev", "test"]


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

    def items(self) -> list[Item]:
        """Rows grouped by image, in order of first appearance."""
        grouped: dict[str, Item] = {}
        for row in self.rows:
            item = grouped.setdefault(
                row.file_name, Item(row.file_name, [], row.image, row.image_id, row.split)
            )
            if row.caption is not None:
                item.captions.append(row.caption)
        return list(grouped.values())
