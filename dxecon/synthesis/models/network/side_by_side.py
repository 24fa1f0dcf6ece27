"""One table that sets several models of the same tests side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from dxecon.display import as_text, formatted
from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array
from dxecon.synthesis.estimates import (
    COLUMNS,
    SIDES,
    Quantities,
    Rows,
    as_table,
    by_column,
    medians,
)
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.network.comparison import (
    DIFFERENCES,
    RATIOS,
    ComparativeFit,
    pairwise,
    with_limits,
)


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    """Several fits of the same tests, as `compare_fits` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `model`, `test` and `quantity`, with the columns of a fit's table.
    notes : tuple of str
        What each model is, and anything in doubt.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]

    kind = "side by side"

    def wide(self) -> pd.DataFrame:
        """Give the table with a column for each model.

        Returns
        -------
        pandas.DataFrame
            Estimates and 95% intervals as text, by test and quantity.
        """
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for row in self.table.itertuples():
            text = with_limits(row.estimate, row.lower, row.upper, ratio=row.quantity in RATIOS)
            rows.setdefault((row.test, row.quantity), {})[row.model] = text
        index = pd.MultiIndex.from_tuples(list(rows), names=["test", "quantity"])
        return pd.DataFrame(list(rows.values()), index).fillna("")

    def __repr__(self) -> str:
        shown = self.wide().reset_index(allow_duplicates=True)
        return "\n".join([as_text(shown, most=len(shown)), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return formatted(self.wide().reset_index()).to_html(index=False) + notes


def compare_fits(
    fits: Sequence[Fit] | Mapping[str, Fit], *, test: Sequence[str] | None = None
) -> SideBySide:
    """Set several models' accuracy, differences and ratios side by side.

    Parameters
    ----------
    fits
        Two or more fits of several tests, such as networks and latent class models: by name, or
        in a list, where each is named after its model.
    test
        The tests to show, in order. A fit that lacks one has a blank there. Default: those that
        all the fits have.

    Returns
    -------
    SideBySide
        Its `table`, `wide()` and `notes`. It can be plotted.

    Examples
    --------
    >>> compare_fits({"Direct": direct, "Network": network}).wide()
    """
    given = list(
        fits.values() if isinstance(fits, Mapping) else [fits] if isinstance(fits, Fit) else fits
    )
    if len(given) < 2 or not all(isinstance(fit, Fit) for fit in given):
        raise InputError("Give two fits or more to set side by side.")
    labels = list(map(str, fits)) if isinstance(fits, Mapping) else labels_of(given)
    held = {label: _tests(label, fit) for label, fit in zip(labels, given, strict=True)}
    tests = _chosen(held, [test] if isinstance(test, str) else test)
    tables, notes = [], []
    for label, fit in zip(labels, given, strict=True):
        own = {
            name: held[label][name.casefold()] for name in tests if name.casefold() in held[label]
        }
        accuracy: Quantities = {
            (name, side): fit.draws[f"{spelt}.{side}"].to_numpy()
            for name, spelt in own.items()
            for side in SIDES
        }
        renamed = pd.DataFrame(by_column(accuracy))
        estimated = fit.compared_tests if isinstance(fit, ComparativeFit) else fit.studies.tests
        compared = [name for name, spelt in own.items() if spelt in estimated]
        rows, stated = medians(accuracy | pairwise(renamed, compared)), _stated(fit, own)
        # A fit's own rows win, as they may rest on more draws, or on the maximum likelihood.
        table = as_table({key: stated.get(key, row) for key, row in rows.items()}).reset_index()
        tables.append(table.assign(model=label)[["model", *table.columns]])
        notes.append(_note(label, fit))
    pairs = [f"{a} {sign} {b}" for a, b in combinations(tests, 2) for sign in "-/"]
    order = {name: at for at, name in enumerate([*tests, *pairs])}
    table = pd.concat(tables).sort_values("test", key=lambda names: names.map(order), kind="stable")
    return SideBySide(table.reset_index(drop=True), tuple(notes))


def _stated(fit: Fit, tests: Mapping[str, str]) -> Rows:
    """The fit's own rows, named by the keys of `tests`, with each pair both ways round."""
    own = dict(zip(fit.table.index, fit.table[list(COLUMNS)].to_numpy(float), strict=True))
    rows = {(name, s): own.get((spelt, s)) for name, spelt in tests.items() for s in SIDES}
    for (a, first), (b, second) in permutations(tests.items(), 2):
        for quantity in (*DIFFERENCES, *RATIOS):
            sign = "/" if quantity in RATIOS else "-"
            if (row := own.get((f"{first} {sign} {second}", quantity))) is not None:
                rows[f"{a} {sign} {b}", quantity] = row
                rows[f"{b} {sign} {a}", quantity] = _reversed(row, ratio=quantity in RATIOS)
    return {key: list(row) for key, row in rows.items() if row is not None}


def _reversed(row: Array, *, ratio: bool) -> Array:
    """B against A, from A against B. A reciprocal's Monte Carlo error is by the delta method."""
    estimate, lower, upper, error = row
    figures = np.array([estimate, upper, lower])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.append(1 / figures, error / estimate**2) if ratio else np.append(-figures, error)


def _note(label: str, fit: Fit) -> str:
    named = "" if fit.description.startswith(label) else f"{label}: "
    doubt = "" if fit.passed else " It failed its diagnostics."
    note = " ".join([f"{named}{fit.description}.{doubt}", *fit.remarks()[:1]])
    if fit.covariates_in_words not in note:
        note += f" Accuracy is at {fit.covariates_in_words}."
    return note


def labels_of(fits: Sequence[Fit]) -> list[str]:
    names = [fit.title for fit in fits]
    return [
        name if names.count(name) == 1 else f"{name}, fit {at}" for at, name in enumerate(names, 1)
    ]


def _tests(label: str, fit: Fit) -> dict[str, str]:
    """The tests whose accuracy the fit has draws of, by their name in lower case."""
    tests = [test for test in fit.studies.tests if {f"{test}.{s}" for s in SIDES} <= {*fit.draws}]
    if len(tests) < 2:
        raise InputError(
            f"{label} is not a fit of several tests' sensitivity and specificity. For each test's "
            "own bivariate fit, use the model `network` with the form 'separate'."
        )
    return {test.casefold(): test for test in tests}


def _chosen(held: Mapping[str, Mapping[str, str]], asked: Sequence[str] | None) -> list[str]:
    first = next(iter(held.values()))
    shared = [test for key, test in first.items() if all(key in own for own in held.values())]
    tests = list({name.casefold(): name for name in asked or shared}.values())
    keys = {name.casefold() for name in tests}
    absent = [name for name in tests if not any(name.casefold() in own for own in held.values())]
    if absent or not all(keys & {*own} for own in held.values()):
        fault = (
            f"No fit has {listed(absent, 'or')}" if absent else "The fits have no test in common"
        )
        each = "; ".join(f"{label} has {listed(own.values())}" for label, own in held.items())
        raise InputError(f"{fault}: {each}. Choose tests that they share.")
    return tests
