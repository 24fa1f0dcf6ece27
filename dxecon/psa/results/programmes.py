"""What each strategy's programmes do to 1,000 people: in each round, and over their lives."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.decision.markov.trace import Item
from dxecon.decision.pathways.itemising import ProgrammeParts, programme_counts
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.screening.counts import AVERTED, FOUND, SURFACED, Counts, by_cycle
from dxecon.decision.screening.schedule import Calendar, Rounds
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.accuracy import PER
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once

FIRST = "first_false_positives"
ENDS = ("", "_lower", "_upper")
BENEFIT, HARM, COMPETING = "benefit", "harm", "competing"
Row = dict[str, float]


def _counts(structure: Structure, strategy: str, scope: Scope) -> Iterable[Counts]:
    return programme_counts(structure, ledger_of(structure, strategy, scope))


def _add(row: Row, counts: Mapping[str, Array]) -> None:
    for name, count in counts.items():
        row[name] = row.get(name, 0) + PER * float(count.sum()) / count.size


def _tests(structure: Structure) -> list[str]:
    used = {test for programme in structure.programmes.values() for test in programme.tests}
    return [test for test in structure.tests if test in used]


def _dead_states(structure: Structure) -> dict[str, str]:
    """The label of each."""
    states = (s for own in structure.programmes.values() for s in own.natural.chain.states)
    return {state.name: state.label for state in states if not state.alive}


def _deaths(structure: Structure) -> list[str]:
    return [f"deaths.{state}" for state in _dead_states(structure)]


def _table(rows: list[Row], keys: Mapping[str, list[object]], columns: list[str]) -> pd.DataFrame:
    counts = pd.DataFrame(rows, columns=columns, dtype=float).fillna(0.0)
    return pd.concat([pd.DataFrame(keys), counts], axis=1)


@dataclass
class Counted:
    """What is kept of one strategy's programmes. The draws of thousands would not fit."""

    rounds: dict[float, Row]  # by age
    lifetime: Row  # each count, and its 95% limits
    amounts: list[tuple[str, Item, Array]]  # by stage: the means, undiscounted and discounted


@computed_once
def counted(run: Evaluation) -> dict[str, Counted]:
    """Of each strategy that has a programme. The breakdown reads it too, to follow each once."""
    found = {}
    for strategy in filter(run.structure.programmes_of, run.strategies):
        by_age, draws, amounts = defaultdict[float, Row](dict), dict[str, Array](), []
        for counts in _counts(run.structure, strategy, run.scope):
            for age, own in counts.rounds.items():
                _add(by_age[age], own)
            for name, count in counts.lifetime().items():
                draws[name] = draws.get(name, 0) + PER * count
            amounts += [(a.stage, a.item, mean(a.values)) for a in ProgrammeParts(counts).amounts()]
        every = np.stack(np.broadcast_arrays(*draws.values()))
        lifetime = {
            name + end: number
            for end, numbers in zip(ENDS, (mean(every), *interval(every)), strict=True)
            for name, number in zip(draws, numbers.tolist(), strict=True)
        }
        found[strategy] = Counted(by_age, lifetime, amounts)
    return found


def schedules(run: Evaluation, strategies: Iterable[str]) -> pd.DataFrame:
    """In words, when the rounds of each track of these strategies can fall."""
    rows: list[tuple[str, str, str, str]] = []
    for strategy in strategies:
        for counts in _counts(run.structure, strategy, run.scope):
            schedule, calendar = counts.following.schedule, counts.following.calendar
            start = next((own.first() for own in schedule.values()), None)
            tracks = {
                name: _in_words(own, calendar, start if at else None)
                for at, (name, own) in enumerate(schedule.items())
            }
            rows += [(strategy, counts.label, *own) for own in (tracks or {"": "none"}).items()]
    columns = ["strategy", "programme", "track", "rounds"]
    return pd.DataFrame(rows, columns=columns).drop_duplicates()


def _in_words(rounds: Rounds, calendar: Calendar, after: int | None) -> str:
    """`after` is the cycle of a round that everyone has first, on another track."""
    ages = [f"{calendar.age(cycle):g}" for cycle in rounds.allowed]
    if len(ages) < 2 or not rounds.is_regular:
        return f"at {listed(ages, most=100)}" if ages else "none"
    years = round(rounds.every * calendar.years, 9)
    wait = "year" if years == 1 else f"{years:.4g} years"
    if after is not None and rounds.allowed[0] <= after:
        return f"every {wait}, and not after {ages[-1]}"
    return f"every {wait}, from {ages[0]} and not after {ages[-1]}"


