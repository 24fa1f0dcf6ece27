"""The workbook and the R script are the same model as dxecon's, and say where they are not."""

import random
import re
import zipfile

import feature_models as models
import numpy as np
import openpyxl
import outside
import pandas as pd
import pytest
from decision.test_random_models import random_pathway, random_sections
from pytest import approx

from dxecon import Model, evaluate, export_run, load_model
from dxecon.errors import InfeasibleError, InputError
from dxecon.export.cells import translate
from dxecon.psa import incremental_table

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
# Each of these is in Excel 2016, and in Excel 2007.
FUNCTIONS = {
    *("ABS", "AND", "AVERAGE", "BETAINV", "COUNT", "COUNTIF", "EXP", "GAMMAINV", "IF", "INDEX"),
    *("ISERROR", "ISNUMBER", "LN", "MATCH", "MAX", "MIN", "NA", "NORMSDIST", "NORMSINV", "OR"),
    *("ROUND", "SQRT", "SUM", "SUMIF", "SUMPRODUCT", "TANH", "INT"),
    *("ASINH", "CHAR", "CODE", "IFERROR", "LEFT", "MID", "REPT", "ROW", "TRIM", "VALUE"),
}


def totals(program):
    return np.array([[cell.value for cell in pair] for pair in program.results.values()])


def formulas_in(path):
    with zipfile.ZipFile(path) as file:
        sheets = (file.read(name).decode() for name in file.namelist() if "worksheets/s" in name)
        return [text for sheet in sheets for text in re.findall(r"<f[ >][^<]*", sheet)]


@pytest.mark.parametrize("build", models.LIVE)
def test_the_whole_model_is_in_formulas_that_excel_2016_has(build, tmp_path):
    run = evaluate(build()[0])
    (path,) = export_run(run, tmp_path / "model.xlsx")
    assert outside.totals_in(outside.values_of(path)) == approx(outside.at_means(run), rel=1e-10)
    assert not any(cell.pasted for cell in translate(run, redact=False).inputs)
    formulas = formulas_in(path)
    assert {name for text in formulas for name in re.findall(r"([A-Z.]+)\(", text)} <= FUNCTIONS
    assert max(map(len, formulas)) < 8_192
    for text in {re.sub(r"[^()]+", "", text) for text in formulas} - {""}:
        assert np.cumsum([(c == "(") - (c == ")") for c in text]).max() < 64


