"""The command line. Command modules import the library inside their functions, so `--help` stays quick."""

import io
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from capmend.cli.groups import GroupedCommand
from capmend.errors import CapmendError

# Each is a module here, with a function of the same name, or with an `app` of subcommands.
COMMANDS = (
    "demo", "check", "edit", "caption", "review", "explain", "train",
    "memory", "score", "tables", "inspect", "undo", "features",
)  # fmt: skip


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"capmend {version('capmend')}")
        raise typer.Exit


def build_app(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )

    @app.callback()
    def capmend(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        """Check image captions, mend them, and write new ones."""

    for name in commands:
        module = import_module(f"capmend.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(cls=GroupedCommand)(getattr(module, name))
    return app


def main() -> None:
    """Run a command.

    Exit status: 0 done, 1 failed, 2 bad usage, 3 done but for some inputs, 4 over a limit.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a caption may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        build_app(named or COMMANDS)(prog_name="capmend")
    except (CapmendError, OSError) as error:
        print(f"capmend: {error}", file=sys.stderr)
        sys.exit(1)
