"""The model's evidence: which tests of each table it takes, and which studies it leaves out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from dxecon.app.draft import Attachment, Draft
from dxecon.app.form import pathways, tests
from dxecon.app.form.directions import direction
from dxecon.app.form.tables import Contents, contents_of
from dxecon.app.form.values import GONE
from dxecon.app.yaml_edits import at, entries
from dxecon.errors import DxeconError, InputError
from dxecon.spec.records import as_list

SOURCES = ("studies", "patterns", "people")
FIRST_TESTS = 3  # of a new table, so many are ticked
UNNAMED = "New test"
STARTER = Path(__file__).parent.parent / "templates" / "model.yaml"
_ROW = re.compile(r" \(row \d+\)$")  # picks one of several rows with a study's name
_CHOICES = ("reference", "diseased")

Entry = dict[str, Any]


@dataclass(frozen=True)
class Review:
    """An entry of evidence that pools studies."""

    name: str
    label: str
    studies: dict[str, bool]  # whether each is in
    positive: str  # the side of a cut-off, if the entry has cut-offs
    unmatched: list[str]  # the names in `exclude` that none of its studies has


@dataclass(frozen=True)
class Source:
    """A table, with the entries of evidence that read it."""

    table: str
    contents: Contents
    tests: dict[str, bool]  # whether the model has each; empty if only the model file can say
    reviews: list[Review]
    entry: str = ""  # of a cohort
    reference: str = ""
    diseased: str = ""
    positive: dict[str, str] = field(default_factory=dict)  # the side of each ticked marker


def draft_of_table(name: str, raw: bytes, sheet: str = "") -> Draft:
    """A model of the tests in this table, with illustrative costs and outcomes."""
    path = PureWindowsPath(name)
    stem, suffix = re.sub(r"[^\w -]", "", path.stem).strip(), re.sub(r"[^.\w]", "", path.suffix)
    name = (stem[:60] or "table") + (suffix[:8].lower() or ".tsv")
    table = f"{name}#{sheet}" if sheet and name.endswith((".xlsx", ".xlsm")) else name
    draft = Draft(STARTER.read_text("utf-8"), {name: Attachment.of(raw)})
    contents = contents_of(draft.table(table))
    if contents.source != "studies":
        return draft.put(("evidence", "cohort"), {contents.source: table})
    for test in list(contents.studies)[:FIRST_TESTS]:
        draft = _with_review(draft, table, contents, test, {})
    draft.load()  # a mistake in the table is best told where it was chosen
    return draft


def sources(draft: Draft) -> list[Source]:
    found = []
    for table, readers in _readers(draft).items():
        try:
            contents = contents_of(draft.table(table))
        except DxeconError:
            continue  # the model's own problem says why
        name, entry = next(iter(readers.items()))
        ticks = {test: bool(own) for test, own in _tests(draft, table, contents).items()}
        if contents.source == "studies":
            found.append(Source(table, contents, ticks, list(_reviews(draft, contents, readers))))
        elif contents.source in entry and len(readers) == 1:
            chosen = (" ".join(map(_text, as_list(entry.get(key) or []))) for key in _CHOICES)
            reference, diseased = chosen
            markers = [test for test in ticks if ticks[test] and contents.source == "people"]
            sides = {marker: direction(draft, name, marker) for marker in markers}
            found.append(Source(table, contents, ticks, [], name, reference, diseased, sides))
    return found


def unfinished(draft: Draft) -> str:
    """What is still to be chosen of a cohort that has just been brought."""
    for name, entry in entries(draft.sections, "evidence").items():
        is_new = entries(entry).keys() == {"patterns"} or at(entry, ("people",))
        used = (at(test, ("evidence",)) for test in entries(draft.sections, "tests").values())
        if is_new and name not in used:
            step = (
                "tick a test" if at(entry, ("reference",)) else "choose the column of true states"
            )
            return f"On the Evidence page, {step}."
    return ""


def tick_study(draft: Draft, entry: str, study: str, value: bool) -> Draft:
    reviews = (review for source in sources(draft) for review in source.reviews)
    review = next((own for own in reviews if own.name == entry), None)
    if review is None or study not in (*review.studies, *review.unmatched):
        raise InputError(GONE)
    if not any((review.studies | {study: value}).values()):
        raise InputError(f"No study of {review.label} would be left. Tick another first.")
    keys = ("evidence", entry, "exclude")
    others = [own for own in as_list(at(draft.sections, keys) or []) if not _is_same(own, study)]
    excluded = others if value else [*others, study]
    return draft.put(keys, excluded) if excluded else draft.without(keys)


def tick_test(draft: Draft, table: str, test: str, value: bool) -> Draft:
    if not (readers := _readers(draft).get(table)):
        raise InputError(GONE)
    contents = contents_of(draft.table(table))
    taken, key = _tests(draft, table, contents), f"{table}: {test}"
    if test not in taken:
        raise InputError(GONE)
    if bool(taken[test]) == value:
        return draft
    name, entry = next(iter(readers.items()))
    if not value:
        if not any(names for other, names in taken.items() if other != test):
            raise InputError("No test of this table would be left. Tick another first.")
        aside: list[Any] = []
        for own in taken[test]:
            draft, gone = tests.taken_out(draft, own)
            aside.append(gone)
        draft = replace(draft, set_aside={**draft.set_aside, key: aside})
    elif (back := _brought_back(draft, draft.set_aside.get(key))) is not None:
        draft = back
    elif contents.source == "studies":
        draft = _with_review(draft, table, contents, test, entry)
    else:
        cutoff = {"cutoff": contents.cutoffs[test]} if contents.source == "people" else {}
        draft = tests.with_test(draft, test, {"evidence": name, "test": test, **cutoff})
    return _with_patterns(draft, table, contents, name) if contents.source == "patterns" else draft


def set_reference(draft: Draft, entry: str, value: str) -> Draft:
    source = next((own for own in sources(draft) if own.entry == entry), None)
    if source is None or value not in source.contents.states:
        raise InputError("Choose one of the table's columns.")
    if source.tests.get(value):
        raise InputError(f"{value} is one of the tests. Untick it first.")
    keys = ("evidence", entry)
    return draft.put((*keys, "reference"), value).without((*keys, "diseased"))


def _readers(draft: Draft) -> dict[str, dict[str, Entry]]:
    """By table, the entries that read it."""
    found: dict[str, dict[str, Entry]] = {}
    for name, entry in entries(draft.sections, "evidence").items():
        for table in (at(entry, (key,)) for key in SOURCES):
            if isinstance(table, str):
                found.setdefault(table, {})[name] = entry
    return found


def _tests(draft: Draft, table: str, contents: Contents) -> dict[str, list[str]]:
    """For each test of a table, those of the model that stand for it."""
    readers, own = _readers(draft)[table], entries(draft.sections, "tests")
    first = next(iter(readers.values()))
    if contents.source == "studies":
        if len(contents.studies) < 2 or any(
            len(_pooled(contents, e)) != 1 for e in readers.values()
        ):
            return {}
        known = list(contents.studies)
    elif first.get("reference") and first.get("model", "joint") == "joint":
        columns = contents.cutoffs if contents.source == "people" else contents.states
        known = [column for column in columns if not _is_same(column, first["reference"])]
    else:
        return {}
    found: dict[str, list[str]] = {test: [] for test in known}
    for name, test in own.items():
        if entry := readers.get(str(at(test, ("evidence",)))):
            means = _pooled(contents, entry)[0] if contents.studies else test.get("test") or name
            for match in (test for test in known if _is_same(test, means)):
                found[match].append(name)
    return found


def _pooled(contents: Contents, entry: Entry) -> list[str]:
    asked = as_list(entry.get("test") or [])
    return [own for own in contents.studies if not asked or any(_is_same(own, a) for a in asked)]


def _reviews(draft: Draft, contents: Contents, readers: dict[str, Entry]) -> Iterator[Review]:
    for name, entry in readers.items():
        studies = (study for test in _pooled(contents, entry) for study in contents.studies[test])
        named = list(map(_text, as_list(entry.get("exclude") or [])))
        excluded = set(map(str.casefold, named))
        ticks = {study: study.casefold() not in excluded for study in studies}
        positive = str(entry.get("positive", "above")) if entry.get("model") == "cutoffs" else ""
        known = set(map(str.casefold, ticks))
        unmatched = [
            own for own in named if known.isdisjoint({own.casefold(), _ROW.sub("", own.casefold())})
        ]
        yield Review(name, label_of(draft, name), ticks, positive, unmatched)


def label_of(draft: Draft, entry: str) -> str:
    """The tests that rest on an entry of evidence."""
    labels, own = pathways.labels(draft), entries(draft.sections, "tests")
    return " and ".join(labels[n] for n in own if at(own[n], ("evidence",)) == entry) or entry


def _with_review(draft: Draft, table: str, contents: Contents, test: str, like: Entry) -> Draft:
    name = tests.new_name(draft, f"{test} review")
    entry: Entry = {"studies": table, **({"test": test} if test else {})}
    entry |= {key: like[key] for key in ("columns", "where", "method") if key in like}
    point = {"cutoff": contents.cutoffs[test]} if test in contents.cutoffs else {}
    draft = draft.put(("evidence", name), entry | ({"model": "cutoffs"} if point else {}))
    return tests.with_test(draft, test or UNNAMED, {"evidence": name, **point})


def _with_patterns(draft: Draft, table: str, contents: Contents, name: str) -> Draft:
    """The tests of one paired study go together as they did in it."""
    taken = {test: names[0] for test, names in _tests(draft, table, contents).items() if names}
    known = entries(draft.sections, "dependence")
    own = [key for key, entry in known.items() if at(entry, ("evidence",)) == name]
    others = (pathways.tests_in(draft, entry) for key, entry in known.items() if key not in own)
    if len(taken) > 1 and all(joined.isdisjoint(taken.values()) for joined in others):
        key = own[0] if own else tests.new_name(draft, "together")
        draft = draft.put(("dependence", key), {"tests": [*taken.values()], "evidence": name})
    return draft


def _brought_back(draft: Draft, aside: list[Any] | None) -> Draft | None:
    """With a test as it was when it was unticked, unless its names have since been taken."""
    for gone in aside or ():
        for section in ("evidence", "tests"):
            for name, entry in gone[section].items():
                if name in entries(draft.sections, section):
                    return None
                draft = draft.put((section, name), entry)
        known = {*pathways.labels(draft), *pathways.endings(draft), "or", "and", "not"}
        for name, raw in gone["strategies"].items():
            if name not in entries(draft.sections, "strategies") and pathways.is_of(raw, known):
                draft = draft.put(("strategies", name), raw)
        for name, entry in gone["dependence"].items():
            members, others = set(as_list(entry["tests"])), entries(draft.sections, "dependence")
            joined = (pathways.tests_in(draft, own) for key, own in others.items() if key != name)
            if members <= known and all(map(members.isdisjoint, joined)) and name not in others:
                draft = draft.put(("dependence", name), entry)
    return draft if aside else None


def _text(raw: object) -> str:
    return str(getattr(raw, "text", raw))


def _is_same(one: object, other: object) -> bool:
    return _text(one).casefold() == _text(other).casefold()
