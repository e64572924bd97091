"""`capmend check`."""

from typing import Annotated

from typer import Option

from capmend.cli import options
from capmend.cli.groups import grouped
from capmend.cli.run_options import Loader, Reading, Scaling, Writing


@grouped
def check(
    captions: options.Captions,
    *,
    fail_above: Annotated[
        float | None,
        Option(
            metavar="N",
            min=0,
            max=100,
            help="End with status 4 if more than N claims in a hundred are doubted, "
            "or if an image has no caption.",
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

    If a run stops, repeat the command, and it goes on from there.
    """
    from capmend.cli.running import execute
    from capmend.runs.tasks import Task

    execute(
        Task("check", {}), captions, reading, writing.destination(), loader, scaling, fail_above=fail_above
    )
