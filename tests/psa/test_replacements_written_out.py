"""A random model gives the same as its twin, in which every replacement is written out by hand.

`random_models` makes the models, and `written_out` their twins. To try N models in every test, set
DXECON_MODELS=N and give pytest `-m ""`.

Where the twin has several copies of a test, an analysis of that test has no counterpart there. If
it moves inputs, it is matched with the twin at those values. If it reads the tests, it is matched
with the copies that stand for them. These are not matched:

- A distribution under `with` has a random stream that no parameter can name, so no model has one.
- A study of two tests does both as they are where the first is read, which no copy need be.
- `required_accuracy` leaves out a strategy that sets both sides of a test, which none does here.
"""

import io
import itertools
import os
import re
import subprocess
from typing import NamedTuple

import numpy as np
import outside
import pandas as pd
import pytest
import yaml
from pytest import approx
from random_models import MEASURES, random_model, with_more_evidence
from written_out import BRANCHES, NAME, copies_in, original, written_out

from dxecon import InputError, Model, evaluate, export_run
from dxecon.psa import Explorer, Run, search

# A random replacement may change nothing, a twin keeps originals that nothing reaches, and the
# horizons and draws are few.
pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

MORE = int(os.environ.get("DXECON_MODELS", "0"))
MODELS = 4
CLOSE = {"rel": 1e-9, "abs": 1e-9}  # both forms do the same sums, in another order
SOLVED = {"rel": 1e-6, "abs": 1e-6}  # a root is found only to its solver's tolerance
ACTIONS, LIMITS = ("treat", "discharge"), ["mean", "lower", "upper"]
RESULTS = dict.fromkeys("ABCD", ("positive", "negative")) | {
    "C": ("positive", "negative", "failed")
}


def seeds(quick, slow=0):
    """Run a test on seeds from 0: so many among the quick tests, and the next among the slow."""
    later = range(quick, max(quick + slow, MORE))
    values = [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in later)]
    return pytest.mark.parametrize("case", values, indirect=True, scope="module")


class Case(NamedTuple):
    seed: int
    model: dict
    run: Run
    twin: Run


@pytest.fixture(scope="module")
def case(request):
    model = random_model(request.param)
    return Case(request.param, model, evaluate(Model(**model)), run_of_twin(model))


def run_of_twin(model, scenario=None):
    twin = written_out(model, scenario)
    assert not {"with", "for", "scenarios", "subgroups"} & set(keys_within(twin))
    return evaluate(Model(**twin))


def keys_within(entry):
    if isinstance(entry, dict):
        for key, value in entry.items():
            yield key
            yield from keys_within(value)


def assert_same(ours, theirs, tolerance=CLOSE):
    assert len(ours)
    pd.testing.assert_frame_equal(
        ours.reset_index(drop=True),
        theirs.reset_index(drop=True),
        rtol=tolerance["rel"],
        atol=tolerance["abs"],
    )


def assert_same_changes(ours, theirs):
    """Two tables of the points at which the best strategy changes, of which there may be none."""
    if len(ours) or len(theirs):
        assert_same(ours, theirs, SOLVED)


def outputs(run):
    return run.draws.filter(regex=r"^(cost|qalys)\.")


def twins_net_benefit(case, name, values):
    """Expected net benefit by value, wtp and strategy, as one input of the twin moves."""
    table = case.twin.sweep({name: sorted(set(values))}, probabilistic=True).table
    return table.set_index(["value", "wtp", "strategy"])["nmb"]


def net_benefit_at(twin, values, wtp):
    """Expected net benefit by strategy, from a new run with these inputs."""
    table = (evaluate(twin.model.replace(values)) if values else twin).net_benefit().table
    return table[table["wtp"] == wtp].set_index("strategy")["nmb"]


def assert_on_the_twins_sweep(case, name, rows, column):
    swept = twins_net_benefit(case, name, rows[column])
    ours = rows.set_index([column, "wtp", "strategy"])["nmb"]
    assert len(ours)
    assert ours.to_numpy() == approx(swept[ours.index].to_numpy(), **CLOSE)


