"""Which values of a model a slider can move, and how far."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from dxecon.decision.model import Model, model_of
from dxecon.decision.pathways.versions import readings
from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.decision.testing.dependence import Dependence
from dxecon.decision.testing.joint_results import connected
from dxecon.decision.testing.measures import phi_bounds
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import each
from dxecon.errors import InputError, listed
from dxecon.graph.distributions.joint_inputs import DirichletShare
from dxecon.graph.expressions.nodes import DRAW
from dxecon.graph.population_average import open_settings
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.operating_points.axis import NAMES, WIDEST_EVEN, leader
from dxecon.psa.results.inputs import input_draws
from dxecon.psa.run import Run
from dxecon.spec.records import plain_copy
from dxecon.spec.sections.values import REST

WTP = "wtp"
ANY = (-math.inf, math.inf)
MEASURES = {
    "correlation": "Correlation",
    "odds_ratio": "Odds ratio",
    "share_of_max": "Share of the greatest covariance",
    "latent_correlation": "Latent correlation",
}

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Addition:
    """An entry that the model needs before a slider has anything to move."""

    section: str
    key: str
    entry: Any


@dataclass(frozen=True)
class Control:
    """What a slider needs to know of the value that it moves."""

    label: str
    kind: str  # prevalence, wtp, point, dependence or value
    track: Span  # what is worth offering; a typed value may lie beyond it
    limits: Callable[[Scope], Span] = lambda scope: ANY  # as far as they have a closed form
    log: bool = False
    whole: bool = False
    modelled: str = ""  # what the model says, in words
    addition: Addition | None = None
    start: float = 0  # its value until that addition is made


def extended(model: Model, additions: list[Addition]) -> Model:
    """The model with these entries added."""
    root = model.structure.place
    entries: dict[tuple[str, ...], object] = {
        (new.section, new.key): new.entry for new in additions
    }
    return model_of(model.spec.with_keys(entries, root), root, model.replaced)


def controls(run: Run) -> dict[str, Control]:
    """Every value of the run's model that a slider can move, by name."""
    structure, scope, found = run.model.structure, run.evaluation.scope, {}
    if structure.people.has_prevalence:
        top = min(1, 20 * float(scope[PREVALENCE].mean())) or 1
        modelled = structure.graph.values[PREVALENCE].text
        found[PREVALENCE] = Control(
            "Prevalence", PREVALENCE, (0, top), lambda _: (0, 1), modelled=modelled
        )
    label = f"Willingness to pay ({run.currency} per QALY)"
    found[WTP] = Control(
        label, WTP, (0, max(run.simulation.acceptability)), lambda _: (0, math.inf)
    )
    found |= _points(run)
    for entry in structure.joint.entries:
        found |= _stated_dependence(structure, entry)
    found |= _unstated_dependence(structure, scope)
    found |= {name: c for name, c in _values(structure, scope) if name not in found}
    # The model with such a value replaced would be calibrated again, and give other results.
    fitted = structure.calibration.rests_on if structure.calibration else frozenset()
    return {name: control for name, control in found.items() if name not in fitted}


def _points(run: Run) -> Iterator[tuple[str, Control]]:
    structure, scope = run.model.structure, run.evaluation.scope
    readers: dict[Test, list[tuple[str, Scope]]] = {}
    for strategy, test, inner in readings(structure, scope):
        readers.setdefault(leader(structure, test.name), []).append((strategy, inner))
    for test, read in readers.items():
        if not test.curve or _is_flat(structure, scope, test):
            continue
        kind = test.curve.point
        own = [f"{test.name}.{key}" for key in (kind, "cutoffs.low", "cutoffs.high")]
        if any(scope.expression(n).axes - {DRAW} for n in own if n in scope.graph.values):
            continue  # no one slider can stand for a point that differs by age or trait
        low, high = (0.005, 0.995) if kind == "fpf" else test.curve.observed or (0, 1)
        log = kind == "cutoff" and low > 0 and high / low > WIDEST_EVEN
        control = partial(Control, kind="point", track=(low, high), log=log)
        if not test.movable:
            ends = f"{test.name}.cutoffs.low", f"{test.name}.cutoffs.high"
            below, above = partial(_at_most, ends[1]), partial(_at_least, ends[0])
            yield ends[0], control(f"{test.label}: lower cut-off", limits=below)
            yield ends[1], control(f"{test.label}: upper cut-off", limits=above)
            continue
        name, addition = f"{test.name}.{kind}", None
        if name not in scope.graph.values:
            continue
        if all(inner.graph.values[name] is not scope.graph.values[name] for _, inner in read):
            addition = _free_strategy(run.model, test, name, read[0][0])
        yield (
            name,
            control(
                f"{test.label}: {NAMES[kind]}",
                limits=partial(_declared, name),
                modelled=scope.graph.values[name].text or "the summary point",
                addition=addition,
                start=float(scope[name].mean()),
            ),
        )


def _is_flat(structure: Structure, scope: Scope, test: Test) -> bool:
    return bool(structure.joint_inputs[test.evidence].sample(scope.rows).why_no_curve)


def _free_strategy(model: Model, test: Test, name: str, strategy: str) -> Addition:
    """Every strategy sets its own point, so the slider gets a copy of one that does not."""
    key = f"{test.label} at the chosen {NAMES[name.rpartition('.')[2]]}"
    written = plain_copy(model.spec.strategies[model.structure.families[strategy]])
    if isinstance(written, Mapping) and name in written.get("with", ()):
        entry = {k: part for k, part in written.items() if k not in ("for", "with")}
        if others := {k: value for k, value in written["with"].items() if k != name}:
            entry["with"] = others
        try:
            extended(model, [copy := Addition("strategies", key, entry)])
            return copy
        except InputError:
            pass  # the rest of it needs the variables of its `for`
    return Addition("strategies", key, test.name)


