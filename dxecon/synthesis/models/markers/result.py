"""The result of the model `markers`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypedDict

import numpy as np
import pandas as pd

from dxecon.display import number
from dxecon.errors import InputError, listed, nearest, plural
from dxecon.spec.records import as_list
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.markers import curves
from dxecon.synthesis.models.markers.bootstrap import PRIOR_WEIGHT, Bootstrap
from dxecon.synthesis.models.markers.options import MarkerOptions, same_name
from dxecon.synthesis.models.markers.reading.people import People
from dxecon.synthesis.models.markers.scores.validation import FOLDS


class Plane(TypedDict):
    """Two markers with the regions of a rule or score, and each true state as an ellipse."""

    name: str
    kind: str
    markers: list[str]
    cutoffs: list[list[str | float]]
    logged: list[bool]
    means: list[list[float]]
    covariances: list[list[list[float]]]
    grids: list[list[float]]
    values: list[list[float]]
    levels: list[float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MarkerFit(Fit):
    """The accuracy of markers, scores and rules in one cohort.

    Each estimate of `table` is the observed value. Each table below has a column `test`.

    Attributes
    ----------
    roc : pandas.DataFrame
        `sensitivity`, with `_lower` and `_upper`, at 201 values of `fpf`.
    bands : pandas.DataFrame
        How many `diseased` and `healthy` people lie `above` one round value and up `to` the next.
    calibration : pandas.DataFrame
        Each score's `predicted` and `observed` risk, in groups of people.
    decision_curve : pandas.DataFrame
        The `net_benefit` of each score, rule and cut-off, at each `threshold` of risk.
    """

    kind = "markers"

    studies: People
    options: MarkerOptions
    roc: pd.DataFrame
    bands: pd.DataFrame
    band_accuracy: pd.DataFrame
    calibration: pd.DataFrame
    decision_curve: pd.DataFrame
    planes: tuple[Plane, ...] = ()
    kept_people: pd.DataFrame | None = None

    @property
    def title(self) -> str:
        return "Markers"

    @property
    def description(self) -> str:
        diseased, healthy = self.studies.counts
        return (
            f"Markers in {diseased + healthy:,} people ({diseased:,} diseased), Bayesian bootstrap"
        )

    @property
    def scores(self) -> Mapping[str, Sequence[str]]:
        """The markers of each score."""
        return self.studies.details["scores"]

    @property
    def rules(self) -> Sequence[str]:
        """The names of the rules, such as ``A > 1 or B > 5``."""
        return self.studies.details["rules"]

    @property
    def prevalence(self) -> float:
        """The share of the cohort who are diseased."""
        return self.studies.counts[0] / sum(self.studies.counts)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """`table` by test and quantity, however many tests there are."""
        return self.long_table().set_index(["test", "quantity"])

    def value_label(self, test: str, value: float) -> str:
        """A marker's value as it is read: its word, if it has an `order`."""
        levels = self.studies.details["levels"].get(test, ())
        return levels[int(value) - 1] if value in range(1, len(levels) + 1) else number(value, 8)

    def band_labels(self, test: str) -> list[str]:
        """A label for each of this test's rows of `bands`."""
        edges = self.bands.loc[self.bands["test"] == test, "to"].tolist()[:-1]
        if levels := self.studies.details["levels"].get(test):
            groups = (levels[a:b] for a, b in pairwise([0, *map(int, edges), len(levels)]))
            return [" to ".join(dict.fromkeys([own[0], own[-1]])) for own in groups]
        ends = [number(edge, 8) for edge in edges]
        between = (f"over {low} to {high}" for low, high in pairwise(ends))
        return [f"up to {ends[0]}", *between, f"over {ends[-1]}"] if ends else ["any value"]

    def thinned_sample(self) -> pd.DataFrame:
        """The first draws: they are independent, and a score's replicates take turns."""
        return self.sample.iloc[: self.options.draws]

    def curve(
        self, cutoff: float | str | Sequence[float | str] | None = None, *, test: str | None = None
    ) -> pd.DataFrame:
        """Give sensitivity and specificity at any cut-off.

        Parameters
        ----------
        cutoff
            One cut-off or several. Default: round values near each test's deciles. A fit that was
            saved without its people has only those.
        test
            One marker or score. Default: all.

        Returns
        -------
        pandas.DataFrame
            A row for each `test` and `cutoff`, with `sensitivity` and `specificity`, each also with
            `_lower` and `_upper`: its 95% limits.

        Examples
        --------
        >>> fit.curve([0.1, 0.2, 0.5], test="protein")
        """
        tests = self.studies.tests
        if test is not None and (test := same_name(asked := test, tests)) is None:
            raise InputError(
                f"There is no marker or score {asked!r}.{nearest(asked, tests)} Choose "
                f"{listed(tests, 'or')}."
            )
        names = [test] if test else tests
        if cutoff is None:
            stored = self.band_accuracy
            return stored[stored["test"].isin(names)].reset_index(drop=True)
        if (cohort := self.studies.cohort) is None:
            raise InputError(
                "This fit was saved without its people, so it has no other cut-offs. Fit the file "
                "again, or save the fit with `keep_people`."
            )
        bootstrap = Bootstrap(cohort, len(self.sample), self.options.fit_seed)
        points = {name: [*map(cohort.markers[name].cutoff, as_list(cutoff))] for name in names}
        return curves.joined(
            [
                curves.cutoff_curve(bootstrap, name, np.array(at, float))
                for name, at in points.items()
            ]
        )

    def remarks(self) -> list[str]:
        details, options = self.studies.details, self.options
        sides = {
            name: details["positive"][name]
            for name in self.studies.tests
            if name not in self.scores
        }
        lines = [
            f"Estimates are the observed values. Limits come from {len(self.sample):,} draws with "
            f"seed {self.seed}, under a prior worth {PRIOR_WEIGHT} of a person in each state. A "
            "sensitivity or specificity of 0 or 1 has the exact binomial limit."
        ]
        for side, words in (("above", "above"), ("below", "at or below")):
            if names := [name for name, own in sides.items() if own == side]:
                mark = options.mark("positive")
                lines.append(f"Positive {words} a cut-off{mark}: {listed(names)}.")
        for name, terms in self.scores.items():
            fitted = plural(sum(details["fitted_to"][name]), "person", "people")
            folds = min(FOLDS, *details["fitted_to"][name])
            judged = (
                f"fitted to {fitted} in {details['training']}, and judged on {self.studies.source}"
                if details["training"]
                else f"judged by repeated {folds}-fold cross-validation"
            )
            lines.append(
                f"{name} is the {details['forms'][name]}{options.mark('form')} score of "
                f"{listed(terms)}, {judged}. Its coefficients give log odds, and its cut-offs are "
                "probabilities."
            )
        if details["training"] and (sides or self.rules):
            lines.append(f"Every marker and rule is judged on {self.studies.source} too.")
        if options.keep_people:
            lines.append("A saved copy holds each person's markers and true state (`keep_people`).")
        return lines
