"""Parts that a model needs before they can be explored: attendance, and a limit on capacity."""

from dxecon.app.draft import Draft
from dxecon.app.form import pathways, tests, values
from dxecon.app.form.values import GONE
from dxecon.app.yaml_edits import at, entries
from dxecon.errors import InputError

PEOPLE_A_YEAR = 100_000


def add_attendance(draft: Draft) -> Draft:
    """Each invitation is taken up with a chance, which starts at 1."""
    name, absent = tests.new_name(draft, "attendance"), tests.new_name(draft, "absent")
    draft = draft.put(("parameters", name), {"value": 1, "label": "Attendance"})
    for programme in entries(draft.sections, "programmes"):
        keys = ("programmes", programme)
        for track, entry in (tracks := entries(draft.sections, *keys, "tracks")).items():
            node = {"chance": name, "then": at(entry, ("pathway",)), "else": absent}
            draft = draft.put((*keys, "tracks", track, "pathway"), node)
        draft = draft.put((*keys, "actions", absent), {}) if tracks else draft
    return draft


def resources(draft: Draft) -> dict[str, str]:
    """The labels of the tests and actions that have no limit, by name."""
    named = entries(draft.sections, "pathways")
    actions = {action: action for action in pathways.endings(draft) if action not in named}
    limited = entries(draft.sections, "capacity", "limits")
    return {n: label for n, label in (pathways.labels(draft) | actions).items() if n not in limited}


def add_limit(draft: Draft, resource: str) -> Draft:
    """It starts at one for each person, with the people a year as they are or else illustrative."""
    if resource not in resources(draft):
        raise InputError(GONE)
    if not entries(draft.sections, "capacity"):
        draft = draft.put(("capacity",), {"people": tests.illustrative(PEOPLE_A_YEAR)})
    people = values.field(draft, ("capacity", "people"))
    limit = float(people.text) if people.is_plain and people.text else PEOPLE_A_YEAR
    return draft.put(("capacity", "limits", resource), limit)


def remove_limit(draft: Draft, resource: str) -> Draft:
    is_last = entries(draft.sections, "capacity", "limits").keys() == {resource}
    return draft.without(("capacity",) if is_last else ("capacity", "limits", resource))
