"""`dxecon app`."""

import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.new import examples
from dxecon.cli.options import open_model
from dxecon.errors import InputError


def teaching_app(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="A model file to explore.", readable=False),
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65_535, help="0 takes any that is free.")
    ] = 8000,
) -> None:
    """Build a model from studies, or move its sliders, in your browser."""
    if find_spec("shiny") is None:
        raise InputError(
            "The app needs Shiny, which comes with the extra dxecon[app]. In the folder that you "
            'installed dxecon from, run: pip install ".[app]"'
        )
    opened = open_model(model) if model else None  # a mistake in it is best told here

    import webbrowser

    from dxecon.app.server import create_app, serve

    def ready(address: str) -> None:
        say(f"dxecon is at {address} (Ctrl+C stops it)")
        if sys.stdout.isatty():
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    models = {name: path for name, path in examples().items() if (path / "model.yaml").is_file()}
    with suppress(KeyboardInterrupt):
        serve(create_app(models, opened), port, ready)
