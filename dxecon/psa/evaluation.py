"""A model evaluated on its draws: what the analyses that push further rows through it read."""

import logging
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from dxecon.decision.model import Model, check_size, replace_at
from dxecon.decision.moving import move
from dxecon.decision.pathways.many_ledgers import in_order
from dxecon.decision.people import PREVALENCE
from dxecon.decision.screening.families import schedule_families
from dxecon.decision.structure import Structure
from dxecon.decision.testing.ignoring_correlation import uncorrelated
from dxecon.decision.validity.faults import refuse_faults
from dxecon.decision.validity.programmes import kept_lists
from dxecon.decision.validity.whole_model import check_actions
from dxecon.display import Labels, percent
from dxecon.errors import InputError, plural
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.packing import Packed
from dxecon.parallel import Job, spread
from dxecon.psa.operating_points.axis import extrapolations
from dxecon.psa.results.calibration import doubts, parameter_table, target_table
from dxecon.psa.results.inputs import input_draws
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.sensitivity.input_groups import only_varying
from dxecon.psa.simulation import Simulation
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import parse_as
from dxecon.spec.sections.grids import WtpGrid

logger = logging.getLogger(__name__)

MOST_CONTENDERS = 500
FEWEST_SPARED = 4  # strategies; fewer are as soon totalled again
PROGRAMME_WEIGHT = 7  # about how many decision trees take as long as one programme

_Totals = tuple[Array, dict[str, str], dict[str, str]]  # with the notes and faults that they left


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Simulation):
    """A simulation with the model that made it, and every value of that model."""

    model: Model
    scope: Scope  # each value, as drawn
    at_means: Scope  # each value, with every input at its mean
    ignores_correlation: bool = False
    fixes_prevalence: bool = False

    @classmethod
    def of(
        cls, model: Model, scope: Scope, cost: Array, qalys: Array, notes: Iterable[str]
    ) -> Self:
        """These results of a model, on the terms that its settings give."""
        structure, settings = model.structure, model.structure.settings
        return cls(
            title=structure.title,
            strategies=tuple(structure.strategies),
            comparator=structure.comparator,
            wtp=tuple(structure.wtp),
            effect=structure.effect,
            currency=settings.currency,
            notes=tuple(notes),
            cost=cost,
            qalys=qalys,
            wtp_grid=[0.0] if structure.effect.is_none else settings.wtp_grid,
            population=structure.research.population(settings.discount.costs),
            model=model,
            scope=scope,
            at_means=Scope(structure.graph, scope.rows.means()),
        )

    @property
    def structure(self) -> Structure:
        return self.model.structure

    @property
    def labels(self) -> Labels:
        return self.structure.labels

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """A column of draws for each uncertain input."""
        if self.given_inputs is not None:
            return self.given_inputs
        uncertain = {
            name: values
            for name, values in input_draws(self.structure, self.scope).items()
            if values is not None and (values.size > 1 or (self.size == 1 and self.is_random(name)))
        }
        return pd.DataFrame(uncertain)

    @cached_property
    def results_at_means(self) -> Array:
        """Cost and QALYs with each input at its mean: (2, strategy, 1)."""
        return costs_and_qalys(self.structure, self.at_means)

    @cached_property
    def _results_anew(self) -> Array:
        """As this release finds them. A saved run's own may be an earlier one's."""
        return costs_and_qalys(self.structure, self.scope)

    def results_in(self, scope: Scope, strategies: Sequence[str] | None = None) -> Array:
        """`costs_and_qalys`, in a scope that moves some values of its own or of its means.

        Only the strategies that can rest on those values are totalled again.
        """
        structure, names = self.structure, list(strategies or self.strategies)
        changed = scope.changed_since(self.at_means if scope.rows.at_means else self.scope)
        if changed is None or not changed.isdisjoint(structure.read_by_people):
            return costs_and_qalys(structure, scope, names)
        still = [name for name in names if changed.isdisjoint(structure.reads[name])]
        if len(still) < FEWEST_SPARED:
            return costs_and_qalys(structure, scope, names)
        own = self.results_at_means if scope.rows.at_means else self._results_anew
        moved = [name for name in names if not changed.isdisjoint(structure.reads[name])]
        parts = [
            (still, own[:, self.positions(still)]),
            (moved, costs_and_qalys(structure, scope, moved)),
        ]
        return in_order(names, parts, scope)

    @cached_property
    def contenders(self) -> Self:
        """For an analysis that evaluates the model many times: only the leading ones of very many.

        Its result must then say so, as `among_contenders` does.
        """
        is_cut = self._are_many(self.strategies) and self.context.leading and self.context.is_ranked
        return self.among(self.context.leading) if is_cut else self

    @cached_property
    def is_quick_to_total(self) -> bool:
        """Whether `costs_and_qalys` needs no `contenders`, as it follows schedules together."""
        families = schedule_families(self.structure, self.strategies)
        return not self._are_many([first for first, *_ in families])

    def _are_many(self, strategies: Sequence[str]) -> bool:
        programmes = sum(map(bool, map(self.structure.programmes_of, strategies)))
        return len(strategies) + PROGRAMME_WEIGHT * programmes > MOST_CONTENDERS

    def among_contenders(self, sentence: str) -> list[str]:
        """A note if `contenders` are not all. `{}` in the sentence stands for who they are."""
        if self.contenders is self:
            return []
        some, every = len(self.contenders.strategies), len(self.strategies)
        return [sentence.format(f"the {some} leading strategies of {every:,}")]

    def among(self, strategies: Iterable[str]) -> Self:
        """The same draws of these strategies and the comparator alone."""
        rows = sorted(set(self.positions([self.comparator, *strategies])))
        if len(rows) == len(self.strategies):
            return self
        names, model = tuple(self.strategies[at] for at in rows), copy(self.model)
        model.structure = self.structure_of(names)
        return replace(
            self, model=model, strategies=names, cost=self.cost[rows], qalys=self.qalys[rows]
        )

    def structure_of(self, strategies: Iterable[str]) -> Structure:
        """The model's, with no other strategies than these."""
        whole = self.structure
        return replace(
            whole,
            strategies={name: whole.strategies[name] for name in strategies},
            settings=whole.settings.model_copy(update={"comparator": self.comparator}),
        )

    def chosen_wtp(self, wtp: float | None) -> float:
        """The willingness to pay that was asked for, checked; or else the leading one."""
        return self.wtp[0] if wtp is None else parse_as(WtpGrid, [wtp], Place(Origin("wtp")))[0]

    def is_random(self, name: str) -> bool:
        """Whether this value rests on any that is drawn."""
        graph = self.scope.graph
        return any(graph.values[other].random for other in graph.behind([name]))

    def results_varying(self, names: tuple[str, ...]) -> Array:
        """Cost and QALYs with these values as drawn, and every other at its mean."""
        found = self.results_in(only_varying(names, self.scope, self.at_means))
        return np.broadcast_to(found, (*found.shape[:-1], self.size))

    def at_prevalence(self, prevalence: float) -> Self:
        """The same draws with prevalence fixed."""
        fixed = {PREVALENCE: prevalence}
        scope, at_means = (move(self.structure, own, fixed) for own in (self.scope, self.at_means))
        return replace(
            self._under(scope),
            model=replace_at(self.model, fixed, Place(Origin("replace")), recalibrate=False),
            at_means=at_means,  # the new model's own would lose a `with` behind prevalence
            title=f"{self.title}, at a prevalence of {percent(prevalence)}",
            fixes_prevalence=True,
        )

    def without_correlation(self) -> Self | None:
        """The same with each specificity shuffled, if any is correlated with its sensitivity."""
        if (scope := uncorrelated(self.structure, self.scope)) is None:
            return None
        title = f"{self.title}, with the correlation ignored"
        return replace(self._under(scope), title=title, ignores_correlation=True)

    def variant(self, model: Model) -> "Evaluation":
        """The evaluation of a scenario or subgroup, made as this one was."""
        return next(self.variants([model]))

    def variants(self, models: Collection[Model]) -> Iterator["Evaluation"]:
        """The `variant` of each in turn. Workers may total them, from draws that are made here."""
        begun: deque[tuple[Scope, list[str]]] = deque()

        def job(model: Model) -> Job[_Totals]:
            if self.fixes_prevalence:  # as a replacement, that prevalence may cancel a `with`
                refuse_faults(model)
            scope, notes = _begin(model, self)
            calibration = model.structure.calibration
            for joint in model.structure.joint_inputs.values():
                if not calibration or calibration.priors or joint is not calibration.joint:
                    joint.sample(scope.rows)
            begun.append((scope, notes))
            return Packed(partial(_totals, model.structure, scope))

        for model, totals in zip(models, spread(map(job, models), len(models)), strict=True):
            own = _finish(model, *begun.popleft(), totals)
            yield (own.without_correlation() or own) if self.ignores_correlation else own

    def _under(self, scope: Scope) -> Self:
        cost, qalys = costs_and_qalys(self.structure, scope)
        return replace(self, cost=cost, qalys=qalys, scope=scope, given_inputs=None)


