"""The expected value of a new accuracy study (Strong et al. 2015, Med Decis Making 35:570).

One study is simulated from each draw, and net benefit is regressed on what it would report.
"""

import itertools
import logging
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.decision.markov.chain import CLOCKS, clocks_read
from dxecon.decision.pathways.versions import readings
from dxecon.decision.people import PREVALENCE, ROW, STATE
from dxecon.decision.structure import Structure
from dxecon.errors import DxeconWarning, InputError, listed
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers, stream
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.prevalence import own_prevalence
from dxecon.psa.voi.further_people import further_people
from dxecon.psa.voi.regression import Smoother, Smoothers, information
from dxecon.spec.sections.analyses import Study

logger = logging.getLogger(__name__)

COLUMNS = ["study", "wtp", "size", "evsi", "standard_error", "evppi"]

# Where the tests are read: a strategy, and which of its `readings`. None is the model's own values.
Reading = tuple[str, int] | None
OfSize = Callable[[Integers, np.random.Generator], Smoothers]  # from the people in each state
AS_WRITTEN: tuple[str, Reading] = ("as under `tests`", None)


def evsi(run: Evaluation, studies: Mapping[str, Study]) -> Result:
    frames, notes = [], []
    for name, study in studies.items():
        logger.info("Simulating the study %s", name)
        table, note = _value(run, study)
        frames.append(table.assign(study=name)[[*COLUMNS, *table.columns.difference(COLUMNS)]])
        notes.append(f"{name}: {note}")
    table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=COLUMNS)
    return run.result("evsi", "Expected value of a new study (EVSI), per person", table, notes)


def _value(run: Evaluation, study: Study) -> tuple[pd.DataFrame, str]:
    structure, scope = run.structure, run.scope
    tests = tuple(test for test in structure.tests if test in study.tests)
    if study.prevalence is not None:
        own_prevalence(structure, scope)  # it refuses a model that has no prevalence
        scope = scope.at({PREVALENCE: study.prevalence})
    shares = mean(structure.people.shares(scope))
    of_size: OfSize
    if cohort := further_people(run, tests):
        endless, of_size = cohort.endless(), cohort.of_size
        note = (
            f"the study adds people like those of {structure.labels[cohort.evidence]}, and reads "
            "each of its markers at every cut-off that a strategy uses. Its value is that of "
            "choosing among the listed strategies, and not among other cut-offs."
        )
    else:
        endless, of_size, note = _accuracy_study(run, study, tests)
    limits = _worth(run, endless)
    rows = []
    for size in sorted(set(study.sizes)):
        people = np.diff(np.round(size * np.cumsum([0, *shares]))).astype(int)
        generator = stream(scope.rows.seed, f"a study of {size} people")
        worth = _worth(run, of_size(people, generator))
        rows += [(wtp, size, *value, limits[wtp][0]) for wtp, value in worth.items()]
    table = pd.DataFrame(rows, columns=COLUMNS[1:])
    table = table.iloc[np.argsort(table["wtp"].map(run.wtp.index), kind="stable")]
    if run.population:
        table["study_cost"] = study.cost + study.cost_per_person * table["size"]
        table["net_gain"] = run.population * table["evsi"] - table["study_cost"]
        table["net_gain_error"] = run.population * table["standard_error"]
    return table, note


def _accuracy_study(
    run: Evaluation, study: Study, tests: tuple[str, ...]
) -> tuple[Smoothers, OfSize, str]:
    """What an endless study would report; what one of so many people in each state does; a note."""
    structure = run.structure
    versions = _versions(run, tests)
    truth = [_chances(structure, run.scope, tests, where) for where in versions.values()]
    chances, note = truth, "the study measures the very accuracy that the decision is about."
    if study.between_studies and (new := _in_a_new_study(run, tests)):
        varied, setting, note = new
        with warnings.catch_warnings(action="ignore", category=DxeconWarning):
            chances = [_chances(varied, setting, tests, where) for where in versions.values()]
    read = structure.joint.names(tests)
    if structure.own_versions(read, structure.strategies) or clocks_read(run.scope.graph, read):
        names = listed(structure.labels[test] for test in tests)
        done = f"the study does {names} {listed(versions, most=4)}"
        done += ", each in that many people." if len(versions) > 1 else "."
        note = done if chances is truth else f"{done} {note[0].upper()}{note[1:]}"
    # What is known already can only add noise to the regression, and noise looks like value.
    unknown = np.ptp(np.vstack([_reported(table) for table in truth]), axis=ROW) > 1e-12

    def smoother(tables: list[Array]) -> Smoother:
        return Smoother(np.vstack([_reported(table) for table in tables])[unknown])

    def of_size(people: Integers, generator: np.random.Generator) -> Smoothers:
        return smoother([_simulated(table, people, generator) for table in chances])

    return smoother(truth), of_size, note


