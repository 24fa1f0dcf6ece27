"""Setting fits side by side leaves each fit's own figures alone."""

import warnings
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from dxecon.synthesis import compare_fits, load_fit, synthesize

LIMITS = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module")
def fit():
    studies = load_fit(Path(__file__).parents[2] / "formats/1/shared.fit.nc").studies.table
    studies = studies.assign(age=40 + pd.factorize(studies["study"])[0])

    def make(**options):
        with warnings.catch_warnings(action="ignore"):
            return synthesize(studies, model="shared", method="ml", draws=50, **options)

    return make


@pytest.mark.parametrize("asked", [None, ["a", "b"], ["B", "A"]])
def test_the_order_and_case_of_the_tests_change_no_figure(fit, asked):
    fits = {"one": fit(test=["A", "B"]), "other": fit(test=["B", "A"])}
    table = compare_fits(fits, test=asked).table.query("quantity != 'relative_dor'")
    own = pd.concat([one.table for one in fits.values()]).groupby(["test", "quantity"]).first()
    assert len(table) == 16
    for _, row in table.iterrows():  # the two searches end within 1e-4 of each other
        stated = own.loc[(row["test"].upper(), row["quantity"]), LIMITS]
        assert list(row[LIMITS]) == approx(list(stated), abs=1e-4)


def test_each_note_says_at_which_covariates_its_fit_predicts(fit):
    notes = compare_fits([fit(covariate="age", at={"age": 42}), fit(covariate="age"), fit()]).notes
    assert notes[0].endswith("Accuracy is at age = 42.")
    assert notes[1].endswith("(the mean, by default).")
    assert "Accuracy is at" not in notes[2]