def test_long_names_and_texts_keep_within_excels_limits(tmp_path):
    parameters = {f"part_{at}": f"print_area * {at + 2}" for at in range(128)}
    parameters["total"] = " + ".join(parameters)
    parameters["print_area"] = {"value": 1, "source": "\U0001f600" * 20_000}
    tests = {"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "total"}}
    strategies = {"Long " * 14 + "name": {"rule": "A", "with": {"print_area": "print_area * 2"}}}
    run = evaluate(models.model(tests=tests, parameters=parameters, strategies=strategies))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    book = outside.values_of(path)
    assert outside.totals_in(book) == approx(outside.at_means(run), rel=1e-10)
    assert max(map(len, formulas_in(path))) < 8_192
    assert "print_area" not in {name.lower() for name in book.defined_names}
    texts = (str(cell) for row in book["Inputs"].iter_rows(values_only=True) for cell in row)
    assert max(texts, key=len) == "\U0001f600" * 16_383 + "…"


@pytest.mark.parametrize("limit", ["MOST_ROWS", "LONGEST_FORMULA"])
def test_a_workbook_that_excel_could_not_hold_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(f"dxecon.export.excel.pages.{limit}", 20)
    with pytest.raises(InputError, match="over 20 .* Excel's limit. Export the model to R"):
        export_run(evaluate(models.model()), tmp_path / "model.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("build", [*models.LIVE, models.pasted])
def test_libreoffice_and_r_agree_with_dxecon(build, tmp_path):
    model, changes = build()
    outside.exports_agree(evaluate(model), tmp_path, changes)


@pytest.mark.parametrize("seed", range(15))
def test_random_pathways_give_dxecons_results(seed):
    rng = random.Random(seed)
    sections, strategies = random_sections(rng), {name: random_pathway(rng) for name in "xyz"}
    every = {action: action for action in sections["outcomes"]["ill"]}
    try:
        run = evaluate(Model(**sections, strategies=strategies | every))
    except InfeasibleError:
        pytest.skip("this seed's correlation is infeasible")
    assert totals(translate(run, redact=False)) == approx(outside.at_means(run), rel=1e-10)


@pytest.mark.slow
def test_cutoffs_of_one_marker_are_nested(case_studies, tmp_path):
    base = load_model(case_studies / "cutoff" / "model.yaml")
    tests = {
        "Low": {"evidence": "review", "cutoff": 15, "cost": 15, "failure": "p_fail"},
        "High": {"evidence": "review", "cutoff": 50, "cost": 15, "failure": "p_fail"},
        "Other": {"sensitivity": 0.7, "specificity": 0.8, "cost": 90},
    }
    high = {"test": "High", "positive": "treat", "negative": "Other", "failed": "discharge"}
    model = models.model(
        evidence=base.structure.evidence,
        parameters={"p_fail": 0.04},
        tests=tests,
        dependence={"pair": {"tests": ["Low", "Other"], "odds_ratio": 3}},
        strategies={
            "Low first": {"test": "Low", "positive": high, "negative": "Other", "failed": high},
            "Other first": {"test": "Other", "positive": high, "negative": "discharge"},
        },
    )
    run = evaluate(model, draws=3_000)
    assert not any(cell.pasted for cell in translate(run, redact=False).inputs)
    outside.exports_agree(run, tmp_path, {"Low.cutoff": 70})


def test_a_paired_study_gives_live_dependence():
    from dxecon.synthesis import make_evidence

    patterns = pd.DataFrame(
        {
            "A": [1, 1, 0, 0] * 2,
            "B": [1, 0] * 4,
            "ill": [1] * 4 + [0] * 4,
            "n": [40, 9, 5, 8, 12, 20, 15, 300],
        }
    )
    model = models.model(
        evidence={"study": make_evidence(patterns=patterns, reference="ill")},
        tests={name: {"evidence": "study"} for name in "AB"},
        dependence={"pair": {"tests": ["B", "A"], "evidence": "study"}},
        strategies={
            "Both": "A and B",
            "Worse B": {"rule": "A or B", "with": {"B.sensitivity": 0.5}},
        },
    )
    program = translate(run := evaluate(model, draws=500), redact=False)
    assert totals(program) == approx(outside.at_means(run), rel=1e-10)
    assert not any(cell.pasted for cell in program.inputs)


def test_a_pasted_value_names_the_inputs_that_it_does_not_follow(tmp_path):
    run = evaluate(models.pasted()[0])
    (path,) = export_run(run, tmp_path / "model.xlsx")
    notes = {
        row[0]: row[6] for row in outside.values_of(path)["Inputs"].iter_rows(values_only=True)
    }
    copula = notes["B positive given A negative, in the state diseased"]
    assert (
        "Pasted" in copula and "copula.latent_correlation" in copula and "A.sensitivity" in copula
    )
    assert "A.cost" not in copula and "prevalence" not in copula
    averaged = notes["C positive, in the state diseased"]
    assert "over settings" in averaged and "C.fpf" in averaged
    assert "discount.qalys" in notes["life.qalys"]
    script, _ = export_run(run, tmp_path / "model.R")
    assert "Pasted from dxecon, as a Gaussian copula" in script.read_text("utf-8")


@pytest.mark.slow
def test_the_workbook_says_when_it_can_no_longer_be_trusted(tmp_path):
    pasted, joined, markov = (
        export_run(evaluate(build()[0]), tmp_path / f"{build.__name__}.xlsx")[0]
        for build in (models.pasted, models.dependence, models.cohorts)
    )
    jobs = [
        (pasted, {"A_sensitivity": 0.5}),
        (joined, {"three_correlation_A_B": 0.99}),
        (markov, {"course_cycles": 27}),
    ]
    stale, infeasible, longer = map(outside.verdict_in, outside.recalculated(tmp_path, jobs))
    assert "out of date" in stale and "a check fails" in infeasible and "no value" in longer


@pytest.mark.slow
def test_a_moved_boundary_in_a_tunnel_is_out_of_date_but_its_cost_is_live(tmp_path):
    cost, parameters = "ifelse(time_in_state < dur, price, 0)", {"dur": "months / 12"}
    run = evaluate(models.treated_for(cost, parameters=parameters | {"months": 12, "price": 1000}))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    moves = [{"months": 1.2}, {"course_cycle_years": 0.7}]
    dearer, *moved = outside.recalculated(tmp_path, [(path, j) for j in ({"price": 3000}, *moves)])
    exact = 0.5 * 3000 * (1 - np.exp(-1.5)) / 1.5
    assert outside.totals_in(dearer)[0, 0] == approx(exact)
    assert outside.verdict_in(dearer).startswith("Inputs have been changed")
    assert all("out of date" in outside.verdict_in(book) for book in moved)
    script, _ = export_run(run, tmp_path / "model.R")
    assert "not follow your change to months" in outside.refusal_in_r(script, moves[0])
    assert outside.run_in_r(script, {"months": 12, "price": 3000})[0]["cost"][0] == approx(exact)


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["time_in_state", "time"])
def test_a_typed_value_is_followed_closely_or_stops_for_shorter_steps(clock, tmp_path):
    run = evaluate(models.treated_for(f"1000 * exp(-k * {clock})", parameters={"k": 0.1}))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    followed, too_fast = {"k": 0.2}, [{"k": 1}, {"k": 1000}]
    jobs = [followed, *too_fast, {"k": 10, "draw": 2}]
    close, *stopped = outside.recalculated(tmp_path, [(path, job) for job in jobs])
    held = 2 if clock == "time_in_state" else 6  # years, after which the clock stands
    after = np.exp(-0.2 * held) * (np.exp(-1.5 * held) - np.exp(-1.5 * 6)) / 1.5
    exact = 500 * (-np.expm1(-1.7 * held) / 1.7 + after)
    assert outside.totals_in(close)[0, 0] == approx(exact, rel=0.0025)  # what dxecon allows
    assert outside.verdict_in(close).startswith("Inputs have been changed")
    assert all(re.match("STOP.*export again", outside.verdict_in(book)) for book in stopped)
    for at, typed in enumerate(too_fast):
        script, _ = export_run(run, tmp_path / f"model_{at}.R")
        assert "need shorter steps" in outside.refusal_in_r(script, typed)
    script, _ = export_run(run, tmp_path / "model.R")
    assert outside.run_in_r(script, followed)[0]["cost"][0] == approx(exact, rel=0.0025)


def test_a_tunnels_steps_rest_on_the_keys_of_a_table_that_it_reads():
    table = pd.DataFrame({"k": [0, 0.5], "v": [1000, 0]})
    lookups = {"drug": {"file": table, "key": "k", "value": "v", "beyond": "nearest"}}
    run = evaluate(models.treated_for("drug(time_in_state)", lookups=lookups))
    program = translate(run, redact=False)
    (steps,) = (cell for cell in program.inputs if cell.pasted)
    assert {cell.name for cell in program.unfollowed(steps)} == {"course.cycle_years", "drug.key"}


def doubled_risk():
    strategies = {"Test": "A", "Twice": {"rule": "A", "with": {"risk": "risk * 2"}}}
    return models.model(prevalence="risk", parameters={"risk": 0.2}, strategies=strategies)


def leaving(**to):
    states = {"well": {"utility": 1, "to": to}, "ill": {"utility": 0.5}, "dead": {"alive": False}}
    return models.paying(
        "life.qalys",
        parameters={"p": 0.1},
        markov={"course": {"cycles": 3, "counting": "trapezoid", "states": states}},
        cohorts={"life": {"markov": "course", "start": "well"}},
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "typed", "message"),
    [
        (doubled_risk, {"risk": 0.6}, "prevalence (Twice) is 1.2, but cannot be above 1"),
        (doubled_risk, {"A_specificity": -0.1}, "A.specificity is -0.1, but cannot be below 0"),
        (lambda: leaving(dead="p + cycle / 100", well="rest"), {"p": 1.02}, "life is 1.03,"),
        (lambda: leaving(dead="p", ill=0.5, well="rest"), {"p": 0.6}, "cohort life is -0.1,"),
        (lambda: leaving(dead="p", well=0.9), {"p": 0.2}, "counted in the cohort life is 1.1,"),
        (lambda: leaving(dead="p * prevalence * 4", well="rest"), {"p": 1.2}, "in a draw"),
        (lambda: models.dependence()[0], {"three_correlation_A_B": 0.99}, "cannot be below 0"),
        (lambda: models.pasted()[0], {"A_sensitivity": 0.5}, "is out of date"),
    ],
)
def test_the_script_stops_at_an_impossible_value(build, typed, message, tmp_path):
    script, _ = export_run(evaluate(build()), tmp_path / "model.R")
    assert message in outside.refusal_in_r(script, typed)


