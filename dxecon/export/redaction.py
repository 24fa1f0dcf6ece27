"""The run that a redacted copy starts from: the same model, on its public values."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from dxecon.decision.model import Model, model_of
from dxecon.decision.validity.whole_model import unmarked_secrets
from dxecon.errors import InputError, listed
from dxecon.formulas.formula import CALL
from dxecon.graph.declare import read_value
from dxecon.graph.named_values import Graph
from dxecon.graph.price_years import Adjusted
from dxecon.psa.evaluation import evaluate_model
from dxecon.psa.run import Run
from dxecon.spec.families import members
from dxecon.spec.model import read_spec
from dxecon.spec.places import Place
from dxecon.spec.records import every_part, texts_in
from dxecon.spec.replacing import Replacement
from dxecon.spec.sections.values import ANNOTATION_KEYS, JOINTS, Notes

MASK = "[redacted]"
PUBLIC = "public value, in place of a confidential one"
ON_PUBLIC = "Public values stand in for the confidential values of"
_NUMBER = re.compile(r"(?<![\w.])(\d{1,3}(,\d{3})+(\.\d+)?|\d*\.?\d+([eE][-+]?\d+)?)(?!\d)")
_BOOLEAN = TypeAdapter(bool)


class Remark(str):
    """A run's note on what was done to make it public. It holds no secret, so is always shown."""


def on_public_values(run: Run) -> Run:
    """A new run on the same fits, with each confidential value's `public` value in its place.

    Those that have none stay flagged, and so does whatever replaces them. Its notes say what was
    done. A run with nothing confidential comes back as it is.
    """
    if unmarked := unmarked_secrets(run.model.structure):  # a stored run may hold one
        raise InputError(f"{unmarked[0]} Then run the model again.")
    if not has_secrets(run.model):
        return run
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the run has given them once
        rewriter = Rewriter(model_of(run.model.spec, run.model.structure.place))
        try:
            model = rewriter.model(run.model)
            model.variants  # noqa: B018 - making them checks them
            public = evaluate_model(model, like=run.evaluation)
        except InputError as error:
            raise InputError(f"The model does not run on its public values. {error}") from None
    notes = list(public.notes)
    if has_secrets(model):  # a note may quote a secret, or be there because of one
        values = model.structure.graph.values.values()
        notes = [value.warning for value in values if value.warning and not value.confidential]
    if names := list(dict.fromkeys(rewriter.published)):
        rewriter.notes.insert(0, f"{ON_PUBLIC} {listed(names, most=len(names))}.")
    return Run(replace(public, notes=tuple(dict.fromkeys([*map(Remark, rewriter.notes), *notes]))))


def has_secrets(model: Model) -> bool:
    """Whether any value of the model, or any replacement, is confidential."""
    written = _all_written(model.spec.written(), model.replaced)
    flagged = (value.confidential for value in model.structure.graph.values.values())
    return any(flagged) or any(map(is_secret, every_part(written)))


def _all_written(sections: Mapping[str, Any], replaced: Iterable[Replacement]) -> list[object]:
    return [sections, *(replacement.value for replacement in replaced)]


def is_secret(raw: Any) -> bool:
    """Whether this is a value, a joint input or a lookup, written with `confidential: true`."""
    return _is_annotated(raw) and _BOOLEAN.validate_python(raw.get("confidential", False))


def _is_annotated(raw: object) -> bool:
    if not isinstance(raw, Mapping):
        return False
    known = raw.keys() <= {*ANNOTATION_KEYS} and not raw.keys().isdisjoint(["value", *JOINTS])
    return known or is_lookup(raw)


def is_lookup(raw: Mapping[str, Any]) -> bool:
    """Whether this is written as a lookup is."""
    return "life_table" in raw or raw.keys() >= {"file", "key"}


def without_notes(raw: Mapping[str, Any]) -> dict[str, Any]:
    """A value or a lookup without its label, source and marks."""
    return {key: part for key, part in raw.items() if key not in Notes.names()}


def masked(text: str, secrets: object, *, digits: int = 1) -> str:
    """Text without the numbers, of at least these digits, that are written in `secrets`."""
    found = (match[0] for each in texts_in(secrets) for match in _NUMBER.finditer(each))
    numbers = {f"{float(number.replace(',', '')):.12g}" for number in found}

    def mask(match: re.Match[str]) -> str:
        written = match[0].replace(",", "")
        number = float(written) / (100 if text[match.end() :].startswith("%") else 1)
        same = not numbers.isdisjoint(f"{each:.12g}" for each in (number, float(written)))
        return MASK if same and len(written.replace(".", "").strip("0")) >= digits else match[0]

    return _NUMBER.sub(mask, text)


