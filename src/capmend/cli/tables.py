"""`capmend tables`"""

from pathlib import Path
from typing import Annotated

import typer

from capmend.cli.options import Device, Features, Images
from capmend.cli.train import RecipeChanges, Text, parse_settings, require_paths
from capmend.errors import CapmendError

NAMES = "recall-headline, recall-gain, recall-1, recall-2, recall-4, recall-5, edit-gain or edit."


def tables(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="With train, dev and test splits.")],
    names: Annotated[list[str], typer.Argument(metavar="TABLE...", help=NAMES)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For tables and checkpoints.")
    ],
    images: Images = None,
    features: Features = None,
    text: Text = None,
    drafts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Another system's captions, as the editors' drafts.")
    ] = None,
    recipe: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE", help="What every row starts from. recall-paper and edit-paper are full size."
        ),
    ] = "tables",
    changes: RecipeChanges = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Train every row with N seeds.")] = 1,
    device: Device = "auto",
) -> None:
    """Run the papers' experiments. After a stop, the same command goes on."""
    settings = parse_settings(changes or [])
    require_paths(dataset, images, features, text, drafts)

    from capmend.formats import ReadOptions
    from capmend.support.machine import pick_device
    from capmend.training.experiments.running import Study
    from capmend.training.experiments.tables import TABLES
    from capmend.training.run import Run, process_group
    from capmend.training.text_corpus import TextCorpus
    from capmend.training.train import prepare

    if unknown := [name for name in names if name not in TABLES]:
        raise CapmendError(f"there is no table {unknown[0]!r}; choose from {', '.join(TABLES)}")
    corpus = None if text is None else TextCorpus(text)
    options = ReadOptions(images=images, find_images=features is None)
    run = Run(output / "run", pick_device(device))
    with process_group(run.device):
        inputs = prepare([dataset], options, recipe, settings, run, None, drafts, features, test=True)
        inputs.text = corpus
        for table in Study(inputs, recipe, settings, seeds).tables(names):
            if run.main:
                typer.echo(table + "\n")
