"""The sampler alone, on hard shapes whose posterior is known, and on those that it must refuse."""

import numpy as np
import pytest
from conjugate import assert_follows
from monte_carlo import mean_gap, misses
from posteriors import assert_agrees, on_grid
from scipy import special, stats

from dxecon.decision.calibration.sampler import sample_posterior, sampling
from dxecon.decision.calibration.sampler.chains import Chains


def normal(error, se):
    return -0.5 * (error / se) ** 2


def sample(log_likelihood, dimensions, draws=4000, progress=lambda text: None):
    return sample_posterior(log_likelihood, dimensions, draws, np.random.default_rng(1), progress)


def converged(log_likelihood, dimensions, **options):
    found = sample(log_likelihood, dimensions, **options)
    assert not found.faults
    return found.z


def assert_share(flags, exact):
    assert not misses({"share": mean_gap(flags.astype(float), {"mean": exact, "mcse_mean": 0})})


SHAPES = {
    "curved ridge": lambda z: normal(z[1] - z[0] ** 2 + 1, 0.05),
    "ring": lambda z: normal(np.hypot(*z) - 1.5, 0.03),
    "equal modes": lambda z: normal(z[0] ** 2 - 2, 0.2) + normal(z[1] - z[0], 0.2),
    "modes of 19 to 1": lambda z: normal((z[0] + 0.5) * (z[0] - 2.5), 0.2) + normal(z[1], 0.3),
    "ridge cut by an edge": lambda z: np.where(z[0] < 0, normal(z.sum(axis=0) - 2, 0.1), np.nan),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_two_parameters_agree_with_a_fine_grid(shape):
    def log_density(z):
        return np.nan_to_num(SHAPES[shape](z), nan=-np.inf) + normal(z, 1).sum(axis=0)

    assert_agrees(converged(SHAPES[shape], 2), *on_grid(log_density, -5, 5, 1200), SHAPES[shape])


def test_a_posterior_pressed_into_a_corner_of_feasibility():
    z = converged(lambda z: np.where(z.max(axis=0) < 1, normal(z - 2, 0.1).sum(axis=0), -np.inf), 3)
    mean, sd = 200 / 101, 101**-0.5
    assert z.max() < 1
    for own in z:
        assert_follows(own, stats.truncnorm(-np.inf, (1 - mean) / sd, mean, sd))


def test_a_target_a_million_times_tighter_than_the_prior_leaves_the_rest_alone():
    z = converged(lambda z: normal(z.sum(axis=0) - 3, 1e-6), 3)
    assert_follows(z.sum(axis=0), stats.norm(3, 1e-6))
    assert_follows(z[0] - z[1], stats.norm(0, np.sqrt(2)))


def test_a_thin_curved_ridge_is_filled_to_its_ends():
    """Two uniform chances whose product is 0.2: the log of each is uniform."""
    z = converged(lambda z: normal(special.ndtr(z).prod(axis=0) - 0.2, 1e-5), 2)
    assert_follows(special.ndtr(z[0]), stats.loguniform(0.2, 1))


def narrow_and_wide(z):
    """Two modes of equal mass. The narrow one has almost none until the power is near 1."""
    rest = np.where(z[0] < 0, normal(z[1:], 0.01).sum(axis=0), 2.5 * np.log(1 / 10_001))
    return normal(z[0] ** 2 - 1, 0.003) + rest


def test_a_mode_that_tempering_loses_is_found_and_given_its_weight(monkeypatch):
    assert_share(converged(narrow_and_wide, 6)[0] < 0, 0.5)
    monkeypatch.setattr(sampling, "lost_modes", lambda walk: [])
    assert (sample(narrow_and_wide, 6).z[0] > 0).all()  # so the search is what found it


def roots(z):
    """Each coordinate is -0.8 or 1.2, with odds of exp(0.4)."""
    return normal((z - 0.2) ** 2 - 1, 0.02).sum(axis=0)


@pytest.mark.slow
def test_thirty_two_modes_are_all_kept():
    low = converged(roots, 5) < 0.2
    assert len(np.unique(low.T, axis=0)) == 32
    assert_share(low.ravel(), special.expit(0.4))


def test_any_leading_part_of_the_draws_is_a_fair_sample():
    phrases = []
    z = converged(roots, 1, draws=50_001, progress=phrases.append)
    assert z.shape == (1, 50_001)
    assert_share(z[0, :1000] < 0.2, special.expit(0.4))
    assert phrases[0].startswith("stage 1,") and phrases[-1].endswith("to 50,001")


@pytest.fixture
def one_short_attempt(monkeypatch):
    monkeypatch.setattr(sampling, "ATTEMPTS", ((1, (8, 8)),))


@pytest.mark.slow
def test_more_modes_than_it_can_hold_are_refused(one_short_attempt):
    assert "more modes" in sample(roots, 8).faults[0]


def test_chains_that_cannot_pass_between_modes_are_refused(one_short_attempt, monkeypatch):
    monkeypatch.setattr(sampling, "lost_modes", lambda walk: [])
    found = sample(lambda z: normal(np.sin(40 * z[1]), 1e-4), 2)
    assert "had not mixed" in found.faults[0]
    assert not found.z.size


def test_it_stops_when_its_evaluations_are_spent(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_EVALUATIONS", 10_000)
    monkeypatch.setattr(sampling, "MORE_PER_DRAW", 0)
    found = sample(roots, 2)
    assert "within 10,000 evaluations" in found.faults[0] and found.evaluations <= 10_000


def test_targets_out_of_all_reach_are_refused():
    assert "almost no draw" in sample(lambda z: np.where(z[0] > 5, 0, -np.inf), 1).faults[0]
    assert "Check their units" in sample(lambda z: normal(z[0] - 1e4, 1), 1).faults[0]


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        ("rhat", 1.02, "disagree on {1}"),
        ("rhat", np.nan, "disagree on {1}"),
        ("ess", 900, "{1} are worth 900"),
        ("drift", 6, "drifting, most of all in {1}"),
    ],
)
def test_each_diagnostic_of_the_draws_can_fail_them(monkeypatch, field, value, fault):
    sound = {"ess": np.full(2, 4000.0), "rhat": np.ones(2), "drift": np.zeros(3)}
    sound[field][1] = value
    monkeypatch.setattr(sampling, "run_chains", lambda *_: Chains(np.zeros((2, 4000)), **sound))
    assert fault in sample(lambda z: normal(z[0], 1), 2).faults[0]
