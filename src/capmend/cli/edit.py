"""`capmend edit`."""

from enum import StrEnum
from typing import Annotated

import typer

from capmend.cli import options, run_options
from capmend.cli.run_options import EngineName


class Mode(StrEnum):
    careful = "careful"
    rewrite = "rewrite"


def edit(
    captions: options.Captions,
    images: options.Images = None,
    output: run_options.Out = None,
    to: run_options.To = None,
    xmp_name: options.XmpName = None,
    overwrite: run_options.Overwrite = False,
    dry_run: run_options.DryRun = False,
    models: run_options.Models = None,
    mode: Annotated[
        Mode,
        typer.Option(
            "--mode",
            case_sensitive=False,
            help="careful repairs only what is doubted; rewrite, the best caption.",
        ),
    ] = Mode.careful,
    confidence: Annotated[
        float | None,
        typer.Option(
            "--confidence",
            metavar="P",
            min=0,
            max=1,
            help="The doubt from which a claim is repaired. Lower fixes more, with more false alarms.",
        ),
    ] = None,
    passes: Annotated[
        int,
        typer.Option("--passes", metavar="N", min=1, help="Rewrite up to N times, or until nothing changes."),
    ] = 1,
    taught_words: Annotated[
        bool,
        typer.Option("--taught-words", help="Also put in the names and words that `memory add` taught."),
    ] = False,
    ban: run_options.Ban = None,
    require: run_options.Require = None,
    prefix: run_options.Prefix = "",
    max_chars: run_options.MaxChars = None,
    neutral: run_options.Neutral = False,
    n_best: run_options.NBest = 1,
    beam: run_options.Beam = None,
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
    """Mend existing captions: fix what is wrong, and leave the rest alone.

    A run that was stopped goes on when the same command is repeated.
    """
    from capmend.cli.running import Loader, execute
    from capmend.formats import Destination, ReadOptions
    from capmend.runs.tasks import Task

    if vlm and mode is Mode.rewrite:
        raise typer.BadParameter("--mode rewrite uses no vision-language model", param_hint="--vlm")
    loader = Loader(models, device, encoder, exact, features, vlm, quick or mode is Mode.rewrite)
    rules = run_options.house_rules(ban, require, prefix, max_chars, neutral)
    manner = {"mode": mode.value, "confidence": confidence, "passes": passes}
    if taught_words:  # only then, as the options identify a stopped run
        manner["taught_words"] = True
    reading = ReadOptions(
        images, format, image_column, caption_column, features is None, rows, tuple(exclude or ())
    )
    execute(
        Task("edit", {**manner, "rules": rules, "n_best": n_best, "beam": beam}),
        captions,
        reading,
        Destination(output, to, overwrite, dry_run, xmp_name),
        loader,
        split=split,
        ray=engine is EngineName.ray,
        workers=workers,
    )
