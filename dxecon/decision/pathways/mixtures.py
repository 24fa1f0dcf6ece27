"""An outcome whose people are shared among cohorts: `cohort: {young: 0.4, old: rest}`."""

from collections.abc import Mapping
from dataclasses import dataclass

from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.trace import MEASURES
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Partition
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, add_up, as_expression
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.streams import Array


@dataclass(frozen=True, eq=False)
class Mixture:
    """Like a cohort, it gives the values `NAME.cost`, `NAME.qalys` and `NAME.life_years`."""

    name: str
    shares: Partition
    cohorts: Mapping[str, Cohort]  # by the labels of the shares


@dataclass(frozen=True)
class _Mixed(Method):
    """The mean of one total: a definition, and its node. It reads the shares, then the totals."""

    mixture: Mixture
    names: tuple[str, ...]

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.names)

    def expression(self, scope: Values) -> Expression:
        return self.reading(scope)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        self.mixture.shares.evaluate(self.arguments(rows, *args))  # they must sum to one
        return rows[self.formula(rows, *args)]

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        shares, totals = args[: len(args) // 2], args[len(args) // 2 :]
        return add_up(share * own for share, own in zip(shares, totals, strict=True))


def declare_mixture(
    name: str, shares: Partition, cohorts: Mapping[str, Cohort], values: Declarations
) -> Mixture:
    """Declare the totals of people who are in these cohorts, in these shares."""
    mixture = Mixture(name, shares, {label: cohorts[label] for label in shares.names})
    for measure in MEASURES:
        totals = (f"{cohort.name}.{measure}" for cohort in mixture.cohorts.values())
        names = (*shares.names.values(), *totals)
        values.derive(f"{name}.{measure}", _Mixed(mixture, names), shares.place)
    return mixture


def members(lifetime: Cohort | Mixture) -> dict[Cohort, str | None]:
    """Each cohort, with the name of its share unless it is everyone."""
    if isinstance(lifetime, Cohort):
        return {lifetime: None}
    return {own: lifetime.shares.names[label] for label, own in lifetime.cohorts.items()}


def share_in_mixture(mixture: Mixture, cohort: Cohort, scope: Values) -> Expression:
    """The share of its people who are in one cohort, once the shares are known to sum to one."""
    shares = tuple(mixture.shares.names.values())
    is_it = (as_expression(own is cohort) for own in mixture.cohorts.values())
    return _Mixed(mixture, shares).of(*map(scope.expression, shares), *is_it)
