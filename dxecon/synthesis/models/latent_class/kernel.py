"""The log-likelihood of `likelihood.py` and its gradient, as loops that numba compiles once.

They share one file because its cache watches no other. Here state 0 is diseased and 1 healthy,
`chance[test, state, result]` is the chance of a result, and a name that starts with `d_` is the
slope of the log-likelihood in that quantity.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import carray
from numba.extending import register_jitable

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.models.latent_class.cells import NOT_DONE
from dxecon.synthesis.models.latent_class.likelihood import NODES, TINY, WEIGHTS

F = TypeVar("F")
Reverse = tuple[Array, Array, Array]  # the weights of a backward pass, and the slopes it adds to

# The columns of `rows`, after the places of the two states' values.
SLOT, TERM = 2, 3
STUDY, COUNT, RESULTS = range(3)  # the columns of the `table` of cells
EMPTY = 1e-100  # the chance of a cell that a covariance empties
ROOT_TWO, ROOT_TWO_PI = math.sqrt(2), math.sqrt(2 * math.pi)
HEADER = 6
# Plain Python when called from Python, and compiled when called from compiled code.
_compiled: Callable[[F], F] = register_jitable(error_model="numpy")
# For those that make no array: counting references to their arguments took longer than their work.
_in_place: Callable[[F], F] = register_jitable(
    error_model="numpy", _nrt=False, forceinline=True, fastmath={"contract", "arcp"}
)


@_in_place
def _phi(x: float) -> tuple[float, float, float]:
    """The normal distribution's two tails, the lower first, and its density."""
    tail, density = math.erfc(abs(x) / ROOT_TWO) / 2, math.exp(-x * x / 2) / ROOT_TWO_PI
    return (tail, 1 - tail, density) if x < 0 else (1 - tail, tail, density)


@_in_place
def _inverse_link(x: float, link: int) -> tuple[float, float, float]:
    """p, 1 - p and dp/dx, for the logit (0), probit (1) or complementary log-log (2)."""
    if link == 1:
        return _phi(x)
    if link == 2:
        rate = math.exp(min(x, 30.0))
        return -math.expm1(-rate), math.exp(-rate), rate * math.exp(-rate)
    odds = math.exp(-abs(x))
    most = 1 / (1 + odds)
    least = odds * most
    return least if x < 0 else most, most if x < 0 else least, least * most


@_in_place
def _normal_quantile(p: float, rest: float) -> float:
    """By Newton's method on log Phi, which is concave, so that it cannot overshoot."""
    target = math.log(min(p, rest))
    x = -math.sqrt(-2 * target)
    for _ in range(7):
        tail, _, density = _phi(x)
        x += (target - math.log(tail)) * tail / density
    return x if p < rest else -x


@_in_place
def _bound(chance: Array, a: int, b: int, state: int, share: float) -> tuple[float, float, float]:
    """The size of the covariance's bound, and its slopes in each test's chance of a positive."""
    other = 1 if share < 0 else 0  # b's result in the cell that is emptied when a is positive
    sign = 2 * other - 1
    first = chance[a, state, 1] * chance[b, state, other]
    second = chance[a, state, 0] * chance[b, state, 1 - other]
    if first < second:
        return first, chance[b, state, other], sign * chance[a, state, 1]
    return second, -chance[b, state, 1 - other], -sign * chance[a, state, 0]


@_in_place
def _independent(table: Integers, chances: Array, terms: Integers, states: Array) -> None:
    """Multiply each cell's `states` by the chances of the tests that depend on no other."""
    for test in range(len(terms)):
        for cell in range(len(table) if terms[test] < 0 else 0):
            study, result = table[cell, STUDY], table[cell, RESULTS + test]
            if result != NOT_DONE:
                states[cell, 0] *= chances[study, test, 0, result]
                states[cell, 1] *= chances[study, test, 1, result]


@_in_place
def _through_independent(
    table: Integers, chances: Array, terms: Integers, weights: Array, d_chances: Array
) -> None:
    """`weights` are the slopes in the log of `states`."""
    for test in range(len(terms)):
        for cell in range(len(table) if terms[test] < 0 else 0):
            study, result = table[cell, STUDY], table[cell, RESULTS + test]
            for state in range(2 if result != NOT_DONE else 0):
                weight = weights[cell, state] * (2 * result - 1)
                d_chances[study, test, state] += weight / chances[study, test, state, result]


