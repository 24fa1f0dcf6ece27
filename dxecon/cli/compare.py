"""`dxecon compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Force
from dxecon.errors import InputError

if TYPE_CHECKING:
    from dxecon.store.files.destination import Destination


def compare(
    results: Annotated[
        list[Path],
        typer.Argument(
            help="Two folders that `dxecon run` wrote, or any that `dxecon synth --out` wrote.",
            readable=False,
        ),
    ],
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Of fits: show these tests. Repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write a report here.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV at full precision.")] = False,
    force: Force = False,
) -> None:
    """Show what changed between two runs and what each change did; or set fits side by side."""
    from dxecon.store.files.netcdf import find_saved

    paths, kinds = zip(*map(find_saved, results), strict=True)
    if out and any(path.resolve().parent == out.resolve() for path in paths):
        raise InputError(
            f"{out}: the comparison would replace these results. Choose another folder."
        )
    destination = None
    if out:
        from dxecon.report.output import comparison_folder

        destination = comparison_folder(out, paths, force)
        destination.check()
    if "run" not in kinds:
        _fits(results, list(paths), test, destination, csv)
    elif kinds != ("run", "run"):
        raise InputError("Give two runs, the earlier first; or give only fits.")
    elif test:
        raise InputError("--test chooses among the tests of fits. Leave it out to compare runs.")
    else:
        _runs(results, list(paths), destination, csv)


def _runs(given: list[Path], paths: list[Path], out: "Destination | None", csv: bool) -> None:
    from dxecon.report.comparison import compare_runs
    from dxecon.report.comparison.writing import as_printed, write_comparison
    from dxecon.tables import to_csv

    result = compare_runs(*paths)
    if out:
        say(f"The report is {write_comparison(result, given, out)}", aside=True)
    say(to_csv(result.table).rstrip("\n") if csv else as_printed(result))


def _fits(
    fits: list[Path],
    paths: list[Path],
    test: list[str] | None,
    out: "Destination | None",
    csv: bool,
) -> None:
    from dxecon.store.files.short_names import told_apart
    from dxecon.synthesis import compare_fits, load_fit
    from dxecon.tables import to_csv

    loaded = [load_fit(path) for path in paths]
    names = [fit.title for fit in loaded]
    labels = [
        name if names.count(name) == 1 else path
        for name, path in zip(names, told_apart(fits), strict=True)
    ]
    result = compare_fits(dict(zip(labels, loaded, strict=True)), test=test)
    if out:
        from dxecon.report.write import new_document, write_document

        document = new_document("Models side by side")
        document.section("Estimates")
        document.bullets(result.notes)
        document.table(
            "Estimates and 95% intervals.", result.wide().reset_index(), data=result.table
        )
        document.csv("side_by_side", result.table)
        document.figure("accuracy", "Each test's accuracy under each model.", result, "accuracy")
        if result.table["quantity"].str.endswith("difference").any():
            document.figure("differences", "Differences under each model.", result, "differences")
        say(f"The report is {write_document(document, out)}", aside=True)
    say(to_csv(result.table).rstrip("\n") if csv else result)
