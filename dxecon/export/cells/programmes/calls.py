"""A programme in R: the arguments of the functions in templates/programmes.R, which follow it."""

from collections.abc import Iterable, Mapping

import numpy as np

from dxecon.decision.screening.following import Following
from dxecon.decision.screening.rounds import MEASURES
from dxecon.export.cells.programmes.rounds import RoundCells
from dxecon.export.cells.sheets import Sheet, discount_rate
from dxecon.export.cells.terms import Axis, Call, Cell, Number, Op, Term, in_state, op
from dxecon.graph.expressions.nodes import Expression

PROGRAMMES = "Programmes"


def history_in_r(sheet: Sheet) -> Cell:
    """Each step of a cohort, with what a person in each slot is worth from each cycle on."""
    steps, book = sheet.linear_steps, sheet.book
    pairs = [f"{steps.names[source]} to {steps.names[target]}" for source, target in steps.chances]
    step = _record(
        cycle=sheet.cycle,
        chances=Call("list", steps.chances.values(), pairs),
        **{measure: Call("list", own, steps.names) for measure, own in steps.rewards.items()},
    )
    each = book.formula(f"{sheet.name} steps", step, sheet.axis)
    sources, targets = (_numbers(at + 1 for at in end) for end in zip(*steps.chances, strict=True))
    whole = Call("natural_history", [each, sources, targets], ["steps", "from", "to"])
    return book.named(f"{sheet.name} valued", whole, inherit=False, group=PROGRAMMES)


def followed_in_r(
    node: Expression,
    following: Following,
    who: str,
    sheet: Sheet,
    rounds: Mapping[str, RoundCells],
    weights: list[Term],
) -> dict[str, list[Term]]:
    translate, book, slots = sheet.translate, sheet.book, following.slots
    given: dict[str, Term] = {
        "history": history_in_r(sheet),
        "starts": _numbers(slot + 1 for slot in slots.first),
    }
    if rounds:
        true = (
            slots.true_states.index(s) + 1 if s in slots.true_states else 0 for s in slots.states
        )
        timing = following.trace.cohort.chain.timing
        _hold_the_cycle(sheet)
        given |= {
            "followed": _numbers(slot + 1 for slot in slots.followed),
            "true_state": _numbers(true),
            "weights": Call("list", weights),
            "tracks": Call("list", (_track(following, own) for own in rounds.values()), rounds),
            "discount": _record(**{m: discount_rate(book, sheet.cohort, m) for m in MEASURES}),
            **{key: sheet.read(timing[key]) for key in ("start_age", "cycle_years")},
        }
    call = Call(
        "follow_programme", [*given.values(), Op("draws", (), np.array(1.0), None)], [*given, "n"]
    )
    both = book.named(who, call, inherit=False, group=PROGRAMMES)
    found = {}
    for at, measure in enumerate(MEASURES):
        total = Op(measure, (both,), translate.means[node][:, at, 0], translate.states)
        # The two come from one call, but only one of them may rest on a secret.
        total.secret = _is_secret(call, {*MEASURES} - {measure})
        if total.secret and book.redact:
            total.value = np.full(total.value.shape, np.nan)
        cell = book.named(f"{measure} {who}", total, inherit=False, home=PROGRAMMES)
        found[measure] = [in_state(cell, state) for state in range(translate.states.size)]
    return found


def _hold_the_cycle(sheet: Sheet) -> None:
    if not sheet.years.secret:
        change = op("abs", sheet.years - float(sheet.years.value))
        remedy = "The horizon and the moves may not follow. Use --set, and export again."
        sheet.book.limit(f"The change in {sheet.chain.timing['cycle_years']}", change, 1e-9, remedy)


def _track(following: Following, own: RoundCells) -> Term:
    nodes, timing, translate = following.values.nodes, own.track.timing, own.translate
    when: dict[str, Term] = {}
    if timing.regular and timing.regular[0] in nodes:
        keys = ("from", "to", "every")
        when = {key: translate(nodes[name]) for key, name in zip(keys, timing.regular, strict=True)}
    else:
        ages = (node for name, node in nodes.items() if name.startswith(f"{timing.whole}."))
        when["ages"] = Call("list", map(translate, ages))
    return _record(**when, round=_round(following, own))


def _round(following: Following, own: RoundCells) -> Cell:
    """A list for each true state. If it reads a clock, a function of the cycle gives those."""
    states, tracks = following.slots.states, [None, *following.tracks]
    in_each = []
    for at, exits in enumerate(own.exits):
        ends = (
            _record(
                chance=chance,
                move=Number(0 if move is None else states.index(move) + 1),
                track=Number(tracks.index(track)),
            )
            for (move, track), chance in exits.items()
        )
        amounts = {measure: own.amounts[measure][at] for measure in MEASURES}
        in_each.append(_record(**amounts, exits=Call("list", ends)))
    name, whole = f"round {own.name}", Call("list", in_each, own.states)
    return own.translate.book.formula(name, whole, own.axis or PROGRAMMES)


def _is_secret(term: Term | None, others: set[str]) -> bool:
    """Apart from the arguments that have these names."""
    if isinstance(term, Cell) and isinstance(term.formula, Call):
        axis = term.home if isinstance(term.home, Axis) else None
        return _is_secret(term.formula, others) or bool(
            axis and axis.horizon and axis.horizon.secret
        )
    if not isinstance(term, Call):
        return bool(term and term.secret)
    pairs = zip(term.keys or [""] * len(term.args), term.args, strict=True)
    return any(
        _is_secret(arg, others) for key, arg in pairs if not (term.is_record and key in others)
    )


def _record(**fields: Term) -> Term:
    return Call("list", fields.values(), fields, is_record=True)


def _numbers(numbers: Iterable[int]) -> Term:
    return Call("c", map(Number, numbers))
