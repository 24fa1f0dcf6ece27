"""A cohort in continuous time, for all rows at once.

Each step gives the years that people spend in each state. A reward adds its amount times those
years, and a toll its amount times its move's rate times those years.

A tunnel is cut into stages as long as a step, of which only the first can be entered. People leave
a later stage in closed form, and arrive at the step's start or end in the shares that keep the mean
time of their arrival. Of those in a stage, years / (exp(R h) - 1) x R pass on to the next, where R
is the rate of leaving and h the stage's length. So each person's chance of passing through a stage,
and mean time in it, are exact whenever they entered.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dxecon.decision.markov import trace
from dxecon.decision.markov.chain import State
from dxecon.decision.markov.clocks import IN_STATE, SPANS, TIME
from dxecon.decision.markov.engine import BaseEngine
from dxecon.decision.markov.exponential import FEW, Exponential, apply
from dxecon.decision.markov.hazards import equivalent_rates
from dxecon.decision.markov.state_values import chances_of, rewards_of
from dxecon.decision.markov.steps import INSTANT, Steps
from dxecon.decision.markov.trace import CONTINUOUS, CohortResult, Item
from dxecon.errors import InputError
from dxecon.formulas.operations import CERTAIN
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.streams import Array

# The greatest hazard of leaving a state within a step. An infinite rate is slowed to this.
HALVINGS = 16
FASTEST = 2.0**HALVINGS
TINY = 1e-300


class _Values(NamedTuple):
    """Those of one state."""

    rates: dict[str, Array]  # of each move to another
    rewards: dict[Item, Array]  # for a year, with each toll at the rate of its move


class _Stays(NamedTuple):
    """What becomes of one person in each stage of a tunnel, over a step."""

    years: Array  # spent there
    left: Array  # the chance of being there at the end
    early: Array  # times a move's rate: the chance of arriving by it at the step's start
    late: Array  # the same, at its end
    passing: Array  # the rate of passing on to the next stage


@dataclass
class Continuous(BaseEngine):
    """Values have the axes (step, stage of a tunnel, row), each left out if they do not vary."""

    fineness: int = 1
    _steady: dict[str, _Stays] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.steps = Steps(self.reading, self.cycles, self.years, self.fineness)
        states = self.chain.states
        self.index = {state.name: at for at, state in enumerate(states)}
        self.stages = {state.name: self.steps.stages(state) for state in states}
        self.tunnels = [state for state in states if self.stages[state.name] > 1]
        self.parts = {s.name: self.steps.parts(s) for s in self.tunnels}
        self.edges = [(s.name, m.to) for s in states for m in s.moves if m.to != s.name]
        ends = ([self.index[edge[end]] for edge in self.edges] for end in (0, 1))
        self.exponential = Exponential(next(ends), next(ends), len(states))
        self.counted = sorted({0.0, *self.rates.values()}, key=bool)
        self.forces = np.log1p(self.counted)[:, None]

    def _prepare(self, shares: Mapping[str, Array]) -> int:
        """Lay out the steps and place people. Returns how many steps to work out together."""
        self.knots = self.steps.knots()
        count, states = len(self.knots) - 1, self.chain.states
        self._check_size(self.stages, (count, "steps"))
        # The first step shows which values vary by row, and so how much each step takes.
        first = self._values(0, 1)
        rates = [rate for row, _ in first.values() for rate in row.values()]
        rows = max(a.shape[-1] for a in (self.knots, *shares.values(), *rates))
        widest = max([rows, *(a.shape[-1] for _, own in first.values() for a in own.values())])
        size = max(1, trace.BLOCK // (widest * (sum(self.stages.values()) + 3 * len(states))))
        self.first = np.zeros((len(states), rows))  # in each state's first stage
        for name, share in shares.items():
            self.first[self.index[name]] = share
        self.later = {s.name: np.zeros((self.stages[s.name] - 1, rows)) for s in self.tunnels}
        return size

    def run(self) -> CohortResult:
        size = self._prepare(self.first_shares())
        count, (states, rows) = len(self.knots) - 1, self.first.shape
        self.stays = {
            name: np.zeros((len(self.counted), n, rows)) for name, n in self.stages.items()
        }
        self.means = np.zeros((self.cycles + 1, states))
        self.means[0] = self.first.mean(axis=-1)
        for begin in range(0, count, size):
            self._block(begin, min(begin + size, count))
        return self._result(self.means, CONTINUOUS)

    def _block(self, begin: int, end: int) -> None:
        values = self._values(begin, end)
        rates = {name: row for name, (row, _) in values.items()}
        starts, lengths, cycles = self._timing(begin, end)
        discounts = self.forces * lengths[:, None] * (not self.chain.discount_at)
        shares, in_first, in_later = self._follow(rates, lengths, discounts)
        self._note(shares, begin, end)
        if at := self.chain.discount_at:
            starts = (cycles - (at == "start")) * self.years
        factors = np.exp(-self.forces * starts[:, None])  # (step, rate, row)
        in_first *= factors[:, :, None]
        spread = factors * mean_survival(discounts)
        is_last = end == len(self.knots) - 1
        for name, (_, rewards) in values.items():
            first, later = in_first[:, :, self.index[name]], in_later.get(name)
            self.stays[name][:, 0] += first.sum(axis=0)
            if later is not None:
                self.stays[name][:, 1:] += _over_steps(spread, later)
            for item, amount in rewards.items():
                kinds = [0, self.counted.index(self.rates[item.measure])]
                if amount.ndim == 3:
                    found = (first[:, kinds] * amount[:, :1]).sum(axis=0)
                    if later is not None:
                        each = np.einsum("kjr,kjr->kr", later, _after_first(amount))
                        found = found + (spread[:, kinds] * each[:, None]).sum(axis=0)
                    self._add(item, found)
                elif is_last:  # a steady reward needs only the years spent in the state
                    self._add(item, (self.stays[name][kinds] * amount).sum(axis=1))

    def _follow(
        self, rates: Mapping[str, Mapping[str, Array]], lengths: Array, discounts: Array
    ) -> tuple[Array, Array, dict[str, Array]]:
        """Over some steps: the shares before and after each, and the years spent in each stage.

        Those in first stages are (step, rate, state, row), discounted to the step's start. Those in
        a tunnel's later stages are (step, stage, row), and not discounted.
        """
        count = len(lengths)
        shares = np.empty((count + 1, *self.first.shape))
        in_first = np.empty((count, len(self.counted), *self.first.shape))
        in_later = {name: np.empty((count, *own.shape)) for name, own in self.later.items()}
        self._gather(shares[0])
        own = [rates[source][target] for source, target in self.edges]
        steady = all(rate.ndim < 3 for rate in own)
        leaving = np.broadcast_arrays(lengths, *(_full(rate)[:, 0] for rate in own))
        hazards = np.stack(leaving, axis=1)[:, 1:] * lengths[:, None]
        matrices = self._matrices(hazards, discounts)
        is_whole = (lengths == self.steps.length).all(axis=-1)
        tunnels = [
            (
                self.index[state.name],
                self.later[state.name],
                in_later[state.name],
                self._tunnel(state.name, rates[state.name], lengths, is_whole),
                [(self.index[to], _after_first(_full(r))) for to, r in rates[state.name].items()],
            )
            for state in self.tunnels
        ]
        for step in range(count):
            arrivals = []
            for _, later, _, stays, moves in tunnels:
                early, late = later * _at(stays.early, step), later * _at(stays.late, step)
                for target, rate in moves:
                    self.first[target] += np.einsum("jr,jr->r", early, _at(rate, step))
                    arrivals.append((target, np.einsum("jr,jr->r", late, _at(rate, step))))
            if matrices is not None:
                found = apply(matrices[step], self.first)
            else:
                found = self.exponential.step(
                    self.first, hazards[step], discounts[step], steady=steady and is_whole[step]
                )
            self.first = found[0]
            np.multiply(found[1:], lengths[step], out=in_first[step])
            for at, later, spent, stays, _ in tunnels:
                passing = _at(stays.passing, step)
                np.multiply(later, _at(stays.years, step), out=spent[step])
                later *= _at(stays.left, step)
                onward = np.minimum(spent[step, :-1] * passing[1:-1], later[:-1])
                later[:-1] -= onward
                later[1:] += onward
                entering = np.minimum(in_first[step, 0, at] * passing[0], self.first[at])
                self.first[at] -= entering
                later[0] += entering
            for target, people in arrivals:
                self.first[target] += people
            self._gather(shares[step + 1])
        return shares, in_first, in_later

    def _matrices(self, hazards: Array, discounts: Array) -> Array | None:
        """Those of every step at once, if they are few, as at the means."""
        count, _, rows = hazards.shape
        size = self.exponential.size
        if count < size or count * rows * size**2 > FEW:
            return None
        discounts = np.broadcast_to(discounts, (*discounts.shape[:2], rows))
        flat = (
            np.moveaxis(a, 0, 1).reshape(a.shape[1], count * rows) for a in (hazards, discounts)
        )
        found = self.exponential.matrices(*flat)
        return np.moveaxis(found.reshape(-1, size, size, count, rows), 3, 0).copy()

    def _gather(self, shares: Array) -> None:
        shares[:] = self.first
        for name, later in self.later.items():
            shares[self.index[name]] += later.sum(axis=0)

    def _tunnel(
        self, name: str, rates: Mapping[str, Array], lengths: Array, is_whole: Array
    ) -> _Stays:
        total = sum(rates.values(), np.full(1, TINY))
        is_steady = total.ndim < 3 and is_whole.all()
        if is_steady and name in self._steady:
            return self._steady[name]
        total, stage = _full(total), self.steps.length
        span = stage if is_whole.all() else lengths[:, None]
        later = _after_first(total)
        hazard = later * span
        staying, left = mean_survival(hazard), np.exp(-hazard)
        with np.errstate(over="ignore"):
            passing = total / np.expm1(total * stage)
        stays = _Stays(
            span * staying,
            left,
            (1 - staying) / later,
            np.maximum(staying - left, 0) / later,
            np.broadcast_to(passing, (len(total), self.stages[name], total.shape[-1])),
        )
        return self._steady.setdefault(name, stays) if is_steady else stays

    def _note(self, shares: Array, begin: int, end: int) -> None:
        """Add the shares after each step that ends a cycle to the trace of means."""
        self.watch.shares(shares, np.array([not state.alive for state in self.chain.states]))
        knots = self.knots[begin : end + 1]
        whole = np.round(knots[1:] / self.steps.length).astype(int)
        cycles, part = np.divmod(whole, self.steps.per_cycle)
        closes = (knots[1:] == whole * self.steps.length) & (part == 0) & (knots[1:] > knots[:-1])
        after = shares[1:] if knots.shape[-1] > 1 else shares[1:].mean(axis=-1, keepdims=True)
        np.add.at(self.means, cycles[closes], np.moveaxis(after, 1, -1)[closes] / knots.shape[-1])

    def _timing(self, begin: int, end: int) -> tuple[Array, Array, Array]:
        """The start, length and cycle of some steps, each as (step, row)."""
        starts, usual = self.knots[begin:end], self.steps.length
        lengths = self.knots[begin + 1 : end + 1] - starts
        lengths = np.where(np.abs(lengths - usual) < 1e-10 * usual, usual, lengths)
        cycles = np.minimum((starts + lengths / 2) // self.years + 1, self.cycles)
        return starts, lengths, cycles

    def _values(self, begin: int, end: int) -> dict[str, _Values]:
        starts, lengths, cycles = (each[:, None] for each in self._timing(begin, end))
        usual = np.array([self.steps.length])
        spans = {SPANS[TIME]: np.maximum(lengths, INSTANT), SPANS[IN_STATE]: usual}
        running = self.reading.continuously.at(self._clocks(cycles, starts + lengths / 2) | spans)
        stepping = self.reading.by_cycles.at(self._clocks(cycles, (cycles - 1) * self.years))
        found = {}
        for state in self.chain.states:
            try:
                found[state.name] = self._state(state, running, stepping)
            except InputError as error:
                if end == begin + 1:
                    raise self._in_cycle(error, state, int(cycles.min())) from None
                for step in range(begin, end):  # again, to find the first at fault
                    self._values(step, step + 1)
                raise
        return found

    def _state(self, state: State, running: Arguments, stepping: Arguments) -> _Values:
        if not self._remembers(state):
            return self._read(state, running, stepping)
        stage = np.arange(self.stages[state.name])[:, None]
        cycle = np.minimum(stage // self.steps.per_cycle + 1, state.tunnel)
        stepping = stepping.at({"cycle_in_state": cycle, IN_STATE: (cycle - 1) * self.years})
        parts = []
        for middle, length in self.parts[state.name]:
            clocks = {IN_STATE: middle, SPANS[IN_STATE]: np.maximum(length, INSTANT)}
            own = self._read(state, running.at({"cycle_in_state": cycle, **clocks}), stepping)
            parts.append((length / self.steps.length, own))
        if len(parts) == 1:
            return parts[0][1]
        rates, rewards = (_mixed((share, own[at]) for share, own in parts) for at in (0, 1))
        return _Values(rates, rewards)

    def _read(self, state: State, running: Arguments, stepping: Arguments) -> _Values:
        if (names := self.start.layout.rates[state.name]) is None:
            chances = chances_of(state, stepping)
            rates = self._slowed(equivalent_rates(state.name, chances, self.years, self.chain.dead))
        else:
            key = tuple(names.items())
            rates = running.remember(key, names.values(), lambda s: self._rates(state, names, s))
        rewards = list(rewards_of(self.start, state, running))
        self.watch.rewards(rewards)
        # A toll for staying is paid once in each cycle.
        paces = {at: rates.get(move.to, 1 / self.years) for at, move in enumerate(state.moves)}
        yearly = (
            (1.0 if move is None else paces[move], {item: amount}) for item, move, amount in rewards
        )
        return _Values(rates, _mixed(yearly))

    def _rates(self, state: State, names: Mapping[str, str], scope: Arguments) -> dict[str, Array]:
        rates = {to: scope[name] for to, name in names.items()}
        if any(np.isnan(rate.max()) for rate in rates.values()):
            chances_of(state, scope)  # which says where it is undefined
        return self._slowed(rates)

    def _slowed(self, rates: dict[str, Array]) -> dict[str, Array]:
        most = FASTEST / self.steps.length
        if sum(rate.max() for rate in rates.values()) <= most:
            return rates
        rates = {to: np.minimum(rate, CERTAIN) for to, rate in rates.items()}
        scale = most / np.maximum(sum(rates.values()), most)
        return {to: rate * scale for to, rate in rates.items()}


def _mixed(parts: Iterable[tuple[Array | float, Mapping[Any, Array]]]) -> dict[Any, Array]:
    """The sum, for each key, of each part's weight times its value."""
    found: dict[Any, Array] = {}
    for weight, values in parts:
        for key, value in values.items():
            found[key] = found[key] + weight * value if key in found else weight * value
    return found


def mean_survival(hazard: Array) -> Array:
    """(1 - exp(-hazard)) / hazard: the mean share of a step that is spent before leaving."""
    negative = -np.maximum(hazard, TINY)
    return np.expm1(negative) / negative


def _full(values: Array) -> Array:
    return values.reshape((1,) * (3 - values.ndim) + values.shape)


def _after_first(values: Array) -> Array:
    return values[:, 1:] if values.shape[1] > 1 else values


def _at(values: Array, step: int) -> Array:
    return values[step % len(values)]


def _over_steps(weights: Array, years: Array) -> Array:
    if weights.shape[-1] == 1:
        return np.tensordot(weights[..., 0], years, (0, 0))
    return np.einsum("kdr,kjr->djr", weights, years)
