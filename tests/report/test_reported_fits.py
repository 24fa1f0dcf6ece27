"""A report describes the fits that the model and its scenarios used, with their caveats."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

from dxecon import InputError, Model, evaluate, synthesize
from dxecon.export.blinding import blinded
from dxecon.export.word import partial, synthesis
from dxecon.export.word.draft import Draft
from dxecon.report.sections import evidence
from dxecon.report.sections.analyses import dependence, sensitivity
from dxecon.report.sections.base_case import answer
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")


def studies(*, tests=("A",), cutoffs=(None,)):
    """Twelve simulated studies, in which sensitivity rises with age."""
    rng, rows = np.random.default_rng(3), []
    for study, age in enumerate(range(40, 64, 2)):
        shift = rng.normal(0, 0.5, 2)
        for test in tests:
            for cutoff in cutoffs:
                step = np.log(cutoff or 1)
                se, sp = expit(shift + np.array([(age - 40) / 10 - step, 1.5 + step]))
                tp, tn = round(200 * se), round(300 * sp)
                counts = {"tp": tp, "fp": 300 - tn, "fn": 200 - tp, "tn": tn}
                rows.append({"study": f"S{study}", "test": test, "age": age, **counts})
                rows[-1] |= {"cutoff": cutoff} if cutoff else {}
    return pd.DataFrame(rows)


def patterns():
    """Two studies of four tests, of which A and B agree far more than the others."""
    rows = []
    for results in np.ndindex(2, 2, 2, 2):
        a, b, *_ = results
        chances = [np.where(results, p, 1 - p).prod() for p in (0.8, 0.2)]
        for study, share in (("North", 0.3), ("South", 0.6)):
            count = 1000 * np.dot(chances, [share, 1 - share]) * (2 if a == b else 0.3)
            rows.append((study, *results, round(count)))
    return pd.DataFrame(rows, columns=["study", *"ABCD", "count"])


def classes(**options):
    return make_evidence(studies=patterns(), model="latent-class", method="ml", **options)


def model(source, test=None, **sections):
    outcomes = {
        "diseased": {"treat": {"qalys": 1}, "discharge": {}},
        "healthy": {"treat": {"cost": 500}, "discharge": {}},
    }
    plain = {
        "evidence": {"e": source},
        "prevalence": 0.2,
        "tests": {"A": {"evidence": "e", "cost": 5, **(test or {})}},
        "strategies": {"Wait": "discharge", "Test": "A"},
        "outcomes": outcomes,
        "settings": {"draws": 100},
    }
    return Model(**plain | sections)


def said(section, *arguments):
    section(draft := Draft(), *arguments)
    parts = (block.get(key) for block in draft.blocks for key in ("text", "caption", "points"))
    return " ".join(" ".join(p) if isinstance(p, list) else p for p in parts if p)


@pytest.mark.parametrize(
    ("table", "options", "test"),
    [
        (studies(), {}, {}),
        (studies(tests="AB"), {"model": "shared"}, {}),
        (studies(cutoffs=(1, 2, 4)), {"model": "cutoffs", "structure": "fixed"}, {"cutoff": 2}),
    ],
    ids=["bivariate", "shared", "cutoffs"],
)
def test_a_saved_fit_is_reported_at_the_models_covariates(table, options, test):
    saved, there = (
        synthesize(table, method="ml", covariate="age", at={"age": age}, draws=100, **options)
        for age in (45, 70)
    )
    run = evaluate(model(saved.evidence(at={"age": 70}), test))
    shown = evidence.fits_of(run)["e"]
    pd.testing.assert_frame_equal(
        shown.table.filter(regex="^(?!predictive)", axis="index").iloc[:, :3],
        there.table.filter(regex="^(?!predictive)", axis="index").iloc[:, :3],
        atol=1e-6,
    )
    assert (shown.notes, shown.remarks()) == (there.notes, there.remarks())
    # The studies were simulated with this sensitivity at 70, and under 0.65 at 45.
    truth = expit(3 - np.log(test.get("cutoff", 1)))
    column = "sensitivity@2" if test else "A.sensitivity" if options else "sensitivity"
    for name in (column, column.replace("sens", "predictive_sens")):
        assert shown.draws[name].median() == approx(truth, abs=0.07)
    chapter = said(evidence.evidence, run)
    assert "summaries are at age = 70" in chapter
    assert "age = 45" not in chapter
    assert "e: age = 70 is outside the studies' range, 40 to 62" in said(answer.answer, run)
    assert saved.options.at == {"age": 45}


@pytest.mark.parametrize("kind", ["scenarios", "subgroups"])
def test_a_variants_extrapolation_is_reported_under_its_name(kind):
    source = make_evidence(studies=studies(), method="ml", covariate="age", at={"age": 50})
    share = {"share": 0.5} if kind == "subgroups" else {}
    variants = {"Old": {"e.at": {"age": 90}, **share}, "Rare": {"prevalence": 0.1, **share}}
    run = evaluate(model(source, **{kind: variants}))
    text = said(getattr(sensitivity, kind), run)
    assert "In “Old”, e: age = 90 is outside the studies' range" in text
    assert "In “Rare”" not in text
    assert "age = 90" not in said(evidence.evidence, run)


def test_a_scenarios_own_fit_keeps_its_warnings_even_when_redacted():
    secret = {"cost": {"value": 5, "confidential": True}}
    scenarios = {"Apart": {"e.dependent": []}}
    run = evaluate(model(classes(dependent=["A", "B"]), secret, scenarios=scenarios))
    for text in (
        said(sensitivity.scenarios, run),
        said(partial.variants("scenarios"), blinded(run)[0]),
    ):
        assert "fits the patterns poorly" in text.partition("In “Apart”, e: ")[2]


@pytest.mark.parametrize(
    ("options", "clause"),
    [
        ({}, "nobody's true state is taken as known"),
        ({"reference": "D"}, "the test “D” is taken as perfect"),
        ({"reference": "D", "fix": {"D.sensitivity": 0.9}}, "the specificity of “D” is taken as"),
    ],
)
def test_word_says_what_a_latent_class_model_takes_as_known(options, clause):
    run = evaluate(model(classes(allow_failed_diagnostics=True, **options)))
    assert f"a latent class model, in which {clause}" in said(synthesis.methods, run)


def test_only_an_accuracy_that_varies_between_studies_is_called_shrunken():
    common = evaluate(model(classes(target={"study": "North"})))
    varying = evaluate(model(make_evidence(studies=studies(), method="ml", target={"study": "S3"})))
    for section in (synthesis.methods, evidence.evidence):
        text = said(section, common)
        assert "common to all studies (only the fit's prevalence is that of North)" in text
        assert "shrunken" not in text
        assert "the shrunken estimate for S3" in said(section, varying)


def paired(**sections):
    return model(
        classes(dependent=["A", "B"]),
        tests={name: {"evidence": "e", "cost": 5} for name in "AB"},
        strategies={"Wait": "discharge", "Both": "A and B"},
        **{"dependence": {"pair": {"tests": ["A", "B"], "evidence": "e"}}} | sections,
    )


@pytest.mark.parametrize("kind", ["scenario", "subgroup"])
@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"e.dependent": []}, "dependence.pair.evidence"),
        ({"prevalance": 0.1}, "prevalance"),
        ({"e.method": "mle"}, "mle"),
    ],
)
def test_an_error_in_a_variant_names_it_once(kind, change, place):
    variants = {f"{kind}s": {"Odd (1)": change | ({"share": 1} if kind == "subgroup" else {})}}
    with pytest.raises(InputError, match=place) as raised:
        paired(**variants)
    assert str(raised.value).count("Odd (1)") == 1


def test_at_is_refused_for_a_fit_with_no_covariates():
    fit = synthesize(patterns(), model="latent-class", method="ml", draws=100)
    with pytest.raises(InputError, match="no covariates, as the latent-class model takes none"):
        fit.evidence(at={"age": 50})
    fit = synthesize(studies(), method="ml", draws=100)
    with pytest.raises(InputError, match="no covariates.*fit the studies again with `covariate`"):
        fit.evidence(at={"age": 50})


def test_the_swept_range_promises_the_models_value_only_where_it_has_one():
    assert "own value" not in said(dependence.dependence, evaluate(paired()))
    independent = evaluate(paired(dependence=None))
    assert "The range swept, and the model's own value." in said(dependence.dependence, independent)
