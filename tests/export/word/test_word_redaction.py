"""Confidential values in the Word report: marked, or gone with all that rests on them."""

import docx
import pandas as pd
import pytest
from docx.enum.text import WD_COLOR_INDEX

from dxecon import InputError, evaluate, load_model
from dxecon.export import redaction
from dxecon.export.word import outline
from dxecon.export.word.draft import Draft
from dxecon.export.word.marking import mark
from dxecon.report import write
from dxecon.report.document import Confidential, Document
from dxecon.report.sections.analyses import sensitivity
from dxecon.report.sections.base_case import model
from dxecon.spec.sections.presets import PRESETS
from dxecon.synthesis.evidence import entries

pytestmark = pytest.mark.filterwarnings("ignore:With .* draws")

MASK = "[redacted]"


def secret(value, **more):
    return {"value": value, "confidential": True, "source": f"Quoted at {value}", **more}


def lookup(value):
    table = pd.DataFrame({"year": [0, 9], "c": [value, value]})
    return {"file": table, "key": "year", "value": "c", "confidential": True}


def scan(**more):
    return {"strategies.Scan all": {"rule": "Scan", **more}}


# Each gives the model's changes for a number between 0 and 1.
SECRETS = {
    "price": lambda x: {"tests.Scan.cost": secret(round(2_000 * x, 2))},
    "distribution": lambda x: {"parameters.price": secret(f"gamma(mean={900 * x}, se=5)")},
    "utility": lambda x: {"markov.life.states.ill.utility": secret(x)},
    "transition": lambda x: {"parameters.p_die": secret(x)},
    "horizon": lambda x: {"markov.life.cycles": secret(round(10 * x))},
    "accuracy": lambda x: {"tests.Scan.sensitivity": secret(x)},
    "prevalence": lambda x: {"prevalence": secret(x)},
    "lookup": lambda x: {"lookups.tariff": lookup(9_000 * x)},
    "life table": lambda x: {
        "lookups.tariff": {
            "life_table": pd.DataFrame({"age": range(5), "qx": x}),
            "confidential": True,
        }
    },
    "with": lambda x: scan(**{"with": {"price": secret(900 * x)}}),
    "with of a secret": lambda x: {"parameters.price": secret(1)} | scan(**{"with": {"price": x}}),
    "replacements of another name": lambda x: {
        "parameters.price": secret(1),
        "tests.Scan.cost": "price",
        "scenarios": {f"At {x}": {"Scan.cost": x}},
        "subgroups": {"All": {"share": 1, "Scan.cost": x}},
        **scan(**{"with": {"Scan.cost": x}}),
    },
    "scenario": lambda x: {"scenarios": {f"At {x}": {"price": secret(x)}, "Rare": {"p_die": 0.9}}},
    "subgroup": lambda x: {"subgroups": {"All": {"share": 1, "prevalence": secret(x)}}},
    "sweep": lambda x: {"parameters.price": secret(1), "sweeps": {"Price": {"price": [0, x]}}},
    "family": lambda x: {
        "parameters.price": secret(1),
        "strategies.At {p}": {"for": {"p": [x, 2 * x]}, "rule": "Scan", "with": {"price": "p"}},
    },
    "joint": lambda x: {
        "parameters.fit": {
            "multinormal": {"mean": {"a": x, "b": 1}, "sd": {"a": 1, "b": 1}, "correlation": 0},
            "confidential": True,
        },
        "tests.Scan.cost": "fit.a + fit.b",
    },
    "share of a whole": lambda x: {
        "tests.Blood": {
            "results": {
                "diseased": {"positive": secret(x), "negative": 1 - x},
                "healthy": {"positive": 0.1, "negative": "rest"},
            }
        }
    },
}
QUICK = ("price",)


def tables(file):
    """Each table as a DataFrame of its text, by its caption."""
    found, caption = {}, ""
    for item in docx.Document(file).iter_inner_content():
        if isinstance(item, docx.table.Table):
            head, *rows = ([cell.text for cell in row.cells] for row in item.rows)
            found.setdefault(caption, pd.DataFrame(rows, columns=head).set_index(head[0]))
        else:
            caption = item.text.partition(". ")[2]
    return found


def table(found, start):
    return next(own for caption, own in found.items() if caption.startswith(start))


@pytest.fixture(scope="module")
def plain(file):
    return tables(file)


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
@pytest.mark.parametrize(
    "kind", [k if k in QUICK else pytest.param(k, marks=pytest.mark.slow) for k in SECRETS]
)
def test_runs_that_differ_only_in_a_secret_give_one_redacted_file(kind, run_of, word, unzipped):
    runs = [run_of(SECRETS[kind](x)) for x in (0.1234, 0.9371)]
    first, second = (unzipped(word(run, redact=True)) for run in runs)
    assert first == second
    assert MASK.encode() in first["word/document.xml"]


