"""Formulas, distributions and joint inputs, against arithmetic and scipy.stats."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, signal, special, stats

from dxecon import DxeconWarning, InputError, evaluate
from dxecon.formulas import formula
from dxecon.formulas.formula import parse_formula
from dxecon.graph.distributions import families
from dxecon.graph.distributions.recipes import parse_distribution
from dxecon.graph.streams import monte_carlo_error


def value_of(text, **names):
    return parse_formula(text).evaluate(lambda name: np.array([names[name]], float)).item()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2^3", 8),
        ("-2^2", -4),
        ("1 + r^2", 10),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("(r > 2) + (r >= 4) + (r == 3)", 2),
        ("1 < r < 2", 0),
        ("min(r, 5, 2) * max(r, 1)", 6),
        ("ifelse(r > 5, log(-1), 7)", 7),
        ("expit(logit(0.3))", 0.3),
        ("probability(0.1, 2)", 1 - np.exp(-0.2)),
        ("lambda * 2 + 1e-3", 10.001),
        ("a.b.c / 4", 2),
    ],
)
def test_formulas_mean_what_they_look_like(text, expected):
    assert value_of(text, **{"r": 3, "lambda": 5, "a.b.c": 8}) == approx(expected)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("__import__('os')", "not a formula"),
        ("x[0]", "not a formula"),
        ("'a' * 9", "not a formula"),
        ("1 if x else 2", "cannot be read"),
        ("1 # + 2", "cannot be read"),
        ("7%", "0.07 for 7%"),
        ("£40", "currency sign"),
        ("20,000", "separator of thousands"),
        ("2 * beta(1, 2)", "its own name"),
        ("exp(1, 2)", "takes 1"),
        ("maxi(2, 3)", "Did you mean 'max'"),
        ("-" * 300 + "1", "limit"),
    ],
)
def test_what_is_not_a_formula_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        parse_formula(text)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("01.e+-*/^()<>=,x min_'[]:@\\", max_size=14))
def test_any_text_gives_a_number_or_our_own_error(text):
    try:
        result = parse_formula(text).evaluate(lambda name: np.ones(1))
    except InputError:
        return
    assert result.shape == (1,)


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("beta(88, 12)", stats.beta(88, 12)),
        ("gamma(shape=3, rate=2)", stats.gamma(3, scale=0.5)),
        ("gamma(shape=3, scale=2)", stats.gamma(3, scale=2)),
        ("normal(-1, 2)", stats.norm(-1, 2)),
        ("lognormal(meanlog=0.2, sdlog=0.5)", stats.lognorm(0.5, scale=np.exp(0.2))),
        ("logistic(1, 2)", stats.logistic(1, 2)),
        ("halfnormal(2)", stats.halfnorm(scale=2)),
        ("uniform(2, 5)", stats.uniform(2, 3)),
        ("triangular(1, 2, 5)", stats.triang(0.25, 1, 4)),
        ("triangular(1, 1, 5)", stats.triang(0, 1, 4)),
    ],
)
def test_families_agree_with_scipy(text, twin):
    ours, u = parse_distribution(text), np.array([0.01, 0.2, 0.5, 0.9])
    x = twin.ppf(u)
    assert ours.quantile(u) == approx(x)
    assert ours.cdf(x) == approx(u)
    assert ours.logpdf(x) == approx(twin.logpdf(x))
    assert ours.mean() == approx(twin.mean())


@pytest.mark.parametrize("events", [999, 1000, 1001])
def test_a_beta_of_rare_events_is_nearly_a_gamma(events):
    u = np.linspace(0.01, 0.99, 50)
    limit = approx(stats.gamma(events).ppf(u) / (1e9 + events), rel=1e-6)
    assert parse_distribution(f"beta({events}, 1e9)").quantile(u) == limit
    assert 1 - parse_distribution(f"beta(1e9, {events})").quantile(1 - u) == limit


def test_logitnormal_mean_is_its_integral():
    exact = integrate.quad(lambda z: special.expit(1 + 3 * z) * stats.norm.pdf(z), -12, 12)[0]
    assert parse_distribution("logitnormal(meanlogit=1, sdlogit=3)").mean() == approx(exact, 1e-9)


FAMILIES = "beta gamma normal lognormal logitnormal logistic uniform triangular".split()  # noqa: SIM905


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_by_moments(family):
    moments = parse_distribution(f"{family}(mean=0.3, se=0.05)")
    mean = integrate.quad(moments.quantile, 0, 1)[0]
    variance = integrate.quad(lambda u: (moments.quantile(u) - mean) ** 2, 0, 1)[0]
    assert (mean, variance**0.5) == approx((0.3, 0.05), rel=1e-6)


@pytest.mark.parametrize("family", FAMILIES[:-2])  # the last two have ends
def test_a_family_without_ends_by_its_interval(family):
    interval = parse_distribution(f"{family}(lower=0.2, upper=0.45)")
    assert interval.quantile([0.025, 0.975]) == approx([0.2, 0.45])
    centred = parse_distribution(f"{family}(median=0.31, lower=0.2, upper=0.45)")
    assert centred.quantile(0.5) == approx(0.31)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gamma(2, 3)", "needs keywords"),
        ("gamma(shape=2, rate=1, scale=1)", "does not define one"),
        ("beta(mean=0.5, se=0.6)", "below 0.5"),
        ("beta(mean=70, se=3)", "between 0 and 1"),
        ("normal(0, -1)", "sd above 0"),
        ("uniform(3, 1)", "low below high"),
    ],
)
def test_impossible_distributions(text, said):
    with pytest.raises(InputError, match=said):
        parse_distribution(text)


def test_an_interval_that_the_family_cannot_match_warns(simple):
    with pytest.warns(DxeconWarning, match="not those given"):
        simple(parameters={"hr": "lognormal(median=0.8, lower=0.3, upper=0.9)"})


def draws_of(simple, draws=4_000, **parameters):
    return evaluate(simple(parameters=parameters), draws=draws).draws


def test_each_input_has_its_own_stream(simple):
    alone = draws_of(simple, x="normal(0, 1)")
    joined = draws_of(simple, w="normal(0, 1)", x="normal(0, 1)")
    assert (alone["x"] == joined["x"]).all()
    assert abs(joined["w"].corr(joined["x"])) < 4 / np.sqrt(4_000)


def test_a_distribution_may_rest_on_other_values(simple):
    draws = draws_of(simple, m="normal(10, 3)", x="normal(m, 4)")
    assert draws["x"].std() == approx(5, abs=4 * 5 / np.sqrt(2 * 4_000))


def test_dirichlet_branches_share_a_draw(simple):
    draws = draws_of(simple, mix={"dirichlet": {"a": 14, "b": 4, "c": 2, "d": 0}})
    assert draws.filter(like="mix.").sum(axis="columns").to_numpy() == approx(1)
    assert stats.kstest(draws["mix.a"], stats.beta(14, 6).cdf).pvalue > 0.001


def test_multinormal_keeps_its_covariance(simple):
    joint = {"mean": {"a": 1, "b": -2}, "sd": {"a": 2, "b": 0.5}, "correlation": -0.6}
    draws = draws_of(simple, j={"multinormal": joint})[["j.a", "j.b"]]
    assert draws.cov().to_numpy() == approx(np.array([[4, -0.6], [-0.6, 0.25]]), rel=0.12)


def test_stored_draws_are_whole_rows_without_replacement(simple):
    stored = pd.DataFrame({"a": np.arange(5_000.0), "b": -np.arange(5_000.0)})
    draws = draws_of(simple, s={"draws": stored}, t={"draws": stored})
    assert draws["s.a"].is_unique
    assert (draws["s.a"] == -draws["s.b"]).all()
    assert (draws["s.a"] == draws["t.a"]).mean() < 0.05
    with pytest.raises(InputError, match="there are 5,000 stored draws"):
        draws_of(simple, draws=5_001, s={"draws": stored})


def test_monte_carlo_error_allows_for_autocorrelation():
    noise = np.random.default_rng(1).standard_normal((20, 40_000))
    chains = signal.lfilter([1], [1, -0.8], noise)
    # An AR(1) mean has the variance 1 / ((1 - r)^2 n); batches of 200 miss about 1% of its root.
    assert monte_carlo_error(chains).mean() == approx(1 / (0.2 * 200), rel=0.05)
    assert monte_carlo_error(np.full(1_000, 0.1)) == 0


def test_a_distribution_around_the_value_it_replaces_is_drawn_apart_from_it(simple):
    tests = {"A": {"sensitivity": 1, "specificity": 1, "cost": "normal(100, 3)"}}
    strategies = {"Plain": "A", "With": {"rule": "A", "with": {"A.cost": "normal(A.cost, 12)"}}}
    model = simple(tests=tests, strategies=strategies).replace({"A.cost": "normal(A.cost, 4)"})
    spread = evaluate(model, draws=10_000).draws[["cost.Plain", "cost.With"]].std()
    assert list(spread) == approx([5, 13], rel=0.03)  # variances add; four standard errors


@pytest.mark.parametrize(
    "sections",
    [
        {"parameters": {"x": {"value": 5, "public": 7}}},
        {"parameters": {"x": {"dirichlet": {"a": 1, "b": 2}, "public": {"a": 2, "b": 2}}}},
        {"prevalence": {"value": 0.1, "public": 0.2}},
    ],
)
def test_a_public_value_without_a_confidential_one_warns_once(simple, sections):
    with pytest.warns(DxeconWarning, match="a redacted copy would show it") as said:
        simple(**sections)
    assert len(said) == 1


def test_a_repeat_keeps_the_categories_of_its_cost(simple):
    first = {"sensitivity": 0.8, "specificity": 0.9, "cost": {"kit": 30, "staff": 10}}
    model = simple(
        tests={"A": first, "B": {"repeat_of": "A"}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0}},
        strategies={"None": "discharge", "Both": "A and B"},
    )
    costs = evaluate(model).breakdown().table.groupby("category")["discounted"].sum()
    done = 1 + 0.1 * 0.8 + 0.9 * 0.1
    assert costs[["kit", "staff"]].tolist() == approx([30 * done, 10 * done])


def test_a_formula_knows_every_distribution_by_name():
    assert set(formula.DISTRIBUTIONS) == set(families.FAMILIES)