def features_of_with(changes, place, model):
    yield f"with {place}"
    read_by_others = NAME.findall(" ".join(map(str, model["parameters"].values())))
    for name, new in changes.items():
        reads = set(NAME.findall(str(new)))
        yield "relative" if name in reads else "outright"
        if reads & (set(model["parameters"]) - {name}):
            yield "reading another value"
        if name in read_by_others:
            yield "through a parameter"
        if name == "link" or name.startswith("pair."):
            yield "of a dependence"


def features_of_pathway(node, place, model, replaced=frozenset(), done=frozenset()):
    if isinstance(node, str):
        if node in model["pathways"]:
            named = model["pathways"][node]
            yield from features_of_pathway(named, "in a named pathway", model, replaced, done)
        return
    yield from {"for", "chance", "rule", "test"} & set(node)
    if changes := node.get("with", {}):
        yield from features_of_with(changes, place, model)
    if any(name in replaced and name in str(new) for name, new in changes.items()):
        yield "nested"
    if changes and len(done & {"A", "B"}) == 1 and node.get("test") in {"A", "B"} - done:
        yield "between two dependent tests"
    if node.get("test") in done:
        yield "a test asked again"
    replaced, done = replaced | set(changes), done | {node.get("test", "")}
    for key in set(BRANCHES) & set(node):
        yield from features_of_pathway(node[key], "part-way", model, replaced, done)


def features_of(model):
    for strategy in model["strategies"].values():
        yield from features_of_pathway(strategy, "on a strategy", model)
    for cohort in model["cohorts"].values():
        yield from features_of_with(cohort["with"], "in a cohort", model)
    yield from set(MEASURES) & set(model["dependence"]["pair"])
    markov = model["markov"]["course"]
    yield "cohort of rates" if "rate" in keys_within(markov) else "cohort by cycles"
    yield from re.findall(r"\b(?:age|time)\b", model["parameters"]["mortality"])
    for changes in model["scenarios"].values():
        for name, new in changes.items():
            yield "relative scenario" if name in str(new) else "outright scenario"


def test_the_models_have_every_feature():
    found = {feature for seed in range(MODELS) for feature in features_of(random_model(seed))}
    assert found == {
        *("with on a strategy", "with part-way", "with in a named pathway", "with in a cohort"),
        *("outright", "relative", "nested", "through a parameter", "reading another value"),
        *("of a dependence", "between two dependent tests", "a test asked again"),
        *("for", "chance", "rule", "test"),
        *("correlation", "odds_ratio", "share_of_max", "latent_correlation"),
        *("cohort of rates", "cohort by cycles", "age", "time"),
        *("relative scenario", "outright scenario"),
    }


@pytest.mark.parametrize(
    ("first", "changes"),
    [
        ({"test": "A"}, {"A.sensitivity": 0.4}),
        ({"rule": "A or B", "parallel": True}, {"B.sensitivity": 0.4}),
    ],
)
def test_a_with_does_not_reach_back_to_a_test_that_has_been_done(simple, first, changes):
    # Everyone is treated by B's result alone, so the pathway has B's sensitivity.
    then = {"with": changes, "rule": "B"}
    model = simple(
        tests={name: {"sensitivity": 0.8, "specificity": 0.9} for name in "AB"},
        dependence={"pair": {"tests": ["A", "B"], "odds_ratio": 5}},
        strategies={"By B": first | {"positive": then, "negative": then}},
    )
    assert evaluate(model).accuracy().table["sensitivity"].item() == approx(0.8)


@seeds(MODELS)
def test_every_draw(case):
    assert case.run.strategies == case.twin.strategies
    assert_same(outputs(case.run), outputs(case.twin))


@seeds(MODELS)
def test_the_tables_of_cost_effectiveness(case):
    names = "incremental deterministic pairwise net_benefit ceac evpi convergence"
    for name in names.split():
        assert_same(getattr(case.run, name)().table, getattr(case.twin, name)().table)


