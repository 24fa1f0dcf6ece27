"""Inputs kept in a sheet give what the same values give in the model file."""

import hashlib
import zipfile

import pandas as pd
import pytest
from openpyxl import Workbook

from dxecon import (
    DxeconWarning,
    InputError,
    evaluate,
    export_run,
    load_model,
    load_run,
    write_inputs,
    write_report,
)
from dxecon.report import compare_runs

MODEL = """\
inputs: {inputs}
settings: {{draws: 40}}
tests: {{A: {{specificity: 0.9}}}}
strategies: {{None: discharge, Test: A}}
outcomes:
  diseased: {{treat: {{cost: c_drug, qalys: gain * hr}}, discharge: {{}}}}
  healthy: {{treat: {{cost: c_drug}}, discharge: {{}}}}
"""
HEADER = "name,value,distribution,mean,se,median,lower,upper,label,source,confidential,public"
ROWS = [
    "Accuracy and people",
    "prevalence,10%",
    'A.sensitivity,"beta(80, 20)"',
    "A.cost,£40,fixed",
    'c_drug,"1,873.5",Gamma,,98.7,,,,Drug,Price list,yes,1000',
    "gain,,normal,0.2,0.01",
    "hr,,log-normal,,,1.5,1,2.25",
]
IN_THE_FILE = {
    "prevalence": 0.1,
    "parameters": {
        "c_drug": "gamma(mean=1873.5, se=98.7)",
        "gain": "normal(0.2, 0.01)",
        "hr": "lognormal(median=1.5, lower=1, upper=2.25)",
    },
    "tests": {"A": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": 40}},
    "outcomes": {
        "diseased": {"treat": {"cost": "c_drug", "qalys": "gain * hr"}, "discharge": {}},
        "healthy": {"treat": {"cost": "c_drug"}, "discharge": {}},
    },
    "settings": {"draws": 40},
}
SHEET = "\n".join([HEADER, *ROWS, ""])


def uploaded(sheet=SHEET, model=MODEL):
    files = {"model.yaml": model.format(inputs="inputs.csv"), "inputs.csv": sheet}
    return load_model("model.yaml", files={name: text.encode() for name, text in files.items()})


def same_draws(one, other):
    pd.testing.assert_frame_equal(
        evaluate(one).draws, evaluate(other).draws, check_like=True, check_exact=True
    )


def test_a_sheet_gives_the_draws_of_the_model_file_and_the_closed_form(simple):
    same_draws(model := uploaded(), simple(**IN_THE_FILE))
    draws = evaluate(model).draws
    treated = 0.1 * draws["A.sensitivity"] + 0.9 * 0.1
    assert draws["cost.Test"].to_numpy() == pytest.approx(40 + treated * draws["c_drug"])
    drug = model.structure.graph.values["c_drug"]
    assert (drug.label, drug.source, drug.confidential) == ("Drug", "Price list", True)


def test_every_sheet_of_a_workbook_is_read_and_other_files_with_it(simple, tmp_path):
    book = Workbook()
    book.active.append(["About this model"])
    for title, rows in {
        "Costs": [["Costs"], [], ["Parameter", "Base case", "Dist", "Std. error", "Notes"]],
        "Effects": [["name", "distribution", "mean", "sd", "median", "lower", "upper"]],
    }.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book["Costs"].append(["c_drug", 1873.5, "gamma", 98.7, 2024])
    book["Effects"].append(["gain", "normal", 0.2, 0.01])
    book["Effects"].append(["hr", "lognormal", None, None, 1.5, 1, 2.25])
    book.save(tmp_path / "in.xlsx")
    (tmp_path / "more.csv").write_text(
        "name;value;distribution;alpha;beta\nprevalence;0,1\nA.cost;40\nA.sensitivity;0,8;beta;80;20"
    )
    (path := tmp_path / "model.yaml").write_text(MODEL.format(inputs="[in.xlsx, more.csv]"))
    same_draws(load_model(path), simple(**IN_THE_FILE))
    book["Effects"]["D2"] = "#REF!"
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(InputError, match=r"in.xlsx#Effects, cell D2: the sd is '#REF!'"):
        load_model(path)


def test_a_data_frame_stands_for_a_sheet(simple):
    frame = pd.DataFrame({"name": ["price", "A.cost"], "value": [21, "2 * price"]})
    model = simple(tests={"A": {"sensitivity": 0.8, "specificity": 1}}, inputs=frame)
    assert evaluate(model).draws["cost.Test"].to_numpy() == pytest.approx(42)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("98.7", "-1", r"cells B6, C6 and E6 \(parameters.c_drug.value\).*not a distribution"),
        ("98.7", "", "cells B6 and C6: these do not define a gamma"),
        ("Gamma", "gama", "cell C6: unknown distribution 'gama'. Did you mean 'gamma'"),
        ("Gamma", "", "cells B6 and E6: no distribution is named to take the se"),
        ("98.7,,,", "98.7,,1,2", "`lower` is 1, which does not follow"),
        ("gain,,", "gain,0.3,", "`value` is 0.3, which does not follow"),
        ("hr,,log-normal,,,1.5", "hr,1.5,log-normal,,,", "could be its mean or its median"),
        ("yes", "perhaps", "cell K6: write yes or no"),
        ("confidential", "Confidental?", "column K, 'Confidental.', is not one that dxecon reads"),
        ("distribution", "PSA family", "Did you mean 'distribution'"),
        ("gain,,normal,0.2,0.01", "gain", "cell B7: gain has no value"),
        ("gain,,normal,0.2,0.01", "gain,c_dreg", "cell B7 .*Did you mean 'c_drug'"),
        ("gain,,normal,0.2,0.01", "gain,03/06/2024", "cell B7: the value is .*a date"),
        ("hr,", "gain,", "cell A8: gain is also in inputs.csv, cell A7"),
        ("hr,", ",", "cell A8: the name is blank"),
        ("A.cost", "Unit cost", "cell A5 .*cannot name a parameter"),
        ("A.cost", "B.cost", "cell A5: 'B.cost' names no value"),
        ("A.cost", "A.cots", "cells A5, B5 and C5 .*Did you mean 'cost'"),
        ("A.cost", "A.specificity", "B5 and C5: A.specificity is 40 here, but 0.9 at .*line 3"),
        ("10%", "10", r"B3 \(prevalence\).*outside 0 to 1.*\(inputs.csv, cells A3 and B3\)"),
        ("name,", "what,", "there is no column 'name'"),
    ],
)
def test_a_mistake_is_told_with_its_cell(old, new, message):
    with pytest.raises(InputError, match=message):
        evaluate(uploaded(SHEET.replace(old, new, 1)))