@dataclass
class Rewriter:
    """Rewrites what the user wrote, so that nothing built from it can hold a replaced secret."""

    written: Model  # before any replacement
    secrets: list[object] = field(default_factory=list)  # as written, in the order met
    published: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)  # of strategies

    def __post_init__(self) -> None:
        structure = self.written.structure  # whose priors are what the user wrote
        self.graph: Graph = (structure.calibration or structure).graph
        self.public = {name: v.public for name, v in self.graph.values.items() if v.confidential}

    def model(self, model: Model) -> Model:
        """The model built again from its rewritten sections and replacements."""
        written, replaced = model.spec.written(), []
        for name, raw, place in model.replaced:
            replaced += [
                Replacement(name, new, place) for new in self._changes({name: raw}, "").values()
            ]
            if is_secret(raw) and (target := self._target(name)):
                self.public[target] = raw.get("public", self.public.get(target))  # type: ignore[attr-defined]
        sections = {key: self._section(key, raw) for key, raw in model.spec.written().items()}
        settings = sections["settings"] = dict(sections.get("settings") or {})
        if self._secrets_in("prevalence"):
            settings.pop("prevalence_grid", None)
        self._rename(sections, replaced)
        for key in sections.keys() & {"title", "about"}:
            sections[key] = self._prose(sections[key])
        root = model.structure.place
        before = root.origin.behind(texts_in(_all_written(written, model.replaced)))
        before |= root.origin.sheets  # whose rows are now among the sections
        after = root.origin.behind(texts_in(_all_written(sections, replaced)))
        gone = before - after | {Path(root.origin.name).name}  # even a hash could be searched
        files = {name: file for name, file in root.origin.files.items() if name not in gone}
        new = Place(replace(root.origin, files=files, sheets=root.origin.sheets - gone))
        sections["evidence"] = {  # or it would lead back to the files that are gone
            name: replace(own, place=Place(new.origin, own.place.keys))
            if own.place.origin is root.origin
            else own
            for name, own in model.structure.evidence.items()
        }
        return model_of(read_spec(sections, new), new, replaced)

    def _section(self, key: str, raw: Any) -> Any:
        if key == "evidence" or not isinstance(raw, Mapping):
            return raw
        if key == "sweeps":
            return {title: sweep for title, sweep in raw.items() if self._keeps(sweep)}
        if key not in ("strategies", "scenarios", "subgroups"):
            return self._walk(raw, "" if key in ("parameters", "tests", "lookups") else key)
        found: dict[str, Any] = {}
        for written, body in raw.items():
            for title, (new, secrets) in self._entries(key, str(written), body).items():
                name = stem = masked(title, secrets)
                if stem != title:  # they are told apart by their order
                    name += f" ({1 + sum(other.startswith(stem) for other in found)})"
                found[name] = new
                if key == "strategies":
                    self.renamed[title] = name
        return found

    def _entries(self, kind: str, title: str, body: Any) -> dict[str, tuple[Any, list[object]]]:
        """Each entry as rewritten, with its secrets. A family that holds one is written out."""
        found = {}
        place = self.written.structure.place / kind / title
        entries: Iterable[tuple[str, object]] = [(title, body)]
        if kind == "strategies":
            entries = members(title, self.written.spec.strategies[title], place)
        for name, own in entries:
            before, where = len(self.secrets), f"{kind}.{MASK}"
            published, notes = len(self.published), len(self.notes)
            new = self._walk(own, where) if kind == "strategies" else self._changes(own, where)
            secrets = self.secrets[before:]
            shown = f"{kind}.{masked(name, secrets)}"
            self.published[published:] = [
                n.replace(where, shown) for n in self.published[published:]
            ]
            self.notes[notes:] = [note.replace(where, shown) for note in self.notes[notes:]]
            found[name] = new, secrets
        return found if any(secrets for _, secrets in found.values()) else {title: (body, [])}

    def _walk(self, raw: Any, name: str) -> Any:
        if is_secret(raw):
            return self._secret(raw, name)
        if isinstance(raw, list):
            return [self._walk(item, name) for item in raw]
        if not isinstance(raw, Mapping):
            return raw
        before = len(self.secrets)
        new: dict[Any, Any] = {
            key: self._changes(part, name)
            if key == "with" and isinstance(part, Mapping)
            else self._walk(part, f"{name}.{key}".lstrip("."))
            for key, part in raw.items()
        }
        if isinstance(new.get("label"), str):
            new["label"] = masked(new["label"], self.secrets[before:])
        return new

    def _secret(self, raw: Mapping[str, Any], name: str) -> Any:
        """What to write in place of one confidential value: its public one, if it has one."""
        self.secrets.append(secret := without_notes(raw))
        notes = {"label": masked(str(raw.get("label", "")), secret)}
        if (public := raw.get("public")) is None:
            return {**raw, **notes, "source": ""}  # a source often quotes the value
        self.published.append(name)
        notes["source"] = PUBLIC
        if is_lookup(raw):
            table = "file" if "file" in raw else "life_table"
            given = public if isinstance(public, Mapping) else {table: public}
            return self._walk(secret, name) | {**given, **notes}
        inner = raw["value"] if isinstance(raw.get("value"), Mapping) else raw
        kind = next((kind for kind in JOINTS if kind in inner), "value")
        year = {key: raw[key] for key in ("price_year",) if raw.get(key)}  # the public one's too
        return {**year, **(public if _is_annotated(public) else {kind: public}), **notes}

    def _changes(self, changes: Any, where: str) -> dict[str, Any]:
        """Replacements. One of a confidential value is confidential, and has its public value."""
        found = {}
        for written, raw in changes.items():
            name, target = f"{where}.{written}".lstrip("."), self._target(str(written))
            if not self._secrets_in(target) or self._only_reads(raw, target):
                found[written] = self._walk(raw, name)
                continue
            own = dict(raw) if _is_annotated(raw) else {"value": raw}
            inherited = self.public.get(target) if own.get("public") is None else None
            follows = own.get("public") is None and self._follows_public(target)
            if (inherited is not None or follows) and where:
                self.notes.append(f"{name} is confidential too, and takes the public value here.")
            if follows:
                self.secrets.append(raw)  # its own formula gives its public value
            elif inherited is not None and self.graph.values[target].place.keys[-1] in JOINTS:
                self.secrets.append(raw)  # one part of a whole has no public value of its own
            elif target.endswith(CALL) and inherited is not None:
                self.secrets.append(raw)
            elif target.endswith(CALL):
                self.secrets.append(found.setdefault(written, raw))
            else:
                public = own.get("public") if inherited is None else self._as_priced(target)
                found[written] = self._secret(own | {"confidential": True, "public": public}, name)
        return found

    def _as_priced(self, target: str) -> object:
        """Its public value, with the price year that this has."""
        public, own = self.public[target], self.graph.values[target].definition
        if isinstance(own, Adjusted) and not _is_annotated(public):
            return {"value": public, "price_year": own.year}
        return public

    def _target(self, written: str) -> str:
        if (lookup := written.removeprefix("lookups.").rpartition(".")[0] + CALL) in self.public:
            return lookup
        try:
            return self.graph.resolve(written, Place())
        except InputError:
            return ""  # a setting, or an option of some evidence

    def _secrets_in(self, target: str) -> set[str]:
        """The confidential values that it is, has as parts or rests on."""
        parts = {name for name in self.public if target and name.startswith(f"{target}.")}
        return parts | self.graph.reached(target, self.public)

    def _follows_public(self, target: str) -> bool:
        """Whether it is hidden only for the sake of others, which all have public values."""
        secrets = self._secrets_in(target)
        return target not in secrets and all(self.public[name] is not None for name in secrets)

    def _only_reads(self, raw: Any, target: str) -> bool:
        """Whether a replacement is in terms of the secret, or of other names, and so holds none."""
        if not isinstance(raw, str) or target.endswith(CALL):
            return False
        names = read_value(raw, Place(), stream="").definition.inputs
        return not names.isdisjoint({target, *self._secrets_in(target)}) or not _NUMBER.search(raw)

    def _keeps(self, sweep: Mapping[str, Any]) -> bool:
        targets = [self._target(name) for name in sweep]
        hidden = [t for t in targets if self._secrets_in(t)]
        if hidden:
            self.notes.append(
                f"A sweep of {listed(hidden)} is left out, as its grid could show the confidential "
                "value."
            )
        return not hidden

    def _rename(self, sections: dict[str, Any], replaced: list[Replacement]) -> None:
        """Follow each renamed strategy to wherever it is named."""

        def follow(name: str) -> str:
            for old, new in self.renamed.items():
                if name.removeprefix("strategies.").startswith(f"{old}.") and old != new:
                    return name.replace(old, new, 1)
            return name

        replaced[:] = [Replacement(follow(name), raw, place) for name, raw, place in replaced]
        sections |= {"settings": self._followed(sections["settings"], follow)}
        for kind in ("scenarios", "subgroups", "sweeps"):
            for title, changes in (sections.get(kind) or {}).items():
                sections[kind][title] = self._followed(changes, follow)

    def _followed(self, changes: Mapping[str, Any], follow: Any) -> dict[str, Any]:
        return {
            follow(str(key)): self.renamed.get(str(raw), raw) if "comparator" in str(key) else raw
            for key, raw in changes.items()
        }

    def _prose(self, raw: Any) -> Any:
        """Masking a short number that merely equals a secret would give the secret away."""
        if isinstance(raw, Mapping):
            return {key: self._prose(part) for key, part in raw.items()}
        if isinstance(raw, list):
            return [self._prose(item) for item in raw]
        return masked(raw, self.secrets, digits=3) if isinstance(raw, str) else raw