@pytest.mark.slow
def test_the_figures_that_remain_do_not_depend_on_the_secret(run_of, word, unzipped):
    runs = [run_of(SECRETS["price"](x)) for x in (0.001, 0.9)]
    first, second = (unzipped(word(run, redact=True, drawn=True)) for run in runs)
    assert first == second
    assert len({part for name, part in first.items() if name.endswith(".png")}) > 2


SAVED = """
evidence: {review: {summary: {logit_sensitivity: 1.2, logit_specificity: 2.4}}}
lookups: {tariff: {file: agreed.csv, key: year, value: c, confidential: true%s}}
prevalence: 0.1
tests: {Scan: {evidence: review, cost: tariff(0)}}
strategies: {Wait: discharge, Scan: Scan}
outcomes: {diseased: {treat: {qalys: 1}, discharge: {}}, healthy: {treat: {}, discharge: {}}}
# Agreed at %s
"""


@pytest.mark.parametrize(
    "public", ["", pytest.param(", public: listed.csv", marks=pytest.mark.slow)]
)
def test_no_hash_of_a_file_that_holds_a_secret_remains(public, word, unzipped, tmp_path):
    (tmp_path / "listed.csv").write_text("year,c\n0,50\n")
    files = []
    for price in (137.91, 246.8):
        (tmp_path / "agreed.csv").write_text(f"year,c\n0,{price}\n")
        (tmp_path / "model.yaml").write_text(SAVED % (public, price))
        run = evaluate(load_model(tmp_path / "model.yaml"), draws=20)
        files.append(unzipped(word(run, redact=True)))
    assert files[0] == files[1]


def test_a_price_hides_its_costs_and_leaves_accuracy_and_qalys(run_of, word, plain):
    found = tables(word(run_of(SECRETS["price"](0.5)), redact=True))
    means, whole = table(found, "Mean results"), table(plain, "Fully incremental")
    assert means.index.tolist() == ["Wait", "Scan all", "Blood test"]  # and not by cost
    assert means["QALYs"].to_dict() == whole["QALYs"].to_dict()
    assert (means["Cost"] == MASK).tolist() == [False, True, False]
    assert set(means["ICER"]) == {MASK}
    for caption in ("Accuracy of each", "True and false", "QALYs per person, discounted"):
        assert table(found, caption).equals(table(plain, caption))
    assert not any("net monetary" in caption or "Cost per" in caption for caption in found)


def test_a_utility_hides_qalys_and_leaves_costs(run_of, word, plain):
    found = tables(word(run_of(SECRETS["utility"](0.5)), redact=True))
    means = table(found, "Mean results")
    assert means["Cost"].to_dict() == table(plain, "Fully incremental")["Cost"].to_dict()
    assert means["QALYs"].tolist() == ["0.03000", MASK, MASK]  # 0.3 QALYs for 10% of people
    cohort = table(found, "Each cohort").loc["found"]
    assert cohort["QALYs"] == MASK
    assert cohort["Life years"] == table(plain, "Each cohort").loc["found", "Life years"]


@pytest.mark.slow
def test_qalys_that_read_a_cost_are_not_shown_as_if_it_were_zero(run_of, word):
    changes = SECRETS["price"](0.5) | {"tests.Blood.qalys": "-Blood.cost / 1000"}
    means = table(tables(word(run_of(changes), redact=True)), "Mean results")
    assert (means["QALYs"] == MASK).tolist() == [False, False, True]


@pytest.mark.slow
def test_prevalence_hides_predictive_values_and_leaves_sensitivity(run_of, word, plain):
    found = tables(word(run_of(SECRETS["prevalence"](0.3)), redact=True))
    assert table(found, "Accuracy of each").equals(table(plain, "Accuracy of each"))
    assert not any(caption.startswith(("Predictive", "True and")) for caption in found)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["price", "prevalence"])
def test_the_settings_and_the_preset_are_still_reported(kind, run_of, word):
    file = word(run_of(SECRETS[kind](0.3) | {"settings.preset": next(iter(PRESETS))}), redact=True)
    settings = table(tables(file), "Settings and defaults")
    assert settings.loc["States that count as diseased", "Value"] == "diseased"
    assert any(p.text.startswith("Made with") for p in docx.Document(file).paragraphs)


def test_a_secret_in_a_form_that_redaction_does_not_know_is_refused(run_of, word, monkeypatch):
    monkeypatch.setattr(redaction, "is_lookup", lambda raw: False)
    with pytest.raises(InputError, match="lookups.tariff.*cannot be kept out"):
        word(run_of(SECRETS["lookup"](0.3)), redact=True)


@pytest.mark.slow
def test_the_command_redacts_a_saved_run_and_fits_nothing(
    case_studies, cli, unzipped, tmp_path, monkeypatch
):
    model = load_model(case_studies / "starter" / "model.yaml")
    run = evaluate(model.replace({"NewTest.cost": secret(137.91)}), draws=50)
    write.write_report(run, tmp_path / "results", only="run")
    monkeypatch.setattr(entries, "fit_checked", None)
    out = tmp_path / "pack.docx"
    assert cli("export", tmp_path / "results", "--format", "docx", "--out", out, "--redact")[0] == 0
    parts = unzipped(out)
    assert b"Replaced for this run: NewTest.cost" in parts["word/document.xml"]
    assert not any(b"137.9" in part for part in parts.values())


