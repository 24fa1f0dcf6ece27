"""A model's probabilistic run, and the analyses that push further rows through the same model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from dxecon.decision.analyses import read_study, read_sweep
from dxecon.decision.model import Model, check_size, with_settings
from dxecon.decision.moving import move
from dxecon.decision.people import PREVALENCE
from dxecon.decision.settings import read_grid
from dxecon.decision.structure import Structure
from dxecon.decision.validity.faults import refuse_faults
from dxecon.decision.validity.whole_model import check_actions
from dxecon.display import Labels, percent
from dxecon.errors import InputError, listed, plural, warn
from dxecon.graph.scope import Rows, Scope
from dxecon.graph.streams import Array
from dxecon.psa import checks
from dxecon.psa.operating_points.axis import extrapolations
from dxecon.psa.operating_points.best_points import operating_points
from dxecon.psa.operating_points.paired_points import paired_points
from dxecon.psa.results import breakdown, inputs
from dxecon.psa.results.accuracy import accuracy
from dxecon.psa.results.combined_roc import together
from dxecon.psa.results.cost_effectiveness import PSA
from dxecon.psa.results.frontier import SHOWN, incremental
from dxecon.psa.results.ignoring_correlation import uncorrelated
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import results
from dxecon.psa.results.trees import tree_table
from dxecon.psa.sensitivity import prices, sweeps, variants
from dxecon.psa.sensitivity.dependence_sweep import dependence_sweep
from dxecon.psa.sensitivity.input_groups import only_varying
from dxecon.psa.sensitivity.prevalence import prevalence_grid, prevalence_sweep
from dxecon.psa.sensitivity.required_accuracy import required_accuracy
from dxecon.psa.sensitivity.switching_values import switching_values
from dxecon.psa.sensitivity.tornado import tornado
from dxecon.psa.voi import evppi
from dxecon.psa.voi.evsi import evsi
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import as_list

logger = logging.getLogger(__name__)


def evaluate(model: Model, *, draws: int | None = None, seed: int | None = None) -> "Run":
    """Fit the model's evidence, draw its inputs, and find every strategy's cost and QALYs.

    `draws` and `seed` replace the model's own settings.
    """
    model = with_settings(model, draws=draws, seed=seed)
    refuse_faults(model)
    run = _evaluate(model)
    evppi.named_groups(run)  # a wrong name is better refused before the long work
    for note in run.notes[len(run._structure.notes) :]:
        warn(note)
    return run


def _evaluate(model: Model, like: "Run | None" = None) -> "Run":
    """`evaluate` without its warnings. `like` lends the draws of any evidence that is shared."""
    structure = model.structure
    check_size(model)
    notes = [*structure.notes, *check_actions(structure)]
    rows = Rows(structure.settings.draws, structure.settings.seed)
    if like is None:
        logger.info("Evaluating %s", plural(len(structure.strategies), "strategy", "strategies"))
    elif like._scope.rows == rows:
        for name, evidence in like._structure.evidence.items():
            if evidence is structure.evidence[name] and name in like._scope.rows.samples:
                rows.samples[name] = like._scope.rows.samples[name]
    scope = Scope(structure.graph, rows)
    cost, qalys = results(structure, scope)
    for fault in rows.faults.values():
        raise InputError(fault)
    notes += [*rows.notes.values(), *extrapolations(structure, scope)]
    inputs.input_draws(structure, scope)  # it refuses a faulty input that no strategy reads
    return Run._with_results(model, scope, cost, qalys, notes)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(PSA):
    """The PSA of a `model`. Every further analysis reuses its draws and refits nothing."""

    model: Model
    _scope: Scope
    _uncorrelated: bool = False  # whether it came from `without_correlation`
    _at_a_prevalence: bool = False  # whether it came from `at_prevalence`

    def deterministic(self) -> Result:
        """The incremental table with each input at its mean."""
        cost, qalys = results(self._structure, self._at_means)[..., 0]
        table, notes = incremental(list(self.strategies), cost, qalys)
        return self._result(
            "", "Deterministic results: each input at its mean", table, notes, SHOWN
        )

    def inputs(self) -> Result:
        """Every input as it was written, with its mean, 95% interval and source.

        `details["versions"]` has each version of those that a `with` changes.
        """
        table, versions = inputs.input_tables(self._structure, self._scope)
        return self._result("", "Inputs", table, versions=versions)

    def accuracy(self) -> Result:
        """Each strategy's accuracy, and its outcomes and tests done per 1,000 people."""
        return accuracy(self)

    def prevalence_sweep(self, prevalences: Sequence[float] | None = None) -> Result:
        """Net benefit and the probability of being best at each prevalence.

        `details["crossovers"]` holds the prevalences at which the best strategy changes.
        """
        return self._own_sweep if prevalences is None else prevalence_sweep(self, prevalences)

    @cached_property
    def _own_sweep(self) -> Result:
        return prevalence_sweep(self, None)

    def at_prevalence(self, prevalence: float) -> "Run":
        """The same draws with prevalence fixed, for a CEAC or any other result there."""
        (fixed,) = prevalence_grid(self, [prevalence])
        scope, means = (
            move(self._structure, own, {PREVALENCE: fixed}) for own in (self._scope, self._at_means)
        )
        title = f"{self.title}, at a prevalence of {percent(fixed)}"
        model = self.model.replace({PREVALENCE: fixed})
        run = replace(self._under(scope), model=model, title=title, _at_a_prevalence=True)
        vars(run)["_at_means"] = means  # the model's own would lose a `with` behind prevalence
        return run

    def operating_points(self, prevalences: Sequence[float] | None = None) -> Result:
        """For each test with a curve, the point of highest expected net benefit at each prevalence.

        `acceptable_from` and `acceptable_to` bound the points that lose less than the setting
        `acceptable_loss`. `details["curve"]` holds accuracy, net benefit and the probability of
        being best along each curve, at the model's own prevalence.
        """
        return self._own_points if prevalences is None else operating_points(self, prevalences)

    @cached_property
    def _own_points(self) -> Result:
        return operating_points(self, None)

    def paired_points(self) -> Result:
        """The operating points of two tests on one path, chosen together.

        `details["surface"]` holds net benefit over a grid of the two.
        """
        table, surface, notes = paired_points(self._structure, self._scope, self.wtp)
        title = "Best pairs of operating points"
        return self._result("paired_points", title, table, notes, surface=surface)

    def together(self) -> Result:
        """The c-index of the model's tests, added one by one. `details["roc"]` has the curves."""
        return together(self._structure, self._scope)

    def dependence_sweep(self) -> Result:
        """Accuracy and net benefit as each pair of tests on a path goes between its extremes.

        In `details`, `changes` holds the values at which the best strategy changes, `ranges` what
        was swept, and `pairs` every pair with the reason if it was not.
        """
        return self._dependence

    @cached_property
    def _dependence(self) -> Result:
        base = np.stack([self._cost, self._qalys])
        table, details = dependence_sweep(self._structure, self._scope, base, self.wtp)
        return self._result("dependence", "Dependence sweep", table, (), (), **details)

    def tree(self, strategies: str | Sequence[str] | None = None) -> Result:
        """Each node of these strategies, with people per 1,000 and the probability of disease."""
        names = [strategies] if isinstance(strategies, str) else strategies or self.strategies
        for name in names:
            Place(Origin("tree")).choose(name, self.strategies, "strategy")
        table = tree_table(self._structure, self._scope, names)
        shown = ("strategy", "path", "label", *table.filter(regex="^(people|probability)").columns)
        return self._result("tree", "Pathways, per 1,000 people", table, (), shown)

    def breakdown(self) -> Result:
        """Each strategy's costs, QALYs and life years, by stage, health state and category.

        Each is given with and without discounting. `details["totals"]` holds their sums.
        """
        return breakdown.breakdown(self)

    def cohorts(self) -> Result:
        """Each Markov cohort's totals. `details` holds its mean `trace` and the model's `moves`."""
        return breakdown.cohorts(self)

    def tornado(
        self, strategy: str | None = None, against: str | None = None, *, wtp: float | None = None
    ) -> Result:
        """Incremental net benefit as each input spans its 95% interval, the rest at their means.

        A joint input has one bar: the 95% interval of that net benefit over its own draws. A fixed
        input moves 20% either way. The default is the best strategy against the comparator, or
        else against the runner-up.
        """
        return tornado(self, strategy, against, wtp)

    def sweep(self, values: Mapping[str, Any], *, probabilistic: bool = False) -> Result:
        """Results over a grid of one value or two, as `{"Scan.cost": [20, 40, 60]}`.

        The other inputs are at their means or, if `probabilistic`, as drawn. For one value,
        `details["changes"]` holds exactly where the best strategy changes.
        """
        place = Place(Origin("sweep"))
        given = place.mapping(values, '{"Scan.cost": [20, 40]}') | {"probabilistic": probabilistic}
        return sweeps.sweep(self, read_sweep(given, place, self._structure.graph))

    @cached_property
    def _sweeps(self) -> dict[str, Result]:
        """Those that the model lists."""
        found = {}
        for title, asked in self._structure.sweeps.items():
            with (self._structure.place / "sweeps" / title).blame():
                found[title] = sweeps.sweep(self, asked, title)
        return found

    def switching_values(
        self, names: str | Sequence[str] | None = None, *, wtp: float | None = None
    ) -> Result:
        """The nearest value of each input, on either side, at which the best strategy changes.

        Each input is fixed in turn, with the others as drawn, and the best strategy is the one of
        highest expected net benefit.

        Parameters
        ----------
        names
            The values to move. Default: every fixed or uncertain input that can move alone, and
            each accuracy that comes from evidence.
        wtp
            The willingness to pay. Default: the model's first.
        """
        if names is None and wtp is None:
            return self._switching_values
        return switching_values(self, None if names is None else as_list(names), wtp)

    @cached_property
    def _switching_values(self) -> Result:
        return switching_values(self, None, None)

    def highest_prices(self) -> Result:
        """For each test, the price up to which a strategy with it has the highest net benefit."""
        return prices.highest_prices(self)

    def required_accuracy(self, test: str, *, price: float | None = None) -> Result:
        """The least sensitivity, at each specificity, for a test to be worth its price."""
        return required_accuracy(self, test, price)

    def scenarios(self) -> Result:
        """The incremental table of each of the model's `scenarios`; see also its `details`."""
        return self._scenarios

    @cached_property
    def _scenarios(self) -> Result:
        return variants.scenarios(self)

    def subgroups(self) -> Result:
        """The same for each of its `subgroups`, and for all of them pooled within each draw."""
        return self._subgroups

    @cached_property
    def _subgroups(self) -> Result:
        return variants.subgroups(self)

    def evsi(self, tests: str | Sequence[str] | None = None, **design: Any) -> Result:
        """The expected value of a new study of these tests, in the same people, at several sizes.

        `design` takes the keys of a study under `research`: `sizes`, `prevalence`,
        `between_studies`, `cost` and `cost_per_person`. By default it values the model's studies.
        """
        structure, place = self._structure, Place(Origin("evsi"))
        if tests is None and not design:
            return evsi(self, structure.research.studies)
        study = read_study({"tests": tests, **design}, place, structure.tests)
        return evsi(self, {f"A study of {listed(study.tests)}": study})

    def checks(self) -> Result:
        """Thirteen black-box checks of the model, each with its result and figures."""
        return self._checks

    @cached_property
    def _checks(self) -> Result:
        return checks.check(self)

    def without_correlation(self) -> "Run":
        """The same run with each test's specificity drawn independently of its sensitivity.

        Its scenarios and subgroups are too. Its tornado, like its `model`, keeps the correlation.
        """
        if (scope := uncorrelated(self._structure, self._scope)) is None:
            raise InputError(
                "No test's sensitivity and specificity are uncertain together, so there is no "
                "correlation to ignore."
            )
        title = f"{self.title}, with the correlation ignored"
        return replace(self._under(scope), title=title, _uncorrelated=True)

    def _default_groups(self) -> dict[str, list[str]]:
        return evppi.model_groups(self)

    def _regression(self, names: list[str]) -> evppi.Regression:
        return evppi.of_model(self, names)

    @classmethod
    def _with_results(
        cls, model: Model, scope: Scope, cost: Array, qalys: Array, notes: Iterable[str]
    ) -> Self:
        structure, settings = model.structure, model.structure.settings
        return cls(
            title=structure.title,
            strategies=tuple(structure.strategies),
            comparator=structure.comparator,
            wtp=tuple(settings.wtp),
            currency=settings.currency,
            notes=tuple(notes),
            model=model,
            _cost=cost,
            _qalys=qalys,
            _wtp_grid=settings.wtp_grid,
            _population=structure.research.population(settings.discount.costs),
            _scope=scope,
        )

    @property
    def _structure(self) -> Structure:
        return self.model.structure

    @property
    def _labels(self) -> Labels:
        return self._structure.labels

    @cached_property
    def _at_means(self) -> Scope:
        return Scope(self._structure.graph, replace(self._scope.rows, at_means=True))

    @cached_property
    def _inputs(self) -> pd.DataFrame:
        found = inputs.input_draws(self._structure, self._scope)
        uncertain = {
            name: values
            for name, values in found.items()
            if values is not None
            and (values.size > 1 or (self._size == 1 and self._is_random(name)))
        }
        return pd.DataFrame(uncertain)

    def _price(self, wtp: float | None) -> float:
        return self.wtp[0] if wtp is None else read_grid([wtp], Place(Origin("wtp")))[0]

    def _results_varying(self, names: tuple[str, ...]) -> Array:
        """Cost and QALYs with these values as drawn, and every other at its mean."""
        found = results(self._structure, only_varying(names, self._scope, self._at_means))
        return np.broadcast_to(found, (*found.shape[:-1], self._size))

    def _is_random(self, name: str) -> bool:
        graph = self._scope.graph
        return any(graph.values[other].random for other in graph.behind([name]))

    def _under(self, scope: Scope) -> Self:
        cost, qalys = results(self._structure, scope)
        return replace(self, _cost=cost, _qalys=qalys, _scope=scope)

    def _variant(self, model: Model) -> "Run":
        """The run of a scenario or subgroup, made as this one was."""
        if self._at_a_prevalence:  # as a replacement, that prevalence may cancel a `with`
            refuse_faults(model)
        run = _evaluate(model, self)
        scope = uncorrelated(run._structure, run._scope) if self._uncorrelated else None
        return run if scope is None else run._under(scope)
