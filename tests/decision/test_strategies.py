"""Each feature of a pathway on a case small enough to work by hand."""

import pandas as pd
import pytest
from pytest import approx

from dxecon import DxeconWarning, InputError, evaluate

A = {"sensitivity": 0.8, "specificity": 0.9, "cost": 40}
B = {"sensitivity": 0.7, "specificity": 0.6, "cost": 10}
FREE = {state: {"treat": {}, "discharge": {}} for state in ("diseased", "healthy")}
A_POSITIVE = 0.1 * 0.8 + 0.9 * 0.1


@pytest.fixture
def costs(simple):
    def of(strategies, **sections):
        sections = {"tests": {"A": A, "B": B}, "outcomes": FREE} | sections
        draws = evaluate(simple(strategies=strategies, **sections)).draws
        return draws.filter(regex=r"^cost\.").mean().rename(lambda name: name[5:]).to_dict()

    return of


def test_only_the_tests_done_are_paid_for(costs):
    found = costs(
        {
            "or": "A or B",
            "and": "A AND B",
            "parallel": {"rule": "A and B", "parallel": True},
            "again": "A and (A or B)",
            "node": {"test": "A", "positive": {"rule": "A", "cost": 100}, "negative": "discharge"},
        }
    )
    expected = [50 - 10 * A_POSITIVE, 40 + 10 * A_POSITIVE, 50, 40, 40 + 100 * A_POSITIVE]
    assert list(found.values()) == approx(expected)


def test_with_replaces_values_below_it_and_the_innermost_wins(costs):
    outcomes = FREE | {"healthy": {"treat": {"cost": "2 * c"}, "discharge": {"cost": "c"}}}
    inner = {"action": "treat", "with": {"c": "c + 1000"}}
    found = costs(
        {"plain": "A", "outer": {"rule": "A", "with": {"c": 10, "A.cost": 0}, "positive": inner}},
        parameters={"c": 1},
        outcomes=outcomes,
    )
    assert found == approx({"plain": 40 + 0.09 * 2 + 0.81, "outer": 0.09 * 2020 + 0.81 * 10})


def test_a_strategy_can_have_its_own_prevalence(costs):
    rule = {"rule": "A and B", "with": {"prevalence": 0.5}}
    assert costs({"S": rule})["S"] == approx(40 + 10 * 0.45)


def test_a_family_ranges_over_numbers_tests_and_rules(costs):
    found = costs(
        {
            "{t} at {c}": {
                "for": {"t": ["A", "B"], "c": [1, 2.5]},
                "rule": "t",
                "with": {"t.cost": "c^2"},
            },
            "B and {r}": {"for": {"r": ["A or B"]}, "rule": "B and r"},
            "{name}": {
                "for": pd.DataFrame({"name": ["Row"], "p": [0.25]}),
                "chance": "p",
                "then": "A",
                "else": "B",
            },
        }
    )
    simple = {f"{test} at {c}": c**2 for test in "AB" for c in (1, 2.5)}
    assert found == approx(simple | {"B and A or B": 10 + 40 * (0.07 + 0.36), "Row": 17.5})


def test_a_family_shares_the_draws_of_what_is_written_once(costs):
    family = {"for": {"n": [1, 2]}, "rule": "A", "cost": "uniform(0, 9)", "qalys": "n"}
    found = costs({"S{n}": family})
    assert found["S1"] == found["S2"]


def test_share_is_the_share_of_all_people(costs):
    outcomes = FREE | {
        "diseased": {"treat": {"cost": "share(treat) + 10 * share(B)"}, "discharge": {}}
    }
    found = costs({"S": "A and B"}, outcomes=outcomes)["S"]
    treated = 0.1 * 0.56 + 0.9 * 0.04
    assert found == approx(40 + 10 * A_POSITIVE + 0.056 * (treated + 10 * A_POSITIVE))


def test_by_holds_in_either_order_and_inside_results(simple):
    given_a = {"by": "A", "positive": 0.5, "negative": 0.25}
    rows = {state: {"positive": given_a, "negative": "rest"} for state in FREE}
    model = simple(
        tests={"B": {"results": rows}, "A": A},
        strategies={"1": "A and B", "2": "B and A", "3": "B"},
    )
    assert evaluate(model).accuracy().table["sensitivity"].tolist() == approx([0.4, 0.4, 0.45])


