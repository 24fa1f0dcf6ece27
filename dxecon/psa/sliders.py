"""Which values of a model a slider can move, and how far."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dxecon.decision.model import Model, model_of
from dxecon.decision.pathways.tree import Chance, Split, Step, nodes
from dxecon.decision.pathways.versions import readings
from dxecon.decision.people import PREVALENCE
from dxecon.decision.screening.programmes import Programme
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
from dxecon.psa.equivalent_dependence import (
    equivalent_latent_correlation,
    equivalent_odds_ratio,
    odds_ratio_formula,
)
from dxecon.psa.operating_points.axis import NAMES, WIDEST_EVEN, leader
from dxecon.psa.planning.demand import Demand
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
SCHEDULE = {"from": "Start age", "to": "Stop age", "every": "Years between rounds"}
# A false match costs little: the sliders then move a strategy of their own.
NAMES_A_SCHEDULE = re.compile(
    r"\d|annual|ennial|year|month|decade|every|once|twice|\b(?:from|until|ages?|aged)\b", re.I
)
FROM_EVIDENCE = "from the evidence"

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
    kind: str  # as `Slider` lists them
    track: Span  # what is worth offering; a typed value may lie beyond it
    limits: Callable[[Scope], Span] = lambda scope: ANY  # as far as they have a closed form
    log: bool = False
    whole: bool = False
    modelled: str = ""  # what the model says, in words
    addition: Addition | None = None
    start: float = 0  # its value until that addition is made
    # The one number that stands for it, where its mean would not.
    equivalent: Callable[[Scope], float] | None = None
    # Where it moves one strategy alone: the parameter that takes the number, and that strategy.
    target: str = ""
    strategy: str = ""
    parameters: tuple[Addition, ...] = ()  # those that its `addition` reads

    @property
    def additions(self) -> tuple[Addition, ...]:
        return (*self.parameters, self.addition) if self.addition else ()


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
    if not run.effect.is_none:
        label = f"Willingness to pay ({run.currency} per {run.effect.singular})"
        top = max(run.simulation.acceptability)
        found[WTP] = Control(label, WTP, (0, top), lambda _: (0, math.inf))
    found |= _points(run)
    for entry in structure.joint.entries:
        found |= _stated_dependence(structure, scope, entry)
    found |= _unstated_dependence(run.model, scope)
    values = dict(_values(structure, scope))
    found |= _schedules(run.model, scope, values)
    found |= _habits(structure, values)
    found |= _limits_on_capacity(structure, scope)
    taken = {*found, *(control.target for control in found.values())}
    found |= {name: control for name, control in values.items() if name not in taken}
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
            key = f"{test.label} at the chosen {NAMES[kind]}"
            addition = _free_strategy(run.model, key, [name], read[0][0], test.name)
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


def _free_strategy(
    model: Model, key: str, names: list[str], strategy: str, plain: object
) -> Addition:
    """Every strategy sets these values itself, so their sliders get a copy of one that does not."""
    written = plain_copy(model.spec.strategies[model.structure.families[strategy]])
    if isinstance(written, Mapping) and any(name in written.get("with", ()) for name in names):
        entry = {k: part for k, part in written.items() if k not in ("for", "with")}
        if others := {k: value for k, value in written["with"].items() if k not in names}:
            entry["with"] = others
        try:
            extended(model, [copy := Addition("strategies", key, entry)])
            return copy
        except InputError:
            pass  # the rest of it needs the variables of its `for`
    return Addition("strategies", key, plain)


def _schedules(
    model: Model, scope: Scope, values: Mapping[str, Control]
) -> Iterator[tuple[str, Control]]:
    """The ages and the interval of the track on which each programme starts its people."""
    structure = model.structure
    offered = {own for name in structure.strategies for own in structure.programmes_of(name)}
    screening = [own for own in structure.programmes.values() if own.tracks and own in offered]
    for programme in screening:
        track = f"{programme.name}.tracks.{next(iter(programme.tracks))}"
        names = {key: f"{track}.{key}" for key in SCHEDULE if f"{track}.{key}" in values}
        if not names:
            continue
        own = f"{programme.label}: " if screening[1:] else ""
        found = {key: values[name] for key, name in names.items()}
        if _is_stated(structure, programme):
            found = _chosen_schedule(model, scope, programme, names, f"{own}Chosen schedule")
        chain = programme.natural.chain.name
        first, cycles, years = (
            float(scope[f"{chain}.{key}"].mean()) if f"{chain}.{key}" in scope.graph.values else 0
            for key in ("start_age", "cycles", "cycle_years")
        )
        for key, control in found.items():
            limits = control.limits
            if (other := {"from": "to", "to": "from"}.get(key)) in found:
                limits = partial(_in_order, key, names[other], found[other].target)
            yield (
                names[key],
                replace(
                    control,
                    label=own + SCHEDULE[key],
                    kind="schedule",
                    track=(1, 10) if key == "every" else (first, first + cycles * years),
                    limits=limits,
                    whole=True,
                ),
            )


def _is_stated(structure: Structure, programme: Programme) -> bool:
    """Whether a strategy that rests on its schedule has one in its name or in a `with`."""
    keys = (f"{programme.name}.tracks.{t}.{key}" for t in programme.tracks for key in SCHEDULE)
    names = [name for name in keys if name in structure.graph.values]
    readers = [s for s in structure.strategies if not structure.reads[s].isdisjoint(names)]
    return any(map(NAMES_A_SCHEDULE.search, readers)) or bool(
        structure.own_versions(names, readers)
    )


def _chosen_schedule(
    model: Model, scope: Scope, programme: Programme, names: Mapping[str, str], title: str
) -> dict[str, Control]:
    """Sliders for one strategy, whose schedule is in parameters that no other strategy reads."""
    structure, graph = model.structure, scope.graph
    for count in itertools.count(1):  # past any name that the model uses for something else
        suffix = f" {count}" if count > 1 else ""
        strategy = title + suffix
        targets = {key: f"chosen_{programme.name}_{key}{suffix.strip()}" for key in names}
        is_new = strategy not in structure.strategies and not graph.values.keys() & targets.values()
        if is_new or all(
            [s for s in structure.strategies if target in structure.reads[s]] == [strategy]
            for target in targets.values()
        ):
            break
    starts = {key: float(scope[names[key] if is_new else targets[key]].mean()) for key in names}
    addition, parameters = None, []
    if is_new:
        like = next(s for s in structure.strategies if programme in structure.programmes_of(s))
        plain = {"programme": programme.name}
        entry = _free_strategy(model, strategy, [*names.values()], like, plain).entry
        schedule = {names[key]: target for key, target in targets.items()}
        addition = Addition(
            "strategies", strategy, {**entry, "with": {**entry.get("with", {}), **schedule}}
        )
        parameters = [
            Addition("parameters", targets[key], int(start) if start.is_integer() else start)
            for key, start in starts.items()
        ]
    return {
        key: Control(
            SCHEDULE[key],
            "schedule",
            ANY,
            partial(_declared, name),
            modelled=graph.values[name if is_new else targets[key]].text,
            addition=addition,
            start=starts[key],
            target=targets[key],
            parameters=tuple(parameters),
            strategy=strategy,
        )
        for key, name in names.items()
    }


def _in_order(key: str, other: str, its_target: str, scope: Scope) -> Span:
    """The first round cannot come after the last."""
    ages = scope[its_target if its_target in scope.graph.values else other]
    if key == "from":
        return _declared(other, scope)[0], float(ages.min())
    return float(ages.max()), math.inf


def _habits(structure: Structure, values: Mapping[str, Control]) -> Iterator[tuple[str, Control]]:
    """Who comes when invited, and how far the first test's errors last from round to round."""
    graph = structure.graph
    tracks = [track for own in structure.programmes.values() for track in own.tracks.values()]
    firsts = (next(n for n in nodes(track.tree) if not isinstance(n, Step)) for track in tracks)
    screens = (next((n for n in nodes(t.tree) if isinstance(n, Split)), None) for t in tracks)
    sources = {
        "attendance": [n for node in firsts if isinstance(node, Chance) for n in each(node.chance)],
        "persistence": [
            name
            for node in screens
            if node
            for name in structure.tests[node.test].persistence_names
        ],
    }
    for kind, names in sources.items():
        for name in filter(graph.behind(names).__contains__, values):
            value, control = graph.values[name], values[name]
            is_nobody = kind == "attendance" and value.text == "0"  # as those who never come
            if value.definition.inputs or is_nobody or name.partition(".")[0] in structure.traits:
                continue
            test = structure.tests.get(name.partition(".")[0])
            label = f"{test.label}: {kind}" if test and name.endswith(f".{kind}") else control.label
            label = value.label or label
            if kind not in label.lower():
                label = f"{test.label} {kind}: {label}" if test else f"{kind.title()}: {label}"
            yield name, replace(control, label=label, kind=kind, track=(0, 1))


