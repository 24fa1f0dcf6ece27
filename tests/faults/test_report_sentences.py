"""What a report says of labels, evidence and studies is true of what was computed."""

import re

import pandas as pd
import pytest
from report_pages import prose_of, tables_of

from dxecon import evaluate, write_report
from dxecon.report.document import Document
from dxecon.report.sections.analyses.value_of_information import information
from dxecon.report.sections.evidence import evidence
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore:.*is rough")

UNSURE = {"sensitivity": "beta(8, 2)", "specificity": "beta(9, 1)", "cost": 300}
SURE = {"sensitivity": 0.8, "specificity": 0.9, "cost": 280}
# Columns for whoever edits the model file: text that is in it or goes into it, or a check's detail.
OF_THE_MODEL_FILE = ["Name", "As written", "Pathway", "Detail"]
STUDY = {"studies": {"Pilot": {"tests": ["A"], "sizes": [100, 1000]}}}
SUMMARY = {
    "logit_sensitivity": 1.5,
    "logit_specificity": 2.0,
    "sd_sensitivity": 0.8,
    "sd_specificity": 1.2,
    "correlation": -0.5,
}


def written(section, model):
    section(document := Document(""), evaluate(model))
    return document.html().decode(), document.files


@pytest.mark.parametrize(
    ("sections", "reason"),
    [
        ({"tests": {"A": SURE}}, "Nothing in these results is uncertain"),
        ({"tests": {"A": SURE}, "prevalence": "beta(2, 18)"}, "takes the accuracy of A as known"),
        ({"tests": {"A": UNSURE | {"cost": 5000}}}, "One strategy is best in every draw, so no"),
    ],
)
def test_a_study_that_is_worth_nothing_gets_a_reason_and_no_chart(simple, sections, reason):
    page, files = written(information, simple(research=STUDY, **sections))
    assert reason in page and re.search("EVSI (of any study )?is zero", page)
    assert "figures/evsi.png" not in files


def test_a_study_that_is_worth_something_gets_a_chart(simple):
    page, files = written(information, simple(research=STUDY, tests={"A": UNSURE}))
    assert "its EVSI reaches" in page and "figures/evsi.png" in files


@pytest.mark.parametrize(
    ("strategy", "used"),
    [("A", "summary point"), ({"rule": "A", "with": {"A.fpf": 0.05}}, "summary curve")],
)
def test_the_evidence_says_what_the_strategies_take_from_it(simple, strategy, used):
    model = simple(
        evidence={"review": make_evidence(summary=SUMMARY)},
        tests={"A": {"evidence": "review"}},
        strategies={"None": "discharge", "Test": strategy},
    )
    assert f"The model uses the {used}" in written(evidence, model)[0]


@pytest.mark.slow
def test_a_name_that_has_a_label_is_shown_only_beside_it(simple, tmp_path):
    model = simple(
        evidence={"review": make_evidence(summary=SUMMARY)},
        parameters={"q_code": {"value": "gamma(mean=0.2, se=0.08)", "label": "Gain from care"}},
        tests={
            "T1_code": {"evidence": "review", "cost": 200, "label": "Scan"},
            "T2_code": UNSURE | {"cost": 30, "label": "Blood test"},
        },
        strategies={"None": "discharge", "One": "T1_code", "Both": "T2_code and T1_code"},
        outcomes={
            "diseased": {"treat": {"qalys": "q_code"}, "discharge": {}},
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        sweeps={"Price": {"T1_code.cost": [20, 200, 400]}},
        research={"studies": {"Pilot": {"tests": ["T2_code"], "sizes": [100]}}},
    )
    write_report(evaluate(model), tmp_path)
    tables = tables_of(tmp_path)
    inputs = next(table for table in tables if table.csv == "tables/inputs.csv").cells
    assert inputs.set_index("Name").loc["T1_code.cost", "Label"] == "Scan: cost"
    for table in tables:
        cells = table.cells.drop(columns=OF_THE_MODEL_FILE, errors="ignore")
        assert "_code" not in cells.to_csv(), table.caption
    assert [line for line in prose_of(tmp_path).splitlines() if "_code" in line] == []
    for figure in (tmp_path / "figures").glob("*.svg"):
        assert "_code" not in figure.read_text("utf-8"), figure.name
    assert set(pd.read_csv(tmp_path / "tables" / "highest_prices.csv")["test"]) == {
        "T1_code",
        "T2_code",
    }
