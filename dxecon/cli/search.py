"""`dxecon search`."""

from pathlib import Path
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Draws, Force, ModelFile, Out, Seed, Set, open_model

FOLDER = Path("search")  # not a run's own, whose files it would replace


def search(
    model: ModelFile,
    out: Out = FOLDER,
    max_tests: Annotated[
        int | None, typer.Option(metavar="N", help="The most tests for one person.")
    ] = None,
    hold_points: Annotated[
        bool, typer.Option("--hold-points", help="Keep each test at its modelled operating point.")
    ] = False,
    draws: Draws = None,
    seed: Seed = None,
    replacements: Set = None,
    force: Force = False,
) -> None:
    """Search the pathways of a model's tests, and their operating points."""
    opened = open_model(model, replacements, draws, seed, run=False)

    from dxecon import psa
    from dxecon.report.output import search_folder
    from dxecon.report.sections.analyses.search import verdicts
    from dxecon.report.write_pathways import write_search

    destination = search_folder(out, opened, force)
    destination.check()
    result = psa.search(opened, max_tests=max_tests, hold_points=hold_points)
    path = write_search(opened, result, destination)
    say(result.title)
    for verdict, row in zip(verdicts(result), result.table.itertuples(), strict=True):
        say(f"\n{verdict} Net benefit {row.nmb:z,.2f}:\n  {row.pathway}")
    for note in result.notes:
        say(f"\n{note}")
    say(f"The report is {path}", aside=True)
