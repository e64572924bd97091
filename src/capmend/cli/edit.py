"""`capmend edit`."""

from dataclasses import replace
from typing import Annotated, Literal

from typer import BadParameter, Option

from capmend.cli import options
from capmend.cli.groups import grouped
from capmend.cli.run_options import HouseRules, Loader, Reading, Scaling, Search, Writing


@grouped
def edit(
    captions: options.Captions,
    *,
    confidence: Annotated[
        float | None,
        Option(
            metavar="P",
            min=0,
            max=1,
            help="Apply the fixes whose confidence is at least P. A lower value mends more faults, "
            "and harms more true text.",
        ),
    ] = None,
    mode: Annotated[
        Literal["careful", "rewrite"],
        Option(
            case_sensitive=False,
            help="careful changes only doubted words. rewrite lets the trained editor reword a whole short "
            "caption, which can lose true details.",
        ),
    ] = "careful",
    passes: Annotated[
        int, Option(metavar="N", min=1, help="With --mode rewrite, rewrite up to N times.")
    ] = 1,
    taught_words: Annotated[
        bool, Option("--taught-words", help="Also put in the names and words that `memory add` taught.")
    ] = False,
    xmp_name: options.XmpName = None,
    writing: Writing,
    reading: Reading,
    house: HouseRules,
    loader: Loader,
    search: Search,
    scaling: Scaling,
) -> None:
    """Mend captions: apply the fixes that are sure, and offer the others.

    \b
    Examples:
      capmend edit captions.csv --images photos/ -o mended.csv
      capmend edit photos/ --to source --overwrite

    If a run stops, repeat the command, and it goes on from there.
    """
    from capmend.cli.running import execute
    from capmend.runs.tasks import Task

    if mode == "rewrite":
        if loader.vlm:
            raise BadParameter("--mode rewrite uses no vision-language model", param_hint="--vlm")
        loader = replace(loader, quick=True)
    manner: dict[str, object] = {"mode": mode, "confidence": confidence, "passes": passes}
    if taught_words:  # only then, as the options identify a stopped run
        manner["taught_words"] = True
    task = Task("edit", {**manner, "rules": house.rules(), **vars(search)})
    execute(task, captions, reading, writing.destination(xmp_name), loader, scaling)
