"""A fit in a decision model, a saved file and a report."""

import pytest
from pytest import approx

from dxecon import evaluate
from dxecon.errors import InputError
from dxecon.report import write_report
from dxecon.synthesis import compare_fits, load_fit, make_evidence

SE, SP = [0.9, 0.75, 0.6, 0.8], [0.85, 0.95, 0.9, 0.7]


@pytest.fixture(scope="module")
def table(exact):
    table = exact(SE, SP, [0.3, 0.6], cov=(0.04, 0.02))
    return table.rename(columns={"B": "CA-125 $x$"})


@pytest.fixture(scope="module")
def fit(classes, table):
    return classes(table, method="ml", dependent=[["A", "CA-125 $x$"]], draws=200)


def either(simple, evidence, **sections):
    tests = {"A": {"evidence": "lca"}, "B": {"evidence": "lca", "test": "CA-125 $x$"}}
    model = simple(evidence={"lca": evidence}, tests=tests, strategies={"Or": "A or B"}, **sections)
    return evaluate(model)


def test_the_joint_distribution_reaches_a_pathway(simple, fit):
    joined = {"pair": {"tests": ["B", "A"], "evidence": "lca"}}
    found = either(simple, fit.evidence(), dependence=joined).accuracy().table.iloc[0]
    assert found["sensitivity"] == approx(1 - 0.1 * 0.25 - 0.04, abs=1e-4)
    assert found["specificity"] == approx(0.85 * 0.95 + 0.02, abs=1e-4)
    apart = either(simple, fit.evidence()).accuracy().table.iloc[0]
    assert apart["sensitivity"] == approx(1 - 0.1 * 0.25, abs=1e-4)


def test_a_study_gives_its_prevalence(simple, table):
    options = {"model": "latent-class", "method": "ml", "dependent": ["A", "CA-125 $x$"]}
    evidence = make_evidence(studies=table, target={"study": "site 2"}, **options)
    run = either(simple, evidence, prevalence="lca.prevalence")
    assert run.draws["lca.prevalence"].mean() == approx(0.6, abs=1e-4)


def test_a_new_setting_needs_a_spread_between_studies(fit):
    with pytest.raises(InputError, match="needs the spread between studies"):
        fit.evidence("predictive")


def test_a_report_keeps_names_as_text_and_its_fit_loads(fit, tmp_path):
    page = write_report(fit, tmp_path).read_text()
    assert "CA-125 $x$: sensitivity 75%" in page
    assert "CA-125 $x$" in (tmp_path / "figures/accuracy.svg").read_text()
    again = load_fit(tmp_path / "fit.nc")
    assert repr(again) == repr(fit)
    assert again.draws.equals(fit.draws)
    assert again.study_table().equals(fit.study_table())


def test_side_by_side_a_fixed_test_has_no_limits_and_is_not_compared(classes, exact):
    table = exact([0.9, 0.75, 1], [0.85, 0.95, 1], [0.3])
    trusted, doubted = (classes(table, method="ml", draws=50, reference=r) for r in ("C", None))
    wide = compare_fits({"trusted": trusted, "doubted": doubted}).wide()
    assert wide.loc[("C", "sensitivity"), "trusted"] == "1.000"
    assert wide.loc[("A - B", "sensitivity_difference"), "trusted"].startswith("0.150 (")
    assert list(wide.loc[("A / C", "relative_dor")]) == ["", ""]  # C never errs, so has no odds


def test_model_5_lists_its_structure_and_baseline_among_the_choices(table):
    evidence = make_evidence(studies=table, model="latent-class", form="network", baseline="c")
    assert evidence.choices["structure"] == ("exchangeable", True)
    assert evidence.choices["baseline"] == ("C", False)
