"""QALY shortfall as cells, which follow the inputs as the results do."""

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.severity import CURRENT, GENERAL, has_severity, mean_over_people, weight_node
from dxecon.export.cells.terms import Cell, Term, add_up, in_state
from dxecon.export.cells.translation import OnSheet, Translator
from dxecon.graph.scope import Scope


def shortfall_cells(translate: Translator, scope: Scope) -> list[Cell]:
    """Call it once the strategies have their rows. There are none unless the model asks."""
    if not has_severity(structure := translate.structure):
        return []

    def named(name: str, formula: Term) -> Cell:
        return translate.book.named(name, formula, inherit=False, group="Severity")

    general = translate(mean_over_people(structure, scope, GENERAL))
    general = named("QALYs of the general population", general)
    current = named("QALYs under current care", _current_care(translate, scope))
    absolute = named("Absolute shortfall", general - current)
    proportional = named("Proportional shortfall", absolute / general)
    weight = translate(weight_node(OnSheet(absolute).of(), OnSheet(proportional).of()))
    return [general, current, absolute, proportional, named("Weight of that shortfall", weight)]


def _current_care(translate: Translator, scope: Scope) -> Term:
    structure = translate.structure
    if CURRENT in structure.graph.values:
        return translate(mean_over_people(structure, scope, CURRENT))
    ledger = ledger_of(structure, structure.comparator, scope)
    people, qalys = translate(ledger.people), translate(ledger.total("qalys"))
    ill = [structure.people.states.index(state) for state in structure.people.diseased]
    total = add_up(in_state(people, at) * in_state(qalys, at) for at in ill)
    return total / add_up(in_state(people, at) for at in ill)
