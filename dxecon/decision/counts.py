"""The events that a model can count, and which measure of effect it has."""

from collections.abc import Iterator, Mapping, Sequence

from dxecon.effects import LIFE_YEARS, NO_EFFECT, QALYS, Effect
from dxecon.errors import listed
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.records import Number, parse_as
from dxecon.spec.sections.counts import MAX_COUNTS, CountSpec

PLAIN_EFFECTS = {"qalys": QALYS, "life_years": LIFE_YEARS, "none": NO_EFFECT}
FOUND, MISSED, FALSE_POSITIVES = "cases_found", "cases_missed", "false_positives"
USUAL = {
    FOUND: {"label": "cases found", "singular": "case found", "better": "more"},
    MISSED: {"label": "missed cases", "singular": "missed case", "better": "fewer"},
    FALSE_POSITIVES: {"label": "false positives", "singular": "false positive", "better": "fewer"},
}
CASE = "case"  # as `settings.per`: a person who has the condition


def counts_of(spec: ModelSpec, states: Sequence[str], root: Place) -> dict[str, CountSpec]:
    """The usual ones that the model has, and then those that it lists."""
    place = root / "counts"
    place.limit(MAX_COUNTS, (len(spec.counts), "counts"))
    for name, count in spec.counts.items():
        if name in (*PLAIN_EFFECTS, CASE):
            raise (place / name).error(f"{name!r} is a reserved word. Rename this count.")
        _check(count, spec, states, place / name)
    counts = dict(_usual(spec, states)) | spec.counts
    scale_of(spec.settings.per, spec, counts, root / "settings" / "per")
    _check_countable(
        spec.settings.effect, spec, counts, root / "settings" / "effect", PLAIN_EFFECTS
    )
    return counts


def effect_of(spec: ModelSpec, root: Place) -> Effect:
    """That of `settings.effect`. `counts_of` refuses a count that the model does not have."""
    name = spec.settings.effect
    if name in PLAIN_EFFECTS:
        return PLAIN_EFFECTS[name]
    if name not in spec.counts and name not in USUAL:
        return NO_EFFECT
    count = spec.counts.get(name) or CountSpec.model_construct(None, **USUAL[name])
    if count.better is None:
        raise (root / "counts" / name).error(
            "this is the measure of effect, so say which way is better: `better: more` or "
            "`better: fewer`."
        )
    plural, singular = words_for(name, count)
    if count.better == "more":
        return Effect("count", plural, singular)
    return Effect("count", f"{plural} avoided", f"{singular} avoided", is_avoided=True)


def words_for(name: str, count: CountSpec) -> tuple[str, str]:
    """The events in the plural, and one of them."""
    plural = count.label or name.replace("_", " ")
    return plural, count.singular or f"unit of {plural}"


def scale_of(
    per: object, spec: ModelSpec, counts: Mapping[str, CountSpec], place: Place
) -> float | str:
    """A number of people, which is 1,000 if none is given; or `CASE`; or the name of a count."""
    text = "1000" if per is None else str(per).strip()
    if not text[:1].isalpha():
        if (people := parse_as(Number, text if isinstance(per, str | None) else per, place)) < 1:
            raise place.error(f"this is {text}. Give a number of people, such as 1000.")
        return float(people)
    if text == CASE and spec.programmes:
        raise place.error(
            "in a programme people fall ill over time, so say which cases are meant. Name a "
            f"count, such as {FOUND}."
        )
    _check_countable(text, spec, counts, place, {CASE: None})
    return text


def _check_countable(
    name: str,
    spec: ModelSpec,
    counts: Mapping[str, CountSpec],
    place: Place,
    others: Mapping[str, object],
) -> None:
    """Refuse a name that is neither a count nor one of the `others`."""
    if name in USUAL and name not in counts:
        if spec.programmes:
            raise place.error(
                f"with this programme, {name} could mean several things. Define it under `counts`, "
                "as in `{action: NAME, state: STATE}` or `{entering: STATE}`."
            )
        raise place.error(
            f"this model has no {name.replace('_', ' ')}, given its positive actions "
            f"({listed(spec.settings.positive)}) and diseased states. Set `settings.positive` and "
            "`settings.diseased`, or define this count under `counts`."
        )
    place.choose(name, [*others, *counts], "measure")


def _actions(spec: ModelSpec) -> list[str]:
    every: list[Mapping[str, object]] = [
        *spec.outcomes.values(),
        *(own.actions for own in spec.programmes.values()),
    ]
    return list(dict.fromkeys(action for actions in every for action in actions))


def _usual(spec: ModelSpec, true_states: Sequence[str]) -> Iterator[tuple[str, CountSpec]]:
    diseased = [state for state in true_states if state in spec.settings.diseased]
    healthy = [state for state in true_states if state not in diseased]
    if spec.programmes:
        events = {FOUND: _found_in_rounds(spec, diseased)}
    else:
        positive = [action for action in _actions(spec) if action in spec.settings.positive]
        negative = [action for action in _actions(spec) if positive and action not in positive]
        events = {
            FOUND: (positive, diseased),
            MISSED: (negative, diseased),
            FALSE_POSITIVES: (positive, healthy),
        }
    for name, (actions, states) in events.items():
        if diseased and actions and states:
            yield (
                name,
                CountSpec.model_validate({"action": actions, "state": states, **USUAL[name]}),
            )


def _found_in_rounds(spec: ModelSpec, diseased: list[str]) -> tuple[list[str], list[str]]:
    """The actions that move people out of disease, and from where; none unless that is plain."""
    actions = [each for own in spec.programmes.values() for each in own.actions.items()]
    moved = [
        (name, [state for state in diseased if own.move.get(state, state) not in diseased])
        for name, own in actions
    ]
    finding = {name: states for name, states in moved if states}
    states = next(iter(finding.values()), [])
    is_plain = not spec.outcomes and all(own == states for name, own in moved if name in finding)
    return (list(finding), states) if is_plain else ([], [])


def _check(count: CountSpec, spec: ModelSpec, true_states: Sequence[str], place: Place) -> None:
    health_states = list(dict.fromkeys(s for own in spec.markov.values() for s in own.states))
    named = [
        ("test", count.test, list(spec.tests), "test"),
        ("action", count.action, _actions(spec), "action"),
        ("state", count.state, true_states, "true state"),
        ("entering", count.entering, health_states, "health state"),
        ("from", count.from_, health_states, "health state"),
    ]
    for key, names, known, what in named:
        for name in names:
            (place / key).choose(name, known, what)
