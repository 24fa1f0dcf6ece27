"""How often those who are still missed come back. Each visit finds a share p of them.

In continuous time a random delay is a rate r. A fixed delay d is a burst of visits at d, 2 d and so
on, which lasts 1 / 2048 of a cycle and is as fast as gives everyone one visit on average.

By cycles, a visit that falls within a cycle is shared between that cycle's two ends, in the shares
that keep its mean time. So with V(t) the visits that a person has had by t, and M(k) its mean over
cycle k, there are M(1) at the start, and (M(k + 1) - M(k)) / (1 - p M(k)) at the end of cycle k for
each person who is still missed.
"""

import math
from collections.abc import Callable

from dxecon.decision.delays.amounts import ONE, times
from dxecon.decision.delays.delay import HEADING, Delay
from dxecon.graph.expressions.nodes import Expression, Labelled, add_up, apply, as_expression
from dxecon.graph.scope import Scope

# A burst must be slower than the greatest hazard of a step, which is 2^16.
BURSTS_A_CYCLE, MOST_HAZARD = 2048, 27
SMALL = 1e-9


def visits_a_year(delay: Delay, scope: Scope, state: str, years: Expression) -> Expression:
    """In continuous time. `years` is the length of a cycle."""
    if delay.after is None:
        return scope.expression(delay.rates[state])
    time, after = scope.expression("time"), scope.expression(delay.after)
    found, width = delay.visit(scope, state).chance, years / BURSTS_A_CYCLE
    pace = as_expression(MOST_HAZARD)
    if found is not ONE:
        hazard = -apply("log", apply("max", 1 - found, math.exp(-MOST_HAZARD)))
        pace = apply("ifelse", apply("<", found, SMALL), 1, hazard / found)
    starts = [times(as_expression(visit), after) for visit in range(1, delay.visits + 1)]
    bursts = add_up(apply(">=", time, at) * apply("<", time, at + width) for at in starts)
    return Labelled(f"{delay.name}: visits a year", HEADING).of(bursts * pace / width)


def visits_at_start(delay: Delay, scope: Scope, state: str, years: Expression) -> Expression:
    """By cycles, before the first."""
    found = delay.visit(scope, state).chance
    if delay.after is not None:
        return _mean_visits(delay, scope, found, years, as_expression(0))
    expected = scope.expression(delay.rates[state]) * years
    hazard = apply("max", times(found, expected), 1e-6)  # any less is lost to rounding
    return expected * (1 - apply("exprel", -hazard)) / hazard


def visits_at_end(delay: Delay, scope: Scope, state: str, years: Expression) -> Expression:
    """By cycles, at the end of each."""
    found, time = delay.visit(scope, state).chance, scope.expression("time")
    if delay.after is None:
        expected = scope.expression(delay.rates[state]) * years
        visits = expected * apply("exprel", -times(found, expected))
    else:
        now, then = (_mean_visits(delay, scope, found, years, at) for at in (time, time + years))
        visits = apply(
            "min", (then - now) / apply("max", 1 - times(found, now), SMALL), _most(found)
        )
    return Labelled(f"{delay.name}: visits at the cycle's end", HEADING).of(visits)


def share_ahead(delay: Delay, scope: Scope, state: str, years: Expression) -> Expression:
    """Of the visits at a cycle's end, the share that truly fall in the next cycle."""
    found, time = delay.visit(scope, state).chance, scope.expression("time")
    if delay.after is None:
        hazard = apply("max", times(found, scope.expression(delay.rates[state]) * years), 1e-6)
        early, late = apply("exprel", hazard), apply("exprel", -hazard)
        return (1 - late) / (early - late)
    now, then = (_mean_visits(delay, scope, found, years, at) for at in (time, time + years))
    so_far = _visits(delay, scope, found, lambda due: apply("<", due, time + years))
    return (then - so_far) / apply("max", then - now, SMALL)


def _most(found: Expression) -> Expression:
    """The visits that find everyone, which rounding must not pass."""
    return apply("/", 1, apply("max", found, SMALL))


def _mean_visits(
    delay: Delay, scope: Scope, found: Expression, years: Expression, start: Expression
) -> Expression:
    """M, for the cycle that starts then."""

    def share_after(due: Expression) -> Expression:
        return apply("min", apply("max", (start + years - due) / years, 0), 1)

    return _visits(delay, scope, found, share_after)


def _visits(
    delay: Delay, scope: Scope, found: Expression, weight: Callable[[Expression], Expression]
) -> Expression:
    """The visits that a person has, each with a weight for the time at which it is due."""
    assert delay.after
    still_missed, terms = ONE, []
    for visit in range(1, delay.visits + 1):
        due = times(as_expression(visit), scope.expression(delay.after))
        terms.append(times(still_missed, weight(due)))
        still_missed = times(still_missed, 1 - found)
    return add_up(terms)
