"""`dxecon inputs`."""

from pathlib import Path
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Force, ModelFile


def inputs(
    model: ModelFile,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .xlsx or .csv file to write.", readable=False)
    ] = Path("inputs.xlsx"),
    force: Force = False,
) -> None:
    """Write a model's inputs as a sheet that the model can then read."""
    from dxecon.export import write_inputs
    from dxecon.loading import load_model

    written = write_inputs(load_model(model), out, force=force)
    say(
        f"Wrote {written}. To use it, name it under `inputs:` in {model}, and delete there each "
        "value that you want to keep in the sheet."
    )
