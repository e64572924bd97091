"""Caption files in and out. The writers load at first use, because scoring needs none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from capmend.formats.destination import OUTPUT_FORMATS, Destination, WriteReport
from capmend.formats.discovery import find_images
from capmend.formats.reading import read_captions, read_images
from capmend.formats.records import Dataset, ImageSource, Item, ReadOptions, Row

if TYPE_CHECKING:
    from capmend.formats.writing import already_captioned, check_destination, write_captions

__all__ = [
    "OUTPUT_FORMATS",
    "Dataset",
    "Destination",
    "ImageSource",
    "Item",
    "ReadOptions",
    "Row",
    "WriteReport",
    "already_captioned",
    "check_destination",
    "find_images",
    "read_captions",
    "read_images",
    "write_captions",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("capmend.formats.writing"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
