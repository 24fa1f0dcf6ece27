"""A perspective counts some categories of cost: each is multiplied by a switch of 1 or 0."""

import ast
from collections.abc import Iterator

from dxecon.decision.markov.cohorts import cohorts_behind
from dxecon.decision.structure import Structure
from dxecon.errors import listed, nearest
from dxecon.graph.declare import Declarations, categories
from dxecon.graph.definitions import Computed
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.setting_values import SettingValue
from dxecon.spec.places import Place
from dxecon.spec.sections.costing import Perspective
from dxecon.spec.sections.settings import Settings
from dxecon.tables.cells import squeezed

_SWITCH = "count the costs of "


def counts(perspective: Perspective, category: str) -> bool:
    """Whether this category counts, however its name was typed."""
    named = {squeezed(own) for own in perspective.only or perspective.without}
    return (squeezed(category) in named) == bool(perspective.only)


def base_perspective(settings: Settings) -> str:
    """The name of the one that the base case takes; or nothing, if there are none."""
    return settings.perspective or next(iter(settings.perspectives), "")


def declare_perspectives(settings: Settings, values: Declarations, root: Place) -> None:
    """Have a switch declared for each category, as it is met, that some perspective leaves out."""
    place, perspectives = root / "settings", settings.perspectives
    if not perspectives:
        if settings.perspective:
            raise (place / "perspective").error(
                "this chooses among `perspectives`, and there are none. Define them beside it, as "
                "in {NHS: {without: [travel]}, Societal: all}. Text for the report goes in `about`."
            )
        return
    base = (place / "perspective").choose(base_perspective(settings), perspectives, "perspective")

    def switch_of(category: str) -> str | None:
        if all(counts(own, category) for own in perspectives.values()):
            return None
        if (name := _SWITCH + category) not in values.values:
            who = listed(title for title, own in perspectives.items() if counts(own, category))
            note = (
                f"1 counts these costs, and 0 leaves them out. Perspectives that count them: {who}."
            )
            own = SettingValue(f"count.{category}", counts(perspectives[base], category), note)
            values.derive(name, own, place / "perspectives")
        return name

    values.switch_of = switch_of


def switches(graph: Graph, perspective: Perspective) -> dict[str, Value]:
    """The values to redefine, to take this perspective."""
    return {
        name: Value(SettingValue(name, counts(perspective, name.removeprefix(_SWITCH))), own.place)
        for name, own in graph.values.items()
        if name.startswith(_SWITCH)
    }


def categories_of(structure: Structure) -> list[str]:
    """Every category that a cost of the model has, as it is written."""
    graph = structure.written
    found = (own for name in graph.values for own in categories(graph, name))
    return list(dict.fromkeys(filter(None, found)))


def check_perspectives(structure: Structure) -> None:
    perspectives, place = structure.settings.perspectives, structure.place / "settings"
    known = categories_of(structure) if perspectives else []
    for title, own in perspectives.items():
        where = place / "perspectives" / title
        for category in own.only or own.without:
            if squeezed(category) not in map(squeezed, known):
                raise where.error(
                    f"no cost has the category {category!r}.{nearest(category, known)} The "
                    f"categories are {listed(known)}. A cost takes them as in `cost: {{drugs: 180, "
                    "travel: 20}`."
                )
        if own.only and (loose := list(_without_category(structure))):
            raise where.error(
                f"it cannot be told whether {listed(loose, most=4)} should count, for want of a "
                "category. Give one, as in `cost: {tests: 40}`, or write this with `without`."
            )


def _without_category(structure: Structure) -> Iterator[str]:
    graph, costs = structure.graph, structure.amounts("cost")
    unsplit = [(name, graph.values[name]) for name in costs if "" in categories(graph, name)]
    for name, value in (*unsplit, *(pair for pair in structure.versions if pair[0] in costs)):
        if value.text and not _only_passes_on(graph, value, costs):
            yield name


def _only_passes_on(graph: Graph, value: Value, costs: list[str]) -> bool:
    """Whether it is 0, or each of its terms is of cohorts' costs or others that are checked."""
    if not isinstance(value.definition, Computed):
        return value.text in ("0", "0.0")

    def passes(node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            return passes(node.left) and passes(node.right)
        names = [own.id for own in ast.walk(node) if getattr(own, "id", "") in graph.values]  # type: ignore[attr-defined]
        behind = graph.behind(names)
        totals = (f"{cohort.name}.cost" for cohort in cohorts_behind(graph, names))
        return not behind.isdisjoint([*costs, *totals]) or ast.unparse(node) in ("0", "0.0")

    return passes(value.definition.formula.tree)
