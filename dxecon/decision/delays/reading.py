"""Reading the `found` of an outcome."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.delays.amounts import Amounts, amounts_of, weighted
from dxecon.decision.delays.course import Course, reachable
from dxecon.decision.delays.delay import Delay, Ending, Marks, Phase
from dxecon.decision.delays.joining import Joiner
from dxecon.decision.markov.chain import has_rates, states_by_cycle
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.pathways.flow import Flow
from dxecon.decision.pathways.mixtures import Mixture, declare_mixture, members
from dxecon.decision.pathways.payoffs import Outcomes, Payoff, with_cohort
from dxecon.decision.pathways.reading import PathwayReader
from dxecon.decision.pathways.sources import ACTION, STEP, Sources
from dxecon.decision.pathways.tree import Chance, Leaf, Step, Tree, Unfolder, nodes
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.varying import each, pick
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import total
from dxecon.graph.named_values import Range
from dxecon.graph.scope import Scope
from dxecon.graph.spreads import declare_personal
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.delays import DelaySpec
from dxecon.spec.sections.outcomes import NO_COHORT, OutcomesSpec

COUNTED_AT_ENDS = ("trapezoid", "start", "end")
_YEARS = Range(0, np.inf, "A delay is in years, and is never negative.")
_RATE = Range(0, np.inf, "A rate is visits for each person in a year, and is never negative.")


@dataclass
class DelayReader:
    """Gives each outcome that has a `found` a cohort that follows its people through the delay."""

    specs: OutcomesSpec
    outcomes: Outcomes
    pathways: PathwayReader
    unfolder: Unfolder
    joint: Joint
    values: Declarations
    cohorts: dict[str, Cohort]  # to which it adds

    def read_all(self) -> Outcomes:
        """The outcomes, with their delays."""
        payoffs = dict(self.outcomes.payoffs)
        for state, given in self.specs.items():
            for action, spec in given.items():
                if spec.found is not None:
                    delay = self._delay(state, action, spec.found)
                    payoffs[state, action] = self._payoff(delay, payoffs[state, action])
        return replace(self.outcomes, payoffs=payoffs)

    def _delay(self, state: str, action: str, spec: DelaySpec) -> Delay:
        name = f"outcomes.{state}.{action}.found"
        place, lifetime = (
            self.outcomes.place / state / action / "found",
            self.outcomes.payoffs[state, action].cohort,
        )
        if lifetime is None:
            raise place.error(
                "people need a `cohort` to live by until they are found. Give this outcome one."
            )
        missed = list(members(lifetime))
        states = (each for cohort in missed for each in cohort.chain.states)
        living = list(dict.fromkeys(each.name for each in states if each.alive))
        after, rates, returning = self._timing(name, spec, living, place)
        for source in spec.move:
            (place / "move" / source).choose(source, living, "living health state")
        tree = self._tree(name, spec, action, place / "then")
        people = self.joint.people.states
        actions = {
            end: {s: _own(self.outcomes.payoffs.get((s, end))) for s in people}
            for end in self.outcomes.actions
        }
        flow = Flow(tree, Sources(self.joint.tests, actions, people, lambda _: ()), len(people))
        reached = {each for cohort in missed for each in reachable(cohort) if each in returning}
        true_states = dict.fromkeys(s if s in people else state for s in living if s in reached)
        endings = {s: list(self._endings(flow, s, action, place)) for s in true_states}
        read = {*filter(None, [after]), *rates.values(), *self._read_by(flow, endings)}
        marks = self._marks(name, flow, place)
        read |= {marks.ahead, marks.outcomes, *marks.uses.values()}
        delay = Delay(
            name=name,
            state=state,
            action=action,
            after=after,
            rates=rates,
            returning=tuple(returning),
            visits=spec.visits,
            tree=tree,
            flow=flow,
            joint=self.joint,
            endings=endings,
            moves=spec.move,
            time=spec.time,
            is_independent=spec.independent,
            marks=marks,
            names=frozenset(read),
            place=place,
        )
        _check_visits(delay, spec, lifetime)
        return delay

    def _marks(self, name: str, flow: Flow, place: Place) -> Marks:
        def mark(what: str) -> str:
            return self.values.derive(f"{name}: mark on {what}", total([]), place)

        used = dict.fromkeys(own.source.name for own in flow.places if own.source.kind != STEP)
        uses = {each: mark(f"each use of {each}") for each in used}
        return Marks(mark("visits ahead"), mark("outcomes"), uses)

    def _timing(
        self, name: str, spec: DelaySpec, living: list[str], place: Place
    ) -> tuple[str | None, dict[str, str], list[str]]:
        """The name of a fixed delay or of each state's rate, and the states that come back."""
        values = self.values
        for state in spec.in_:
            (place / "in").choose(state, living, "living health state")
        returning = spec.in_ or living
        if spec.after is not None:
            after = declare_personal(f"{name}.after", spec.after, place / "after", values, "delay")
            values.ranges[after] = _YEARS
            return after, {}, returning
        name, place = f"{name}.rate", place / "rate"
        if isinstance(spec.rate, dict):
            place.only(spec.rate, living, "living health state")
            rates = {
                s: values.value(f"{name}.{s}", r, place / s, _RATE) for s, r in spec.rate.items()
            }
            return None, rates, list(rates)
        assert spec.rate is not None
        return (
            None,
            dict.fromkeys(returning, values.value(name, spec.rate, place, _RATE)),
            returning,
        )

    def _tree(self, name: str, spec: DelaySpec, action: str, place: Place) -> Tree:
        tree = self.unfolder.strategy(
            self.pathways.read_track(f"{name}.then", spec.then, place), place
        )
        if all(node.action == action for node in nodes(tree) if isinstance(node, Leaf)):
            raise place.error(
                f"every visit would end in {action} again, so nobody is found. Under `then`, "
                "give the action that found people get, or a pathway that leads to it."
            )
        return tree

    def _endings(self, flow: Flow, state: str, missing: str, place: Place) -> Iterator[Ending]:
        ends = [(at, own) for at, own in enumerate(flow.places) if own.source.kind == ACTION]
        several_withs = len({own.region for _, own in ends if own.source.name != missing}) > 1
        for entry, (source, region, _) in ends:
            if (action := source.name) == missing:
                continue
            payoff = self._outcome(state, action, place / "then")
            mixture = payoff.cohort if isinstance(payoff.cohort, Mixture) else None
            for cohort in members(payoff.cohort) if payoff.cohort else [None]:
                name = cohort.name if cohort else f"after {action}"
                name += f" {region + 1}" if several_withs else ""
                yield Ending(entry, Phase(cohort, region, name), payoff.own or payoff, mixture)

    def _outcome(self, state: str, action: str, place: Place) -> Payoff:
        """That of an action in which a visit ends."""
        payoff, spec = (
            self.outcomes.payoffs.get((state, action)),
            self.specs.get(state, {}).get(action),
        )
        what = f"a visit can end in {action}, whose outcome in the state {state}"
        if payoff is None or spec is None:
            is_programme = payoff and payoff.programme
            why = "is a programme, which starts only at time 0" if is_programme else "is missing"
            raise place.error(f"{what} {why}. End in an action whose outcome has a `cohort`.")
        if payoff.cohort is None and (state, action) not in self.outcomes.without_cohort:
            raise place.error(
                f"{what} names no cohort, so the rest of those people's lives is unknown. Give it "
                f"a `cohort` or, if its own amounts are all that follows, `cohort: {NO_COHORT}`."
            )
        if spec.found is not None or spec.life_years is not None:
            key = "life_years" if spec.found is None else "found"
            raise place.error(
                f"{what} has a `{key}` of its own, which cannot start part-way through a life. "
                "End in an action that has none."
            )
        return payoff

    def _read_by(self, flow: Flow, endings: Mapping[str, list[Ending]]) -> Iterator[str]:
        yield from self.joint.names({test for stop in flow.stops for test in stop.done_in})
        for source in (place.source for place in flow.places if place.source.kind != ACTION):
            yield from (name for own in source.payoffs.values() if own for name in own.names)
        for ending in (ending for own in endings.values() for ending in own):
            yield from ending.payoff.names
            yield from ending.mixture.shares.names.values() if ending.mixture else ()
        graph = self.values.graph()
        for node in (stop.node for stop in flow.stops):
            if isinstance(node, Chance):
                yield from each(node.chance)
            elif isinstance(node, Step) and node.replacements:
                own = {graph.resolve(n, v.place): v for n, v in node.replacements.items()}
                for value in (*own.values(), *graph.expand(own).values()):
                    yield from value.definition.inputs & graph.values.keys()

    def _payoff(self, delay: Delay, written: Payoff) -> Payoff:
        """The outcome's own amounts, and the totals of its people through the delay."""
        assert written.cohort and written.own
        shares = members(written.cohort)
        joiners = [self._joiner(delay, cohort) for cohort in shares]
        delayed = {joiner.missed.name: joiner.cohort() for joiner in joiners}
        self.cohorts |= {cohort.name: cohort for cohort in delayed.values()}
        lifetime: Cohort | Mixture = next(iter(delayed.values()))
        if isinstance(written.cohort, Mixture):
            name = f"{delay.name}: mixed cohorts"
            lifetime = declare_mixture(name, written.cohort.shares, delayed, self.values)
        own = written.own
        if not all(joiner.course.is_continuous for joiner in joiners):
            own = _with_first_visits(own, delay.state, joiners, list(shares.values()))
        return with_cohort(own, lifetime, self.values, delay.place)

    def _joiner(self, delay: Delay, missed: Cohort) -> Joiner:
        graph = self.values.graph()
        course = Course(delay, missed, is_continuous=False)
        chains = list(dict.fromkeys(phase.cohort.chain for phase in course.phases if phase.cohort))
        graph.check(delay.names.union(*(p.cohort.inputs for p in course.phases if p.cohort)))
        _check_states(course)
        kinds = {
            (chain.counting, chain.discount_at, bool(states_by_cycle(graph, chain)))
            for chain in chains
        }
        if len(kinds) > 1:
            raise delay.place.error(
                f"people go between {listed(chain.name for chain in chains)}, which are not "
                "counted alike. Give them one `counting` and `discount_at`, and rates in all or in "
                "none."
            )
        if missed.chain.counting not in ("", *COUNTED_AT_ENDS):
            raise delay.place.error(
                f"a delay cannot be followed with `counting: {missed.chain.counting}`. Use "
                f"{listed(COUNTED_AT_ENDS, 'or')}, or leave `counting` out."
            )
        is_continuous = not missed.chain.counting and not states_by_cycle(graph, missed.chain)
        is_continuous &= any(has_rates(graph, chain) for chain in chains)
        name, label = f"{missed.name}.until_found", f"{missed.label}, until found"
        if name in self.cohorts:
            name += f".{delay.state}.{delay.action}"
            label += f" ({delay.state}: {delay.action})"
        return Joiner(name, label, replace(course, is_continuous=is_continuous), self.values)


