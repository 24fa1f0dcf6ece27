"""The engine that every likelihood shares, against closed forms."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from dxecon.synthesis.engines.maximum_likelihood.intervals import (
    LOG,
    LOGIT,
    DeltaMethod,
    normal_draws,
    profile_limit,
)
from dxecon.synthesis.engines.maximum_likelihood.search import ObservedInformation, quasi_newton

Z = stats.norm.ppf(0.975)
COUNTS = np.array([30.0, 10.0])


def poisson(log_means):
    return COUNTS @ log_means - np.exp(log_means).sum(), COUNTS - np.exp(log_means)


@pytest.mark.parametrize("limited_memory", [False, True])
def test_a_search_finds_poisson_means_whatever_its_units(limited_memory):
    errors = np.array([0.1, 0.5])
    best = quasi_newton(poisson, np.zeros(2), errors=errors, limited_memory=limited_memory)
    assert best.point == approx(np.log(COUNTS), abs=1e-4)
    assert best.value == approx(poisson(best.point)[0])
    assert best.score == approx(poisson(best.point)[1], rel=1e-6, abs=1e-12)


def test_a_flat_direction_has_no_variance_and_its_slope_is_ignored():
    information = ObservedInformation(np.array([[2.0, 2.0], [2.0, 2.0]]), flat=1e-6)
    assert information.covariance == approx(np.full((2, 2), 1 / 8))
    assert abs(information.flat_directions.T @ [1, -1]) == approx([np.sqrt(2)])
    assert information.is_maximum(np.array([1.0, -1.0]))


@pytest.mark.parametrize(
    ("curvatures", "score", "expected"),
    [
        ([100, 1], [0.09, 0], True),  # 0.009 standard errors away
        ([100, 1], [0, 0.011], False),
        ([100, -1], [0, 0], False),
        ([100, np.inf], [0, 0], False),
        ([100, 1], [np.nan, 0], False),
    ],
)
def test_a_maximum_is_concave_and_a_hundredth_of_an_error_away(curvatures, score, expected):
    information = ObservedInformation(np.diag(curvatures), flat=0.01)
    assert information.is_maximum(np.array(score)) is expected


def test_the_delta_method_gives_woolfs_interval():
    delta = DeltaMethod(np.diag(COUNTS), step=1e-4)
    right, wrong = delta.points(COUNTS).T
    expected = 3 * np.exp(Z * np.sqrt(1 / 30 + 1 / 10) * np.array([0, -1, 1]))
    assert delta.interval(right / wrong, LOG) == approx(expected)


def test_an_estimate_on_a_boundary_is_kept_but_has_no_limits():
    estimate, covariance = np.array([1.0, 0.3]), np.diag([0.0, 0.01])
    delta = DeltaMethod(covariance, step=1e-4)
    found = delta.interval(delta.points(estimate)[:, 0], LOGIT)
    assert found == approx([1, np.nan, np.nan], nan_ok=True)
    assert (normal_draws(estimate, covariance, 50, np.random.default_rng(1))[:, 0] == 1).all()


def test_a_profile_limit_of_no_events_is_the_closed_form():
    def drop(chance):
        return -20 * np.log1p(-chance)

    upper = 1 - np.exp(-(Z**2) / 40)
    assert profile_limit(drop, 0, end=0.9, step=0.04) == approx(upper, abs=1e-5)
    assert profile_limit(drop, 0, end=0.05, step=0.04) == 0.05
    assert profile_limit(drop, 0, end=0, step=0.04) == 0
