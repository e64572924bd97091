"""`capmend caption`."""

from pathlib import Path
from typing import Annotated

import typer

from capmend.cli import options, run_options
from capmend.cli.run_options import EngineName


def caption(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Image files, pages, folders or a data set.")
    ],
    output: run_options.Out = None,
    to: run_options.To = None,
    xmp_name: options.XmpName = None,
    overwrite: run_options.Overwrite = False,
    dry_run: run_options.DryRun = False,
    models: run_options.Models = None,
    no_edit: Annotated[bool, typer.Option("--no-edit", help="Stop at the draft.")] = False,
    alt: Annotated[
        bool, typer.Option("--alt", help="Alt text by the vision-language model, for every image.")
    ] = False,
    long: Annotated[bool, typer.Option("--long", help="A detailed paragraph.")] = False,
    tags: Annotated[bool, typer.Option("--tags", help="A list of tags.")] = False,
    prompt: Annotated[
        str | None,
        typer.Option("--prompt", metavar="TEXT", help="Your own instruction to the vision-language model."),
    ] = None,
    ban: run_options.Ban = None,
    require: run_options.Require = None,
    prefix: run_options.Prefix = "",
    max_chars: run_options.MaxChars = None,
    neutral: run_options.Neutral = False,
    n_best: run_options.NBest = 1,
    beam: run_options.Beam = None,
    split: options.Split = None,
    images: options.Images = None,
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
    """Caption image files, folders or a data set.

    A run that was stopped goes on when the same command is repeated.
    """
    from capmend.cli.running import Loader, execute
    from capmend.formats import Destination, ReadOptions
    from capmend.runs.tasks import Task

    styles = [name for name, given in (("alt", alt), ("long", long), ("tags", tags)) if given]
    if len(styles) + (prompt is not None) > 1:
        raise typer.BadParameter("choose one of --alt, --long, --tags and --prompt")
    brief = {"style": styles[0]} if styles else {} if prompt is None else {"prompt": prompt}
    loader = Loader(models, device, encoder, exact, features, vlm, quick)
    rules = run_options.house_rules(ban, require, prefix, max_chars, neutral)
    reading = ReadOptions(
        images, format, image_column, caption_column, features is None, rows, tuple(exclude or ())
    )
    destination = Destination(output, to, overwrite, dry_run, xmp_name)
    execute(
        Task("caption", {"edit": not no_edit, "rules": rules, "n_best": n_best, "beam": beam} | brief),
        paths,
        reading,
        destination,
        loader,
        split=split,
        ray=engine is EngineName.ray,
        workers=workers,
    )
