"""`search`: for a pathway or, in a model that has programmes, for a schedule."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral

from dxecon.decision.model import Model, check_size, with_settings
from dxecon.decision.validity.faults import refuse_faults
from dxecon.errors import InputError
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.schedules.best_schedule import best_schedules
from dxecon.psa.search.best_pathway import best_pathways
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import parse_as
from dxecon.spec.sections.grids import Grid

UNCORRECTED = (
    "Any cut-off that was moved in a cohort was chosen on those same people, and net benefit here "
    "is not corrected for that. Paste the strategy into the model, and run it, for the correction."
)


def search(
    model: Model,
    *,
    max_tests: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
    hold_points: bool = False,
    ages: Iterable[float] | None = None,
    max_rounds: int | None = None,
    strategy: str | None = None,
) -> Result:
    """Find the pathway, or a programme's schedule, of highest expected net benefit.

    A pathway does a test or takes an action, according to the results so far. A schedule is any
    set of ages for the rounds of a programme's first track. In both, a test that has a curve is
    tried as modelled, at each point that a listed strategy fixes, and along the curve.

    Parameters
    ----------
    model
        The model whose tests and actions are combined or, if it has programmes, whose ages are
        chosen.
    max_tests
        The most tests that one person has in a pathway. Default: no limit.
    draws, seed
        Replace the model's own settings.
    hold_points
        Leave every test at the operating point that it has under ``tests`` or, in a programme,
        in a listed strategy.
    ages
        Those at which a programme may have a round. Default: each year, from the least age that a
        listed strategy allows to the greatest.
    max_rounds
        The most of those ages that a schedule has. Default: no limit.
    strategy
        The one listed strategy whose ages are chosen. Default: each that has a programme.

    Returns
    -------
    Result
        ``table`` has a row for each headline ``wtp``, whose ``pathway`` is a line of YAML to paste
        under ``strategies``. ``details["strategies"]`` holds the model's own strategies, and
        ``notes`` say what was searched.

        For pathways, ``details["frontier"]`` holds the best searched at every willingness to pay,
        ``details["points"]`` the grid of operating points, and ``details["tree"]`` the people at
        each node of the headline pathways that have up to 32 endings. Where ``leaves_out`` names a
        listed strategy, ``gain`` may come from not bearing what that one is charged.

        For schedules, ``exact`` says whether none searched is better, and ``gap`` by how much one
        could be. ``details["by_rounds"]`` has the same columns for each number of rounds.

    Examples
    --------
    >>> best = search(load_model("model.yaml"), max_tests=2)
    >>> best.table["pathway"][0]
    >>> search(load_model("screening.yaml"), ages=range(45, 81)).details["by_rounds"]
    """
    model = with_settings(model, draws=draws, seed=seed)
    structure = model.structure
    _check_count("max_tests", max_tests, 0)
    _check_count("max_rounds", max_rounds, 1)
    if structure.programmes:
        _refuse({"max_tests": max_tests}, "has programmes, so the search is for ages")
    else:
        of_schedules = {"ages": ages, "max_rounds": max_rounds, "strategy": strategy}
        _refuse(of_schedules, "has no programme, so the search is for a pathway")
    if ages is not None:
        ages = parse_as(
            Grid,
            list(ages) if isinstance(ages, Iterable) and not isinstance(ages, str) else ages,
            Place(Origin("ages")),
        )
    refuse_faults(model)
    check_size(model)
    scope = Scope(structure.graph, Rows(structure.draws, structure.settings.seed))
    listed = costs_and_qalys(structure, scope)
    for fault in scope.rows.faults.values():
        raise InputError(fault)
    if structure.programmes:
        found = best_schedules(
            model,
            scope,
            listed,
            strategy=strategy,
            ages=ages,
            max_rounds=max_rounds,
            hold_points=hold_points,
        )
        if not hold_points and any(test.is_counted for test in structure.tests.values()):
            found = replace(found, notes=(*found.notes, UNCORRECTED))
    else:
        found = best_pathways(structure, scope, max_tests=max_tests, hold_points=hold_points)
    return replace(found, notes=(*found.notes, *scope.rows.notes.values()))


def _check_count(name: str, count: object, least: int) -> None:
    is_whole = isinstance(count, Integral) and not isinstance(count, bool)
    if count is not None and not (is_whole and count >= least):  # type: ignore[operator]
        raise InputError(f"{name} is {count!r}, but must be a whole number, {least} or more.")


def _refuse(options: Mapping[str, object], why: str) -> None:
    for name, given in options.items():
        if given is not None:
            raise InputError(f"This model {why}, to which {name} does not apply. Leave it out.")
