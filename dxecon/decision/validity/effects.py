"""Models whose effect, if it is not QALYs, would be wrong in silence."""

from collections.abc import Iterator

from dxecon.decision.effect_amounts import NOTHING, ONE, follows_lives
from dxecon.decision.structure import Structure
from dxecon.decision.validity.lifetimes import totals_read
from dxecon.decision.varying import each


def effect_faults(structure: Structure) -> list[str]:
    if structure.effect.is_qalys:
        return []
    return [*_no_threshold(structure), *_costs_of_qalys(structure), *uncounted_lives(structure)]


def _no_threshold(structure: Structure) -> Iterator[str]:
    """The default, and that of a preset, are for a QALY."""
    effect = structure.effect
    if not effect.is_none and "wtp" not in structure.settings.written():
        yield (
            f"{structure.place / 'settings' / 'effect'}: the usual willingness to pay is for a "
            f"QALY. Give `wtp`, as the most that would be paid for each {effect.gained}."
        )


def _costs_of_qalys(structure: Structure) -> Iterator[str]:
    for name in (name for name in structure.amounts("cost") if name in structure.used):
        for total in totals_read(structure, structure.graph, [name]):
            if total.endswith(".qalys"):
                yield (
                    f"{structure.graph.place(name)}: this cost reads {total}, but QALYs are worked "
                    "out only where they are the measure of effect. Give it as a number."
                )


def uncounted_lives(structure: Structure) -> Iterator[str]:
    """Outcomes whose people live on, by what was written, but add nothing to the effect."""
    effect, graph, outcomes = structure.effect, structure.graph, structure.outcomes
    if not follows_lives(effect, structure.counts.get(structure.settings.effect)):
        return
    for (state, action), payoff in outcomes.payoffs.items():
        if payoff.cohort or payoff.programme or (state, action) in outcomes.without_cohort:
            continue
        if not {NOTHING, ONE}.issuperset(each(payoff.qalys)):
            continue
        place, qalys = outcomes.place / state / action, f"outcomes.{state}.{action}.qalys"
        written = [graph.values[name] for name in graph.implied.get(qalys, [qalys])]
        if totals_read(structure, graph, each(payoff.cost)):
            yield (
                f"{place}: its cost reads a cohort, but nothing gives its {effect.plural}. Name "
                "that cohort under `cohort`, or write `cohort: none`."
            )
        elif effect.kind == "life_years" and any(own.text not in ("", "0") for own in written):
            yield (
                f"{place}: this has QALYs but no life years, which are the measure of effect. "
                "Give it a `cohort`, or its discounted `life_years`, if only 0."
            )
    amounts = set(structure.amounts("qalys")) & structure.used
    if amounts <= {NOTHING}:
        yield (
            f"{structure.place / 'settings' / 'effect'}: no strategy leads to any "
            f"{effect.plural.removesuffix(' avoided')}, so all would be equally effective. Lead "
            "an outcome to a cohort that has them."
        )
