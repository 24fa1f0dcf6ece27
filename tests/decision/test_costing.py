"""Perspectives, price years, annuities and QALY shortfall, against closed forms."""

import re
import zipfile

import numpy as np
import outside
import pandas as pd
import pytest
from pytest import approx

from dxecon import (
    InputError,
    Model,
    evaluate,
    export_run,
    load_model,
    load_run,
    write_inputs,
    write_report,
)
from dxecon.decision.severity import weight_of

INDEX = pd.DataFrame({"year": ["2017/18", "2018/19", "2019/20"], "index": [100, 102, 107.1]})
SETTINGS = {
    "draws": 60,
    "price_year": "2019/20",
    "price_index": INDEX,
    "perspectives": {"NHS": {"without": ["travel", "work"]}, "Societal": "all"},
    "severity": {"general_population": "well"},
}
PARAMETERS = {
    "drug": {"value": "gamma(mean=1000, se=100)", "price_year": "2017/18", "label": "Drug"},
    "scanner": 700_000,
    "dying": 0.02,
}
FORCE, YEARS = np.log(1.035), 400


def lived(rate):
    """Discounted years, at a constant rate of death."""
    return 1 / (rate + FORCE)


def model(settings=(), parameters=(), scan=None, **sections):
    def cohort(dying, **replaced):
        return {"markov": "life", "start": "alive", "with": {"dying": dying, **replaced}}

    alive = {"cost": {"drugs": "taking * drug", "work": "lost"}, "utility": 0.9}
    alive["to"] = {"dead": {"rate": "dying"}, "alive": "rest"}
    scan = scan or {"scans": "annuity(scanner, 7) / 1000", "Travel": 25}
    states = {"alive": alive, "dead": {"alive": False}}
    base = {
        "prevalence": 0.1,
        "settings": {k: v for k, v in (SETTINGS | dict(settings)).items() if v is not None},
        "parameters": PARAMETERS | {"taking": 0, "lost": 0} | dict(parameters),
        "tests": {"Scan": {"sensitivity": "beta(80, 20)", "specificity": 1, "cost": scan}},
        "strategies": {"None": "discharge", "Scan": "Scan"},
        "markov": {"life": {"cycles": YEARS / 20, "cycle_years": 20, "states": states}},
        "cohorts": {
            "well": {"markov": "life", "start": "alive"},
            "treated": cohort(0.2, taking=1),
            "missed": cohort(0.3, lost=9000),
        },
        "outcomes": {
            "diseased": {"treat": {"cohort": "treated"}, "discharge": {"cohort": "missed"}},
            "healthy": {"treat": {}, "discharge": {}},
        },
    }
    return Model(**base | sections)


def yearly(price, years, rate=0.035):
    return price / sum((1 + rate) ** -year for year in range(1, years + 1))


@pytest.fixture(scope="module")
def run():
    scenarios = {"Society": {"perspective": "Societal"}, "Milder": {"dying": 0.1}}
    return evaluate(model(scenarios=scenarios))


def test_each_perspective_counts_its_own_costs_at_the_models_prices(run):
    found, drug = 0.1 * run.draws["Scan.sensitivity"], 1.071 * run.draws["drug.unadjusted"]
    nhs = yearly(700, 7) + found * drug * lived(0.2)
    societal = nhs + 25 + (0.1 - found) * 9000 * lived(0.3)
    assert run.draws["cost.Scan"].to_numpy() == approx(nhs.to_numpy())
    table = run.perspectives().table.set_index(["perspective", "strategy"])["cost"]
    assert table["NHS"].to_dict() == approx({"None": 0, "Scan": nhs.mean()})
    assert table["Societal"].to_dict() == approx(
        {"None": 900 * lived(0.3), "Scan": societal.mean()}
    )
    scenario = run.scenarios().table.set_index(["scenario", "strategy"])["cost"]["Society"]
    assert scenario.to_dict() == approx(table["Societal"].to_dict())
    parts = run.breakdown().table.query("measure == 'cost'")
    assert set(parts["category"]) == {"scans", "drugs"}


def test_a_perspective_may_name_what_counts(run):
    own = evaluate(model({"perspectives": {"Patient": {"only": ["travel"]}}}))
    assert own.draws["cost.Scan"].to_numpy() == approx(25)


def test_the_tornado_moves_the_amount_as_written_and_no_setting(run):
    inputs = set(run.tornado().table["label"])
    assert {"Drug, at 2017/18 prices", "scanner"} <= inputs
    assert not [name for name in inputs if re.search("index|count|discount", name)]


@pytest.mark.parametrize("rate", [0, 0.015])
def test_an_annuity_follows_the_discount_rate(simple, rate):
    cost = "annuity(1000, 5) + annuity(10, 2, 0.1)"
    built = simple(strategies={"Buy": {"rule": "A", "cost": cost}, "Test": "A"})
    draws = evaluate(built.replace({"discount.costs": rate})).draws
    expected = yearly(1000, 5, rate) + yearly(10, 2, 0.1)
    assert (draws["cost.Buy"] - draws["cost.Test"]).to_numpy() == approx(expected)


