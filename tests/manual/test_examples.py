"""The reference models run as written, and give results that were worked out without dxecon."""

import json

import pytest
from pytest import approx

from dxecon import evaluate, load_model


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "examples" / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
@pytest.mark.parametrize(
    ("name", "tolerance"),
    # Ten digits are stored; the fitted model is good to 1%, as its note says.
    [("imaging", 1e-8), ("repeat_fit", 1e-8), ("triage", 1e-8), ("hba1c", 0.01)],
)
def test_costs_and_qalys(shared, expected, name, tolerance):
    run = evaluate(load_model(shared / "examples" / f"{name}.yaml"))
    found = run.deterministic().table.set_index("strategy")
    assert set(found.index) == set(expected[name]["strategies"])
    for strategy, means in expected[name]["strategies"].items():
        assert found.loc[strategy, ["cost", "qalys"]].to_dict() == approx(means, rel=tolerance)


def test_crossovers_and_best_points(shared, expected):
    run = evaluate(load_model(shared / "examples" / "imaging.yaml"))
    crossovers = run.prevalence_sweep().details["crossovers"].query("wtp == 20_000")
    for found, (prevalence, *names) in zip(
        crossovers.itertuples(), expected["imaging"]["crossovers"], strict=True
    ):
        assert (found.prevalence, found.below, found.above) == (
            approx(prevalence, abs=1e-7),
            *names,
        )
    for prevalence, (fpf, nmb) in expected["imaging"]["best_fpf_and_nmb_by_prevalence"].items():
        best = run.operating_points([float(prevalence)]).table.query("wtp == 20_000").iloc[0]
        assert (best["point"], best["nmb"]) == (approx(fpf, abs=1e-5), approx(nmb, abs=1e-3))


def test_the_imaging_case_gives_the_published_figures(case_studies):
    run = evaluate(load_model(case_studies / "imaging" / "model.yaml"))
    # The paper prints 233.40, from a sensitivity and an fpf rounded to four places.
    for prevalence, best in ((0.1, 233.39), (0.03, 20.33)):
        table = run.at_prevalence(prevalence).net_benefit().table.query("wtp == 20_000")
        assert table["nmb"].max() == approx(best, abs=0.005)
    assert run.prevalence_sweep().details["crossovers"]["prevalence"][1] == approx(0.071, abs=5e-4)
