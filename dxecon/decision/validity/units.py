"""Numbers that were given in the wrong unit: percent for a proportion, or months for years."""

import ast
from collections.abc import Iterator

import numpy as np

from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.markov.chain import CLOCKS, Chain
from dxecon.decision.markov.curves import Survival
from dxecon.decision.structure import Structure
from dxecon.decision.validity.cohort_uses import under, ways
from dxecon.decision.validity.probing import by_cycle, horizon, typical
from dxecon.formulas.formula import ANNUITY, CALL, Formula
from dxecon.graph.definitions import Computed, Drawn
from dxecon.graph.named_values import Graph, Value, layers

MOST_UTILITY = 2  # a patient's and a carer's
MOST_RATE, MOST_LIFE = 0.5, 100  # of an annuity
_ARGUMENT = "an argument of an annuity"


def utilities_in_percent(structure: Structure) -> list[str]:
    """Those that come from a table or change by cycle, which nobody sees as one number."""
    found, seen = [], set()
    for cohort, applied in ways(structure) if structure.effect.is_qalys else ():
        if isinstance(cohort, DelayedCohort):  # its utilities are those of other cohorts
            continue
        graph, chain = under(structure.graph, applied), cohort.chain
        for name in (state.utility for state in chain.states):
            behind = graph.behind([name])
            if not any(own in CLOCKS or own.endswith(CALL) for own in behind):
                continue
            if (key := frozenset((own, graph.values[own].text) for own in behind)) in seen:
                continue
            seen.add(key)
            for utilities in by_cycle(structure, graph, chain, name):
                # In a single cycle, it may be a one-off amount.
                if np.sum(utilities > MOST_UTILITY) > (utilities.size > 1):
                    found.append(
                        f"{graph.place(name)}: {name} is as high as {utilities.max():.4g}, but "
                        "full health is 1. If it is in percent, divide it by 100."
                    )
                    break
    return found


def annuities(structure: Structure) -> list[str]:
    """A rate such as 3.5, or a price and a life that have changed places."""
    found = []
    for value in (*structure.graph.values.values(), *structure.versions_with(ANNUITY)):
        for call in _annuities_in(value):
            for graph in _with_arguments(structure, call, value):
                price, years, *rate = (
                    typical(structure, graph, f"{_ARGUMENT} {at}") for at in range(len(call.args))
                )
                if rate and rate[0] >= MOST_RATE:
                    found.append(
                        f"{value.place}: this annuity is at a rate of {100 * rate[0]:g}% a year. "
                        f"Write the rate as a proportion, such as {rate[0] / 100:g} for "
                        f"{rate[0]:g}%, or leave it out to follow the discount rate."
                    )
                if years > MOST_LIFE and years > price:
                    found.append(
                        f"{value.place}: this spreads a price of {price:g} over {years:g} years. "
                        "Write annuity(price, years), in that order and with the life in years."
                    )
    return found


def _annuities_in(value: Value) -> Iterator[ast.Call]:
    for layer in (layer for layer in layers(value) if ANNUITY in layer.text):
        own = getattr(layer.definition, "definition", layer.definition)
        formulas = [own.formula] if isinstance(own, Computed) else []
        formulas += own.recipe.arguments.values() if isinstance(own, Drawn) else ()
        for node in (node for formula in formulas for node in ast.walk(formula.tree)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == ANNUITY:
                yield node


def _with_arguments(structure: Structure, call: ast.Call, value: Value) -> Iterator[Graph]:
    """The graph with a name for each argument; and again under each `with` that reaches one."""
    arguments = {
        f"{_ARGUMENT} {at}": Value(Computed(Formula(value.text, tree)), value.place)
        for at, tree in enumerate(call.args)
    }
    yield (graph := structure.graph.redefine(arguments))
    read = graph.behind(arguments)
    for replacements, _ in structure.under_each_with:
        if not read.isdisjoint(replacements):
            yield under(graph, [replacements])


def delays_past_the_horizon(structure: Structure) -> list[str]:
    """A fixed delay after which nobody is left to find, as when it was given in days."""
    found = []
    for cohort, applied in ways(structure) if structure.delays else ():
        if not isinstance(cohort, DelayedCohort) or not (name := cohort.course.delay.after):
            continue
        missed = cohort.course.phases[0].cohort
        assert missed
        graph = under(structure.graph, [*applied, missed.replacements])
        after, years = typical(structure, graph, name), _longest(structure, graph, missed.chain)
        if after > years * (1 + 1e-9):
            found.append(
                f"{graph.place(name)}: a delay of {after:g} years is past the horizon of "
                f"{years:g}, so nobody would be found. Give it in years, as in {after:g} / 12 for "
                f"months or {after:g} / 365.25 for days. If nobody is to be found, remove `found` "
                "or give the horizon itself."
            )
    return found


def waning_past_the_horizon(structure: Structure) -> list[str]:
    """Beside a curve in months, a waning that would last past the horizon is in months too."""
    found, suffix = [], ".survival"
    curves = [
        (name.removesuffix(suffix), value.definition.per_year)
        for name, value in structure.graph.values.items()
        if isinstance(value.definition, Survival) and value.definition.per_year != 1
        if f"{name.removesuffix(suffix)}.waning.to" in structure.graph.values
    ]
    for cohort, applied in ways(structure) if curves else ():
        if isinstance(cohort, DelayedCohort):
            continue
        graph = under(structure.graph, applied)
        read, years = graph.behind(cohort.chain.names), _longest(structure, graph, cohort.chain)
        for move, per_year in curves:
            end = f"{move}.waning.to"
            if end not in read or graph.values[f"{move}.waning.at"].text:
                continue
            if (last := typical(structure, graph, end)) > years * (1 + 1e-9):
                found.append(
                    f"{graph.place(end)}: waning is in years whatever the curve's `unit`, so this "
                    f"ends after {last:g} years, past the horizon of {years:g}. If it is in the "
                    f"curve's unit, add `at: {per_year:g} * time` under `waning`. If it is in "
                    "years, add `at: time`."
                )
    return found


def _longest(structure: Structure, graph: Graph, chain: Chain) -> float:
    """A scenario may cut the horizon short of what happens in the base case."""
    now, written = (horizon(structure, own, chain) for own in (graph, structure.written))
    return float(np.fmax(now, written))