@pytest.mark.parametrize(
    "index",
    [
        {"file": INDEX.assign(other=1), "index": "index"},
        pd.DataFrame({"Year": [2019, 2018, 2017], "Pay and prices": ["5%", "2%", "-"]}),
        pd.DataFrame({"Financial year": INDEX["year"], "Increase (%)": [1.3, 2, 5]}),
    ],
)
def test_an_index_may_be_given_as_increases(index, run):
    own = evaluate(model({"price_index": index}))
    assert own.draws["cost.Scan"].to_numpy() == approx(run.draws["cost.Scan"].to_numpy())


def test_a_replacement_is_at_the_models_prices_unless_it_gives_a_year(run):
    for new, factor in ((500, 1), ({"value": 500, "price_year": 2018}, 1.05)):
        table = evaluate(run.model.replace({"drug": new})).deterministic().table
        assert table["cost"].max() == approx(yearly(700, 7) + 0.08 * 500 * factor * lived(0.2))


def test_a_sheet_keeps_the_price_year(run, tmp_path):
    sheet = pd.read_csv(write_inputs(run.model, tmp_path / "inputs.csv")).query("name == 'drug'")
    again = model(inputs=sheet, parameters={"drug": None})
    assert evaluate(again).draws["cost.Scan"].equals(run.draws["cost.Scan"])


def test_shortfall_and_the_weighted_result_stand_beside_the_unweighted(run):
    result, (general, current) = run.severity(), (0.9 * lived(rate) for rate in (0.02, 0.3))
    expected = [general, current, general - current, 1 - current / general, 1.2]
    assert list(result.details["shortfall"]["estimate"]) == approx(expected)
    icer = run.incremental().table["icer"].max()
    assert result.table[["icer", "weighted_icer"]].max().tolist() == approx([icer, icer / 1.2])
    scan = result.details["net_benefit"].query("strategy == 'Scan' and wtp == 20000").iloc[0]
    weighted = 1.2 * 20_000 * run.draws["qalys.Scan"] - run.draws["cost.Scan"]
    assert scan["weighted_nmb"] == approx(weighted.mean())
    milder = result.details["variants"].set_index("name").loc["Milder"]
    assert (milder["absolute_shortfall"], milder["weight"]) == approx(
        (0.9 * lived(0.1) - current, 1)
    )


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_a_typed_shortfall_must_be_replaced_with_the_discount_rate():
    changed = model({"severity": {"general_population": 16}}).replace({"discount.qalys": 0.015})
    with pytest.raises(InputError, match=r"replacement changes the discount rate.*general_pop"):
        evaluate(changed, draws=5)
    result = evaluate(changed.replace({"severity.general_population": 25}), draws=5).severity()
    assert result.details["shortfall"]["estimate"].iloc[0] == 25


def test_shortfall_is_a_mean_over_people_and_a_weight_may_be_chosen():
    dying = {"by": "sex", "male": 0.03, "female": 0.02}
    severity = {"general_population": "well", "current_care": "normal(2, 0.01)", "weight": 1.7}
    built = model(
        {"severity": severity}, {"dying": dying}, traits={"sex": {"male": 0.4, "female": "rest"}}
    )
    result = evaluate(built).severity()
    general, *_, weight = result.details["shortfall"]["estimate"]
    assert (general, weight) == approx((0.9 * (0.4 * lived(0.03) + 0.6 * lived(0.02)), 1.7))
    assert "own choice. The shortfall gives 1.2" in result.notes[0]


def test_either_shortfall_earns_its_weight_at_its_limit():
    absolute, share = np.array([[11.9, 0.849], [12, 0.3], [3, 0.85], [18, 0.9], [2, 0.95]]).T
    assert list(weight_of(absolute, share)) == [1, 1.2, 1.2, 1.7, 1.7]


