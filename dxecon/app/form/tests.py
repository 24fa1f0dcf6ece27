"""The model's tests, and how they go together. All that is typed of a test stands in its entry."""

import keyword
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dxecon.app.draft import Draft, texts_in
from dxecon.app.form import pathways, values
from dxecon.app.form.values import GONE, Field
from dxecon.app.yaml_edits import at, entries
from dxecon.errors import InputError, listed
from dxecon.formulas.operations import FUNCTIONS
from dxecon.graph.declare import RESERVED
from dxecon.psa.sliders import MEASURES
from dxecon.spec.places import Keys
from dxecon.spec.sections.values import is_identifier

ILLUSTRATIVE = "Illustrative"
TYPED = {
    "test": ("Another test", 0.8, 0.9, 45),
    "reference": ("Reference standard", 1, 1, 600),
}
_SHOWN = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "fpf": "False positive fraction",
    "cutoff": "Cut-off",
    "cutoffs": "Cut-off",
}


@dataclass(frozen=True)
class Test:
    name: str
    label: str
    fields: list[Field]


@dataclass(frozen=True)
class Joining:
    """An entry of dependence."""

    name: str
    tests: str
    measure: str
    measures: dict[str, str]  # that it may take
    fields: list[Field]


def tests(draft: Draft) -> list[Test]:
    found = []
    for name, label in pathways.labels(draft).items():
        fields = [*values.fields(draft, ("tests", name, "cost"), f"Cost of {label}")]
        for key in filter(entries(draft.sections, "tests", name).__contains__, _SHOWN):
            may_vary = not key.startswith("cutoff")
            words = f"{_SHOWN[key]} of {label}"
            fields += values.fields(draft, ("tests", name, key), words, may_vary=may_vary)
        found.append(Test(name, label, fields))
    return found


def new_name(draft: Draft, label: str) -> str:
    """A name like this label that nothing in the model has."""
    letters = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[A-Za-z0-9]+", letters))[:30]
    taken = {key for section in draft.sections for key in entries(draft.sections, section)}
    taken |= {*RESERVED, *FUNCTIONS, *pathways.endings(draft), *draft.sections, "True", "False"}
    if not is_identifier(name) or keyword.iskeyword(name):
        name = f"Test_{name}".rstrip("_")
    numbered = (f"{name}_{count}" for count in range(2, len(taken) + 3))
    return next(own for own in (name, *numbered) if own not in taken)


def illustrative(value: object) -> dict[str, object]:
    return {"value": value, "source": ILLUSTRATIVE}


def with_test(draft: Draft, label: str, entry: Mapping[str, object]) -> Draft:
    """With this test, and a strategy that does it alone."""
    name = new_name(draft, label)
    written = {"label": label, "cost": illustrative(TYPED["test"][-1]), **entry}
    return pathways.add_strategy(draft.put(("tests", name), written), name)


def add_test(draft: Draft, kind: str) -> Draft:
    """One whose accuracy is typed."""
    label, sensitivity, specificity, cost = TYPED[kind]
    taken = pathways.labels(draft).values()
    numbered = (f"{label} {count}" for count in range(2, len(taken) + 3))
    entry = {"cost": cost, "sensitivity": sensitivity, "specificity": specificity}
    label = next(own for own in (label, *numbered) if own not in taken)
    return with_test(draft, label, {key: illustrative(value) for key, value in entry.items()})


def name_test(draft: Draft, name: str, value: str) -> Draft:
    if " ".join(value.split()) in [
        own for key, own in pathways.labels(draft).items() if key != name
    ]:
        raise InputError("Give each test a name of its own.")
    return values.set_text(draft, ("tests", name, "label"), value)


def remove_test(draft: Draft, name: str) -> Draft:
    return taken_out(draft, name)[0]


def taken_out(draft: Draft, name: str) -> tuple[Draft, dict[str, dict[str, Any]]]:
    """Without this test, its strategies, its dependence or evidence for it alone; and all those."""
    if (test := at(draft.sections, ("tests", name))) is None:
        raise InputError(GONE)
    draft, strategies = pathways.without_test(draft, name)
    gone: dict[str, dict[str, Any]] = {"tests": {name: test}, "dependence": {}, "evidence": {}}
    for key, entry in entries(draft.sections, "dependence").items():
        if name in pathways.tests_in(draft, entry):
            gone["dependence"][key] = entry
            draft = _without_member(draft, key, name)
    draft = draft.without(("tests", name))
    source = at(test, ("evidence",))
    entry = entries(draft.sections, "evidence", str(source))
    words = (re.findall(r"\w+", text) for _, text in texts_in(draft.sections))
    if "studies" in entry and not any(source in own for own in words):
        gone["evidence"][source], draft = entry, draft.without(("evidence", source))
    remark = f"Gone with it: {listed(strategies)}." if strategies else ""
    return replace(draft, remark=remark), gone | {"strategies": strategies}


