"""Hoyer and Kuss's cut-off covariate for two tests, on simulated studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import expit, logit
from simulated_markers import simulate_two_tests

from dxecon import evaluate
from dxecon.errors import InputError
from dxecon.synthesis import load_fit, synthesize

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

SIDES = ("sensitivity", "specificity")
SDS = np.array([0.6, 0.5, 0.7, 0.6])
TRUTH = {
    "lines": {"A": (13, -2, -16, 3), "B": (4, -0.06, -2, 0.08)},
    "cutoffs": {"A": [5.2, 5.5, 5.8, 6, 6.5, 7], "B": [20, 30, 40, 50, 60, 80]},
    "covariance": np.kron([[1, 0.6], [0.6, 1]], [[1, -0.4], [-0.4, 1]]) * np.outer(SDS, SDS),
}
STUDIES = Path(__file__).with_name("simulated_two_markers.csv")  # twelve, from the same lines
OPTIONS = {"model": "cutoff-covariate", "method": "ml", "cutoff": "A=6.5", "draws": 60}


@pytest.fixture(scope="module")
def fit():
    return synthesize(STUDIES, **OPTIONS)


def sensitivity_at(line, specificity):
    cutoff = (logit(specificity) - line[2]) / line[3]
    return expit(line[0] + line[1] * cutoff)


def area(line, low=0, high=1):
    return quad(lambda fpf: sensitivity_at(line, 1 - fpf), low, high, epsabs=1e-9)[0]


def comparison(lines):
    specificity = expit(lines["A"][2] + 6.5 * lines["A"][3])
    a, b = (sensitivity_at(line, specificity) for line in lines.values())
    return {
        "sensitivity_difference@A=6.5": a - b,
        "auc_difference": area(lines["A"]) - area(lines["B"]),
    }


def test_ml_agrees_with_lme4(fit):
    """lme4 1.1-31: glmer(cbind(right, wrong) ~ 0 + cell + cell:x + (0 + cell | study), binomial).

    x was the cut-off less 6 for A, and (cut-off - 50) / 20 for B. Its Laplace fit differs a little
    from quadrature. Each row is the logit at x = 0, the slope, its standard error and the SD.
    """
    known = {
        ("A", "sensitivity"): (0.958175, -2.096689, 0.0865618, 0.55311),
        ("A", "specificity"): (1.967725, 2.855289, 0.1057063, 0.53118),
        ("B", "sensitivity"): (0.863463, -1.218169, 0.0603002, 0.69048),
        ("B", "specificity"): (1.891532, 1.630785, 0.0558982, 0.37326),
    }
    for (test, side), (level, slope, error, sd) in known.items():
        centre, unit = (6, 1) if test == "A" else (50, 20)
        assert logit(fit.curve(centre, test=test)[side].item()) == approx(level, abs=1e-3)
        estimate, lower, upper = unit * fit.table.loc[(test, f"slope_{side}")].iloc[:3]
        assert estimate == approx(slope, abs=1e-3)
        assert (upper - lower) / 3.92 == approx(error, rel=0.01)
        assert fit.table.loc[(test, f"sd_{side}"), "estimate"] == approx(sd, abs=1e-3)
    between = fit.table.loc["A ~ B", "estimate"]
    assert between["correlation_sensitivity_sensitivity"] == approx(0.657, abs=0.005)
    assert between["correlation_sensitivity_specificity"] == approx(-0.316, abs=0.005)


def test_the_comparison_follows_from_the_lines(fit):
    found = fit.table["estimate"]
    names = [f"{part}_{side}" for side in SIDES for part in ("intercept", "slope")]
    lines = {test: found[test][names].to_numpy() for test in "AB"}
    for name, value in comparison(lines).items():
        assert found["A - B", name] == approx(value, abs=1e-6)
    studies = pd.read_csv(STUDIES).eval("fpf = fp / (fp + tn)").groupby("test")["fpf"]
    common = studies.min().max(), studies.max().min()
    assert found["B", "auc_common_range"] == approx(area(lines["B"], *common), abs=1e-6)
    target = found["A", "specificity@6.5"]
    cutoff = brentq(lambda c: expit(lines["B"][2] + lines["B"][3] * c) - target, 0, 200)
    assert found["B", "matching_cutoff@A=6.5"] == approx(cutoff)
    assert fit.difference(target)["difference"].item() == approx(
        found["A - B", "sensitivity_difference@A=6.5"]
    )


def test_a_marker_with_low_values_positive_is_its_mirror_image(fit):
    studies = pd.read_csv(STUDIES)
    studies.loc[studies["test"] == "B", "cutoff"] *= -1
    with pytest.raises(InputError, match=r"test B, rows .*`above,below`"):
        synthesize(studies, **OPTIONS)
    mirrored = synthesize(studies, positive="above,below", **OPTIONS)
    assert mirrored.table.loc["A - B"].iloc[:, :3].to_numpy() == approx(
        fit.table.loc["A - B"].iloc[:, :3].to_numpy(), abs=1e-4
    )
    assert mirrored.evidence().assays["B"].curve.positive == "below"


@pytest.mark.parametrize(
    ("keep", "options", "words"),
    [
        ("test == 'A'", {}, "compares two tests, but `test` names A"),
        ("study < 'Simulated 04'", {}, "at least 5 studies .* Simulated 03. Use .*`independent`"),
        ("test == 'A' or cutoff == 40", {}, "test B: every row .* has the cut-off 40"),
        ("tp >= 0", {"cutoff": "C=5"}, "'C=5' names no test"),
        ("tp >= 0", {"cutoff": "B=0", "scale": "log"}, "must be above 0"),
        ("tp >= 0", {"model": "cutoffs", "cutoff": 5}, "the model `cutoff-covariate`"),
    ],
)
def test_what_the_studies_cannot_bear(keep, options, words):
    with pytest.raises(InputError, match=words):
        synthesize(pd.read_csv(STUDIES).query(keep), **OPTIONS | options)


def test_both_tests_in_a_model_under_each_target(fit, simple, tmp_path):
    fit.save(tmp_path / "fit.nc")
    saved, draws = load_fit(tmp_path / "fit.nc"), fit.draws

    def run(target):
        model = simple(
            evidence={"markers": saved.evidence(target)},
            tests={
                test: {"evidence": "markers", "cutoff": c} for test, c in (("A", 6.5), ("B", 40))
            },
            strategies={"None": "discharge", "Both": "A and B"},
        )
        return evaluate(model, draws=60)

    summary = logit(draws["A.sensitivity@6.5"])
    shifts = {"mean": 0, "predictive": fit.new_study_shifts[:, 0]}
    for target in ("mean", "predictive", {"study": "Simulated 02"}):
        shift = shifts.get(str(target), saved.study_draws("Simulated 02")["A.sensitivity"])
        assert np.sort(run(target).evaluation.scope["A.sensitivity"]) == approx(
            np.sort(expit(summary + shift))
        )

    # Over settings the two sensitivities rise and fall together, and the pathway must see that.
    centre, width = (
        pd.read_csv(STUDIES).query("test == 'B'")["cutoff"].agg(f) for f in ("mean", "std")
    )
    width *= np.sqrt(1 - 1 / (pd.read_csv(STUDIES)["test"] == "B").sum())
    other = (
        draws["B.logit_sensitivity"] + draws["B.scaled_slope_sensitivity"] * (40 - centre) / width
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    u, v, r = nodes[:, None, None], nodes[:, None], draws["A.sensitivity~B.sensitivity"].to_numpy()
    first = expit(summary.to_numpy() + draws["A.sd_sensitivity"].to_numpy() * u)
    second = expit(
        other.to_numpy() + draws["B.sd_sensitivity"].to_numpy() * (r * u + np.sqrt(1 - r * r) * v)
    )
    both = np.einsum("i,j,ijd->d", weights, weights, first * second) / (2 * np.pi)
    qalys = run("population").draws["qalys.Both"]
    assert np.sort(qalys) == approx(np.sort(0.1 * 0.2 * both), rel=1e-4)


@pytest.mark.slow
def test_the_report_compares_the_curves(fit, tmp_path):
    from dxecon.report import write_report

    page = write_report(fit, tmp_path).read_text(encoding="utf-8")
    assert "At the specificity that A has at 6.5" in page
    assert {path.stem for path in tmp_path.glob("figures/*.svg")} == {"sroc", "cutoffs"}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bayes", "pql", "bootstrap"])
def test_the_other_methods_agree_with_ml(fit, method):
    other = synthesize(STUDIES, **OPTIONS | {"method": method, "draws": 1000})
    ours, theirs = fit.table.loc["A - B"], other.table.loc["A - B"]
    width = ours["upper"] - ours["lower"]
    assert (abs(theirs["estimate"] - ours["estimate"]) < width / 10).all()
    # The methods differ on the spread between twelve studies, but a slope is known within them.
    ours, theirs = (
        one.table.filter(like="slope", axis="index").iloc[:, :3] for one in (fit, other)
    )
    assert (abs(theirs - ours).max(axis="columns") < (ours["upper"] - ours["lower"]) / 10).all()


@pytest.mark.slow
def test_the_differences_are_unbiased_and_covered():
    """100 reviews of 20 studies, with the same people at every cut-off of a study."""
    truth = pd.Series(comparison(TRUTH["lines"]))
    tables = [
        synthesize(simulate_two_tests(**TRUTH, seed=seed), cache=False, **OPTIONS)
        .table.loc["A - B"]
        .loc[truth.index]
        for seed in range(100)
    ]
    errors = pd.DataFrame([table["estimate"] - truth for table in tables])
    covered = pd.DataFrame([truth.between(table["lower"], table["upper"]) for table in tables])
    assert (errors.mean().abs() < 3 * errors.sem()).all()
    assert (covered.mean() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 100)).all()
