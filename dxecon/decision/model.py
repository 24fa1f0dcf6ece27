"""The decision model that users build, load and vary."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

from dxecon.decision.build import build
from dxecon.decision.limits import check_run, check_variants
from dxecon.decision.structure import Structure
from dxecon.errors import DxeconError, InputError, listed
from dxecon.files import PersonalFile
from dxecon.graph.evidence import Evidence
from dxecon.graph.input_sheets.placing import with_inputs
from dxecon.spec.model import ModelSpec, read_spec
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import parse_as
from dxecon.spec.replacing import Replacement, shaping_key, with_setting
from dxecon.spec.sections.calibration import CALIBRATION, RECALIBRATE
from dxecon.spec.sections.settings import Settings
from dxecon.spec.shapes import Switch


class Model:
    """A decision model. Each argument is the section of the model file that has its name.

    Sections are plain dicts, lists, numbers and strings, and a DataFrame can stand for a file.
    The model is checked here, and nothing is fitted or drawn until it is evaluated.

    Parameters
    ----------
    strategies
        The options compared: each is an action, a rule, a named pathway or a node.
    outcomes
        For each true state, the cost and QALYs that follow each action. A model whose pathways
        all end in programmes needs none.
    prevalence, states
        One of the two: the share who are diseased, or each true state with its share.
    tests, dependence
        Each test's accuracy and cost, and how tests go together within a true state.
    parameters, lookups
        Named values, and tables that formulas can read.
    inputs
        A sheet with a row for each input, or several: files or DataFrames.
    evidence
        By name, what `make_evidence` or `Fit.evidence` returns.
    pathways
        Named pathways that strategies can share.
    markov, cohorts
        Markov models, and the runs of them whose totals outcomes can take.
    traits, programmes
        Lasting differences between people, and rounds of testing within a Markov model.
    counts
        Events to count: tests, actions and moves between health states.
    calibration
        Uncertain values to tune to what was observed, and those targets.
    budget, capacity
        The mixes of a budget impact analysis, and limits on tests or actions a year.
    scenarios, subgroups, sweeps, research
        Further analyses.
    settings
        Willingness to pay, draws, discounting and more.
    title, about
        Text for the report.

    Examples
    --------
    >>> model = Model(
    ...     prevalence=0.1,
    ...     tests={"Scan": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": 40}},
    ...     strategies={"No testing": "discharge", "Scan": "Scan"},
    ...     outcomes={
    ...         "diseased": {"treat": {"cost": 500, "qalys": 0.2}, "discharge": {}},
    ...         "healthy": {"treat": {"cost": 500}, "discharge": {}},
    ...     },
    ... )
    >>> model.strategies
    ('No testing', 'Scan')
    """

    # These and `variants` are for the rest of the package, and are not in the manual.
    spec: ModelSpec  # what the user wrote
    replaced: tuple[Replacement, ...]  # the values that were replaced afterwards, in order
    structure: Structure  # what the two mean
    calibrated_as: "Model | None" = None  # the model whose calibration it keeps, if another's
    unreplaced: Structure | None = None  # before anything was replaced, if anything has been

    def __init__(
        self,
        *,
        strategies: Mapping[str, Any],
        outcomes: Mapping[str, Any] | None = None,
        prevalence: Any = None,
        states: Mapping[str, Any] | None = None,
        tests: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        inputs: Any = None,
        evidence: Mapping[str, Evidence] | None = None,
        dependence: Mapping[str, Any] | None = None,
        pathways: Mapping[str, Any] | None = None,
        lookups: Mapping[str, Any] | None = None,
        markov: Mapping[str, Any] | None = None,
        cohorts: Mapping[str, Any] | None = None,
        traits: Mapping[str, Any] | None = None,
        programmes: Mapping[str, Any] | None = None,
        counts: Mapping[str, Any] | None = None,
        calibration: Mapping[str, Any] | None = None,
        budget: Mapping[str, Any] | None = None,
        capacity: Mapping[str, Any] | None = None,
        scenarios: Mapping[str, Any] | None = None,
        subgroups: Mapping[str, Any] | None = None,
        sweeps: Mapping[str, Any] | None = None,
        research: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        title: str | None = None,
        about: Mapping[str, Any] | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self"}
        sections, root = {key: value for key, value in given.items() if value is not None}, Place()
        self.spec, self.replaced = read_spec(with_inputs(sections, root), root), ()
        self.structure = build(self.spec, root)
        self.variants  # noqa: B018 - making them checks them

    @cached_property
    def variants(self) -> dict[str, dict[str, "Model"]]:
        """The model of each of its `scenarios` and `subgroups`, by kind and then by name."""
        base, root, written = copy(self), self.structure.place, self.spec.variants
        base.spec = self.spec.without("scenarios", root)
        check_variants(self.structure, sum(map(len, written.values())))
        models: dict[str, dict[str, Model]] = {kind: {} for kind in written}
        for kind, each in written.items():
            for name, own in each.items():
                with _in_variant(kind.removesuffix("s"), name):
                    models[kind][name] = variant = _variant(base, kind, own, root / kind / name)
                if variant.structure.effect != self.structure.effect:
                    raise (root / kind / name).error(
                        "this changes the measure of effect, so its results could not stand in "
                        "one table with the others. Make it a run of its own, as with "
                        "`--set effect=life_years --set wtp=20000`."
                    )
        return models

    @property
    def title(self) -> str:
        """The title of its report."""
        return self.structure.title

    @property
    def strategies(self) -> tuple[str, ...]:
        """The names of its strategies, with each family written out."""
        return tuple(self.structure.strategies)

    @property
    def files(self) -> dict[str, bytes]:
        """The model file, if any, and then each file that it read, by the name that it used.

        A file with a row a person is left out.
        """
        files = self.structure.place.origin.files.items()
        return {name: file.raw for name, file in files if not isinstance(file, PersonalFile)}

    def replace(self, values: Mapping[str, Any]) -> "Model":
        """A new model with these values, settings or evidence options replaced.

        Parameters
        ----------
        values
            What to replace, by name. A value may become a number, a distribution or a formula,
            which may use the old value.

        Returns
        -------
        Model
            The changed model. This one stays as it is.

        Examples
        --------
        >>> model.replace({"Scan.cost": "Scan.cost * 1.2", "wtp": 25_000})
        >>> model.replace({"hba1c.target": "predictive"})
        """
        return replace_at(self, values, Place(Origin("replace")))

    def __repr__(self) -> str:
        structure = self.structure
        return (
            f"Model: {self.title}\n  states: {listed(structure.people.states)}\n"
            f"  tests: {listed(structure.tests)}\n  strategies: {listed(self.strategies)}"
        )


def _variant(base: Model, kind: str, changes: Mapping[str, Any], place: Place) -> Model:
    """A scenario is another view of the people whom the targets describe, so it calibrates again.

    A subgroup is other people, so it does not, unless it has targets of its own.
    """
    if not base.spec.calibration:
        return replace_at(base, changes, place)
    changes = dict(changes)
    of_targets = [name for name in changes if name.startswith(f"{CALIBRATION}.")]
    asked = changes.pop(RECALIBRATE, kind == "scenarios" or bool(of_targets))
    if not (recalibrate := parse_as(Switch, asked, place / RECALIBRATE)) and of_targets:
        raise (place / RECALIBRATE).error(
            f"a change to {of_targets[0]} does nothing unless it calibrates again. Remove one."
        )
    return replace_at(base, changes, place, recalibrate=recalibrate)


@contextmanager
def _in_variant(kind: str, name: str) -> Iterator[None]:
    """Name this scenario or subgroup in any error raised inside, unless its place does so."""
    try:
        yield
    except DxeconError as error:
        if re.search(rf"(^|\(|: ){kind}s\.{re.escape(name)}[.):]", str(error)):
            raise
        raise type(error)(f"In the {kind} {name!r}: {error}") from None


def check_size(model: Model) -> None:
    """Refuse a model that is too large to run."""
    check_run(model.structure, sum(map(len, model.spec.variants.values())))
    for kind, models in vars(model).get("variants", {}).items():  # if they have been made
        for name, variant in models.items():
            with (model.structure.place / kind / name).blame():
                check_run(variant.structure)


def model_of(
    spec: ModelSpec,
    root: Place,
    replaced: Sequence[Replacement] = (),
    calibrated_as: Model | None = None,
) -> Model:
    """The model of a spec that was written at `root`, with these values replaced."""
    model = Model.__new__(Model)
    model.spec, model.replaced, model.calibrated_as = spec, tuple(replaced), calibrated_as
    kept = calibrated_as.structure.calibration if calibrated_as else None
    model.structure = build(spec, root, replaced, kept)
    return model


def with_settings(model: Model, **settings: object) -> Model:
    """The model with those of these settings that are not None."""
    if not isinstance(model, Model):
        raise InputError(f"Expected a Model, not {model!r}. Open a model file with `load_model`.")
    given = {f"settings.{key}": value for key, value in settings.items() if value is not None}
    return replace_at(model, given, Place(Origin("the options"))) if given else model


def replace_at(
    model: Model, values: Mapping[str, Any], place: Place, *, recalibrate: bool = True
) -> Model:
    """`Model.replace`, with errors that point at where the replacements were written."""
    structure, replaced, reshaped = (
        model.structure,
        list(model.replaced),
        set(model.structure.reshaped),
    )
    keys: dict[tuple[str, ...], object] = {}  # those of the spec that are written anew
    settings = model.spec.settings
    options: dict[str, dict[str, object]] = {}
    for name, value in place.mapping(values, "{prevalence: 0.05}").items():
        head, _, tail = re.sub(r"^(settings|evidence)\.", "", name).partition(".")
        if path := shaping_key(model.spec, name, value):
            keys[path] = value
            replaced = [r for r in replaced if shaping_key(model.spec, r.name, value) != path]
            reshaped.add(name.removeprefix("markov."))
        elif name in structure.graph.values or name in structure.graph.implied:
            replaced.append(Replacement(name, value, place / name))
        elif head in structure.evidence and tail in structure.evidence[head].revisable:
            options.setdefault(head, {})[tail] = value
        elif head in Settings.names():
            settings = with_setting(settings, head, tail, value, place)
            keys["settings",] = settings.written()
        else:
            known = [*Settings.names(), "discount.costs", "discount.qalys"]
            known += [
                f"{e}.{key}" for e, own in structure.evidence.items() for key in own.revisable
            ]
            structure.graph.resolve(name, place / name, also=known)
            replaced.append(Replacement(name, value, place / name))
    if not options and len(replaced) == len(model.replaced) and _only_draws(model, keys, settings):
        return _with_draws(model, settings)
    calibrated_as = model.calibrated_as
    if structure.calibration and not recalibrate:
        calibrated_as = calibrated_as or model
        for name in options.keys() & {v.random for v in structure.calibration.priors.values()}:
            raise (place / name).error(
                f"{name} is calibrated, so a change to it does nothing unless the model is "
                f"calibrated again. Add `{RECALIBRATE}: true`."
            )
    elif calibrated_as:  # what was applied to the posterior before stays out of the calibration
        calibrated_as = replace_at(calibrated_as, values, place)
    for name, changes in options.items():
        keys["evidence", name] = structure.evidence[name].revise(changes, place / name)
    spec = model.spec.with_keys(keys, structure.place)
    changed = model_of(spec, structure.place, replaced, calibrated_as)
    if place.keys[:1] not in (("scenarios",), ("subgroups",)):  # which may not change it at all
        _check_threshold(structure, changed.structure, values, place)
    changed.structure = replace(changed.structure, reshaped=frozenset(reshaped))
    changed.unreplaced = model.unreplaced or structure
    return changed


def _check_threshold(then: Structure, now: Structure, names: Collection[str], place: Place) -> None:
    """A willingness to pay that was written for one measure of effect does not serve another."""
    if then.effect == now.effect or then.effect.is_none or now.effect.is_none:
        return
    if "wtp" in then.settings.written() and not {"wtp", "settings.wtp"} & {*names}:
        raise place.error(
            f"the model's `wtp` is per {then.effect.singular}. Replace it too, with the most that "
            f"would be paid for each {now.effect.gained}."
        )


def _only_draws(model: Model, keys: Collection[tuple[str, ...]], settings: Settings) -> bool:
    """Whether these keys, which give these settings, change nothing but the draws and the seed."""
    if model.structure.calibration:
        return False
    if model.structure.cohorts and model.structure.joint_inputs:
        return False  # a Markov model settles its steps at the means, which draws then give
    old, new = (
        {key: value for key, value in own.written().items() if key not in ("draws", "seed")}
        for own in (model.spec.settings, settings)
    )
    return list(keys) == [("settings",)] and repr(old) == repr(new)


def _with_draws(model: Model, settings: Settings) -> Model:
    """Reading a model rests on neither the draws nor the seed, so it is not read again."""
    changed = Model.__new__(Model)
    changed.spec = model.spec.with_keys({("settings",): settings.written()}, model.structure.place)
    changed.replaced, changed.unreplaced = model.replaced, model.unreplaced
    changed.structure = replace(model.structure, settings=changed.spec.settings)
    return changed
