"""Checks that follow people: through the tree, and through a cohort's cycles."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps

import numpy as np

from dxecon.decision.markov.chain import Chain, Move
from dxecon.decision.markov.hazards import Competing
from dxecon.decision.markov.trace import CONTINUOUS, MEASURES
from dxecon.decision.pathways.ledger import walk
from dxecon.decision.pathways.tree import Leaf
from dxecon.decision.pathways.versions import opening_scope
from dxecon.decision.people import STATE
from dxecon.display import number, percent
from dxecon.errors import listed
from dxecon.formulas.operations import CERTAIN
from dxecon.graph.definitions import fixed
from dxecon.graph.named_values import Value
from dxecon.psa.checks.subject import Followed, Subject, Watched
from dxecon.psa.checks.trials import AT_LEAST, AT_MOST, Findings, Trial, attempt
from dxecon.spec.sections.markov import EARLIER

NO_COHORTS = "The model has no Markov cohort."
NEVER, AT_ONCE = "<never>", "<at once>"  # the names of chances of 0 and 1
# A horizon is a lifetime if mortality follows age for this long and up to this age. Even the most
# hopeful life tables then leave well under a quarter alive.
LIFETIME_YEARS, LIFETIME_AGE, MOST_ALIVE = 20, 100, 0.25
HIGHER = 0.02  # added to each discount rate
_DEAD = re.compile(r"(?<![a-z])(dead|deaths?|died|deceased)(?![a-z])", re.IGNORECASE)


def _each_cohort(trials: Callable[[Followed], Findings]) -> Callable[[Subject], Findings]:
    @wraps(trials)
    def check(subject: Subject) -> Findings:
        if not subject.cohorts:
            yield NO_COHORTS
        for followed in subject.cohorts:
            yield from attempt(followed.label, partial(trials, followed))

    return check


def _total(engine: Watched, measure: str, *, discounted: bool = False) -> float:
    return float(engine.result.totals[measure][int(discounted), 0])


def people_are_kept(subject: Subject) -> Findings:
    structure, scope = subject.structure, subject.run.scope
    for name in structure.strategies:
        whole, least = np.zeros(1), 0.0
        for node, _, reach in walk(structure, name, scope):
            least = min(least, reach.min())
            if isinstance(node, Leaf):
                whole = whole + reach
        shares = structure.people.shares(opening_scope(structure, name, scope))
        yield Trial(f"The sum of the leaves of {name}", whole, 1)
        yield Trial(f"The sum of the true states under {name}", shares.sum(axis=STATE), 1)
        yield Trial(f"The least probability in {name}", min(least, shares.min()), 0, AT_LEAST)
    for followed in subject.drawn_cohorts:
        seen, label = followed.as_written, followed.label
        yield Trial(f"The least share of a state of {label}", seen.least_share, 0, AT_LEAST)
        # Each cycle may lose what the engine allows a row of probabilities to be off by.
        slack = 1e-9 * seen.cycles
        yield Trial(f"The sum of the states of {label} in a cycle", seen.sums, 1, slack=slack)


def the_dead_stay_dead(subject: Subject) -> Findings:
    left = []
    for followed in subject.drawn_cohorts:
        chain, seen, label = followed.cohort.chain, followed.as_written, followed.label
        for at, state in enumerate(chain.states):
            is_final = all(move.to == state.name for move in state.moves)
            if state.alive and (_DEAD.search if is_final else _DEAD.fullmatch)(state.name):
                what = f"The share of {label} that ends in {state.name} but counts as alive"
                hint = "Give that state `alive: false`."
                yield Trial(what, seen.result.trace[-1, at], 0, hint=hint)
        if all(state.alive for state in chain.states):
            continue
        alive, years = followed.cohort.alive(seen.result), seen.cycles * seen.years
        left.append(f"{percent(alive, 2)} of {label} after {number(years)} years")
        yield Trial(f"The largest fall in the dead of {label}", -seen.least_deaths, 0, AT_MOST)
        chances = [move.chance for state in chain.states for move in state.moves if move.chance]
        if chain.has_age and "age" in followed.scope.graph.behind(chances):
            age = followed.scope[f"{chain.name}.start_age"].mean() + years
            if age >= LIFETIME_AGE and years >= LIFETIME_YEARS:
                what = f"The share of {label} alive at the age of {number(age)}"
                hint = "Check the sign and units of mortality, and that every state has some."
                yield Trial(what, alive, MOST_ALIVE, AT_MOST, hint=hint)
    if left:
        yield f"Left alive: {listed(left, most=6)}."
    else:
        yield "No cohort has a state with `alive: false`." if subject.cohorts else NO_COHORTS


@_each_cohort
def full_health(followed: Followed) -> Findings:
    states = followed.cohort.chain.states
    numbers = {move.qalys: 0.0 for state in states for move in state.moves if move.qalys}
    for state in states:
        # A state that the dead only pass through may carry a toll. One that they stay in may not.
        if state.alive or state.tunnel > 1 or any(move.to != state.name for move in state.moves):
            numbers[state.utility] = float(state.alive)
    well = followed.run(numbers)
    yield Trial(
        f"QALYs of {followed.label} in full health",
        _total(well, "qalys"),
        _total(well, "life_years"),
        hint="Look for a `utility` on a state whose people are not alive.",
    )


def _with_mortality(chain: Chain, *, certain: bool) -> Chain:
    """The chain in which nobody dies, or everybody does at once."""
    dead = [state.name for state in chain.states if not state.alive]
    states = []
    for state in chain.states:
        if state.alive:
            kept = [move for move in state.moves if (move.to in dead) == certain]
            taker, *others = sorted(kept, key=lambda move: move.chance is not None) or [
                Move(dead[0] if certain else state.name, None)
            ]
            shut = [m for m in state.moves if m is not taker and (certain or m not in others)]
            moves = [replace(taker, chance=None), *(replace(m, chance=NEVER) for m in shut)]
            state = replace(state, moves=(*moves, *(() if certain else others)))
        states.append(state)
    return replace(chain, states=tuple(states))


def _with_death_rates(chain: Chain, *, certain: bool) -> Chain:
    """The same where all moves are rates, which must stay so if time is to stay continuous."""
    dead = [state.name for state in chain.states if not state.alive]
    states = []
    for state in chain.states:
        if state.alive:
            deaths = [move for move in state.moves if move.to in dead]
            moves = {move.to: move for move in state.moves}
            for move in state.moves if certain else deaths:
                moves[move.to] = move if move.to == state.name else replace(move, chance=NEVER)
            if certain:
                taker = deaths[0] if deaths else Move(dead[0], None)
                moves[taker.to] = replace(taker, chance=AT_ONCE)
            state = replace(state, moves=tuple(moves.values()))
        states.append(state)
    return replace(chain, states=tuple(states))


def _with_curves(chain: Chain, *, certain: bool) -> Chain:
    """The same for a partition: every curve falls at once, or overall survival never does."""
    states = list(chain.states)
    for at in range(len(states) - 1) if certain else [-2]:
        curve, staying = states[at].moves
        curve = replace(curve, chance=AT_ONCE if certain else NEVER)
        states[at] = replace(states[at], moves=(curve, staying))
    return replace(chain, states=tuple(states), gives_way=EARLIER)


def _under_mortality(followed: Followed, *, certain: bool, cycles: int = 0) -> Watched:
    chain, numbers = followed.cohort.chain, _for_cycles(followed, cycles) if cycles else {}
    if followed.as_written.result.counting != CONTINUOUS and not chain.is_partitioned:
        return followed.run({NEVER: 0} | numbers, chain=_with_mortality(chain, certain=certain))
    rates = {f"{NEVER}.rate": 0.0, f"{AT_ONCE}.rate": CERTAIN}
    chances = {
        name.removesuffix(".rate"): Value(
            Competing(name, (name,), chain.timing["cycle_years"]), chain.place
        )
        for name in rates
    }
    given = {n: Value(fixed(x), chain.place, finite=False) for n, x in rates.items()}
    changed = replace(followed, scope=followed.scope.redefine(given | chances))
    change = _with_curves if chain.is_partitioned else _with_death_rates
    return changed.run(numbers, chain=change(chain, certain=certain))


def _for_cycles(followed: Followed, cycles: int) -> dict[str, float]:
    name = followed.cohort.chain.name
    return {f"{name}.cycles": cycles, f"{name}.cycle_years": followed.as_written.years}


@_each_cohort
def mortality(followed: Followed) -> Findings:
    chain, label, own = followed.cohort.chain, followed.label, followed.as_written
    living = np.array([state.alive for state in chain.states])
    immortal = _under_mortality(followed, certain=False)
    horizon = own.result.trace[0] @ living * own.cycles * own.years
    yield Trial(f"Life years of {label} if nobody dies", _total(immortal, "life_years"), horizon)
    if living.all():
        return
    doomed = _under_mortality(followed, certain=True)
    # By then everyone has passed through any tunnel or state that charges for a death.
    settled = 1 + sum(state.tunnel for state in chain.states if not state.alive)
    # A state of the dead that is left at a rate is never quite empty.
    lingers = own.result.counting == CONTINUOUS and any(
        state.moves[1:] for state in chain.states if not state.alive
    )
    if settled < own.cycles and not lingers:
        early = _under_mortality(followed, certain=True, cycles=settled)
        for measure in MEASURES[:2]:
            yield Trial(
                f"{label}: {_word(followed, measure)} added after everyone has died",
                _total(doomed, measure) - _total(early, measure),
                0,
                slack=1e-12 * abs(_total(doomed, measure)),
                hint="Put a one-off amount on each move to the dead state, not on that state.",
            )
    what = f"The share of {label} alive after one cycle of certain death"
    yield Trial(what, doomed.result.trace[1] @ living, 0)


def _no_more(followed: Followed, changed: Watched, how: str, measures: list[str]) -> Findings:
    own = followed.as_written
    for measure in measures:
        if measure in own.negative:
            word = _word(followed, measure)
            yield f"A reward is negative, so {word} of {followed.label} may rise."
        else:
            found, most = (_total(engine, measure, discounted=True) for engine in (changed, own))
            yield Trial(f"{followed.label}: {_word(followed, measure)} {how}", found, most, AT_MOST)


@_each_cohort
def discounting(followed: Followed) -> Findings:
    rates, own = followed.cohort.rates, followed.as_written
    free = followed.run(rates=dict.fromkeys(rates, 0.0))
    for measure in MEASURES:
        what = f"{followed.label}: {_word(followed, measure)} at rates of 0"
        yield Trial(what, _total(free, measure, discounted=True), _total(own, measure))
    steep = followed.run(rates={measure: rate + HIGHER for measure, rate in rates.items()})
    how = f"at rates {100 * HIGHER:g} points higher"
    yield from _no_more(followed, steep, how, ["life_years", "cost", "qalys"])


@_each_cohort
def shorter_horizon(followed: Followed) -> Findings:
    chain, cycles = followed.cohort.chain, followed.as_written.cycles
    if cycles == 1:
        yield f"{followed.label} has only one cycle."
        return
    length = f"{chain.name}.cycles"
    read = [name for name in chain.names if name not in _for_cycles(followed, 1)]
    half = followed.run(_for_cycles(followed, cycles // 2))
    # A reward that is paid in the last cycle is rightly worth more when that comes sooner.
    measures = ["life_years"] if length in followed.scope.graph.behind(read) else list(MEASURES)
    yield from _no_more(followed, half, f"in {cycles // 2:,} of {cycles:,} cycles", measures)


def _word(followed: Followed, measure: str) -> str:
    return followed.cohort.chain.effect.measures[measure]
