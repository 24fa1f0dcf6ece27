"""What the search tried and what it left out, in words."""

import itertools
from collections.abc import Iterator, Mapping

import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.display import money
from dxecon.errors import listed, plural
from dxecon.psa.operating_points.axis import leader
from dxecon.psa.search.plans import OVER_LIMIT, POINT_WORDS, in_full
from dxecon.psa.search.points import PointAxis
from dxecon.psa.search.space import Options, Space


def points_table(space: Space) -> pd.DataFrame:
    """The grid: a row for each point tried, besides each test as it is modelled."""
    rows = [
        (axis.test.name, axis.kind, point, point in axis.listed)
        for name, axis in space.axes.items()
        for point in _numbers(space.options[name])
    ]
    return pd.DataFrame(rows, columns=["test", "kind", "point", "listed"])


def _numbers(options: Options) -> list[float]:
    return sorted(point for point in options if point is not None)


def points_tried(space: Space, *, refined: bool, quick: bool) -> list[str]:
    axes, notes = space.axes.values(), []
    if axes:
        notes.append(" ".join(filter(None, [*_grid(space), _refinement(space, refined, quick)])))
    if spilling := dict.fromkeys(axis.test.label for axis in axes if axis.spills):
        notes.append(
            f"The operating point of {listed(spilling)} also acts on people who do not have the "
            "test, so it is moved only in pathways that start with that test."
        )
    structure, moved = space.structure, {axis.test for axis in axes}
    curves = [test for test in structure.tests.values() if test.curve]
    if held := [t.label for t in curves if moved.isdisjoint([t, leader(structure, t.name)])]:
        notes.append(f"The operating point of {listed(held)} is held as the model gives it.")
    return notes


def _grid(space: Space) -> Iterator[str]:
    axes = space.axes.values()
    grid = {axis: _numbers(space.options[axis.name]) for axis in axes}
    spans = "; ".join(_span(axis, points) for axis, points in grid.items() if points)
    if spans:
        yield f"Each test was tried as modelled, and at these operating points: {spans}."
    else:
        yield "Each test was first tried as modelled."
    if any(set(axis.listed) - set(points) for axis, points in grid.items()):
        yield (
            "Listed strategies fix too many points to combine, so the rest were tried only as "
            "those strategies use them."
        )
    elif any(axis.listed for axis in axes):
        yield "They include every point that a listed strategy fixes."


def _span(axis: PointAxis, points: list[float]) -> str:
    texts, words = [in_full(point) for point in points], POINT_WORDS[axis.kind]
    if len(points) > 3:
        return f"{axis.test.label} at {plural(len(points), words)} from {texts[0]} to {texts[-1]}"
    return f"{axis.test.label} at {words} {listed(texts)}"


def _refinement(space: Space, finished: bool, quick: bool) -> str:
    if not any(axis.free for axis in space.axes.values()):
        return ""
    if finished:
        return (
            "Each headline pathway's points were then moved along their curves, one at a time, "
            "for any further gain."
        )
    remedy = "dxecon search goes on for longer" if quick else "fewer tests would be quicker"
    return (
        "Moving the headline pathways' points further along their curves stopped at the search's "
        f"limit on work, so better points may exist; {remedy}."
    )


def left_out(table: pd.DataFrame, extras: Mapping[str, list[str]]) -> list[str]:
    return [
        f"No gain is claimed for a pathway that takes a step of {name!r}. That strategy has "
        f"{listed(extra for extra in extras[name] if extra != OVER_LIMIT)}, which the pathway and "
        "its figures leave out. For a fair comparison, put that cost or harm on the test or the "
        "outcome, or list the pathway as a strategy with the same extras."
        for name in dict.fromkeys(filter(None, table["leaves_out"]))
    ]


def beaten(
    structure: Structure, table: pd.DataFrame, beyond: list[str], extras: Mapping[str, list[str]]
) -> list[str]:
    """The listed strategies that do better: at a headline, and `beyond` the frontier anywhere."""
    currency, worse = structure.settings.currency, table[table["gain"] < 0]
    notes = [
        f"{structure.effect.opening(row.wtp, currency)}, the listed strategy "
        f"{row.best_listed!r} is better by {money(-row.gain, currency)}. It has "
        f"{listed(extras[row.best_listed])}, so it lies outside the pathways searched."
        for row in worse.itertuples()
        if extras[row.best_listed]
    ]
    if others := [name for name in beyond if extras[name] and name not in set(worse.best_listed)]:
        reasons = dict.fromkeys(extra for name in others for extra in extras[name])
        notes.append(
            f"At some willingness to pay the frontier is beaten by {listed(map(repr, others))}, "
            f"which the search leaves out for having {listed(reasons, 'or')}."
        )
    return notes


def assumptions(space: Space, found: Structure) -> list[str]:
    structure, notes = space.structure, []

    def paired(pairs: list[tuple[str, str]]) -> str:
        return listed(" with ".join(structure.tests[test].label for test in pair) for pair in pairs)

    pairs = itertools.combinations(structure.tests, 2)
    if apart := [pair for pair in pairs if structure.joint.needs_entry(*pair)]:
        notes.append(
            f"Never put on one path: {paired(apart)}. They measure the same thing, and no entry "
            "under `dependence` says how they go together. Add one to search those pathways too."
        )
    if twice := [p for p in itertools.combinations(structure.tests, 2) if space.measures_twice(*p)]:
        notes.append(
            f"Never put on one path: {paired(twice)}. They read the same column of a cohort, so "
            "the pathway would measure it twice. To search those too, list a strategy with both."
        )
    block_of = structure.joint.block_of
    if assumed := [(a, b) for a, b in found.pairs if b not in block_of[a]]:
        notes.append(f"Assumed independent given the true state (default): {paired(assumed)}.")
    if repeats := [
        f"{structure.tests[repeat].label} after {structure.tests[original].label}"
        for repeat, original in space.originals.items()
    ]:
        notes.append(f"A repeat is done only after its original: {listed(repeats)}.")
    return notes
