"""Every edit that a control can ask for, by name. Each takes a draft and gives another."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from dxecon.app import uploads
from dxecon.app.draft import Draft
from dxecon.app.form import additions, directions, evidence, pathways, tests, values
from dxecon.errors import InputError

EDITS: dict[str, Callable[..., Draft]] = {
    edit.__name__: edit
    for edit in (
        *(values.set_value, values.set_error, values.set_family, values.set_text),
        *(evidence.tick_study, evidence.tick_test, evidence.set_reference),
        directions.set_direction,
        *(tests.add_test, tests.name_test, tests.remove_test),
        *(tests.join, tests.set_measure, tests.separate),
        *(pathways.add_strategy, pathways.remove_strategy, pathways.rename_strategy),
        *(pathways.set_comparator, pathways.set_step, pathways.swap_order),
        *(additions.add_attendance, additions.add_limit, additions.remove_limit),
    )
}


def edited(draft: Draft, name: str, arguments: Mapping[str, Any]) -> Draft:
    """An `InputError` says why an edit is refused, in words for the place beside its control."""
    if not draft.written:
        raise InputError("The model file has a mistake. Mend it there first, or undo.")
    given = {key: tuple(own) if isinstance(own, list) else own for key, own in arguments.items()}
    changed = EDITS[name](replace(draft, remark="") if draft.remark else draft, **given)
    if changed.text == draft.text:
        return draft
    if name != "rename_strategy":
        changed = pathways.with_names_following(draft, changed)
    changed = directions.with_directions_following(draft, changed)
    uploads.checked_text(changed.text)
    return changed
