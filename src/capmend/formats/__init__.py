"""Caption files in and out."""

from capmend.formats.discovery import find_images
from capmend.formats.reading import read_captions, read_images
from capmend.formats.records import Dataset, ImageSource, Item, ReadOptions, Row

__all__ = [
    "Dataset",
    "ImageSource",
    "Item",
    "ReadOptions",
    "Row",
    "find_images",
    "read_captions",
    "read_images",
]
