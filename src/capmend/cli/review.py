"""`capmend review`."""

import sys
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from capmend.cli.groups import grouped
from capmend.cli.options import Device
from capmend.cli.run_options import Encoder, Quick, Reading, Vlm
from capmend.errors import CapmendError
from capmend.support.messages import warn

if TYPE_CHECKING:
    from capmend.review.model_host import ModelHost
    from capmend.review.session import Session


@grouped
def review(
    captions: Annotated[
        Path,
        typer.Argument(metavar="CAPTIONS", help="A caption file or folder, or what `check` or `edit` wrote."),
    ],
    *,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The model that checks the captions and remembers the accepted ones. Until the folder "
            "exists, the starter model is used. Default: NAME.model beside the captions.",
        ),
    ] = None,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Load no model: no checks, evidence or new captions.")
    ] = False,
    vlm: Vlm = None,
    quick: Quick = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 8765, or any free port.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="Export the reviewed captions, and open no page."),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="The export's format, or `source` to save there.")
    ] = None,
    undecided: Annotated[
        Literal["original", "proposed", "omit"],
        typer.Option(help="What to export for rows with no decision."),
    ] = "original",
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Let the export replace other captions. Only --to source replaces the input."
        ),
    ] = False,
    device: Device = "auto",
    encoder: Encoder = None,
    reading: Reading,
) -> None:
    """Decide on each doubted phrase in a browser, worst caption first."""
    from capmend.formats import Destination
    from capmend.review.export import default_model, export
    from capmend.review.model_host import ModelHost
    from capmend.review.saving import read_for_review
    from capmend.review.session import Session

    if not (output or to) and not (find_spec("fastapi") and find_spec("uvicorn")):
        raise CapmendError("the review page needs an extra: pip install 'capmend[review]'")
    dataset = read_for_review(captions, reading.read_options()).select(reading.split)
    warn(*dataset.notes, *dataset.problems)

    with closing(Session(dataset)) as session:
        if output or to:
            report, notes = export(session, Destination(output, to, overwrite), undecided)
            warn(*report.problems, *report.summary().split("\n"), *notes)
            if report.problems or dataset.problems:
                raise typer.Exit(3)
            return
        if model == Path("starter") and not model.exists():
            model = None
        if model and not model.exists():
            warn(f"{model} does not exist yet: the starter model is used until you add to the memory.")
        models = ModelHost(
            model or default_model(session),
            device=device,
            encoder=encoder,
            vlm=vlm,
            quick=quick,
            enabled=not no_model,
        )
        _serve(session, models, host, port, browser)


def _serve(session: "Session", models: "ModelHost", host: str, port: int | None, browser: bool) -> None:
    import tempfile
    import threading
    import webbrowser

    from capmend.review import guard, server

    with server.listen(host, port) as listener, tempfile.TemporaryDirectory() as private:
        if missing := sum(entry.row.image is None for entry in session.entries):
            warn(f"The images of {missing:,} rows were not found; name their folder with --images.")
        if not guard.is_loopback(host):
            warn("The connection is not encrypted, so others on the network may see the link and the images.")
        warn(
            f"{len(session.entries):,} captions. Decisions are saved in {session.ledger.path}. Ctrl+C stops."
        )
        app = server.create_app(session, models, host)
        url = server.link(listener, app.state.token)
        print(url, flush=True)
        if browser and sys.stdout.isatty():
            opener = Path(private, "review.html")  # as every account can read a browser's command line
            opener.write_text(f'<meta http-equiv="refresh" content="0; url={url}">')
            threading.Thread(target=webbrowser.open, args=[opener.as_uri()], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.make_server(app).run([listener])
