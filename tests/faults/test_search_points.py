"""The search chooses operating points, and claims no more than it searched."""

import pytest

from dxecon import Model, evaluate
from dxecon.report.sections.search import better_pathway

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

OUTCOMES = {
    "diseased": {"treat": {"qalys": 0.3}, "discharge": {}},
    "healthy": {"treat": {"cost": 900}, "discharge": {}},
}


def test_the_first_page_is_told_of_a_better_pathway_and_only_then():
    tests = {
        "A": {"sensitivity": 0.9, "specificity": 0.7, "cost": 5, "label": "Blood"},
        "B": {"sensitivity": 0.9, "specificity": 0.95, "cost": 100},
    }
    model = {"prevalence": 0.1, "tests": tests, "outcomes": OUTCOMES, "settings": {"wtp": 20_000}}
    one = 0.1 * 0.9 * 6000 - 0.9 * 0.3 * 900 - 5
    both = 0.1 * 0.81 * 6000 - 0.9 * 0.015 * 900 - 5 - 0.36 * 100
    assert better_pathway(evaluate(Model(**model, strategies={"One": "A"}))) == (
        "The search found a better pathway: Blood (if positive, B (if positive, treat; if "
        "negative, discharge); if negative, discharge). At £20,000 per QALY it is worth "
        f"£{both - one:.2f} more per person than One, the best listed strategy."
    )
    assert better_pathway(evaluate(Model(**model, strategies={"Both": "A and B"}))) is None
