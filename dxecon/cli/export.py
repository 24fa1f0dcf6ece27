"""`dxecon export`."""

from pathlib import Path
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Force
from dxecon.errors import listed


def export(
    results: Annotated[
        Path,
        typer.Argument(help="A folder that `dxecon run` wrote, or its run.nc.", readable=False),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.", readable=False)],
    format: Annotated[
        str | None,
        typer.Option(metavar="xlsx|r|docx|savi|bcea", help="[default: by the name of the file]"),
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Take out confidential values, and what reveals them.")
    ] = False,
    force: Force = False,
) -> None:
    """Write a saved run as an Excel model, an R script, a Word report, or for SAVI or BCEA."""
    from dxecon.export import export_run

    written = export_run(results, out, format=format, redact=redact, force=force)
    say(f"Wrote {listed(written)}.")
