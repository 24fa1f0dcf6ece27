"""`dxecon search`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Draws, Force, ModelFile, Out, Seed, Set, open_model
from dxecon.errors import InputError

SHORTEST_STEP = 0.01  # years
FOLDER = Path("search")  # not a run's own, whose files it would replace


def search(
    model: ModelFile,
    out: Out = FOLDER,
    max_tests: Annotated[
        int | None, typer.Option(metavar="N", help="The most tests for one person.")
    ] = None,
    ages: Annotated[
        str | None,
        typer.Option(metavar="FROM:TO", help="For a programme: the ages to choose among."),
    ] = None,
    max_rounds: Annotated[
        int | None, typer.Option(metavar="N", help="For a programme: the most rounds.")
    ] = None,
    strategy: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a programme: the one to start from.")
    ] = None,
    hold_points: Annotated[
        bool, typer.Option("--hold-points", help="Keep each test at its modelled operating point.")
    ] = False,
    draws: Draws = None,
    seed: Seed = None,
    replacements: Set = None,
    force: Force = False,
) -> None:
    """Search for the best pathway, or a programme's best ages, with operating points."""
    given = None if ages is None else _ages(ages)
    opened = open_model(model, replacements, draws, seed, run=False)

    from dxecon import psa
    from dxecon.report.output import search_folder
    from dxecon.report.write_search import SECTIONS, write_search

    destination = search_folder(out, opened, force)
    destination.check()
    result = psa.search(
        opened,
        max_tests=max_tests,
        hold_points=hold_points,
        ages=given,
        max_rounds=max_rounds,
        strategy=strategy,
    )
    path = write_search(opened, result, destination)
    say(result.title)
    verdicts = SECTIONS[result.kind].verdicts(result)
    for verdict, row in zip(verdicts, result.table.itertuples(), strict=True):
        say(f"\n{verdict} Net benefit {row.nmb:z,.2f}:\n  {row.pathway}")
    for note in result.notes:
        say(f"\n{note}")
    say(f"The report is {path}", aside=True)


def _ages(text: str) -> list[float]:
    """Ages and ranges of them, between commas. A range is in steps of 1 unless it gives a third."""
    ages, number = [], r"\s*(\d{1,3}(?:\.\d+)?)\s*"
    for part in text.split(","):
        match = re.fullmatch(f"{number}(?:[-:]{number}(?::{number})?)?", part)
        first, last, step = (
            (float(match[1]), float(match[2] or match[1]), float(match[3] or 1))
            if match
            else (0, 0, 0)
        )
        if last < first or step < SHORTEST_STEP:
            raise InputError(
                f"--ages {text!r}: write a rising range such as 50:75, one with a step such as "
                "50:75:5, or a list such as 50,55,60."
            )
        ages += [first + at * step for at in range(int((last - first) / step + 1e-9) + 1)]
    return ages
