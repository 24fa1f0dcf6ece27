"""Mistakes in a budget or a capacity that show only once the model has been evaluated."""

from dxecon.psa.evaluation import Evaluation
from dxecon.psa.planning.budget import Spending
from dxecon.psa.planning.demand import Demand
from dxecon.psa.planning.variants import KINDS, budget_by


def check_plans(run: Evaluation) -> None:
    """It follows the strategies only as far as it must, so it can go before the long work."""
    structure = run.structure
    if structure.plans.budget:
        Spending(structure, run.scope).entrants  # noqa: B018 - finding them checks them
        Spending(structure, run.at_means).totals()
    if structure.plans.capacity:
        Demand(structure, run.scope).check()


def check_variant_plans(run: Evaluation) -> None:
    """In a scenario or subgroup, it is a finding and no mistake that nothing fits."""
    for kind in KINDS if run.structure.plans.budget else ():
        if run.model.variants[f"{kind}s"]:
            budget_by(run, kind)
