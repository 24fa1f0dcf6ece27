"""Tables of many cut-offs as users type them. All the counts are made up or simulated."""

import warnings

import pandas as pd
import pytest
from pytest import approx

from dxecon.errors import DxeconWarning, InputError
from dxecon.synthesis import synthesize
from dxecon.synthesis.data.studies import read_studies

HEADER = "study,cutoff,tp,fp,fn,tn"
GOOD = [
    "Ash,10,40,30,10,70",
    "Ash,20,33,20,17,80",
    "Ash,30,30,10,20,90",
    "Birch,10,18,25,2,35",
    "Birch,25,12,9,8,51",
    "Cedar,15,25,22,5,58",
]
QUICK = {"model": "cutoffs", "method": "ml", "structure": "fixed", "cutoff": 20, "cache": False}


@pytest.fixture
def table(tmp_path):
    def write(*rows, header=HEADER):
        path = tmp_path / "marker.csv"
        path.write_text("\n".join([header, *rows]), encoding="utf-8")
        return path

    return write


def estimates(path, **options):
    with warnings.catch_warnings(action="ignore"):
        return synthesize(path, **QUICK | options).table["estimate"].to_dict()


def low_is_positive(row):
    study, cutoff, tp, fp, fn, tn = row.split(",")
    return ",".join([study, cutoff, fn, tn, tp, fp])


def test_a_name_links_rows_whatever_its_case_and_a_year_is_part_of_it(table):
    rows = ["Ash,2020,10,4,3,1,7", "ASH,2020,20.0,3,2,2,8", "Ash,2021,10,9,9,1,9"]
    path = table(*rows, header="Study,Year,Threshold,TP,FP,FN,TN")
    studies = read_studies(path, several_cutoffs=True)
    assert studies.names == ["Ash 2020", "Ash 2021"]
    assert studies.table["cutoff"].tolist() == [10, 20, 10]
    assert studies.details["rows"] == [2, 3, 4]


def test_rows_may_come_in_any_order(table):
    assert estimates(table(*GOOD[::-1])) == approx(estimates(table(*GOOD)), abs=1e-4)


def test_a_repeated_row_counts_once(table):
    with pytest.warns(DxeconWarning, match="rows 3 and 8: 'Ash' is repeated"):
        twice = synthesize(table(*GOOD, "Ash,20.0,33,20,17,80"), **QUICK)
    assert twice.table["estimate"].to_dict() == estimates(table(*GOOD))


def test_equal_counts_at_two_cutoffs_are_fine(table):
    assert 0.5 < estimates(table(*GOOD, "Ash,22,33,20,17,80"))["sensitivity@20"] < 0.8


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("Ash,20,34,20,16,80", "rows 3 and 8: 'Ash' has different counts for one cut-off"),
        ("Ash,15,43,20,7,80", "rows 2 and 8 (Ash): tp rises from 40 at the cut-off 10 to 43 at 15"),
        ("Ash,15,43,20,7,80", "puts -3 diseased people between them. Correct the counts"),
        ("Birch,40,5,11,15,49", "(Birch): fp rises from 9"),
        ("Elm,0,9,9,1,1", "row 8 (Elm): the cut-off is 0"),
        ("Elm,,9,9,1,1", "row 8 (Elm): the cut-off is blank"),
        ("Elm,>25,9,9,1,1", "row 8 (Elm): the cut-off is '>25'"),
    ],
)
def test_a_bad_row_is_refused_by_name(cli, table, row, words):
    status, out, errors = cli("synth", table(*GOOD, row), "--model", "cutoffs")
    assert (status, out) == (2, "")
    assert "marker.csv" in errors and words in " ".join(errors.split())


def test_the_wrong_side_is_refused_with_the_remedy(table):
    with pytest.raises(InputError, match="The counts of Birch .* `--positive below`"):
        synthesize(table(*map(low_is_positive, GOOD)), model="cutoffs")
    with pytest.raises(InputError, match="tn rises .* `--positive above`"):
        synthesize(table(*GOOD), model="cutoffs", positive="below")


