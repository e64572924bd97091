"""The command line. Command modules import the library inside their functions, so `--help` stays quick."""

import sys

import typer

from capmend.errors import CapmendError

app = typer.Typer(
    help="Caption images, and mend the captions they already have.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    """Run a command. Exit status: 0 done, 1 failed, 2 bad usage, 3 done but for some inputs."""
    try:
        app(prog_name="capmend")
    except (CapmendError, OSError) as error:
        print(f"capmend: {error}", file=sys.stderr)
        sys.exit(1)
