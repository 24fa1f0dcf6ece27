"""Lookups and families read tables as they are published, and formulas join conditions."""

import itertools

import numpy as np
import outside
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate, load_model
from dxecon.errors import nearest
from dxecon.formulas.formula import parse_formula
from dxecon.spec.families import members
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import parse_as
from dxecon.spec.sections.pathways import StrategySpec

pytestmark = pytest.mark.filterwarnings("ignore:.*still alive")


def paying(cost, **sections):
    outcomes = {"person": {"care": {"cost": cost}}}
    base = {"states": {"person": 1}, "strategies": {"Care": "care"}, "outcomes": outcomes}
    return Model(**base | {"settings": {"draws": 8}} | sections)


def looked_up(keys, at, values=None, **options):
    table = pd.DataFrame({"key": keys, "v": values or range(1, len(keys) + 1)})
    lookup = {"file": table, "key": "key", "value": "v"} | options
    return evaluate(paying(f"t({at})", lookups={"t": lookup})).draws["cost.Care"].mean()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["<18", "18-24", "25\u201374", "75+"], {-1: 1, 17.9: 1, 18: 2, 24.9: 2, 25: 3, 130: 4}),
        (["75 and over", "Under 18 years", "18 to 74", "All ages"], {0: 2, 74.5: 3, 75: 1}),
        (["≤17", "18-74", ">74"], {17.5: 1, 74.5: 2, 75: 3}),
        (["<=5", ">5"], {5: 1, 5.01: 2}),
        (["0-10", "10-20"], {9.99: 1, 10: 2, 20: 2}),
        (["<18,5", "18,5-24,9", "≥25"], {18.4: 1, 24.95: 2, 25: 3}),
        (["0", "1-4", "5 to <10"], {0.5: 1, 4.5: 2, 9.9: 3}),
        (["2017/18", "2018-19", "2019/2020"], {2017: 1, 2018: 2, 2019.5: 3}),
        (["<10%", "10-20%"], {0.05: 1, 0.15: 2}),
    ],
)
def test_an_argument_takes_the_band_that_holds_it(keys, expected):
    assert {at: looked_up(keys, at) for at in expected} == expected


@pytest.mark.parametrize(
    ("keys", "at", "message"),
    [
        (["18-24", "25-34"], 35, r"t\(35\) is outside its table.* from 18 to 35"),
        (["18-24", "25-34", "45+"], 35, r"reads t\(35\).*no band covers it, between rows"),
        (["18-30", "25-34"], 20, "25-34 overlaps 18-30 in row"),
        (["18-24", "18-24"], 20, "18-24 is also in row .* `where`"),
        (["0-4", "09-May"], 1, "a date or time"),
        (["young", "old"], 1, "'young', but every row needs a number there, or a band"),
    ],
)
def test_keys_that_cannot_serve_are_named(keys, at, message):
    with pytest.raises(InputError, match=message):
        looked_up(keys, at)


@pytest.mark.parametrize(
    ("bad", "value", "message"),
    [
        ("n/a", "v", r"reads t\(20\).*row \d: v is 'n/a'"),
        ("#DIV/0!", "v", r"row \d: v is '#DIV/0!'"),
        (1.2, "beta(mean=v, se=1e-6)", r"row \d: 'beta.*is not a distribution"),
        (-1, "sqrt(v)^2", r"undefined.*A lookup has no value in .*row \d"),
    ],
)
def test_a_bad_row_is_named_only_if_it_is_reached(bad, value, message):
    keys, values = [10, 20, 30], [0.1, bad, 0.3]
    for at, expected in {19.9: 0.1, 30: 0.3}.items():
        assert looked_up(keys, at, values, value=value) == approx(expected, abs=1e-5)
    with pytest.raises(InputError, match=message):
        looked_up(keys, 20, values, value=value)


def test_the_nearest_row_may_be_a_bad_one():
    with pytest.raises(InputError, match="v is 'none'"):
        looked_up([10, 20], 99, [1, "none"], beyond="nearest")


NORMS = pd.DataFrame(
    {
        "Age": ["<45", "45-54", "55-64", "65-74", "75-84", "85+"],
        "Men": ["-", 0.9, 0.8, 0.7, 0.6, "-"],
        "Women": [0.95, 0.85, 0.75, 0.65, 0.5, 0.4],
    }
)
LIFE = pd.DataFrame({"age": range(101), "male qx": 0.04, "female qx": 0.02})


def by_sex(*, start=50, years=30, norm=(), continuous=False):
    value = {"by": "sex", "male": "Men", "female": "Women"}
    dying = {"rate": "-log(1 - q(age))"} if continuous else "q(age)"
    states = {"well": {"utility": "norm(age)", "to": {"dead": dying, "well": "rest"}}}
    markov = {"cycles": years, "start_age": "first", "states": states | {"dead": {"alive": False}}}
    return paying(
        "10 * (first > 40 and not first > 51 or first == 0)",
        parameters={"first": start},
        traits={"sex": {"male": 0.3, "female": "rest"}},
        lookups={
            "norm": {"file": NORMS, "key": "age", "value": value} | dict(norm),
            "q": {"life_table": LIFE, "sex": {"by": "sex"}},
        },
        markov={"m": markov | ({} if continuous else {"counting": "start"})},
        cohorts={"all": {"markov": "m", "start": "well"}},
        strategies={"Care": {"action": "care", "qalys": "all.qalys"}},
        settings={"draws": 8, "discount": {"qalys": 0}},
    )


