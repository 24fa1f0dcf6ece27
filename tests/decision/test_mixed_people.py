"""Mixtures of cohorts, and starting ages that differ between people."""

import numpy as np
import outside
import pytest
from decision.everywhere import results
from pytest import approx
from scipy import stats

from dxecon import Model, evaluate
from dxecon.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
CYCLES = 60


def lifetime(age, ratio=1.0):
    """Cost, QALYs and life years, one cycle at a time. `age` may be an array."""
    alive, discounted, years = 1.0, 0.0, 0.0
    for cycle in range(CYCLES):
        discounted, years = discounted + alive / 1.035**cycle, years + alive
        alive = alive * np.exp(-ratio * 0.01 * np.exp(0.09 * (age + cycle - 60)))
    return np.array([300 * discounted, 0.8 * discounted, years])


def model(start_age=60, cohort="all", cohorts=None, parameters=None, **sections):
    dying = "1 - exp(-ratio * 0.01 * exp(0.09 * (age - 60)))"
    states = {
        "well": {"cost": 300, "utility": 0.8, "to": {"dead": dying, "well": "rest"}},
        "dead": {"alive": False},
    }
    life = {"cycles": CYCLES, "start_age": start_age, "counting": "start", "states": states}
    base = {
        "prevalence": 1,
        "parameters": {"ratio": 1, **(parameters or {})},
        "markov": {"life": life},
        "cohorts": cohorts or {"all": {"markov": "life", "start": "well"}},
        "strategies": {"None": "discharge"},
        "outcomes": {"diseased": {"discharge": {"cohort": cohort}}, "healthy": {"discharge": {}}},
        "settings": {"draws": 20},
    }
    return Model(**base | sections)


AGES = {
    name: {"markov": "life", "start": "well", "with": {"life.start_age": age}}
    for name, age in (("young", 45), ("old", 72))
}


def test_a_mixture_is_the_mean_of_its_cohorts_in_every_draw_and_in_the_breakdown():
    mixed = {"young": "share_young", "old": "rest"}
    run = evaluate(model(cohort=mixed, cohorts=AGES, parameters={"share_young": "beta(40, 60)"}))
    share = run.draws["share_young"].to_numpy()
    expected = lifetime(45)[:, None] * share + lifetime(72)[:, None] * (1 - share)
    assert run.draws["qalys.None"].to_numpy() == approx(expected[1])
    parts = run.breakdown().table.set_index(["measure", "state"])
    assert parts.loc[("life_years", "well"), "undiscounted"] == approx(expected[2].mean())
    assert parts.loc[("cost", "well"), "discounted"] == approx(expected[0].mean())


@pytest.mark.parametrize(
    "mixed, message",
    [
        ({"young": 0.4, "old": 0.5}, "young and old must sum to 1"),
        ({"young": 0.4, "odl": "rest"}, "unknown cohort 'odl'.*'old'"),
        ({"young": 1.4, "old": "rest"}, "outside 0 to 1"),
    ],
)
def test_a_wrong_mixture_is_refused(mixed, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(cohort=mixed, cohorts=AGES))


@pytest.mark.parametrize(
    "written, ages",
    [
        ("normal(60, 10)", stats.norm(60, 10)),
        ("uniform(40, 80)", stats.uniform(40, 40)),
        ("gamma(mean=60, se=12)", stats.gamma(25, scale=2.4)),
        ("triangular(40, 55, 90)", stats.triang(0.3, 40, 50)),
    ],
)
def test_ages_are_averaged_over_and_add_no_uncertainty(written, ages):
    run = evaluate(model({"between_people": written}))
    everyone = lifetime(ages.ppf((np.arange(20_000) + 0.5) / 20_000)).mean(axis=1)
    # Six points leave an error of quadrature, which is greatest for a density with a corner.
    assert outside.at_means(run)[0] == approx(everyone[:2], rel=2e-3)
    assert np.ptp(run.draws["qalys.None"]) == 0


def test_listed_ages_and_sexes_are_averaged_exactly():
    mixed = model(
        {"between_people": {50: 0.3, 62.5: 0.5, 70: "rest"}},
        traits={"sex": {"male": 0.45, "female": "rest"}},
        parameters={"ratio": {"by": "sex", "male": 1.3, "female": 0.8}},
    )
    expected = sum(
        of_age * of_sex * lifetime(age, ratio)
        for age, of_age in ((50, 0.3), (62.5, 0.5), (70, 0.2))
        for ratio, of_sex in ((1.3, 0.45), (0.8, 0.55))
    )
    assert results(mixed)[0] == approx(expected[:2])


