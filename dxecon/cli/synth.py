"""`dxecon synth`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Force, Scheduler, filters, pairs
from dxecon.errors import InputError

Names = list[str] | None
Name = str | None


def _option(metavar: str, explained: str) -> Any:
    return typer.Option(metavar=metavar, help=explained)


def _of_tests(option: str, given: list[str] | None, example: str) -> dict[str, str]:
    """As `pairs`, where a name may hold an =, as in "PSA >=4.sensitivity=beta(mean=0.8, se=0.1)".

    The last = that is outside the value's brackets splits.
    """
    found: dict[str, str] = {}
    for argument in given or ():
        own = pairs(option, [argument], example)
        for sign in re.finditer(r"(?<=[^=])=(?=\s*[^=\s])", argument):
            value = argument[sign.end() :]
            if value.count("(") == value.count(")"):
                own = {argument[: sign.start()].strip(): value.strip()}
        for name in own.keys() & found.keys():
            raise InputError(f"{option}: {name} is given twice. Keep one.")
        found |= own
    return found


def synth(
    file: Annotated[
        Path,
        typer.Argument(
            help="Studies with tp, fp, fn and tn, patterns or people: CSV, Stata or "
            "BOOK.xlsx[#SHEET].",
            readable=False,
        ),
    ],
    model: Annotated[
        str,
        _option(
            "NAME",
            "bivariate, shared, quadrivariate, cutoffs, cutoff-covariate, network, latent-class, "
            "joint, verification or markers.",
        ),
    ] = "bivariate",
    method: Annotated[Name, _option("NAME", "bayes (the default), ml, bootstrap or pql.")] = None,
    sampler: Annotated[Name, _option("NAME", "auto (the default), collapsed or nuts.")] = None,
    test: Annotated[
        Names, _option("NAME", "A test to keep; or a marker, formula or rule. Repeatable.")
    ] = None,
    exclude: Annotated[Names, _option("STUDY", "Leave a study out. Repeatable.")] = None,
    where: Annotated[
        Names, _option("COLUMN=VALUE", "Keep only these rows; or !=, <, <=, >, >=. Repeatable.")
    ] = None,
    column: Annotated[Names, _option("NAME=HEADING", "As in tp=Hits. Repeatable.")] = None,
    reference: Annotated[Name, _option("COLUMN", "The column of true states.")] = None,
    diseased: Annotated[
        Names, _option("VALUE", "Its value that means disease. Repeatable.")
    ] = None,
    healthy: Annotated[Names, _option("VALUE", "Its value that means none. Repeatable.")] = None,
    score: Annotated[Names, _option("NAME=A+B", "Combine markers in a score. Repeatable.")] = None,
    validate: Annotated[Name, _option("FILE", "Judge the scores on these other people.")] = None,
    order: Annotated[
        Names, _option("MARKER=A,B", "Its words, from the lowest. Repeatable.")
    ] = None,
    missing: Annotated[Names, _option("CODE", "It means a missing marker. Repeatable.")] = None,
    id: Annotated[Name, _option("COLUMN", "Refuse a person who is listed twice.")] = None,
    keep_people: Annotated[
        bool, typer.Option("--keep-people", help="Store each person's markers in fit.nc.")
    ] = False,
    covariate: Annotated[Names, _option("COLUMN", "Regress on this column. Repeatable.")] = None,
    at: Annotated[Names, _option("COLUMN=VALUE", "Predict at this value. Repeatable.")] = None,
    cutoff: Annotated[Names, _option("X", "Give the accuracy here. Repeatable.")] = None,
    positive: Annotated[
        Names, _option("SIDE", "above (the default) or below the cut-off; or MARKER=SIDE.")
    ] = None,
    scale: Annotated[Name, _option("NAME", "The transformation of the marker.")] = None,
    structure: Annotated[Name, _option("NAME", "The covariance of the study effects.")] = None,
    zero: Annotated[
        Names, _option("A.SIDE~B.SIDE", "Two study effects that are uncorrelated. Repeatable.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Compare structures by BIC and likelihood ratio.")
    ] = False,
    quantiles: Annotated[Name, _option("NAME", "t or normal, for ML intervals.")] = None,
    form: Annotated[Names, _option("NAME", "Which form of the model, or of a score.")] = None,
    link: Annotated[Name, _option("NAME", "logit, probit or cloglog.")] = None,
    baseline: Annotated[Name, _option("TEST", "The baseline test of a network.")] = None,
    paper_priors: Annotated[
        bool, typer.Option("--paper-priors", help="Use the priors of Menten and Lesaffre.")
    ] = False,
    study: Annotated[Name, _option("NAME", "Take this study alone.")] = None,
    dependent: Annotated[
        Names, _option("A,B", "Tests that go together within a latent class. Repeatable.")
    ] = None,
    dependence: Annotated[Name, _option("NAME", "covariance or random-effect.")] = None,
    same_accuracy: Annotated[Names, _option("A,B", "Repeats of one test. Repeatable.")] = None,
    fix: Annotated[Names, _option("NAME=X", "As in culture.specificity=1. Repeatable.")] = None,
    prevalences: Annotated[Name, _option("NAME", "independent (the default) or pooled.")] = None,
    selected: Annotated[
        Names, _option("STUDY", "It enrolled people by the first test's result. Repeatable.")
    ] = None,
    complete_only: Annotated[
        bool, typer.Option("--complete-only", help="Leave out people who lack a result.")
    ] = False,
    prior: Annotated[
        Names, _option("NAME=DISTRIBUTION", "For mean, sd, correlation or more. Repeatable.")
    ] = None,
    draws: Annotated[int, _option("N", "Draws, over all chains.")] = 10_000,
    seed: Annotated[int, _option("N", "The seed of the random numbers.")] = 1,
    out: Annotated[
        Path | None, _option("DIR", "Write a report, draws.csv and fit.nc here.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV at full precision.")] = False,
    allow_failed_diagnostics: Annotated[
        bool, typer.Option("--allow-failed-diagnostics", help="Give a doubtful fit anyway.")
    ] = False,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Pool accuracy studies, or analyse people's markers. A model takes only its own options."""
    # Each option that was given goes to `synthesize` by name, and the model's Options checks it.
    given = {name: value for name, value in locals().items() if value not in (None, [], ())}
    options = {name: value for name, value in given.items() if value is not False}
    for name in ("file", "out", "force", "csv", "prior", "column", "score"):
        options.pop(name, None)
    for name in ("positive", "form"):  # only the model of markers takes several
        if len(options.get(name, ())) == 1:
            options[name] = options[name][0]
    named = {
        "scores": score,
        "where": filters(where or []),
        "columns": pairs("--column", column, "tp=Hits"),
        "fix": _of_tests("--fix", fix, "culture.specificity=1"),
        "at": pairs("--at", at, "age=60"),
        "priors": _of_tests("--prior", prior, '"sd=halfnormal(1)"'),
    }
    options |= {name: values for name, values in named.items() if values}

    from dxecon.synthesis import synthesize
    from dxecon.tables import to_csv

    if out:
        from dxecon.files import split_sheet
        from dxecon.report.output import fit_folder

        inputs = [Path(split_sheet(str(name))[0]) for name in (file, validate) if name]
        fit_folder(out, inputs, force).check()
    fit = synthesize(file, **options)
    if out:
        from dxecon.report import write_report

        say(f"The report is {write_report(fit, out, force=force)}", aside=True)
    if csv:
        table = fit.long_table()[["test", "quantity", "estimate", "lower", "upper"]]
        say(to_csv(table).rstrip("\n"))
    else:
        say(fit)