def test_a_section_added_later_cannot_show_a_secret(run_of, word, unzipped, monkeypatch):
    def careless(document, run):
        document.heading("Everything")
        document.text(str(run.model.spec.written()), str(run.model.replaced), str(run.notes))
        document.text(str(run.model.structure.graph.values["Scan.cost"].text))
        document.text(str(run.evaluation.scope["Scan.cost"]))

    monkeypatch.setitem(outline.CHAPTERS, "Later", [outline.Part("later", "", careless)])
    parts = unzipped(word(run_of({"tests.Scan.cost": secret(137.91)}), redact=True))
    assert b"Everything" in parts["word/document.xml"]
    assert not any(b"137.9" in part for part in parts.values())


@pytest.mark.slow
def test_public_values_give_a_whole_run_that_says_so(run_of, word, unzipped, plain):
    hidden = secret(137.91, public="gamma(mean=40, se=5)")
    file = word(run_of({"parameters.price": hidden}), redact=True)
    assert table(tables(file), "Fully incremental").equals(table(plain, "Fully incremental"))
    cover = " ".join(paragraph.text for paragraph in docx.Document(file).paragraphs[:5])
    assert "a whole run on public values" in cover
    assert not any(b"137.9" in part or MASK.encode() in part for part in unzipped(file).values())


def marked(paragraph):
    return any(map(is_highlighted, paragraph.runs))


def is_highlighted(run):
    return run.font.highlight_color == WD_COLOR_INDEX.TURQUOISE and bool(run.underline)


@pytest.mark.parametrize(
    ("columns", "row", "marks"),
    [
        (["Strategy", "Cost"], ["Scan", "12"], [False, True]),
        (["WTP", "Strategy", "NMB"], ["20,000", "Scan", "12"], [False, False, True]),
        (["WTP", "Test", "Strategy"], ["20,000", "A", "Scan"], [False, True, True]),
        (["Number", "Check", "Result"], ["1", "Sums are 1", "pass"], [False, False, True]),
        (["Strategy", "Against"], ["Scan", "Wait"], [False, True]),
        (["Strategy", "Cost"], ["Scan at 137.91", "12"], [True, True]),
    ],
)
def test_a_strategy_is_marked_where_it_is_a_result_or_its_name_is_secret(columns, row, marks):
    draft = Draft()
    draft.table("Results.", pd.DataFrame([row], columns=columns))
    mark(draft.blocks, [], {"Scan", "Wait"})
    assert [isinstance(cell, Confidential) for cell in draft.blocks[0]["rows"][0]] == marks


@pytest.mark.slow
def test_prose_is_marked_where_it_moves_with_the_secret_and_method_is_not(run_of, word):
    def plain_prose(x):
        paragraphs = docx.Document(word(run_of(SECRETS["price"](x)))).paragraphs
        runs = (run for p in paragraphs if p.style.name == "Normal" for run in p.runs)
        return [run.text.strip() for run in runs if not is_highlighted(run)]

    cheap = plain_prose(0.001)
    assert cheap == plain_prose(0.9)
    for opening in ("Prevalence is fixed at each value", "Monte Carlo (MC) errors are"):
        assert any(text.startswith(opening) for text in cheap)


@pytest.mark.slow
def test_without_redaction_what_would_be_removed_is_marked(run_of, word):
    document = docx.Document(word(run_of({"tests.Scan.cost": secret(137.91, public=50)})))
    cells = [cell for own in document.tables for row in own.rows for cell in row.cells]
    secrets = [cell.paragraphs[0] for cell in cells if "137.9" in cell.text]
    assert len(secrets) > 2
    assert all(map(marked, secrets))
    head, *rows = (row.cells for row in document.tables[0].rows)
    scan = next(row for row in rows if row[0].text == "Scan all")
    marks = {h.text: marked(cell.paragraphs[0]) for h, cell in zip(head, scan, strict=True)}
    assert [marks[name] for name in ("Strategy", "Cost", "QALYs", "Status")] == [0, 1, 0, 1]
    captions = {p.text: marked(p) for p in document.paragraphs if p.style.name == "Caption"}
    assert [own for text, own in captions.items() if "effectiveness plane" in text] == [True]
    assert [own for text, own in captions.items() if "The pathways" in text] == [False]


def test_the_html_report_marks_confidential_inputs_and_what_replaces_them(run_of):
    changes = {"parameters.price": secret(137.91), "scenarios": {"Dear": {"price": 246.8}}}
    run, document = run_of(changes | scan(**{"with": {"price": 97.53}})), Document("")
    model.inputs(document, run)
    sensitivity.scenarios(document, run)
    page = document.html().decode()
    for text in ("137.91", "137.9", "97.53", "Dear: price = 246.8"):
        assert f'<mark title="Confidential">{text}</mark>' in page
        assert f">{text}</td>" not in page
    assert ">beta(70, 30)</td>" in page
