"""Options that several commands share. Each defaults to None, but `Device`, which defaults to "auto"."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Captions = Annotated[
    list[Path],
    Argument(metavar="CAPTIONS", help="Caption files, pages, photos, or folders of these."),
]
Images = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where the images are, if not beside the captions."),
]
Format = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The input's format, where it is ambiguous: photos, txt, caption, lines (sidecars with one "
        "caption a line), xmp, takeout, embedded, pages, html, markdown, imagefolder, csv, tsv, xlsx, jsonl, "
        "json, flickr8k, karpathy, coco, webdataset, parquet or images.",
    ),
]
ImageColumn = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The column that names or holds the image, or a path such as images.0.",
    ),
]
CaptionColumn = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The column that holds the caption, or a path such as meta.alt.",
    ),
]
Rows = Annotated[
    str | None,
    Option(metavar="PATH", help="Where the rows lie in JSON, such as data.items; or a sheet's name."),
]
Exclude = Annotated[
    list[str] | None,
    Option(
        metavar="PATTERN",
        help="Leave out the files and folders that match, such as drafts or '*.gif'. Repeatable.",
    ),
]
XmpName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How to name XMP sidecars: photo.jpg.xmp (digiKam, darktable) or photo.xmp (Adobe).",
    ),
]
Split = Annotated[
    str | None,
    Option(metavar="NAME", help="Take only this split: train, dev (or val) or test."),
]
Model = Annotated[Path | None, Option(metavar="DIR", help="A model folder. Default: the starter model.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Features = Annotated[Path | None, Option(metavar="STORE", help="Imported features, in place of images.")]
