"""Model files as people type and save them, and the mistakes that they make."""

import pytest
from pytest import approx

from dxecon import DxeconWarning, InputError, evaluate, load_model

MODEL = """\
format: 1
title: Café scan
parameters:
  c_scan: 40
prevalence: 0.1
tests:
  Scan: {sensitivity: 0.8, specificity: 0.9, cost: c_scan}
strategies:
  no: discharge
  Scan: Scan
outcomes:
  diseased: {treat: {qalys: 0.2}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
"""


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_editor_may_have_saved_it(tmp_path, encoding, ending):
    (tmp_path / "m.yaml").write_bytes(MODEL.replace("\n", ending).encode(encoding))
    run = evaluate(load_model(tmp_path / "m.yaml"), draws=1)
    assert (run.title, run.strategies) == ("Café scan", ("no", "Scan"))
    assert run.incremental().table["cost"].tolist() == approx([0, 40 + 0.9 * 0.1 * 500])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cost: c_scan", "cost: gamma(mean=60, se=10)", r'(?s)line 7.*"gamma\(mean=60, se=10\)"'),
        ("format: 1", "settings: {wtp: [20,000]}", r"(?s)line 1.*\[20000\]"),
        ("c_scan: 40", "c_scan: !!python/object/apply:os.getcwd []", "line 4.*tags"),
        ("c_scan: 40", "c_scan: &price 40", "line 4.*anchors"),
        ("c_scan: 40", "c_scan: 40\n  c_scan: 50", "line 5.*also given on line 4"),
        ("c_scan: 40", "c_scan: other\n  other: 2 * c_scan", "line 4.*c_scan -> other -> c_scan"),
        ("c_scan: 40", "c_scan: __import__('os').getcwd()", "line 4.*not a formula"),
        ("c_scan: 40", "c_scan: true", "line 4.*expected a number"),
        ("c_scan: 40", "c_scan: £40", "line 4.*currency sign"),
        ("c_scan: 40", "\tc_scan: 40", "line 4.*tabs"),
        ("cost: c_scan", "cost: c_scna", "line 7.*Did you mean 'c_scan'"),
        ("sensitivity:", "sensitvity:", "line 7.*Did you mean 'sensitivity'"),
        ("strategies:", "stratgies:", "line 8.*Did you mean 'strategies'"),
        ("Scan: Scan", "Scan: scan", "line 10.*Did you mean 'Scan'"),
        ("prevalence: 0.1", "prevalence: 10%", "line 5.*proportion"),
        ("prevalence: 0.1", "prevalence: normal(0.05, 0.05)", r"line 5.*in 1\d(\.\d)?% of draws"),
        ("{treat: {cost: 500}, ", "{", "line 13.*'treat' in the state 'healthy' is missing"),
        ("0.2}, discharge: {}", "0.2}, discharge: {}, refer: {}", "line 12.*unreachable"),
        ("format: 1", "format: 2", "line 1.*upgrade"),
        ("c_scan: 40", "c_scan: " + "[" * 70 + "]" * 70, "over 60 deep"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, said):
    (tmp_path / "m.yaml").write_text(MODEL.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=said) as raised:
        evaluate(load_model(tmp_path / "m.yaml"))
    assert "m.yaml" in str(raised.value)


@pytest.mark.parametrize("title", ["FIT ≥10", "€5 ≤10", "\u22120.01", "10µg/g"])
def test_symbols_beside_digits_are_not_garbled(tmp_path, title):
    (tmp_path / "m.yaml").write_text(MODEL.replace("Café scan", title), encoding="utf-8")
    assert load_model(tmp_path / "m.yaml").title == title


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cost: 500", "cost: 2.900", "read as 2.9. For thousands, write 2900"),
        ("format: 1", "settings: {wtp: 20.000}", "read as 20. For thousands"),
        ("no: discharge", "no: {action: discharge, with: {c_scan: 1}}", "changes nothing"),
    ],
)
def test_a_likely_slip_is_warned_of(tmp_path, old, new, said):
    (tmp_path / "m.yaml").write_text(MODEL.replace(old, new), encoding="utf-8")
    with pytest.warns(DxeconWarning, match=said):
        load_model(tmp_path / "m.yaml")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (r'title: "data\bnp.csv"', "line 1: a backslash here makes.*single quotation marks"),
        ("tests: {A: {repeat_of: ''}}", "unknown test ''"),
        ("scenarios: {S: {draws: 5, draws.x: 1}}", "expected a number"),
        ("parameters: {x: 1e308}", r"x is over 1e\+60"),
    ],
)
def test_mistakes_that_fuzzing_found(text, told):
    rest = "\nprevalence: 0.1\nstrategies: {All: treat}\n"
    rest += "outcomes: {diseased: {treat: {}}, healthy: {treat: {}}}"
    with pytest.raises(InputError, match=told):
        evaluate(load_model("m.yaml", files={"m.yaml": (text + rest).encode()}))
