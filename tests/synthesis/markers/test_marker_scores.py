"""The three kinds of score, and their accuracy out of sample."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit

from benchmarks import marker_coverage
from dxecon import DxeconWarning, InputError
from dxecon.synthesis.models.markers.accuracy import observed_auc
from dxecon.synthesis.models.markers.options import FORMS

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
BOTH = {"both": ["a", "b"]}


def area(values, diseased):
    ill, well = values[diseased], values[~diseased]
    return stats.mannwhitneyu(ill, well).statistic / len(ill) / len(well)


def parts(people, terms=("a", "b")):
    design = np.column_stack([np.ones(len(people)), people[list(terms)]])
    return design, (people["outcome"] == "Poor").to_numpy()


def maximum_likelihood(design, diseased):
    return optimize.fsolve(lambda b: design.T @ (diseased - expit(design @ b)), 0 * design[0])


def test_a_validated_score_is_fitted_to_one_file_and_judged_on_the_other(simulated, fitted):
    training, others = simulated[::2], simulated[1::2]
    fit = fitted(training, scores=BOTH, validate=others, cutoff=0.3)
    (design, diseased), estimate = parts(training), fit.table["estimate"]
    coefficients = maximum_likelihood(design, diseased)
    assert estimate.filter(like="coefficient").tolist() == approx(coefficients)
    assert estimate["apparent_auc"] == approx(area(design @ coefficients, diseased))
    risk = expit(design @ coefficients)
    error = np.sqrt(np.linalg.inv(design.T * risk * (1 - risk) @ design)[1, 1])
    assert fit.table.loc["coefficient.a", "upper"] == approx(coefficients[1] + 1.96 * error, 1e-4)
    design, diseased = parts(others)
    risk = expit(design @ coefficients)
    assert estimate["auc"] == approx(area(risk, diseased))
    treated = (risk > 0.3) * np.where(diseased, 1, -0.3 / 0.7)
    assert estimate["net_benefit@0.3"] == approx(treated.mean())
    groups = fit.calibration
    assert groups["people"] @ groups[["predicted", "observed"]].to_numpy() == approx(
        [risk.sum(), diseased.sum()]
    )


def test_the_discriminant_is_the_log_odds_of_two_normal_states(simulated, read):
    found = read(simulated, scores=BOTH, form="discriminant").scores["both"].coefficients
    design, diseased = parts(simulated)
    ill, well = design[diseased, 1:], design[~diseased, 1:]
    pooled = (39 * np.cov(ill.T) + 79 * np.cov(well.T)) / 118
    a, b = (stats.multivariate_normal(s.mean(0), pooled).logpdf(design[:, 1:]) for s in (ill, well))
    assert design @ found == approx(np.log(40 / 80) + a - b, abs=1e-6)


def test_no_direction_beats_the_distribution_free_score(simulated, read):
    people = simulated[::3]
    score = read(people, scores=BOTH, form="distribution-free").scores["both"]
    (design, diseased), angles = parts(people), np.linspace(0, 2 * np.pi, 5_000)
    values = design[:, 1:] @ [np.cos(angles), np.sin(angles)]
    best = (values[diseased, None] > values[~diseased]).mean(axis=(0, 1)).max()
    assert area(design @ score.coefficients, diseased) == approx(best)
    assert observed_auc(score.apparent, "both") == approx(best)


@pytest.mark.slow
def test_scores_of_different_kinds_share_a_rule(simulated, fitted):
    scores, form = BOTH | {"all": "a+b+c"}, {"all": "distribution-free"}
    rules = ["both > 0.3 and all > 0.3", "both > 0.3 or all > 0.3"]
    estimate = fitted(simulated, scores=scores, form=form, test=rules, cutoff=0.3).table["estimate"]
    assert sum(estimate[rule, "sensitivity"] for rule in rules) == approx(
        sum(estimate[name, "sensitivity@0.3"] for name in scores)
    )
    design, diseased = parts(simulated, "abc")
    logistic = area(design @ maximum_likelihood(design, diseased), diseased)
    assert estimate["all", "apparent_auc"] >= logistic


@pytest.mark.parametrize(
    "form", [*FORMS[:2], pytest.param("distribution-free", marks=pytest.mark.slow)]
)
def test_a_score_of_noise_is_no_better_than_chance(simulated, fitted, form):
    noise = pd.DataFrame(np.random.default_rng(3).normal(size=(120, 12))).add_prefix("x")
    with pytest.warns(DxeconWarning, match="12 markers, and 40 diseased.*flatters"):
        fit = fitted(simulated.join(noise), scores={"noise": list(noise)}, form=form)
    row = fit.table.loc["auc"]
    assert row["lower"] < 0.5 < row["upper"]
    assert fit.table.loc["apparent_auc", "estimate"] > row["estimate"] + 0.1
    assert fit.draws["auc"].quantile([0.025, 0.975]).tolist() == approx([*row[["lower", "upper"]]])


@pytest.mark.slow
def test_scores_of_noise_average_a_half():
    rng = np.random.default_rng(2)
    cohorts = [marker_coverage.scored_cohort(rng, [0] * 12) for _ in range(30)]
    _, estimate, lower, upper, mean_draw = np.array(cohorts).T
    for own in (estimate, mean_draw):
        assert abs(own.mean() - 0.5) < 3 * stats.sem(own)
    assert ((lower < 0.5) & (upper > 0.5)).sum() >= stats.binom.ppf(0.001, 30, 0.95)


@pytest.mark.parametrize("form", FORMS)
def test_separation_gets_a_finite_fit_and_a_note(simulated, fitted, form):
    people = simulated[::4].assign(a=lambda own: 1 * (own["outcome"] == "Poor"))
    with pytest.warns(DxeconWarning, match="separate the states"):
        table = fitted(people, scores={"risk": "a"}, form=form, validate=people[:12]).table
    assert table.loc["auc", "estimate"] == 1 and table.loc["auc", "lower"] < 0.95
    # Firth's penalty adds a half to each cell of a 2x2 table.
    slope = 100 if form == "discriminant" else np.log(10.5 * 20.5 / 0.5**2)
    assert table.loc["coefficient.a", "estimate"] == approx(slope, rel=1e-4)


def test_a_score_does_not_move_with_the_rows_order_or_the_other_markers(simulated, read):
    alone = read(simulated, scores=BOTH).cohort
    beside = read(simulated[::-1], scores={"both": "b+a"}, test="c").cohort
    assert observed_auc(alone, "both") == approx(observed_auc(beside, "both"), abs=1e-12)


@pytest.mark.parametrize(
    ("training", "others", "options"),
    [
        (slice(None), slice(None), {}),
        (slice(None), slice(20, 80), {}),
        (slice(20, 80), slice(None), {}),
        (slice(0, None, 2), slice(0, None, 31), {"id": "id"}),
    ],
)
def test_a_score_is_not_validated_on_its_own_people(simulated, read, training, others, options):
    with pytest.raises(InputError, match="people are also in"):
        read(simulated[training], scores=BOTH, validate=simulated[others], **options)


def test_other_people_may_match_by_chance(simulated, read):
    coarse = simulated.round({"a": 0, "b": 0})
    assert read(coarse[::2], scores=BOTH, validate=coarse[1::2]).counts == (20, 40)
