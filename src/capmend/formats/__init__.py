"""Caption files in and out. The writers load at first use, because scoring needs none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from capmend.formats.destination import OUTPUT_FORMATS, Destination, WriteReport
from capmend.formats.discovery import find_images
from capmend.formats.reading import read_captions, read_images
from capmend.formats.records import Dataset, ImageSource, Item, ReadOptions, Row

if TYPE_CHECKING:
    from capmend.formats.source import can_save, save_to_source, undo_write, why_not_in_place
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
    "can_save",
    "check_destination",
    "find_images",
    "read_captions",
    "read_images",
    "save_to_source",
    "undo_write",
    "why_not_in_place",
    "write_captions",
]


def __getattr__(name: str) -> Any:
    for module in ("writing", "source") if name in __all__ else ():
        if found := getattr(import_module(f"capmend.formats.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
