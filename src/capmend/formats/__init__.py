"""Caption files in and out."""

from capmend.formats.destination import OUTPUT_FORMATS, Destination, WriteReport
from capmend.formats.discovery import find_images
from capmend.formats.reading import read_captions, read_images
from capmend.formats.records import Dataset, ImageSource, Item, ReadOptions, Row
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
