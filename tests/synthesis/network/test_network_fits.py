"""Networks fitted by NUTS, against JAGS, the bivariate model and simulated truth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from monte_carlo import mean_gap, misses, quantile_gaps
from pytest import approx

from benchmarks import network_bias
from dxecon import synthesize
from dxecon.synthesis.engines.samplers.compiling import compile_model
from dxecon.synthesis.models.network import family

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")]

SIDES = ("sensitivity", "specificity")
DRAWS = 4_000


@pytest.fixture(autouse=True)
def shorter_runs(monkeypatch):
    monkeypatch.setattr(family, "EFFORT", replace(family.EFFORT, shortest=DRAWS))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("model3_hpv_exch", {"paper_priors": True}),
        ("anova_hpv", {"form": "arm", "priors": {"mean": "normal(0, 5)", "sd": "uniform(0, 2)"}}),
    ],
)
def test_the_hpv_network_agrees_with_jags(shared, name, options):
    reference = json.loads((shared / "reference" / "studies" / f"{name}.json").read_text())
    path = shared / "data" / "studies" / reference["data"]
    fit = synthesize(path, model="network", draws=DRAWS, **options)
    part = "arm" if "form" in options else "contrast"
    names = {"rho": "correlation"}
    for k, (key, side) in enumerate(zip(("Se", "Sp"), SIDES, strict=True), start=1):
        names |= {f"sig[{k}]": f"sd_{side}", f"tau[{k}]": f"sd_{part}_{side}"}
        names |= {f"{key}[{j}]": f"{test}.{side}" for j, test in enumerate(reference["tests"], 1)}
    gaps = {}
    for key, column in names.items():
        gaps[key] = mean_gap(fit.draws[column], reference["posterior"][key])
        if key.startswith("S"):  # JAGS has too few effective draws for the limits of an SD
            gaps |= quantile_gaps(key, fit.draws[column], reference["posterior"][key])
    assert not misses(gaps)


def test_model_3_is_unbiased_where_model_1_is_confounded_and_new_data_do_not_compile_again():
    before = compile_model.cache_info().misses
    table = network_bias.bias(12).set_index(["form", "quantity"]).sort_index()
    assert compile_model.cache_info().misses <= before + 2
    separate, network = table.loc["separate"], table.loc["indirect"]
    assert (abs(separate["bias"]) > 0.06).all()
    assert (abs(network["bias"]) < 3 * network["bias_error"]).all()
    assert (network["bias_error"] < 0.006).all()


@pytest.mark.versions
def test_model_1_is_each_tests_own_bivariate_fit():
    studies = network_bias.simulate(np.random.default_rng(1))
    fit = synthesize(studies, model="network", form="separate", draws=DRAWS)
    alone = synthesize(studies, test="B", draws=40_000).table
    for name in (*SIDES, "sd_sensitivity", "sd_specificity", "correlation"):
        ours, theirs = fit.table.loc["B", name], alone.loc[name]
        error = np.hypot(ours["mc_error"], theirs["mc_error"])
        assert ours["estimate"] == approx(theirs["estimate"], abs=4 * error), name


def test_a_split_finds_the_side_on_which_direct_evidence_was_made_to_disagree():
    studies = network_bias.simulate(np.random.default_rng(1))
    spoilt = studies["study"].str.startswith("AB") & (studies["test"] == "B")
    lost = studies["tp"] // 4 * spoilt
    studies = studies.assign(tp=studies["tp"] - lost, fn=studies["fn"] + lost)
    table = synthesize(studies, model="network", draws=DRAWS).consistency([("A", "B")])
    table = table.set_index(["quantity", "source"])
    se, sp = (table.loc[f"{side}_difference"] for side in SIDES)
    truth = -network_bias.TRUTH["sensitivity_difference"]
    assert table["passed"].all()
    assert se.loc["direct", "upper"] < se.loc["network", "estimate"] < se.loc["indirect", "lower"]
    assert se.loc["indirect", "lower"] < truth < se.loc["indirect", "upper"]
    assert se["p_value"].max() < 0.01 < sp["p_value"].min()