@seeds(2, 2)
def test_evppi(case):
    # A group of over four inputs is reduced by running the model, which a smaller one is not.
    groups = ["hr", ["risk", "onset"], "review", ["hr", "drug", "price", "detection", "onset"]]
    assert_same(case.run.evppi(groups).table, case.twin.evppi(groups).table)


@seeds(MODELS)
def test_accuracy(case):
    # Counts add up over the copies of a test or action, but their limits do not.
    ours, theirs = (
        run.accuracy().table.set_index("strategy").filter(regex=r"^(?!.*\..*_(lower|upper)$)")
        for run in (case.run, case.twin)
    )
    summed = theirs.T.groupby(original).sum(min_count=1).T
    assert_same(ours, summed[ours.columns])


@seeds(MODELS)
def test_the_trees(case):
    columns = "^(strategy|path|kind|people|probability)"
    ours, theirs = (run.tree().table.filter(regex=columns) for run in (case.run, case.twin))
    assert_same(ours, theirs.assign(path=theirs["path"].map(original)))


@seeds(MODELS)
def test_the_breakdown(case):
    ours, theirs = case.run.breakdown(), case.twin.breakdown()
    assert_same(ours.details["totals"], theirs.details["totals"])
    keys = ["strategy", "measure", "stage", "state", "category"]
    sums = [
        table.assign(stage=table["stage"].map(original)).groupby(keys).sum().reset_index()
        for table in (ours.table, theirs.table)
    ]
    assert_same(*sums)


@seeds(MODELS)
def test_the_cohorts(case):
    ours, theirs = (run.cohorts().table.select_dtypes("number") for run in (case.run, case.twin))
    assert len(ours) > len(case.model["cohorts"])
    for totals in ours.to_numpy():
        assert any(totals == approx(other, **CLOSE) for other in theirs.to_numpy())


@seeds(2, 2)
def test_scenarios_and_subgroups(case):
    twins = {name: run_of_twin(case.model, new) for name, new in case.model["scenarios"].items()}
    twins |= {"Base case": case.twin, "Some": twins["First"], "Others": case.twin}
    scenarios, subgroups = case.run.scenarios(), case.run.subgroups()
    for result, column in ((scenarios, "scenario"), (subgroups, "subgroup")):
        for name in case.model[f"{column}s"]:
            for ours, theirs in (
                (result.table, twins[name].incremental().table),
                (result.details["net_benefit"], twins[name].net_benefit().table),
            ):
                assert_same(ours.loc[ours[column] == name, theirs.columns], theirs)


@seeds(MODELS)
def test_the_prevalence_sweep(case):
    ours, theirs = (run.prevalence_sweep([0.02, 0.2, 0.6]) for run in (case.run, case.twin))
    assert_same(ours.table, theirs.table)
    assert_same_changes(ours.details["crossovers"], theirs.details["crossovers"])
    assert_same(*(outputs(run.at_prevalence(0.05)) for run in (case.run, case.twin)))


@seeds(2, 2)
def test_a_strategy_that_changes_who_is_tested(case):
    # A twin has one prevalence for all, so this strategy's is a model of its own.
    change = [{"risk": "risk / 2"}, {"prevalence": "prevalence * 1.5"}][case.seed % 2]
    strategy = case.model["strategies"]["One"]
    model = case.model | {"strategies": {"One": strategy}, "scenarios": {}, "subgroups": {}}
    changed = {"One": strategy | {"with": strategy["with"] | change}}
    run = evaluate(Model(**model | {"strategies": changed}))
    assert_same(outputs(run), outputs(run_of_twin(model, change)))


@seeds(1, 2)
def test_sweeps(case):
    one_way = [{"visit": [5, 200]}, {"price": [10, 400]}, {"detection": [0.7, 0.9]}][case.seed % 3]
    ours, theirs = (run.sweep(one_way) for run in (case.run, case.twin))
    assert_same(ours.table, theirs.table)
    assert_same_changes(ours.details["changes"], theirs.details["changes"])
    two_way = {"hr": [0.5, 0.9], "A.cost": [5, 80]}
    assert_same(*(run.sweep(two_way, probabilistic=True).table for run in (case.run, case.twin)))


