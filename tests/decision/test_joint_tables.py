"""Joint probabilities against numerical integration, and what is refused as infeasible."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.special import ndtr, ndtri

from dxecon import InputError, evaluate
from dxecon.decision.testing import measures
from dxecon.decision.testing.copula import bivariate_cdf, copula_table


def margins_of(chances):
    return [np.array([[p], [1 - p]]) for p in chances]


def one_factor_table(chances, loadings):
    """Exact for the correlations loading_i x loading_j, by adaptive quadrature."""

    def given(z):
        positive = ndtr((ndtri(chances) - loadings * z) / np.sqrt(1 - loadings**2))
        return measures.outer(margins_of(positive))[..., 0] * stats.norm.pdf(z)

    return integrate.quad_vec(given, -10, 10, epsabs=1e-14, epsrel=1e-14)[0]


def ours(chances, loadings):
    matrix = np.outer(loadings, loadings)
    np.fill_diagonal(matrix, 1)
    return copula_table(margins_of(chances), matrix[..., None])[..., 0]


@pytest.mark.parametrize("rho", [-0.999, -0.4, 0.2, 0.95])
@pytest.mark.parametrize(
    "chances", [(0.5, 0.5), (0.5, 0.9), (1e-6, 0.3), (0.999, 0.02), (1, 0.4), (0, 0.5)]
)
def test_the_copula_of_two_tests_is_exact(chances, rho):
    loadings = np.sqrt(abs(rho)) * np.array([1, np.sign(rho)])
    assert ours(chances, loadings) == approx(one_factor_table(chances, loadings), abs=1e-12)


@pytest.mark.parametrize(("rho", "both"), [(1, 0.7), (-1, 0.5)])
def test_the_copula_reaches_its_bounds(rho, both):
    assert ours((0.8, 0.7), np.array([1, rho]))[0, 0] == approx(both)


@pytest.mark.parametrize(("size", "error"), [(3, 1e-7), (4, 1e-7), (5, 1e-7), (6, 1e-3), (8, 1e-3)])
@pytest.mark.parametrize("strongest", [0.7, 0.97])
def test_the_copula_of_more_tests_is_within_its_stated_error(size, error, strongest):
    rng = np.random.default_rng(size)
    chances, loadings = rng.uniform(0.05, 0.95, size), np.linspace(-0.5, strongest, size)
    loadings[-2] = strongest
    assert ours(chances, loadings) == approx(one_factor_table(chances, loadings), abs=error)


@pytest.mark.parametrize("rho", [0.1, 0.6, 0.98])
def test_one_correlation_for_many_tests(rho):
    chances, loadings = np.linspace(0.1, 0.9, 7), np.full(7, np.sqrt(rho))
    assert ours(chances, loadings) == approx(one_factor_table(chances, loadings), abs=1e-9)


def test_a_general_matrix_agrees_with_scipy():
    matrix = np.array([[1, 0.5, 0, -0.3], [0.5, 1, 0.4, 0], [0, 0.4, 1, 0.6], [-0.3, 0, 0.6, 1]])
    chances = [0.8, 0.6, 0.3, 0.5]
    expected = stats.multivariate_normal(cov=matrix, seed=1).cdf(ndtri(chances))
    found = copula_table(margins_of(chances), matrix[..., None])[0, 0, 0, 0, 0]
    assert found == approx(expected, abs=2e-5)  # scipy aims at 1e-5


@pytest.mark.parametrize("psi", [1e-9, 0.3, 1, 1 + 1e-9, 7, 1e9])
def test_an_odds_ratio_is_recovered(psi):
    table = measures.pair_table(margins_of([0.9, 0.35]), "odds_ratio", np.array([psi]))[..., 0]
    assert table[0, 0] * table[1, 1] / (table[0, 1] * table[1, 0]) == approx(psi, rel=1e-5)
    assert (table.sum(axis=1)[0], table.sum(axis=0)[0]) == approx((0.9, 0.35))


def test_bahadur_gives_back_every_order_of_correlation():
    chances, terms = np.array([0.6, 0.5, 0.3]), {(0, 1): 0.2, (1, 2): -0.1, (0, 1, 2): 0.15}
    table = measures.bahadur(margins_of(chances), {k: np.array([v]) for k, v in terms.items()})
    z = (np.array(list(itertools.product([1, 0], repeat=3))) - chances) / np.sqrt(
        chances * (1 - chances)
    )
    for tests, value in (terms | {(0, 2): 0}).items():
        assert table.ravel() @ z[:, tests].prod(axis=1) == approx(value, abs=1e-14)


def three(simple, sensitivity=0.9, **entry):
    tests = {name: {"sensitivity": sensitivity, "specificity": 0.5} for name in "ABC"}
    dependence = {"all": {"tests": list("ABC"), **entry}}
    return evaluate(simple(tests=tests, dependence=dependence, strategies={"S": "A or B or C"}))


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (
            {"correlation": [["A", "B", -0.5]]},
            r"between A and B.*diseased.*range is -0.1111 to 1\b",
        ),
        ({"correlation": 2 / 3}, r"negative probability \(-0.021 for.*to 0.5294"),
        ({"latent_correlation": -0.6}, "not positive definite.*between -0.5 and 1"),
        ({"latent_correlation": [["A", "B", 0.9], ["A", "C", 0.9]]}, "scaled by less than 0.7857"),
        ({"odds_ratio": 2}, "joins two tests"),
        ({"correlation": 1.5}, "outside -1 to 1"),
        ({"correlation": [["A", "B", 0.1], ["B", "A", 0.2]]}, "given twice"),
        ({"correlation": {"diseased": 0.1}}, "state 'healthy'"),
    ],
)
def test_infeasible_dependence_is_refused_with_the_range(simple, entry, said):
    with pytest.raises(InputError, match=said):
        three(simple, **entry)


def test_a_phi_that_only_some_draws_forbid_gives_the_odds_ratio(simple):
    # At 0.8 and 0.8, phi 0.7 gives cells 0.752, 0.048, 0.048 and 0.152: an odds ratio of 49.6.
    with pytest.raises(
        InputError, match=r"% of draws.*in every draw.*odds ratio of (4[7-9]|5[0-2])"
    ):
        three(simple, "beta(80, 20)", correlation=[["A", "B", 0.7]])


@pytest.mark.parametrize("labels", [["low", "moderate", "high"], ["one", "two", "three"]])
def test_the_order_in_which_results_are_written_does_not_turn_the_copula_round(simple, labels):
    rows = {"diseased": [0.1, 0.3, 0.6], "healthy": [0.6, 0.3, 0.1]}
    found = []
    for step in (1, -1):
        results = {
            s: dict(zip(labels[::step], row[::step], strict=True)) for s, row in rows.items()
        }
        model = simple(
            tests={"A": {"sensitivity": 0.8, "specificity": 0.9}, "G": {"results": results}},
            dependence={"pair": {"tests": ["A", "G"], "latent_correlation": 1}},
            strategies={"S": f"A and G.{labels[-1]}"},
        )
        found.append(evaluate(model).accuracy().table["sensitivity"][0])
    assert found == approx([0.6, 0.6])


@pytest.mark.filterwarnings("error")
def test_a_latent_correlation_of_one_gives_the_frechet_bounds():
    h, k = np.meshgrid(*[[-38.5, -3, -0.4, 0, 0.4, 3, 38.5]] * 2)
    first, second = stats.norm.cdf([h, k])
    assert bivariate_cdf(h, k, np.ones(1)) == approx(np.minimum(first, second), abs=1e-15)
    assert bivariate_cdf(h, k, -np.ones(1)) == approx(np.maximum(first + second - 1, 0), abs=1e-15)
