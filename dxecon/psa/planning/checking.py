"""Mistakes in a budget or a capacity that show only once the model has been evaluated."""

from dxecon.psa.evaluation import Evaluation
from dxecon.psa.planning.budget import Spending
from dxecon.psa.planning.demand import Demand


def check_plans(run: Evaluation) -> None:
    """It follows the strategies only as far as it must, so it can go before the long work."""
    structure = run.structure
    if structure.plans.budget:
        Spending(structure, run.scope).entrants  # noqa: B018 - finding them checks them
        Spending(structure, run.at_means).totals()
    if structure.plans.capacity:
        Demand(structure, run.scope).check()