@seeds(1, 1)
def test_the_explorer(case):
    explorers = Explorer(case.run), Explorer(case.twin)
    # An input that is replaced wherever it is read has no slider in the twin.
    moves = {"drug": 900, "hr": 0.7, "onset": 0.12, "care": 800}
    moves = {name: value for name, value in moves.items() if name in explorers[1].names}
    assert moves
    for explorer in explorers:
        for name, value in moves.items():
            explorer.move(name, value)
    assert_same(*(outputs(explorer.psa) for explorer in explorers))


@seeds(1, 1)
def test_the_tornado(case):
    ours, theirs = (run.tornado("One", "Two").table for run in (case.run, case.twin))
    ours, theirs = ours.set_index("input"), theirs.set_index("input")
    # A number that a `with` gives is an input of the twin alone, where it belongs to a copy.
    theirs = theirs[theirs.index == theirs.index.map(original)]
    shared = ours.index.intersection(theirs.index)
    assert {"risk", "onset", "care"} <= set(shared)
    assert_same(ours.loc[shared], theirs.loc[shared])
    # An input that is replaced wherever it is read may have a bar of no width, or none.
    for table in (ours.drop(shared), theirs.drop(shared)):
        assert table["at_low"].to_numpy() == approx(table["at_high"].to_numpy(), **CLOSE)


@seeds(1, 1)
def test_switching_values(case):
    names = [["drug", "A.cost"], ["uptake", "price"], ["hr", "B.sensitivity"]][case.seed % 3]
    assert_same(*(run.switching_values(names).table for run in (case.run, case.twin)), SOLVED)


@seeds(0, 2)
def test_the_highest_prices(case):
    # D's price is a formula of `visit`, which much else reads: no input of the twin is that alone.
    prices = {"A": "A.cost", "B": "price", "C": "C.cost"}
    rows = case.run.highest_prices().table.query("test in @prices").dropna(subset="highest_price")
    assert len(rows)
    for row in rows.itertuples():
        there = twins_net_benefit(case, prices[row.test], [row.highest_price])
        there = there[row.highest_price, row.wtp]
        assert there[row.strategy] == approx(there[row.against], **CLOSE)


@seeds(0, 2)
def test_the_operating_points(case):
    curve = case.run.operating_points([0.2]).details["curve"]
    assert_on_the_twins_sweep(case, "D.fpf", curve, "point")


@seeds(0, 2)
def test_the_dependence_sweep(case):
    (measure,) = set(MEASURES) & set(case.model["dependence"]["pair"])
    table = case.run.dependence_sweep().table
    rows = table.query("first == 'A' and second == 'B' and state == 'all states' and feasible")
    assert_on_the_twins_sweep(case, "link", rows[rows["measure"] == measure], "value")


@seeds(0, 1)
def test_paired_points(case):
    model = with_more_evidence(case.seed)
    result, twin = evaluate(Model(**model)).paired_points(), run_of_twin(model)
    surface = result.details["surface"].dropna()
    rows = pd.concat([result.table, surface.sample(2, random_state=case.seed)])
    assert set(rows["strategy"]) == {"Two curves"} and len(result.table) == len(twin.wtp)
    for row in rows.itertuples():
        points = {f"{row.first}.fpf": row.first_point, f"{row.second}.fpf": row.second_point}
        there = net_benefit_at(twin, points, row.wtp)
        assert row.nmb == approx(there[row.strategy], **CLOSE)
    for row in result.table.itertuples():
        assert row.nmb - row.gain == approx(net_benefit_at(twin, {}, row.wtp)[row.strategy])
        assert row.nmb >= surface.loc[surface["wtp"] == row.wtp, "nmb"].max() - CLOSE["abs"]


