"""Each strategy's tree as a table, with the people who reach each node."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from dxecon.decision.pathways.flow import Flow
from dxecon.decision.pathways.ledger import walk
from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree
from dxecon.decision.pathways.versions import opening_scope
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.graph.scope import Scope
from dxecon.psa.results.accuracy import PER
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Context, Result


def tree_table(structure: Structure, scope: Scope, strategies: Iterable[str]) -> pd.DataFrame:
    """A row for each test, chance and action. A probability is a ratio of expected counts."""
    people, rows = structure.people, []
    ill = np.isin(people.states, people.diseased)
    for strategy in strategies:
        shares = people.shares(opening_scope(structure, strategy, scope))
        reaches = [reach for _, _, reach in walk(structure, strategy, scope)]
        for row in _outline(structure, strategy, structure.flow(strategy)):
            counts = PER * mean(shares * reaches[row["node"]])
            row |= {"people": counts.sum()}
            if people.has_prevalence:
                row["probability_diseased"] = (
                    counts[ill].sum() / counts.sum() if counts.any() else np.nan
                )
            rows.append(
                row | {f"people.{s}": n for s, n in zip(people.states, counts, strict=True)}
            )
    return pd.DataFrame(rows)


def round_trees(structure: Structure, programmes: Iterable[Programme]) -> Iterator[Result]:
    """Each different pathway of a round, with no counts, under the names of its tracks."""
    for programme in programmes:
        alike: dict[str, list[str]] = {}
        for name, track in programme.tracks.items():
            alike.setdefault(repr(list(_outline(structure, "", track.flow))), []).append(name)
        for tracks in alike.values():
            name = listed(tracks, most=4)
            nodes = pd.DataFrame(_outline(structure, name, programme.tracks[tracks[0]].flow))
            title = (
                f"A round of the programme “{programme.label}”, on the "
                f"{'tracks' if tracks[1:] else 'track'} {name}"
            )
            yield Result(title, nodes, kind="tree", context=Context((name,), (name,), name, (), ""))


def _outline(structure: Structure, name: str, flow: Flow) -> Iterator[dict[str, Any]]:
    """The nodes that are shown, from the top down, each numbered by its stop."""
    start = {"parent": -1, "depth": 0, "tests_read": 0, "branch": "", "path": ""}
    # What each node inherits from above, and the tests done since the last one that is shown.
    above: dict[Tree, tuple[dict[str, Any], tuple[str, ...]]] = {flow.stops[0].node: (start, ())}
    for number, node in enumerate(stop.node for stop in flow.stops):
        inherited, done = above.pop(node)
        if isinstance(node, Step):
            above[node.then] = inherited, done + node.tests
            continue
        row = {"strategy": name, "node": number, **inherited, **_describe(structure, node, done)}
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
        yield row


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
