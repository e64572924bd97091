"""Options that several commands share. Each defaults to None, but `Device`, which defaults to "auto"."""

from pathlib import Path
from typing import Annotated

import typer

Images = Annotated[
    Path | None,
    typer.Option("--images", metavar="DIR", help="Where the images are, if not beside the captions."),
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="The input's format, where it is ambiguous: txt, caption, xmp, imagefolder, csv, tsv, jsonl, "
        "json, flickr8k, karpathy, coco, coco-results, webdataset or parquet.",
    ),
]
ImageColumn = Annotated[
    str | None,
    typer.Option("--image-column", metavar="NAME", help="The column that names or holds the image."),
]
CaptionColumn = Annotated[
    str | None, typer.Option("--caption-column", metavar="NAME", help="The column that holds the caption.")
]
Split = Annotated[
    str | None,
    typer.Option("--split", metavar="NAME", help="Take only this split: train, dev (or val) or test."),
]
Model = Annotated[
    Path | None, typer.Option("--model", metavar="DIR", help="A model folder. Default: the starter model.")
]
Device = Annotated[str, typer.Option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Features = Annotated[
    Path | None, typer.Option("--features", metavar="STORE", help="Imported features, in place of images.")
]