@_in_place
def _mixed(table: Integers, shares: Array, states: Array, d_odds: Array) -> float:
    """These cells' log-likelihood. Their `states` become the people expected in each state."""
    summed = 0.0
    for cell in range(len(table)):
        study, people = table[cell, STUDY], table[cell, COUNT]
        diseased, healthy = shares[study, 0] * states[cell, 0], shares[study, 1] * states[cell, 1]
        total = max(diseased + healthy, 1e-300)
        summed += people * math.log(total) if people else 0.0
        diseased, healthy = people * diseased / total, people * healthy / total
        states[cell, 0], states[cell, 1] = diseased, healthy
        d_odds[study] += diseased * shares[study, 1] - healthy * shares[study, 0]
    return summed


@_in_place
def _paired(
    cells: Integers,
    chance: Array,
    pairs: Integers,
    strength: Array,
    terms: Integers,
    states: Array,
    reverse: Reverse,
) -> None:
    """With no `weights`, multiply the `states` of one study's cells by the chances of the tests
    that a covariance joins. With them, as the slopes in the log of `states`, add to the slopes."""
    weights, d_chance, d_strength = reverse
    backwards = len(weights) > 0
    for cell in range(len(cells)):
        for state in range(2):
            for test in range(len(terms)):
                result, term = cells[cell, test], terms[test]
                if result == NOT_DONE or not 0 <= term < len(pairs):
                    continue
                own, sign = chance[test, state, result], 2 * result - 1
                mate = pairs[term, 0] + pairs[term, 1] - test
                if cells[cell, mate] == NOT_DONE:
                    if backwards:
                        d_chance[test, state] += weights[cell, state] * sign / own
                    else:
                        states[cell, state] *= own
                elif test < mate:
                    share, other = strength[term, state], chance[mate, state, cells[cell, mate]]
                    bound, by_own, by_other = _bound(chance, test, mate, state, share)
                    agree = 1 if result == cells[cell, mate] else -1
                    both = max(own * other + agree * share * bound, EMPTY)
                    if backwards:
                        weight = weights[cell, state] / both
                        d_chance[test, state] += weight * (sign * other + agree * share * by_own)
                        d_chance[mate, state] += weight * agree * (sign * own + share * by_other)
                        d_strength[term, state] += weight * agree * bound
                    else:
                        states[cell, state] *= both


@_in_place
def _given_effect(chance: Array, strength: Array, terms: Integers, given: Array) -> None:
    """At each node of the person's effect: the chance of each result, and the slopes of the
    positive's in the test's overall chance and in the strength. As (test, state, 4, node)."""
    for test in range(len(terms)):
        for state in range(2 if terms[test] == 0 else 0):
            centre = _normal_quantile(chance[test, state, 1], chance[test, state, 0])
            shared, own = math.sqrt(strength[0, state] + TINY), math.sqrt(1 - strength[0, state])
            stretch = 1 / (own * _phi(centre)[2])
            for node in range(len(NODES)):
                x = (centre + shared * NODES[node]) / own
                positive, negative, density = _phi(x)
                given[test, state, 0, node] = negative + EMPTY
                given[test, state, 1, node] = positive + EMPTY
                given[test, state, 2, node] = density * stretch
                given[test, state, 3, node] = density * (NODES[node] / shared + x / own) / (2 * own)


@_in_place
def _grouped(
    cells: Integers, given: Array, product: Array, terms: Integers, states: Array, reverse: Reverse
) -> None:
    """As `_paired`, for the tests that share a person's effect. `product` is room to work."""
    weights, d_chance, d_strength = reverse
    for cell in range(len(cells)):
        for state in range(2):
            total = 0.0
            for node in range(len(NODES)):
                product[node] = WEIGHTS[node]
                for test in range(len(terms)):
                    if terms[test] == 0 and cells[cell, test] != NOT_DONE:
                        product[node] *= given[test, state, cells[cell, test], node]
                total += product[node]
            if not len(weights):
                states[cell, state] *= total
                continue
            for test in range(len(terms)):
                result = cells[cell, test]
                if terms[test] != 0 or result == NOT_DONE:
                    continue
                weight = weights[cell, state] * (2 * result - 1) / max(total, 1e-300)
                for node in range(len(NODES)):
                    others = weight * product[node] / given[test, state, result, node]
                    d_chance[test, state] += others * given[test, state, 2, node]
                    d_strength[0, state] += others * given[test, state, 3, node]


