"""QALY shortfall, and the severity weight that it gives.

As in NICE's manual for health technology evaluations (PMG36, section 6.2), with G the discounted
QALYs of the general population and C those of people with the condition under current care: the
absolute shortfall is G - C, the proportional one (G - C) / G, and the higher weight holds.
"""

from collections.abc import Collection
from functools import reduce
from typing import NamedTuple

from numpy.typing import ArrayLike

from dxecon.decision.effect_amounts import setting_aside
from dxecon.decision.pathways.ledger import PerPerson, ledger_of
from dxecon.decision.pathways.tree import Leaf, nodes
from dxecon.decision.people import in_each_state
from dxecon.decision.structure import Structure
from dxecon.decision.validity.lifetimes import totals_read
from dxecon.errors import listed
from dxecon.formulas.formula import own_formula
from dxecon.graph.declare import Declarations
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, add_up, as_expression, product
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import having, kinds_of_people, level_name
from dxecon.spec.places import Place
from dxecon.spec.sections.costing import Severity

GENERAL, CURRENT = "severity.general_population", "severity.current_care"


class Band(NamedTuple):
    """A weight, and the least shortfall of either kind that earns it."""

    weight: float
    absolute: float
    proportional: float


BANDS = (Band(1.2, 12, 0.85), Band(1.7, 18, 0.95))
_WEIGHT = own_formula(
    reduce(
        lambda lower, band: (
            f"ifelse(absolute >= {band.absolute} - 1e-9 or proportional >= {band.proportional} "
            f"- 1e-9, {band.weight}, {lower})"
        ),
        BANDS,
        "1",
    )
)


def weight_of(absolute: ArrayLike, proportional: ArrayLike) -> Array:
    """The weight of a QALY at these shortfalls."""
    return _WEIGHT.evaluate({"absolute": absolute, "proportional": proportional}.__getitem__)  # type: ignore[arg-type]


def weight_node(absolute: Expression, proportional: Expression) -> Expression:
    """The same for an export."""
    return calculation(_WEIGHT, {"absolute": absolute, "proportional": proportional}.__getitem__)


def declare_severity(
    spec: Severity | None, values: Declarations, cohorts: Collection[str], root: Place
) -> None:
    """`GENERAL` and any `CURRENT`. A cohort's name stands for its QALYs."""
    for name in (GENERAL, CURRENT) if spec else ():
        if (given := getattr(spec, key := name.partition(".")[2])) is not None:
            own = f"{given}.qalys" if isinstance(given, str) and given in cohorts else given
            setting_aside(values, values.value(name, own, root / "settings" / "severity" / key))


def has_severity(structure: Structure) -> bool:
    """A shortfall is of QALYs, so a run with another measure of effect has none."""
    return bool(structure.settings.severity) and structure.effect.is_qalys


def read_by_severity(structure: Structure) -> set[str]:
    return structure.graph.behind(n for n in (GENERAL, CURRENT) if n in structure.graph.values)


def check_severity(structure: Structure) -> None:
    """The comparator tells what is left of a life only if its outcomes are whole lives."""
    if not has_severity(structure) or CURRENT in structure.graph.values:
        return
    place, diseased = structure.place / "settings" / "severity", structure.people.diseased
    remedy = "Add `current_care`, with the discounted QALYs of people who have the condition."
    if not diseased or structure.programmes_of(structure.comparator):
        raise place.error(f"the model does not start with people who have the condition. {remedy}")
    tree, outcomes = structure.strategies[structure.comparator], structure.outcomes
    actions = {node.action for node in nodes(tree) if isinstance(node, Leaf)}
    for (state, action), payoff in outcomes.payoffs.items():
        if state not in diseased or action not in actions:
            continue
        is_whole = payoff.cohort or (state, action) in outcomes.without_cohort
        if not is_whole and not _is_a_mixture(structure, payoff.names):
            raise place.error(
                f"the QALYs of {action} in the state {state} are not a cohort's, so may be a gain "
                f"and not a whole life. {remedy}"
            )


def stale_shortfalls(base: Structure, variant: Structure) -> list[str]:
    """A typed total of QALYs holds for one discount rate, one age and one horizon.

    Each message lacks its subject, which is whatever made the change.
    """
    if not (has_severity(base) and has_severity(variant)):
        return []
    typed = [
        name
        for name in (GENERAL, CURRENT)
        if name in base.graph.values and name in variant.graph.values
        if not totals_read(variant, variant.graph, [name])
    ]
    changed = {name for name, place in variant.replaced.items() if base.replaced.get(name) != place}

    def timing(structure: Structure, key: str) -> list[str]:
        """Of its Markov models, as written."""
        names = {own.chain.timing.get(key) for own in structure.cohorts.values()}
        behind = structure.graph.behind(filter(None, names))
        return sorted(f"{name} = {structure.graph.values[name].text}" for name in behind)

    causes = {
        "discount rate": base.settings.discount.qalys != variant.settings.discount.qalys,
        "starting age": timing(base, "start_age") != timing(variant, "start_age"),
        "horizon": len(typed) == 1 and timing(base, "cycles") != timing(variant, "cycles"),
    }
    if not any(causes.values()):
        return []
    cause = listed(key for key, holds in causes.items() if holds)
    return [
        f"changes the {cause}, which the typed {name} cannot follow, so the shortfall would "
        f"be wrong. Give `{name}` its value with that change, or name a cohort for it under "
        "`settings`."
        for name in typed
        if changed.isdisjoint(variant.graph.behind([name]))
        if base.graph.values[name].text == variant.graph.values[name].text
    ]


def _is_a_mixture(structure: Structure, names: list[str]) -> bool:
    """Whether these values read cohorts' totals, and take none of them away."""
    graph = structure.graph
    readers = (n for n in graph.behind(names) if totals_read(structure, graph, [n]))
    texts = [graph.values[name].text.replace("1 - ", "").replace("1-", "") for name in readers]
    return bool(texts) and not any("-" in text for text in texts)


def remaining_qalys(structure: Structure, scope: Scope) -> tuple[Expression, Expression]:
    """Those of the general population, and of people with the condition under current care."""
    general = mean_over_people(structure, scope, GENERAL)
    if CURRENT in structure.graph.values:
        return general, mean_over_people(structure, scope, CURRENT)
    ledger, people = ledger_of(structure, structure.comparator, scope), structure.people
    ill = in_each_state([as_expression(int(state in people.diseased)) for state in people.states])
    qalys, share = (
        PerPerson().of(ledger.people * ill, own) for own in (ledger.total("qalys"), ill)
    )
    return general, qalys / share


def mean_over_people(structure: Structure, scope: Scope, name: str) -> Expression:
    traits, read = structure.traits, scope.graph.behind([name])
    terms = []
    for levels in kinds_of_people(traits, [own for own in traits if level_name(own) in read]):
        shares = [scope.expression(traits[trait].names[level]) for trait, level in levels.items()]
        terms.append(product([*shares, scope.redefine(having(traits, levels)).expression(name)]))
    return add_up(terms)
