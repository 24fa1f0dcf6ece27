"""The search, where some tests are counted in a cohort: their best cut-offs, and the optimism."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from dxecon.decision.pathways.tree import Leaf, Split, nodes
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.psa.cutoffs.choosing import Chooser
from dxecon.psa.cutoffs.designs import MOST_CUTOFFS, Design, counted_tests
from dxecon.psa.search.plans import Plan, plan_of, with_plans
from dxecon.psa.search.space import Space

MOST_LISTED = 10  # strategies whose cut-offs are chosen afresh


def at_best_cutoffs(
    space: Space, chooser: Chooser, plans: Sequence[Plan], strategies: Sequence[str]
) -> list[Plan]:
    """These plans and listed strategies, with their cut-offs chosen together among every step.

    The search's own grid is coarse, and net benefit in a cohort is too jagged to refine locally.
    """
    if not _moves_a_cohort(space):
        return []
    structure, scope = chooser.structure, chooser.scope
    searched = with_plans(
        structure, {str(at): plan for at, plan in enumerate(dict.fromkeys(plans))}
    )
    exemplars = list(dict.fromkeys(structure.exemplar[name] for name in strategies))[:MOST_LISTED]
    found = []
    for own, names in ((Chooser(searched, scope), searched.strategies), (chooser, exemplars)):
        for name in names:
            with suppress(InputError):  # it then stays as it is
                for wtp in structure.wtp if (designs := _designs(space, own, name)) else ():
                    tree = designs[-1].tree(own.in_turn(designs, wtp)[-1].points)
                    tuned = replace(space, structure=replace(structure, strategies={name: tree}))
                    found.append(_tidied(plan_of(tuned, scope, name)))
    return found


def corrected(
    table: pd.DataFrame, space: Space, chooser: Chooser
) -> tuple[pd.DataFrame, list[str]]:
    """The headlines with the optimism of each, and a note. The chooser's strategies are theirs."""
    if not _moves_a_cohort(space):
        return table, []
    optimism = []
    for row in table.itertuples():
        try:
            designs = _designs(space, chooser, row.pathway)
            optimism.append(chooser.in_turn(designs, row.wtp)[-1].optimism if designs else 0)
        except InputError:
            optimism.append(np.nan)
    unknown, notes = np.isnan(optimism), []
    if not unknown.all():
        notes.append(
            "Where a pathway has a corrected net benefit, any cut-offs that it has in a cohort "
            "were chosen together, among all their steps. The correction allows for choosing them "
            "on the same people, but not for choosing the pathway's shape there, so the figure is "
            "still somewhat too high."
        )
    if unknown.any():
        notes.append(
            "No gain is claimed for a pathway with no corrected net benefit. Its cut-offs could "
            f"not be chosen again in resamples of the cohort, as there are over {MOST_CUTOFFS} or "
            "some are not free to move, so its figures and its place on the frontier are "
            "flattered by an unknown amount. For a simpler pathway, run dxecon search with "
            "--max-tests 2."
        )
    return table.assign(optimism=optimism, corrected_nmb=table["nmb"] - optimism), [
        *notes,
        *_turned_round(chooser.structure),
    ]


def _turned_round(found: Structure) -> list[str]:
    """A note if a pathway acts on a result that points less to disease, and not on a stronger."""
    labels: dict[str, None] = {}
    for node in (node for tree in found.strategies.values() for node in nodes(tree)):
        if isinstance(node, Split) and (test := found.tests[node.test]).is_counted:
            results = test.results if test.results[0] == test.most_positive else test.results[::-1]
            ends = (node.branches[result] for result in results)
            acts = [end.action in found.positive for end in ends if isinstance(end, Leaf)]
            if acts != sorted(acts, reverse=True):
                labels[test.label] = None
    note = (
        f"A pathway found acts on a result of {listed(labels, 'or')} that points less to disease, "
        "and not on one that points more. Unless there is a reason for that, it is the cohort's "
        "luck: list the rules that make sense as strategies, and use their best cut-offs."
    )
    return [note] if labels else []


def _moves_a_cohort(space: Space) -> bool:
    return any(axis.free and axis.test.is_counted for axis in space.axes.values())


def _designs(space: Space, chooser: Chooser, strategy: str) -> list[Design]:
    """None, unless it has cut-offs in a cohort. An InputError if the search must hold any."""
    for test in (tests := counted_tests(chooser.structure, strategy)):
        axes = [space.axes.get(name) for name in test.cutoffs]
        if (
            test.curve
            and test.curve.steps[1:]
            and not all(a and a.free and not a.at_start for a in axes)
        ):
            raise InputError(f"The cut-offs of {test.label} are not free to move.")
    return chooser.designs(strategy) if tests else []


def _tidied(plan: Plan) -> Plan:
    """Without the points that a later `with` replaces before any test reads them."""
    branches = tuple(map(_tidied, plan.branches))
    owners = {name: name.partition(".")[0] for name, _ in plan.points}
    points = tuple(
        (name, point)
        for name, point in plan.points
        if owners[name] == plan.step or not _sets(branches, name)
    )
    return Plan(plan.step, branches, points)


def _sets(plans: Sequence[Plan], name: str) -> bool:
    return any(name in dict(plan.points) or _sets(plan.branches, name) for plan in plans)
