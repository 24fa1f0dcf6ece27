"""The report's sentences, captions and labels say what was computed."""

import pandas as pd
import pytest
from matplotlib.figure import Figure

from dxecon import InputError, evaluate, plot, read_psa, synthesize
from dxecon.report import verdict
from dxecon.report.document import Document
from dxecon.report.sections.analyses import sensitivity
from dxecon.report.sections.base_case import methods
from dxecon.report.sections.fits import bivariate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")


def blocks(section, *arguments):
    section(document := Document(""), *arguments)
    return document.blocks


def psa_of(**qalys):
    columns = {f"qalys.{name}": draws for name, draws in qalys.items()}
    return read_psa(pd.DataFrame(columns | {f"cost.{name}": 0.0 for name in qalys}), wtp=1)


def test_a_rival_is_best_more_often_only_if_it_beats_the_tied_leaders_together():
    # The twins win 3 draws in 5, so each has 30%, and the rival has 40%.
    twin = [3, 3, 3, 0, 0] * 20
    said = " ".join(verdict(psa_of(A=twin, B=twin, C=[1] * 100), 1))
    assert "One of them is best in 60% of draws" in said and "more often" not in said
    said = " ".join(verdict(psa_of(A=[9, 0, 0, 0, 0] * 20, C=[1] * 100), 1))
    assert "It is best in 20% of draws. C is best more often (80%)" in said


def test_a_verdict_is_for_a_headline_value(simple):
    with pytest.raises(InputError, match="headline value: 20000"):
        verdict(evaluate(simple()), 25_000)


def test_a_scenario_with_its_own_comparator_is_labelled_so(simple):
    scenarios = {"Turned": {"comparator": "Test"}, "Dear": {"wtp": 50_000}}
    ax = plot(evaluate(simple(scenarios=scenarios)).scenarios(), ax=Figure().add_subplot())
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == ["Base case", "Turned (against Test)", "Dear (at £50,000)"]


def test_a_figure_says_when_it_leaves_rows_out(simple, monkeypatch):
    monkeypatch.setattr("dxecon.report.document.render_drawing", lambda *_: (b"", b""))
    run = evaluate(simple(scenarios={f"At {n}": {"A.cost": n} for n in range(25)}), draws=10)
    (figure,) = (block for block in blocks(sensitivity.scenarios, run) if block["kind"] == "figure")
    assert "Only the first 25 of 26 rows" in figure["caption"]


def test_the_rate_that_discounts_a_population_is_printed(simple):
    def settings(**sections):
        found = blocks(methods.methods, evaluate(simple(**sections)))
        return {row[0]: row[1:] for row in found[1]["rows"] if row[0].startswith("Discount")}

    assert settings() == {}
    assert settings(research={"people_per_year": 100}) == {
        "Discount rate: Costs": ["3.5% a year", "default"]
    }


def test_the_alternative_fit_names_only_the_priors_that_differ(case_studies):
    studies = pd.read_csv(case_studies / "starter/studies.csv")[:3]
    fit = synthesize(studies, priors={"sd_sensitivity": "uniform(0, 1)"}, draws=1_000)
    caption = blocks(bivariate.tables, fit, "")[-1]["caption"]
    assert "the prior on sd_specificity matters. Above it is halfnormal(1)" in caption


def test_a_latent_class_fit_without_chains_has_no_trace(case_studies):
    fit = synthesize(
        case_studies / "imperfect_reference/simulated.csv", model="latent-class", method="ml"
    )
    with pytest.raises(InputError, match="Only a Bayesian fit"):
        plot(fit, "trace", ax=Figure().add_subplot())
