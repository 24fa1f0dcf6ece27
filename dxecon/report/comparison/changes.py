"""The differences between two models, each as small as can be made by itself."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dxecon.decision.model import Model
from dxecon.errors import InputError, listed, plural
from dxecon.files import File
from dxecon.graph.definitions import Computed, Fixed
from dxecon.graph.named_values import Value
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.records import texts_in
from dxecon.spec.replacing import Replacement
from dxecon.spec.sections.calibration import CALIBRATION
from dxecon.spec.sections.planning import BUDGET, CAPACITY
from dxecon.spec.sections.values import ANNOTATION_KEYS, JOINTS, Notes
from dxecon.store.runs.provenance import fingerprint, origins
from dxecon.synthesis.fit import Fit

Keys = tuple[str, ...]
ABSENT: Any = object()
FILES, REPLACED, ORDER = "<files>", "<replaced>", "<order>"
# These never enter the base case.
ASIDE = ("title", "about", "scenarios", "subgroups", "sweeps", "research", "budget", "capacity")
_NOTES = Notes.names()
# How deep in each section those keys are notes. Elsewhere they are names that a user has chosen.
_NOTE_DEPTHS = {
    "evidence": [3],
    "tests": [3],
    "lookups": [3],
    "cohorts": [3],
    "markov": [3, 5, 7],
    "calibration": [4],
}
_SETTINGS_ASIDE = ("prevalence_grid", "wtp_grid", "acceptable_loss", "positive", "severity")
_DEFAULT, _PRESET = " (default)", ("wtp", "currency", "discount")
_STRUCTURE = ("pathways", "strategies")


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two models as nested mappings, with its files and replacements among them."""

    model: Model
    tree: dict[str, Any]
    replaced: list[tuple[str, Replacement]]  # each with its value's full name

    def is_confidential(self, keys: Keys = ()) -> bool:
        """Whether this part is marked so, or lies in, holds or replaces something that is."""
        entries = list(_entries(self.tree, keys))
        if any(key == "confidential" and item for key, item in entries):
            return True
        graph = self.model.structure.graph
        if any(value.confidential for value in graph.values.values()):
            for key in {key for key, _ in entries}:
                with suppress(InputError):  # most keys name no value
                    if self.model.structure.is_confidential(graph.resolve(key, Place())):
                        return True
        return False


def _entries(raw: object, keys: Keys) -> Iterator[tuple[str, object]]:
    """Each key with its item: on the way down `keys`, with any mark beside it, and all below."""
    if isinstance(raw, list):
        for item in raw:
            yield from _entries(item, keys)
    elif isinstance(raw, dict):
        for key, item in raw.items():
            if not keys or key in (keys[0], "confidential"):
                yield key, item
                yield from _entries(item, keys[1:])


def side_of(model: Model) -> Side:
    """A model in the form in which it is compared."""
    structure = model.structure
    tree = {key: _keyed(raw) for key, raw in model.spec.written().items() if raw is not None}
    for key in set(ModelSpec.names()) - {"title", "prevalence", "states", "calibration"}:
        tree.setdefault(key, {})
    tree["settings"].setdefault("discount", {})
    tree["evidence"] = {name: _keyed(own.options) for name, own in structure.evidence.items()}
    read = structure.place.origin  # what a sheet of inputs says is compared value by value
    only_inputs = read.sheets - read.behind(texts_in([tree, *(r.value for r in model.replaced)]))
    tree[FILES] = {
        name: file
        for origin in origins(model).values()
        for name, file in origin.files.items()
        if name != Path(origin.name).name and name not in only_inputs
    }
    replaced = [(structure.graph.resolve(own.name, own.place), own) for own in model.replaced]
    replaced = [(name, own) for name, own in replaced if not name.startswith("subgroups.")]
    tree[REPLACED] = {}
    for name, (_, value, _) in replaced:
        tree[REPLACED].setdefault(name, []).append(_keyed(value))
    return Side(model, tree, replaced)


