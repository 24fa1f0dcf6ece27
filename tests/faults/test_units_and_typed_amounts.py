"""Numbers in the wrong unit or the wrong place stop a run, and their near neighbours do not."""

import pandas as pd
import pytest
from openpyxl import Workbook
from pytest import approx

from dxecon import DxeconWarning, InputError, Model, evaluate, load_model
from dxecon.decision.validity.faults import faults
from dxecon.spec.yaml_reader import read_yaml

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
PRICES = {
    "price_year": 2020,
    "price_index": pd.DataFrame({"year": [2019, 2020], "index": [100, 110]}),
}
VIEWS = {"perspectives": {"NHS": {"without": ["travel"]}, "All": "all"}}
MIXES = {"years": 2, "current": {"None": 1}, "proposed": {"Scan": 1}}


def model(*, utility=0.8, cost=100, dying=(), found=None, age=60, settings=(), **sections):
    to = {"dead": dict(dying) or {"rate": "0.2 * hr"}, "ill": "rest"}
    states = {"ill": {"cost": "drug", "utility": utility, "to": to}, "dead": {"alive": False}}
    missed = {"cohort": "missed"} | ({"found": found} if found else {})
    return Model(
        settings={"draws": 20, **dict(settings)},
        parameters={"hr": 0.5, "drug": 500} | sections.pop("parameters", {}),
        prevalence=0.1,
        tests={"Scan": {"sensitivity": 0.8, "specificity": 1, "cost": cost}},
        markov={"life": {"cycles": 20, "start_age": age, "states": states}},
        cohorts={
            "treated": {"markov": "life", "start": "ill"},
            "missed": {"markov": "life", "start": "ill", "with": {"hr": 1}},
        },
        strategies=sections.pop("strategies", {"None": "discharge", "Scan": "Scan"}),
        outcomes={
            "diseased": {"treat": {"cohort": "treated", "cost": 900}, "discharge": missed},
            "healthy": {"treat": {}, "discharge": {}},
        },
        **sections,
    )


def norms(*utilities):
    table = pd.DataFrame({"Age": ["<70", "70+"], "U": utilities})
    return {
        "utility": "norm(age)",
        "lookups": {"norm": {"file": table, "key": "Age", "value": "U"}},
    }


def waning(**keys):
    curve = {"survival": "weibull(shape=1.2, scale=25)", "unit": "months", "hazard_ratio": "hr"}
    return {"dying": curve | {"waning": {"from": 12, "to": 36, **keys}}}


def scenario(changes, **given):
    return {"scenarios": {"Other": changes}, **given}


def own_with(changes):
    return {"strategies": {"None": "discharge", "Scan": {"rule": "Scan", "with": changes}}}


def priced(name):
    return {"settings": PRICES, "parameters": {name: {"value": 0.5, "price_year": 2019}}}


SPLIT = {"cost": {"kit": 90, "travel": 10}, "settings": VIEWS}
TYPED = {"settings": {"severity": {"general_population": 14}}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (norms(80, 70), "as high as 80.*divide it by 100"),
        (norms(0.8, 70) | {"age": {"between_people": {40: 0.5, 60: "rest"}}}, "as high as 70"),
        ({"utility": "85 - time"}, "as high as 85"),
        ({"cost": "annuity(700, 7, 3.5)"}, "rate of 350%.*0.035"),
        ({"cost": "gamma(mean=annuity(700, 7, 3.5), se=1)"}, "rate of 350%"),
        ({"cost": "annuity(700, 7, r)", "parameters": {"r": 0.03}, **own_with({"r": 3})}, "300%"),
        ({"cost": "annuity(7, 700000)"}, "price of 7 over 700000 years"),
        ({"found": {"after": 180}}, "past the horizon of 20.*180 / 365.25"),
        ({"found": {"after": {"between_people": "gamma(mean=180, se=90)"}}}, "past the horizon"),
        ({"found": {"after": "w"}, "parameters": {"w": 1}, **own_with({"w": 90})}, "90 years"),
        (waning(), r"add `at: 12 \* time`"),
        (priced("hr"), "hr is not used as a cost"),
        (priced("u") | {"utility": "0.9 * u"}, "u is not used as a cost"),
        (priced("hr") | {"found": {"after": 1}}, "hr is not used as a cost"),
        (scenario({"Scan.cost": 150}, **SPLIT), "how much of it is travel.*Scan.cost.travel;"),
        (SPLIT | own_with({"Scan.cost": "gamma(mean=9, se=1)"}), "replaces the whole"),
        (scenario({"discount.qalys": 0}, **TYPED), "Other.*changes the discount rate"),
        (scenario({"life.start_age": 85}, **TYPED), "changes the starting age"),
        (scenario({"life.cycles": 5}, **TYPED), "changes the horizon"),
    ],
)
def test_a_run_stops(given, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(**given))


@pytest.mark.parametrize(
    "given",
    [
        norms(0.8, 0.7),
        {"utility": "0.8 + ifelse(cycle == 1, 5, 0)"},
        {"cost": "annuity(700, 7, 0.035)"},
        {"found": {"after": 20}},
        scenario({"life.cycles": 1}, found={"after": 2}),
        waning(at="12 * time"),
        waning(at="time"),
        priced("drug"),
        priced("unused"),
        scenario({"Scan.cost": "Scan.cost * 1.2"}, **SPLIT),
        scenario({"Scan.cost": 0}, **SPLIT),
        scenario({"Scan.cost.travel": 5}, **SPLIT),
        scenario({"Scan.cost": 150}, cost=SPLIT["cost"]),
        scenario({"discount.qalys": 0, "severity.general_population": 19}, **TYPED),
        scenario({"discount.costs": 0}, **TYPED),
        scenario({"discount.qalys": 0}, settings={"severity": {"general_population": "treated"}}),
    ],
)
def test_its_neighbour_is_no_fault(given):
    assert faults(model(**given)) == []