def test_low_values_positive_is_the_same_marker_with_the_results_swapped(table):
    above = estimates(table(*GOOD))
    below = estimates(table(*map(low_is_positive, GOOD)), positive="below")
    for name in ("sensitivity@20", "specificity@20"):
        assert below[name] == approx(1 - above[name])
    assert below["log_likelihood"] == approx(above["log_likelihood"])


def test_a_total_that_changes_is_taken_from_the_lowest_cutoff(table):
    rows = ["Ash,20,33,20,19,80" if row == GOOD[1] else row for row in GOOD]
    with pytest.warns(DxeconWarning, match=r"row 3 \(Ash\): .* diseased .* is 52, but 50"):
        fit = synthesize(table(*rows), **QUICK)
    assert fit.table["estimate"].to_dict() == approx(estimates(table(*GOOD)))


def test_a_row_with_no_healthy_people_says_nothing_of_them(table):
    whole = estimates(table(*GOOD))
    for row in ("Ash,5,48,0,2,0", "Ash,15,36,0,14,0", "Elm,20,9,0,1,0"):
        found = estimates(table(*GOOD, row))
        assert found["specificity@20"] == approx(whole["specificity@20"], abs=1e-5)
        assert found["sensitivity@20"] != approx(whole["sensitivity@20"], abs=1e-4)


def test_single_cutoffs_alone_get_a_warning(table):
    with pytest.warns(DxeconWarning, match="no study reports two cut-offs"):
        synthesize(table(GOOD[0], GOOD[4], GOOD[5]), **QUICK)


def test_a_cutoff_outside_the_data_is_flagged(table):
    with pytest.warns(DxeconWarning, match="at 80 is extrapolated.* from 10 to 30"):
        synthesize(table(*GOOD), **QUICK | {"cutoff": [20, 80]})


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (GOOD[:5], {}, r"`full` needs at least 5 studies.* 2 \(Ash and Birch\).* `fixed`"),
        (GOOD, {"method": "ml"}, "`independent`, `common-scale` or `fixed`"),
        ([GOOD[0], GOOD[3]], {}, "has the cut-off 10, so there is no curve"),
        (GOOD[3:5], {"scale": "box-cox", "structure": "fixed"}, "three or more"),
        (GOOD, {"cutoff": "25 ppb"}, "'25 ppb' is not a number"),
        (GOOD, {"cutoff": 0}, "above 0"),
        (GOOD, {"positive": "high"}, "'above' or 'below'"),
        (GOOD, {"structure": "diagonal"}, "'restricted'"),
        (GOOD, {"priors": {"correlation": "uniform(0, 1)"}}, "need a joint prior"),
        (GOOD, {"priors": {"sd_location": "normal(0, 1)"}}, "cannot be negative"),
        (GOOD, {"priors": {"power": "normal(0, 1)"}}, "no prior named 'power'"),
    ],
)
def test_options_that_the_studies_cannot_bear(table, rows, options, words):
    with pytest.raises(InputError, match=words):
        synthesize(table(*rows), model="cutoffs", **options)


def test_a_table_without_cutoffs_or_with_too_many_is_refused(table):
    with pytest.raises(InputError, match="cutoff"):
        synthesize(table("Ash,4,3,1,7", header="study,tp,fp,fn,tn"), model="cutoffs")
    many = pd.DataFrame({"study": range(301), "cutoff": 5, "tp": 4, "fp": 3, "fn": 1, "tn": 7})
    with pytest.raises(InputError, match="301 studies .* at most 300"):
        synthesize(many, model="cutoffs")


def test_a_column_of_zeros_has_no_maximum(cli, table):
    path = table("Ash,10,50,30,0,70", "Ash,20,50,20,0,80")
    status, _, errors = cli("synth", path, "--model=cutoffs", "--method=ml", "--structure=fixed")
    assert status == 3 and "fn is 0 in every row" in errors