@dataclass(frozen=True, eq=False)
class Change:
    """One difference between two models."""

    keys: Keys
    old: Any  # or ABSENT
    new: Any
    kind: str
    before: str
    after: str
    acts: bool  # whether it can move the base case
    confidential: bool

    @property
    def label(self) -> str:
        """Its name in the comparison's tables."""
        head, *rest = self.keys
        if self.keys[-1] == ORDER:
            return f"order of {'.'.join(self.keys[:-1])}"
        if head == "markov" and len(rest) > 3:  # as `--set` takes it
            return ".".join([rest[0], *rest[2:]]).removesuffix(".probability")
        plain = head in (FILES, REPLACED, "parameters", "settings", "tests", "evidence", "markov")
        return ".".join(rest if plain else self.keys)

    @property
    def redraws(self) -> bool:
        """Whether it changes every draw."""
        return self.keys in (("settings", "draws"), ("settings", "seed"))


def changes_between(first: Side, second: Side) -> list[Change]:
    """In the order of the sections, from data to settings, with the draws and seed last."""
    found = []
    presets = {side.model.structure.settings.preset for side in (first, second)}
    order = [FILES, *(key for key in ModelSpec.names() if key != "settings"), REPLACED, "settings"]
    for section in order:
        old, new = (side.tree.get(section, ABSENT) for side in (first, second))
        for keys, *raws in _differences((section,), old, new):
            if section == FILES and any(raw is ABSENT for raw in raws):
                continue  # the key that names the file has changed, and that is the change
            before, after = _texts(keys, raws, (first, second))
            if len(presets) == 1 and (before == after + _DEFAULT or after == before + _DEFAULT):
                continue  # a default has only been spelt out
            kind = _kind(keys, raws, (first, second))
            acts = kind not in ("description", "further analysis")
            secret = first.is_confidential(keys) or second.is_confidential(keys)
            found.append(Change(keys, raws[0], raws[1], kind, before, after, acts, secret))
    return sorted(found, key=lambda change: change.redraws)


def is_whole(keys: Keys, raw: object) -> bool:
    """Whether a part of a model changes as one, and not key by key."""
    if not isinstance(raw, Mapping):
        return True
    if len(keys) == 2 and keys[0] in (*_STRUCTURE, "parameters", "scenarios", "sweeps"):
        return True
    # `value` and `draws` mark one input, except as keys of a section, an evidence or a lookup.
    is_input = keys[:1] in (("prevalence",), ("states",)) or len(keys) > 2
    return is_input and any(key in raw for key in ("value", *JOINTS))


def _differences(keys: Keys, old: Any, new: Any) -> Iterator[tuple[Keys, Any, Any]]:
    if is_whole(keys, old) or is_whole(keys, new):
        if not same(old, new):
            yield keys, old, new
        return
    for key in {**new, **old}:
        yield from _differences((*keys, key), old.get(key, ABSENT), new.get(key, ABSENT))
    # The first strategy is the default comparator, and a copula ranks results as they are written.
    if keys == ("strategies",) or "results" in keys:
        orders = [key for key in old if key in new], [key for key in new if key in old]
        if orders[0] != orders[1]:
            yield (*keys, ORDER), *orders


def same(old: Any, new: Any) -> bool:
    """Whether two parts say the same, whatever their spacing."""
    if type(old) is not type(new) and any(isinstance(x, pd.DataFrame | Fit) for x in (old, new)):
        return False
    match old, new:
        case File(), File():
            return fingerprint(old) == fingerprint(new)
        case pd.DataFrame(), _:
            return old.to_csv() == new.to_csv()
        case Fit(), _:
            return old.draws.equals(new.draws)
        case dict(), dict():
            return old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
        case list(), list():
            return len(old) == len(new) and all(map(same, old, new))
        case str(), str():
            return old.split() == new.split()
    return bool(old == new)


def _keyed(raw: Any) -> Any:
    if isinstance(raw, Mapping):
        return {str(key): _keyed(item) for key, item in raw.items()}
    if isinstance(raw, list | tuple | range | np.ndarray):
        return [_keyed(item) for item in raw]
    return str(raw) if isinstance(raw, Path) else raw


def without_notes(raw: Any) -> Any:
    """A value without its label and source."""
    if not (isinstance(raw, dict) and raw.keys() <= set(ANNOTATION_KEYS)):
        return raw
    bare = {key: item for key, item in raw.items() if key not in _NOTES}
    return bare["value"] if bare.keys() == {"value"} else bare


