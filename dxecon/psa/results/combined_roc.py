"""How much a model's own tests can tell together, as they are added one by one."""

import math

import numpy as np
import pandas as pd

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.structure import Structure
from dxecon.decision.testing.measures import outer
from dxecon.decision.testing.roc import c_index, combinations, likelihood_ratio_score, roc_curve
from dxecon.errors import listed
from dxecon.graph.expressions.rows import ROUNDING
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.results.result import Result
from dxecon.psa.search.pattern_sums import Sums
from dxecon.psa.search.space import Done, Space

MOST_PATTERNS = 512


def combined_roc(structure: Structure, scope: Scope) -> Result:
    """The c-index of the likelihood-ratio rule and of a logistic combination of the model's tests.

    Each row adds the test that raises the first the most. `details["roc"]` holds the curves. The
    chances of the patterns are means over draws, under the model's own dependence.
    """
    people, joint = structure.people, structure.joint
    if not (people.has_prevalence and structure.tests):
        raise structure.place.error("a ROC curve needs a test, a diseased state and a healthy one.")
    if varying := [n for n in structure.tests if clocks_read(scope.graph, joint.names([n]))]:
        raise structure.place.error(
            f"a ROC curve needs one accuracy for everyone, and the results of {listed(varying)} "
            "vary with age or time."
        )
    ill, shares = np.isin(people.states, people.diseased)[:, None], people.shares(scope)
    sums = Sums(Space(structure), scope, lambda _: [shares * ill, shares * ~ill])
    prevalence = float(sums.of(())[0])
    if not ROUNDING < prevalence < 1 - ROUNDING:
        raise structure.place.error("a ROC curve needs a prevalence above 0 and below 1.")

    def chances(tests: Done) -> Array:
        return np.moveaxis(sums.of(tests) / sums.of(()), -1, 0)

    def plus(tests: Done, test: str) -> Done:
        return tuple(name for name in structure.tests if name in (*tests, test))

    chosen: Done = ()
    rows, curves = [], []
    while candidates := [
        test
        for test in structure.tests
        if test not in chosen
        and not any(joint.needs_entry(test, other) for other in chosen)
        and math.prod(Space(structure).shape(plus(chosen, test))) <= MOST_PATTERNS
    ]:
        added = max(candidates, key=lambda test: round(_best_c(*chances(plus(chosen, test))), 12))
        chosen = plus(chosen, added)
        diseased, healthy = chances(chosen)
        indices, curve = combinations(diseased, healthy, prevalence)
        independent = outer([chances((test,)).T for test in chosen])
        row = {"tests": len(chosen), "added": structure.tests[added].label}
        rows.append(row | indices | {"c_if_independent": _best_c(*np.moveaxis(independent, -1, 0))})
        curves.append(curve.assign(**row)[[*row, *curve]])
    notes = []
    if left := [test.label for name, test in structure.tests.items() if name not in chosen]:
        notes.append(
            f"Not added: {listed(left)}. A test is left out if it repeats another with no entry "
            f"under `dependence`, or would make over {MOST_PATTERNS} patterns of results."
        )
    details = {"roc": pd.concat(curves, ignore_index=True)}
    title = "What the tests can tell together: the c-index as each is added"
    return Result(title, pd.DataFrame(rows), tuple(notes), details, kind="together")


def _best_c(diseased: Array, healthy: Array) -> float:
    return c_index(roc_curve(likelihood_ratio_score(diseased, healthy), diseased, healthy))