def _limits_on_capacity(structure: Structure, scope: Scope) -> Iterator[tuple[str, Control]]:
    """Each from nothing to a little more than any strategy takes."""
    if not (capacity := structure.plans.capacity):
        return
    demand = Demand(structure, scope)
    most = np.max([demand.of(name).mean(axis=-1) for name in structure.exemplars], axis=0)
    for (resource, limit), use in zip(capacity.limits.items(), most, strict=True):
        label = f"Most of {structure.labels[resource]} a year"
        track = (0, max(1.2 * float(use), float(scope[limit.name].mean()), 1))
        modelled = structure.graph.values[limit.name].text
        limits = partial(_declared, limit.name)
        yield limit.name, Control(label, "capacity", track, limits, whole=True, modelled=modelled)


def _stated_dependence(structure: Structure, scope: Scope, entry: Dependence) -> dict[str, Control]:
    if entry.measure == "evidence":
        return dict(_observed_dependence(structure, scope, entry))
    joined: dict[tuple[str, str], list[tuple[Test, ...]]] = {}
    for state, terms in entry.terms.items():
        for positions, name in terms.items():
            joined.setdefault((name, state), []).append(tuple(entry.tests[at] for at in positions))
    found = {}
    for (name, state), sets in joined.items():
        value = structure.graph.values[name]
        found[name] = _dependence(structure, entry.measure, sets, state, value.text)
        if entry.measure == "odds_ratio" and DRAW in scope.expression(name).axes:
            in_use = partial(equivalent_odds_ratio, structure, entry, state)
            found[name] = replace(found[name], equivalent=in_use)
    return found