@pytest.mark.slow
def test_typing_over_a_table_counts_as_a_change_of_input(tmp_path):
    def edited(name, value, cost="tariff(0)"):
        table = pd.DataFrame({"k": [0, 1], "v": [100, 200], "centre": [0.5, 1]})
        lookups = {"tariff": {"file": table, "key": "k", "value": value}}
        (path,) = export_run(evaluate(models.paying(cost, lookups=lookups)), tmp_path / name)
        book = openpyxl.load_workbook(path)
        book["Table tariff"]["B5"] = 300
        book.save(path)
        return path

    jobs = [
        (edited("plain.xlsx", "v"), {}),
        (edited("drawn.xlsx", "lognormal(lower=v, upper=2 * v)"), {"draw": 3}),
        (edited("stale.xlsx", "centre", "logitnormal(meanlogit=tariff(0), sdlogit=1)"), {}),
    ]
    plain, drawn, stale = outside.recalculated(tmp_path, jobs)
    assert outside.verdict_in(plain).startswith("Inputs have been changed")
    # Of 20% who are ill, 80% are treated; of the healthy, 10% are.
    assert outside.totals_in(plain)[1, 0] == approx(40 + 0.2 * (720 + 40) + 0.08 * 300)
    assert outside.verdict_in(drawn).startswith("Inputs have been changed")
    assert "out of date" in outside.verdict_in(stale)


