"""Mistakes in a delay that show only in the model as a whole."""

import itertools
from collections.abc import Iterator

from dxecon.decision.delays.course import Course
from dxecon.decision.delays.delay import Delay
from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.markov.cohorts import cohorts_behind
from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.pathways.tree import Leaf, nodes, withs
from dxecon.decision.structure import Structure
from dxecon.decision.validity.cohort_uses import under
from dxecon.decision.validity.probing import typical
from dxecon.errors import listed
from dxecon.graph.definitions import Drawn
from dxecon.graph.spreads import is_said_to_be_uncertain
from dxecon.spec.sections.spreads import BETWEEN_PEOPLE, UNCERTAIN


def courses(structure: Structure) -> list[Course]:
    """One for each cohort that goes through a delay."""
    return [own.course for own in structure.cohorts.values() if isinstance(own, DelayedCohort)]


def delays_within_a_cycle(structure: Structure) -> Iterator[str]:
    """Probabilities for a whole cycle do not say what happens in a part of one."""
    graph = structure.graph
    for course in (course for course in courses(structure) if not course.is_continuous):
        delay, chain = course.delay, course.missed.chain
        names = [delay.after] if delay.after else [*delay.rates.values()]
        years = typical(structure, graph, chain.timing["cycle_years"])
        known = [typical(structure, graph, n) for n in names if not graph.reveals_secret(n)]
        waits = known if delay.after else [1 / rate for rate in known if rate > 0]
        if any(0 < wait < years * (1 - 1e-9) for wait in waits):
            yield (
                f"{delay.place}: this delay is shorter than a cycle of {chain.name}, which is "
                "followed by cycles. What the delay loses is then interpolated, and can be out by "
                "a fifth or more. Write the moves as rates, with no `counting`, or shorten the "
                "cycle."
            )


def check_delays(structure: Structure) -> None:
    """Refuse a delay whose meaning is open, or that would pass over a part of the model."""
    for course in courses(structure):
        _check_after(structure, course.delay)
        _check_tests(structure, course.delay)
        _check_totals(structure, course)
        _check_time(structure, course)


def _check_after(structure: Structure, delay: Delay) -> None:
    if delay.after is None:
        return
    value = structure.graph.values[delay.after]
    if clocks := clocks_read(structure.graph, [delay.after]):
        raise value.place.error(
            f"a fixed delay is set at the start, so it cannot use `{min(clocks)}`. Give a `rate`."
        )
    is_said = is_said_to_be_uncertain(structure.written.values[delay.after], "after")
    if isinstance(value.definition, Drawn) and not is_said:
        raise value.place.error(
            f"{value.text} may mean two things. If the delay differs between people, write "
            f'`after: {{{BETWEEN_PEOPLE}: "{value.text}"}}`. If everyone has one delay, which is '
            f'uncertain, write `after: {{{UNCERTAIN}: "{value.text}"}}`.'
        )


def _check_tests(structure: Structure, delay: Delay) -> None:
    joint, place = structure.joint, delay.place / "then"
    paths = [node.done for node in nodes(delay.tree) if isinstance(node, Leaf)]
    for first, second in (pair for path in paths for pair in itertools.combinations(path, 2)):
        if joint.needs_entry(first, second):
            raise place.error(
                f"{first} and {second} measure the same thing and share a path, so their "
                "dependence must be stated. Add an entry under `dependence`."
            )
    trees = [*structure.exemplars.values()]
    if delay.can_miss_again and (delay.after is None or delay.visits > 1):
        trees.append(delay.tree)
    misses = (
        n for t in trees for n in nodes(t) if isinstance(n, Leaf) and n.action == delay.action
    )
    earlier = {test for leaf in misses for test in leaf.done}
    related = [
        test
        for test in dict.fromkeys(test for path in paths for test in path)
        if any(
            joint.tests[test].kin == joint.tests[other].kin or other in joint.block_of[test]
            for other in earlier
        )
    ]
    if related and not delay.is_independent:
        raise place.error(
            f"a person who comes back may have had {listed(related, 'or')} before, or a test that "
            "goes with it, and errors may persist. A delay takes each visit's results as "
            "independent, given the true state. To accept that, add `independent: true`. To allow "
            "for errors that persist, also give the accuracy among missed people, as in "
            f"`then: {{with: {{{related[0]}.sensitivity: 0.6}}, pathway: ...}}`."
        )


def _check_totals(structure: Structure, course: Course) -> None:
    """A delay follows its cohorts' states, so it would pass over anything done to their totals."""
    delay, graph = course.delay, structure.graph
    for ending in (ending for own in delay.endings.values() for ending in own):
        if read := cohorts_behind(graph, ending.payoff.names):
            raise (delay.place / "then").error(
                f"the outcome {ending.payoff.stage} reads the totals of {read[0].name} in a "
                "formula, and those are counted from time 0. Name it under `cohort` instead."
            )
    for cohort in (phase.cohort for phase in course.phases if phase.cohort):
        for name in (f"{cohort.name}.{measure}" for measure in MEASURES):
            if name in structure.replaced or name in structure.with_targets:
                raise delay.place.error(
                    f"{name} is replaced, but this delay follows that cohort state by state, so "
                    "would not see it. Replace a value of its Markov model."
                )


def _check_time(structure: Structure, course: Course) -> None:
    delay, clocks = course.delay, set[str]()
    on_the_way = [own for _, own in withs(delay.tree)]
    for cohort in (phase.cohort for phase in course.phases[1:] if phase.cohort):
        graph = under(structure.graph, [*on_the_way, cohort.replacements])
        read = clocks_read(graph, cohort.chain.names) & {"time", "cycle"}
        if read and not delay.time:
            raise delay.place.error(
                f"the cohort {cohort.name} reads `{min(read)}`, and people join it late. Say what "
                "that clock means: `time: continues` if it is the time since the model's start, or "
                "`time: restarts` if it is the time since being found."
            )
        clocks |= read
    can_restart = delay.after and delay.visits == 1 and course.is_continuous
    if delay.time == "restarts" and clocks and not (can_restart and clocks == {"time"}):
        raise (delay.place / "time").error(
            "only `time` can restart, after one fixed delay in continuous time. Otherwise write "
            "the time since being found as `time_in_state`, in a state with a `tunnel`."
        )
