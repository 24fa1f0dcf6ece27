"""Roughly what each study's data alone say of its parameters, as a normal distribution.

This only places, scales and turns the sampler's coordinates. It does not change the posterior.
Tables here are (study, state, first test, second test).
"""

from types import ModuleType

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.engines.links import Values
from dxecon.synthesis.models.joint.forms import Form

FIRST, SECOND = -2, -1
FILLING_ROUNDS = 30
VAGUE = 0.25  # a precision that stands in for the other studies
STEP = 1e-5
BEND = ("positive", "negative", "unseen")
TURNS = ([0, 1, 2, 3], [3, 2, 1, 0], [0, 2, 1, 3], [3, 1, 2, 0])  # each side of a 2x2 table first


def anchors(counts: PatternCounts, form: Form) -> dict[str, Array]:
    """`centre` and `precision` are (parameter and state, study), and `slope` has that axis twice.

    A precision is given the parameters before it, whose departures, once `bent`, move its centre
    by `slope`. So a study that did one test after some results only keeps to the ridge it fixes.
    """
    verified = counts.people[:, :-1]
    kinds = verified[..., :-1, :-1], verified[..., :-1, -1:], verified[..., -1:, :-1]
    selected = np.isin(counts.names, counts.details["selected"]).astype(float).reshape(-1, 1, 1, 1)
    filled = _filled(kinds, selected)
    centre = np.array([one.observed(filled).T for one in form.parameters])
    size = len(centre)
    # Odds ratios come before the second test's margin, which most designs fix given them.
    order = sorted(range(size), key=lambda at: form.parameters[at].needs == (False, True))
    information = _information(form, centre, kinds, selected)[..., order, :][..., order]
    root = np.linalg.cholesky(np.linalg.inv(information + VAGUE * np.eye(size)))
    scale, back = np.diagonal(root, axis1=-2, axis2=-1), np.argsort(order)
    slope = (root / scale[..., None, :] - np.eye(size))[..., back, :][..., back]
    precision = np.maximum(scale**-2 - VAGUE, 0)[..., back]
    slope = np.einsum("sgde,gh->dgehs", slope, np.eye(2)).reshape(2 * size, 2 * size, -1)
    bend = _bend(form, kinds[0], filled).reshape(3, 2 * size, -1)
    level, above, below = (bent(at, bend[0], bend[1], bend[2], np) for at in (0, STEP, -STEP))
    return {
        "centre": centre.reshape(2 * size, -1),
        "precision": precision.T.reshape(2 * size, -1),
        "slope": slope * (2 * STEP / (above - below)),
        **dict(zip((*BEND, "level"), (*bend, level), strict=True)),
    }


def bent(
    change: Values, positive: Values, negative: Values, unseen: Values, xp: ModuleType
) -> Values:
    """The logit of a margin as a log odds ratio changes, while the part that was seen holds still.

    `unseen` is the logit in the other part, and `positive` and `negative` are the people seen, for
    each one unseen. With none of them, this is a straight line.
    """
    odds = xp.exp(unseen + change)
    return xp.log((positive * (1 + odds) + odds) / (negative * (1 + odds) + 1))


def _bend(form: Form, both: Array, filled: Array) -> Array:
    """What `bent` takes, for each odds ratio of which a study saw only one row or column."""
    found = np.zeros((len(BEND), len(form.parameters), *both.shape[:2]))
    for at, parameter in enumerate(form.parameters):
        seen, whole = (np.einsum("sgab,kab->ksg", n, parameter.masks) for n in (both, filled))
        for turn in TURNS if parameter.is_odds_ratio else ():
            a, b, c, d = whole[turn] + 0.5
            lacking = ~seen[turn[:2]].any(axis=0) & seen.any(axis=0)
            found[:, at] = np.where(
                lacking, [c / (a + b), d / (a + b), np.log(a / b)], found[:, at]
            )
    return found.swapaxes(-2, -1)


def _shares(table: Array, axis: int | tuple[int, int]) -> Array:
    return np.asarray(table / table.sum(axis=axis, keepdims=True))


def _filled(kinds: tuple[Array, Array, Array], selected: Array) -> Array:
    """Each study's whole table, with what it lacks shared out as in the pooled studies."""
    both, first_only, second_only = kinds
    pooled = both.sum(axis=0) + 0.5
    pooled = _shares(pooled + first_only.sum(axis=0) * _shares(pooled, SECOND), (FIRST, SECOND))
    filled = both
    for _ in range(FILLING_ROUNDS):
        guess = filled + pooled
        filled = both + first_only * _shares(guess, SECOND) + second_only * _shares(guess, FIRST)
    people = filled.sum(axis=(FIRST, SECOND), keepdims=True)
    unselected = people * pooled.sum(axis=SECOND, keepdims=True) * _shares(filled + pooled, SECOND)
    return np.where(selected, unselected, filled)


def _information(
    form: Form, centre: Array, kinds: tuple[Array, Array, Array], selected: Array
) -> Array:
    """The sum over people of the outer product of their scores, as (study, state, ., .)."""
    both, first_only, second_only = kinds
    steps = STEP * np.eye(len(centre))[..., None, None]
    tables = np.moveaxis(np.array([form.chances(centre + step) for step in (0, *steps)]), -1, 1)
    logs = (np.log(tables.sum(axis=axes, keepdims=True)) for axes in ((), SECOND, FIRST))
    of_both, of_first, of_second = ((one[1:] - one[0]) / STEP for one in logs)
    # An empty cell that the design could have filled counts as half a person.
    paired = both.any(axis=(FIRST, SECOND), keepdims=True)
    rows = both.any(axis=SECOND, keepdims=True) | ((first_only == 0) & (selected == 0))
    columns = both.any(axis=FIRST, keepdims=True) | (second_only == 0)
    terms = (
        (both + 0.5 * (paired & rows & columns), of_both - selected * of_first),
        (
            first_only + 0.5 * (~paired & first_only.any(FIRST, keepdims=True)),
            of_first * (1 - selected),
        ),
        (second_only + 0.5 * (~paired & second_only.any(SECOND, keepdims=True)), of_second),
    )
    return np.asarray(sum(np.einsum("sgab,dsgab,esgab->sgde", n, x, x) for n, x in terms))
