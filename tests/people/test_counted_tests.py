"""Tests whose accuracy is counted in a cohort, against plain counts of the same people."""

import numpy as np
import pandas as pd
import pytest
from binormal_cohorts import OUTCOMES, TESTS, cohort, model_of
from pytest import approx

from dxecon import InputError, evaluate, synthesize
from dxecon.psa import Explorer

PEOPLE = cohort(300, 500, seed=1)
ILL = (PEOPLE["ill"] == "yes").to_numpy()
PRIOR = 0.75 / 300  # the most that the prior can move a share


def accuracy(run, strategy):
    return run.accuracy().table.set_index("strategy").loc[strategy, ["sensitivity", "specificity"]]


def counted(positive):
    """With four Monte Carlo errors of 2,000 draws."""
    return approx([positive[ILL].mean(), 1 - positive[~ILL].mean()], abs=PRIOR + 0.003)


def test_markers_go_together_as_they_did_in_the_people():
    run, a, b = evaluate(model_of(PEOPLE, "Either", "Grey", draws=2000)), PEOPLE["a"], PEOPLE["b"]
    assert list(accuracy(run, "Either")) == counted((a > 1) | (b > 1))
    assert list(accuracy(run, "Grey")) == counted((a > 2) | ((a > 0) & (b > 1)))
    independent = 1 - (a[ILL] <= 1).mean() * (b[ILL] <= 1).mean()
    assert independent - accuracy(run, "Either")["sensitivity"] > 0.03
    assert "person_weights" not in " ".join([*run.draws.columns, *run.inputs().table["name"]])


def test_a_marker_may_be_positive_below_and_cut_anew_in_a_branch():
    second = {"rule": "B", "with": {"B.cutoff": -2}}
    strategies = {"S": {"test": "A", "positive": {"rule": "B"}, "negative": second}}
    tests = {"A": TESTS["A"], "B": TESTS["B"] | {"cutoff": 0}}
    people, options = PEOPLE.assign(b=-PEOPLE["b"]), {"positive": {"b": "below"}}
    run = evaluate(
        model_of(people, draws=2000, options=options, tests=tests, strategies=strategies)
    )
    assert list(accuracy(run, "S")) == counted(PEOPLE["b"] >= np.where(PEOPLE["a"] > 1, 0, 2))


def test_a_replaced_accuracy_holds_and_the_other_marker_keeps_its_own():
    strategies = {name: {"rule": name} for name in ("A", "B", "A and B", "A or B")}
    model = model_of(PEOPLE, strategies=strategies)
    before, after = evaluate(model), evaluate(model.replace({"A.sensitivity": 0.9}))
    se = {name: accuracy(after, name)["sensitivity"] for name in strategies}
    assert (se["A"], se["B"]) == approx((0.9, accuracy(before, "B")["sensitivity"]))
    assert se["A and B"] + se["A or B"] == approx(se["A"] + se["B"])
    assert "off its curve" in " ".join(after.best_cutoffs().notes)


def test_a_dependence_entry_for_observed_markers_is_refused():
    with pytest.raises(InputError, match="measured in the same people"):
        model_of(PEOPLE, "Either", dependence={"ab": {"tests": ["A", "B"], "correlation": 0.2}})


@pytest.mark.parametrize("people", [None, "", 3])
def test_people_must_be_a_table(people):
    with pytest.raises(InputError, match="people.*expected the name of a file"):
        model_of(people, "Alone")


@pytest.mark.slow
def test_a_fit_made_in_python_is_evidence_too():
    fit = synthesize(PEOPLE, model="markers", reference="ill", diseased="yes", test=["a", "b"])
    run = evaluate(model_of(PEOPLE, "Either", draws=2000, evidence={"cohort": fit.evidence()}))
    assert list(accuracy(run, "Either")) == counted((PEOPLE["a"] > 1) | (PEOPLE["b"] > 1))


@pytest.mark.slow
def test_a_scenario_may_change_the_people_and_a_slider_a_cutoff():
    people = PEOPLE.assign(site=np.arange(len(PEOPLE)) % 2)
    run = evaluate(model_of(people, "Alone", scenarios={"One site": {"cohort.where": {"site": 1}}}))
    alone = evaluate(model_of(people[people["site"] == 1], "Alone")).net_benefit().table["nmb"]
    assert list(run.scenarios().details["net_benefit"]["nmb"])[-2:] == approx(list(alone))
    explorer = Explorer(run)
    explorer.move("A.cutoff", 0.25)
    assert explorer.points()["sensitivity"][0] == approx((people["a"][ILL] > 0.25).mean(), abs=0.01)


def test_a_cohorts_evppi_is_the_evpi_where_nothing_else_is_uncertain():
    tests = {"A": TESTS["A"] | {"cutoff": 0.7}, "B": TESTS["B"] | {"cutoff": 0.5, "cost": 0}}
    strategies = {name: {"rule": name} for name in tests}
    run = evaluate(model_of(cohort(40, 60, seed=2), draws=1000, tests=tests, strategies=strategies))
    evpi = run.evpi().table.query("wtp == 20_000")["evpi"].item()
    assert evpi > 1
    assert run.evppi().table["evppi"].item() == approx(evpi, rel=0.01)
    assert run.evppi("cohort").table["evppi"].item() == approx(evpi, rel=0.01)


