"""What listed strategies charge, on their nodes or by `with`, that a pathway found leaves out.

The search cannot tell whether such a harm, cost or drop-out belongs to a test or to one strategy.
A gain over them may come from leaving it out, so is not claimed.
"""

from collections.abc import Mapping

from dxecon.decision.pathways.tree import Chance, Leaf, nodes
from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.graph.scope import Scope
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.search.backward_induction import Prices
from dxecon.psa.search.plans import OVER_LIMIT, Plan, plan_of, with_plans
from dxecon.psa.search.space import Space


def charge_left_out(
    space: Space, scope: Scope, plan: Plan, price: Prices, extras: Mapping[str, list[str]]
) -> str:
    """The first listed strategy that is charged for a step of this plan, or "" if none is.

    A step is a test, or an action that no uncharged strategy takes. A strategy that is also listed
    without its extras is a variant, and does not count.
    """
    structure = space.structure
    plain = [name for name, own in extras.items() if set(own) <= {OVER_LIMIT}]
    if len(plain) == len(extras):
        return ""
    tests, actions = _steps(with_plans(structure, {"found": plan}), "found")
    steps = tests | actions.difference(*(_steps(structure, name)[1] for name in plain))
    uncharged = {plan_of(space, scope, name) for name in plain}
    for name in extras:
        if name in plain or steps.isdisjoint(set().union(*_steps(structure, name))):
            continue
        if any(isinstance(node, Chance) for node in nodes(structure.strategies[name])):
            return name
        bare = plan_of(space, scope, name)
        if bare not in uncharged and _is_better(structure, scope, bare, name, price):
            return name
    return ""


def _steps(structure: Structure, strategy: str) -> tuple[set[str], set[str]]:
    tree = structure.strategies[strategy]
    actions = {node.action for node in nodes(tree) if isinstance(node, Leaf)}
    return set(structure.tests_of(strategy)), actions


def _is_better(structure: Structure, scope: Scope, bare: Plan, name: str, price: Prices) -> bool:
    """Whether a strategy is worth more without its extras, or cannot do without them."""
    try:
        without = costs_and_qalys(with_plans(structure, {name: bare}), scope)
    except InputError:
        return True
    return bool(price.of(*mean(without - costs_and_qalys(structure, scope, [name]))[:, 0]) > 0)
