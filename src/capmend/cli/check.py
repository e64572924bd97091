"""`capmend check`."""

from typing import Annotated

from typer import BadParameter, Option

from capmend.cli import options
from capmend.cli.groups import grouped
from capmend.cli.run_options import Loader, Reading, Scaling, Writing


@grouped
def check(
    captions: options.Captions,
    *,
    text_only: Annotated[
        bool,
        Option(
            "--text-only",
            help="Find only broken captions, such as refusals, loops and file names. "
            "This needs no model and no image.",
        ),
    ] = False,
    fail_above: Annotated[
        float | None,
        Option(
            metavar="N",
            min=0,
            max=100,
            help="End with status 4 if more than N claims in a hundred are doubted, "
            "or if an image has no caption. With --text-only, N counts broken captions.",
        ),
    ] = None,
    reading: Reading,
    writing: Writing,
    loader: Loader,
    scaling: Scaling,
) -> None:
    """Mark what is false or broken in captions, and change nothing.

    \b
    Examples:
      capmend check captions.csv --images photos/ -o checked.csv
      capmend check site/ --text-only --fail-above 0

    If a run stops, repeat the command, and it goes on from there.
    """
    from capmend.cli.running import execute
    from capmend.runs.tasks import Task

    if text_only and (loader.vlm or scaling.on_ray):
        raise BadParameter(
            "it runs no model, so it cannot go with --vlm or --engine ray", param_hint="--text-only"
        )
    task = Task("check", {"text_only": True} if text_only else {})
    execute(task, captions, reading, writing.destination(), loader, scaling, fail_above=fail_above)