def _stated_dependence(structure: Structure, entry: Dependence) -> dict[str, Control]:
    if entry.measure == "evidence":
        binary_pair = len(entry.tests) == 2 and all(test.is_binary for test in entry.tests)
        measure = "odds_ratio" if binary_pair else "latent_correlation"
        written = {"tests": [test.name for test in entry.tests], measure: int(binary_pair)}
        addition = Addition("dependence", entry.name, written)
        control = _dependence(structure, measure, [entry.tests], "", "from the evidence", addition)
        return {f"{entry.name}.{measure}": control}
    joined: dict[tuple[str, str], list[tuple[Test, ...]]] = {}
    for state, terms in entry.terms.items():
        for positions, name in terms.items():
            joined.setdefault((name, state), []).append(tuple(entry.tests[at] for at in positions))
    return {
        name: _dependence(structure, entry.measure, sets, state, structure.graph.values[name].text)
        for (name, state), sets in joined.items()
    }


def _unstated_dependence(structure: Structure, scope: Scope) -> Iterator[tuple[str, Control]]:
    """Tests that share a path and are independent only by default."""
    free = [name for name, block in structure.joint.block_of.items() if len(block) == 1]
    pairs = [pair for pair in structure.pairs if set(pair) <= set(free)]
    states = structure.people.states
    for group in dict.fromkeys(connected(free, pairs).values()):
        # Across settings the margins reach extremes at which hardly any phi is feasible.
        plain = not open_settings(scope, structure.joint.names(group))
        binary = all(structure.tests[name].is_binary for name in group)
        measure = "correlation" if plain and binary else "latent_correlation"
        own, key = [pair for pair in pairs if pair[0] in group], "_with_".join(group)
        terms = [[*pair, dict.fromkeys(states, 0)] for pair in own]
        addition = Addition("dependence", key, {"tests": list(group), measure: terms})
        for pair, state in ((pair, state) for pair in own for state in states):
            sets = [tuple(structure.tests[name] for name in pair)]
            control = _dependence(structure, measure, sets, state, "independent", addition)
            yield ".".join([key, measure, *pair, state]), control


def _dependence(
    structure: Structure,
    measure: str,
    sets: list[tuple[Test, ...]],
    state: str,
    modelled: str,
    addition: Addition | None = None,
) -> Control:
    names = listed(dict.fromkeys(test.label for tests in sets for test in tests))
    label = f"{MEASURES[measure]} of {names}" + f", if {state}" * bool(state)
    pairs = [
        tests
        for tests in sets
        if measure == "correlation" and len(tests) == 2 and not any(t.parents for t in tests)
    ]
    ratio = measure == "odds_ratio"

    def limits(scope: Scope) -> Span:
        low, high = (0, math.inf) if ratio else (-1.0, 1.0)
        for tests in pairs:
            lows, highs = phi_bounds(
                *(structure.joint.margin(scope, test, {}, state)[0] for test in tests)
            )
            low, high = max(low, float(lows.max())), min(high, float(highs.min()))
        return low, high

    track = (0.01, 1_000) if ratio else (-1, 1)
    return Control(
        label,
        "dependence",
        track,
        limits,
        log=ratio,
        modelled=modelled,
        addition=addition,
        start=float(ratio),
    )


def _values(structure: Structure, scope: Scope) -> Iterator[tuple[str, Control]]:
    graph = scope.graph
    accuracies = {
        name: test
        for test in structure.tests.values()
        for side in test.accuracy.values()
        for name in each(side)
    }
    rests: dict[str, list[str]] = {}
    for rest in (name for name, value in graph.values.items() if value.text == REST):
        for name in graph.values[rest].definition.inputs:
            rests.setdefault(name, []).append(rest)
    entries = tuple(f"{entry.name}." for entry in structure.joint.entries)
    for name, draws in input_draws(structure, scope).items():
        value, test = graph.values[name], accuracies.get(name)
        own_accuracy = test is not None and not test.curve
        if draws is None or name not in structure.used or name.startswith(entries):
            continue
        if value.text == REST or isinstance(value.definition, DirichletShare):
            continue  # neither can move alone
        if not (value.text or own_accuracy) or value.random in structure.evidence:
            continue
        share = value.text.startswith(("beta(", "logitnormal("))
        limits = partial(_limits, name, rests.get(name, []), share)
        track = (0, 1) if share and draws.mean() > 0.2 else _around(name, draws)
        label, whole = value.label or name, name.endswith(".cycles")
        yield name, Control(label, "value", track, limits, whole=whole, modelled=value.text)


def _around(name: str, draws: Array) -> Span:
    middle = float(draws.mean())
    if middle == 0:
        return (0, 1_000) if "cost" in name else (-1, 1)
    low, high = min(3 * middle, float(draws.min()), 0), max(3 * middle, float(draws.max()), 0)
    return max(low, 1) if name.endswith(".cycles") else low, high


def _declared(name: str, scope: Scope) -> Span:
    limits = scope.graph.ranges.get(name)
    return (limits.low, limits.high) if limits else ANY


def _limits(name: str, rests: list[str], share: bool, scope: Scope) -> Span:
    low, high = (0, 1) if share else _declared(name, scope)
    return low, min([high, *(float((scope[rest] + scope[name]).min()) for rest in rests)])


def _at_most(other: str, scope: Scope) -> Span:
    return _declared(other, scope)[0], float(scope[other].min())


def _at_least(other: str, scope: Scope) -> Span:
    return float(scope[other].max()), math.inf
