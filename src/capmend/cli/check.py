"""`capmend check`."""

from typing import Annotated

import typer

from capmend.cli import options, run_options
from capmend.cli.run_options import EngineName


def check(
    captions: options.Captions,
    images: options.Images = None,
    output: run_options.Out = None,
    to: run_options.To = None,
    overwrite: run_options.Overwrite = False,
    dry_run: run_options.DryRun = False,
    fail_above: Annotated[
        float | None,
        typer.Option(
            "--fail-above",
            metavar="N",
            min=0,
            max=100,
            help="End with status 4 if more than N claims in a hundred are doubted, "
            "or a page's image has no alt text.",
        ),
    ] = None,
    models: run_options.Models = None,
    split: options.Split = None,
    format: options.Format = None,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    rows: options.Rows = None,
    exclude: options.Exclude = None,
    device: options.Device = "auto",
    encoder: run_options.Encoder = None,
    exact: run_options.Exact = False,
    features: options.Features = None,
    vlm: run_options.Vlm = None,
    quick: run_options.Quick = False,
    engine: run_options.Engine = EngineName.local,
    workers: run_options.Workers = None,
) -> None:
    """Mark the phrases of captions that are false of their images. Changes nothing.

    A run that was stopped goes on when the same command is repeated.
    """
    from capmend.cli.running import Loader, execute
    from capmend.formats import Destination, ReadOptions
    from capmend.runs.tasks import Task

    reading = ReadOptions(
        images, format, image_column, caption_column, features is None, rows, tuple(exclude or ())
    )
    execute(
        Task("check", {}),
        captions,
        reading,
        Destination(output, to, overwrite, dry_run),
        Loader(models, device, encoder, exact, features, vlm, quick),
        split=split,
        ray=engine is EngineName.ray,
        workers=workers,
        fail_above=fail_above,
    )
