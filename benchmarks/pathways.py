"""Pathways and the search.

A run is 100 strategies over 6 dependent tests and 10,000 draws. Its peer is the same model
evaluated one draw at a time, scaled up from a few draws. The search is over 8 dependent binary
tests.
"""

import itertools
from functools import partial

import numpy as np

from benchmarks.measuring import peak_megabytes, sized, timed
from benchmarks.section import Section
from dxecon import Model, evaluate
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.psa import search
from dxecon.psa.results.strategy_totals import costs_and_qalys

DRAWS = 10_000
MEASURES = {"correlation": 0.03, "latent_correlation": 0.4}


def model(tests: int, strategies: int, measure: str) -> Model:
    """Tests that all depend on each other, with every accuracy and cost uncertain."""
    names = [f"T{at}" for at in range(tests)]
    rules = (
        f"at_least({count}, {', '.join(group)})"
        for size in range(tests, 0, -1)
        for group in itertools.combinations(names, size)
        for count in range(1, size + 1)
    )
    treat = {"cost": "gamma(mean=900, se=90)"}
    return Model(
        prevalence="beta(20, 180)",
        tests={
            name: {
                "sensitivity": f"beta({170 - 4 * at}, {30 + 4 * at})",
                "specificity": f"beta({280 + 8 * at}, {120 - 8 * at})",
                "cost": f"gamma(mean={4 + 3 * at}, se=1)",
            }
            for at, name in enumerate(names)
        },
        dependence={"joint": {"tests": names, measure: MEASURES[measure]}},
        strategies={rule: rule for rule in itertools.islice(rules, strategies)},
        outcomes={
            "diseased": {"treat": treat | {"qalys": "beta(30, 70)"}, "discharge": {"cost": 500}},
            "healthy": {"treat": treat | {"qalys": -0.02}, "discharge": {}},
        },
        settings={"draws": DRAWS},
    )


def draw_by_draw(six: Model, count: int) -> float:
    """CPU seconds for all the draws, scaled from the first few. Inputs are drawn for free."""
    run, structure = evaluate(six), six.structure
    drawn = [name for name, value in structure.graph.values.items() if value.random]
    rows = run.draws[drawn].head(count).to_dict("records")
    seconds, found = timed(
        lambda: [
            costs_and_qalys(structure, Scope(structure.graph, Rows(1, 1)).at(row)) for row in rows
        ]
    )
    together = np.stack([run.simulation.cost, run.simulation.qalys])[..., :count]
    np.testing.assert_allclose(np.concatenate(found, axis=-1), together, rtol=1e-6)
    return seconds * DRAWS / count


def compared(dependence: str) -> dict[str, object]:
    six, eight = model(6, 100, dependence), model(8, 1, dependence)
    slow = draw_by_draw(six, sized(15))
    run, _ = timed(partial(evaluate, six), sized(2))
    searched, _ = timed(partial(search, eight), sized(2))
    return {
        "Dependence": f"`{dependence}`",
        "Run, s": run,
        "Draw by draw, s": slow,
        "Ratio": slow / run,
        "Search, s": searched,
        "In runs": searched / run,
    }


def measure(section: Section) -> None:
    section.table(rows := [compared(dependence) for dependence in MEASURES])
    section.at_least("Lowest ratio", min(row["Ratio"] for row in rows), 100)
    section.at_most("Longest search, in runs", max(row["In runs"] for row in rows), 5)
    section.at_most("Peak MB", peak_megabytes(), 1_000)
