"""Comparisons of tests, and the structures of study effects, against plain calculations."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon.errors import InputError
from dxecon.synthesis.estimates import as_table, medians
from dxecon.synthesis.inputs import Data, Options
from dxecon.synthesis.models.network.comparison import ComparativeFit, pairwise
from dxecon.synthesis.models.network.structure import NetworkStructure, deviations


def compared(**accuracy):
    draws = pd.DataFrame(
        {
            f"{test}.{side}": np.tile(values, 100).astype(float)
            for test, sides in accuracy.items()
            for side, values in zip(("sensitivity", "specificity"), sides, strict=True)
        }
    )
    return ComparativeFit(
        studies=Data(pd.DataFrame({"study": ["one"]}), tuple(accuracy)),
        table=as_table(medians(pairwise(draws, list(accuracy)))),
        sample=draws,
        options=Options(),
    )


def test_differences_ratios_and_the_league_by_hand():
    fit = compared(A=([0.9], [0.6]), B=([0.75], [0.8]))
    assert fit.table["estimate"].to_dict() == approx(
        {
            ("A - B", "sensitivity_difference"): 0.15,
            ("A - B", "specificity_difference"): -0.2,
            ("A / B", "sensitivity_ratio"): 1.2,
            ("A / B", "specificity_ratio"): 0.75,
            ("A / B", "relative_dor"): (9 * 1.5) / (3 * 4),
        }
    )
    assert fit.league().loc["B", "A"] == "-0.150 (-0.150 to -0.150)"
    assert fit.league("relative_dor").loc["B", "B"] == "12 (12 to 12)"
    assert list(fit.comparisons("A")["probability_higher"]) == [0, 1, 0, 1, 0]
    with pytest.raises(InputError, match="test 'C'"):
        fit.comparisons("C")


def test_ranks_are_counted_and_ties_share():
    fit = compared(A=([0.9, 0.5], [1, 1]), B=([0.8, 0.8], [1, 1]), C=([0.7, 0.8], [0.5, 0.5]))
    ranks = fit.ranks().set_index(["quantity", "test"]).sort_index()["probability"]
    assert list(ranks["sensitivity", "A"]) == [0.5, 0, 0.5]
    assert list(ranks["sensitivity", "B"]) == [0.25, 0.75, 0]
    assert list(ranks["specificity", "A"]) == [0.5, 0.5, 0]
    assert np.isfinite(fit.table["estimate"]).all()


def loadings(structure, **values):
    """theta - mu for each unit deviate, as (side, deviate, test)."""
    draws = pd.DataFrame([{name.replace("__", "."): value for name, value in values.items()}])
    size = len(structure.tests) + 1
    units = np.eye(2 * size).reshape(-1, 2, size).transpose(1, 0, 2)
    return np.array(deviations(structure.factors(draws), units, structure.centring))


LEVEL = {"sd_sensitivity": 0.5, "sd_specificity": 0.8, "correlation": -0.4}


def test_exchangeable_contrasts_have_half_their_variance_in_common():
    structure = NetworkStructure(("A", "B", "C"), "contrast", "exchangeable")
    se, sp = loadings(structure, **LEVEL, sd_contrast_sensitivity=0.6, sd_contrast_specificity=1)
    contrasts = se[:, 1:] - se[:, :1]
    assert contrasts.T @ contrasts == approx(np.array([[0.36, 0.18], [0.18, 0.36]]))
    level = np.array([se.mean(axis=1), sp.mean(axis=1)])
    assert level @ level.T == approx(np.array([[0.25, -0.16], [-0.16, 0.64]]))


def test_block_contrasts_are_against_the_baseline():
    own = {
        "sd_contrast_sensitivity": 0.3,
        "sd_contrast_specificity": 2,
        "correlation_contrast": 0.5,
    }
    values = {f"{test}__{name}": value for test in "AC" for name, value in own.items()}
    se, sp = loadings(NetworkStructure(("A", "B", "C"), "contrast", "block", 1), **LEVEL, **values)
    contrasts = np.array([side[:, at] - side[:, 1] for at in (0, 2) for side in (se, sp)])
    assert contrasts @ contrasts.T == approx(np.kron(np.eye(2), [[0.09, 0.3], [0.3, 4]]))
