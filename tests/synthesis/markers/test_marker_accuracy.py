"""Estimates, intervals and draws of markers in one cohort."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from benchmarks import marker_coverage
from dxecon import DxeconWarning, InputError, synthesize
from dxecon.synthesis.models.markers.accuracy import auc, positive_rates
from dxecon.synthesis.models.markers.bootstrap import MOST_UNITS, Bootstrap
from dxecon.synthesis.models.markers.cohort import Cohort, Marker

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
ILL, WELL = slice(0, 40), slice(40, None)
RULE = "a > 5.5 or b > 2"


def pairs(ill, well):
    """1 where the diseased person ranks higher, and a half for a tie."""
    return (1 + np.sign(np.subtract.outer(np.asarray(ill), np.asarray(well)))) / 2


def delong_sd(table):
    return np.sqrt(sum(table.mean(axis=k).var(ddof=1) / table.shape[1 - k] for k in (0, 1)))


@pytest.fixture(scope="module")
def fit(simulated, fitted):
    tests = ["a", "b", RULE, "a > 5.5 and b > 2"]
    return fitted(simulated, test=tests, cutoff=["a=5.5", "b=2", "b=0.01"])


@pytest.mark.slow
def test_every_value_from_proc_and_r_is_matched(shared, cli):
    def synth(file, arguments, *more):
        given = [shared / "data" / "people" / file, "--model", "markers", *arguments.split(), *more]
        status, out, errors = cli("synth", *given, "--csv")
        assert status == 0, errors
        return pd.read_csv(io.StringIO(out), index_col=["test", "quantity"])

    pima = "--reference type --score logistic=glu+bmi+ped+age"
    found = {
        "haemorrhage": synth(
            "haemorrhage.csv",
            "--reference outcome --diseased Poor --test s100b --test ndka --test wfns",
            *("--test", "s100b > 0.205", "--test", "s100b > 0.205 or ndka > 11.08"),
        ),
        "pima_training": synth(
            "pima_training.csv",
            f"{pima} --test glu --test bmi",
            *("--test", "glu > 123.5 and bmi > 28.65"),
        ),
        "pima_test": synth(
            "pima_training.csv",
            f"{pima} --score discriminant=glu+bmi+ped+age --form discriminant=discriminant "
            "--cutoff 0.1 --cutoff 0.3 --cutoff 0.5",
            *("--validate", shared / "data" / "people" / "pima_test.csv"),
        ),
    }
    for row in pd.read_csv(shared / "reference" / "people" / "values.csv").itertuples():
        ours = found[row.data].loc[(row.test, row.quantity)]
        assert ours["estimate"] == approx(row.estimate, abs=1e-6), row  # seven digits were saved
        if not np.isnan(row.lower):  # DeLong's limits, which are symmetric where ours are not
            assert [ours["lower"], ours["upper"]] == approx([row.lower, row.upper], abs=0.02), row


def test_estimates_are_plain_counts_and_a_value_at_the_cutoff_is_negative(simulated, fit):
    a, b, estimate = simulated["a"], simulated["b"], fit.table["estimate"]
    areas = [pairs(own[ILL], own[WELL]).mean() for own in (a, b)]
    assert estimate["a", "auc"] == approx(areas[0])
    assert estimate["a - b", "auc_difference"] == approx(areas[0] - areas[1])
    assert estimate["a", "sensitivity@5.5"] == approx((a[ILL] > 5.5).mean())
    assert estimate[RULE, "specificity"] == approx(((a <= 5.5) & (b <= 2))[WELL].mean())
    assert f"exactly 5.5 ({(a == 5.5).sum()} people) counts as negative" in " ".join(fit.notes)


def test_draws_of_markers_and_rules_are_of_the_same_people(simulated, fit):
    singles = fit.draws.filter(regex=r"sensitivity@(5\.5|2)$")
    rules = fit.draws.filter(regex="sensitivity$")
    assert singles.shape == rules.shape == (2000, 2)  # P(A) + P(B) = P(A or B) + P(A and B)
    assert np.allclose(singles.sum(axis=1), rules.sum(axis=1), atol=1e-5)
    gaps = pairs(*np.split(simulated["a"].to_numpy(), [40]))
    gaps -= pairs(*np.split(simulated["b"].to_numpy(), [40]))
    (difference,) = fit.draws.filter(like="auc_difference").T.to_numpy()
    assert difference.std() == approx(delong_sd(gaps), rel=0.08)  # 2,000 draws, and n / (n + 1)


def test_forty_of_forty_is_not_certain(fit):
    row = fit.table.loc[("b", "sensitivity@0.01")]
    exact = stats.binomtest(40, 40).proportion_ci()
    assert [row["estimate"], row["lower"], row["upper"]] == approx([1, exact.low, 1])
    (draws,) = fit.draws.filter(like="sensitivity@0.01").T.to_numpy()
    assert 1 - draws.mean() == approx(0.25 / 40.75, rel=0.2)  # a third of the prior lies below
    assert fit.curve(0.01, test="b")["sensitivity_lower"].item() == approx(exact.low)


def test_a_marker_is_never_flipped_unless_asked(simulated, fitted, fit):
    people = simulated.assign(a=-simulated["a"])
    with pytest.warns(DxeconWarning, match="not flipped.*--positive a=below"):
        unflipped = fitted(people, test="a")
    area = fit.table.loc[("a", "auc"), "estimate"]
    assert unflipped.table.loc["auc", "estimate"] == approx(1 - area)
    table = fitted(people, test=["a", "b"], positive={"a": "below"}, cutoff="a=-5.5").table
    assert table.loc[("a", "auc"), "estimate"] == approx(area)
    assert table.loc[("b", "auc"), "estimate"] == fit.table.loc[("b", "auc"), "estimate"]
    assert table.loc[("a", "sensitivity@-5.5"), "estimate"] == (people["a"][ILL] <= -5.5).mean()


def test_people_who_lack_a_marker_are_left_out_of_what_needs_it(simulated, fitted):
    people = simulated.assign(a=simulated["a"].where(simulated.index % 4 > 0))
    fit, kept = fitted(people, test=["a", "b"]), people.dropna()
    a, b = (pairs(kept[name][:30], kept[name][30:]).mean() for name in "ab")
    everybody = pairs(people["b"][ILL], people["b"][WELL]).mean()
    assert fit.table["estimate"].tolist() == approx([a, everybody, a - b])
    assert "a is missing for 30 people: 10 of the 40 diseased" in fit.caveats()[0]


def test_the_tables_behind_the_figures_add_up(simulated, fit):
    curve = fit.roc[fit.roc["test"] == "b"]
    area = np.trapezoid(curve["sensitivity"], curve["fpf"])
    assert area == approx(fit.table.loc[("b", "auc"), "estimate"], abs=0.005)  # the grid's step
    for band in fit.bands.itertuples():
        inside = simulated[band.test].between(band.above, band.to, "right")
        assert [band.diseased, band.healthy] == [inside[ILL].sum(), inside[WELL].sum()]
        assert inside.sum() >= 5
    positive = (simulated["a"] > 5.5) | (simulated["b"] > 2)
    benefit = fit.decision_curve.set_index(["test", "threshold"])["net_benefit"]
    assert benefit[RULE, 0.2] == approx((positive[ILL].sum() - positive[WELL].sum() / 4) / 120)


def test_a_large_cohort_shares_weights_and_keeps_its_variance():
    rng, diseased = np.random.default_rng(1), np.arange(3_500) < 1_000
    values = (rng.normal(size=3_500) + diseased).round(1)
    bootstrap = Bootstrap(Cohort(diseased, {"a": Marker("a", values[None])}), 2_000, 1)
    assert len(bootstrap.healthy.members) > MOST_UNITS
    table, (area, draws) = pairs(values[diseased], values[~diseased]), auc(bootstrap, "a")
    assert area == approx(table.mean())
    # Three errors of an SD from 2,000 draws of 2,000 groups.
    assert draws.std() == approx(delong_sd(table), rel=0.07)
    assert draws.mean() == approx(area, abs=0.001)
    (fpf,), draws = positive_rates(bootstrap.healthy, "a", np.array([0.5]))
    assert draws.std() == approx(np.sqrt(fpf * (1 - fpf) / 2_500), rel=0.07)


def test_too_many_draws_are_refused(simulated):
    options = {"reference": "outcome", "diseased": "Poor", "test": "a", "draws": 1_000_000}
    with pytest.raises(InputError, match="too many to hold in memory. Ask for at most"):
        synthesize(simulated, model="markers", **options)


@pytest.mark.slow
def test_intervals_cover_in_simulated_cohorts():
    """The benchmark `marker_coverage` is the same at full size."""
    rng = np.random.default_rng(2)
    truth, _, lower, upper, _ = np.array(
        [marker_coverage.binormal_cohort(rng) for _ in range(100)]
    ).T
    covered = ((lower <= truth) & (truth <= upper)).sum(axis=1)
    assert covered.min() >= stats.binom.ppf(0.001, 100, 0.93)
    assert 93 < covered.mean() < 98
