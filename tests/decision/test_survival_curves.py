"""Each curve, and each thing that is done to one, as a move and as a partition."""

import numpy as np
import pandas as pd
import pytest
from decision.test_markov_cohorts import model
from pytest import approx
from scipy import integrate, stats

from dxecon import InputError, evaluate
from dxecon.formulas.operations import OPERATIONS

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

WEIBULL, FITTED = "weibull(shape=1.4, scale=3)", stats.weibull_min(1.4, scale=3)
TIMES, SHARES = np.array([0.2, 0.749999, 1.5, 1.9, 2.6]), np.array([0.9, 0.7, 0.65, 0.4, 0.3])
TABLE = {"survival": WEIBULL, "kaplan_meier": "trial", "tail_from": 2.1}
# flexsurv 2.3.2: pgengamma(c(0.75, 3, 7.5), mu = 1, sigma = 0.8, Q, lower.tail = FALSE)
FLEXSURV = {
    -2: (0.999878502375, 0.706321367141, 0.412072313581),
    -0.4: (0.973101761637, 0.504818494468, 0.151260068138),
    -0.0009: (0.946332858045, 0.451068167386, 0.102383373845),
    0: (0.946257678839, 0.450948484827, 0.102286748087),
    0.0009: (0.946182428849, 0.45082880889, 0.102190182469),
    0.0011: (0.946165697015, 0.450802215136, 0.102168731608),
    0.6: (0.879730538721, 0.372578266235, 0.0505386472377),
    3: (0.516288349004, 0.151343761497, 0.000164584079383),
}


def lookups(times=TIMES, shares=SHARES):
    return {"trial": {"file": pd.DataFrame({"t": times, "s": shares}), "key": "t", "value": "s"}}


def followed(curve, how="partition", table=None, **options):
    state, options = {"utility": 1}, {"cycle_years": 0.75} | options
    if how == "move":
        state["to"] = {"dead": curve, "well": "rest"}
    else:
        options["partition"] = {"well": curve}
    return evaluate(model({"well": state}, markov=options, lookups=table or lookups())).cohorts()


def alive(result):
    return result.details["trace"].query("state == 'well'").set_index("time")["share"]


def spliced(t):
    observed = np.r_[1, SHARES][np.searchsorted(TIMES, np.minimum(t, 2.1), "right")]
    return observed * FITTED.sf(np.maximum(t, 2.1)) / FITTED.sf(2.1)


def waned(t):
    def hazard(u):
        return np.interp(u, [1.5, 4], [0.4, 1]) * FITTED.pdf(u) / FITTED.sf(u)

    return np.exp([-integrate.quad(hazard, 0, end, points=[1.5, 4])[0] for end in t])


EXACT = {
    "gamma": ({"survival": "gamma(shape=1.7, rate=0.5)"}, stats.gamma(1.7, scale=2).sf),
    "Q = 1": (
        {"survival": "gengamma(mu=1, sigma=0.5, Q=1)"},
        stats.weibull_min(2, scale=np.e).sf,
    ),
    "months": ({"survival": "weibull(shape=1.4, scale=36)", "unit": "months"}, FITTED.sf),
    "ratio": ({"survival": WEIBULL, "hazard_ratio": 0.6}, lambda t: FITTED.sf(t) ** 0.6),
    "cure": (
        {"survival": WEIBULL, "cure": 0.3, "background_rate": 0.05},
        lambda t: (0.3 + 0.7 * FITTED.sf(t)) * np.exp(-0.05 * t),
    ),
    "table": (TABLE | {"hazard_ratio": 2}, lambda t: spliced(t) ** 2),
    "table, with other deaths after it": (
        TABLE | {"background_rate": 0.1},
        lambda t: spliced(t) * np.exp(-0.1 * np.maximum(t - 2.1, 0)),
    ),
    "sudden end": (
        {"survival": WEIBULL, "hazard_ratio": 0.5, "waning": {"from": 2, "to": 2}},
        lambda t: FITTED.sf(t) / FITTED.sf(np.minimum(t, 2)) ** 0.5,
    ),
    "minimum": (
        {"rate": 0.2, "minimum_rate": "0.1 * floor(1 + cycle / 2)"},
        lambda t: np.exp(-0.75 * np.cumsum([0, 0.2, 0.2, 0.2, 0.3, 0.3, 0.4, 0.4, 0.5, 0.5, 0.6])),
    ),
}


