"""The CDX2 assessment of Alarid-Escudero, Schrag and Kuntz (2022), Value in Health 25:409.

The exact posterior is from importance sampling outside dxecon, with a million draws of the prior.
The costs and QALYs are those of the authors' R, at their posterior means.
"""

import monte_carlo
import numpy as np
import pytest
from pytest import approx

from dxecon import evaluate, load_model
from dxecon.graph.streams import monte_carlo_error

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

EFFECTIVE = 170_000  # of those million
EXACT = {  # the mean, and then the 2.5%, 50% and 97.5% points
    "r_die": (0.04689, 0.03741, 0.04658, 0.05809),
    "r_recur": (0.004302, 0.003056, 0.004275, 0.005694),
    "hr": (2.930, 1.969, 2.880, 4.198),
    "p_mets": (0.9619, 0.9014, 0.9674, 0.9897),
}
THEIRS = {"r_die": 0.0465439714, "r_recur": 0.0042254675, "hr": 3.0901536382}
THEIRS |= {"p_mets": 0.9614193067}


@pytest.fixture(scope="module")
def model(case_studies):
    return load_model(case_studies / "cdx2" / "model.yaml")


@pytest.fixture(scope="module")
def run(model):
    return evaluate(model)


def at_their_means(model, **changes):
    return evaluate(model.replace(THEIRS | changes), draws=1).deterministic().table


def test_the_posterior_is_the_exact_one(run):
    gaps = {}
    for name, (mean, *points) in EXACT.items():
        draws = run.draws[name].to_numpy()
        exact = dict(zip(monte_carlo.SHARES, points, strict=True), ess=EFFECTIVE, mean=mean)
        exact["mcse_mean"] = draws.std() / np.sqrt(EFFECTIVE)
        gaps[name] = monte_carlo.mean_gap(draws, exact)
        gaps |= monte_carlo.quantile_gaps(name, draws, exact)
    assert not monte_carlo.misses(gaps)


def test_the_rate_and_its_hazard_ratio_keep_their_correlation(run):
    pair = run.draws[["r_recur", "hr"]].to_numpy()
    a, b = ((pair - pair.mean(axis=0)) / pair.std(axis=0)).T
    found = (a * b).mean()
    influence = a * b - found * (a**2 + b**2) / 2  # so its error assumes no normality
    assert found == approx(-0.464, abs=4 * monte_carlo_error(influence))


def test_costs_qalys_and_icer_are_the_authors(model):
    table = at_their_means(model)
    assert list(table["cost"]) == approx([89_890.30, 90_088.02], abs=0.005)
    assert list(table["qalys"]) == approx([6.800668, 6.835662], abs=5e-7)
    assert table["icer"][1] == approx(5_650, abs=0.5)


def test_what_the_readme_says_of_the_decision(run):
    best = run.net_benefit().table.query("wtp == 100_000").set_index("strategy")
    assert best["probability_best"]["Test and treat"] == approx(0.95, abs=0.015)
    worth = run.evppi({"Effect": ["hr_chemo"]}).table.query("wtp == 100_000")
    assert worth["share_of_evpi"].item() > 0.9
