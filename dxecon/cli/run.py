"""`dxecon run` and `dxecon psa`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dxecon.cli.console import say, transcript
from dxecon.cli.options import (
    RESULTS,
    Draws,
    Force,
    ModelFile,
    Only,
    Out,
    Scheduler,
    Seed,
    Set,
    filters,
    open_model,
    pairs,
)

if TYPE_CHECKING:
    from dxecon.psa import PSA, Run


def run(
    model: ModelFile,
    out: Out = RESULTS,
    draws: Draws = None,
    seed: Seed = None,
    replacements: Set = None,
    only: Only = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Run a model: print the incremental table and write the report."""
    from dxecon.cli.reruns import note_run, repeat_if_unchanged

    options = [model, out, draws, seed, replacements, only]
    if not force and repeat_if_unchanged(out, options):
        return
    with transcript() as said:
        opened = open_model(model, replacements, draws, seed)

        from dxecon.psa import evaluate
        from dxecon.report.output import run_folder
        from dxecon.store.runs.provenance import files_by_reader, fingerprint, location

        if only:  # a name that is wrong is better refused before the long work
            _parts(only)
        run_folder(out, opened, force).check()
        evaluated = evaluate(opened)
        written = _report(evaluated, out, force, only or None)
        _findings(evaluated, _parts(only))
    inputs = {location(own): fingerprint(own) for own in files_by_reader(evaluated).values()}
    note_run(out, options, inputs, written, said)


def _parts(only: list[str] | None, *, has_model: bool = True) -> set[str]:
    from dxecon.report.parts import chosen_parts

    return set(chosen_parts(only or None, has_model=has_model))


def _findings(run: "Run", parts: set[str]) -> None:
    from dxecon.psa.checks import failures
    from dxecon.report.sections.analyses import planning
    from dxecon.report.sections.analyses.operating_points import best_cutoffs

    for sentence in best_cutoffs(run) if parts & {"answer", "operating_points"} else ():
        say(sentence)
    for sentence in planning.summary(run) if parts & {"answer", "budget", "capacity"} else ():
        say(sentence)
    if parts & {"answer", "checks"}:
        for failure in failures(run.checks()):
            say(f"Warning: {failure}", aside=True)
    else:
        say("This was a quick run, and the checks of the model were not run.", aside=True)


def psa(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="A table with cost.<strategy> and qalys.<strategy>, a long table, a workbook, or "
            "the files of SAVI, BCEAweb, TreeAge, hesim or Amua.",
            readable=False,
        ),
    ],
    wtp: Annotated[
        list[float] | None,
        typer.Option(
            metavar="X", help="A headline willingness to pay. Repeatable. [default: 20000, 30000]"
        ),
    ] = None,
    out: Out = RESULTS,
    comparator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Current practice. [default: the first]")
    ] = None,
    currency: Annotated[str | None, typer.Option(metavar="CODE", help="[default: GBP]")] = None,
    evppi: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[,NAME]",
            help="Inputs to value together. Repeatable. [default: each alone]",
        ),
    ] = None,
    population: Annotated[
        float, typer.Option(metavar="N", help="People whom the decision affects, discounted.")
    ] = 0,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HEADING", help='As in "cost.Scan=Total A". Repeatable.'),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Keep only these rows. Repeatable."),
    ] = None,
    only: Only = None,
    force: Force = False,
) -> None:
    """Report on a PSA that was made elsewhere."""
    from dxecon.psa import PSA, read_psa
    from dxecon.report.output import psa_folder

    parts = _parts(only, has_model=False)
    draws = read_psa(
        files,
        columns=pairs("--column", column, '"cost.Scan=Total A"'),
        where=filters(where or []),
        wtp=wtp or None,
        comparator=comparator,
        currency=currency,
        population=population,
    )
    draws = PSA(replace(draws.simulation, groups=evppi or None))
    psa_folder(out, draws, force).check()
    if evppi or "voi" in parts:
        draws.evppi()  # a name that is wrong is better refused before the long work
    _report(draws, out, force, only or None)


def _report(
    results: "PSA", out: Path, force: bool, only: list[str] | None = None
) -> dict[str, str]:
    """Print the answer, and only then make the report. Returns the checksum of each file."""
    from dxecon.report import verdict

    say(f"{results}\n\n{verdict(results, results.wtp[0])[0]}")

    from dxecon.report.output import REPORT
    from dxecon.report.write import write_results

    destination = write_results(results, out, source=None, only=only, force=force)
    say(f"The report is {out / REPORT}", aside=True)
    return destination.written
