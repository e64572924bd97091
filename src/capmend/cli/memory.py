"""`capmend memory`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capmend.cli.groups import GroupedCommand, grouped
from capmend.cli.options import Device, Features
from capmend.cli.run_options import Encoder, Reading
from capmend.support.messages import plural, visible, warn

if TYPE_CHECKING:
    from capmend.teaching.lessons import Lesson

MOST_TOLD = 8  # words that were learnt, and words that were not; together about a screenful

app = typer.Typer(
    help="Teach a model by example, with no training.", no_args_is_help=True, rich_markup_mode=None
)

Folder = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
Names = Annotated[
    list[str] | None,
    typer.Option("--name", metavar="NAME[=OLD]", help="A name for one individual, as in Rex or Rex=dog."),
]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind", metavar="WORD[=OLD]", help="A word for things like these; with =OLD, for every OLD."
    ),
]


@app.command(cls=GroupedCommand)
@grouped
def add(
    model: Folder,
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="Captioned images, in any format.")],
    *,
    names: Names = None,
    kinds: Kinds = None,
    counter_to: Annotated[
        list[str] | None,
        typer.Option("--not", metavar="WORD", help="These images are counter-examples to a taught word."),
    ] = None,
    device: Device = "auto",
    encoder: Encoder = None,
    features: Features = None,
    reading: Reading,
) -> None:
    """Add captioned images to what MODEL recalls. A MODEL that does not exist is made from the starter.

    With --name, --kind or --not, the images need no captions.
    """
    from capmend.formats import read_captions

    found = read_captions(dataset, reading.read_options(features is None)).select(reading.split)

    from capmend.pipeline import teach

    items, source = found.items(), str(dataset.resolve())
    report = teach.add(
        model,
        items,
        source=source,
        names=names or (),
        kinds=kinds or (),
        counter_to=counter_to or (),
        device=device,
        encoder=encoder,
        features=features,
        progress=True,
    )
    if (bare := sum(not item.captions for item in items)) and not (names or kinds or counter_to):
        warn(f"left out for want of a caption: {plural(bare, 'image')}")
    problems = [*found.problems, *report.problems]
    warn(*found.notes, *problems)
    replaced = f" ({report.replaced:,} replaced)" if report.replaced else ""
    print(f"{model}: added {plural(report.added, 'image')}{replaced}; {report.total:,} in all")
    _tell(report.lessons)
    if problems:
        raise typer.Exit(3)


@app.command()
def correct(
    model: Folder,
    names: Names = None,
    kinds: Kinds = None,
    unlearn: Annotated[
        list[str] | None,
        typer.Option("--unlearn", metavar="WORD", help="Stop putting this word in captions."),
    ] = None,
) -> None:
    """Correct the glossary of taught words, and print it."""
    if not (names or kinds or unlearn):
        raise typer.BadParameter("give --name, --kind or --unlearn")

    from capmend.pipeline import teach

    teach.correct(model, names=names or (), kinds=kinds or (), unlearn=unlearn or ())
    list_entries(model, names=True)


@app.command()
def remove(
    model: Folder,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WHAT]...", help="Data sets, image files, or names that `list` shows."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Forget all that was added.")] = False,
) -> None:
    """Forget added images."""
    if everything == bool(targets):
        raise typer.BadParameter("name what to remove, or give --all")

    from capmend.pipeline import teach

    if targets:
        removed, left = teach.remove(model, targets)
        print(f"{model}: removed {plural(removed, 'image')}; {left:,} left")
    else:
        teach.clear(model)
        print(f"{model}: removed everything that was added")


@app.command("list")
def list_entries(
    model: Folder,
    names: Annotated[bool, typer.Option("--names", help="List the glossary instead.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """List the added images, with their sources and captions."""
    from capmend.pipeline import teach
    from capmend.storage.model_folder import model_folder, read_manifest

    folder = model_folder(model)
    read_manifest(folder)
    if names:
        for lesson in teach.learnt_names(folder):
            row = {
                key: getattr(lesson, key) for key in ("replaces", "images", "individual", "counter_examples")
            }
            line = f"{', '.join(lesson.replaces)} -> {lesson.word} ({plural(lesson.images, 'image')})"
            line += ", one individual" * lesson.individual
            print(json.dumps({"name": lesson.word} | row) if as_json else visible(line))
        return
    entries = teach.taught(folder)
    for entry in entries:
        if as_json:
            row = {"file_name": entry.name, "captions": entry.captions, "source": entry.source}
            print(json.dumps(row | {"shows": entry.shows, "not": entry.denied}))
        else:
            marks = [f"[{word}]" for word in entry.shows if not entry.captions]
            for caption in (*entry.captions, *marks, *(f"[not {word}]" for word in entry.denied)):
                print(*map(visible, (entry.name, " ".join(caption.split()), entry.source)), sep="\t")
    words = ", ".join(lesson.word for lesson in teach.learnt_names(folder)[:MOST_TOLD]) or "none"
    warn(f"{model}: {plural(len(entries), 'image')} added; words (see --names): {words}")


def _tell(lessons: Sequence["Lesson"]) -> None:
    """What was learnt, and why the rest was not."""
    learnt, refused = ([each for each in lessons if each.learnt == wanted] for wanted in (True, False))
    if not learnt:
        why = "" if refused else ": the captions have none that the model would not write itself"
        print(f"learnt no name and no word{why}")
    for group in (learnt, refused):
        for lesson in group[:MOST_TOLD]:
            print(visible(str(lesson)))
        if group[MOST_TOLD:]:
            print(f"and {len(group) - MOST_TOLD:,} more" + "; see `memory list --names`" * (group is learnt))
    if refused:
        print("to say what a word means, use `memory correct` with --name NAME=OLD or --kind WORD=OLD")
