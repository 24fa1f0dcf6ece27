"""A run's calibration: each parameter's prior and posterior, and the targets against the model."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dxecon import special
from dxecon.decision.calibration.calibration import Calibration
from dxecon.decision.calibration.observations import check_range, observation_of
from dxecon.decision.calibration.targets import Target
from dxecon.decision.structure import Structure
from dxecon.display import number, percent
from dxecon.errors import InputError, listed
from dxecon.graph.definitions import Drawn
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.results.net_benefit import interval
from dxecon.spec.sections.calibration import CALIBRATION, VALIDATION

SUMMARY = ["mean", "lower", "median", "upper"]
RANKS = [0.025, 0.5, 0.975]
PARAMETERS = ["parameter", *SUMMARY, *(f"prior_{name}" for name in SUMMARY), "prior"]
PARAMETERS += ["sd_ratio", "shift", "informed", "ess", "rhat", "label"]
# A parameter is hardly informed if, in the prior's normal scores, it keeps this much of its SD...
MOST_SD_RATIO, MOST_SHIFT = 0.9, 0.3  # ...and its mean moves by less than this.
CONFLICT = 3.09  # the normal score of a prior's last 0.1%
LEAST_P = 0.01


def parameter_table(structure: Structure, calibration: Calibration) -> pd.DataFrame:
    """A row for each calibrated parameter."""
    if not calibration.priors:
        return pd.DataFrame(columns=PARAMETERS)
    posterior, rows = calibration.posterior, []
    for name, ess, rhat in posterior.diagnostics.itertuples(index=False):
        if not (value := calibration.priors.get(name)):
            continue
        draws, prior = posterior.draws[name].to_numpy(), posterior.prior[name].dropna().to_numpy()
        before = _summary(prior)
        if isinstance(drawn := value.definition, Drawn) and not drawn.inputs:
            exact = drawn.recipe.given([])
            before = [float(exact.mean()), *exact.quantile(RANKS)]
        ranks = (np.searchsorted(np.sort(prior), draws) + 0.5) / (len(prior) + 1)
        scores = special.ndtri(ranks)
        ratio, shift = scores.std(), scores.mean()
        informed = ratio < MOST_SD_RATIO or abs(shift) > MOST_SHIFT
        rows.append(
            (
                *(name, *_summary(draws), *before, value.text or value.random),
                *(ratio, shift, informed, ess, rhat, structure.labels[name]),
            )
        )
    return pd.DataFrame(rows, columns=PARAMETERS)


def _summary(draws: Array) -> list[float]:
    return [draws.mean(), *np.quantile(draws, RANKS)]


def target_table(calibration: Calibration, scope: Scope, at_means: Scope) -> pd.DataFrame:
    """A row for each target, with what the model gives for it in the run's draws."""
    return pd.DataFrame([_target_row(own, scope, at_means) for own in calibration.targets])


def _target_row(target: Target, scope: Scope, at_means: Scope) -> dict[str, object]:
    observation, modelled = observation_of(target, scope), scope[target.value]
    check_range(target, observation, modelled, "in this run")
    (observed, low, high), (least, most) = observation.interval(), interval(modelled)
    p_value = observation.predictive_p(modelled)
    try:
        central = at_means[target.value].item()
    except InputError:  # the means may lie between two modes, where the model is infeasible
        central = np.nan
    return {
        "target": target.name,
        "observed": observed,
        "observed_lower": low,
        "observed_upper": high,
        "modelled": modelled.mean(),
        "modelled_lower": least,
        "modelled_upper": most,
        "at_means": central,
        "p_value": p_value,
        "missed": bool(p_value < LEAST_P and (most < low or high < least)),
        "use": CALIBRATION if target.is_fitted else VALIDATION,
        "likelihood": target.kind,
        **{
            key: scope[target.figures[key]].item() if key in target.figures else np.nan
            for key in ("events", "of")
        },
        "formula": target.formula,
        "label": target.label,
        "group": target.family,
        "source": target.source,
    }


def doubts(calibration: Calibration, parameters: pd.DataFrame, targets: pd.DataFrame) -> list[str]:
    """What a reader of any result should know of the calibration."""
    notes = [*_misses(calibration, targets), *_misses_at_means(targets)]
    if len(pushed := parameters["label"][parameters["shift"].abs() > CONFLICT]):
        notes.append(
            f"The targets put {listed(pushed, most=6)} beyond 99.9% of the prior, so the two "
            "conflict. Check the prior and the targets' units."
        )
    if len(idle := parameters["label"][~parameters["informed"].astype(bool)]):
        notes.append(
            f"The targets hardly inform {listed(idle, most=8)}: "
            f"{'its' if len(idle) == 1 else 'each'} posterior is much the same as its prior."
        )
    return notes


def _misses(calibration: Calibration, targets: pd.DataFrame) -> Iterable[str]:
    missed = targets[targets["missed"]].sort_values("p_value", kind="stable")
    for row in missed.head(5).itertuples():
        gives = number(row.modelled)
        if row.modelled_lower < row.modelled_upper:
            gives += f" ({number(row.modelled_lower)} to {number(row.modelled_upper)})"
        kind, verb, why = "validation target", "misses", ""
        if row.use == CALIBRATION:
            kind = "target"
            if calibration.priors:
                tried = calibration.posterior.prior_modelled[row.target]
                if tried.max() < row.observed_lower or row.observed_upper < tried.min():
                    verb, why = "cannot reach", " No draw from the priors reaches it either."
        yield (
            f"The model {verb} the {kind} “{row.label}”: it gives {gives}, where "
            f"{number(row.observed)} ({number(row.observed_lower)} to "
            f"{number(row.observed_upper)}) was observed.{why}"
        )
    if len(others := missed["label"][5:]):
        yield f"It also misses {listed((f'“{label}”' for label in others), most=6)}."


def _misses_at_means(targets: pd.DataFrame) -> Iterable[str]:
    """Means that lie between two modes, or off a curved ridge, fit where no draw does."""
    own = targets[(targets["use"] == CALIBRATION) & ~targets["missed"]]
    least = own[["observed_lower", "modelled_lower"]].min(axis="columns")
    most = own[["observed_upper", "modelled_upper"]].max(axis="columns")
    if len(off := own["label"][~own["at_means"].between(least, most)]):
        yield (
            f"At the posterior means the model misses {listed((f'“{n}”' for n in off), most=4)}, "
            "which its draws fit. Rely on the probabilistic results, and not on the deterministic "
            "ones or the tornado."
        )


def infeasible_in_words(calibration: Calibration) -> str:
    """The share of the prior's draws that have no likelihood."""
    posterior = calibration.posterior
    tried = f"{len(posterior.prior):,} draws from the priors"
    if not posterior.infeasible:
        return f"None of {tried} makes the model infeasible."
    return (
        f"Of {tried}, {percent(posterior.infeasible)} make the model infeasible. Such draws have "
        "no likelihood, so the posterior has none of them."
    )


def held_fixed(structure: Structure, names: Iterable[str]) -> list[str]:
    """For an analysis that moves these values: a note if the calibration rests on any."""
    if not (calibration := structure.calibration):
        return []
    graph = structure.graph
    moved = [
        structure.labels[name]
        for name in dict.fromkeys(names)
        if not calibration.rests_on.isdisjoint([name, *graph.implied.get(name, ())])
    ]
    if not moved:
        return []
    return [
        f"The calibration rests on {listed(moved, most=6)}, and is not repeated here, so the model "
        "may no longer fit its targets. To calibrate again at another value, make it a scenario."
    ]