def _own(payoff: Payoff | None) -> Payoff | None:
    return payoff and (payoff.own or payoff)


def _with_first_visits(
    own: Payoff, state: str, joiners: list[Joiner], shares: list[str | None]
) -> Payoff:
    """By cycles, some visits fall before the first. They join the outcome's own amounts."""
    cost, qalys = (pick(name, {TRUE_STATE: state}) for name in (own.cost, own.qalys))

    def amounts(scope: Scope) -> Amounts:
        first = (
            (scope.expression(share) if share else 1, joiner.course.start(scope)[1])
            for joiner, share in zip(joiners, shares, strict=True)
        )
        return weighted([(1, amounts_of(scope, cost, qalys)), *first])

    read = frozenset([cost, qalys, *filter(None, shares)]).union(
        *(j.read_at_start for j in joiners)
    )
    whole_cost, whole_qalys = joiners[0].amounts("at the start", amounts, read)
    return replace(own, cost=whole_cost, qalys=whole_qalys)


def _check_visits(delay: Delay, spec: DelaySpec, lifetime: Cohort | Mixture) -> None:
    if delay.after and delay.can_miss_again and not spec.given("visits"):
        raise delay.place.error(
            f"a visit can end in {delay.action} again. Say how often a person then comes back: "
            "`visits: 1` for once only, or `visits: 3` for up to three, each after the same delay."
        )
    if spec.visits > 1 and not delay.can_miss_again:
        raise (delay.place / "visits").error(
            f"no visit ends in {delay.action}, so nobody comes back twice. Remove this."
        )
    mixed = (end for own in delay.endings.values() for end in own if end.mixture)
    if isinstance(lifetime, Mixture) and next(mixed, None):
        raise delay.place.error(
            "people are in a mixture of cohorts both before and after they are found, which leaves "
            "open who goes to which. For a lasting difference, use one cohort on each side and a "
            "trait, as in `start_age: {by: age_group, young: 45, old: 72}`."
        )


def _check_states(course: Course) -> None:
    """Each person who is found must have a state to go on in."""
    delay = course.delay
    if not course.returning:
        raise delay.place.error(
            f"nobody in the cohort {course.missed.name} reaches {listed(delay.returning, 'or')}, "
            "so nobody is found. Name a state that they do reach."
        )
    for name in course.returning:
        for phase, state in course.found_in(name):
            if phase.cohort is None:
                continue
            choices = [each.name for each in phase.cohort.chain.states]
            if name in delay.moves:
                where = delay.place / "move" / name
                where.choose(delay.moves[name], choices, f"state of {phase.cohort.chain.name}")
            elif state is None or name not in reachable(phase.cohort):
                raise delay.place.error(
                    f"people can be found in the state {name}, which nobody in the cohort "
                    f"{phase.cohort.name} is ever in. Say where they go on, as in "
                    f"`move: {{{name}: {next(iter(phase.cohort.start.names))}}}`, or list under "
                    "`in` the states in which people are found."
                )
