"""A node that reads the probability of disease, against Bayes' theorem by hand."""

import numpy as np
import outside
import pytest
from decision.everywhere import results
from pytest import approx

from dxecon import Model, evaluate, export_run
from dxecon.errors import InputError
from dxecon.export.cells import translate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
BIOPSY = 500


def judged(threshold, **keys):
    return {"probability_at_least": threshold, "then": "treat", "else": "Biopsy", **keys}


def after_both(node):
    return {"rule": "A or B", "parallel": True, "positive": node, "negative": node}


def model(strategy, a=(), **sections):
    base = {
        "prevalence": 0.3,
        "tests": {
            "A": {"sensitivity": 0.9, "specificity": 0.8} | dict(a),
            "B": {"sensitivity": 0.8, "specificity": 0.9},
            "Biopsy": {"sensitivity": 1, "specificity": 1, "cost": BIOPSY},
        },
        "strategies": {"Rule": strategy},
        "outcomes": {
            "diseased": {"treat": {"qalys": 1}, "discharge": {}},
            "healthy": {"treat": {"qalys": -0.2}, "discharge": {}},
        },
        "settings": {"draws": 40},
    }
    return Model(**base | sections)


def table(first, second, correlation=0.0):
    """The chances of ++, +-, -+ and --."""
    together = correlation * np.sqrt(first * (1 - first) * second * (1 - second))
    apart = np.outer([first, 1 - first], [second, 1 - second]).ravel()
    return apart + together * np.array([1, -1, -1, 1])


def by_hand(threshold, ill, well, believed=None):
    """Cost and QALYs, from the share of people with each pattern in each state."""
    seen_ill, seen_well = believed or (ill, well)
    is_spared = seen_ill / (seen_ill + seen_well) >= threshold
    return [BIOPSY * (ill + well)[~is_spared].sum(), ill.sum() - 0.2 * well[is_spared].sum()]


@pytest.mark.parametrize("correlation", [0, 0.3])
@pytest.mark.parametrize("threshold", [0, 0.2, 0.5, 0.9, 1])
def test_the_probability_is_of_every_result_so_far_with_their_dependence(threshold, correlation):
    dependence = {"pair": {"tests": ["A", "B"], "correlation": correlation}}
    found = results(model(after_both(judged(threshold)), dependence=dependence))[0]
    ill, well = 0.3 * table(0.9, 0.8, correlation), 0.7 * table(0.2, 0.1, correlation)
    assert found == approx(by_hand(threshold, ill, well))


def test_a_probability_that_equals_the_threshold_reaches_it():
    assert results(model(judged(0.3), prevalence="0.1 + 0.2 - 1e-16"))[0, 0] == 0


def test_the_rule_does_not_see_the_draws():
    # After two positives the probability is 0.939 at the means, and under 0.93 in many draws.
    uncertain = {"a": {"specificity": "beta(16, 4)"}, "prevalence": "beta(6, 14)"}
    built = model(after_both(judged(0.93)), **uncertain)
    run = evaluate(built)
    believed = 0.3 * table(0.9, 0.8), 0.7 * table(0.2, 0.1)
    tables = [
        (share * table(0.9, 0.8), (1 - share) * table(1 - specificity, 0.1))
        for share, specificity in run.draws[["prevalence", "A.specificity"]].to_numpy()
    ]
    expected = np.array([by_hand(0.93, *own, believed) for own in tables])
    assert run.draws[["cost.Rule", "qalys.Rule"]].to_numpy() == approx(expected)
    assert expected != approx(np.array([by_hand(0.93, *own) for own in tables]))
    # Nor those that value of information and the tornado put in, one input at a time.
    alone = run.evaluation.results_varying(("prevalence",))[:, 0].T
    shares = run.draws["prevalence"]
    each = [(p * table(0.9, 0.8), (1 - p) * table(0.2, 0.1)) for p in shares]
    assert alone == approx(np.array([by_hand(0.93, *own, believed) for own in each]))


def test_the_rule_knows_the_prevalence_of_a_sweep():
    run = evaluate(model(after_both(judged(0.9)), a={"cost": "gamma(mean=1e-9, se=1e-10)"}))
    swept = run.prevalence_sweep([0.05, 0.3, 0.9]).table.query("wtp == 20000")
    for share, cost, qalys in swept[["prevalence", "cost", "qalys"]].to_numpy():
        ill, well = share * table(0.9, 0.8), (1 - share) * table(0.2, 0.1)
        assert [cost, qalys] == approx(by_hand(0.9, ill, well))