def test_a_negative_shortfall_is_refused():
    with pytest.raises(InputError, match="shortfall is negative"):
        evaluate(model(settings={"severity": {"general_population": 1}})).severity()


def test_a_price_year_without_an_index_quotes_no_formula():
    with pytest.raises(InputError, match=r"drug\S*: a price year needs an index"):
        model(parameters=priced("drug")["parameters"])


def from_sheet(**cells):
    return model(cost="c", inputs=pd.DataFrame([{"name": "c", **cells}]))


@pytest.mark.parametrize("text", ["400-600", "0.7 - 0.9", "£1,200\u20131,500", "500+-50", "-5--2"])
def test_a_range_in_a_cell_is_no_subtraction(text):
    with pytest.raises(InputError, match="looks like a range"):
        from_sheet(value=text)


def test_arithmetic_and_percentages_that_have_one_meaning_are_read():
    def read(**cells):
        return from_sheet(**cells).structure.graph.values["c"].text

    assert [read(value=text) for text in ("1-0.3", "(400-600)")] == ["1-0.3", "(400-600)"]
    assert read(value="80%", distribution="beta", se="5%") == "beta(mean=0.8, se=0.05)"
    with pytest.warns(DxeconWarning, match="read as a subtraction"):
        model(cost="400-600")


def test_a_standard_error_in_percent_may_be_a_share_of_the_mean(tmp_path):
    with pytest.raises(InputError, match=r"could mean 50 or 0\.1"):
        from_sheet(value="500", distribution="gamma", se="10%")
    book = Workbook()
    for row in (["name", "value", "distribution", "se"], ["c", 500, "gamma", 0.1]):
        book.active.append(row)
    book.active["D2"].number_format = "0%"
    book.save(tmp_path / "inputs.xlsx")
    with pytest.raises(InputError, match=r"cell D2.*could mean 50 or 0\.1"):
        model(cost="c", inputs=str(tmp_path / "inputs.xlsx"))


@pytest.mark.parametrize(
    "text",
    ["people: [120,000]", "people: [120,500]", "proposed: {A: [0,1]}", "people: [1,200,300]"],
)
def test_a_comma_in_a_budgets_number_is_refused(text):
    with pytest.raises(InputError, match="YAML splits at commas"):
        read_yaml(f"budget:\n  {text}", "model.yaml")


def test_people_that_were_split_at_a_comma_bring_a_warning():
    with pytest.warns(DxeconWarning, match="If 120,000 was meant"):
        model(budget={"people": [120, 0], **MIXES})


FAMILY = """\
prevalence: 0.1
tests: {A: {sensitivity: 0.8, specificity: 0.9, cost: 5}}
strategies: {"Kit {kit}": {for: kits.csv, with: {A.cost: COST}, rule: A}}
outcomes: {diseased: {treat: {}, discharge: {}}, healthy: {treat: {}, discharge: {}}}
"""


def family(cost, more=""):
    files = {"model.yaml": FAMILY.replace("COST", cost) + more}
    files["kits.csv"] = "kit,price,size\na,10,1\nb,NA,2\n"
    return load_model("model.yaml", files={name: text.encode() for name, text in files.items()})


def test_a_missing_number_in_a_familys_table_is_named_if_it_is_read():
    for cost in ("price", "2 * price"):
        with pytest.raises(InputError, match=r"kits\.csv, row 3: price is 'NA'"):
            family(cost)
    assert family("size").strategies == ("Kit a", "Kit b")


def test_people_grouped_by_a_point_are_refused():
    (fault,) = faults(family("size", "capacity: {people: 120.000, limits: {A: 50}}"))
    assert "write 120000" in fault


@pytest.fixture(scope="module")
def run():
    budget = {"people": 1000, "outcome_costs": "at_entry", **MIXES}
    given = scenario({"discount.costs": 0}, found={"after": 1.5}, budget=budget)
    return evaluate(model(cost="annuity(700000, 7) / 1000", **given))


def test_an_annuity_of_numbers_has_a_bar_in_both_tornadoes(run):
    price = 700 / sum(1.035**-year for year in range(1, 8))
    bar = run.budget_tornado().table.set_index("input").loc["Scan.cost"]
    assert bar["at_high"] - bar["at_low"] == approx(0.4 * price * 2000)
    assert "Scan.cost" in set(run.tornado().table["input"])


def test_notes_tell_what_a_delay_and_an_annuity_do_to_typed_costs(run):
    note = run.scenarios().notes[0]
    assert "cohorts, later visits and annuities" in note and "from that visit" in note
    budget = " ".join(run.budget().notes)
    assert "in that of the visit" in budget and "moves with that rate" in budget


def test_waning_by_a_clock_in_months_is_that_in_years():
    months, years = waning(at="12 * time"), waning(**{"from": 1, "to": 3})
    found = [evaluate(model(**own)).draws["qalys.Scan"][0] for own in (months, years)]
    assert found[0] == approx(found[1])
