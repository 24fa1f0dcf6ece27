"""Dependence entries: which tests they join, and the joint table that each gives in a state."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dxecon.decision.testing import measures
from dxecon.decision.testing.copula import copula_table
from dxecon.decision.testing.tests import Test
from dxecon.errors import InfeasibleError, listed
from dxecon.graph.checked import place_of
from dxecon.graph.expressions.rows import ROUNDING, Values, in_draws
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

Terms = Mapping[tuple[int, ...], str]  # a value's name, by the positions of the tests it joins
OBSERVED = "as observed"  # the measure of the entry that a cohort's markers make for themselves


@dataclass(frozen=True, eq=False)
class Dependence:
    name: str
    tests: tuple[Test, ...]
    measure: str
    terms: Mapping[str, Terms]  # by state; under `evidence`, a term is a cell of the table
    place: Place
    # Under `evidence`, whose table may hold further tests: its shape, and each test's axis in it.
    layout: tuple[tuple[int, ...], tuple[int, ...]] = field(default=((), ()))
    otherwise: "Dependence | None" = None  # for states without terms; independence if None

    @property
    def names(self) -> list[str]:
        own = [name for terms in self.terms.values() for name in terms.values()]
        return own + (self.otherwise.names if self.otherwise else [])

    @property
    def has_closed_form(self) -> bool:
        """Whether its table is a formula of the margins, in every state."""
        is_own = self.measure in ("correlation", *measures.COVARIANCE_STEPS)
        return is_own and (self.otherwise is None or self.otherwise.has_closed_form)

    def settled_by(self, measurements: Sequence[str]) -> list[str]:
        """The names of its values that join the last of these measurements to earlier ones."""
        own = [test.measurement for test in self.tests]
        made = {at for at, measurement in enumerate(own) if measurement in measurements}
        last = own.index(measurements[-1])
        found = [
            name
            for terms in self.terms.values()
            for joined, name in terms.items()
            if (
                len(made) > 1
                if self.measure == "evidence"
                else last in joined and made >= {*joined}
            )
        ]
        return found + (self.otherwise.settled_by(measurements) if self.otherwise else [])

    def table_of(
        self,
        tests: Sequence[Test],
        scope: Values,
        state: str,
        margins: Sequence[Array],
        orders: Sequence[Sequence[int]],
    ) -> Array:
        """The `table` of these tests, one from each of its measurements."""
        return self.table(scope, state, margins, orders)

    def table(
        self, scope: Values, state: str, margins: Sequence[Array], orders: Sequence[Sequence[int]]
    ) -> Array:
        """Joint probabilities given that no test fails. `orders` ranks each test's results."""
        if state not in self.terms:
            other = self.otherwise
            return other.table(scope, state, margins, orders) if other else measures.outer(margins)
        terms = {tests: scope[name] for tests, name in self.terms[state].items()}
        if self.measure == "evidence":
            return self._from_evidence(state, terms, margins)
        if not any(values.any() for values in terms.values()) and self.measure != "odds_ratio":
            return measures.outer(margins)
        if self.measure == "latent_correlation":
            return self._from_copula(state, terms, margins, orders)
        check_binary(self.tests, self.measure, self.place)  # a 0 may have been replaced
        if self.measure in measures.COVARIANCE_STEPS:
            table = measures.pair_table(margins, self.measure, terms[0, 1])
        else:
            table = measures.bahadur(margins, terms)
            if table.min() < -ROUNDING:
                raise self._infeasible(scope, state, terms, margins, table)
        return np.maximum(table, 0)  # a cell on its bound can round to just under zero

    def _from_evidence(
        self, state: str, cells: Mapping[tuple[int, ...], Array], margins: Sequence[Array]
    ) -> Array:
        shape, axes = self.layout
        whole = np.stack(np.broadcast_arrays(*cells.values())).reshape(*shape, -1)
        table = np.einsum(whole, range(len(shape) + 1), [*axes, len(shape)])
        if table.shape[:-1] == (2, 2) and table.min() > 0:
            ratio = measures.odds_ratio(table)
            return np.maximum(measures.pair_table(margins, "odds_ratio", ratio), 0)
        fitted = measures.fit_margins(table, margins)
        if fitted is None:
            raise InfeasibleError(
                f"{self.place}: in the state {state}, no table has both the tests' accuracy and "
                "the evidence's odds ratios. Take the tests' accuracy from the same evidence."
            )
        return fitted

    def _from_copula(
        self,
        state: str,
        terms: Mapping[tuple[int, ...], Array],
        margins: Sequence[Array],
        orders: Sequence[Sequence[int]],
    ) -> Array:
        size = len(margins)
        matrix = np.eye(size)[..., None] * np.ones(max(map(len, terms.values())))
        for (i, j), values in terms.items():
            matrix[i, j] = matrix[j, i] = values
        least = np.linalg.eigvalsh(matrix.transpose(2, 0, 1))[:, 0]
        if size > 2 and least.min() < 1e-6:
            if len(set(self.terms[state].values())) == 1 and len(terms) == size * (size - 1) / 2:
                remedy = f"The feasible range of one value is between {-1 / (size - 1):.4g} and 1"
            else:
                remedy = f"They are feasible if scaled by less than {1 / (1 - least.min()):.4g}"
            raise InfeasibleError(
                f"{self.place}: in the state {state}, the latent correlations make a matrix that "
                f"is not positive definite{in_draws(least < 1e-6)}, so no tests can have them "
                f"all (pairs left out are 0). {remedy}."
            )
        ranked = [margin[order] for margin, order in zip(margins, orders, strict=True)]
        return copula_table(ranked, matrix)[np.ix_(*map(np.argsort, orders))]

    def _infeasible(
        self,
        scope: Values,
        state: str,
        terms: Mapping[tuple[int, ...], Array],
        margins: Sequence[Array],
        table: Array,
    ) -> InfeasibleError:
        for pair in itertools.combinations(range(len(margins)), 2):
            two = [margins[at] for at in pair]
            if (
                pair in terms
                and (cells := measures.bahadur(two, {(0, 1): terms[pair]})).min() < -ROUNDING
            ):
                first, second = (self.tests[at].name for at in pair)
                extent = in_draws((cells < -ROUNDING).any(axis=(0, 1)))
                place = place_of(scope.expression(self.terms[state][pair]))
                return InfeasibleError(
                    f"{place}: a correlation (phi) of "
                    f"{terms[pair].mean():.4g} between {first} and {second} is infeasible in the "
                    f"state {state}{extent}. {_phi_remedy(two, terms[pair])}"
                )
        *cell, _ = np.unravel_index(table.argmin(), table.shape)
        pattern = ", ".join(
            f"{t.name} {t.results[at]}" for t, at in zip(self.tests, cell, strict=True)
        )
        independent = measures.outer(margins)
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = independent / (independent - table)
        most = limits[table < independent].min()
        least = limits[table > independent].max()
        one = {float(values.mean()) for values in terms.values()}
        if len(one) == 1:
            low, high = sorted(limit * next(iter(one)) for limit in (least, most))
            feasible = f"The feasible range of one correlation for all is {low:.4g} to {high:.4g}"
        else:
            feasible = f"The correlations are feasible if scaled by at most {most:.4g}"
        extent = in_draws(table.reshape(-1, table.shape[-1]).min(axis=0) < -ROUNDING)
        return InfeasibleError(
            f"{self.place}: in the state {state}, Bahadur's expansion gives a negative probability "
            f"({table.min():.4g} for {pattern}){extent}, though each pair is feasible. {feasible}. "
            "Or use `latent_correlation`, which gives no negative probability."
        )


