"""`capmend undo`."""

from pathlib import Path
from typing import Annotated

import typer

from capmend.support.messages import visible, warn


def undo(
    path: Annotated[
        Path, typer.Argument(help="A file that capmend changed, or a folder with such files in or under it.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would change, and stop.")] = False,
) -> None:
    """Put back the captions that the latest run replaced. Repeat it to go further back."""
    from capmend.formats import undo as records

    report = records.undo(path, dry_run=dry_run)
    restored, removed = ("would restore", "would remove") if dry_run else ("restored", "removed")
    for verb, paths in ((restored, report.restored), (removed, report.removed)):
        for changed in paths:
            print(verb, visible(str(changed)))
    warn(
        *report.problems,
        f"{restored.capitalize()} {len(report.restored):,}, {removed} {len(report.removed):,}.",
    )
    if report.problems:
        raise typer.Exit(3)