def test_evsi_of_further_people_reads_every_cutoff_and_matches_the_conjugate_update():
    people, cutoffs, size, rng = (
        cohort(40, 120, seed=3),
        [0.3, 0.8, 1.3],
        200,
        np.random.default_rng(1),
    )
    strategies = {"At {c}": {"for": {"c": cutoffs}, "with": {"A.cutoff": "c"}, "rule": "A"}}
    run = evaluate(model_of(people, draws=4000, strategies=strategies))
    found = run.evsi("A", sizes=size).table.iloc[0]
    benefit = 0
    for state, share, worth in (("yes", 0.25, 3000), ("no", 0.75, -1000)):
        bands = np.searchsorted(cutoffs, people["a"][people["ill"] == state])
        everyone = np.bincount(np.searchsorted(cutoffs, people["a"])) / len(people)
        prior = np.bincount(bands, minlength=4) + 0.25 * (everyone + np.array([1, 0, 0, 1]))
        after = prior + rng.multinomial(int(size * share), rng.dirichlet(prior, 100_000))
        above = 1 - after.cumsum(axis=1)[:, :3] / after.sum(axis=1, keepdims=True)
        benefit = benefit + share * worth * above
    expected = benefit.max(axis=1).mean() - benefit.mean(axis=0).max()
    assert expected > 3
    assert found["evsi"] == approx(expected, abs=3 * found["standard_error"])


@pytest.mark.filterwarnings("ignore:100% of the cohort")
def test_a_programme_counts_a_marker_in_each_round_at_a_cutoff_that_may_follow_age():
    def screening(test):
        states = {"hidden": {"utility": 0.5}, "cured": {"utility": 1}, "well": {"utility": 1}}
        tracks = {"routine": {"pathway": {"rule": "A"}, "from": 50, "to": 52, "every": 1}}
        actions = {"treat": {"move": {"hidden": "cured"}, "cost": 3000}, "discharge": {}}
        sections = {
            "settings": {"diseased": ["hidden"], "draws": 100, "wtp": 20_000},
            "states": {"hidden": 0.05, "well": "rest"},
            "markov": {"life": {"start_age": 50, "cycles": 5, "states": states}},
            "programmes": {"screen": {"markov": "life", "tracks": tracks, "actions": actions}},
            "strategies": {"Screen": {"programme": "screen"}},
            "tests": {"A": test | {"persistence": 0.5}},
        }
        if "evidence" not in test:
            sections["evidence"] = None
        return evaluate(model_of(PEOPLE, prevalence=None, outcomes=None, **sections))

    def at_means(run):
        return run.deterministic().table.loc[0, ["cost", "qalys"]].tolist()

    def share(people):
        return f"ifelse(age < 51, {(people > 1).mean()}, {(people > 0.5).mean()})"

    by_age = screening(TESTS["A"] | {"cutoff": "ifelse(age < 51, 1, 0.5)"})
    typed = {
        "sensitivity": share(PEOPLE["a"][ILL]),
        "specificity": f"1 - {share(PEOPLE['a'][~ILL])}",
    }
    assert at_means(by_age) == approx(at_means(screening(typed | {"cost": 10})), rel=0.005)
    assert "differ by age" in by_age.best_cutoffs().notes[0]

    run = screening(TESTS["A"])
    best = run.best_cutoffs()
    swept = run.sweep({"A.cutoff": np.linspace(0, 3, 31)}).table["nmb"]
    chosen = run.sweep({"A.cutoff": list(best.details["cutoffs"]["cutoff"])}).table["nmb"].item()
    assert chosen >= swept.max() - 0.5  # the prior has a say between two people
    assert best.table["at_means"].item()
    assert best.table["optimism"].item() > 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_a_score_of_twelve_noise_markers_is_not_cost_effective_where_a_real_marker_is():
    people, noise = cohort(60, 60, seed=4), [f"n{at}" for at in range(12)]
    people[noise] = pd.DataFrame(np.random.default_rng(4).normal(size=(120, 12)))
    tests = {
        "Real": {"evidence": "cohort", "test": "a", "cutoff": 0.65, "cost": 50},
        "Noise": {"evidence": "cohort", "test": "noise", "cutoff": 0.5, "cost": 50},
    }
    strategies = {"Nothing": "discharge", "All": "treat", **{n: {"rule": n} for n in tests}}
    options = {"scores": {"noise": noise}}
    run = evaluate(
        model_of(
            people,
            draws=1000,
            options=options,
            tests=tests,
            strategies=strategies,
            outcomes=OUTCOMES,
        )
    )
    nmb = run.net_benefit().table.set_index("strategy")["nmb"]
    chosen = run.best_cutoffs().table.set_index("strategy")["corrected_nmb"]
    no_test = nmb[["Nothing", "All"]].max()
    assert max(nmb["Noise"], chosen["Noise"]) < no_test < min(nmb["Real"], chosen["Real"])
