"""What each strategy's programmes do to 1,000 people: in each round, and over their lives."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from dxecon.decision.pathways.itemising import programme_counts
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.screening.counts import FOUND, SURFACED, Counts
from dxecon.decision.structure import Structure
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.accuracy import PER
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once

FIRST = "first_false_positives"
Row = dict[str, float]


def _counts(structure: Structure, strategy: str, scope: Scope) -> Iterable[Counts]:
    return programme_counts(structure, ledger_of(structure, strategy, scope))


def _add(row: Row, counts: Mapping[str, Array]) -> None:
    for name, count in counts.items():
        row[name] = row.get(name, 0) + PER * float(count.sum()) / count.size


def _tests(structure: Structure) -> list[str]:
    used = {test for programme in structure.programmes.values() for test in programme.tests}
    return [test for test in structure.tests if test in used]


def _deaths(structure: Structure) -> list[str]:
    chains = (programme.natural.chain for programme in structure.programmes.values())
    return list(dict.fromkeys(f"deaths.{state}" for chain in chains for state in chain.dead))


def _table(rows: list[Row], keys: Mapping[str, list[object]], columns: list[str]) -> pd.DataFrame:
    counts = pd.DataFrame(rows, columns=columns, dtype=float).fillna(0.0)
    return pd.concat([pd.DataFrame(keys), counts], axis=1)


@computed_once
def _every_strategy(run: Evaluation) -> dict[str, tuple[dict[float, Row], Row]]:
    """For each that has a programme: its rounds by age, and its lifetime counts."""
    found: dict[str, tuple[dict[float, Row], Row]] = {}
    for strategy in filter(run.structure.programmes_of, run.strategies):
        by_age, lifetime = found[strategy] = defaultdict(dict), {}
        for counts in _counts(run.structure, strategy, run.scope):
            for age, own in counts.rounds.items():
                _add(by_age[age], own)
            _add(lifetime, counts.lifetime())
    return found


def rounds(run: Evaluation) -> Result:
    structure, found = run.structure, _every_strategy(run)
    tests = [f"tests.{test}" for test in _tests(structure)]
    actions = dict.fromkeys(a for each in structure.programmes.values() for a in each.actions)
    steps = [
        f"{s}.{step}" for step in (*_tests(structure), *actions) for s in structure.people.states
    ]
    places = [(name, age) for name, (by_age, _) in found.items() for age in sorted(by_age)]
    keys: dict[str, list[object]] = {
        "strategy": [name for name, _ in places],
        "age": [age for _, age in places],
    }
    table = _table(
        [found[n][0][age] for n, age in places], keys, ["invited", *tests, *steps, FIRST]
    )
    shown = ("strategy", "age", "invited", *tests, FIRST)
    title = "Each round, per 1,000 people at the start"
    return run.result(
        "rounds", title, table, (), shown, false_positives=_false_positives(run, table)
    )


def _false_positives(run: Evaluation, table: pd.DataFrame) -> pd.DataFrame:
    """People with at least one by each round, as modelled and with every persistence at 0."""
    structure = run.structure
    names = [name for test in structure.tests.values() for name in test.persistence_names]
    independent = run.scope.at(dict.fromkeys(names, 0), hold=True)
    rows = []
    for strategy in run.context.featured:
        own, by_age = table[table["strategy"] == strategy], defaultdict[float, Row](dict)
        for counts in _counts(structure, strategy, independent):
            for age, each in counts.rounds.items():
                _add(by_age[age], {FIRST: each[FIRST]})
        others = np.cumsum([by_age[age][FIRST] for age in own["age"]])
        rows += [
            (strategy, *row) for row in zip(own["age"], own[FIRST].cumsum(), others, strict=True)
        ]
    return pd.DataFrame(rows, columns=["strategy", "age", "as_modelled", "if_independent"])


@computed_once
def programmes(run: Evaluation) -> Result:
    structure, found = run.structure, _every_strategy(run)
    rows, keys = [lifetime for _, lifetime in found.values()], {"strategy": list[object](found)}
    columns = ["invitations", *(f"tests.{test}" for test in _tests(structure)), "false_positives"]
    columns += [FOUND, SURFACED, "overdiagnosed", *_deaths(structure), "life_years_gained"]
    stages = [f"{how}.{state}" for how in (FOUND, SURFACED) for state in structure.people.diseased]
    return run.result(
        "programmes",
        "Each programme over a lifetime, per 1,000 people at the start",
        _table(rows, keys, columns),
        stages=_table(rows, keys, stages),
        by_age=_by_age(run),
    )


def _by_age(run: Evaluation) -> pd.DataFrame:
    """Cases and deaths in each year of age, with the rounds and for the same people without."""
    structure = run.structure
    found: dict[tuple[str, bool, float], Row] = defaultdict(dict)
    for strategy in run.context.featured:
        for counts in _counts(structure, strategy, run.scope):
            ages = np.floor(counts.ages + 1e-9)
            for with_rounds in (True, False):
                for name, each in counts.by_cycle(with_rounds=with_rounds).items():
                    column = name if name.startswith("deaths.") else name.partition(".")[0]
                    for age in np.unique(ages):
                        row = found[strategy, with_rounds, float(age)]
                        _add(row, {column: each[ages == age].sum(keepdims=True)})
    keys: dict[str, list[object]] = {
        name: [key[at] for key in found] for at, name in enumerate(["strategy", "rounds", "age"])
    }
    return _table(list(found.values()), keys, [FOUND, SURFACED, *_deaths(structure)])
