"""Posterior predictive checks of a network's counts."""

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.binomial import deviance_terms
from dxecon.synthesis.engines.links import Link
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.model import counts_of

MOST_DRAWS = 4_000
DRAW, CELLS = 0, (-2, -1)  # arrays are (draw, side, row)


def predictive_checks(
    studies: Studies, theta: Array, in_new_study: Array, link: Link, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, float | tuple[float, float]]]:
    """A row for each count, and the overall measures with their Monte Carlo errors.

    `theta` is (draw, side, row), and `in_new_study` each test's chances, as (draw, side, test).
    A count is set against replicates from a new study, as replicates from its own effects have been
    fitted to it (Marshall and Spiegelhalter 2003, Stat Med 22:1649).
    """
    kept = np.linspace(0, len(theta) - 1, min(len(theta), MOST_DRAWS)).astype(int)
    count, total = counts_of(studies)
    edge = np.finfo(float).epsneg
    chance = np.clip(link.chance(theta[kept]), edge, 1 - edge)
    deviance = _deviance(count, total, chance)
    replicated = _deviance(
        rng.binomial(total.astype(np.int64), chance).astype(float), total, chance
    )
    new = rng.binomial(total.astype(np.int64), in_new_study[kept][..., studies.test_positions])
    below = (1 + np.sign(count - new)) / 2
    people = np.maximum(total, 1)
    predicted, lower, upper = np.quantile(new, [0.5, 0.025, 0.975], axis=DRAW) / people
    columns = {
        "study": studies.table["study"].to_numpy(),
        "test": studies.table["test"].to_numpy(),
        "quantity": np.array(SIDES)[:, None],
        "people": total.astype(np.int64),
        "observed": count / people,
        "predicted": predicted,
        "predicted_lower": lower,
        "predicted_upper": upper,
        "p_value": 1 - abs(2 * below.mean(axis=DRAW) - 1),
        "p_value_mc_error": 2 * monte_carlo_error(np.moveaxis(below, DRAW, -1)),
        "deviance": deviance.mean(axis=DRAW),
    }
    table = pd.DataFrame(
        {k: np.broadcast_to(v, count.shape)[total > 0] for k, v in columns.items()}
    )

    residual, fitted = deviance.sum(axis=CELLS), chance.mean(axis=DRAW)
    # DIC is 2 mean(D) - D(mean chance). Its tangent in the chances gives it a value in each draw.
    slope = 2 * (total * fitted - count) / (fitted * (1 - fitted))
    plugged = _deviance(count, total, fitted).sum() + (slope * (chance - fitted)).sum(axis=CELLS)
    series = {
        "residual_deviance": residual,
        "dic": 2 * residual - plugged,
        "predictive_p_value": replicated.sum(axis=CELLS) >= residual,
    }
    measures = {k: (float(v.mean()), float(monte_carlo_error(v))) for k, v in series.items()}
    return table, {"data_points": len(table), **measures}


def _deviance(count: Array, total: Array, chance: Array) -> Array:
    """Twice the log likelihood lost against a perfect fit."""
    return deviance_terms(count, total * chance) + deviance_terms(
        total - count, total * (1 - chance)
    )
