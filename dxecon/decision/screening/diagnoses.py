"""The health states in which a case is known: entering one from disease is a diagnosis.

Any other way out of disease alive is a recovery. The two differ for overdiagnosis alone.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping

from dxecon.decision.markov.chain import Chain
from dxecon.decision.people import People
from dxecon.graph.named_values import Value
from dxecon.spec.sections.values import REST


def diagnosed_states(chain: Chain, people: People, values: Mapping[str, Value]) -> tuple[str, ...]:
    """Those that the Markov model lists, or else all that follow disease and never precede it.

    A state that is not a true state is always among the latter.
    """
    if chain.diagnosed is not None:
        return chain.diagnosed
    living = [state.name for state in chain.states if state.alive]
    after = _reached(chain, people.diseased, living).difference(_before(chain, people, values))
    return tuple(s for s in living if s not in people.states or s in after & {*people.healthy})


def open_diagnoses(
    chain: Chain, people: People, values: Mapping[str, Value], found_into: Collection[str]
) -> Iterator[str]:
    """The states that may be either, as both the found and people who can fall ill are in them.

    The state of most people is not one, and nor is that from which all the others come.
    """
    before = _before(chain, people, values) if chain.diagnosed is None else set()
    left = {move.to for s in chain.states if s.name in people.diseased for move in s.moves}
    for state in sorted(before.intersection(left, found_into)):
        is_usual = values[people.partition.names[state]].text == REST
        if not is_usual and not before <= _reached(chain, [state], people.healthy):
            yield state


def _before(chain: Chain, people: People, values: Mapping[str, Value]) -> set[str]:
    """The healthy states that people can be in before they first fall ill."""
    starts = (s for s in people.healthy if not _is_nobody(values[people.partition.names[s]]))
    never_ill = _reached(chain, starts, people.healthy)
    at_risk = {s for s in never_ill if _reached(chain, [s], people.states) & {*people.diseased}}
    return at_risk or never_ill


def _is_nobody(share: Value) -> bool:
    return set(share.text) <= {"0", "."} and bool(share.text)


def _reached(chain: Chain, starts: Iterable[str], through: Collection[str]) -> set[str]:
    moves = {state.name: [move.to for move in state.moves] for state in chain.states}
    found = list(starts)
    for name in found:  # it grows as it is read
        found += [to for to in moves[name] if to in through and to not in found]
    return set(found)
