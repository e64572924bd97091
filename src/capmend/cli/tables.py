"""`capmend tables`"""

from pathlib import Path
from typing import Annotated

import typer

from capmend.cli.options import Device, Features, Images
from capmend.cli.train import RecipeChanges, Text, parse_settings

NAMES = "recall-gain, recall-1, recall-2, edit, recall-4 or recall-5."


def tables(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="With train, dev and test splits.")],
    names: Annotated[list[str], typer.Argument(metavar="TABLE...", help=NAMES)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For tables and checkpoints.")
    ],
    images: Images = None,
    features: Features = None,
    text: Text = None,
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="What every row starts from.")] = "tables",
    changes: RecipeChanges = None,
    device: Device = "auto",
) -> None:
    """Run the papers' experiments. After a stop, the same command goes on."""
    from capmend.formats import ReadOptions
    from capmend.support.machine import pick_device
    from capmend.training.experiments.running import run_tables
    from capmend.training.run import Run, process_group

    options = ReadOptions(images=images, find_images=features is None)
    settings = parse_settings(changes or [])
    run = Run(output / "run", pick_device(device))
    with process_group(run.device):
        written = run_tables(
            names,
            dataset,
            options,
            output,
            run,
            recipe=recipe,
            settings=settings,
            features=features,
            text=text,
        )
        if run.main:
            typer.echo(written)