def test_numbers_that_are_not_read_bring_a_warning():
    with pytest.warns(DxeconWarning, match="column C, 'spread', is not read"):
        sheet = "name,value,spread\nprevalence,0.1\nA.sensitivity,0.8,0.1\nc_drug,1\ngain,1\nhr,1"
        uploaded(sheet)


AWKWARD = {
    "prevalence": {"value": "beta(mean=0.1, se=0.01)", "label": "=Share, “ill”", "source": "2019"},
    "traits": {"kind": {"slow": 0.1 + 0.2, "fast": "rest"}},
    "parameters": {
        "stage": {"dirichlet": {"early": 30, "late": "3 * 4"}, "label": "Stage"},
        "harm": {"by": "kind", "slow": "-0.001 * stage.late", "fast": "normal(-0.01, 0.001)"},
        "price": {"value": "gamma(se=5, mean=50)", "confidential": True, "public": 45},
        "pair": {
            "multinormal": {"mean": {"a": 1, "b": 2}, "covariance": [[1, 0.5], [0.5, 2]]},
        },
        "loss": "-pair.a / 1000",
    },
    "tests": {"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": {"kit": "price", "lab": 2}}},
    "outcomes": {
        "diseased": {"treat": {"qalys": "harm + loss"}, "discharge": {}},
        "healthy": {"treat": {}, "discharge": {}},
    },
}


@pytest.mark.parametrize("name", ["inputs.xlsx", "inputs.csv"])
def test_written_inputs_read_back_to_the_same_draws(simple, tmp_path, name):
    with pytest.warns(DxeconWarning, match="holds confidential values"):
        path = write_inputs(model := simple(**AWKWARD), tmp_path / name)
    actions = {state: {"treat": {}, "discharge": {}} for state in ("diseased", "healthy")}
    emptied = simple(prevalence=None, tests={"A": {}}, outcomes=actions, inputs=path)
    for again in (emptied, simple(**AWKWARD, inputs=path)):
        same_draws(again, model)
        assert (
            evaluate(again)
            .inputs()
            .table.set_index("name")
            .sort_index()[["label", "source"]]
            .equals(
                evaluate(model).inputs().table.set_index("name").sort_index()[["label", "source"]]
            )
        )
        price = again.structure.graph.values["price"]
        assert price.confidential and price.public == 45


def test_the_command_never_overwrites_a_sheet_that_is_in_use(cli, case_studies, tmp_path):
    model, out = case_studies / "sick_sicker" / "model.yaml", tmp_path / "inputs.csv"
    assert cli("inputs", model, "--out", out)[0] == 0
    out.write_text(out.read_text(encoding="utf-8-sig") + "mine,1\n", encoding="utf-8")
    assert cli("inputs", model, "--out", out)[0] == 2 and "mine" in out.read_text(encoding="utf-8")
    assert "ends in .xlsx or .csv" in cli("inputs", model, "--out", tmp_path / "in.txt")[2]
    with pytest.raises(InputError, match="prevalence has been replaced"):
        write_inputs(uploaded().replace({"prevalence": 0.2}), tmp_path / "other.csv")


@pytest.mark.slow
def test_saved_runs_are_compared_input_by_input(tmp_path):
    for name, sheet in {"old": SHEET, "new": SHEET.replace("£40", "55")}.items():
        write_report(evaluate(uploaded(sheet)), tmp_path / name, only="run")
    old, new = load_run(tmp_path / "old"), load_run(tmp_path / "new")
    changes = compare_runs(old, new).details["changes"]
    assert changes[["input", "first", "second"]].to_numpy().tolist() == [["A.cost", "40", "55"]]
    assert (
        new.model.structure.graph.values["A.cost"].place.cell == "inputs.csv, cells A5, B5 and C5"
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:With 40 draws")
@pytest.mark.parametrize("name", ["copy.xlsx", "copy.docx", "copy.R"])
def test_a_redacted_copy_holds_neither_a_secret_nor_the_sheets_checksum(tmp_path, name):
    write_report(evaluate(uploaded()), tmp_path / "run", only="run")
    path, *_ = export_run(tmp_path / "run", tmp_path / name, redact=True)
    raw = path.read_bytes()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as parts:
            raw = b"".join(parts.read(own) for own in parts.namelist() if own.endswith(".xml"))
    checksum = hashlib.sha256(SHEET.encode()).hexdigest()[:8]
    assert b"1000" in raw or b"1,000" in raw
    for secret in (">1873.5<", "=1873.5", "1,873.5", "se=98.7", "Price list", checksum):
        assert secret.encode() not in raw