def joinings(draft: Draft) -> list[Joining]:
    labels, found = pathways.labels(draft), []
    for name, entry in entries(draft.sections, "dependence").items():
        members = _members(entry)
        measure = next((key for key in entries(entry) if key != "tests"), "")
        measures = {key: MEASURES[key] for key in _measures(draft, members)}
        measures.setdefault(measure, MEASURES.get(measure, "As in the evidence"))
        names = listed(labels.get(test, test) for test in members)
        keys = ("dependence", name, measure)
        fields = list(_terms(draft, keys, names, MEASURES[measure])) if measure in MEASURES else []
        found.append(Joining(name, names, measure, measures, fields))
    return found


def join(draft: Draft, first: str, second: str) -> Draft:
    """State how two tests go together, starting from independence."""
    if first == second or not {first, second} <= pathways.labels(draft).keys():
        raise InputError("Choose two different tests.")
    known = entries(draft.sections, "dependence")
    holding = [name for name, entry in known.items() if {first, second} & {*_members(entry)}]
    if any({first, second} <= {*_members(known[name])} for name in holding):
        raise InputError("These two are joined already, above.")
    members = [test for name in holding for test in _members(known[name])]
    members = list(dict.fromkeys([*members, first, second]))
    for name in holding:
        draft = draft.without(("dependence", name))
    name = new_name(draft, "_with_".join(members[:2]))
    draft = draft.put(
        ("dependence", name), _independent(draft, members, _measures(draft, members)[0])
    )
    remark = "A test is in one group, so these now share latent correlations, which start at 0."
    return replace(draft, remark=remark if holding else "")


def set_measure(draft: Draft, name: str, value: str) -> Draft:
    """Measures have different scales, so a new one starts from independence."""
    members = _members(at(draft.sections, ("dependence", name)))
    if not members or value not in _measures(draft, members):
        raise InputError(GONE)
    changed = draft.put(("dependence", name), _independent(draft, members, value))
    return replace(changed, remark="The new measure starts from independence.")


def separate(draft: Draft, name: str) -> Draft:
    return draft.without(("dependence", name))


def _members(entry: object) -> list[str]:
    members = at(entry, ("tests",))
    return list(map(str, members)) if isinstance(members, list) else []


def _measures(draft: Draft, members: list[str]) -> list[str]:
    """Those that suit these tests. The first is always feasible for a pair."""
    if any(pathways.results_of(draft, test)[:2] != ["positive", "negative"] for test in members):
        return ["latent_correlation"]
    if len(members) > 2:
        return ["latent_correlation", "correlation"]
    return ["odds_ratio", "correlation", "latent_correlation", "share_of_max"]


def _independent(draft: Draft, members: list[str], measure: str) -> dict[str, object]:
    states = entries(draft.sections, "states")
    states = entries(states, "dirichlet") or states or {"diseased": 0, "healthy": 0}
    each = dict.fromkeys(states, int(measure == "odds_ratio"))
    pairs = [[one, other, each] for row, one in enumerate(members) for other in members[row + 1 :]]
    return {"tests": members, measure: each if len(members) == 2 else pairs}


def _terms(draft: Draft, keys: Keys, names: str, measure: str, state: str = "") -> Iterator[Field]:
    raw, labels = at(draft.sections, keys), pathways.labels(draft)
    if isinstance(raw, list):
        for row, item in enumerate(raw):
            if isinstance(item, list) and item:
                pair = listed(labels.get(str(test), test) for test in item[:-1])
                yield from _terms(draft, (*keys, row, len(item) - 1), pair, measure, state)
    elif isinstance(raw, Mapping) and "value" not in raw:
        for key in (key for key in raw if key != "by"):
            yield from _terms(draft, (*keys, key), names, measure, key)
    else:
        label = f"{measure} of {names}" + (f", if {state}" if state else "")
        yield values.field(draft, keys, label, may_vary=False)


def _without_member(draft: Draft, name: str, test: str) -> Draft:
    """The entry's other tests stay joined, if its terms say how."""
    entry = entries(draft.sections, "dependence", name)
    members = [member for member in _members(entry) if member != test]
    for key, raw in entry.items():
        if key != "tests" and isinstance(raw, list):
            entry[key] = [item for item in raw if not (isinstance(item, list) and test in item)]
    entry["tests"] = members
    if len(members) < 2 or [] in entry.values() or test in pathways.tests_in(draft, entry):
        return draft.without(("dependence", name))
    return draft.put(("dependence", name), entry)
