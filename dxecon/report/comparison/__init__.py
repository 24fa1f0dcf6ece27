"""Two runs: which inputs changed, and what each change did, alone and cumulatively."""

import logging
import warnings
from dataclasses import dataclass, field
from os import PathLike

import numpy as np
import pandas as pd

from dxecon.errors import DxeconError, DxeconWarning, InputError, listed
from dxecon.psa.evaluation import evaluate_model
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.comparison.changes import Change, changes_between
from dxecon.report.comparison.grouping import Group, steps
from dxecon.report.comparison.mixing import Mixer
from dxecon.store.runs.restore import TOLERANCE, load_run

logger = logging.getLogger(__name__)

MAX_CHANGES = 300
FIRST, ALONE, CUMULATIVE = "first run", "alone", "cumulative"
CONFIDENTIAL = (
    "These runs hold confidential values. This comparison shows any that changed, and its results "
    "could reveal the others."
)
_AGAINST = ["incremental_cost", "incremental_qalys", "icer", "reading", "incremental_nmb"]


def compare_runs(first: Run | str | PathLike[str], second: Run | str | PathLike[str]) -> Result:
    """What each change from one run to another did, alone and cumulatively.

    Parameters
    ----------
    first, second
        Runs of two versions of a model, or their results folders.

    Returns
    -------
    Result
        One ``strategy`` ``against`` the comparator, with each ``change`` ``applied`` alone and then
        cumulatively: ``incremental_cost``, ``incremental_qalys``, ``icer``, ``incremental_nmb``,
        ``change_in_nmb`` and the ``best`` strategy. The last row is the second run. In ``details``,
        ``changes`` lists what differs, and ``strategies`` has every strategy's results in each row.

    Examples
    --------
    >>> compare_runs("submitted", "corrected").details["changes"]
    """
    runs = _opened(first), _opened(second)
    if runs[0].effect != runs[1].effect:
        raise InputError(
            "The two runs have different measures of effect, so their results cannot be set "
            "against each other. Run both with one `settings.effect`."
        )
    mixer = Mixer(runs[0].model, runs[1].model)
    changes = changes_between(mixer.first, mixer.second)
    acting = [change for change in changes if change.acts]
    if len(acting) > MAX_CHANGES:
        raise InputError(
            f"The two models differ in {len(acting):,} places, over the limit of {MAX_CHANGES}. "
            "Compare runs of one model."
        )
    trials = _Trials(mixer)
    groups = steps(acting, trials.work)
    start, end = (_summary(run) for run in runs)
    rows = [(FIRST, 0, "First run", start)]
    labels = [listed((change.label for change in group), most=4) for group in groups]
    rows += [(ALONE, at + 1, labels[at], trials[group]) for at, group in enumerate(groups)]
    if not _agree(start, afresh := trials[()]):
        rows.append((CUMULATIVE, 0, "Computed afresh by this version", afresh))
    so_far: Group = ()
    for at, group in enumerate(groups):
        so_far += group
        rows.append((CUMULATIVE, at + 1, labels[at], trials[so_far]))
    if not _agree(end, trials[so_far]):
        rows.append((CUMULATIVE, len(groups) + 1, "The second run, as it was computed", end))
    elif groups:
        rows[-1] = (*rows[-1][:3], end)
    secret = mixer.first.is_confidential() or mixer.second.is_confidential()
    return _result(rows, runs[1], changes, groups, notes=[CONFIDENTIAL] if secret else [])


def _opened(given: object) -> Run:
    run = load_run(given) if isinstance(given, str | PathLike) else given
    if not isinstance(run, Run):
        name = f"{given}: this" if run is not given else f"A {type(given).__name__}"
        raise InputError(
            f"{name} has no model that was run, so its changes cannot be made one at a time. "
            "Compare results of `dxecon run` or `evaluate`."
        )
    return run


def _summary(run: Run) -> pd.DataFrame:
    """A row for each strategy, at the run's own leading willingness to pay."""
    wtp = run.wtp[0]
    benefit, pairs = (r.table[r.table["wtp"] == wtp] for r in (run.net_benefit(), run.pairwise()))
    pairs = pairs.rename(columns={f"incremental_{run.effect.column}": "incremental_qalys"})
    table = run.simulation.frontier[0][["strategy", "cost", "qalys", "status", "icer"]]
    table = table.rename(columns={"icer": "frontier_icer"}).assign(against=run.comparator, wtp=wtp)
    table = table.merge(pairs[["strategy", *_AGAINST]], how="left")
    return table.merge(benefit[["strategy", "nmb", "rank", "probability_best"]])


