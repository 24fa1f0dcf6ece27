"""Sick-Sicker (Alarid-Escudero et al. 2023) and the brain biopsy (Doubilet et al. 1985).

Figures with more digits than the papers print are from an independent recomputation.
"""

import pytest
from pytest import approx

from dxecon import evaluate, load_model

pytestmark = pytest.mark.filterwarnings("ignore:.*still alive")

ORDER = ["Standard of care", "A", "B", "AB"]
BASE = {"hr_sick": 3, "hr_sicker": 10, "hr_b": 0.6, "c_sick": 4000, "c_sicker": 15000}
BASE |= {"c_a": 12000, "c_b": 13000, "u_healthy": 1, "u_sick": 0.75, "u_sick_on_a": 0.95}


@pytest.fixture(scope="module")
def sick_sicker(case_studies):
    return load_model(case_studies / "sick_sicker" / "model.yaml")


def at_means(model):
    return evaluate(model, draws=1).deterministic().table.set_index("strategy").loc[ORDER]


def test_sick_sicker_gives_the_published_table(sick_sicker):
    simpson = "ifelse((cycle > 1) * (cycle < 76), 1 - (-1)^cycle / 3, 1 / 3)"
    rewards = [
        f"course.states.{s}.{r}" for s in ("Healthy", "Sick", "Sicker") for r in ("cost", "utility")
    ]
    paper = {name: f"{name} * {simpson}" for name in rewards}
    table = at_means(
        sick_sicker.replace(BASE | paper | {"course.cycles": 76, "course.counting": "start"})
    )
    assert list(table["cost"]) == approx([151_580, 284_805, 259_100, 378_875], abs=0.5)
    assert list(table["qalys"]) == approx([20.711, 21.499, 22.184, 23.137], abs=5e-4)
    assert list(table["icer"][2:]) == approx([72_988, 125_764], abs=0.5)
    assert table["status"]["A"] == "dominated"


def test_sick_sicker_under_the_trapezoid_rule(sick_sicker):
    table = at_means(sick_sicker)
    assert list(table["cost"]) == approx(
        [152_311.00, 285_748.36, 260_026.68, 380_016.96], abs=0.005
    )
    assert list(table["qalys"]) == approx([20.795514, 21.623850, 22.235202, 23.236292], abs=5e-7)


def test_sick_sicker_psa(sick_sicker):
    run = evaluate(sick_sicker)
    chances = run.net_benefit().table["probability_best"]
    assert list(chances) == approx([0.039, 0, 0.769, 0.192], abs=0.017)  # 4 standard errors
    evpi = run.evpi().table.set_index("wtp").loc[100_000]
    assert evpi["evpi"] == approx(2_860, abs=4 * evpi["evpi_error"])


def test_brain_biopsy(case_studies):
    run = evaluate(load_model(case_studies / "brain_biopsy" / "model.yaml"))
    utilities = run.deterministic().table.set_index("strategy")["qalys"][list(run.strategies)]
    assert list(utilities) == approx([0.49400275, 0.56602076, 0.55803258], abs=5e-9)
    assert list(run.net_benefit().table["probability_best"]) == approx([0, 0.854, 0.146], abs=0.014)
    # The published threshold has the other inputs at their means.
    (row,) = run.sweep({"prevalence": [0, 1]}).details["changes"].itertuples()
    assert (row.value, row.below) == (approx(0.0574598, abs=1e-7), "Treat none")