def test_a_spread_follows_its_mean_by_sex_and_can_be_replaced():
    def mean_of(centre):
        return lifetime(stats.norm(centre, 10).ppf((np.arange(20_000) + 0.5) / 20_000)).mean(axis=1)

    by_sex = model(
        {"between_people": "normal(mean_age, 10)"},
        traits={"sex": {"male": 0.5, "female": "rest"}},
        parameters={"mean_age": {"by": "sex", "male": 55, "female": 70}},
    )
    assert results(by_sex)[0] == approx((mean_of(55) + mean_of(70))[:2] / 2, rel=1e-3)
    assert results(by_sex.replace({"life.start_age": 50}))[0] == approx(lifetime(50)[:2])
    spread = {"life.start_age": {"between_people": "normal(70, 10)"}}
    again = model().replace({"life.start_age": 50}).replace(spread)
    assert results(again)[0] == approx(mean_of(70)[:2], rel=1e-3)
    assert results(again.replace({"life.start_age.mean": 55}))[0] == approx(
        mean_of(55)[:2], rel=1e-3
    )


def test_an_age_that_is_said_to_be_uncertain_is_drawn():
    run = evaluate(model({"uncertain": "normal(60, 10)"}))
    ages = run.draws["life.start_age"].to_numpy()
    assert ages.std() > 5
    assert run.draws["qalys.None"].to_numpy() == approx(lifetime(ages)[1])


DRAWN = {"old": AGES["old"] | {"with": {"life.start_age": "normal(60, 10)"}}}


@pytest.mark.parametrize(
    "sections",
    [
        {"start_age": "normal(60, 10)"},
        {"start_age": "at_entry + 1", "parameters": {"at_entry": "normal(60, 10)"}},
        {"cohort": "old", "cohorts": DRAWN},
        {"scenarios": {"Older": {"life.start_age": "normal(60, 10)"}}},
        {"start_age": {"between_people": "uniform(40, 80)"}, "cohort": "old", "cohorts": DRAWN},
    ],
)
def test_a_distribution_of_ages_must_say_what_it_means(sections):
    built = model(**sections)  # so a stored run still opens
    with pytest.raises(InputError, match=r"normal\(60, 10\).*between_people.*uncertain"):
        evaluate(built)


@pytest.mark.parametrize(
    "age, message",
    [
        ({"between_people": 60}, "'60' is not a distribution"),
        ({"between_people": {"50-59": 0.5, 70: "rest"}}, "'50-59' is not a number of years"),
        ({"between_people": {50: 0.5, 70: 0.4}}, "must sum to 1"),
        ({"between_people": "normal(5, 10)"}, "below 0.*stays above 0"),
        ({"between_people": "normal(60, 10)", "uncertain": 60}, "give either"),
        ({"uncertain": 60, "points": 4}, "goes with a distribution"),
    ],
)
def test_a_wrong_spread_is_refused(age, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(age))


def screened(ages):
    return model(
        ages,
        prevalence=None,
        states={"well": 1},
        outcomes=None,
        tests={"Scan": {"results": {"well": {"clear": 1}}, "cost": 50, "persistence": 0}},
        programmes={
            "p": {
                "markov": "life",
                "tracks": {"all": {"pathway": {"test": "Scan", "clear": "home"}, "ages": [60, 65]}},
                "actions": {"home": {}},
            }
        },
        strategies={"Screen": {"programme": "p"}},
    )


def test_a_programme_takes_listed_ages_but_no_distribution():
    each = [results(screened(age)) for age in (55, 62)]
    mixed = screened({"between_people": {55: 0.25, 62: "rest"}})
    assert results(mixed) == approx(0.25 * each[0] + 0.75 * each[1])
    with pytest.raises(InputError, match="rounds of the programme p fall at set ages"):
        evaluate(screened({"between_people": "normal(60, 5)"}))


def test_the_warning_of_a_short_horizon_is_of_the_kind_who_live_longest():
    states = {"well": {"utility": 1, "to": {"dead": {"rate": "mu"}, "well": "rest"}}}
    model = Model(
        states={"person": 1},
        traits={"sex": {"male": 0.1, "female": "rest"}},
        parameters={"mu": {"by": "sex", "male": 0.2, "female": 0.01}},
        markov={"life": {"cycles": 10, "states": states | {"dead": {"alive": False}}}},
        cohorts={"all": {"markov": "life", "start": "well"}},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "all"}}},
    )
    with pytest.warns(match="90% of the cohort all .* among the kind of people who live longest"):
        evaluate(model, draws=2)  # exp(-0.1)
