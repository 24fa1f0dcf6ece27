"""What makes a Markov model's results wrong, and shows without running it."""

import re

from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.markov.chain import has_rates, is_continuous
from dxecon.decision.markov.clocks import Reading
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.cycle_length import Change
from dxecon.decision.markov.starts import start_of
from dxecon.decision.structure import Structure
from dxecon.decision.validity.cohort_uses import under, ways
from dxecon.graph.definitions import chain_of_names, fixed
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.scope import Scope

_CYCLES_A_YEAR = (3, 6, 12, 13, 24, 26, 52, 365)  # whose lengths no decimal gives exactly


def unconverted_cycles(structure: Structure) -> list[str]:
    """A message for each change of a cycle's length that something does not follow."""
    rows = Rows(structure.settings.draws, structure.settings.seed, at_means=True)
    found = []
    for cohort, applied in ways(structure):
        if isinstance(cohort, DelayedCohort):  # it follows if the cohorts that it is made of do
            continue
        chain, after = cohort.chain, under(structure.graph, applied)
        timing = after.behind([chain.timing["cycle_years"]])
        others = [own for own in applied if timing.isdisjoint(own)]
        before = under(structure.written, others)
        change = Change(chain, before, after, rows, structure.reshaped)
        if fault := change.fault():
            found.append(f"{after.values[change.causes[0]].place}: {fault}")
        for title, sweep in structure.sweeps.items():
            if timing.isdisjoint(sweep.grids):
                continue
            for end in (0, -1):
                place = structure.place / "sweeps" / title
                ends = {n: Value(fixed(g[end]), place) for n, g in sweep.grids.items()}
                swept = under(structure.graph, [ends, *applied])
                if fault := Change(chain, after, swept, rows).fault():
                    found.append(f"{place}: {fault}")
                    break
    return list(dict.fromkeys(found))


def tests_of_an_instant(structure: Structure) -> list[str]:
    """A message for each `time == 5` or the like, which lasts no time where time is continuous."""
    found = []
    for cohort, applied in ways(structure):
        chain, graph = cohort.chain, under(structure.graph, applied)
        if not chain.counting and has_rates(graph, chain):
            found += [
                f"{graph.place(name)}: {chain.name} has rates and no `counting`, so its time is "
                "continuous, and a clock equals one number for no time at all. Give a span, as in "
                "`65 <= age < 66`; or test `cycle`; or name a `counting`, to read each clock at "
                "the cycle's start."
                for name in _reading(cohort, graph).instants
            ]
    return list(dict.fromkeys(found))


def rounded_cycles(structure: Structure) -> list[str]:
    """A message for each cycle of 0.0833 years or the like, if a clock is compared with anything.

    Twelve of those fall short of a year, so `time < 1` holds for thirteen.
    """
    found = []
    for cohort, applied in ways(structure):
        chain, graph = cohort.chain, under(structure.graph, applied)
        length = graph.values[chain_of_names(graph, chain.timing["cycle_years"])[-1]]
        if not re.fullmatch(r"0?\.\d{3,11}", length.text) or is_continuous(chain, graph):
            continue
        last_digit = 10.0 ** -len(length.text.partition(".")[2])
        meant = [n for n in _CYCLES_A_YEAR if abs(float(length.text) - 1 / n) < last_digit]
        if meant and not all(each.lookup for each in _reading(cohort, graph).boundaries):
            found.append(
                f"{length.place}: {meant[0]} cycles of {length.text} are not quite a year, so a "
                f"comparison with a clock can be out by a whole cycle. Write 1 / {meant[0]}."
            )
    return list(dict.fromkeys(found))


def _reading(cohort: Cohort, graph: Graph) -> Reading:
    scope = Scope(graph, Rows(1, 0, at_means=True))
    return start_of(cohort.chain, cohort.start, cohort.rates, scope).reading