def is_planned(model: Model, name: str) -> bool:
    """Whether this is one of the values of its budget or its capacity."""
    value = model.structure.written.values.get(name)
    return value is not None and value.place.keys[:1] in ((BUDGET,), (CAPACITY,))


def _kind(keys: Keys, raws: list[Any], sides: tuple[Side, Side]) -> str:
    head, bare = keys[0], [without_notes(raw) for raw in raws]
    is_note = keys[-1] in _NOTES and len(keys) in _NOTE_DEPTHS.get(head, ())
    if head in ASIDE[:2] or is_note or same(*bare):
        return "description"
    if head == REPLACED and any(is_planned(side.model, keys[1]) for side in sides):
        return "further analysis"
    if head in ASIDE or (head == "settings" and keys[1] in _SETTINGS_ASIDE):
        return "further analysis"
    if head == FILES or any(isinstance(raw, pd.DataFrame | Fit) for raw in raws):
        return "data"
    if head in ("settings", "evidence") and (len(keys) > 2 or head == "settings"):
        return "setting" if head == "settings" else "evidence option"
    graphs = [side.model.structure.graph for side in sides]
    names = {".".join(keys), ".".join(keys[1:]).removesuffix(".probability")}
    values = [graph.values[name] for graph in graphs for name in names if name in graph.values]
    is_joint = any(isinstance(raw, dict) and not raw.keys().isdisjoint(JOINTS) for raw in bare)
    if is_joint or any(value.random for value in values):
        return "distribution"
    return "value" if values or head == REPLACED or "with" in keys[:-1] else "structure"


def _texts(keys: Keys, raws: list[Any], sides: tuple[Side, Side]) -> list[str]:
    if keys[0] == FILES:
        return [fingerprint(raws[0])[:8], fingerprint(raws[1])[:8] + _lines_changed(*raws)]
    texts = []
    bare = [without_notes(raw) for raw in raws]
    for raw, side in zip(raws if same(*bare) else bare, sides, strict=True):
        structure = side.model.structure
        if keys[0] == "settings":
            own: Any = structure.settings
            for key in keys[1:]:
                own = getattr(own, key)
            # Beside a preset, to leave a setting out is to choose the preset's.
            mark = " (preset)" if structure.settings.preset and keys[1] in _PRESET else _DEFAULT
            texts.append(shown(own) + (mark if raw is ABSENT else ""))
        elif keys[0] == REPLACED and raw is ABSENT:
            texts.append(_as_written(structure.graph.values.get(keys[1])))
        elif keys[0] == REPLACED:
            texts.append(", then ".join(shown(without_notes(value)) for value in raw))
        elif keys[0] == "evidence" and raw is ABSENT and len(keys) == 3:
            default = structure.evidence[keys[1]].choices.get(keys[2])
            texts.append(default[0] + _DEFAULT if default else shown(raw))
        else:
            texts.append(shown(raw))
    return texts


def _as_written(value: Value | None) -> str:
    """A calibration's targets keep no text, as they are not listed among the inputs."""
    if value and value.text:
        return value.text
    match value and value.definition:
        case Fixed(number=number) if not np.isnan(number):
            return shown(number)
        case Computed(formula=formula) if value and value.place.keys[:1] == (CALIBRATION,):
            return formula.text
    return "as in the model"


def shown(raw: object) -> str:
    """A part of a model on one line."""
    match raw:
        case dict():
            return "{" + ", ".join(f"{key}: {shown(item)}" for key, item in raw.items()) + "}"
        case list():
            return f"[{', '.join(map(shown, raw))}]"
        case pd.DataFrame():
            return f"a DataFrame of {plural(len(raw), 'row')}"
        case Fit():
            return raw.description
        case bool():
            return str(raw).lower()
    if raw is ABSENT or raw is None:
        return "none"
    return f"{raw:.15g}" if type(raw) is float else " ".join(str(raw).split())


def _lines_changed(old: File, new: File) -> str:
    if b"\0" in old.raw + new.raw or not (old.raw and new.raw):  # people are not stored
        return ""
    before, after = (Counter(file.raw.splitlines()) for file in (old, new))
    counts = {"new": (after - before).total(), "gone": (before - after).total()}
    parts = [f"{plural(count, 'line')} {word}" for word, count in counts.items() if count]
    return f" ({listed(parts)})" if parts else ""