@pytest.mark.filterwarnings("ignore:With `counting")
@pytest.mark.parametrize("continuous", [False, True])
def test_norms_and_deaths_follow_each_persons_age_and_sex(continuous):
    expected = 0
    for share, q, column in ((0.3, 0.04, "Men"), (0.7, 0.02, "Women")):
        lived = q / -np.log(1 - q) if continuous else 1  # in a year, by one who starts it
        for age in range(50, 80):
            expected += share * (1 - q) ** (age - 50) * lived * NORMS[column][(age - 35) // 10]
    assert evaluate(by_sex(continuous=continuous)).draws["qalys.Care"][0] == approx(expected)
    with pytest.raises(InputError, match=r"reads norm.male\(85.*Men is '-'"):
        evaluate(by_sex(years=40, continuous=continuous))


def test_a_table_by_trait_needs_each_level():
    with pytest.raises(InputError, match="female"):
        by_sex(norm={"value": {"by": "sex", "male": "Men"}})
    with pytest.raises(InputError, match="trait 'gender'"):
        by_sex(norm={"value": {"by": "gender", "male": "Men"}})


def test_a_long_table_is_read_by_where():
    table = NORMS.melt("Age", var_name="sex")
    lookup = {"file": table, "key": "age", "value": "value", "where": {"sex": "women"}}
    assert evaluate(paying("t(70)", lookups={"t": lookup})).draws["cost.Care"][0] == 0.65


@pytest.mark.slow
def test_excel_and_r_read_bands_and_conditions_alike(tmp_path):
    outside.exports_agree(evaluate(by_sex(years=8, continuous=True)), tmp_path, {"first": 53})


@pytest.mark.slow
def test_r_gives_no_number_for_a_row_that_has_none(tmp_path):
    from dxecon import export_run

    with pytest.warns(match="counting"):
        script, _ = export_run(evaluate(by_sex()), tmp_path / "model.R")
    done = outside.finished_in_r(script, {"first": 70})
    assert done.returncode or b",NA" in done.stdout


def test_and_or_and_not_are_pythons():
    for text in ("a and b or not c", "not (a or b) and c", "not a > 0 or b < 2 and c", "a and b"):
        for a, b, c in itertools.product([0, 1, 2.5], repeat=3):
            given = {"a": a, "b": b, "c": c}
            found = parse_formula(text).evaluate(lambda name, given=given: np.array([given[name]]))
            assert found == bool(eval(text, given))


def test_a_later_condition_may_be_undefined_and_a_column_may_be_called_or():
    assert parse_formula("x > 0 and log(x) > 1").evaluate(lambda name: np.array([-1.0])) == 0
    assert parse_formula("log(or) - 1").names == {"or"}


@pytest.mark.parametrize("text", ["a > 1 AND b", "a & b", "a || b", "AND(a, b)", "and(a, b)"])
def test_other_spellings_of_and_are_told_the_right_one(text):
    with pytest.raises(InputError, match="by and, or and not, in lower case"):
        parse_formula(text)


def test_nothing_is_suggested_when_nothing_is_near():
    assert nearest("perspective", ["positive", "preset"]) == ""
    assert nearest("postive", ["positive", "preset"]) == " Did you mean 'positive'?"


FAMILY = """\
prevalence: 0.1
tests: {{A: {{sensitivity: 1, specificity: 1}}}}
outcomes: {{diseased: {{treat: {{}}, discharge: {{}}}}, healthy: {{treat: {{}}, discharge: {{}}}}}}
strategies: {{"At {{price}}": {{for: {given}, rule: A, cost: price}}}}
"""


def costs(given, rows="price,kind,year\n10,old,2010\n20,new,2020\n30,New,2024\n,draft,2025\n"):
    files = {"model.yaml": FAMILY.format(given=given).encode(), "rows.csv": rows.encode()}
    return sorted(evaluate(load_model("model.yaml", files=files), draws=1).incremental().table.cost)


def test_a_family_takes_only_the_rows_that_pass():
    assert costs("{file: rows.csv, where: {kind: new}}") == [20, 30]
    assert costs("{file: rows.csv, where: {kind: [old, new], year: '<2024'}}") == [10, 20]
    assert costs("{price: [1, 2, 3, 4], where: price > 1 and price != 3}") == [2, 4]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("{file: rows.csv, where: {kinds: new}}", "no column 'kinds'. Did you mean 'kind'"),
        ("{file: rows.csv, where: {kind: nwe}}", "no row has kind 'nwe'"),
        ("{price: [1, 2], where: {price: 1}}", "write a condition"),
        ("{price: [1, 2], where: prise > 1}", "Did you mean 'price'"),
        ("{price: [1, 2], where: price > 5}", "makes 0 strategies"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        costs(given)


def test_a_decimal_comma_in_a_family_is_read_or_refused():
    for rows in ("price;n\n50,75;1\n60;2", "price\n50,75\n60", 'price,n\n"50,75",1\n60,2'):
        assert costs("rows.csv", rows) == approx([50.75, 60])
    with pytest.raises(InputError, match="3 cells under 2 headings"):
        costs("rows.csv", "n,price\n1,50,75\n2,60")


def test_two_ages_with_a_comma_are_never_one_age():
    def ages(*cells):
        place = Place(Origin("model"))
        raw = {"for": pd.DataFrame({"x": cells}), "with": {"p.ages": "x"}, "programme": "p"}
        found = members("{x}", parse_as(StrategySpec, raw, place), place)
        return [body["with"]["p.ages"] for _, body in found]

    assert ages("50,75", "50,60,70", "55") == ["50,75", "50,60,70", 55]
    assert ages("50 100", "52.5") == ["50 100", 52.5]
    with pytest.raises(InputError, match="'50,75', which could be one age or two"):
        ages("50,75", "60")
