"""Reading a table of studies, and what a mistake in one is told."""

import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from dxecon.errors import DxeconWarning, InputError
from dxecon.synthesis.data.studies import MAX_STUDIES, read_studies

HEADER = "study,tp,fp,fn,tn\n"
TWO_TESTS = (
    "study,test,setting,tp,fp,fn,tn\n"
    "Ames,CT,primary care,9,2,1,30\nAmes,MRI,primary care,8,1,2,31\n"
    "Bell,CT,hospital,20,5,4,50\nCole,CT,clinic,7,0,3,12\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "studies.csv"
        path.write_text(text, encoding="utf-8")
        return read_studies(path, **options)

    return read


def test_columns_are_read_by_name_and_a_year_joins_the_name(read):
    studies = read("TN;Year;FN;Author;FP;TP\n40;2019;3;Ames;2;12.0\n10;2020;1;Ames;10;5\n")
    assert studies.table.to_numpy().tolist() == [
        ["Ames 2019", 12, 2, 3, 40],
        ["Ames 2020", 5, 10, 1, 10],
    ]
    assert (studies.test, studies.notes) == ("", ())
    assert studies.fpf_range == approx((2 / 42, 0.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("12.5", "tp is '12.5', but a count is a whole number.* no continuity correction"),
        ("-1", "tp is '-1', but a count is a whole number, 0 or more"),
        ("", "tp is blank"),
        ("NR", "tp is 'NR'"),
        ("80%", "tp is '80%'.* number of people"),
        ("1e30", "tp is '1e30', over the limit"),
    ],
)
def test_a_bad_count_is_refused_with_its_place(read, text, message):
    with pytest.raises(InputError, match=rf"studies.csv, row 3 \(Bell\): {message}"):
        read(f"{HEADER}Ames,9,2,1,30\nBell,{text},5,4,50\n")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADER, {}, "no studies under the header"),
        ("study,tp,fp,fn\nA,1,2,3\n", {}, "no column 'tn'"),
        ("studdy,tp,fp,fn,tn\nA,1,2,3,4\n", {}, "Did you mean 'studdy'"),
        (HEADER + "A,0,0,0,0\n", {}, "all four counts are 0"),
        (HEADER + "A,0,1,0,4\nB,0,2,0,4\n", {}, "no diseased people"),
        (HEADER + "A,1,2,3,4\nB,1,2,3,5\nTotal,3,5,7,9\n", {}, "row 4: 'Total' .* totals"),
        (HEADER + "A,1,2,3,4\nAll studies (n=1),1,2,3,4\n", {}, "row 3: .* totals"),
        (HEADER + "A,1,2,3,4\nB,1,2,3,5\n,2,4,6,9\n", {}, "row 4: the study's name is blank"),
        (HEADER + "A,1,2,3,4\n", {"test": "CT"}, "no column `test`"),
        (HEADER + "A,1,2,3,4\n", {"exclude": ["A"]}, "0 studies are left"),
        (TWO_TESTS, {}, r"several tests \(CT and MRI\).* `--test`"),
        (TWO_TESTS, {"test": "MIR"}, "no test 'MIR'. Did you mean 'MRI'"),
        (TWO_TESTS, {"test": "CT", "exclude": ["Bel"]}, "Did you mean 'Bell'"),
        (TWO_TESTS, {"test": "CT", "where": {"seting": "clinic"}}, "Did you mean 'setting'"),
        (TWO_TESTS, {"test": "CT", "where": {"setting": "clinik"}}, "Did you mean 'clinic'"),
        (TWO_TESTS + "Dunn,,clinic,1,2,3,4\n", {"test": "CT"}, "row 6: the test is blank"),
        (
            "study,cutoff,tp,fp,fn,tn\nA,10,9,5,1,20\nA,20,7,2,3,23\n",
            {},
            r"rows 2 and 3: 'A' has several cut-offs \(10 and 20\).* `where`",
        ),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_the_limit_on_studies(read):
    with pytest.raises(InputError, match="2,001 studies .* 1 to 2,000"):
        read(HEADER + "".join(f"S{i},1,2,3,4\n" for i in range(MAX_STUDIES + 1)))


def test_choosing_rows(read):
    studies = read(TWO_TESTS, test="ct", exclude=["Bell"])
    assert (studies.test, studies.names, studies.excluded) == ("CT", ["Ames", "Cole"], ("Bell",))
    studies = read(TWO_TESTS, test="CT", where={"Setting": ["Hospital", "clinic"]})
    assert (studies.names, studies.excluded) == (["Bell", "Cole"], ("Ames",))


@pytest.mark.parametrize(
    ("separator", "sizes", "limit"),
    [
        (",", ("950", "1200"), "1,000"),
        (",", ("950", '"1,200"'), "1,000"),
        (",", ("950", "1200"), "1e3"),
        (",", ("6.1", "6.9"), "6,5"),
        (";", ("6,1", "6,9"), "6,125"),
        (";", ("6,1", "6,9"), "6.125"),
    ],
)
def test_a_limit_is_read_as_the_file_writes_numbers(read, separator, sizes, limit):
    text = "study,tp,fp,fn,tn,size\nA,1,2,3,4,{}\nB,4,3,2,1,{}\n".replace(",", separator)
    assert read(text.format(*sizes), where={"size": f">= {limit}"}).names == ["B"]


