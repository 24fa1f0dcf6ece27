"""A run that does not hold its confidential values, so that nothing made from it can show them.

Each is rewritten to a value that raises `Withheld` when it is read. Whatever can be computed from
such a run is safe to publish, whoever wrote the code; whatever cannot, rests on a secret.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.model import Model, model_of
from dxecon.decision.structure import Structure
from dxecon.decision.validity.whole_model import check_actions
from dxecon.errors import Withheld
from dxecon.export.redaction import MASK, Remark, Rewriter, is_lookup, masked, without_notes
from dxecon.formulas.formula import CALL
from dxecon.graph.definitions import fixed
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.operating_points.axis import extrapolations
from dxecon.psa.results.leading import MOST_FEATURED, MOST_IN_FULL
from dxecon.psa.results.result import Context
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.run import Run
from dxecon.spec.sections.calibration import CALIBRATION
from dxecon.spec.sections.values import JOINTS

T = TypeVar("T")
_ABSENT: Any = object()


def unless_withheld(compute: Callable[..., T], *arguments: Any) -> T | None:
    with suppress(Withheld):
        return compute(*arguments)
    return None


@dataclass(frozen=True)
class Secret:
    """A confidential item, for a checklist."""

    name: str
    label: str
    has_public: bool


class _Unknown(Kind):
    inputs: frozenset[str] = frozenset()

    def expression(self, scope: Scope) -> Expression:
        return self.of()

    def compute(self, rows: Rows, *args: Expression) -> Array:
        raise Withheld


class _Blank(Value):
    def __repr__(self) -> str:
        return MASK


class _Blinder(Rewriter):
    """Writes a value that cannot be read in place of each secret, public value or not."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.items: list[Secret] = []
        self.covered = {name for name, public in self.public.items() if public is not None}
        hidden = filter(self._secrets_in, self.graph.values)
        self.covered |= set(filter(super()._follows_public, hidden))
        # A change to a confidential lookup is dropped, as it is for one with a public table.
        self.public = {name: True if name.endswith(CALL) else None for name in self.public}

    def _follows_public(self, target: str) -> bool:
        return False

    def _only_reads(self, raw: Any, target: str) -> bool:
        return False

    def _secret(self, raw: Mapping[str, Any], name: str) -> Any:
        self.secrets.append(secret := without_notes(raw))
        label = masked(str(raw.get("label", "")), secret)
        inherits = any(f".{name}".endswith(f".{other}") for other in self.covered)
        self.items.append(Secret(name, label, raw.get("public") is not None or inherits))
        self.published.append(name)
        blank = _Blank(_Unknown(), self.written.structure.place, MASK, label, confidential=True)
        notes = {"label": label, "confidential": True}
        if is_lookup(raw):
            table = pd.DataFrame({"key": [0], "value": [0]})
            beyond = replace(blank, text="")
            return {"file": table, "key": "key", "value": "value", "beyond": beyond, **notes}
        labels = [  # of a joint input, whose parts are all that is kept of it
            full.removeprefix(f"{value.random}.")
            for full, value in self.graph.values.items()
            if value.random
            and value.place.keys[-1] in JOINTS
            and ".".join(map(str, value.place.keys[:-1]))
            in (name, f"parameters.{name}", f"tests.{name}")
        ]
        return {"dirichlet": dict.fromkeys(labels, blank), **notes} if labels else blank


def blinded(run: Run) -> tuple["Blinded", list[Secret]]:
    """The run without any confidential value, whether or not it has a public one; and those."""
    with warnings.catch_warnings(action="ignore"):
        blinder = _Blinder(model_of(run.model.spec, run.model.structure.place))
        model = blinder.model(run.model)
        for own in (model, *(v for kind in model.variants.values() for v in kind.values())):
            _check_blind(own.structure)
    # By now the names of strategies and scenarios in these are as the report shows them.
    named = zip(blinder.items, blinder.published, strict=True)
    remarks = [note for note in run.notes if isinstance(note, Remark)]
    return of_model(model, run, remarks), [replace(item, name=name) for item, name in named]


def _check_blind(structure: Structure) -> None:
    """A way of writing a confidential value that `_Blinder` does not know must not get through."""
    graph = structure.graph
    for value in (*graph.values.values(), *(value for _, value in structure.versions)):
        # A calibration that rests on a secret is withheld as it is made.
        if value.confidential and not (structure.calibration and value.random == CALIBRATION):
            behind = [
                value,
                *(graph.values[name] for name in graph.behind(value.definition.inputs)),
            ]
            if not any(isinstance(each.definition, _Unknown) for each in behind):
                raise value.place.error(
                    "this confidential value cannot be kept out of a report as it is written. "
                    "Write it under `parameters`, with `value` and `confidential`."
                )


