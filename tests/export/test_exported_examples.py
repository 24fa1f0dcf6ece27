"""Each example and case study, recalculated by LibreOffice and by R."""

import pytest
from outside import exports_agree

from dxecon import evaluate, load_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")]

EXAMPLES = {
    "hba1c": {"prevalence": 0.2},
    "hiv": {"discount.costs": 0.02},
    "imaging": {"prevalence": 0.3},
    "repeat_fit": {"prevalence": 0.05},
    "triage": {"Marker.failure": 0.2, "states.cancer": 0.1},
}
CASE_STUDIES = {
    "brain_biopsy": {"prevalence": 0.2},
    "cdx2": {"hr_chemo": 0.7, "cancer.cycles": 200},
    "cutoff": {"prevalence": 0.2},
    "diabetes": {"hr_care": 0.6, "course.start_age": 61, "course.cycles": 30},
    "imaging": {"prevalence": 0.2},
    "markers": {"prevalence": 0.1, "Kinase.cost": 77},
    "repeat_fit": {"prevalence": 0.05},
    "sick_sicker": {"discount.qalys": 0},
    "starter": {"prevalence": 0.2},
}
# Their fits are slow, so the tests that make those fits export them too.
ELSEWHERE = {"imperfect_reference/model.yaml", "repeat_fit/latent_class.yaml"}
ELSEWHERE |= {"coeliac/model.yaml"}  # each of its parts is exported by the tests of that part
# LibreOffice takes minutes over their workbooks. Smaller programmes stand in.
ELSEWHERE |= {"screening/model.yaml", "stool_testing/model.yaml"}
ELSEWHERE |= {"companion/model.yaml"}  # and so do smaller partitions


def run_of(path):
    model = load_model(path)
    return evaluate(model, draws=3_000 if "studies:" in path.read_text("utf-8") else 200)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, shared, tmp_path):
    exports_agree(run_of(shared / "examples" / f"{name}.yaml"), tmp_path, EXAMPLES[name])


@pytest.mark.parametrize("name", CASE_STUDIES)
def test_case_study(name, case_studies, tmp_path):
    exports_agree(run_of(case_studies / name / "model.yaml"), tmp_path, CASE_STUDIES[name])


def test_no_case_study_is_left_out(case_studies):
    found = {path.relative_to(case_studies).as_posix() for path in case_studies.glob("*/*.yaml")}
    assert found == ELSEWHERE | {f"{name}/model.yaml" for name in CASE_STUDIES}
