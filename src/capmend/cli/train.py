"""`capmend train`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from capmend.cli.options import CaptionColumn, Device, Features, Format, ImageColumn, Images
from capmend.errors import CapmendError
from capmend.support.messages import warn

RecipeChanges = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in captioner.model.kind=aoanet."),
]
Text = Annotated[
    Path | None, typer.Option(metavar="FILE|DIR", help="Captions without images, to learn from first.")
]


def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Caption files or folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model's folder.")],
    images: Images = None,
    recipe: Annotated[
        str,
        typer.Option(metavar="NAME|FILE", help="auto, tiny, starter, recall-paper, edit-paper, or a file."),
    ] = "auto",
    changes: RecipeChanges = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="ID|DIR", help="A Hugging Face image encoder, in place of SigLIP.")
    ] = None,
    start: Annotated[
        Path | None, typer.Option("--from", metavar="MODEL", help="Start from this model, or from 'starter'.")
    ] = None,
    drafts: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Another system's captions, for the editors to learn on."),
    ] = None,
    text: Text = None,
    features: Features = None,
    format: Format = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    device: Device = "auto",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different model in MODEL.")
    ] = False,
) -> None:
    """Train a model on captioned images. After a stop, the same command goes on."""
    settings = parse_settings(changes or []) | ({"vision.encoder": encoder} if encoder else {})
    require_paths(*datasets, images, drafts, text, features)

    from capmend.training.train import train as train_model

    trained = train_model(
        datasets,
        output,
        images=images,
        recipe=recipe,
        settings=settings,
        start=start,
        drafts=drafts,
        text=text,
        features=features,
        format=format,
        image_column=image_column,
        caption_column=caption_column,
        device=device,
        overwrite=overwrite,
    )
    if trained.problems:
        warn(f"{len(trained.problems)} inputs could not be read and were left out; see above.")
        raise typer.Exit(3)


def require_paths(*paths: Path | None) -> None:
    for path in paths:
        if path is not None and not path.exists():
            raise CapmendError(f"{path}: no such file or folder")


def parse_settings(changes: list[str]) -> dict[str, Any]:
    """A value is TOML, and text needs no quotes."""
    import tomllib

    settings = {}
    for change in changes:
        key, equals, value = map(str.strip, change.partition("="))
        if not equals:
            raise typer.BadParameter(f"{change!r} is not KEY=VALUE", param_hint="--set")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value
    return settings
