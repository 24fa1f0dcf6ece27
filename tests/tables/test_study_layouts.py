"""The layouts of study tables, their ratings, and choosing among their rows."""

import warnings

import pytest

from dxecon import DxeconWarning, InputError, evaluate, load_fit, plot, synthesize
from dxecon.synthesis import make_evidence
from dxecon.synthesis.data.patterns import read_patterns
from dxecon.synthesis.data.studies import read_studies

RATED = """author,year,TP,FN,FP,TN,rob_PS,Applicability: index test,age
Ames,2001,9,1,2,30,1,Low risk,>30
Bell,2009,20,4,5,50,2,high,any
Cole,2015,7,3,9,12,3,,any
Dunn,2020,31,12,4,70,1,?,>30
"""


@pytest.fixture
def rows(save):
    return lambda text, **options: read_studies(save(text), **options).table.to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "Study ID,True positives,False Positives (FP),false_negative,TN (n),TP (%)\nA,9,2,1,30,90",
        "studlab,n_TP,F.P.,FalseNeg,true-negatives\nA,9,2,1,30",
        '"",TP,FP,FN,TN\nA,9,2,1,30',
        "study,tp,fp,Diseased,Non-diseased\nA,9,2,10,32",
        "study,tp,tn,n1,n0\nA,9,30,10,32",
        "study,fn,tn,cases,N\nA,1,30,10,42",
        "study,tp,fp,fn,total\nA,9,2,1,42",
    ],
)
def test_usual_spellings_and_totals(rows, text):
    assert rows(text) == [["A", 9, 2, 1, 30]]


def test_columns_says_which_is_which(rows):
    text = "A title with more words, than, the, header, has, by, far\n"
    text += "ref,a,b,fn,tn,test\nA,9,2,30,1,x\n"
    names = {"study": "ref", "tp": "a", "fp": "B", "tn": "fn", "fn": "tn", "test": "none"}
    assert rows(text + "B,5,6,8,7,y\n", columns=names) == [["A", 9, 2, 1, 30], ["B", 5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("study,tp,fp,n1,n2\nA,9,2,10,32", "no column 'fn'.*`--column fn=HEADING`"),
        (
            "study,tp,fp,diseased,healthy\nA,11,2,10,32",
            r"tp is 11, but diseased \('diseased'\) is 10",
        ),
        ("study,tp,fp,diseased,healthy,n\nA,9,2,10,32,40", "healthy is 42, but total"),
        ("study,true pos,TP (n),fp,fn,tn\nA,9,9,2,1,30", "columns 2 .* and 3 .* the same thing"),
        ("study,tp1,fp1,fn1,tn1,tp2,fp2,fn2\nA,1,2,3,4,5,6,7", "'tn1', but none like it for '2'"),
        ("study,tp1,fp1,fn1,tn1,tp2,fp2,fn2,tn2\nA,1,2,3,4,5,,7,8", "fp is blank"),
    ],
)
def test_a_layout_in_doubt_is_refused(rows, text, said):
    with pytest.raises(InputError, match=said):
        rows(text, several_tests=True)


def test_a_total_that_the_cells_do_not_make_is_pointed_out(rows):
    with pytest.warns(DxeconWarning, match=r"tp \+ fn is 11, but 'cases' is 10"):
        rows("study,tp,fn,fp,tn,cases\nA,9,2,1,30,10")


def test_tests_side_by_side(rows, book):
    expected = [["A", "CT", 1, 2, 4, 3], ["A", "MRI", 5, 6, 8, 7], ["B", "CT", 9, 9, 9, 9]]
    numbered = "studyid,test1,test2,tp1,fp1,tn1,fn1,tp2,fp2,tn2,fn2\nA,CT,MRI,1,2,3,4,5,6,7,8\n"
    assert rows(numbered + "B,CT,MRI,9,9,9,9,NA,NA,NA,NA", several_tests=True) == expected
    named = "study,tp_CT,fp_CT,tn_CT,fn_CT,MRI TP,MRI FP,MRI TN,MRI FN\nA,1,2,3,4,5,6,7,8\n"
    assert rows(named + "B,9,9,9,9", several_tests=True) == expected
    sheet = [["Study", "CT", None, None, None, "MRI"], [None, *["TP", "FP", "TN", "FN"] * 2]]
    sheet += [["A", *range(1, 9)], ["B", 9, 9, 9, 9]]
    path = book({"Data": sheet}, ["A1:A2", "B1:E1", "F1:I1"])
    assert read_studies(path, several_tests=True).table.to_numpy().tolist() == expected


