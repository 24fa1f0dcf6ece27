"""What the HTML and Word reports say of programmes and traits."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from dxecon import Model, evaluate, plot, write_report
from dxecon.export.redaction import MASK
from dxecon.export.word import assembly, docx, package
from dxecon.export.word.marking import is_marked
from dxecon.psa.results.programmes import efficient
from dxecon.report import document
from dxecon.report.output import run_folder
from dxecon.report.rendering import render_drawing

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

FIGURES = ("frontier", "balance", "false_positives", "stages", "by_age")
TABLE = "Each strategy's programmes"


def screening(cost=8, specificity=0.9):
    """Only the sick die, and nobody falls sick, so each count has a closed form."""
    states = {
        "well": {"utility": 1, "to": {"well": "rest"}},
        "sick": {"utility": 1, "to": {"dead": 0.5, "sick": "rest"}},
        "cured": {"utility": 1, "to": {"cured": "rest"}},
        "dead": {"alive": False},
    }
    test = {"cost": cost, "sensitivity": 1, "specificity": specificity, "persistence": 0}
    invite = {"test": "Swab", "positive": "treat", "negative": "wait"}
    return Model(
        settings={"diseased": ["sick"], "draws": 2, "prevalence_grid": [0.1, 0.2]},
        states={"sick": 0.1, "well": "rest"},
        markov={"life": {"start_age": 60, "cycles": 2, "states": states}},
        tests={"Swab": test},
        programmes={
            "nothing": {"markov": "life"},
            "yearly": {
                "markov": "life",
                "tracks": {"routine": {"pathway": invite, "every": 1}},
                "actions": {"treat": {"move": {"sick": "cured"}}, "wait": {}},
            },
        },
        strategies={"Never": {"programme": "nothing"}, "Yearly": {"programme": "yearly"}},
    )


@pytest.fixture(scope="module")
def run():
    return evaluate(screening())


@pytest.fixture(scope="module", autouse=True)
def _blank_figures():
    """Drawing takes most of the time, so the figures are drawn by a test of their own."""
    blank = render_drawing(lambda ax: ax.set_axis_off(), (0.1, 0.1))
    with pytest.MonkeyPatch.context() as patch:
        for module in (document, package):
            patch.setattr(module, "render_drawing", lambda *_, **__: blank)
        yield


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    return write_report(run, tmp_path_factory.mktemp("screening")).parent


def word_text(run, *, redact=False):
    (content,) = docx(run, "report", redact=redact).values()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.read("word/document.xml").decode()


def tables_of_programmes(run, *, redact):
    blocks = assembly.report(run, redact=redact).blocks
    return [block for block in blocks if block.get("caption", "").startswith(TABLE)]


def test_the_tables_hold_the_counts_for_1000_people(folder):
    rounds = pd.read_csv(folder / "tables/rounds.csv")
    assert list(rounds.columns[:3]) == ["strategy", "age", "invited"]
    expected = np.array([[60, 1000, 100, 90], [61, 900, 0, 90]])
    assert rounds[["age", "invited", "sick.treat", "well.treat"]].values == pytest.approx(expected)
    lifetime = pd.read_csv(folder / "tables/programmes.csv", index_col="strategy")
    assert lifetime["false_positives"].tolist() == pytest.approx([0, 900 * (1 - 0.9**2)])
    assert lifetime["deaths.dead"].tolist() == pytest.approx([75, 0])


def test_the_counts_have_intervals_over_the_draws():
    run = evaluate(screening(specificity="beta(90, 10)"), draws=200)
    row = run.programmes().table.set_index("strategy").loc["Yearly"]
    limits = np.quantile(900 * (1 - run.draws["Swab.specificity"] ** 2), [0.025, 0.975])
    assert [row["false_positives_lower"], row["false_positives_upper"]] == pytest.approx(limits)
    assert row.filter(like="deaths_averted.dead").tolist() == pytest.approx([75] * 3)


def test_a_death_that_a_round_causes_is_a_harm_and_one_that_it_delays_is_not():
    sections = screening().spec.written()
    states = sections["markov"]["life"]["states"]
    states |= {"old_age": {"alive": False}, "bled": {"alive": False}}
    for name in ("well", "cured"):
        states[name]["to"] = {"old_age": 0.5, name: "rest"}
    sections["programmes"]["yearly"]["actions"]["treat"]["move"]["well"] = "bled"
    sections["programmes"]["yearly"]["tracks"]["routine"]["to"] = 60
    sections["tests"]["Swab"]["specificity"] = 0.99
    result = evaluate(Model(**sections)).programmes()
    kinds = result.details["deaths"].set_index("state")["kind"].to_dict()
    assert kinds == {"dead": "benefit", "old_age": "competing", "bled": "harm"}
    assert result.table["deaths_averted.bled"].tolist() == pytest.approx([0, -9])


def test_the_files_are_written_and_foreseen(run, folder):
    names = [f"figures/screening_{name}.png" for name in FIGURES]
    tables = ("programmes", "programme_stages", "programmes_by_age", "rounds", "false_positives")
    names += ["figures/round.png", *(f"tables/{name}.csv" for name in tables)]
    assert all((folder / name).exists() for name in names)
    assert set(names) <= set(run_folder(folder, run.model, force=False).likely)


def test_neither_report_speaks_of_testing_once(run, folder):
    for text in ((folder / "report.html").read_text(), word_text(run)):
        assert "Screening programmes" in text
        assert "Prevalence is 10% at the start" in text
        assert "sick to cured" in text
        assert "every year, from 60 and not after 61" in text
        assert "75 fewer deaths" in text
        assert "171 people have a false positive" in text
        for untrue in (
            "those of cohorts alone",
            "Within cohorts, costs",
            "leads from test results to an action",
            "Outcomes per 1,000 people",
            "Actions that count as positive",
        ):
            assert untrue not in text


def test_each_figure_draws_and_benefits_are_against_no_rounds(run):
    plot(run.rounds(), ax=Figure().add_subplot())
    for kind in ("frontier", "stages", "by_age", "balance"):
        plot(run.programmes(), kind, ax=(figure := Figure()).add_subplot())
    (deaths,) = (ax for ax in figure.axes if ax.get_title("left") == "Deaths averted: dead")
    assert [bar.get_width() for bar in deaths.patches] == pytest.approx([0, 75])


def test_the_frontier_leaves_out_what_one_strategy_or_a_mix_of_two_beats():
    tests, years = np.array([[4, 9], [0, 0], [1, 1], [2, 8], [2, 5], [5, 9], [3, 7]], float).T
    assert efficient(tests, years) == [1, 3, 0]


def test_the_efficiency_ratio_is_the_extra_tests_for_a_life_year(folder):
    """The 100 who are cured would have lived 0.75 of the first year and 0.375 of the second."""
    table = pd.read_csv(folder / "tables/programmes_efficient.csv", index_col="strategy")
    assert table.loc["Yearly", "tests_per_life_year"] == pytest.approx(1900 / 87.5)


def test_a_confidential_price_leaves_the_counts_of_people(run):
    secret = evaluate(screening(cost={"value": 8, "confidential": True}))
    plain = tables_of_programmes(run, redact=False)
    redacted = tables_of_programmes(secret, redact=True)
    assert len(plain) == 3
    assert [table["rows"] for table in redacted] == [table["rows"] for table in plain]


def test_a_confidential_accuracy_marks_the_counts_or_withholds_them():
    one, other = (
        evaluate(screening(specificity={"value": value, "confidential": True}))
        for value in (0.9, 0.8)
    )
    marked, *_ = tables_of_programmes(one, redact=False)
    assert is_marked(marked)
    text = word_text(one, redact=True)
    assert MASK in text
    assert "What the programmes do to people rests on a confidential value." in text
    assert text == word_text(other, redact=True)


def test_a_model_with_traits_alone_says_that_results_are_averaged(tmp_path):
    outcome = {"cost": 0, "qalys": 1}
    model = Model(
        settings={"draws": 2},
        prevalence=0.1,
        traits={"build": {"slim": 0.5, "stout": "rest"}},
        tests={
            "Scan": {"sensitivity": {"by": "build", "slim": 0.9, "stout": 0.7}, "specificity": 1}
        },
        outcomes={state: {"treat": outcome, "wait": outcome} for state in ("diseased", "healthy")},
        strategies={"Scan": {"test": "Scan", "positive": "treat", "negative": "wait"}},
    )
    run = evaluate(model)
    for text in (write_report(run, tmp_path).read_text(), word_text(run)):
        assert "People differ by build (slim or stout)." in text
        assert "Screening programmes" not in text
    assert pd.read_csv(tmp_path / "tables/accuracy.csv")["sensitivity"][0] == pytest.approx(0.8)