def of_model(model: Model, like: Run, remarks: Iterable[str] = ()) -> "Blinded":
    """`like` lends the draws of the evidence that the two share, and nothing else."""
    structure, settings = model.structure, model.structure.settings
    scope = Scope(structure.graph, rows := Rows(structure.draws, settings.seed))
    for name, evidence in like.model.structure.evidence.items():
        if (
            evidence.sampler is structure.evidence[name].sampler
            and rows == like.evaluation.scope.rows
        ):
            rows.samples[name] = like.model.structure.joint_inputs[name].sample(
                like.evaluation.scope.rows
            )
    found = unless_withheld(costs_and_qalys, structure, scope)
    cost, qalys = (_ABSENT, _ABSENT) if found is None else found
    notes = [*remarks, *structure.notes, *check_actions(structure), *rows.notes.values()]
    notes += unless_withheld(extrapolations, structure, scope) or ()
    return Blinded(_BlindEvaluation.of(model, scope, cost, qalys, notes))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _BlindEvaluation(Evaluation):
    """One whose costs and QALYs may be unknown. Reading them then raises `Withheld`."""

    def __getattribute__(self, name: str) -> Any:
        if (found := super().__getattribute__(name)) is _ABSENT:
            raise Withheld
        return found

    @property
    def size(self) -> int:
        return self.scope.rows.draws

    @cached_property
    def is_uncertain(self) -> bool:
        return not _is_whole(self) or super().is_uncertain  # what is withheld may be

    @cached_property
    def context(self) -> Context:
        if _is_whole(self):
            return super().context
        return Context(
            self.strategies,
            self.strategies[:MOST_FEATURED],
            self.comparator,
            self.wtp,
            self.currency,
            self.labels,
            self.effect,
            leading=self.strategies[:MOST_IN_FULL] if self.strategies[MOST_IN_FULL:] else (),
            is_ranked=False,
        )


def _is_whole(evaluation: Evaluation) -> bool:
    return vars(evaluation)["cost"] is not _ABSENT


class Blinded(Run):
    """A run in which whatever rests on a confidential value raises `Withheld`."""

    @property
    def is_whole(self) -> bool:
        """Whether every strategy's cost and QALYs are known."""
        return _is_whole(self.evaluation)

    def restricted(self, **changes: Any) -> "Blinded":
        """The same with these fields of its structure changed, such as fewer `strategies`."""
        model = copy(self.model)
        model.structure = replace(self.model.structure, **changes)
        return self._with(model=model, strategies=tuple(model.structure.strategies))

    def measuring(self, *kept: str) -> "Blinded":
        """The run with only these of `cost`, `qalys` and `life_years` counted, and the rest 0.

        So a price that is withheld does not stand in the way of QALYs.
        """
        dropped = [measure for measure in MEASURES if measure not in kept]
        amounts = [name for measure in dropped for name in self.model.structure.amounts(measure)]
        totals = [
            f"{c}.{m}" for c in self.model.structure.cohorts for m in dropped if m != "life_years"
        ]
        return self.holding(dict.fromkeys(amounts, 0.0), totals)

    def holding(self, numbers: Mapping[str, float], following: Iterable[str]) -> "Blinded":
        """The run with stand-ins. A formula that reads one, or what follows one, is withheld."""
        graph, false = self.evaluation.scope.graph, {*numbers, *following}
        for name, value in self.model.structure.versions:
            if name not in numbers and not false.isdisjoint(value.definition.inputs):
                raise Withheld
        held = {
            name: replace(value, definition=_Unknown())
            for name, value in graph.values.items()
            if value.text and not false.isdisjoint(value.definition.inputs)
        }
        for name, number in numbers.items():
            held[name] = Value(fixed(number), graph.place(name))
        scope = self.evaluation.scope.redefine(held, hold=True)
        return self._with(scope=scope, at_means=self.evaluation.at_means.redefine(held, hold=True))

    def _with(self, **changes: Any) -> "Blinded":
        return Blinded(replace(self.evaluation, cost=_ABSENT, qalys=_ABSENT, **changes))
