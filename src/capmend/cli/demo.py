"""`capmend demo`."""

from pathlib import Path

from capmend.cli.groups import grouped
from capmend.cli.run_options import Loader
from capmend.errors import import_extra

PHOTOS = ("chelsea.png", "coffee.png", "motorcycle_left.png", "camera.png")
DETAILED = (
    "motorcycle_left.png",
    "A blue motorcycle is parked on the concrete floor of a garage. A wooden bench stands behind it, and the "
    "shelves hold cardboard boxes. A dog is sleeping near the front wheel.",
)
OTHERS = (
    ("chelsea.png", "A close-up of a tabby cat with green eyes, a pink nose and long white whiskers."),
    ("coffee.png", "Sure! Here is a caption: A cup of coffee on a saucer, with a spoon."),
)


@grouped
def demo(*, loader: Loader) -> None:
    """Check, mend and caption a few sample photos, with nothing to prepare."""
    from rich.console import Console

    from capmend.cli.display import show, show_worst_first
    from capmend.formats.records import Row
    from capmend.runs.tasks import Task

    # The photos are inside scikit-image's wheel. Its own loaders are passed by, as they may download.
    folder = Path(import_extra("skimage", "the demo's photos", "demo").__file__).with_name("data")
    loaded = loader()
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for title, task, rows in (
        ("Checking a detailed caption", Task("check", {}), [Row(*DETAILED)]),
        (
            "Mending it, a true caption and a broken one",
            Task("edit", {}),
            [Row(*row) for row in (DETAILED, *OTHERS)],
        ),
        ("Captions", Task("caption", {}), [Row(name, None) for name in PHOTOS]),
    ):
        console.print(title, style="bold underline")
        answers = task.ask(loaded, [folder / row.file_name for row in rows], rows)
        for row in map(task.answered, rows, answers):
            if task.name == "check":
                show_worst_first([row], console)
            else:
                show(row, console, edited=task.name == "edit")
        console.print()
    console.print(f"The photos are scikit-image's, in {folder}", style="dim")
    console.print("Now try your own:  capmend check CAPTIONS --images PHOTOS   or   capmend caption PHOTOS")
