"""The bars of a tornado: each input in turn, or a joint input whole, the others at their means."""

from collections.abc import Callable, Collection, Iterator
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dxecon.decision.moving import move
from dxecon.errors import InputError, listed
from dxecon.graph.definitions import Drawn
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import interval
from dxecon.psa.sensitivity.input_groups import (
    at_ranks,
    columns_of,
    fixed_inputs,
    label_of,
    only_varying,
    plausible_range,
    uncertain_inputs,
)

ENDS = np.array([0.025, 0.975])
DRAWN, JOINT, FIXED = "drawn", "joint", "fixed"
Outcome = Callable[[Scope], Array]  # whatever is followed, with its rows last


class Bar(NamedTuple):
    name: str
    label: str
    kind: str
    limits: ArrayLike
    found: Array  # the outcome at the two limits or, for a joint input, in each draw

    def cells(self, followed: Array) -> tuple[object, ...]:
        """Its input, label, joint, low and high, and then the two ends of what is `followed`."""
        ends = interval(followed) if self.kind == JOINT else np.broadcast_to(followed, 2)
        return self.name, self.label, self.kind == JOINT, *np.broadcast_to(self.limits, 2), *ends


def bars(run: Evaluation, used: Collection[str], find: Outcome, notes: list[str]) -> Iterator[Bar]:
    """Of the inputs among `used`. It adds a note for any that can have none."""
    structure, means = run.structure, run.at_means
    for group, names in uncertain_inputs(structure, used=used).items():
        values = {name: structure.graph.values[name] for name in names}
        label = label_of(structure, group, names)
        try:
            if all(isinstance(value.definition, Drawn) for value in values.values()):
                scope = means.redefine({n: at_ranks(value, ENDS) for n, value in values.items()})
                limits = columns_of(names[:1], scope)
                yield Bar(group, label, DRAWN, limits[0] if limits else np.nan, find(scope))
            else:
                found = find(only_varying(names, run.scope, means))
                draws = np.broadcast_to(found, (*found.shape[:-1], run.size))
                yield Bar(group, label, JOINT, np.nan, draws)
        except InputError as error:
            notes.append(f"{group} has no bar, as the model cannot take its extremes. {error}")
    stuck = []
    for name in filterfalse(structure.is_overruled, fixed_inputs(structure, used=used)):
        try:
            ends = plausible_range(structure, name, means[name].item())
            if ends[0] < ends[1]:
                yield Bar(name, structure.labels[name], FIXED, *_at_ends(run, name, ends, find))
        except InputError:
            stuck.append(structure.labels[name])
    if stuck:
        notes.append(
            f"These fixed inputs have no bar, as the model cannot take them 20% either way with "
            f"the others unchanged: {listed(stuck, most=6)}."
        )


def _at_ends(run: Evaluation, name: str, ends: Array, find: Outcome) -> tuple[Array, Array]:
    """The outcome there or, for what turns out to be a probability, no further than 1."""
    try:
        return ends, find(move(run.structure, run.at_means, {name: ends}))
    except InputError:
        if not run.at_means[name].item() <= 1 < ends[1]:
            raise
    return _at_ends(run, name, ends.clip(max=1), find)
