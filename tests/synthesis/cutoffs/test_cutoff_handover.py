"""The curve that a decision model gets under each target, against plain calculations."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from simulated_markers import simulate_studies

from dxecon import evaluate
from dxecon.errors import InputError
from dxecon.synthesis import make_evidence, synthesize

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

DRAWS, CUTOFF = 40, 25
SIDES = {"sensitivity": "diseased", "specificity": "healthy"}
CASES = {
    "full": {"structure": "full", "scale": "log", "positive": "above"},
    "restricted": {"structure": "restricted", "scale": "box-cox", "positive": "below"},
    "common-scale": {"structure": "common-scale", "scale": "log", "positive": "above"},
    "fixed": {"structure": "fixed", "scale": "log", "positive": "above"},
}


def simulated(positive="above"):
    means = [2.5, 3.6] if positive == "above" else [3.6, 2.5]
    return simulate_studies(
        means=[*means, -0.9, -0.6],
        sds=[0.3, 0.4, 0.3, 0.3],
        correlations=0.5 + 0.5 * np.eye(4),
        cutoffs=[8, 12, 18, 25, 35, 50, 80],
        studies=12,
        reported=(3, 5),
        positive=positive,
    )


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.slow] * (name != "full")) for name in CASES],
)
def fit(request):
    options = CASES[request.param]
    studies = simulated(options["positive"])
    return synthesize(studies, model="cutoffs", method="ml", draws=DRAWS, **options)


@pytest.fixture
def accuracy(simple):
    """Each side in each draw, sorted, as a run evaluates the curve at CUTOFF."""

    def run(evidence):
        tests = {"A": {"evidence": "marker", "cutoff": CUTOFF}}
        model = simple(evidence={"marker": evidence}, tests=tests)
        scope = evaluate(model, draws=DRAWS).evaluation.scope
        return np.array([np.sort(scope[f"A.{side}"]) for side in SIDES])

    return run


def plain(fit, side, location, log_scale):
    power = fit.draws["power"].to_numpy() if "power" in fit.draws else None
    marker = np.log(CUTOFF) if power is None else (CUTOFF**power - 1) / power
    above = expit((location - marker) / np.exp(log_scale))
    positive = above if fit.options.positive == "above" else 1 - above
    return positive if side == "sensitivity" else 1 - positive


@pytest.mark.parametrize("target", ["mean", "predictive", {"study": "Simulated 02"}], ids=str)
def test_a_target_with_one_curve_in_each_draw(fit, accuracy, target):
    if isinstance(target, dict):
        effects = fit.study_draws(target["study"])
    else:
        effects = fit.draws.rename(columns=lambda name: name.removeprefix(f"{target}_"))
    expected = [
        np.sort(plain(fit, side, effects[f"location_{group}"], effects[f"log_scale_{group}"]))
        for side, group in SIDES.items()
    ]
    assert accuracy(fit.evidence(target)) == approx(np.array(expected))


def test_the_population_is_the_mean_over_settings(fit, accuracy):
    nodes, weights = np.polynomial.hermite_e.hermegauss(90)
    weights = np.outer(weights, weights)[..., None] / (2 * np.pi)
    first, second, expected = nodes[:, None, None], nodes[:, None], []
    draws = {name: column.to_numpy() for name, column in fit.draws.items()}
    for side, group in SIDES.items():
        r = draws.get(f"correlation_{group}", draws.get("correlation_location_log_scale", 0))
        deviates = {"log_scale": first, "location": r * first + np.sqrt(1 - r * r) * second}
        effects = {
            name: draws[f"mean_{name}_{group}"] + draws.get(f"sd_{name}_{group}", 0) * deviate
            for name, deviate in deviates.items()
        }
        expected.append(np.sort((weights * plain(fit, side, **effects)).sum(axis=(0, 1))))
    assert accuracy(fit.evidence("population")) == approx(np.array(expected), abs=2e-4)


def test_the_curve_is_known_before_the_fit_is_made():
    studies = simulated("below")
    evidence = make_evidence(studies=studies, model="cutoffs", positive="below")
    curve = evidence.assays[""].curve
    assert (curve.point, curve.positive, curve.observed) == ("cutoff", "below", (8, 80))
    assert evidence.choices["structure"] == ("full", True)
    assert evidence.choices["positive"] == ("below", False)


def test_covariates_move_the_locations(accuracy):
    """The counts of the diseased lie exactly on two parallel lines."""
    rows = [
        (name, kind, cutoff, 100 - fn, 100 - tn, fn, tn)
        for name, kind, shift in (("Ash", "new", 0), ("Birch", "old", 1), ("Cedar", "old", 1))
        for cutoff, fn, tn in zip(
            (25, 50), (20, 50, 80)[shift:], (50, 80, 94)[shift:], strict=False
        )
    ]
    studies = pd.DataFrame(rows, columns=["study", "assay", "cutoff", "tp", "fp", "fn", "tn"])
    options = {"model": "cutoffs", "method": "ml", "structure": "fixed", "covariate": "assay"}
    fit = synthesize(studies, cutoff=CUTOFF, draws=DRAWS, **options)
    # Among the diseased the old assay at 25 is the new one at 50.
    assert fit.table.loc["coefficient_diseased@assay=old", "estimate"] == approx(
        -np.log(2), abs=1e-3
    )
    assert fit.table.loc["sensitivity@25", "estimate"] == approx(0.8, abs=1e-3)
    assert "assay = new (the first category, by default)" in " ".join(str(fit).split())
    old = synthesize(studies, cutoff=CUTOFF, draws=DRAWS, at={"assay": "old"}, **options)
    assert old.table.loc["sensitivity@25", "estimate"] == approx(0.5, abs=1e-3)
    found = accuracy(fit.evidence(at={"assay": "old"}))
    assert found[0] == approx(np.sort(old.draws["sensitivity@25"]))
    assert accuracy(fit.evidence({"study": "Birch"})) == approx(found)
    studies.loc[0, "assay"] = "old"
    with pytest.raises(InputError, match="assay is old and new in the rows of 'Ash'"):
        synthesize(studies, **options)