@pytest.mark.parametrize(
    ("separator", "doses", "value"),
    [
        (",", ("1", "1000"), "1,000"),
        (",", ("1", '"1,000"'), "1000"),
        (",", ('"1,000"', "1"), "1"),
        (",", ("1", "1 000"), "1e3"),
        (",", ("6.1", "6.5"), "6,5"),
        (";", ("1,0", "1.000"), "1000"),
        (";", ("1,0", "1.000"), "1.000"),
        (";", ("6,1", "6,125"), "6.125"),
        (";", ("1", "1,000"), "1,000"),  # nothing shows this file's decimal mark
        (";", ("1.000", "1"), "1"),
    ],
)
def test_a_value_is_matched_as_the_file_writes_numbers(read, separator, doses, value):
    text = "study,tp,fp,fn,tn,dose\nA,1,2,3,4,{}\nB,4,3,2,1,{}\n".replace(",", separator)
    assert read(text.format(*doses), where={"dose": value}).names == ["B"]
    assert read(text.format(*doses), where={"dose": f"!= {value}"}).names == ["A"]


def test_a_value_that_the_file_leaves_in_doubt_is_not_guessed(read):
    with pytest.raises(InputError, match=r"no row has dose '1,000'.* holds 1 and 1000"):
        read("study;tp;fp;fn;tn;dose\nA;1;2;3;4;1\nB;4;3;2;1;1000\n", where={"dose": "1,000"})


def test_cutoffs_of_one_and_a_thousand_are_not_one_cutoff(read):
    with pytest.raises(InputError, match="several cut-offs"):
        read('study,cutoff,tp,fp,fn,tn\nA,1,9,5,1,20\nA,"1,000",7,2,3,23\n')


def test_one_cutoff_a_study_is_fine_and_where_can_choose_it(read):
    text = "study,threshold,tp,fp,fn,tn\nA,10,9,5,1,20\nB,20.0,7,2,3,23\n"
    assert read(text).names == ["A", "B"]
    studies = read(text + "A,20,6,1,4,24\n", where={"threshold": 20})
    assert (studies.table["tp"].tolist(), studies.excluded) == ([7, 6], ())


def test_an_excluded_row_need_not_be_sound(read):
    assert read(HEADER + "A,1,2,3,4\nB,NR,,,\n", exclude=["B"]).names == ["A"]


def test_rows_of_one_name_are_two_studies(read):
    text = HEADER + "Site A 2020,9,2,1,30\nSite A 2020,8,1,2,31\n"
    with pytest.warns(DxeconWarning, match="rows 2 and 3: 'Site A 2020' .* separate studies"):
        assert read(text).names == ["Site A 2020 (row 2)", "Site A 2020 (row 3)"]
    one = read(text, exclude=["Site A 2020 (row 2)"])
    assert (one.table["tp"].tolist(), one.excluded) == ([8], ("Site A 2020 (row 2)",))


def test_identical_rows_count_once(read):
    with pytest.warns(DxeconWarning, match="rows 2 and 4: 'A' .* counted once"):
        assert read(HEADER + "A,9,2,1,30\nB,9,2,1,30\nA,9,2,1,30\n").names == ["A", "B"]


def test_totals_under_another_name_are_pointed_out(read):
    with pytest.warns(DxeconWarning, match="row 4: 'Gesamt' has counts that are the sums"):
        read(HEADER + "A,1,2,3,4\nB,1,2,3,5\nGesamt,2,4,6,9\n")


@pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")
def test_the_diabetes_review_has_38_studies(case_studies):
    studies = read_studies(case_studies / "diabetes" / "studies.csv", test="HbA1c")
    assert len(set(studies.names)) == 38


@pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")
def test_observed_limits_are_clopper_and_pearsons(read):
    observed = read(HEADER + "A,9,0,1,30\nB,0,4,5,6\nC,0,1,0,7\n").observed()
    for row, side, right, people in [
        (0, "sensitivity", 9, 10),
        (0, "specificity", 30, 30),
        (1, "sensitivity", 0, 5),
    ]:
        found = observed.loc[row, [side, f"{side}_lower", f"{side}_upper"]].tolist()
        assert found == approx([right / people, *stats.binomtest(right, people).proportion_ci()])
    assert observed.loc[2].filter(like="sensitivity").isna().all()


CELL = st.sampled_from(["0", "3", "12.0", "7", "1,5", "-2", "", "nan", "1e400", "x"])
ROW = st.tuples(st.sampled_from(["A", "B", "Total", "", "A (row 1)"]), CELL, CELL, CELL, CELL)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(ROW, max_size=3))
def test_any_table_is_read_soundly_or_refused(rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DxeconWarning)
        try:
            studies = read_studies(pd.DataFrame(rows, columns=HEADER.strip().split(",")))
        except InputError as error:
            assert str(error).startswith("the DataFrame")
        else:
            assert studies.table["study"].is_unique
            assert (studies.counts.total >= studies.counts.correct).all()