def rounds(run: Evaluation) -> Result:
    structure, found = run.structure, counted(run)
    tests = [f"tests.{test}" for test in _tests(structure)]
    actions = dict.fromkeys(a for each in structure.programmes.values() for a in each.actions)
    steps = [
        f"{s}.{step}" for step in (*_tests(structure), *actions) for s in structure.people.states
    ]
    places = [(name, age) for name, own in found.items() for age in sorted(own.rounds)]
    keys: dict[str, list[object]] = {
        "strategy": [name for name, _ in places],
        "age": [age for _, age in places],
    }
    table = _table(
        [found[n].rounds[age] for n, age in places], keys, ["invited", *tests, *steps, FIRST]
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
            for age, first in counts.first_false_positives().items():
                _add(by_age[age], {FIRST: first})
        others = np.cumsum([by_age[age][FIRST] for age in own["age"]])
        rows += [
            (strategy, *row) for row in zip(own["age"], own[FIRST].cumsum(), others, strict=True)
        ]
    return pd.DataFrame(rows, columns=["strategy", "age", "as_modelled", "if_independent"])


@computed_once
def programmes(run: Evaluation) -> Result:
    structure, found = run.structure, counted(run)
    rows, keys = [own.lifetime for own in found.values()], {"strategy": list[object](found)}
    counts = ["invitations", *(f"tests.{test}" for test in _tests(structure)), "false_positives"]
    counts += [FOUND, SURFACED, "overdiagnosed", *_deaths(structure), "life_years_gained"]
    counts += [f"{AVERTED}.{state}" for state in _dead_states(structure)]
    stages = [f"{how}.{state}" for how in (FOUND, SURFACED) for state in structure.people.diseased]
    table = _table(rows, keys, counts + [name + end for name in counts for end in ENDS[1:]])
    return run.result(
        "programmes",
        "Each programme over a lifetime, per 1,000 people at the start",
        table,
        _never_invited(structure, table),
        shown=("strategy", *counts),
        stages=_table(rows, keys, stages),
        by_age=_by_age(run),
        efficient=_efficiency_frontiers(structure, table),
        deaths=_kinds_of_death(structure, table),
    )


def efficient(burdens: Array, gains: Array) -> list[int]:
    """The points that no other, and no mix of two, beats on both; from the least burden up."""
    kept: list[int] = []
    for at in np.lexsort((-gains, burdens)):
        if kept and gains[at] <= gains[kept[-1]]:
            continue
        while len(kept) > 1:
            x, y = (values[[kept[-1], at]] - values[kept[-2]] for values in (burdens, gains))
            if y[0] * x[1] >= y[1] * x[0]:
                break
            kept.pop()
        kept.append(int(at))
    return kept


def _efficiency_frontiers(structure: Structure, table: pd.DataFrame) -> pd.DataFrame:
    """For each test, the strategies that gain the most life years for its uses."""
    rows, gains = [], table["life_years_gained"].to_numpy()
    for test in _tests(structure):
        uses = table[f"tests.{test}"].to_numpy()
        best = efficient(uses, gains)
        ratios = [np.nan, *np.diff(uses[best]) / np.diff(gains[best])]
        rows += [
            (test, table["strategy"][at], uses[at], gains[at], ratio)
            for at, ratio in zip(best, ratios, strict=False)
        ]
    columns = ["test", "strategy", "tests", "life_years_gained", "tests_per_life_year"]
    return pd.DataFrame(rows, columns=columns)


def deaths_of_the_healthy(structure: Structure) -> set[str]:
    """The dead states that people enter from a healthy one, other than after a diagnosis."""
    programmes = structure.programmes.values()
    states = (
        s for own in programmes for s in own.natural.chain.states if s.name not in own.diagnosed
    )
    entered = {move.to for s in states if s.name in structure.people.healthy for move in s.moves}
    return entered.intersection(_dead_states(structure))


def _never_invited(structure: Structure, table: pd.DataFrame) -> list[str]:
    idle = table["strategy"][table["invitations"] == 0]
    names = [name for name in idle if any(own.tracks for own in structure.programmes_of(name))]
    if not names:
        return []
    return [
        f"Nobody is invited to any round under {listed(names)}. If that is not meant, check that "
        "the first track has an age between the Markov model's start and its horizon."
    ]


def _kinds_of_death(structure: Structure, table: pd.DataFrame) -> pd.DataFrame:
    """Whether the change in each dead state is a benefit, a harm, or only of a competing cause.

    Whoever is saved from the disease dies later of something else, which is no harm of screening.
    """
    programmes, labels = structure.programmes.values(), _dead_states(structure)
    natural = deaths_of_the_healthy(structure)
    caused = {to for own in programmes for a in own.actions.values() for to in a.moves.values()}
    rows = []
    for state, label in labels.items():
        averted = table[f"{AVERTED}.{state}"].round(9)
        if (averted > 0).any() or not averted.any():
            rows.append((state, label, BENEFIT))
        else:
            competes = state in natural - caused and len(labels) > 1
            rows.append((state, label, COMPETING if competes else HARM))
    return pd.DataFrame(rows, columns=["state", "label", "kind"])


def _by_age(run: Evaluation) -> pd.DataFrame:
    """Cases and deaths in each year of age, with the rounds and for the same people without."""
    structure = run.structure
    found: dict[tuple[str, bool, float], Row] = defaultdict(dict)
    every = [(s, own) for s in run.context.featured for own in _counts(structure, s, run.scope)]
    for (strategy, counts), both in zip(every, by_cycle([own for _, own in every]), strict=True):
        ages, bands = np.unique(np.floor(counts.ages + 1e-9), return_inverse=True)
        for with_rounds, sums in both.items():
            for name, each in sums.items():
                column = name if name.startswith("deaths.") else name.partition(".")[0]
                for age, count in zip(ages.tolist(), np.bincount(bands, each), strict=True):
                    _add(found[strategy, with_rounds, age], {column: count})
    keys: dict[str, list[object]] = {
        name: [key[at] for key in found] for at, name in enumerate(["strategy", "rounds", "age"])
    }
    return _table(list(found.values()), keys, [FOUND, SURFACED, *_deaths(structure)])
