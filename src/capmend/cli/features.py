"""`capmend features`."""

from pathlib import Path
from typing import Annotated

import typer

from capmend.support.messages import warn

app = typer.Typer(help="Work with stored image features.", no_args_is_help=True, rich_markup_mode=None)


@app.command("import")
def import_features(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Bottom-up TSV files, folders of npz files, or HDF5 files."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="STORE", help="The feature store to make or add to.")
    ],
    index: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An HDF5 file's {image id: row}. Default: NAME_imgid2idx.pkl."),
    ] = None,
    name: Annotated[str, typer.Option(help="What to call the extractor in the store.")] = "regions",
) -> None:
    """Import region features that another tool extracted. Repeat it to go on after a stop."""
    from capmend.vision.importing import import_regions

    report = import_regions(sources, output, name=name, index=index)
    warn(*report.problems)
    print(
        f"{output}: {report.imported:,} images imported, {report.already_there:,} already there, "
        f"{len(report.problems):,} refused"
    )
    if report.problems:
        raise typer.Exit(3)
