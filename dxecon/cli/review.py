"""`dxecon check` and `dxecon report`."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Draws, Force, ModelFile, Only, Scheduler, Seed, Set, open_model
from dxecon.errors import listed, plural, warn


def check(
    model: ModelFile,
    draws: Draws = None,
    seed: Seed = None,
    replacements: Set = None,
    scheduler: Scheduler = None,
) -> None:
    """Validate a model and run black-box checks on it. Writes nothing."""
    opened = open_model(model, replacements, draws, seed)

    from dxecon.psa import evaluate
    from dxecon.psa.checks import failures, overall
    from dxecon.psa.planning.checking import check_variant_plans
    from dxecon.psa.sensitivity.sweeps import listed_sweeps

    evaluated = evaluate(opened)
    evaluated.deterministic()
    evaluated.scenarios()
    evaluated.subgroups()
    listed_sweeps(evaluated.evaluation)
    check_variant_plans(evaluated.evaluation)
    result = evaluated.checks()
    say(f"{model} is valid: {plural(len(evaluated.strategies), 'strategy', 'strategies')}.\n")
    width, indent = min(100, shutil.get_terminal_size((100, 24)).columns), " " * 4
    for row in result.table.itertuples():
        say(f"{row.number:>2}  {row.check}: {row.result}")
        say(textwrap.fill(row.detail, width, initial_indent=indent, subsequent_indent=indent))
    say("\n".join(["", *result.notes, overall(result)]))
    if failures(result):
        raise typer.Exit(3)


def report(
    results: Annotated[
        Path,
        typer.Argument(help="A folder of results, or its run.nc or fit.nc.", readable=False),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to write. [default: that of the results]"),
    ] = None,
    only: Only = None,
    force: Force = False,
) -> None:
    """Draw the report of a saved run or fit again, and say if its input files have changed."""
    from dxecon.report.output import REPORT
    from dxecon.report.write import write_results
    from dxecon.store.files.netcdf import find_saved
    from dxecon.store.runs.provenance import changed_files, files_read, unchanged_files
    from dxecon.store.runs.restore import load_run, load_saved_fit
    from dxecon.synthesis import Fit

    path, kind = find_saved(results)
    saved = load_run(path) if kind == "run" else load_saved_fit(path)
    files = saved.files if isinstance(saved, Fit) else files_read(saved)
    written = write_results(saved, out or path.parent, source=path, only=only or None, force=force)
    say(saved)
    if files and not changed_files(files):
        if same := unchanged_files(files):
            say(f"Unchanged since these results were saved: {listed(same)}.", aside=True)
        if absent := [name for name in files if name not in same]:
            say(f"Not found or not readable, so not compared: {listed(absent)}.", aside=True)
    elif not files and kind == "fit":
        warn("This fit was saved without a file of studies, so a change in one cannot be seen.")
    say(f"The report is {written.folder / REPORT}", aside=True)
