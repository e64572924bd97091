"""Caption files in and out. The writers are imported from `formats.writing`, as scoring needs none."""

from capmend.formats.destination import OUTPUT_FORMATS, Destination, WriteReport
from capmend.formats.discovery import find_images
from capmend.formats.reading import read_captions, read_images
from capmend.formats.records import Dataset, ImageSource, Item, ReadOptions, Row

__all__ = [
    "OUTPUT_FORMATS",
    "Dataset",
    "Destination",
    "ImageSource",
    "Item",
    "ReadOptions",
    "Row",
    "WriteReport",
    "find_images",
    "read_captions",
    "read_images",
]
