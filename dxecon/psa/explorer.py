"""One run's draws under values that keep changing, as a slider changes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.decision.model import Model
from dxecon.decision.moving import move
from dxecon.decision.pathways.versions import readings
from dxecon.display import number
from dxecon.errors import InputError
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation, evaluate_model
from dxecon.psa.operating_points.axis import axis_of, extrapolations, leader, round_step
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.results.trees import tree_table
from dxecon.psa.run import PSA, Run
from dxecon.psa.simulation import Simulation
from dxecon.psa.sliders import FROM_EVIDENCE, WTP, Addition, Control, controls, extended
from dxecon.spec.places import Origin, Place
from dxecon.spec.sections.tests import SIDES

STEPS = 200  # at most, along a track
MOST_TRIALS = 12


@dataclass(frozen=True)
class Slider:
    """A value that can move, with a track that suits the other sliders as they now stand.

    Attributes
    ----------
    name, label
        What `Explorer.move` calls it, and what a reader would.
    kind
        ``prevalence``, ``wtp``, ``point``, ``dependence``, ``schedule``, ``attendance``,
        ``persistence``, ``capacity`` or ``value``.
    value
        Its mean, until it is moved. For an uncertain odds ratio, that of the mean joint table.
    low, high, step
        The ends of the track, and a round step along it.
    log
        Whether the track is better drawn by ratios.
    moved
        Whether it has been moved.
    modelled
        How the model has it.
    """

    name: str
    label: str
    kind: str
    value: float
    low: float
    high: float
    step: float
    log: bool
    moved: bool
    modelled: str


@dataclass(frozen=True)
class _State:
    values: Mapping[str, float]  # the one moved longest ago first
    base: Evaluation
    # A scope for each value, inside the one before, so that a move computes only what rests on it.
    layers: tuple[tuple[str, float, Scope], ...]
    psa: PSA

    @property
    def scope(self) -> Scope:
        return self.layers[-1][-1] if self.layers else self.base.scope


class Explorer:
    """A run whose values can be moved, one at a time, on its own draws and with no refit.

    A moved value is fixed at its number, and each `with` applies on top. `psa` has the results.

    Parameters
    ----------
    run
        From `evaluate` or `load_run`. It is left as it is.

    Examples
    --------
    >>> explorer = Explorer(run)
    >>> explorer.move("Scan.cost", 60)
    >>> explorer.psa.incremental()
    """

    def __init__(self, run: Run) -> None:
        self._run = base = run.evaluation
        self._controls, self._wtp_grid = controls(run), list(base.acceptability)
        self._extended: tuple[list[Addition], Evaluation] = [], base
        self._state = _State({}, base, (), self._psa(base, base.scope, base.cost, base.qalys, {}))

    @property
    def names(self) -> dict[str, str]:
        """The label of each value that can move, by its name."""
        return {name: control.label for name, control in self._controls.items()}

    @property
    def values(self) -> dict[str, float]:
        """The values that have been moved."""
        return dict(self._state.values)

    @property
    def additions(self) -> dict[str, dict[str, object]]:
        """By section, the entries that those moves add to the model, such as a dependence."""
        found: dict[str, dict[str, object]] = {}
        for new in self._additions(self._state.values):
            found.setdefault(new.section, {})[new.key] = new.entry
        return found

    @property
    def psa(self) -> PSA:
        """The results as the values now stand."""
        return self._state.psa

    def model(self) -> Model:
        """The model as it now stands, which `evaluate` gives the same results for.

        It stops instead if a `with` acts behind a moved value, which a replacement would cancel.

        Examples
        --------
        >>> write_report(evaluate(explorer.model()), "explored")
        """
        values = {self._target(name): value for name, value in self._state.values.items()}
        return self._state.base.model.replace(values)

    def slider(self, name: str) -> Slider:
        """One value, with the track along which it can now move.

        Parameters
        ----------
        name
            One of `names`.

        Examples
        --------
        >>> explorer.slider("prevalence").high
        """
        control = self._control(name)
        value, (least, most) = self._value(name), control.limits(self._state.scope)
        low, high = max(control.track[0], least), min(control.track[1], most)
        finest = control.track[0] / 10 if control.log else (high - low) / STEPS
        step = round_step(finest) if finest > 0 else 0.01
        step = max(step, 1) if control.whole else step
        low = _tidy(step * math.ceil(min(low, value) / step - 1e-9))
        high = _tidy(step * math.floor(max(high, value) / step + 1e-9))
        return Slider(
            name=name,
            label=control.label,
            kind=control.kind,
            value=value,
            low=low,
            high=max(low, high),
            step=step,
            log=control.log and low > 0,
            moved=name in self._state.values,
            modelled=control.modelled,
        )

    def move(self, name: str, value: float) -> str:
        """Set a value, or get as near to it as is feasible in every draw.

        Parameters
        ----------
        name
            One of `names`.
        value
            The number at which to fix it.

        Returns
        -------
        str
            Why it stopped short; or empty, if it did not.

        Examples
        --------
        >>> if why := explorer.move("Scan.fpf", 0.1):
        ...     print(why)
        """
        slider = self.slider(name)
        if not math.isfinite(value):
            raise InputError(f"{slider.label} must be a number.")
        least, most = self._controls[name].limits(self._state.scope)
        wanted, why = value, ""
        if not least <= value <= most:
            inward = math.ceil if value < least else math.floor
            edge = (least if value < least else most) / slider.step
            wanted = _tidy(slider.step * inward(round(edge, 9)))
            why = f"{number(value, 6)} is not feasible with the other values as they are."
        try:
            self._state = self._with(name, wanted)
        except InputError as error:
            why = str(error)
            self._approach(slider, wanted)
        return why and f"Stopped at {number(self._value(name), 6)}. {why}"

    def reset(self, name: str | None = None) -> None:
        """Give one value, or every value, back to the model.

        Parameters
        ----------
        name
            One of `names`. Default: all.

        Examples
        --------
        >>> explorer.reset("Scan.cost")
        """
        values = self._state.values
        if name is not None:
            self._control(name)
        self._state = self._at({key: values[key] for key in values if name and key != name})

    def tree(self, strategy: str) -> pd.DataFrame:
        """The table of `Run.tree` for one strategy, as the values now stand.

        Parameters
        ----------
        strategy
            Its name.

        Examples
        --------
        >>> explorer.tree("Scan")[["path", "people"]]
        """
        Place(Origin("tree")).choose(strategy, self.psa.strategies, "strategy")
        return tree_table(self._state.base.structure, self._state.scope, [strategy])

    def points(self) -> pd.DataFrame:
        """The mean accuracy of each test, wherever a strategy reads it.

        Returns
        -------
        DataFrame
            ``strategy``, ``test`` (its label), ``sensitivity`` and ``specificity``.

        Examples
        --------
        >>> explorer.points().query("strategy == 'Scan'")
        """
        rows = []
        for strategy, test, scope in readings(self._state.base.structure, self._state.scope):
            pairs = [[test.accuracy.get(side) for side in SIDES]]
            if test.curve and not test.movable:
                pairs = [[f"{test.name}.{end}.{s}" for s in SIDES] for end in ("low", "high")]
            for names in pairs:
                means = [float(scope[name].mean()) for name in names if isinstance(name, str)]
                if len(means) == len(SIDES):
                    rows.append((strategy, test.label, *means))
        return pd.DataFrame(list(dict.fromkeys(rows)), columns=["strategy", "test", *SIDES])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Mean ``sensitivity`` and ``specificity`` along the curve of each ``test``."""
        structure, rows = self._run.structure, []
        for test in dict.fromkeys(leader(structure, name) for name in structure.tests):
            if not test.curve:
                continue
            point = test.curve.point if test.movable else "cutoffs.low"
            if (name := f"{test.name}.{point}") in self._controls:
                axis, owner = axis_of(test), test.name if test.movable else f"{test.name}.low"
                for position in axis.positions:
                    scope = self._run.scope.at({name: axis.point(position)})
                    rows.append((test.label, *(scope[f"{owner}.{s}"].mean() for s in SIDES)))
        return pd.DataFrame(rows, columns=["test", *SIDES])

    def _control(self, name: str) -> Control:
        return self._controls[Place(Origin("slider")).choose(name, self._controls, "value")]

    def _target(self, name: str) -> str:
        return self._controls[name].target or name

    def _value(self, name: str) -> float:
        state = self._state
        if name in state.values or name == WTP:
            return state.values.get(name, state.psa.wtp[0])
        if equivalent := self._controls[name].equivalent:
            return equivalent(state.scope)
        target = self._target(name)
        if target in state.scope.graph.values and self._controls[name].modelled != FROM_EVIDENCE:
            return float(state.scope[target].mean())
        return self._controls[name].start

    def _approach(self, slider: Slider, infeasible: float) -> None:
        """Bisect towards a value that the model refuses, keeping the last that it accepts."""
        feasible = slider.value
        for _ in range(MOST_TRIALS):
            middle = _tidy(slider.step * round((feasible + infeasible) / 2 / slider.step))
            if not min(feasible, infeasible) < middle < max(feasible, infeasible):
                return
            try:
                self._state, feasible = self._with(slider.name, middle), middle
            except InputError:
                infeasible = middle

    def _with(self, name: str, value: float) -> _State:
        others = {key: own for key, own in self._state.values.items() if key != name}
        return self._at(others | {name: value})

    def _at(self, values: Mapping[str, float]) -> _State:
        now, base = self._state, self._base(self._additions(values))
        old, scope = now.layers if base is now.base else (), base.scope
        layers: list[tuple[str, float, Scope]] = []
        for at, (name, value) in enumerate(item for item in values.items() if item[0] != WTP):
            if at < len(old) and old[at][:2] == (name, value) and old[at][2].parent is scope:
                scope = old[at][2]
            else:
                # What the layer keeps of its cohorts goes when it does.
                rows = replace(scope.rows, kept=dict(scope.rows.kept), notes=dict(scope.rows.notes))
                scope = replace(move(base.structure, scope, {self._target(name): value}), rows=rows)
            layers.append((name, value, scope))
        if scope is now.scope:
            cost, qalys = now.psa.simulation.cost, now.psa.simulation.qalys
        else:
            with np.errstate(all="ignore"):
                cost, qalys = costs_and_qalys(base.structure, scope)
        psa = self._psa(base, scope, cost, qalys, values)
        return _State(values, base, tuple(layers), psa)

    def _additions(self, values: Mapping[str, float]) -> list[Addition]:
        needed = (control for name, control in self._controls.items() if name in values)
        return list(dict.fromkeys(new for control in needed for new in control.additions))

    def _base(self, additions: list[Addition]) -> Evaluation:
        if additions and additions != self._extended[0]:
            self._extended = additions, self._evaluated(extended(self._run.model, additions))
        return self._extended[1] if additions else self._run

    def _evaluated(self, model: Model) -> Evaluation:
        """Strategies and their parameters join the run's own, so that no cohort is run again."""
        run, new = self._run, model.structure
        changed = new.graph.values.keys() ^ run.structure.graph.values.keys()
        if not changed <= {control.target for control in self._controls.values()}:
            return evaluate_model(model, like=run)
        strategies = {**new.strategies, **run.structure.strategies}
        parameters = {name: new.graph.values[name] for name in changed}
        graph = run.structure.graph.redefine(parameters)
        scope = run.scope.redefine(parameters) if parameters else run.scope
        model.structure = replace(
            run.structure, graph=graph, strategies=strategies, families=new.families
        )
        cost, qalys = costs_and_qalys(model.structure, scope)
        return Evaluation.of(model, scope, cost, qalys, run.notes)

    def _psa(
        self, base: Evaluation, scope: Scope, cost: Array, qalys: Array, values: Mapping[str, float]
    ) -> PSA:
        simulation = Simulation(
            title=base.title,
            strategies=base.strategies,
            comparator=base.comparator,
            wtp=(values[WTP],) if WTP in values else base.wtp,
            currency=base.currency,
            effect=base.effect,
            notes=tuple(extrapolations(base.structure, scope)),
            cost=cost,
            qalys=qalys,
            wtp_grid=self._wtp_grid,
        )
        return PSA(simulation)


def _tidy(value: float) -> float:
    return float(f"{value:.12g}") + 0.0  # which also turns -0.0 into 0.0
