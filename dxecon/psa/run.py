"""`PSA` and `Run`, as users see them: each method checks its arguments and calls one analysis."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.decision.analyses import check_study, read_sweep
from dxecon.decision.model import Model, with_settings
from dxecon.decision.validity.faults import refuse_faults
from dxecon.effects import Effect
from dxecon.errors import InputError, listed, warn
from dxecon.psa.calibrated import calibration
from dxecon.psa.checks import check
from dxecon.psa.cutoffs.best_cutoffs import best_cutoffs
from dxecon.psa.evaluation import Evaluation, evaluate_model
from dxecon.psa.operating_points.best_points import default_operating_points, operating_points
from dxecon.psa.operating_points.paired_points import paired_points
from dxecon.psa.planning.budget import budget
from dxecon.psa.planning.budget_tornado import budget_tornado
from dxecon.psa.planning.capacity import capacity
from dxecon.psa.planning.checking import check_plans
from dxecon.psa.planning.variants import budget_by, capacity_by
from dxecon.psa.results import breakdown, cost_effectiveness, frontier, programmes
from dxecon.psa.results.accuracy import accuracy
from dxecon.psa.results.combined_roc import combined_roc
from dxecon.psa.results.counts import counts
from dxecon.psa.results.inputs import input_tables
from dxecon.psa.results.leading import abridged
from dxecon.psa.results.perspectives import perspectives
from dxecon.psa.results.result import Result
from dxecon.psa.results.severity import severity
from dxecon.psa.results.trees import tree_table
from dxecon.psa.sensitivity import prices, sweeps, variants
from dxecon.psa.sensitivity.dependence_sweep import dependence_sweep
from dxecon.psa.sensitivity.prevalence import (
    default_prevalence_sweep,
    prevalence_grid,
    prevalence_sweep,
)
from dxecon.psa.sensitivity.required_accuracy import required_accuracy
from dxecon.psa.sensitivity.switching_values import default_switching_values, switching_values
from dxecon.psa.sensitivity.tornado import default_tornado, tornado
from dxecon.psa.simulation import InputGroups, Simulation
from dxecon.psa.voi.evppi import default_partial_value, named_groups, partial_value
from dxecon.psa.voi.evsi import evsi
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import as_list, parse
from dxecon.spec.sections.analyses import Study, SweepSpec


def evaluate(model: Model, *, draws: int | None = None, seed: int | None = None) -> "Run":
    """Fit a model's evidence, draw its inputs, and find every strategy's cost and QALYs.

    Parameters
    ----------
    model
        From `load_model`, or built as a `Model`.
    draws
        How many sets of inputs to draw. Default: the model's ``settings.draws``.
    seed
        Fixes the draws. Default: the model's ``settings.seed``.

    Returns
    -------
    Run
        The draws, with every analysis of them.

    Raises
    ------
    InputError
        If the model would give a wrong result, or a value is impossible in some draw.
    FitError
        If its evidence cannot be fitted, or its calibration fails its diagnostics.

    Examples
    --------
    >>> run = evaluate(load_model("model.yaml"), draws=2000)
    >>> run.incremental()
    """
    model = with_settings(model, draws=draws, seed=seed)
    refuse_faults(model)
    evaluation = evaluate_model(model)
    named_groups(evaluation)  # a wrong name is better refused before the long work
    check_plans(evaluation)
    for note in evaluation.notes[len(model.structure.notes) :]:
        warn(note)
    return Run(evaluation)


class PSA:
    """Draws of each strategy's cost and QALYs, and the analyses that need nothing else.

    `read_psa` and `load_run` give one, and every `Run` is one. Each analysis gives a `Result`.
    Amounts are per person tested, and ``nmb`` is ``wtp * qalys - cost``. A column that ends in
    ``_error`` is a Monte Carlo standard error; ``_lower`` and ``_upper`` bound 95% of the draws.

    Examples
    --------
    >>> psa = read_psa("draws.csv", wtp=25_000)
    >>> psa.incremental()
    >>> plot(psa.ceac())
    """

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation  # for the rest of the package: the manual does not promise it

    @property
    def title(self) -> str:
        """The heading of its report."""
        return self.simulation.title

    @property
    def strategies(self) -> tuple[str, ...]:
        """The names of the strategies, in the order in which they were given."""
        return self.simulation.strategies

    @property
    def comparator(self) -> str:
        """The strategy that increments are measured from, usually current practice."""
        return self.simulation.comparator

    @property
    def wtp(self) -> tuple[float, ...]:
        """The headline values of willingness to pay for a unit of effect. The first leads."""
        return self.simulation.wtp

    @property
    def effect(self) -> Effect:
        """The measure of effect. Its ``plural`` is the word for it, such as "QALYs"."""
        return self.simulation.effect

    @property
    def currency(self) -> str:
        """The code of the currency of its costs, such as ``GBP``."""
        return self.simulation.currency

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of any of its results should know."""
        return self.simulation.notes

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each draw: each uncertain input, ``cost.<strategy>``, ``qalys.<strategy>``."""
        parts = "cost", self.effect.column
        columns = [f"{part}.{name}" for part in parts for name in self.strategies]
        values = np.vstack([self.simulation.cost, self.simulation.qalys]).T
        outputs = pd.DataFrame(values, columns=columns, copy=False)
        return pd.concat([self.simulation.inputs, outputs], axis="columns")

    def incremental(self) -> Result:
        """Mean cost and QALYs by rising cost, with dominance and the ICERs along the frontier.

        Returns
        -------
        Result
            A row for each ``strategy``: ``cost``, ``qalys`` and ``status``, which is ``frontier``,
            ``dominated`` or ``extendedly dominated``. On the frontier, ``incremental_cost``,
            ``incremental_qalys`` and ``icer`` are ``against`` the previous strategy there.
            ``details["draws"]`` holds the points of the cost-effectiveness plane.

        Examples
        --------
        >>> run.incremental().table.set_index("strategy")["icer"]
        >>> plot(run.incremental())
        """
        return cost_effectiveness.incremental(self.simulation)

    def pairwise(self) -> Result:
        """Each strategy against the comparator.

        Returns
        -------
        Result
            A row for each headline ``wtp`` and other ``strategy``: ``incremental_cost``,
            ``incremental_qalys``, ``incremental_nmb`` and ``incremental_nhb``. ``icer`` is the
            ratio of the means, and is missing under dominance; ``reading`` puts it in words.

        Examples
        --------
        >>> run.pairwise().table.query("wtp == 20_000")
        """
        return cost_effectiveness.pairwise(self.simulation)

    def net_benefit(self) -> Result:
        """Expected net monetary and health benefit.

        Returns
        -------
        Result
            A row for each headline ``wtp`` and ``strategy``: ``nmb``, ``nhb`` (in QALYs),
            ``rank`` (1 is best) and ``probability_best``.

        Examples
        --------
        >>> run.net_benefit().table.query("rank == 1")
        """
        return cost_effectiveness.expected_net_benefit(self.simulation)

    def ceac(self) -> Result:
        """The cost-effectiveness acceptability curves, and their frontier.

        Returns
        -------
        Result
            A row for each ``wtp`` of the grid and ``strategy``: ``probability_best``,
            ``expected_loss`` against the best of each draw, and ``on_frontier``, which marks the
            highest expected net benefit.

        Examples
        --------
        >>> plot(run.ceac())
        """
        return cost_effectiveness.ceac(self.simulation)

    def evpi(self) -> Result:
        """The expected value of perfect information: the best strategy's expected loss.

        Returns
        -------
        Result
            A row for each ``wtp`` of the grid: ``evpi`` and, if a population was given,
            ``population_evpi``.

        Examples
        --------
        >>> run.evpi().table.set_index("wtp").loc[20_000]
        """
        return cost_effectiveness.evpi(self.simulation)

    def evppi(self, groups: InputGroups = None) -> Result:
        """The expected value of perfect information about each group of inputs, by regression.

        Parameters
        ----------
        groups
            A list of groups, each a name or a list of names; or a dict of them by label. In a
            `Run`, the name of a synthesis, joint input or dependence stands for all its values.
            Default: every uncertain input, ranked.

        Returns
        -------
        Result
            A row for each headline ``wtp`` and group, which ``parameters`` names: ``evppi``,
            ``standard_error``, ``share_of_evpi`` and, with a population, ``population_evppi``.

        Examples
        --------
        >>> run.evppi({"Accuracy": ["Scan.sensitivity", "Scan.specificity"]})
        """
        source = self._with_inputs()
        return default_partial_value(source) if groups is None else partial_value(source, groups)

    def convergence(self) -> Result:
        """Net benefit over the comparator's, at the leading ``wtp``, as draws accumulate.

        Returns
        -------
        Result
            ``incremental_nmb`` for each ``strategy``, after each of up to 100 numbers of ``draws``.

        Examples
        --------
        >>> plot(run.convergence())
        """
        return cost_effectiveness.convergence(self.simulation)

    def _with_inputs(self) -> Simulation:
        """Whatever knows most about the inputs."""
        return self.simulation

    def __repr__(self) -> str:
        return f"{self.title}\n{self.incremental()!r}"

    def _repr_html_(self) -> str:
        return self.incremental().as_html()


class Run(PSA):
    """The `PSA` of a model. Every further analysis reuses its draws and its fits.

    `evaluate` and `load_run` give one.

    Examples
    --------
    >>> run = evaluate(load_model("model.yaml"))
    >>> plot(run.tornado())
    >>> write_report(run, "results")
    """

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation)
        self._evaluation = evaluation

    @property
    def evaluation(self) -> Evaluation:
        """The model's values, for the rest of the package: the manual does not promise it."""
        return self._evaluation

    @property
    def model(self) -> Model:
        """The model that was run, with the ``draws`` and ``seed`` that were used."""
        return self.evaluation.model

    def deterministic(self) -> Result:
        """The incremental table with each input at its mean.

        Returns
        -------
        Result
            The columns of `incremental`, without Monte Carlo errors.

        Examples
        --------
        >>> run.deterministic()
        """
        run = self.evaluation
        cost, qalys = run.results_at_means[..., 0]
        table, notes = frontier.incremental(list(self.strategies), cost, qalys)
        title = "Deterministic results: each input at its mean"
        return abridged(run.result("", title, table, notes, frontier.SHOWN))

    def inputs(self) -> Result:
        """Every input as it was written, with its mean, 95% interval and source.

        Returns
        -------
        Result
            A row for each ``name``: ``label``, ``as_written``, ``mean``, ``lower``, ``upper``,
            ``source``, ``confidential`` and ``used``. One that ``differs_by`` strategy, step,
            cohort or cycle has no mean. ``details["versions"]`` has each version of those that a
            ``with`` changes, and ``where`` it applies.

        Examples
        --------
        >>> run.inputs().table.set_index("name").loc["prevalence"]
        """
        run = self.evaluation
        table, versions = input_tables(run.structure, run.scope)
        return run.result("", "Inputs", table, versions=versions)

    def accuracy(self) -> Result:
        """The accuracy of each whole pathway, and what happens to 1,000 people under it.

        Returns
        -------
        Result
            A row for each ``strategy``: ``sensitivity`` and ``specificity``; per 1,000 people,
            ``<state>.<action>`` and ``tests.<test>``; and, where they apply, true and false
            results, ``ppv``, ``npv``, ``lr_positive`` and ``lr_negative``.

        Examples
        --------
        >>> run.accuracy().table[["strategy", "sensitivity", "specificity"]]
        """
        return accuracy(self.evaluation)

    def prevalence_sweep(self, prevalences: Sequence[float] | None = None) -> Result:
        """Net benefit and the probability of being best, with prevalence fixed at each value.

        Parameters
        ----------
        prevalences
            From 0 to 1. Default: the model's ``settings.prevalence_grid``, or else fifty steps up
            to about three times its own prevalence.

        Returns
        -------
        Result
            A row for each ``prevalence``, headline ``wtp`` and ``strategy``: ``nmb`` and
            ``probability_best``. ``details["crossovers"]`` holds each ``prevalence`` from 0 to 1
            at which the best strategy changes, with the best ``below`` and ``above`` it.

        Examples
        --------
        >>> run.prevalence_sweep([0.01, 0.05, 0.2]).details["crossovers"]
        """
        if prevalences is None:
            return default_prevalence_sweep(self.evaluation)
        return prevalence_sweep(self.evaluation, prevalences)

    def at_prevalence(self, prevalence: float) -> "Run":
        """The same draws with prevalence fixed, for a CEAC or any other result there.

        Parameters
        ----------
        prevalence
            From 0 to 1.

        Returns
        -------
        Run
            A new run, whose ``model`` has that prevalence.

        Examples
        --------
        >>> plot(run.at_prevalence(0.05).ceac())
        """
        (checked,) = prevalence_grid(self.evaluation, [prevalence])
        return Run(self.evaluation.at_prevalence(checked))

    def operating_points(self, prevalences: Sequence[float] | None = None) -> Result:
        """For each test with a curve, the point of highest expected net benefit at each prevalence.

        Parameters
        ----------
        prevalences
            From 0 to 1. Default: those of `prevalence_sweep`, and the model's own.

        Returns
        -------
        Result
            A row for each headline ``wtp``, ``prevalence``, ``strategy`` and ``test``: the best
            ``point``, whose ``kind`` is ``fpf`` or ``cutoff``, with its ``sensitivity``,
            ``specificity`` and ``nmb``. ``at_limit`` marks one at the edge of the range searched.
            ``acceptable_from`` and ``acceptable_to`` bound the points that lose less than the
            setting ``acceptable_loss``. ``details["curve"]`` holds accuracy, net benefit and the
            probability of being best along each curve, at the model's own prevalence.

        Examples
        --------
        >>> plot(run.operating_points(), "curve", test="Scan")
        """
        if prevalences is None:
            return default_operating_points(self.evaluation)
        return operating_points(self.evaluation, prevalences)

    def best_cutoffs(self) -> Result:
        """For tests from evidence of ``people``: each strategy at its best cut-offs, all together.

        That covers one cut-off, a pair, and the two ends of a grey zone. A strategy that does a
        test in several places has a second row, ``adaptive``, with a cut-off for each place.

        Returns
        -------
        Result
            A row for each headline ``wtp`` and ``strategy``: its ``cutoffs`` in words, and ``nmb``
            there. That flatters cut-offs that were chosen on the same people, by the bootstrap's
            ``optimism``, so quote ``corrected_nmb``. ``details["cutoffs"]`` has a row for each
            ``cutoff``, with the ``lower`` and ``upper`` of 95% of the resamples' choices.

        Examples
        --------
        >>> best = run.best_cutoffs()
        >>> best.table[["strategy", "adaptive", "cutoffs", "corrected_nmb"]]
        >>> plot(best)
        """
        return best_cutoffs(self.evaluation)

    def paired_points(self) -> Result:
        """The operating points of two tests on one path, chosen together.

        Returns
        -------
        Result
            A row for each headline ``wtp``, ``strategy`` and pair of tests, ``first`` and
            ``second``: ``first_point`` and ``second_point``, the accuracy at each, ``nmb`` and
            ``gain`` over the strategy as written. ``details["surface"]`` holds ``nmb`` over a grid
            of the two points.

        Examples
        --------
        >>> plot(run.paired_points())
        """
        run = self.evaluation
        table, surface, notes = paired_points(run.structure, run.scope, self.wtp)
        title = "Best pairs of operating points"
        return run.result("paired_points", title, table, notes, surface=surface)

    def together(self) -> Result:
        """How well the model's tests tell disease apart, as they are added one by one.

        Returns
        -------
        Result
            A row for each number of ``tests``: the one ``added``, their c-indices, and
            ``c_if_independent``. ``details["roc"]`` holds their ROC curves.

        Examples
        --------
        >>> plot(run.together())
        """
        return combined_roc(self.evaluation.structure, self.evaluation.scope)

    def dependence_sweep(self) -> Result:
        """Accuracy and net benefit as each pair of tests on a path goes between its extremes.

        Returns
        -------
        Result
            For each pair (``first``, ``second``), ``measure`` of dependence, true ``state`` and
            ``value``, a row for each headline ``wtp`` and ``strategy``: ``sensitivity``,
            ``specificity``, ``nmb`` and ``probability_best``. In ``details``, ``changes`` holds
            the values at which the best strategy changes, ``ranges`` what was swept, and ``pairs``
            every pair, with the reason if it was not.

        Examples
        --------
        >>> run.dependence_sweep().details["changes"]
        """
        return dependence_sweep(self.evaluation)

    def tree(self, strategies: str | Sequence[str] | None = None) -> Result:
        """Each node of some strategies, with the people who reach it.

        Parameters
        ----------
        strategies
            A name, or several. Default: all.

        Returns
        -------
        Result
            A row for each ``node`` of each ``strategy``: its ``parent``, the ``path`` of results
            to it, its ``label``, and ``people`` per 1,000, in all and as ``people.<state>``; and
            the probability of disease, if the model has a prevalence.

        Examples
        --------
        >>> plot(run.tree(), strategy="Scan")
        """
        run = self.evaluation
        names = [strategies] if isinstance(strategies, str) else strategies or self.strategies
        for name in names:
            Place(Origin("tree")).choose(name, self.strategies, "strategy")
        table = tree_table(run.structure, run.scope, names)
        shown = ("strategy", "path", "label", *table.filter(regex="^(people|probability)").columns)
        return run.result("tree", "Pathways, per 1,000 people", table, (), shown)

    def breakdown(self) -> Result:
        """Where each strategy's costs, QALYs and life years come from.

        Returns
        -------
        Result
            ``discounted`` and ``undiscounted`` means for each ``strategy``, ``measure`` (``cost``,
            ``qalys`` or ``life_years``), ``stage``, ``state`` and ``category``.
            ``details["totals"]`` holds their sums for each strategy and measure.

        Examples
        --------
        >>> run.breakdown().table.query("measure == 'cost'")
        """
        return breakdown.breakdown(self.evaluation)

    def counts(self, per: float | str | None = None) -> Result:
        """Each strategy's cost, effect and events, for so many people or for each case.

        Parameters
        ----------
        per
            A number of people; ``"case"``, for each person who has the condition; or the name of
            a count, such as ``"cases_found"``. Default: ``settings.per``, or else 1,000 people.

        Returns
        -------
        Result
            For each ``strategy`` and ``quantity``, with its ``label``: the ``mean``, ``lower`` and
            ``upper``; and its ``difference`` from the comparator, with ``difference_lower`` and
            ``difference_upper``. Events are not discounted.

        Examples
        --------
        >>> run.counts().table.query("quantity == 'cases_missed'")
        >>> run.counts(per="cases_found")
        """
        return counts(self.evaluation, per)

    def cohorts(self) -> Result:
        """The mean totals of each Markov cohort.

        Returns
        -------
        Result
            A row for each ``cohort``: its ``markov`` model, ``cost``, ``qalys``, ``life_years``,
            ``undiscounted_cost``, ``undiscounted_qalys`` and ``alive_at_the_end``. In ``details``,
            ``trace`` holds its mean share in each state after each cycle, and ``moves`` the moves
            that each model allows. For a partition, ``curves`` holds each mean curve, and
            ``crossings`` those that cross.

        Examples
        --------
        >>> plot(run.cohorts(), "diagram")
        """
        return breakdown.cohorts(self.evaluation)

    def calibration(self) -> Result:
        """The calibrated parameters, and the targets against the model.

        Returns
        -------
        Result
            A row for each ``parameter``: the posterior's ``mean``, ``lower``, ``median`` and
            ``upper``; the same of the prior, as ``prior_mean`` and so on; whether the targets
            ``informed`` it; and its ``ess`` and ``rhat``. In ``details``, ``targets`` holds each
            ``target``, ``observed`` and ``modelled``, and whether it is ``missed``; ``draws`` and
            ``prior`` hold draws of the parameters after and before.

        Raises
        ------
        InputError
            If the model has no ``calibration``.

        Examples
        --------
        >>> run.calibration().details["draws"].corr()
        >>> plot(run.calibration(), "pairs")
        """
        return calibration(self.evaluation)

    def rounds(self) -> Result:
        """Each round of each strategy's programmes, per 1,000 people at the start.

        Returns
        -------
        Result
            A row for each ``strategy`` and ``age``: those ``invited``, ``tests.<test>``,
            ``<state>.<test>``, ``<state>.<action>`` and ``first_false_positives``. For the foremost
            strategies, ``details["false_positives"]`` holds the people who have had one by each
            round, ``as_modelled`` and ``if_independent``.

        Examples
        --------
        >>> run.rounds().table.query("strategy == 'Every 2 years'")
        """
        return programmes.rounds(self.evaluation)

    def programmes(self) -> Result:
        """The benefits and harms of each strategy's programmes, per 1,000 people at the start.

        Returns
        -------
        Result
            A row for each ``strategy`` that has a programme: ``invitations``, ``tests.<test>``,
            people with ``false_positives``, cases ``found`` by a round or that ``surfaced``
            otherwise, those ``overdiagnosed``, ``deaths.<state>``, ``deaths_averted.<state>`` and
            ``life_years_gained``, each with its 95% limits. In ``details``, ``stages`` splits the
            cases by true state; ``by_age`` holds the cases and deaths of the foremost strategies
            in each year of age, with ``rounds`` and without; ``efficient`` holds each test's
            efficiency frontier; and ``deaths`` says whether the change in each dead state is a
            ``benefit``, a ``harm`` or of a ``competing`` cause.

        Examples
        --------
        >>> run.programmes().table[["strategy", "found", "overdiagnosed"]]
        """
        return programmes.programmes(self.evaluation)

    def tornado(
        self, strategy: str | None = None, against: str | None = None, *, wtp: float | None = None
    ) -> Result:
        """Incremental net benefit as each input spans its 95% interval, the rest at their means.

        A joint input has one bar: the 95% interval of that net benefit over its own draws. A fixed
        input moves 20% either way.

        Parameters
        ----------
        strategy, against
            The two to compare. Default: the best strategy against the comparator, or else against
            the runner-up.
        wtp
            The willingness to pay. Default: the model's first.

        Returns
        -------
        Result
            A row for each ``input``: its limits ``low`` and ``high``, and the incremental net
            benefit ``at_low``, ``at_high`` and ``at_means``. ``joint``, ``fixed`` and
            ``changes_choice`` are true or false.

        Examples
        --------
        >>> plot(run.tornado("Scan", "No testing", wtp=30_000))
        """
        if (strategy, against, wtp) == (None, None, None):
            return default_tornado(self.evaluation)
        return tornado(self.evaluation, strategy, against, wtp)

    def sweep(self, values: Mapping[str, object], *, probabilistic: bool = False) -> Result:
        """Results over a grid of one value, or of two.

        Parameters
        ----------
        values
            The grid of each value, by its name, as under ``sweeps`` in a model file.
        probabilistic
            Keep the other inputs as drawn. By default they are at their means.

        Returns
        -------
        Result
            A row for each ``value`` of the ``input``, headline ``wtp`` and ``strategy``: ``cost``,
            ``qalys``, ``nmb`` and ``on_frontier``. Two values add ``second_input`` and
            ``second_value``. For one, ``details["changes"]`` holds exactly where the best strategy
            changes.

        Examples
        --------
        >>> run.sweep({"Scan.cost": [20, 40, 60]}).details["changes"]
        """
        run, place = self.evaluation, Place(Origin("sweep"))
        given = place.mapping(values, '{"Scan.cost": [20, 40]}') | {"probabilistic": probabilistic}
        return sweeps.sweep(
            run, read_sweep(parse(SweepSpec, given, place), place, run.structure.graph)
        )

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
            each accuracy that comes from evidence. With screening programmes, name them, unless
            draws times strategies are few.
        wtp
            The willingness to pay. Default: the model's first.

        Returns
        -------
        Result
            A row for each ``input``: its ``value`` and ``best_at_value``; ``switch_below`` and
            ``switch_above``, beyond which ``best_below`` and ``best_above`` are best; and the
            range searched, ``tried_from`` to ``tried_to``. ``lower`` and ``upper`` are its 95%
            interval or, if it is ``fixed``, 20% either way.

        Examples
        --------
        >>> run.switching_values(["Scan.cost", "prevalence"])
        """
        if names is None and wtp is None:
            return default_switching_values(self.evaluation)
        return switching_values(self.evaluation, None if names is None else as_list(names), wtp)

    def highest_prices(self) -> Result:
        """For each test, the price up to which a strategy with it has the highest net benefit.

        Returns
        -------
        Result
            A row for each headline ``wtp`` and ``test``: its ``price``, and the ``highest_price``,
            at which the best ``strategy`` with it breaks even ``against`` the best without.

        Examples
        --------
        >>> run.highest_prices()
        """
        return prices.highest_prices(self.evaluation)

    def required_accuracy(self, test: str, *, price: float | None = None) -> Result:
        """The least sensitivity, at each specificity, for a test to be worth its price.

        Parameters
        ----------
        test
            A test with one sensitivity and one specificity, which only some strategies use.
        price
            What it would cost. Default: its mean cost in the model.

        Returns
        -------
        Result
            The least ``sensitivity`` at each ``specificity`` and headline ``wtp``.
            ``details["modelled"]`` holds the test as the model has it.

        Examples
        --------
        >>> plot(run.required_accuracy("Scan", price=80))
        """
        return required_accuracy(self.evaluation, test, price)

    def scenarios(self) -> Result:
        """The base case and each of the model's ``scenarios``, on the same random numbers.

        Returns
        -------
        Result
            The columns of `incremental` for each ``scenario``. ``details["net_benefit"]`` has those
            of `net_benefit`, and ``incremental_nmb`` ``against`` each one's own comparator.

        Examples
        --------
        >>> run.scenarios().details["net_benefit"].query("rank == 1")
        """
        return variants.scenarios(self.evaluation)

    def perspectives(self) -> Result:
        """The results from each of the model's ``perspectives``, on the same draws.

        Returns
        -------
        Result
            As from `scenarios`, for each ``perspective``. ``details["categories"]`` says which
            categories of cost each counts.

        Examples
        --------
        >>> run.perspectives().table.pivot(index="strategy", columns="perspective", values="cost")
        """
        return perspectives(self.evaluation)

    def severity(self) -> Result:
        """QALY shortfall, and the results with a severity weight beside those without.

        Returns
        -------
        Result
            Each strategy's increments and ``icer``, with its ``weighted_icer``. ``details`` has the
            ``shortfall``, ``net_benefit`` without and with the weight, and ``variants``: the
            shortfall, weight and best strategy of the base case, each scenario and each subgroup.

        Examples
        --------
        >>> run.severity().details["shortfall"]
        """
        return severity(self.evaluation)

    def subgroups(self) -> Result:
        """Each of the model's ``subgroups``, and all of them pooled within each draw.

        Returns
        -------
        Result
            As from `scenarios`, for each ``subgroup``, with its mean ``share`` of people. A note
            gives the worth of choosing for each subgroup over one strategy for all.

        Examples
        --------
        >>> plot(run.subgroups())
        """
        return variants.subgroups(self.evaluation)

    def budget(self, by: str | None = None) -> Result:
        """What the ``current`` and ``proposed`` mixes of the model's ``budget`` cost each year.

        Parameters
        ----------
        by
            ``"scenario"`` or ``"subgroup"``, for the budget in each. Default: the base case.

        Returns
        -------
        Result
            A row for each ``year``: the undiscounted means ``current``, ``proposed`` and
            ``impact``, whose 95% interval is ``lower`` to ``upper``. In ``details``, ``total`` is
            of all the years. For the base case, ``categories`` and ``stages`` split the costs,
            ``counts`` counts tests and actions, and ``entrants`` holds each strategy's people and
            ``cost_per_entrant``.

        Raises
        ------
        InputError
            If the model has no ``budget``.

        Examples
        --------
        >>> plot(run.budget())
        >>> run.budget(by="scenario").details["total"]
        """
        return budget(self.evaluation) if by is None else budget_by(self.evaluation, by)

    def budget_tornado(self) -> Result:
        """The budget impact over all its years, as each input varies as it does in `tornado`.

        Returns
        -------
        Result
            A row for each ``input`` that moves it: its limits ``low`` and ``high``, and the impact
            ``at_low``, ``at_high`` and ``at_means``. A list of yearly numbers has one row, whose
            limits are the factors on every year.

        Examples
        --------
        >>> plot(run.budget_tornado())
        """
        return budget_tornado(self.evaluation)

    def capacity(self, by: str | None = None) -> Result:
        """The mix of highest expected net benefit whose expected use fits the model's ``capacity``.

        Parameters
        ----------
        by
            ``"scenario"`` for the best mix in each, or ``"subgroup"`` for the best way to share
            the same limits among the subgroups. Default: the base case.

        Returns
        -------
        Result
            The ``share`` of each ``strategy`` that has one, at each headline ``wtp``. For the base
            case, ``details`` holds ``choices``: the best with no limit, the best mix and the best
            single strategy; ``use`` of each resource by each strategy, and its
            ``probability_over``; ``slots``: the ``worth`` of one more; the ``curve`` of net benefit
            against each limit; the best operating ``points`` that fit; and use ``along_curve``.

        Raises
        ------
        InputError
            If the model has no ``capacity``.

        Examples
        --------
        >>> run.capacity().details["slots"]
        >>> plot(run.capacity(), resource="Scope")
        """
        return capacity(self.evaluation) if by is None else capacity_by(self.evaluation, by)

    def evsi(self, tests: str | Sequence[str] | None = None, **design: object) -> Result:
        """The expected value of a new study of some tests, in the same people, at several sizes.

        Parameters
        ----------
        tests
            Up to three. Default: value each study under the model's ``research``.
        **design
            The keys of a study under ``research``: its ``sizes``, its ``prevalence``, its fixed
            ``cost`` and ``cost_per_person``, and ``between_studies``, whether its own accuracy
            varies about the mean as that of the synthesis's studies does.

        Returns
        -------
        Result
            A row for each ``study``, headline ``wtp`` and ``size``: ``evsi``, ``standard_error``,
            ``evppi`` and, with a population, ``study_cost`` and ``net_gain``.

        Examples
        --------
        >>> run.evsi("Scan", sizes=[200, 1000], cost_per_person=150)
        """
        run = self.evaluation
        if tests is None and not design:
            return evsi(run, run.structure.research.studies)
        place = Place(Origin("evsi"))
        study = check_study(
            parse(Study, {"tests": tests, **design}, place),
            place,
            run.structure.tests,
        )
        return evsi(run, {f"A study of {listed(study.tests)}": study})

    def checks(self) -> Result:
        """Thirteen black-box checks, and two more of a programme, as `dxecon check` runs them.

        Returns
        -------
        Result
            A row for each ``check``: its ``number``, its ``result``, and the figures in ``detail``.

        Examples
        --------
        >>> run.checks().table[["check", "result"]]
        """
        return check(self.evaluation)

    def without_correlation(self) -> "Run":
        """The same run with each test's specificity drawn independently of its sensitivity.

        Returns
        -------
        Run
            A new run, whose scenarios and subgroups ignore the correlation too. Its tornado, like
            its ``model``, keeps it.

        Raises
        ------
        InputError
            If no test's sensitivity and specificity are uncertain together.

        Examples
        --------
        >>> run.without_correlation().evpi()
        """
        if (evaluation := self.evaluation.without_correlation()) is None:
            raise InputError(
                "No test's sensitivity and specificity are uncertain together, so there is no "
                "correlation to ignore."
            )
        return Run(evaluation)

    def _with_inputs(self) -> Simulation:
        return self.evaluation