def check_binary(tests: Sequence[Test], measure: str, place: Place) -> None:
    for test in tests:
        if not test.is_binary:
            raise place.error(
                f"`{measure}` needs tests that are positive or negative, but {test.name} has "
                f"{listed(test.results)}. Use `latent_correlation`."
            )


def _phi_remedy(margins: Sequence[Array], given: Array) -> str:
    means = [margin.mean(axis=-1, keepdims=True) for margin in margins]
    low, high = measures.phi_bounds(margins[0][0], margins[1][0])
    low_at_means, high_at_means = measures.phi_bounds(means[0][0], means[1][0])
    text = f"The feasible range is {low_at_means.item():.4g} to {high_at_means.item():.4g}"
    if low.size > 1:
        text += f" at the means, and {low.max():.4g} to {high.min():.4g} in every draw"
    table = measures.bahadur(means, {(0, 1): given.mean(keepdims=True)})
    if table.min() > 0:
        return (
            f"{text}. At the means it equals an odds ratio of "
            f"{measures.odds_ratio(table).item():.4g}:"
            " write that as `odds_ratio`, which is always feasible."
        )
    return (
        f"{text}. Even at their means, these tests cannot have it. Use a value in that range, or "
        "`odds_ratio` or `share_of_max`, which are always feasible."
    )