def _versions(run: Evaluation, tests: tuple[str, ...]) -> dict[str, Reading]:
    """The tests as the strategies read them: where each version is read, by its name.

    Versions that rest on the same uncertain inputs, as two cut-offs of one marker do, inform each
    other, so the study does one of them: that of the best strategy to read it.
    """
    structure, scope = run.structure, run.scope
    names = structure.joint.names(tests)

    def uncertain(inner: Scope) -> frozenset[str]:
        return frozenset(inner.graph.values[n].random for n in inner.graph.behind(names)) - {""}

    found: dict[frozenset[str], tuple[str, Reading]] = {}
    for at in np.argsort(-mean(run.net_benefit(run.wtp[0])), kind="stable"):
        strategy = run.strategies[at]
        is_changed = bool(structure.own_versions(names, [strategy]))
        for count, (_, test, inner) in enumerate(readings(structure, scope, [strategy])):
            if test.name in tests:
                own = (f"as in {strategy}", (strategy, count)) if is_changed else AS_WRITTEN
                if not inner.changed.isdisjoint(CLOCKS):  # it differs from round to round
                    own = f"as at age {inner['age'].item():g} in {strategy}", (strategy, count)
                found.setdefault(uncertain(inner), own)
    # A version with nothing uncertain has nothing to teach.
    informative = [version for inputs, version in found.items() if inputs] or [AS_WRITTEN]
    names_taken = Counter(name for name, _ in informative)
    return {
        name if names_taken[name] == 1 else f"{name} ({at})": where
        for at, (name, where) in enumerate(informative, start=1)
    }


def _simulated(chances: Array, people: NDArray[np.int_], generator: np.random.Generator) -> Array:
    """The share of each state's people with each pattern of results, in one study for each draw."""
    cells = chances.reshape(-1, *chances.shape[STATE:]).T  # (draw, state, pattern)
    counts = generator.multinomial(people, cells / cells.sum(axis=-1, keepdims=True)).T
    return (counts / np.maximum(people, 1)[:, None]).reshape(chances.shape)


def _worth(run: Evaluation, smoother: Smoothers) -> dict[float, tuple[float, float]]:
    """The value of seeing what is smoothed on, and its error, at each headline `wtp`."""
    return {wtp: information(run.net_benefit(wtp), smoother) for wtp in run.wtp}


def _chances(structure: Structure, scope: Scope, tests: tuple[str, ...], where: Reading) -> Array:
    if where:
        strategy, count = where
        *_, scope = list(readings(structure, scope, [strategy]))[count]
    table = structure.joint.table(scope, tests)
    return np.broadcast_to(table, (*table.shape[:ROW], scope.rows.draws))


def _in_a_new_study(run: Evaluation, tests: tuple[str, ...]) -> tuple[Structure, Scope, str] | None:
    """The model in a setting drawn afresh from each synthesis that allows it, if any does."""
    structure, model, moved = run.structure, run.model, []
    for name in dict.fromkeys(filter(None, (structure.tests[test].evidence for test in tests))):
        # The decision's own new setting must not also be the study's.
        taken = structure.evidence[name].options.get("target") == "predictive"
        for target in ("predictive", "population")[taken:]:
            with (
                suppress(InputError),
                warnings.catch_warnings(action="ignore", category=DxeconWarning),
            ):
                model = model.replace({f"{name}.target": target})
                moved.append(name)
                break
    if not moved:
        return None
    varied, rows = model.structure, run.scope.rows
    samples = {name: sample for name, sample in rows.samples.items() if name not in moved}
    deviates = [f"{name}.{deviate}" for name in moved for deviate in varied.evidence[name].settings]
    scope = Scope(varied.graph, Rows(rows.draws, rows.seed, samples=samples)).at(
        {
            key: stream(rows.seed, f"{key} of a study").standard_normal(rows.draws)
            for key in deviates
        }
    )
    note = (
        "its own accuracy differs from the mean as the studies of "
        f"{listed(structure.labels[name] for name in moved)} do, so even an "
        "endless study would not settle the question."
    )
    return varied, scope, note


def _reported(table: Array) -> Array:
    """What a study says of each state: each test's results, and each pair's covariances."""
    axes = range(table.ndim - 2)

    def margin(*kept: int) -> Array:
        part = table.sum(axis=tuple(axis for axis in axes if axis not in kept))
        return part[(slice(-1),) * len(kept)]  # the last result follows from the others

    found = [margin(axis) for axis in axes]
    found += [
        margin(a, b) - found[a][:, None] * found[b] for a, b in itertools.combinations(axes, 2)
    ]
    return np.vstack([part.reshape(-1, table.shape[ROW]) for part in found])