def _observed_dependence(
    structure: Structure, scope: Scope, entry: Dependence
) -> Iterator[tuple[str, Control]]:
    """Dependence from evidence, as a measure that starts where the evidence has it."""
    names, states = [test.name for test in entry.tests], structure.people.states
    is_pair = len(names) == 2 and all(test.is_binary for test in entry.tests)
    measure = "odds_ratio" if is_pair else "latent_correlation"
    starts: dict[tuple[tuple[int, int], str], float] = {}
    for pair, state in itertools.product(itertools.combinations(range(len(names)), 2), states):
        starts[pair, state] = (
            equivalent_odds_ratio(structure, entry, state, scope)
            if is_pair
            else equivalent_latent_correlation(structure, entry, state, pair, scope)
        )
    terms: object = [
        [*(names[at] for at in pair), {state: starts[pair, state] for state in states}]
        for pair in dict.fromkeys(pair for pair, _ in starts)
    ]
    if is_pair:  # a state that is not moved keeps the evidence's draws
        terms = {s: odds_ratio_formula(entry, s) or starts[(0, 1), s] for s in states}
    addition = Addition("dependence", entry.name, {"tests": names, measure: terms})
    for (pair, state), start in starts.items():
        tests = tuple(entry.tests[at] for at in pair)
        control = _dependence(structure, measure, [tests], state, FROM_EVIDENCE, addition)
        within = [] if is_pair else [test.name for test in tests]
        yield ".".join([entry.name, measure, *within, state]), replace(control, start=start)
    # One number for every state and pair.
    each_start = list(starts.values())
    start = float(np.exp(np.log(each_start).mean()) if is_pair else np.mean(each_start))
    addition = Addition("dependence", entry.name, {"tests": names, measure: start})
    control = _dependence(structure, measure, [entry.tests], "", FROM_EVIDENCE, addition)
    yield f"{entry.name}.{measure}", replace(control, start=start)


def _unstated_dependence(model: Model, scope: Scope) -> Iterator[tuple[str, Control]]:
    """Tests that share a path and are independent only by default."""
    structure = model.structure
    free = [name for name, block in structure.joint.block_of.items() if len(block) == 1]
    pairs = [pair for pair in structure.pairs if set(pair) <= set(free)]
    states = structure.people.states
    variants = [own.structure for kind in model.variants.values() for own in kind.values()]
    for group in dict.fromkeys(connected(free, pairs).values()):
        # Across settings the margins reach extremes at which hardly any phi is feasible, and a
        # scenario that looks at other settings has to take the same value.
        plain = not open_settings(scope, structure.joint.names(group)) and not any(
            own.evidence[name].options.get("target")
            != structure.evidence[name].options.get("target")
            for own in variants
            for name in filter(None, (structure.tests[test].evidence for test in group))
        )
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