@seeds(0, 1)
def test_the_required_accuracy(case):
    twin = written_out(case.model)
    with_it = [
        name
        for name, node in twin["strategies"].items()
        if "B" in map(original, copies_in(node, twin))
    ]
    # At its highest price, the accuracy that B has is just enough.
    prices = case.run.highest_prices().table.query("test == 'B'")["highest_price"]
    price, wtp = np.nan_to_num(prices.iloc[0]), case.run.wtp[0]
    table = case.run.required_accuracy("B", price=price).table.query("wtp == @wtp")

    def is_enough(sensitivity, specificity):
        values = {"price": price, "B.sensitivity": sensitivity, "B.specificity": specificity}
        try:
            return net_benefit_at(case.twin, values, wtp).idxmax() in with_it
        except InputError:  # its dependence on A cannot hold there
            return False

    own = case.model["tests"]["B"]["specificity"]
    for specificity in np.round([own - 0.01, own + 0.01], 2):
        (least,) = table.loc[np.isclose(table["specificity"], specificity), "sensitivity"]
        # A straight line is drawn between steps of 0.01, and the least may be the first feasible.
        if np.isnan(least):
            assert not any(is_enough(sensitivity, specificity) for sensitivity in (0.5, 0.9, 1))
        elif least in np.linspace(0, 1, 101):
            assert is_enough(least, specificity) and not is_enough(least - 0.01, specificity)
        else:
            assert is_enough(least + 1e-3, specificity) and not is_enough(least - 1e-3, specificity)


@seeds(0, 1)
def test_the_search(case):
    scenario = case.model["scenarios"]["First"]
    model = Model(**case.model).replace(scenario)
    one, two = search(model, max_tests=1, hold_points=True), search(model, max_tests=2)
    tried = {action: action for action in ACTIONS}
    for test, results in RESULTS.items():
        for ends in itertools.product(ACTIONS, repeat=len(results)):
            tried[" ".join([test, *ends])] = {"test": test} | dict(zip(results, ends, strict=True))
    won = {f"At {row.wtp}": yaml.safe_load(row.pathway) for row in two.table.itertuples()}
    twin = run_of_twin(case.model | {"strategies": tried | won}, scenario)
    listed = run_of_twin(case.model, scenario)
    for first, second in zip(one.table.itertuples(), two.table.itertuples(), strict=True):
        nmb, best_listed = (net_benefit_at(run, {}, first.wtp) for run in (twin, listed))
        assert first.nmb == approx(nmb[list(tried)].max(), **CLOSE)
        assert second.nmb == approx(nmb[f"At {second.wtp}"], **CLOSE)
        assert second.nmb >= first.nmb - CLOSE["abs"]
        assert second.gain == approx(second.nmb - best_listed.max(), **SOLVED)


@seeds(1)
def test_what_the_tests_tell_together(case):
    node = "treat"
    for test, results in reversed(RESULTS.items()):
        node = {"test": test} | dict.fromkeys(results, node)
    scenario = case.model["scenarios"]["Second"]
    tree = run_of_twin(case.model | {"strategies": {"All": node}}, scenario).tree().table
    ends = tree[tree["kind"] == "action"]
    diseased, healthy = (ends[f"people.{state}"].to_numpy() for state in ("diseased", "healthy"))
    # Of all pairs of a diseased and a healthy person, those whose likelihood ratios are in order.
    pairs = np.outer(diseased, healthy) / diseased.sum() / healthy.sum()
    expected = np.maximum(pairs, pairs.T).sum() / 2
    table = evaluate(Model(**case.model).replace(scenario)).together().table
    assert table["c_likelihood_ratio"].iloc[-1] == approx(expected, **CLOSE)


@seeds(0, 1)
def test_ignoring_correlation(case):
    model = with_more_evidence(case.seed)
    run = evaluate(Model(**model))
    ours = run.without_correlation()
    drawn, shuffled = run.draws["other.specificity"], ours.draws["F.specificity"]
    assert sorted(shuffled) == sorted(drawn)
    # The twin would not shuffle a copy whose sensitivity is fixed, and so would give F two
    # specificities in one draw. So draws are run again by hand, with F's new one and all else kept.
    inputs = run.draws.filter(regex=r"^(review\.|other\.|(?!therapy|prevalence)\w+$)")
    for at in (shuffled - drawn).abs().nlargest(2).index:
        model["tests"]["F"]["specificity"] = shuffled[at]
        by_hand = evaluate(Model(**written_out(model)).replace(inputs.loc[at].to_dict()), draws=2)
        assert outputs(ours).loc[at].to_numpy() == approx(outputs(by_hand).loc[0], **CLOSE)