@_in_place
def _with_dependence(
    table: Integers,
    chances: Array,
    shares: Array,
    states: Array,
    dependence: tuple[Integers, Integers, Array],
    slopes: tuple[Array, Array, Array],
    room: tuple[Array, Array],
) -> float:
    """`_mixed`, with the dependent tests put in first and their slopes found, a study at a time."""
    (terms, pairs, strength), (d_chances, d_strength, d_odds) = dependence, slopes
    (given, product), none = room, states[:0]
    summed, last, has_group = 0.0, 0, len(strength) > len(pairs)
    for study in range(len(shares)):
        first, chance = last, chances[study]
        while last < len(table) and table[last, STUDY] == study:
            last += 1
        cells, found = table[first:last, RESULTS:], states[first:last]
        _paired(cells, chance, pairs, strength, terms, found, (none, none, none))
        if has_group:
            _given_effect(chance, strength, terms, given)
            _grouped(cells, given, product, terms, found, (none, none, none))
        summed += _mixed(table[first:last], shares, found, d_odds)
        reverse = found, d_chances[study], d_strength
        _paired(cells, chance, pairs, strength, terms, none, reverse)
        if has_group:
            _grouped(cells, given, product, terms, none, reverse)
    return summed


@_in_place
def _deviations(z: Array, spreads: Array, centring: float, found: Array) -> None:
    """`structure.deviations`, as (study, slot, side). A slot's spreads are a, b and c."""
    tests = len(spreads) - 1
    for slot in range(z.shape[2]):
        a, b, c = spreads[slot, 0], spreads[slot, 1], spreads[slot, 2]
        for study in range(len(z)):
            found[study, slot, 0] = a * z[study, 0, slot]
            found[study, slot, 1] = b * z[study, 0, slot] + c * z[study, 1, slot]
    for side in range(2 if z.shape[2] > tests else 0):
        for study in range(len(z)):
            shift = found[study, tests, side]
            for slot in range(tests):
                shift -= centring * found[study, slot, side]
            for slot in range(tests):
                found[study, slot, side] += shift


@_in_place
def _through_deviations(
    z: Array, spreads: Array, centring: float, d_found: Array, d_z: Array, d_spreads: Array
) -> None:
    tests = len(spreads) - 1
    for side in range(2 if z.shape[2] > tests else 0):
        for study in range(len(z)):
            for slot in range(tests):
                d_found[study, tests, side] += d_found[study, slot, side]
            for slot in range(tests):
                d_found[study, slot, side] -= centring * d_found[study, tests, side]
    for slot in range(z.shape[2]):
        a, b, c = spreads[slot, 0], spreads[slot, 1], spreads[slot, 2]
        d_a = d_b = d_c = 0.0
        for study in range(len(z)):
            first, second = d_found[study, slot, 0], d_found[study, slot, 1]
            d_z[study, 0, slot], d_z[study, 1, slot] = first * a + second * b, second * c
            d_a += first * z[study, 0, slot]
            d_b += second * z[study, 0, slot]
            d_c += second * z[study, 1, slot]
        d_spreads[slot, 0], d_spreads[slot, 1], d_spreads[slot, 2] = d_a, d_b, d_c


