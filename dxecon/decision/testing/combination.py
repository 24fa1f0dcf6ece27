"""How much binary tests can tell together, from their accuracy and correlation alone."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from dxecon.decision.build import build
from dxecon.decision.testing.roc import combinations
from dxecon.display import as_text, formatted
from dxecon.errors import InfeasibleError
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, stream
from dxecon.spec.model import read_spec
from dxecon.spec.places import Origin, Place, shown
from dxecon.spec.records import Number, Numbers, Record, Whole, as_list, parse

STATES = ("diseased", "healthy")
MEASURES = ("correlation", "latent_correlation")
MAX_TESTS = 12
MAX_PEOPLE = 10_000_000

Correlation = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True, eq=False, repr=False)
class Combination:
    """What `combine_tests` found.

    Attributes
    ----------
    table
        The c-index of each rule, for each number of ``tests`` and each ``correlation``.
    roc
        Each rule's ROC curve, as ``fpf`` and ``sensitivity``.
    notes
        Why any row is blank.
    """

    table: pd.DataFrame
    roc: pd.DataFrame
    notes: tuple[str, ...] = ()
    title: str = "The c-index of tests in combination"
    kind = "combination"  # which figure draws it

    def __repr__(self) -> str:
        return "\n".join([self.title, as_text(self.table), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><b>{self.title}</b></p>{formatted(self.table).to_html(index=False)}{notes}"


class _Panel(Record):
    sensitivity: Numbers
    specificity: Numbers
    tests: list[Annotated[Whole, Field(ge=1, le=MAX_TESTS)]] = Field(default=[])
    prevalence: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    people: Annotated[Whole, Field(ge=1, le=MAX_PEOPLE)] = 1
    seed: Annotated[Whole, Field(ge=0)] = 1

    @property
    def size(self) -> int:
        """The number of tests whose accuracy is listed, or else the most that are asked for."""
        listed = max(len(self.sensitivity), len(self.specificity))
        return listed if listed > 1 else max(self.tests, default=1)


def pattern_probabilities(
    *,
    sensitivity: float | Sequence[float],
    specificity: float | Sequence[float],
    tests: int | None = None,
    correlation: Correlation = 0,
    measure: str = "correlation",
) -> pd.DataFrame:
    """The chance of each pattern of results among the `diseased` and among the `healthy`.

    Parameters
    ----------
    sensitivity, specificity
        One for all the tests, or one for each.
    tests
        How many tests there are, if their accuracy is given once. They are named T1, T2, ...
    correlation
        One number for every pair, or a matrix; or ``{"diseased": ..., "healthy": ...}`` with one
        of those for each state.
    measure
        ``"correlation"`` is phi, by Bahadur's expansion. ``"latent_correlation"`` is that of a
        Gaussian copula.

    Returns
    -------
    pandas.DataFrame
        A row for each pattern: 1 or 0 for each test, then its chance if ``diseased`` and if
        ``healthy``.

    Examples
    --------
    >>> pattern_probabilities(sensitivity=0.7, specificity=0.8, tests=2, correlation=0.2)
    """
    place = Place(Origin("pattern_probabilities"))
    panel = _panel(place, tests, sensitivity=sensitivity, specificity=specificity)
    return _patterns(panel, correlation, measure, place)


def simulate_results(
    *,
    people: int,
    prevalence: float,
    sensitivity: float | Sequence[float],
    specificity: float | Sequence[float],
    tests: int | None = None,
    correlation: Correlation = 0,
    measure: str = "correlation",
    seed: int = 1,
) -> pd.DataFrame:
    """Simulate people's results on correlated tests.

    Parameters
    ----------
    people
        How many to simulate, up to ten million.
    prevalence
        The chance that each is diseased.
    sensitivity, specificity
        One for all the tests, or one for each.
    tests
        How many tests there are, if their accuracy is given once. They are named T1, T2, ...
    correlation
        One number for every pair, or a matrix; or ``{"diseased": ..., "healthy": ...}`` with one
        of those for each state.
    measure
        ``"correlation"`` is phi, by Bahadur's expansion. ``"latent_correlation"`` is that of a
        Gaussian copula.
    seed
        The same seed gives the same people.

    Returns
    -------
    pandas.DataFrame
        A row for each person, with 1 or 0 under T1, T2, ... and ``diseased``. `paired_study`
        reads it.

    Examples
    --------
    >>> simulate_results(people=500, prevalence=0.1, sensitivity=0.7, specificity=0.8, tests=3)
    """
    place = Place(Origin("simulate_results"))
    given = {"sensitivity": sensitivity, "specificity": specificity, "prevalence": prevalence}
    panel = _panel(place, tests, **given, people=people, seed=seed)
    table = _patterns(panel, correlation, measure, place)
    chances = np.r_[panel.prevalence * table["diseased"], (1 - panel.prevalence) * table["healthy"]]
    drawn = stream(panel.seed, "results").choice(len(chances), panel.people, p=chances)
    results = table.drop(columns=list(STATES)).iloc[drawn % len(table)].reset_index(drop=True)
    return results.assign(diseased=(drawn < len(table)).astype(int))


def combine_tests(
    *,
    sensitivity: float | Sequence[float],
    specificity: float | Sequence[float],
    tests: int | Sequence[int] | None = None,
    correlation: float | Sequence[float] = 0,
    pairs: Sequence[tuple[int, int]] | None = None,
    measure: str = "correlation",
    prevalence: float = 0.5,
) -> Combination:
    """The ROC curve and c-index of the likelihood-ratio rule and of a logistic combination.

    Parameters
    ----------
    sensitivity, specificity
        One for all the tests, or one for each.
    tests
        The numbers of tests to combine, taking them in order. Default: from 1 to all.
    correlation
        The values to try, each holding in both states. An infeasible one leaves its rows blank,
        with a note; it is an error if all are.
    pairs
        The pairs that are correlated, counting from 1. Default: every pair.
    measure
        ``"correlation"`` is phi, by Bahadur's expansion. ``"latent_correlation"`` is that of a
        Gaussian copula.
    prevalence
        Among the people to whom the logistic regression is fitted.

    Returns
    -------
    Combination
        The c-indices in ``table`` and the curves in ``roc``, which `plot` draws.

    Examples
    --------
    >>> combine_tests(sensitivity=0.7, specificity=0.8, tests=[1, 2, 3], correlation=[0, 0.2])
    """
    place = Place(Origin("combine_tests"))
    panel = _panel(
        place, tests, sensitivity=sensitivity, specificity=specificity, prevalence=prevalence
    )
    joined = _joined(pairs, panel.size, place / "pairs")
    values = parse(_Values, {"correlation": correlation}, place).correlation
    rows, curves, notes = [], [], []
    for value, count in itertools.product(values, panel.tests or range(1, panel.size + 1)):
        row = {"tests": count, "correlation": value}
        matrix = np.eye(count) + value * joined[:count, :count]
        try:
            diseased, healthy = _chances(panel, count, matrix, measure, place)
        except InfeasibleError as error:
            notes.append(f"{count} tests at {value:g} are left blank. {error}")
            rows.append(row)
            continue
        indices, curve = combinations(diseased, healthy, panel.prevalence)
        rows.append(row | indices)
        curves.append(curve.assign(**row)[[*row, *curve]])
    if not curves:
        raise InfeasibleError(notes[0].partition("blank. ")[2])
    return Combination(pd.DataFrame(rows), pd.concat(curves, ignore_index=True), tuple(notes))


class _Values(Record):
    correlation: Annotated[Numbers, Field(min_length=1)]


def _panel(place: Place, tests: object, **given: object) -> _Panel:
    panel = parse(_Panel, {**given, "tests": [] if tests is None else as_list(tests)}, place)
    sizes = {len(panel.sensitivity), len(panel.specificity)}
    if not sizes <= {1, panel.size} or max(panel.tests, default=0) > panel.size:
        raise place.error(
            f"there are {len(panel.sensitivity)} sensitivities and {len(panel.specificity)} "
            f"specificities for {max(panel.size, *panel.tests, 0)} tests. Give one of each for "
            "all the tests, or one for each test."
        )
    if panel.size > MAX_TESTS:
        raise place.error(f"there are {panel.size} tests, over the limit of {MAX_TESTS}.")
    return panel


def _joined(pairs: Sequence[tuple[int, int]] | None, size: int, place: Place) -> Array:
    if pairs is None:
        return 1 - np.eye(size)
    joined = np.zeros((size, size))
    for pair in pairs:
        two = as_list(pair)
        if len(two) != 2 or two[0] == two[1] or not set(two) <= set(range(1, size + 1)):
            raise place.error(f"{shown(pair)} is not two of the tests 1 to {size}, such as (1, 2).")
        first, second = (int(test) - 1 for test in two)
        joined[first, second] = joined[second, first] = 1
    return joined


def _patterns(panel: _Panel, correlation: object, measure: str, place: Place) -> pd.DataFrame:
    count = max(panel.tests, default=panel.size)
    chances = _chances(panel, count, correlation, measure, place)
    table = pd.DataFrame(itertools.product((1, 0), repeat=count), columns=_names(count))
    return table.assign(**{state: c.ravel() for state, c in zip(STATES, chances, strict=True)})


def _names(count: int) -> list[str]:
    return [f"T{at + 1}" for at in range(count)]


def _chances(panel: _Panel, count: int, correlation: object, measure: str, place: Place) -> Array:
    """(state, an axis for each test), by way of a model, which checks and explains everything."""
    names, measure = _names(count), (place / "measure").choose(measure, MEASURES, "measure")
    sides = (np.broadcast_to(side, panel.size) for side in (panel.sensitivity, panel.specificity))
    tests = {
        name: {"sensitivity": float(se), "specificity": float(sp)}
        for name, se, sp in zip(names, *sides, strict=False)
    }
    sections: dict[str, object] = {
        "prevalence": panel.prevalence,
        "tests": tests,
        "strategies": {"none": "discharge"},
        "outcomes": {state: {"discharge": {}} for state in STATES},
    }
    if count > 1:
        terms = _terms(correlation, names, place / "correlation")
        sections["dependence"] = {"all": {"tests": names, measure: terms}}
    structure = build(read_spec(sections, place), place)
    table = structure.joint.table(Scope(structure.graph, Rows(1, 0)), tuple(names))
    return np.moveaxis(table[..., 0], -1, 0)


def _terms(correlation: object, names: list[str], place: Place) -> object:
    """A number or a matrix, or one for each state, as a dependence entry writes it."""
    if isinstance(correlation, Mapping):
        return {state: _terms(own, names, place / state) for state, own in correlation.items()}
    if np.isscalar(correlation):
        return correlation
    try:
        matrix = np.array(correlation, float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    square = matrix.shape == (len(names),) * 2
    if not (square and np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
        raise place.error(
            f"give one number, or a symmetric matrix of {len(names)} rows with 1 on its diagonal."
        )
    pairs = itertools.combinations(range(len(names)), 2)
    return [[names[i], names[j], float(matrix[i, j])] for i, j in pairs]
