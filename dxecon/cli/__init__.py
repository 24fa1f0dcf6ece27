"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from dxecon.cli.app import teaching_app
from dxecon.cli.compare import compare
from dxecon.cli.console import reporting
from dxecon.cli.export import export
from dxecon.cli.inputs import inputs
from dxecon.cli.new import new
from dxecon.cli.review import check, report
from dxecon.cli.run import psa, run
from dxecon.cli.search import search
from dxecon.cli.synth import synth
from dxecon.errors import DxeconError, InputError

__all__: list[str] = []

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (new, run, check, report, export, inputs, search, synth, compare, psa):
    app.command()(command)
app.command("app")(teaching_app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dxecon {version('dxecon')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """From a table of diagnostic accuracy studies to a cost-effectiveness report.

    To start: `dxecon new`, then `dxecon run model.yaml`.
    """


def main(arguments: list[str] | None = None) -> None:
    """Exit 0 on success, 2 on bad input, and 3 on a fit or a check that failed."""
    if arguments is None:  # the process is ours
        # By default the collector walks the libraries' objects often, and all again at the end.
        gc.set_threshold(200_000, 20, 20)
        atexit.register(gc.freeze)
        # Its search for plugins opens a file of every installed package.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")
    try:
        with reporting():
            app(arguments, prog_name="dxecon")
    except DxeconError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except MemoryError:
        remedy = "Use fewer draws, or close other programs."
        print(f"Error: there is not enough memory for this. {remedy}", file=sys.stderr)
        sys.exit(2)