def _agree(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    a, b = (t.set_index("strategy").sort_index()[["cost", "qalys", "nmb"]] for t in (one, other))
    return a.index.equals(b.index) and bool(
        ((a - b).abs() <= TOLERANCE * a.abs().max()).to_numpy().all()
    )


@dataclass
class _Trials:
    """The first model with some of the changes, each set evaluated once."""

    mixer: Mixer
    known: dict[frozenset[Change], pd.DataFrame | DxeconError] = field(default_factory=dict)

    def work(self, changes: Group) -> bool:
        if (key := frozenset(changes)) not in self.known:
            logger.info("Trying changes to %s", listed((c.label for c in changes), most=3))
            try:
                with warnings.catch_warnings():  # of a model that nobody ran
                    warnings.simplefilter("ignore", DxeconWarning)
                    self.known[key] = _summary(Run(evaluate_model(self.mixer.model(key))))
            except DxeconError as error:
                self.known[key] = error.with_traceback(None)
        return isinstance(self.known[key], pd.DataFrame)

    def __getitem__(self, changes: Group) -> pd.DataFrame:
        self.work(changes)
        if isinstance(found := self.known[frozenset(changes)], DxeconError):
            raise found
        return found


def _followed(start: pd.DataFrame, end: pd.DataFrame) -> str:
    """The second run's best rival to the comparator, if possible one that both runs have."""
    rivals = [set(t["strategy"][t["strategy"] != t["against"]]) for t in (start, end)]
    ranked = end.sort_values("rank", kind="stable")["strategy"]
    return max(ranked, key=lambda name: (name in rivals[1], name in rivals[0]))


def _result(
    rows: list[tuple[str, int, str, pd.DataFrame]],
    second: Run,
    changes: list[Change],
    groups: list[Group],
    notes: list[str],
) -> Result:
    strategy = _followed(rows[0][3], rows[-1][3])
    tables, brief = [], []
    for applied, step, label, table in rows:
        about = {"applied": applied, "step": step, "change": label}
        tables.append(pd.DataFrame(about, index=table.index).join(table))
        own = table.set_index("strategy").reindex([strategy]).iloc[0]
        common = {"strategy": strategy, **table.iloc[0][["against", "wtp"]]}
        best = listed(table["strategy"][table["rank"] == 1], most=3)
        brief.append({**about, **common, **own[_AGAINST], "best": best})
    table = pd.DataFrame(brief)
    gains = table["incremental_nmb"].astype(float)
    table.insert(table.shape[1] - 1, "change_in_nmb", np.r_[np.nan, gains[1:] - gains[0]])
    step_of = {change: at + 1 for at, group in enumerate(groups) for change in group}
    listing = pd.DataFrame(
        [(step_of.get(c), c.kind, c.label, c.before, c.after, c.confidential) for c in changes],
        columns=["step", "kind", "input", "first", "second", "confidential"],
    )
    listing = listing.astype({"step": float}).sort_values("step", kind="stable", ignore_index=True)
    if not changes:
        notes.append("The two runs have the same inputs.")
    if any(len(group) > 1 for group in groups):
        notes.append("Changes that cannot stand without each other make one step.")
    if len(step_of) < len(changes):
        notes.append("A change with no step does not enter the base case.")
    if any(change.redraws for change in step_of):
        notes.append("A new seed or number of draws moves the results by Monte Carlo error alone.")
    if (tuple(table["step"][table["applied"] == CUMULATIVE])) != tuple(range(1, len(groups) + 1)):
        notes.append("A run's stored results are not those that this version of dxecon computes.")
    shown = ["applied", "step", "change"]
    shown += [name for name in ("against", "wtp") if table[name].nunique() > 1]
    shown += [*_AGAINST[:3], "incremental_nmb", "change_in_nmb", "best"]
    title = f"What each change did: {strategy} against {listed(table['against'].unique(), 'or')}"
    details = {"changes": listing, "strategies": pd.concat(tables, ignore_index=True)}
    return second.simulation.result("", title, table, notes, tuple(shown), **details)
