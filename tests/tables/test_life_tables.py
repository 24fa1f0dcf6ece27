"""Life tables by sex or mixed. The figures here are made up."""

import math

import numpy as np
import pytest
from pytest import approx

from dxecon import InputError

AGES, MEN, WOMEN = [60, 61, 62, 63], [0.2, 0.3, 0.5, 1], [0.1, 0.1, 0.2, 0.6]
FIGURES = list(zip(AGES, MEN, WOMEN, strict=True))
WIDE = "age,male qx,qx_female\n" + "".join(f"{a},{m},{w}\n" for a, m, w in FIGURES)
SHEET = [
    ["National life tables, both sexes"],
    ["Males", None, None, None, "Females"],
    ["age", "mx", "qx", None, "age", "mx", "qx"],
    *([a, 2 * m, m, None, a, 2 * w, w] for a, m, w in FIGURES),
]


@pytest.mark.parametrize(
    "text",
    [
        WIDE.replace("63,", "63+,"),
        WIDE.replace(",", ";").replace(".", ","),
        "Age,Males,,Females,\nx,qx,lx,qx,lx\n"
        + "".join(f"{a},{m},9,{w},9\n" for a, m, w in FIGURES),
        "Sex,Age,qx\n" + "".join(f"F,{a},{w}\nM,{a},{m}\n" for a, m, w in FIGURES[::-1]),
    ],
)
def test_layouts(lookup, save, text):
    for sex, expected in (("male", MEN), ("Females", WOMEN)):
        assert lookup(life_table=save(text), sex=sex)[0] == dict(zip(AGES, expected, strict=True))


def test_a_workbook_with_a_sheet_for_each_period(lookup, book):
    path = book({"Notes": [["age is exact"]], "2017-2019": SHEET, "2016-2018": SHEET[:-1]})
    dying, text = lookup(life_table=path, period="2016 to 2018", sex="female")
    assert list(dying.values()) == WOMEN[:-1] and text.endswith("#2016-2018: females")
    dying, text = lookup(life_table=f"{path}#2017-2019", sex="male", holds="rates")
    assert dying[61] == approx(1 - math.exp(-0.6)) and "1 - exp(-rate)" in text
    with pytest.raises(InputError, match="no sheet '2017-2018'"):
        lookup(life_table=path, period="2017-2018", sex="male")
    with pytest.raises(InputError, match="Give it as `life_table`"):
        lookup(file=f"{path}#2017-2019", key="age", value="qx")


@pytest.mark.parametrize(
    ("sex", "share", "start"),
    [("mixed", 0.5, 0), ({"male": 0.3, "at_age": 61}, 0.3, 1), ({"male": 1, "at_age": 60}, 1, 0)],
)
def test_a_mix_has_the_survivors_of_its_men_and_women(lookup, save, sex, share, start):
    def alive(dying):
        return np.cumprod(1 - np.array(dying[start:]))

    dying, text = lookup(life_table=save(WIDE), sex=sex)
    assert alive([*dying.values()]) == approx(share * alive(MEN) + (1 - share) * alive(WOMEN))
    assert "weighted by their survivors" in text


def test_a_scenario_can_change_the_sex(simple, save):
    model = simple(lookups={"q": {"life_table": save(WIDE), "sex": "male"}})
    node = model.replace({"q.sex": "female"}).structure.graph.values["q()"].definition
    assert node.columns["qx"].ravel().tolist() == WOMEN


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (WIDE, {}, "a table for each sex"),
        (WIDE, {"sex": "mael"}, "Did you mean 'male'"),
        (WIDE, {"sex": {"male": 0.5, "at_age": 20}}, "ages run from 60 to 63"),
        (WIDE, {"sex": "male", "holds": "rates"}, "holds probabilities, not rates"),
        (WIDE, {"sex": "male", "period": 2015}, "holds the period '2015'"),
        ("age,qx\n0,0.1\n", {"sex": "female"}, "does not say which sex"),
        ("age,male,female\n0,0.1,0.1\n", {"sex": "male"}, "no heading says whether"),
        ("age,qx\n0,0.1\n5,0.2\n", {}, "row 3: age 5 follows 0"),
        ("age,qx\n0,4.3\n", {}, "not per 1,000"),
        ("year,age,qx\n2014,0,0.1\n2015,0,0.2\n", {}, "year is 2014 and 2015. Choose one"),
        ("age,qx,qx\n0,0.1,0.2\n", {"sex": "male"}, "write Males and Females in the row above"),
    ],
)
def test_doubt_is_refused(lookup, save, text, options, said):
    with pytest.raises(InputError, match=said):
        lookup(life_table=save(text), **options)
