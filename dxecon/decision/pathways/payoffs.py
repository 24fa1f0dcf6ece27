"""Costs and QALYs: of a test, of a node of a pathway, and of what follows each action."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dxecon.decision import effect_amounts
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.pathways.mixtures import Mixture, declare_mixture
from dxecon.decision.people import People
from dxecon.decision.varying import Conditions, convert, each
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import total
from dxecon.graph.named_values import Value
from dxecon.spec.places import Place
from dxecon.spec.sections.by import Varying
from dxecon.spec.sections.outcomes import NO_COHORT, OutcomeSpec, OutcomesSpec
from dxecon.spec.sections.pathways import Node
from dxecon.spec.sections.programmes import ActionSpec
from dxecon.spec.sections.tests import TestSpec


@dataclass(frozen=True, eq=False)
class Payoff:
    """The names of the cost and QALYs that one test, node or outcome adds."""

    stage: str  # where in the pathway it falls
    cost: Varying[str]
    qalys: Varying[str]
    life_years: str | None = None
    # For an outcome with a cohort, whose totals the names above include: the cohort, and the rest.
    cohort: Cohort | Mixture | None = None
    own: "Payoff | None" = None
    programme: str = ""  # if this is all that follows from entering one

    @property
    def names(self) -> list[str]:
        """The values that it reads."""
        return [*each(self.cost), *each(self.qalys), *filter(None, [self.life_years])]


def declare_payoff(
    name: str,
    spec: TestSpec | Node | OutcomeSpec | ActionSpec,
    place: Place,
    values: Declarations,
    people: People,
    stage: str,
) -> Payoff:
    """`NAME.cost` and `NAME.qalys`, which exist even if left at 0, so can be replaced."""
    conditions = Conditions(values, people.states)
    zero = Value(total([]), place)
    written_cost, written_qalys = (zero if own is None else own for own in (spec.cost, spec.qalys))
    cost = conditions.declare(f"{name}.cost", written_cost, place / "cost", values.cost)
    qalys = conditions.declare(f"{name}.qalys", written_qalys, place / "qalys", values.value)
    years = None
    if isinstance(spec, OutcomeSpec) and spec.life_years is not None:
        years = values.value(f"{name}.life_years", spec.life_years, place / "life_years")
    kind = {TestSpec: "test", OutcomeSpec: "action", ActionSpec: "action"}.get(type(spec), "node")
    moves, own = spec.move if isinstance(spec, ActionSpec) else {}, name.rpartition(".")[2]
    events = effect_amounts.states_counted(values, kind, own, moves, people.states)
    if years and effect_amounts.effect_of(values).kind == "life_years":
        return Payoff(stage, cost, effect_amounts.of_life_years(values, years, qalys), years)
    return Payoff(
        stage, cost, effect_amounts.of_payoff(values, qalys, events, people.states), years
    )


def with_cohort(
    own: Payoff, cohort: Cohort | Mixture, values: Declarations, place: Place
) -> Payoff:
    """The payoff with a cohort's totals added."""

    def plus(measure: str) -> Callable[[str], str]:
        def added(part: str) -> str:
            name, parts = f"{part} + {cohort.name}.{measure}", [part, f"{cohort.name}.{measure}"]
            # Outcomes share a part, and so this sum, where the effect is not QALYs.
            return name if name in values.values else values.derive(name, total(parts), place)

        return added

    years = plus("life_years")(own.life_years) if own.life_years else f"{cohort.name}.life_years"
    cost, qalys = convert(own.cost, plus("cost")), convert(own.qalys, plus("qalys"))
    return Payoff(own.stage, cost, qalys, years, cohort, own)


@dataclass(frozen=True)
class Outcomes:
    """What follows each action in each true state."""

    payoffs: Mapping[tuple[str, str], Payoff]  # by state and action
    actions: Mapping[str, Place]  # where each is first declared
    place: Place
    without_cohort: frozenset[tuple[str, str]]  # those that say `cohort: none`


def declare_outcomes(
    states: OutcomesSpec,
    place: Place,
    values: Declarations,
    people: People,
    cohorts: Mapping[str, Cohort],
) -> Outcomes:
    """The section `outcomes`, with the totals of any cohort added in."""
    for state in states:
        with_cause = "state, so nobody can reach its outcomes:"
        (place / state).choose(state, people.states, with_cause)
    payoffs, actions, without_cohort = {}, {}, set()
    for state, given in states.items():
        for action, spec in given.items():
            where = place / state / action
            if action not in actions:
                values.claim(action, "action", where)
                actions[action] = where
            name = f"outcomes.{state}.{action}"
            payoff = declare_payoff(name, spec, where, values, people, f"{state}: {action}")
            if not isinstance(spec.cohort, str):
                shares = values.partition(f"{name}.cohort", spec.cohort, where / "cohort")
                shares.place.only(shares.names, cohorts, "cohort")
                mixture = declare_mixture(f"{name}: mixed cohorts", shares, cohorts, values)
                payoff = with_cohort(payoff, mixture, values, where)
            elif spec.given("cohort"):
                choices = dict.fromkeys([*cohorts, NO_COHORT])
                if (where / "cohort").choose(spec.cohort, choices, "cohort") in cohorts:
                    payoff = with_cohort(payoff, cohorts[spec.cohort], values, where)
                else:
                    without_cohort.add((state, action))
            payoffs[state, action] = payoff
    return Outcomes(payoffs, actions, place, frozenset(without_cohort))