def evaluate_model(model: Model, *, like: Evaluation | None = None, draws: int = 0) -> Evaluation:
    """Draw a model's inputs and find its results, with no warning and no search for `faults`.

    `like` lends the draws of any evidence that the two models share. `draws` is the number
    that a saved run made.
    """
    scope, notes = _begin(model, like, draws)
    return _finish(model, scope, notes, _totals(model.structure, scope))


def _begin(model: Model, like: Evaluation | None, draws: int = 0) -> tuple[Scope, list[str]]:
    structure = model.structure
    check_size(model)
    notes = [*structure.notes, *check_actions(structure), *kept_lists(structure)]
    rows = Rows(draws or structure.draws, structure.settings.seed)
    if like is None:
        logger.info("Evaluating %s", plural(len(structure.strategies), "strategy", "strategies"))
    elif like.scope.rows == rows:
        for name, evidence in like.structure.evidence.items():
            if evidence is structure.evidence[name] and name in like.scope.rows.samples:
                rows.samples[name] = like.scope.rows.samples[name]
    if structure.calibration and structure.calibration.priors:
        structure.calibration.posterior  # noqa: B018 - or its faults are blamed on some cohort
    return Scope(structure.graph, rows), notes


def _totals(structure: Structure, scope: Scope) -> _Totals:
    return costs_and_qalys(structure, scope), scope.rows.notes, scope.rows.faults


def _finish(model: Model, scope: Scope, notes: list[str], totals: _Totals) -> Evaluation:
    structure, rows = model.structure, scope.rows
    (cost, qalys), left, faults = totals
    rows.notes.update(left)
    for fault in faults.values():
        raise InputError(fault)
    notes += [*map(str, rows.notes.values()), *extrapolations(structure, scope)]
    if (calibration := structure.calibration) and not model.calibrated_as:
        targets = target_table(calibration, scope, Scope(structure.graph, rows.for_trials()))
        notes += doubts(calibration, parameter_table(structure, calibration), targets)
    input_draws(structure, scope)  # it refuses a faulty input that no strategy reads
    return Evaluation.of(model, scope, cost, qalys, notes)