@_compiled
def log_likelihood(
    x: Array, odds: Array, z: Array, numbers: Array, integers: Integers
) -> tuple[float, Array, Array, Array]:
    """The log-likelihood, and its slopes in the parameters x, the prevalences' log odds, and z.

    `numbers` and `integers` are from `KernelLayout.packed`, which explains them. The integers end
    with a table of each cell's study, count and results.
    """
    after_rows = HEADER + 4 * integers[3]
    after_pairs = after_rows + 2 * integers[4]
    after_slots = after_pairs + 3 * integers[5]
    rows = integers[HEADER:after_rows].reshape((integers[3], 4))
    pairs = integers[after_rows:after_pairs].reshape((integers[4], 2))
    slots = integers[after_pairs:after_slots].reshape((integers[5], 3))
    table, constants = integers[after_slots:].reshape((-1, RESULTS + integers[2])), numbers[3:]
    size, tests = len(x), integers[2]
    scale, centring, link = numbers[0], numbers[1], int(numbers[2])
    values, d_values = np.empty(size + len(constants)), np.zeros(size + len(constants))
    for at in range(len(values)):
        values[at] = x[at] if at < size else constants[at - size]
    strength, d_strength = np.empty((len(rows) - tests, 2)), np.zeros((len(rows) - tests, 2))
    for term in range(len(strength)):
        for state in range(2):
            strength[term, state] = values[rows[tests + term, state]]
    spreads, d_spreads = np.empty((len(slots), 3)), np.zeros((len(slots), 3))
    for slot in range(len(slots)):
        weight, r = scale if slot < len(slots) - 1 else 1.0, values[slots[slot, 2]]
        spreads[slot, 0] = weight * values[slots[slot, 0]]
        spreads[slot, 1] = weight * values[slots[slot, 1]] * r
        spreads[slot, 2] = weight * values[slots[slot, 1]] * math.sqrt((1 - r) * (1 + r))

    # Each step runs over all studies: within one, a loop is too short to repay starting it.
    studies, terms = len(odds), rows[:tests, TERM]
    shift, d_shift = np.zeros((studies, len(slots), 2)), np.zeros((studies, len(slots), 2))
    chances, rates = np.empty((studies, tests, 2, 2)), np.empty((studies, tests, 2))
    shares, states = np.empty((studies, 2)), np.ones((len(table), 2))
    d_chances, d_odds, d_z = np.zeros(rates.shape), np.zeros(studies), np.zeros(z.shape)
    _deviations(z, spreads, centring, shift)
    for test in range(tests):
        for state in range(2):
            value, slot = values[rows[test, state]], rows[test, SLOT]
            for study in range(studies):
                right, wrong, rate = value, 1 - value, 0.0
                if rows[test, state] < size:
                    right, wrong, rate = _inverse_link(value + shift[study, slot, state], link)
                chances[study, test, state, 1 - state] = right + TINY
                chances[study, test, state, state] = wrong + TINY
                rates[study, test, state] = rate * (1 - 2 * state)
    for study in range(studies):
        shares[study, 0], shares[study, 1], _ = _inverse_link(odds[study], 0)

    _independent(table, chances, terms, states)
    if len(strength):
        dependence, slopes = (terms, pairs, strength), (d_chances, d_strength, d_odds)
        room = np.empty((tests, 2, 4, len(NODES))), np.empty(len(NODES))
        summed = _with_dependence(table, chances, shares, states, dependence, slopes, room)
    else:
        summed = _mixed(table, shares, states, d_odds)
    _through_independent(table, chances, terms, states, d_chances)

    for test in range(tests):
        for state in range(2):
            d_value, slot = 0.0, rows[test, SLOT]
            for study in range(studies):
                change = d_chances[study, test, state] * rates[study, test, state]
                d_value += change
                d_shift[study, slot, state] += change
            d_values[rows[test, state]] += d_value
    _through_deviations(z, spreads, centring, d_shift, d_z, d_spreads)
    for term in range(len(strength)):
        for state in range(2):
            d_values[rows[tests + term, state]] += d_strength[term, state]
    for slot in range(len(slots)):
        weight, r = scale if slot < len(slots) - 1 else 1.0, values[slots[slot, 2]]
        root, by_b, by_c = math.sqrt((1 - r) * (1 + r)), d_spreads[slot, 1], d_spreads[slot, 2]
        d_values[slots[slot, 0]] += weight * d_spreads[slot, 0]
        d_values[slots[slot, 1]] += weight * (by_b * r + by_c * root)
        d_values[slots[slot, 2]] += weight * values[slots[slot, 1]] * (by_b - by_c * r / root)
    return summed, d_values[:size], d_odds, d_z


def by_address(values: Any, numbers: Any, integers: Any, out: Any, sizes: Any) -> None:
    """`log_likelihood` as a tape's kernel: of x, odds and z joined, and `KernelLayout.packed`.

    It adds the standard normal prior of z, which on the tape would take as long as all the rest.
    """
    point, real = carray(values, sizes[0]), carray(numbers, sizes[1])
    studies, effects, whole = integers[0], integers[1], carray(integers, sizes[2])
    z = len(point) - 2 * studies * effects
    odds = z - studies
    height, d_x, d_odds, d_z = log_likelihood(
        point[:odds], point[odds:z], point[z:].reshape((studies, 2, effects)), real, whole
    )
    d_effects = d_z.ravel()
    for at in range(z):
        out[at] = d_x[at] if at < odds else d_odds[at - odds]
    for at in range(z, len(point)):
        out[at] = d_effects[at - z] - point[at]
        height -= point[at] * point[at] / 2
    out[len(point)] = height