def test_a_chance_may_vary_by_state_and_by_a_result(costs):
    chance = {"by": "state", "diseased": 1, "healthy": {"by": "A", "positive": 0.5, "negative": 0}}
    assert costs({"S": {"chance": chance, "then": "B", "else": "discharge"}})["S"] == approx(1.45)


def test_a_repeat_has_the_same_draws_and_its_own_result(simple):
    model = simple(
        tests={"A": A | {"sensitivity": "beta(8, 2)"}, "B": {"repeat_of": "A", "cost": 1}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0}},
        strategies={"S": "A and B"},
    )
    draws = evaluate(model).draws
    assert draws["qalys.S"].to_numpy() == approx(0.02 * draws["A.sensitivity"] ** 2)


def test_probabilities_that_sum_to_one_in_all_but_rounding_run(costs):
    outcomes = {state: {"treat": {}} for state in "abcd"}
    for states in (
        {"a": 0.7, "b": 0.2, "c": 0.1, "d": 0},
        {"a": 0.1, "b": 0.2, "c": 0.7, "d": "rest"},
    ):
        assert costs(
            {"S": {"action": "treat", "cost": 1}},
            prevalence=None,
            states=states,
            tests={},
            outcomes=outcomes,
        ) == approx({"S": 1})


def test_a_rest_that_is_negative_in_some_draws_is_refused(simple):
    states = {"ill": "uniform(0.4, 0.7)", "dead": "uniform(0.2, 0.4)", "well": "rest"}
    model = simple(
        prevalence=None,
        states=states,
        tests={},
        strategies={"S": "go"},
        outcomes={s: {"go": {}} for s in states},
    )
    with pytest.raises(
        InputError, match=r"states.well is outside 0 to 1 in [78]\.\d+% of draws.*dirichlet"
    ):
        evaluate(model, draws=20_000)  # the true share is 1 in 12


def test_an_outcome_that_nobody_can_reach_may_be_left_out(costs):
    outcomes = {"diseased": {"treat": {}}, "healthy": {"discharge": {}}}
    perfect = {"A": {"sensitivity": 1, "specificity": 1, "cost": 3}}
    assert costs({"S": "A"}, tests=perfect, outcomes=outcomes) == {"S": 3}


def test_replacing_what_nothing_uses_warns(simple):
    with pytest.warns(DxeconWarning, match="changes nothing"):
        simple(parameters={"spare": 1}).replace({"spare": 2})


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        (
            {"strategies": {"S": {"test": "A", "positive": "treat"}}},
            "'negative' of A leads nowhere",
        ),
        ({"pathways": {"p": {"rule": "A", "positive": "q"}, "q": "p"}}, "p -> q -> p"),
        ({"tests": {"A": A | {"failure": 0.1}}}, "A can fail.*test node"),
        (
            {"tests": {"A": A, "B": {"repeat_of": "A"}}, "strategies": {"S": "A or B"}},
            "must be stated",
        ),
        ({"tests": {"A": {"repeat_of": "B"}, "B": {"repeat_of": "A"}}}, "A -> B -> A"),
        (
            {
                "tests": {
                    "A": A | {"failure": 0.1},
                    "B": B | {"sensitivity": {"by": "A", "positive": 1, "negative": 0}},
                }
            },
            "A result 'failed'",
        ),
        ({"strategies": {"S": "A + A"}}, "not a rule"),
        ({"strategies": {"S": "at_least(3, A, A)"}}, "from 1 to 2"),
        ({"strategies": {"S": "A.high"}}, "unknown result of A 'high'"),
        ({"strategies": {"S": {"for": {"n": [1, 2]}, "rule": "A"}}}, "a name of its own"),
        ({"strategies": {"S": {"rule": "A", "with": {"A.cots": 1}}}}, "Did you mean 'A.cost'"),
        (
            {"strategies": {"S": {"chance": "share(A)", "then": "A", "else": "treat"}}},
            "not probabilities",
        ),
        (
            {
                "strategies": {
                    "S": {"rule": "A", "positive": {"action": "treat", "with": {"prevalence": 0}}}
                }
            },
            "part-way",
        ),
        ({"evidence": {"review": {"studies": "a.csv"}}}, r'"review": make_evidence\(studies='),
        ({"parameters": {"A": 1}}, "also the name of the parameter"),
        ({"parameters": {"age": 1}}, "reserved"),
        ({"tests": {"CA-125": A}}, "under `label`"),
    ],
)
def test_bad_pathways(simple, sections, said):
    with pytest.raises(InputError, match=said):
        evaluate(simple(**sections))