@pytest.mark.slow
def test_a_value_may_share_its_name_with_a_function_of_the_script(tmp_path):
    parameters = {"by_state": 3, "over_states": "2 * by_state"}
    run = evaluate(models.paying("100 * over_states", parameters=parameters))
    printed, _, _ = outside.run_in_r(export_run(run, tmp_path / "model.R")[0])
    assert printed["cost"][1] == approx(40 + 0.2 * (720 + 40) + 0.08 * 600)


def test_tables_are_rounded_for_the_eye_and_a_traces_title_is_clear_of_its_first_column(tmp_path):
    table = pd.DataFrame({"age": range(60, 72), "q": 1 / 3})
    model = models.cohorts()[0].replace({"lookups.death.file": table})
    (path,) = export_run(evaluate(model), tmp_path / "model.xlsx")
    book = openpyxl.load_workbook(path)
    age, chance = book["Table death"][5][:2]
    assert (age.number_format, chance.number_format) == ("General", "0.000000")
    assert chance.value == approx(1 / 3, rel=1e-14)
    assert [cell.value for cell in book["Trace early"][1][:2]] == [None, "The cohort early"]


@pytest.mark.slow
def test_ties_and_chains_of_dominance_are_ranked_as_dxecon_ranks_them(tmp_path):
    cases = [
        [(100, 1.0), (100, 1.2), (300, 1.2), (500, 1.3), (500, 1.3)],
        [(0, 0), (2000, 0.1), (5000, 0.2), (9000, 0.3), (10000, 1)],
        [(10000, 2), (5000, 1.5), (0, 1), (5000, 1.4), (0.1 + 0.2, 0.3)],
        [(0, 0)] * 5,
    ]
    actions = [f"a_{at}" for at in range(5)]
    outcomes = {"all": {action: {"cost": 1, "qalys": 1} for action in actions}}
    model = Model(states={"all": 1}, strategies={a: a for a in actions}, outcomes=outcomes)
    (path,) = export_run(evaluate(model, draws=1), tmp_path / "model.xlsx")
    typed = [
        {
            f"outcomes_all_{a}_{k}": v
            for a, pair in zip(actions, case, strict=True)
            for k, v in zip(("cost", "qalys"), pair, strict=True)
        }
        for case in cases
    ]
    for case, book in zip(
        cases, outside.recalculated(tmp_path, [(path, job) for job in typed]), strict=True
    ):
        means = pd.DataFrame(case, columns=["cost", "qalys"]).assign(strategy=actions)
        outside.same_table(book, "Results", incremental_table(means).table)


def test_inputs_are_named_styled_and_sourced_and_the_charts_are_native(tmp_path):
    cost = {"value": "gamma(mean=400, se=40)", "label": "Treatment", "source": "Tariff 2025"}
    (path,) = export_run(evaluate(models.paying("c", parameters={"c": cost})), tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(path)
    ((sheet, at),) = book.defined_names["x_c"].destinations
    cell = book[sheet][at]
    row = [each.value for each in book[sheet][cell.row]]
    assert row[:3] == ["c", "Treatment", 400] and row[4:6] == [cost["value"], "Tariff 2025"]
    assert cell.font.color.rgb == "FF0000FF" != getattr(cell.offset(column=1).font.color, "rgb", "")
    with zipfile.ZipFile(path) as file:
        parts = file.namelist()
    assert sum("charts/chart" in name for name in parts) == 2
    assert not any("vba" in name or "media" in name for name in parts)