def test_cutoffs_side_by_side(rows):
    text = "ID,Test,C_001,C_002,fp_001,fp_002,tp_001,tp_002,N1,N2,T\n"
    text += "A,one analyser,4,10,30,20,9,8,100,10,2\nB,another,10,NA,7,NA,4,NA,50,6,1\n"
    expected = [["A", 4, 9, 30, 1, 70], ["A", 10, 8, 20, 2, 80], ["B", 10, 4, 7, 2, 43]]
    assert rows(text, several_cutoffs=True) == expected
    assert rows(text, where={"cutoff": 10, "Test": "another"}) == [["B", 4, 7, 2, 43]]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"rob_PS": "low"}, "AD"),
        ({"rob_PS": [1, "unclear"]}, "ACD"),
        ({"rob_PS": "!= high"}, "ACD"),
        ({"year": [">= 2009", "<2020"]}, "BC"),
        ({"age": ">30"}, "AD"),
    ],
)
def test_filters(save, where, kept):
    studies = read_studies(save(RATED), where=where)
    assert "".join(name[0] for name in studies.names) == kept
    assert sorted(name[0] for name in (*studies.names, *studies.excluded)) == list("ABCD")


def test_an_error_in_a_column_is_no_reason_to_leave_a_study_out(save):
    path = save(RATED.replace("high,any", "high,#N/A"))
    for options in ({"where": {"age": "any"}}, {"covariates": ["age"]}):
        with pytest.raises(InputError, match="row 3: age is '#N/A'"):
            read_studies(path, **options)


def test_the_command_line_maps_filters_and_lists_what_it_left_out(cli, save):
    path = save(RATED.replace("TP", "Hits"))
    filters = ["--where", "year>2001", "--where", "rob_PS!=unclear"]
    status, out, _ = cli("synth", path, "--method", "ml", "--column", "tp=Hits", *filters)
    assert status == 0
    assert "2 studies" in out and "Left out: Ames 2001 and Cole 2015." in out


def test_a_scenario_lists_what_it_leaves_out(simple, save):
    model = simple(
        evidence={"e": make_evidence(studies=save(RATED), method="ml")},
        tests={"A": {"evidence": "e"}},
        scenarios={"Recent": {"e.where": {"year": "> 2001"}}},
    )
    with warnings.catch_warnings(action="ignore"):
        assert "In “Recent”, e leaves out Ames 2001." in evaluate(model).scenarios().notes


def test_patterns_list_what_a_filter_leaves_out(save):
    path = save("site,year,a,b,people\nX,2001,1,0,3\nY,2010,1,1,4\nY,2010,0,1,5\n")
    read = read_patterns(
        path, columns={"study": "site", "count": "people"}, where={"year": ">2005"}
    )
    assert (read.names, read.excluded, read.table["count"].sum()) == (["Y 2010"], ("X 2001",), 9)


def test_ratings_reach_the_forest_plot_of_a_saved_fit(save, tmp_path):
    synthesize(save(RATED), method="ml", draws=10).save(tmp_path / "fit.nc")
    texts = plot(load_fit(tmp_path / "fit.nc"), "forest").texts
    marks = sorted(
        (*t.get_position(), t.get_text()) for t in texts if t.get_text() in {*"+\u2212?"}
    )
    assert "".join(sign for *_, sign in marks) == "+\u2212?+" + "+\u2212?"
    assert [round(row) for _, row, _ in marks] == [0, 1, 2, 3, 0, 1, 3]


def test_ratings_in_another_coding_are_not_shown(save):
    with pytest.warns(DxeconWarning, match="rob_PS is '0'.*No ratings are shown"):
        assert read_studies(save(RATED.replace(",3,,", ",0,,"))).ratings.empty
