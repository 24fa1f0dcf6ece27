"""QALY shortfall, and the results with a severity weight beside those without."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.decision.severity import BANDS, has_severity, remaining_qalys, weight_of
from dxecon.display import number, percent
from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.cost_effectiveness import expected_net_benefit, incremental
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once
from dxecon.spec.sections.analyses import BASE


class Shortfall(NamedTuple):
    """The QALYs of the general population and under current care, in each draw."""

    general: Array
    current: Array

    @property
    def absolute(self) -> float:
        return float(mean(self.general) - mean(self.current))

    @property
    def proportional(self) -> float:
        return self.absolute / float(mean(self.general))

    @property
    def weight(self) -> float:
        """That of the expected shortfall."""
        return float(weight_of(self.absolute, self.proportional))


def shortfall(run: Evaluation) -> Shortfall:
    place = run.structure.place / "settings" / "severity"
    with np.errstate(all="ignore"):
        general, current = (run.scope.rows[n] for n in remaining_qalys(run.structure, run.scope))
    if not np.isfinite(current).all():
        raise place.error("nobody has the condition. Add `current_care`, or raise its prevalence.")
    if general.min() <= 0:
        raise (place / "general_population").error(
            f"these QALYs must be above 0, and are {number(general.min())}. Give those of a whole "
            "remaining life; a cohort needs a `utility`."
        )
    found = Shortfall(*np.broadcast_arrays(general, current))
    if found.proportional < -1e-9:
        whole, left = (number(float(mean(own)), 3) for own in found)
        raise place.error(
            f"the shortfall is negative: people with the condition have {left} "
            f"QALYs, and the general population only {whole}. Give "
            "`general_population` as the QALYs of a whole remaining life, not a utility, at the "
            "same ages, horizon and discount rate."
        )
    return found


def _weight(run: Evaluation, own: Shortfall) -> float:
    assert run.structure.settings.severity
    return run.structure.settings.severity.weight or own.weight


@computed_once
def severity(run: Evaluation) -> Result:
    if not has_severity(run.structure):
        raise InputError(
            "The model asks for no QALY shortfall. Add `severity: {general_population: COHORT}` "
            "under `settings`, and measure effects in QALYs."
        )
    told = set(run.scope.rows.notes.values())
    own = shortfall(run)
    weight, table = _weight(run, own), incremental(run).table
    table = table[["strategy", "incremental_cost", "incremental_qalys", "icer", "status"]].copy()
    table.insert(4, "weighted_incremental_qalys", weight * table["incremental_qalys"])
    table.insert(5, "weighted_icer", table["icer"] / weight)
    notes = [note for note in run.scope.rows.notes.values() if note not in {*told, *run.notes}]
    result = run.result(
        "",
        f"Fully incremental results, without and with a severity weight of {number(weight)}",
        table,
        [*_on_the_weight(run, own), *notes],
        shortfall=_quantities(own, weight),
        net_benefit=_net_benefit(run, weight),
        variants=pd.DataFrame(list(_by_variant(run, own))),
    )
    return replace(result, shown_strategies=incremental(run).shown_strategies)


def _on_the_weight(run: Evaluation, own: Shortfall) -> list[str]:
    notes = []
    if (weight := _weight(run, own)) != own.weight:
        notes.append(
            f"The weight of {number(weight)} is the model's own choice. The shortfall gives "
            f"{number(own.weight)}."
        )
    lost = own.general - own.current
    if np.ptp(lost) > 0:
        each = weight_of(lost, lost / own.general)
        shares = {w: np.mean(each == w) for w in (1, *(band.weight for band in BANDS))}
        parts = (f"{number(w)} in {percent(share, 2)}" for w, share in shares.items() if share)
        notes.append(f"Draw by draw, the shortfall gives a weight of {listed(parts)} of draws.")
    return notes


def _quantities(own: Shortfall, weight: float) -> pd.DataFrame:
    lost = own.general - own.current
    rows = [
        ("QALYs of the general population", mean(own.general), *interval(own.general)),
        ("QALYs under current care", mean(own.current), *interval(own.current)),
        ("Absolute shortfall", own.absolute, *interval(lost)),
        ("Proportional shortfall", own.proportional, *interval(lost / own.general)),
        ("Severity weight", weight, weight, weight),
    ]
    table = pd.DataFrame(rows, columns=["quantity", "estimate", "lower", "upper"])
    return table.astype(dict.fromkeys(table.columns[1:], float))


def _net_benefit(run: Evaluation, weight: float) -> pd.DataFrame:
    plain, columns = expected_net_benefit(run).table, ["nmb", "rank", "probability_best"]
    weighted = expected_net_benefit(replace(run, qalys=weight * run.qalys)).table[columns]
    weighted.columns = ["weighted_nmb", "weighted_rank", "probability_best_weighted"]
    return plain[["wtp", "strategy", *columns]].join(weighted)


def _by_variant(run: Evaluation, base: Shortfall) -> Iterator[dict[str, object]]:
    """The base case, each scenario and each subgroup, one at a time."""
    yield _row("", BASE, run, base)
    for kind, models in run.model.variants.items():
        for name, model in models.items():
            if has_severity(model.structure):
                own = run.variant(model)
                with (run.structure.place / kind / name).blame():
                    lost = shortfall(own)
                yield _row(kind.removesuffix("s"), name, own, lost)


def _row(kind: str, name: str, run: Evaluation, own: Shortfall) -> dict[str, object]:
    weight = _weight(run, own)
    benefit = _net_benefit(run, weight).query("wtp == @run.wtp[0]")
    best = {
        f"{side}best_strategy": listed(benefit["strategy"][benefit[f"{side}rank"] == 1])
        for side in ("", "weighted_")
    }
    found = {"absolute_shortfall": own.absolute, "proportional_shortfall": own.proportional}
    return {"kind": kind, "name": name, **found, "weight": weight, "wtp": run.wtp[0], **best}
