"""The JSON Schema accepts what the reader accepts, and refuses the slips that it refuses."""

import json
import re
import shutil
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from dxecon import InputError, evaluate, load_model
from dxecon.cli.new import SCHEMA

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

ROOT = Path(__file__).parents[2]
MODELS = sorted(ROOT.glob("case_studies/*/*.yaml"))
WHOLE = json.loads(SCHEMA.read_text("utf-8"))


def parsed(text):
    return json.loads(json.dumps(YAML(typ="safe").load(text)))


def complaints(text, schema=WHOLE):
    return [error.message for error in Draft7Validator(schema).iter_errors(parsed(text))]


def test_it_is_what_the_readers_give_today(tool):
    Draft7Validator.check_schema(WHOLE)
    assert tool("schema").build() == WHOLE, "Run `python tools/schema.py`."


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_accepts_each_case_study(path):
    assert complaints(path.read_text("utf-8")) == []


def test_it_accepts_the_reference_examples(shared):
    found = {p.name: complaints(p.read_text("utf-8")) for p in shared.glob("examples/*.yaml")}
    assert found and not any(found.values()), found


def test_it_accepts_every_fragment_in_the_manual():
    pages = [page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md")]
    blocks = [block for page in pages for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", page)]
    assert len(blocks) > 15
    for block in blocks:
        assert complaints(block, WHOLE | {"required": []}) == [], block


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("strategies:", "stratgies:"),
        ("format: 1", "format: 2"),
        ("draws: 10000", "draws: 10,000"),
        ("draws: 10000", "draws: 0"),
        ("seed: 1", "seed: 1.5"),
        ("seed: 1", "discount: {costs: 3.5}"),
        ("seed: 1", "discount: 0.035"),
        ("wtp: [20000, 30000]", "threshold: 20000"),
        ("wtp: [20000, 30000]", "wtp: £20000"),
        ("prevalence: beta(mean=0.1, se=0.015)", "prevalence: 10%"),
        ("cost: 45", "cost: £45"),
        ("cost: 45", "price: 45"),
        ("cost: 45", "cost: true"),
        ("cost: 45", "cost:"),
        ("cost: 45", "fpf: 10"),
        ("evidence: review ", "specificity: 0.9\n    sensitivity: 85 "),
        ("# target: predictive", "target: prediction"),
        ("# target: predictive", "model: hsroc"),
        ("# target: predictive", "method: reml"),
        ("# target: predictive", "fit: fit.nc"),
        ("# target: predictive", "model: bivariate\n    link: probit"),
        ("Test everyone: NewTest", "Test everyone: {rule: NewTest, parallel: yes}"),
        ("Test everyone: NewTest", "Test everyone: {rule: NewTest, postive: treat}"),
        ("Test everyone: NewTest", "Test everyone: {chance: 0.9, then: NewTest}"),
        ("Test everyone: NewTest", "Test everyone: [NewTest]"),
        ("treat: {cost: c_work_up}", "treat: {costs: c_work_up}"),
        ("treat: {cost: c_work_up}", "treat:"),
        ("Test everyone: NewTest", "Test everyone: {test: NewTest, cots: 3}"),
        ("cost: 45", "cost: {by: state, diseased: [45], healthy: 45}"),
        ("cost: 45", "cost: {kit: {value: 45, lable: Kit}}"),
        ("source: Illustrative", "reference: Illustrative"),
    ],
)
def test_a_slip_is_refused_by_both(old, new, tmp_path):
    folder = shutil.copytree(ROOT / "case_studies" / "starter", tmp_path / "starter")
    text = (folder / "model.yaml").read_text("utf-8")
    assert old in text
    (folder / "model.yaml").write_text(text.replace(old, new), "utf-8")
    assert complaints(text.replace(old, new))
    with pytest.raises(InputError):
        evaluate(load_model(folder / "model.yaml").replace({"review.method": "ml"}), draws=2)


def test_the_manual_names_every_key():
    pages = [*ROOT.glob("docs/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages if page.name != "command-line.md")
    code = " ".join(re.findall(r"(?s)```yaml.*?```|(?<!`)`[^`\n]+`", text)).replace("-", "_")
    named = set(re.findall(r"\w+", code)) | set(re.findall(r"(?<=__)\w+", code))
    parts = [WHOLE, *WHOLE["definitions"].values()]
    assert {key for part in parts for key in part.get("properties", ())} - named == set()