GAINS = {"treat": {"qalys": "treated.qalys - missed.qalys"}, "discharge": {}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"settings": {"perspectives": {"N": {"without": "travle"}}}}, "Did you mean 'Travel'"),
        ({"settings": {"perspectives": {"N": ["travel"]}}}, "write `all`, or say which"),
        ({"settings": {"perspective": "NSH"}}, "Did you mean 'NHS'"),
        ({"settings": {"perspectives": None, "perspective": "NHS"}}, "there are none"),
        ({"settings": {"perspectives": {"N": {"only": "work"}}}, "scan": 5}, "whether Scan.cost"),
        ({"scan": {"travel": "2.900"}}, "For thousands, write 2900"),
        ({"scan": {"travel": 5, "price_year": 2017}}, "would be a category of cost"),
        ({"settings": {"price_year": 2030}}, "no figure for 2030"),
        ({"settings": {"price_year": None}}, "Add `price_year`"),
        ({"settings": {"price_index": None}}, "a price year needs an index"),
        ({"settings": {"price_index": INDEX[1:]}}, r"parameters.drug.*no figure for 2017"),
        ({"settings": {"price_index": INDEX.assign(index=[2.1, 1.2, 3])}}, "yearly increases"),
        ({"settings": {"price_index": INDEX.assign(index=[2.1, 2.2, 3])}}, "yearly increases"),
        ({"settings": {"price_index": {"file": INDEX, "increase": "index"}}}, "in percent"),
        ({"settings": {"price_index": INDEX.assign(index="-")}}, "index has no figures"),
        ({"settings": {"price_index": INDEX[["year"]]}}, "no column 'index'"),
        ({"about": {"price_year": 2015}}, "Keep only the setting"),
        ({"parameters": {"scanner": {"value": 1, "price_year": "last"}}}, "'last' is not a year"),
        ({"parameters": {"scanner": {"value": "2 * drug", "price_year": 2018}}}, "adjusted twice"),
        ({"scan": {"travel": "annuity(100, -7)"}}, "undefined or infinite"),
        ({"scan": {"travel": "annuity(7)"}}, r"write annuity\(price, years\)"),
        ({"settings": {"severity": {"general_population": "wel"}}}, "no value is named 'wel'"),
        ({"outcomes": {"diseased": GAINS, "healthy": GAINS}}, "may be a gain.*`current_care`"),
    ],
)
@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_a_mistake_is_named(given, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(**given))


@pytest.mark.slow
def test_a_cost_comparison_has_its_perspectives_and_no_shortfall(tmp_path):
    run = evaluate(model({"effect": "none"}))
    page = write_report(run, tmp_path, only="perspectives,severity").read_text("utf-8")
    assert "Cost: Societal" in page and "QALY" not in page and "ICER" not in page


def test_a_run_without_them_says_how_to_ask(simple):
    run = evaluate(simple())
    for analysis in (run.perspectives, run.severity):
        with pytest.raises(InputError, match="under `settings`"):
            analysis()


@pytest.mark.slow
def test_excel_and_r_follow_the_rate_the_perspective_and_the_shortfall(run, tmp_path):
    typed = {"discount_costs": 0.06, "count_Travel": 1, "count_work": 1, "dying": 0.05}
    changed = evaluate(
        run.model.replace({"discount.costs": 0.06, "perspective": "Societal", "dying": 0.05})
    )
    lost = 0.9 * (lived(0.05) - lived(0.3))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    (book,) = outside.recalculated(tmp_path, [(path, typed)])
    assert outside.totals_in(book) == approx(outside.at_means(changed), rel=1e-6)
    rows = book["Formulas"].iter_rows(values_only=True)
    assert approx(lost) in next(row for row in rows if "Absolute shortfall" in row)
    printed, _, remarks = outside.run_in_r(export_run(run, tmp_path / "model.R")[0], typed)
    assert printed[["cost", "qalys"]].to_numpy() == approx(outside.at_means(changed))
    assert float(re.search(r"Absolute shortfall, at the means: (\S+)", remarks)[1]) == approx(lost)


FILE = """\
settings:
  draws: 40
  price_year: 2019
  price_index: index.csv
  perspectives: {NHS: {without: travel}, Societal: all}
  severity: {general_population: 16, current_care: 3}
parameters: {drug: {value: 2345.6, price_year: 2017, confidential: true PUBLIC}}
prevalence: 0.1
tests: {A: {sensitivity: "beta(8, 2)", specificity: 1, cost: {kit: 5, travel: 500}}}
strategies: {None: discharge, Test: A}
outcomes:
  diseased: {treat: {cost: drug, qalys: 0.2}, discharge: {}}
  healthy: {treat: {}, discharge: {}}
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:With 40 draws")
@pytest.mark.parametrize("public", ["", ", public: 1000"])
def test_a_saved_run_is_reported_and_redacted(public, tmp_path):
    files = {"model.yaml": FILE.replace(" PUBLIC", public), "index.csv": INDEX.to_csv(index=False)}
    run = evaluate(load_model("model.yaml", files={k: v.encode() for k, v in files.items()}))
    parts = "answer,perspectives,severity,settings,run"
    page = write_report(run, tmp_path / "run", only=parts).read_text("utf-8")
    for text in ("becomes None from “Societal”", "the severity weight is 1.2", "ICER: Societal"):
        assert text in page
    assert load_run(tmp_path / "run").perspectives().table.equals(run.perspectives().table)
    (path,) = export_run(tmp_path / "run", tmp_path / "copy.docx", redact=True)
    with zipfile.ZipFile(path) as file:
        text = re.sub("<[^>]+>", "", file.read("word/document.xml").decode())
    assert not re.search(r"2,?34[56]|2,?512", text)
    assert ("1,071" in text) == ("ICER: Societal" in text) == bool(public)