def test_the_rule_does_not_see_a_trait():
    sections = {
        "traits": {"habit": {"smokes": 0.5, "never": "rest"}},
        "a": {"specificity": {"by": "habit", "smokes": 0.62, "never": 0.98}},
    }
    ill, well = 0.3 * table(0.9, 0.8), 0.7 * table(0.2, 0.1)
    for threshold in (0.5, 0.9):  # each lies between the probabilities of the two kinds
        found = results(model(after_both(judged(threshold)), **sections))[0]
        assert found == approx(by_hand(threshold, ill, well))


def test_a_chance_that_differs_by_state_is_evidence_too():
    sign = {"by": "state", "diseased": 0.6, "healthy": 0.1}
    found = results(model({"chance": sign, "then": judged(0.7), "else": judged(0.7)}))[0]
    assert found == approx(by_hand(0.7, 0.3 * np.array([0.6, 0.4]), 0.7 * np.array([0.1, 0.9])))


def test_of_chooses_the_states_and_a_with_is_known():
    assert results(model(judged(0.7, of="healthy")))[0, 0] == 0
    assert results(model(judged(0.71, of="healthy")))[0, 0] == approx(BIOPSY)
    assert results(model(judged(0.5) | {"with": {"prevalence": 0.6}}))[0, 0] == 0


def uncertain_rule():
    """The probability after two positives is near the threshold, so draws would cross it."""
    sections = {
        "prevalence": "beta(6, 14)",
        "traits": {"habit": {"smokes": 0.5, "never": "rest"}},
        "a": {"specificity": {"by": "habit", "smokes": "beta(14, 6)", "never": "beta(18, 2)"}},
        "dependence": {"pair": {"tests": ["A", "B"], "odds_ratio": "gamma(mean=1.1, se=0.1)"}},
        "scenarios": {"Rare": {"prevalence": "beta(2, 18)"}, "Known": {"prevalence": 0.8}},
    }
    return evaluate(model(after_both(judged(0.93)), **sections))


def test_an_export_has_the_probability_as_a_formula_of_the_means():
    run = uncertain_rule()
    program = translate(run, redact=False)
    assert not [cell.name for cell in program.inputs if cell.pasted]
    assert [cell.value for cell in program.results["Rule"]] == approx(outside.at_means(run)[0])


@pytest.mark.slow
def test_the_rule_of_an_export_follows_a_typed_input_but_not_the_draws(tmp_path):
    run, changes = uncertain_rule(), {"A.specificity.smokes": 0.5}
    outside.variants_agree_in_r(run, tmp_path, changes)
    (path,) = export_run(run, tmp_path / "model.xlsx")
    jobs = [{"draw": 3, "A_specificity_smokes": 0.5} | outside.chosen(at) for at in (1, 2, 3)]
    books = outside.recalculated(tmp_path, [(path, job) for job in jobs])
    cases = outside.each_case(evaluate(run.model.replace(changes)))
    for book, case in zip(books, cases, strict=True):
        assert outside.totals_in(book) == approx(outside.in_draw(case, 3), rel=1e-6)


HIDDEN = {"chance": {"by": "A", "positive": 0.9, "negative": 0.5}, "else": "discharge"}


@pytest.mark.parametrize(
    "strategy, message",
    [
        (judged(90), "outside 0 to 1.*proportion"),
        (judged("beta(9, 1)"), "threshold is chosen"),
        (judged(0.9, of="ill"), "unknown true state 'ill'"),
        (judged(0.9, of=["diseased", "healthy"]), "or of them all"),
        ({"probability_at_least": 0.9, "then": "treat"}, "else"),
        (HIDDEN | {"then": judged(0.9)}, "varies by A, which has not been done"),
    ],
)
def test_a_wrong_node_is_refused(strategy, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(strategy))


def test_a_round_cannot_read_it():
    states = {"diseased": {"utility": 1}, "healthy": {"utility": 1}}
    node = {"probability_at_least": 0.5, "then": "home", "else": "home"}
    programme = {"markov": "m", "tracks": {"t": {"pathway": node, "every": 1}}}
    with pytest.raises(InputError, match="cannot stand in a programme's round"):
        model(
            {"programme": "p"},
            markov={"m": {"cycles": 3, "start_age": 50, "states": states}},
            programmes={"p": programme | {"actions": {"home": {}}}},
        )