@seeds(0, 1)
def test_evsi(case):
    # Information is worth something where the two leading strategies tie.
    icers = case.run.incremental().table["icer"].dropna()
    settings = case.model["settings"] | {"wtp": [icers.iloc[0] if len(icers) else 1], "draws": 200}
    model = case.model | {"settings": settings}
    run, twin, sections = evaluate(Model(**model)), run_of_twin(model), written_out(model)
    order = net_benefit_at(twin, {}, twin.wtp[0]).sort_values(ascending=False, kind="stable").index
    read = [copy for name in order for copy in copies_in(sections["strategies"][name], sections)]
    for test in "ACD":
        # The study does the version of the best strategy that has anything to learn of it.
        uncertain = (c for c in read if original(c) == test and f"{c}.sensitivity" in twin.draws)
        ours = run.evsi(test, sizes=[300]).table
        theirs = twin.evsi(next(uncertain, test), sizes=[300]).table
        assert_same(ours.drop(columns="study"), theirs.drop(columns="study"), SOLVED)


@seeds(2)
def test_the_inputs(case):
    twin, ours = written_out(case.model), case.run.inputs()
    theirs = case.twin.inputs().table.set_index("name")
    versions = ours.details["versions"].query("where != 'before any `with`'")
    alike = ours.table[~ours.table["name"].isin(versions["name"])].assign(where="everywhere")
    stated = pd.concat([versions, alike])
    read = {}
    for strategy, node in twin["strategies"].items():
        for copy in copies_in(node, twin):
            for key in twin["tests"][copy].keys() - {"evidence"}:
                read.setdefault(f"{original(copy)}.{key}", []).append((strategy, f"{copy}.{key}"))
    for name, copies in read.items():
        rows = stated[stated["name"] == name]
        is_read = np.zeros(len(rows), bool)
        for strategy, copy in copies:
            numbers = theirs.loc[copy, LIMITS].to_numpy(float)
            same = np.isclose(rows[LIMITS].to_numpy(float), numbers, rtol=CLOSE["rel"]).all(axis=1)
            same &= rows["where"].str.contains(f"{re.escape(strategy)}|everywhere").to_numpy()
            assert same.any(), (name, strategy)
            is_read |= same
        assert is_read.all(), rows[~is_read]


@seeds(0, 1)
def test_the_checks(case):
    # They name tests and cohorts, and try each, so only their verdicts need be the same.
    ours, theirs = (run.checks().table.set_index("number") for run in (case.run, case.twin))
    # A random pathway may give more care after a negative. Where that is by a later test on both
    # branches, the twin has two copies of it, and so cannot tell.
    if "branches look exchanged" in ours.loc[13, "detail"]:
        assert re.search(r"went wrong\. Places in \w+ where a test leads", ours.loc[13, "detail"])
        ours, theirs = ours.drop(13), theirs.drop(13)
    assert "fail" not in set(ours["result"])
    assert ours["result"].to_dict() == theirs["result"].to_dict()
    assert ours.loc[12, "detail"] == theirs.loc[12, "detail"]


@seeds(0, MODELS)
def test_r_agrees_at_the_means_and_in_every_draw(case, tmp_path):
    script, _ = export_run(case.run, tmp_path / "model.R")
    # Given a file, Rscript takes a minute to read the longest of these. `source` takes a moment.
    command = [outside.program("Rscript"), "--vanilla", "-e", f"source('{script.name}')"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    printed, draws = pd.read_csv(io.BytesIO(done.stdout)), pd.read_csv(tmp_path / "model_psa.csv")
    assert list(printed["strategy"]) == list(case.run.strategies)
    assert printed[["cost", "qalys"]].to_numpy() == approx(outside.at_means(case.run), **CLOSE)
    assert draws.to_numpy() == approx(outputs(case.run).to_numpy(), **CLOSE)
