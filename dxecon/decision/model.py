"""The decision model that users build, load and vary."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

from dxecon.decision.analyses import read_variants
from dxecon.decision.build import Replacement, build
from dxecon.decision.limits import check_run, check_variants
from dxecon.decision.settings import Settings, read_settings
from dxecon.errors import DxeconError, InputError, listed
from dxecon.graph.evidence import Evidence
from dxecon.spec.places import Origin, Place

# The keys that are not values, but shape a Markov model or a lookup, by how deep each lies.
_SHAPING: dict[str, dict[int, tuple[str, ...]]] = {
    "markov": {1: ("counting", "discount_at"), 3: ("tunnel",), 5: ("survival",)},
    "lookups": {1: ("file", "key", "value", "beyond", "life_table", "sex", "period", "holds")},
}


class Model:
    """A decision model. Each argument is the section of the model file that has its name.

    Sections are plain dicts, lists, numbers and strings, and a DataFrame can stand for a file.
    `evidence` maps names to what `make_evidence` or `Fit.evidence` returns. The model is checked
    here, and nothing is fitted or drawn until it is evaluated.
    """

    def __init__(
        self,
        *,
        strategies: Mapping[str, Any],
        outcomes: Mapping[str, Any],
        prevalence: Any = None,
        states: Mapping[str, Any] | None = None,
        tests: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        evidence: Mapping[str, Evidence] | None = None,
        dependence: Mapping[str, Any] | None = None,
        pathways: Mapping[str, Any] | None = None,
        lookups: Mapping[str, Any] | None = None,
        markov: Mapping[str, Any] | None = None,
        cohorts: Mapping[str, Any] | None = None,
        scenarios: Mapping[str, Any] | None = None,
        subgroups: Mapping[str, Any] | None = None,
        sweeps: Mapping[str, Any] | None = None,
        research: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        title: str | None = None,
        about: Mapping[str, Any] | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key != "self"}
        self._set({key: value for key, value in given.items() if value is not None}, Place(), ())
        self.variants  # noqa: B018 - making them checks them

    def _set(
        self, sections: Mapping[str, Any], place: Place, replaced: Sequence[Replacement]
    ) -> None:
        self._sections = _copy(sections)
        self.replaced = tuple(replaced)
        self.structure = build(self._sections, place, self.replaced)

    @cached_property
    def variants(self) -> dict[str, dict[str, "Model"]]:
        """The model of each of its `scenarios` and `subgroups`."""
        plain = {key: raw for key, raw in self._sections.items() if key != "scenarios"}
        base, root = copy(self), self.structure.place
        base._sections = plain
        kinds = ("scenarios", "subgroups")
        written = {kind: read_variants(kind, self._sections.get(kind), root) for kind in kinds}
        check_variants(self.structure, sum(map(len, written.values())))
        models: dict[str, dict[str, Model]] = {kind: {} for kind in kinds}
        for kind, each in written.items():
            for name, own in each.items():
                with _in_variant(kind.removesuffix("s"), name):
                    models[kind][name] = replace_at(base, own, root / kind / name)
        return models

    @property
    def title(self) -> str:
        return self.structure.title

    @property
    def strategies(self) -> tuple[str, ...]:
        return tuple(self.structure.strategies)

    @property
    def files(self) -> dict[str, bytes]:
        """The model file, if any, and then each file that it read, by the name that it used."""
        return {name: file.raw for name, file in self.structure.place.origin.files.items()}

    def replace(self, values: Mapping[str, Any]) -> "Model":
        """A new model with these values, settings or evidence options replaced.

        A value may become a number, a distribution or a formula, which may use the old value:
        `{"Scan.cost": "Scan.cost * 1.2", "wtp": 25_000, "hba1c.target": "predictive"}`.
        """
        return replace_at(self, values, Place(Origin("replace")))

    def __repr__(self) -> str:
        structure = self.structure
        return (
            f"Model: {self.title}\n  states: {listed(structure.people.states)}\n"
            f"  tests: {listed(structure.tests)}\n  strategies: {listed(self.strategies)}"
        )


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
    count = sum(len(model._sections.get(kind) or ()) for kind in ("scenarios", "subgroups"))
    check_run(model.structure, count)
    for kind, models in vars(model).get("variants", {}).items():  # if they have been made
        for name, variant in models.items():
            with (model.structure.place / kind / name).blame():
                check_run(variant.structure)


def from_sections(
    sections: Mapping[str, Any], place: Place, replaced: Sequence[Replacement] = ()
) -> Model:
    model = Model.__new__(Model)
    model._set(sections, place, replaced)
    return model


def with_settings(model: Model, **settings: object) -> Model:
    if not isinstance(model, Model):
        raise InputError(f"Expected a Model, not {model!r}. Open a model file with `load_model`.")
    given = {f"settings.{key}": value for key, value in settings.items() if value is not None}
    return replace_at(model, given, Place(Origin("the options"))) if given else model


def replace_at(model: Model, values: Mapping[str, Any], place: Place) -> Model:
    """`Model.replace`, with errors that point at where the replacements were written."""
    structure, sections, replaced = model.structure, _copy(model._sections), list(model.replaced)
    settings = sections["settings"] = sections.get("settings") or {}
    options: dict[str, dict[str, object]] = {}
    reshaped = set(structure.reshaped)
    for name, value in place.mapping(values, "{prevalence: 0.05}").items():
        head, _, tail = re.sub(r"^(settings|evidence)\.", "", name).partition(".")
        if (part := _shaped_by(sections, name)) is not None:
            part[name.rpartition(".")[2]] = value
            reshaped.add(name.removeprefix("markov."))
        elif name in structure.graph.values or name in structure.graph.implied:
            replaced.append((name, value, place / name))
        elif head in structure.evidence and tail in structure.evidence[head].revisable:
            options.setdefault(head, {})[tail] = value
        elif head in Settings.model_fields:
            if tail:
                others = settings.get(head)
                value = {**(others if isinstance(others, Mapping) else {}), tail: value}
            settings[head] = value
            read_settings(settings, place)
        else:
            known = [*Settings.model_fields, "discount.costs", "discount.qalys"]
            known += [
                f"{e}.{key}" for e, own in structure.evidence.items() for key in own.revisable
            ]
            structure.graph.resolve(name, place / name, also=known)
            replaced.append((name, value, place / name))
    for name, changes in options.items():
        sections["evidence"][name] = structure.evidence[name].revise(changes, place / name)
    changed = from_sections(sections, structure.place, replaced)
    changed.structure = replace(changed.structure, reshaped=frozenset(reshaped))
    return changed


def _shaped_by(sections: dict[str, Any], name: str) -> dict[str, Any] | None:
    """The part of the sections that has `name` as one of those keys, if any does."""
    for section, keys in _SHAPING.items():
        *path, key = name.removeprefix(f"{section}.").split(".")
        part = sections.get(section)
        for step in path:
            part = part.get(step) if isinstance(part, dict) else None
        if isinstance(part, dict) and key in keys.get(len(path), ()):
            return part
    return None


def _copy(raw: Any) -> Any:
    """A copy of the nested dicts and lists, so that changing the originals changes no model."""
    if isinstance(raw, Mapping):
        return {key: _copy(value) for key, value in raw.items()}
    return [_copy(item) for item in raw] if isinstance(raw, list | tuple) else raw
