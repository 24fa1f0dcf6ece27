import io
import re

import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, evaluate, load_model, read_psa
from dxecon.report import compare_runs

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")


def gain(prevalence=0.1, se=0.8, sp=0.9, price=40, false_alarm=500, wtp=20_000):
    """The incremental net benefit of testing in the `simple` model, by hand."""
    return wtp * prevalence * se * 0.2 - price - (1 - prevalence) * (1 - sp) * false_alarm


def gains(result, way):
    rows = result.table[result.table["applied"] == way]
    return dict(zip(rows["change"], rows["incremental_nmb"], strict=True))


def test_each_change_alone_and_cumulatively(simple):
    tests = {"A": {"sensitivity": 0.9, "specificity": 0.9, "cost": {"value": 40, "source": "x"}}}
    second = simple(prevalence=0.05, tests=tests).replace({"wtp": 30_000, "A.specificity": 0.8})
    result = compare_runs(evaluate(simple()), evaluate(second))
    assert gains(result, "first run") == approx({"First run": gain()})
    assert gains(result, "alone") == approx(
        {
            "prevalence": gain(prevalence=0.05),
            "A.sensitivity": gain(se=0.9),
            "A.specificity": gain(sp=0.8),
            "wtp": gain(wtp=30_000),
        }
    )
    assert list(gains(result, "cumulative").values()) == approx(
        [gain(0.05), gain(0.05, 0.9), gain(0.05, 0.9, 0.8), gain(0.05, 0.9, 0.8, wtp=30_000)]
    )
    changes = result.details["changes"].set_index("input")
    assert changes.loc["A.specificity", ["kind", "first", "second"]].tolist() == [
        "value",
        "0.9",
        "0.8",
    ]
    assert changes.loc["wtp", "first"] == "[20000, 30000] (default)"
    assert changes.loc["A.cost", "kind"] == "description" and pd.isna(changes.loc["A.cost", "step"])


def test_a_change_is_grouped_with_what_it_needs_in_either_direction(simple):
    tests = {
        "A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "2 * kit"},
        "B": {"sensitivity": 0.5, "specificity": 1},
    }
    runs = [
        evaluate(simple(prevalence=None, states={"diseased": 0.1, "healthy": 0.9})),
        evaluate(
            simple(
                prevalence=None,
                states={"diseased": 0.2, "healthy": 0.8},
                parameters={"kit": "unit + 5", "unit": 25},
                tests=tests,
                strategies={"None": "discharge", "Test": "A", "New": "B"},
            )
        ),
    ]
    result = compare_runs(*runs)
    assert gains(result, "alone") == approx(
        {
            "kit, unit and A.cost": gain(price=60),
            "states.diseased and states.healthy": gain(prevalence=0.2),
            "B and strategies.New": gain(),
        }
    )
    assert result.table["incremental_nmb"].iloc[-1] == approx(gain(0.2, price=60))
    back = compare_runs(*runs[::-1])
    assert len(gains(back, "alone")) == 3 and back.table["incremental_nmb"].iloc[-1] == approx(
        gain()
    )


def test_changes_that_clash_until_a_later_one_are_joined(simple):
    def run(a, b, c):
        return evaluate(simple(parameters={"a": a, "b": b, "c": c}, prevalence="a + b + c"))

    result = compare_runs(run(0.1, 0.1, 0.3), run(0.5, 0.5, 0.0))
    assert gains(result, "cumulative") == approx({"a": gain(0.9), "b and c": gain(1.0)})


def test_the_order_of_strategies_and_the_seed_are_changes(simple):
    first = simple(prevalence="beta(10, 90)")
    second = simple(prevalence="beta(20, 80)", strategies={"Test": "A", "None": "discharge"})
    runs = evaluate(first), evaluate(second, seed=5)
    result = compare_runs(*runs)
    assert result.details["changes"]["kind"].tolist() == ["distribution", "structure", "setting"]
    last = result.details["strategies"].tail(2).set_index("strategy")
    assert last["cost"]["Test"] == approx(runs[1].draws["cost.Test"].mean(), rel=1e-14)
    assert last["against"]["None"] == "Test" and len(result.table) == 7
    assert compare_runs(runs[0], runs[0]).notes == ("The two runs have the same inputs.",)


