"""`capmend caption`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from capmend.cli import options
from capmend.cli.groups import grouped
from capmend.cli.run_options import HouseRules, Loader, Reading, Scaling, Search, Writing


@grouped
def caption(
    paths: Annotated[
        list[Path], Argument(metavar="PATHS", help="Image files, pages, folders or a data set.")
    ],
    *,
    alt: Annotated[bool, Option("--alt", help="Write alt text, with the vision-language model.")] = False,
    long: Annotated[bool, Option("--long", help="Write a detailed paragraph.")] = False,
    tags: Annotated[bool, Option("--tags", help="Write a list of tags.")] = False,
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="Give the vision-language model your own instruction.")
    ] = None,
    redo: Annotated[
        bool,
        Option(
            "--redo",
            help="Write only the captions that are missing or flagged (refusals, placeholders and "
            "duplicates), and keep all others. `capmend undo` brings the old ones back.",
        ),
    ] = False,
    no_edit: Annotated[bool, Option("--no-edit", help="Keep the first draft, without mending it.")] = False,
    xmp_name: options.XmpName = None,
    writing: Writing,
    house: HouseRules,
    reading: Reading,
    loader: Loader,
    search: Search,
    scaling: Scaling,
) -> None:
    """Caption image files, folders or a data set.

    \b
    Examples:
      capmend caption photo.jpg
      capmend caption photos/ --long --to txt
      capmend caption photos/ --long --to txt --redo

    If a run stops, repeat the command, and it goes on from there.
    """
    from capmend.cli.running import execute
    from capmend.runs.tasks import Task

    styles = [name for name, given in (("alt", alt), ("long", long), ("tags", tags)) if given]
    if len(styles) + (prompt is not None) > 1:
        raise BadParameter("choose one of --alt, --long, --tags and --prompt")
    brief = {"style": styles[0]} if styles else {} if prompt is None else {"prompt": prompt}
    task = Task("caption", {"edit": not no_edit, "rules": house.rules(), **vars(search), **brief})
    execute(task, paths, reading, writing.destination(xmp_name), loader, scaling, redo=redo)