@pytest.mark.parametrize("how", ["partition", "move"])
@pytest.mark.parametrize("case", EXACT)
def test_it_is_exact_at_the_end_of_each_cycle(case, how):
    curve, expected = EXACT[case]
    found = alive(followed(curve, how))
    assert found.to_numpy() == approx(expected(found.index.to_numpy()), abs=1e-8)


@pytest.mark.parametrize("q", FLEXSURV)
def test_the_generalised_gamma_is_flexsurvs(q):
    found = alive(followed({"survival": f"gengamma(mu=1, sigma=0.8, Q={q})"}))
    assert list(found[[0.75, 3, 7.5]]) == approx(FLEXSURV[q], abs=1e-8)


def test_a_gammas_hazard_is_known_where_its_survival_underflows():
    x = np.array([1e-9, 30, 700, 5000])
    found = OPERATIONS["log_gamma_tail"].numpy(x, np.array([3.0]), np.ones(1))
    assert found == approx(np.log1p(x + x**2 / 2) - x, rel=1e-12)


@pytest.mark.parametrize("how", ["partition", "move"])
def test_an_effect_wanes_in_a_straight_line(how):
    curve = {"survival": WEIBULL, "hazard_ratio": 0.4, "waning": {"from": 1.5, "to": 4}}
    found = alive(followed(curve, how, cycle_years=1 / 12, cycles=72))[::12]
    # The ratio is read at each step's middle, so the error is of the order of a month squared.
    assert found.to_numpy() == approx(waned(found.index), rel=1e-4)


def test_the_area_under_a_table_is_that_of_its_steps():
    area = np.diff([0, *TIMES[:4], 2.1]) @ [1, *SHARES[:4]] + integrate.quad(spliced, 2.1, 7.5)[0]
    assert followed(TABLE, cycle_years=1 / 12, cycles=90).table["qalys"][0] == approx(area, 1e-4)


def test_by_cycles_a_table_is_read_at_their_ends():
    found = alive(followed(TABLE, counting="end"))
    assert found.to_numpy() == approx(spliced(found.index.to_numpy()), abs=1e-8)


@pytest.mark.parametrize(
    ("curve", "shares", "message"),
    [
        (TABLE, 100 * SHARES, "at the time 0.2 its survival is outside 0 to 1.*divide by 100"),
        (TABLE, SHARES[[0, 2, 1, 3, 4]], "at the time 1.5 its survival rises"),
        (TABLE, SHARES * (TIMES < 1.9), "at the time 1.9 nobody is left"),
        (TABLE | {"tail_from": 24}, SHARES, "past the last time in trial, which is 2.6"),
        (TABLE | {"kaplan_meier": "trail"}, SHARES, "Did you mean 'trial'"),
        ({"survival": WEIBULL, "kaplan_meier": "trial"}, SHARES, "give both"),
        ({"rate": 1, "cure": 0.2}, SHARES, "belongs to a `survival` curve"),
        ({"survival": WEIBULL, "cure": 20}, SHARES, "cure is outside 0 to 1"),
        ({"rate": 1, "waning": {"from": 1, "to": 2}}, SHARES, "what wanes is a `hazard_ratio`"),
        ({"rate": 1, "hazard_ratio": 2, "waning": {"from": 3, "to": 2}}, SHARES, "end before"),
        ({"probability": 0.1, "minimum_rate": 1}, SHARES, "not on a probability"),
        ({"survival": "gengamma(mu=1, sigma=-0.2, Q=1)"}, SHARES, "sigma.*write exp"),
    ],
)
def test_a_mistake_is_named(curve, shares, message):
    with pytest.raises(InputError, match=message):
        followed(curve, "move", lookups(shares=shares))
