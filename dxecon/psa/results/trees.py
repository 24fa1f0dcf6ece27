"""Each strategy's tree as a table, with the people who reach each node."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dxecon.decision.pathways.ledger import walk
from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree
from dxecon.decision.pathways.versions import opening_scope
from dxecon.decision.structure import Structure
from dxecon.graph.scope import Scope
from dxecon.psa.results.accuracy import PER
from dxecon.psa.results.net_benefit import mean


def tree_table(structure: Structure, scope: Scope, strategies: Iterable[str]) -> pd.DataFrame:
    """A row for each test, chance and action. A probability is a ratio of expected counts."""
    people, rows = structure.people, []
    ill = np.isin(people.states, people.diseased)
    for strategy in strategies:
        tree = structure.strategies[strategy]
        shares = people.shares(opening_scope(structure, strategy, scope))
        start = {"parent": -1, "depth": 0, "tests_read": 0, "branch": "", "path": ""}
        # What each node inherits from above, and the tests done since the last one that is shown.
        above: dict[Tree, tuple[dict[str, Any], tuple[str, ...]]] = {tree: (start, ())}
        for number, (node, _, reach) in enumerate(walk(structure, strategy, scope)):
            inherited, done = above.pop(node)
            if isinstance(node, Step):
                above[node.then] = inherited, done + node.tests
                continue
            counts = PER * mean(shares * reach)
            row = {
                "strategy": strategy,
                "node": number,
                **inherited,
                **_describe(structure, node, done),
            }
            row |= {"people": counts.sum()}
            if people.has_prevalence:
                row["probability_diseased"] = (
                    counts[ill].sum() / counts.sum() if counts.any() else np.nan
                )
            rows.append(
                row | {f"people.{s}": n for s, n in zip(people.states, counts, strict=True)}
            )
            for branch, child in ({} if isinstance(node, Leaf) else node.branches).items():
                step = f"{row['test'] or row['label']} {branch}"
                below = {
                    "parent": number,
                    "depth": row["depth"] + 1,
                    "tests_read": row["tests_read"] + isinstance(node, Split),
                    "branch": branch,
                    "path": f"{row['path']}, {step}" if row["path"] else step,
                }
                above[child] = below, ()
    return pd.DataFrame(rows)


def _describe(
    structure: Structure, node: Leaf | Split | Chance, done: tuple[str, ...]
) -> dict[str, str]:
    if isinstance(node, Leaf):
        return {"kind": "action", "label": node.action, "test": ""}
    if isinstance(node, Chance):
        return {"kind": "chance", "label": node.label, "test": ""}
    label = structure.tests[node.test].label
    others = [structure.tests[test].label for test in done if test != node.test]
    return {
        "kind": "test",
        "label": label + (f" (with {', '.join(others)})" if others else ""),
        "test": label,
    }