@pytest.mark.parametrize("measure", ["correlation", "share_of_max"])
def test_independence_of_a_graded_test_cannot_be_replaced_by_a_binary_measure(simple, measure):
    grades = {"high": 0.5, "moderate": 0.3, "low": "rest"}
    model = simple(
        tests={"A": A, "W": {"results": dict.fromkeys(FREE, grades)}},
        dependence={"pair": {"tests": ["A", "W"], measure: 0}},
        strategies={"S": "A and W.high"},
    )
    assert evaluate(model).accuracy().table["sensitivity"][0] == approx(0.4)
    with pytest.raises(InputError, match="W has high, moderate and low"):
        evaluate(model.replace({f"pair.{measure}": 0.2}))


def after_a(changes):
    return {"test": "A", "positive": {"rule": "A and B", "with": changes}, "negative": "discharge"}


MIXED = {"early": 0.06, "late": 0.02, "healthy": "rest"}


@pytest.mark.parametrize(
    "cost",
    [
        "1000 * states.early",
        "gamma(mean=1000 * states.early, se=1e-6)",
        "price",
        "750 * (1 - states.healthy)",
    ],
)
def test_a_formula_reads_a_share_as_rescaled_however_prevalence_is_changed(simple, cost):
    """Three in four of the diseased are early, so the test costs 750 times prevalence."""
    model = simple(
        prevalence=None,
        states=MIXED,
        parameters={"price": "1000 * states.early"},
        tests={"A": A | {"cost": cost}},
        strategies={
            "S": "A",
            "More": {"rule": "A", "with": {"prevalence": "5 * prevalence"}},
            "Own": {"rule": "A", "with": {"A.cost": "3000 * states.late"}},
        },
        outcomes={state: {"treat": {}, "discharge": {}} for state in MIXED},
        settings={"diseased": ["early", "late"], "draws": 10},
    )

    def costs(result):
        return result.table.set_index("strategy")["cost"][["S", "More", "Own"]].tolist()

    run = evaluate(model)
    assert costs(run.incremental()) == approx([60, 300, 60])
    for other in (evaluate(model.replace({"prevalence": 0.1})), run.at_prevalence(0.1)):
        assert costs(other.incremental()) == approx([75, 375, 75])
        assert costs(other.deterministic()) == approx([75, 375, 75])


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"strategies": {"S": after_a({"A.cost": 0})}}, "nothing under this `with` uses A.cost"),
        ({"strategies": {"S": after_a({"A.sensitivity": 1})}}, "uses A.sensitivity"),
        ({"strategies": {"S{c}": {"for": {"c": [5, 9]}, "rule": "A"}}}, "differ only in name"),
    ],
)
def test_a_change_that_does_less_than_it_seems_to_is_warned_of(simple, sections, said):
    with pytest.warns(DxeconWarning, match=said):
        simple(**{"tests": {"A": A, "B": B}} | sections)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "sections",
    [
        {"strategies": {"S": {"rule": "A", "with": {"prevalence": 0.5}}}},
        {"prevalence": "p", "strategies": {"S": {"rule": "A", "with": {"p": 0.5}}}},
        {"strategies": {"S": after_a({"p": 1}) | {"with": {"B.cost": "p"}}}},
        {
            "subgroups": {"One": {"share": "p"}, "Two": {"share": "rest"}},
            "scenarios": {"More": {"p": 0.5}},
        },
        {"prevalence": None, "states": {"diseased": 0.1, "healthy": "rest"}}
        | {"tests": {"A": A | {"cost": "prevalence"}}}
        | {"strategies": {"S": {"rule": "A", "with": {"prevalence": "2 * prevalence"}}}},
    ],
)
def test_a_change_that_works_is_not_warned_of(simple, sections):
    assert simple(**{"tests": {"A": A, "B": B}, "parameters": {"p": 0.1}} | sections).strategies


def test_a_subgroup_that_takes_the_rest_has_its_share_named_like_the_others(costs):
    subgroups = {"Women": {"share": 0.45}, "Men": {"share": "rest"}}
    priced = {"action": "treat", "cost": "subgroups.Men.share - subgroups.Women.share"}
    assert costs({"S": priced, "None": "discharge"}, subgroups=subgroups)["S"] == approx(0.1)