MODEL = """\
settings: {draws: 100}
evidence: {review: {studies: studies.csv, method: ml}}
prevalence: 0.1
tests: {Scan: {evidence: review, cost: 40}}
strategies: {None: discharge, Scan: Scan}
outcomes:
  diseased: {treat: {qalys: 0.2}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
"""


@pytest.mark.slow
def test_saved_runs_with_other_data_need_no_fit(tmp_path, case_studies, save, cli, no_fitting):
    lines = (case_studies / "starter/studies.csv").read_text().splitlines()
    (tmp_path / "model.yaml").write_text(MODEL)
    (tmp_path / "studies.csv").write_text("\n".join(lines))
    first = save(evaluate(load_model(tmp_path / "model.yaml")), "first")
    (tmp_path / "studies.csv").write_text("\n".join(lines[:-1]))
    model = load_model(tmp_path / "model.yaml")
    alone, run = evaluate(model), evaluate(model.replace({"review.target": "predictive"}))
    second = save(run, "second")
    no_fitting()
    status, out, _ = cli("compare", first, second / "run.nc", "--csv", "--out", tmp_path / "both")
    table = pd.read_csv(io.StringIO(out))
    assert status == 0 and table["change"][1:3].tolist() == ["studies.csv", "review.target"]
    assert table["icer"][[1, 4]].tolist() == approx(
        [r.pairwise().table["icer"][0] for r in (alone, run)]
    )
    assert "1 line gone" in (tmp_path / "both/report.html").read_text("utf-8")
    assert (
        "review.target (evidence option): mean (default) -> predictive"
        in cli("compare", first, second)[1]
    )
    status, _, err = cli("compare", first, second, "--out", first)
    assert status == 2 and "would replace these results" in err


def test_what_cannot_be_compared_is_refused(simple, save, cli, tmp_path):
    run = evaluate(simple())
    with pytest.raises(InputError, match="A PSA has no model"):
        compare_runs(run, read_psa(run.draws))
    for arguments, told in [((save(run),), "two runs"), ((save(run), tmp_path), "no run.nc")]:
        status, _, err = cli("compare", *arguments)
        assert status == 2 and told in err


def test_a_name_that_is_also_the_key_of_a_note_gets_its_step(simple):
    def run(public):
        cost = {"public": public, "private": 10}
        return evaluate(simple(tests={"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": cost}}))

    result = compare_runs(run(30), run(50))
    assert gains(result, "alone") == approx({"A.cost.public": gain(price=60)})
    assert not result.notes


def test_confidential_values_are_marked(simple, save, cli, tmp_path):
    def model(kit, in_scenario, in_strategy, prevalence):
        return simple(
            prevalence=prevalence,
            parameters={
                "kit": {"value": kit, "confidential": True},
                "fee": {"value": 3, "confidential": True},
            },
            tests={"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "kit + fee"}},
            strategies={
                "None": "discharge",
                "Test": "A",
                "Deal": {"rule": "A", "with": {"kit": in_strategy}},
            },
            scenarios={"Cheap": {"kit": in_scenario}},
        )

    first = save(evaluate(model(41, 21, 31, 0.1)), "first")
    second = save(evaluate(model(42, 22, 32, 0.2).replace({"fee": 4})), "second")
    status, out, _ = cli("compare", first, second, "--out", tmp_path / "both")
    lines = [line.split() for line in out.splitlines() if " -> " in line]
    assert status == 0 and {words[-1] == "[confidential]" for words in lines} == {True, False}
    assert [words[1] for words in lines if words[-1] != "[confidential]"] == ["prevalence"]
    changes = pd.read_csv(tmp_path / "both/tables/changes.csv")
    assert changes["input"][~changes["confidential"]].tolist() == ["prevalence"]
    page = (tmp_path / "both/report.html").read_text("utf-8")
    marked = re.findall(r"<mark[^>]*>(.*?)</mark>", page)
    assert re.findall(r"\d+", " ".join(marked)) == ["41", "42", "31", "32", "3", "4", "21", "22"]
    assert "hold confidential values" in out and "hold confidential values" in page
    assert "hold confidential values" in cli("compare", first, first)[1]
