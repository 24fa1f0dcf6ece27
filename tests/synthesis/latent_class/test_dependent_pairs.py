"""Naming the tests that go together, and the advice on which do."""

import pytest
from pytest import approx

from dxecon.cli.synth import _of_tests
from dxecon.errors import InputError
from dxecon.synthesis import load_fit
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of

SE, SP = [0.85, 0.6, 0.7, 0.9], [0.95, 0.98, 0.9, 0.8]
TESTS = ["Xpert", "Smear, ZN", "Smear", "ZN"]


@pytest.mark.parametrize(
    ("written", "pairs"),
    [
        (["Smear, ZN", "Xpert"], [(0, 1)]),
        ([["Smear, ZN", "Xpert"]], [(0, 1)]),
        ("smear, zn, Xpert", [(0, 1)]),
        ("Xpert,Smear, ZN", [(0, 1)]),
        (["Smear", "ZN"], [(2, 3)]),
        (["Xpert,Smear, ZN", "Smear,ZN"], [(0, 1), (2, 3)]),
    ],
)
def test_a_name_with_a_comma_is_taken_whole(written, pairs):
    assert list(design_of(TESTS, LatentClassOptions(dependent=written)).dependence.pairs) == pairs


def test_a_repeat_with_a_comma_is_fitted_saved_and_printed(classes, exact, tmp_path):
    table = exact([0.8, 0.8, 0.7], [0.9, 0.9, 0.95], [0.3]).rename(columns={"A": "FIT, day 1"})
    classes(table, method="ml", same_accuracy="FIT, day 1,B", draws=10).save(tmp_path / "fit.nc")
    fit = load_fit(tmp_path / "fit.nc")
    assert fit.table.loc[("B", "sensitivity"), "estimate"] == approx(0.8, abs=1e-4)
    assert "FIT, day 1 and B have one accuracy." in repr(fit)


@pytest.mark.parametrize("name", ["sd", "PSA >=4.sd", "PSA (=4).sd"])
@pytest.mark.parametrize("value", ["0.5", "uniform(0, 2)", "normal(mean=log(2), sd=1)"])
def test_a_name_with_an_equals_sign_is_taken_whole(name, value):
    assert _of_tests("--prior", [f"{name} = {value}"], "") == {name: value}
    with pytest.raises(InputError, match="given twice"):
        _of_tests("--prior", [f"{name}={value}"] * 2, "")


def test_the_advice_names_the_dependent_pair_and_not_the_largest_residual(classes, exact):
    table = exact(SE, SP, [0.4, 0.1], people=20_000, cov=(0.05, 0.005))
    fit = classes(table, method="ml", draws=10)
    pairs = fit.predictive_checks()["pairs"].set_index("tests")
    assert pairs.eval("(observed - predicted) / sd").idxmax() == "C and D"
    assert "one for A and B helps most. Try `dependent` for them." in fit.notes[0]


def test_where_no_pair_is_tried_the_advice_says_that_residuals_may_mislead(classes, exact):
    table = exact([0.8] * 9, [0.9] * 9, [0.3], people=100_000, cov=(0.1, 0.05))
    fit = classes(table, method="ml", draws=10)
    assert "A and B agree more than it predicts, but other tests may be the cause" in fit.notes[0]
