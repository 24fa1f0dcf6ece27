"""The cost-effectiveness results that need only draws. `PSA` describes each table."""

import numpy as np
import pandas as pd

from dxecon.display import money
from dxecon.effects import Effect
from dxecon.errors import plural
from dxecon.graph.streams import monte_carlo_error
from dxecon.psa.results.frontier import SHOWN, count_below, differences
from dxecon.psa.results.leading import abridged
from dxecon.psa.results.net_benefit import DRAW, interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import Simulation, computed_once


def incremental(psa: Simulation) -> Result:
    """Mean cost and QALYs by rising cost, with dominance and the ICERs along the frontier."""
    table, notes = psa.frontier
    at = psa.positions(table["strategy"].tolist())
    icer_errors = np.full(len(table), np.nan)
    for row in table.dropna(subset="icer").itertuples():
        this, other = psa.positions([row.strategy, row.against])
        # The delta method: the error of incremental net benefit at the ICER, per QALY.
        benefit = psa.net_benefit(row.icer, [this, other])
        icer_errors[row.Index] = monte_carlo_error(benefit[0] - benefit[1]) / row.incremental_qalys
    table = table.assign(
        cost_error=monte_carlo_error(psa.cost)[at],
        qalys_error=monte_carlo_error(psa.qalys)[at],
        icer_error=icer_errors,
    )
    if psa.effect.is_avoided:
        notes += (
            f"Each event counts as -1, so a strategy's own {psa.effect.plural} are minus the "
            "number that it has. An increment is the number avoided.",
        )
    kind = "Cost comparison" if psa.effect.is_none else "Fully incremental results"
    title = f"{kind}: means of {plural(psa.size, 'draw')}"
    title += f", costs in {psa.currency}"
    return abridged(psa.result("plane", title, table, notes, SHOWN, draws=_increments(psa)))


def pairwise(psa: Simulation) -> Result:
    """Each strategy against the comparator at each headline `wtp`, with ratios of means."""
    base = psa.strategies.index(psa.comparator)
    dearer = differences(psa.alternatives.mean_cost, base)
    better = differences(psa.alternatives.mean_qalys, base)
    frames = []
    for wtp in psa.wtp:
        gain = psa.incremental_net_benefit(wtp)
        lower, upper = interval(gain)
        columns = {
            "wtp": wtp,
            "strategy": psa.strategies,
            "incremental_cost": dearer,
            "incremental_qalys": better,
            "icer": dearer / np.where(dearer * better > 0, better, np.nan),
            "reading": [
                _reading(*gap, psa.currency, psa.effect) for gap in zip(dearer, better, strict=True)
            ],
            "incremental_nmb": wtp * better - dearer,
            "incremental_nmb_lower": lower,
            "incremental_nmb_upper": upper,
            "incremental_nmb_error": monte_carlo_error(gain),
            "incremental_nhb": better - dearer / (wtp or np.nan),
        }
        frames.append(pd.DataFrame(columns).drop(index=base))
    table = pd.concat(frames, ignore_index=True)
    shown = tuple(column for column in table.columns if column != "icer")
    return psa.result("", f"Each strategy against {psa.comparator}", table, shown=shown)


@computed_once
def expected_net_benefit(psa: Simulation) -> Result:
    frames = []
    for wtp in psa.wtp:
        draws, acceptability = psa.net_benefit(wtp), psa.alternatives.at(wtp)
        expected, (lower, upper) = mean(draws), interval(draws)
        behind = np.where(acceptability.on_frontier, expected.max(), expected)
        columns = {
            "wtp": wtp,
            "strategy": psa.strategies,
            "nmb": expected,
            "nhb": expected / (wtp or np.nan),
            "rank": 1 + count_below(-behind),
            "nmb_lower": lower,
            "nmb_upper": upper,
            "nmb_error": monte_carlo_error(draws),
            "probability_best": acceptability.probability,
            "probability_best_error": acceptability.probability_error,
        }
        frames.append(pd.DataFrame(columns))
    return psa.result("", "Expected net benefit", pd.concat(frames, ignore_index=True))


def ceac(psa: Simulation) -> Result:
    """The probability that each strategy is best, and which is best in expectation."""
    found = psa.acceptability.values()
    table = pd.DataFrame(
        {
            "wtp": np.repeat(list(psa.acceptability), len(psa.strategies)),
            "strategy": pd.Index(psa.strategies).take(
                np.tile(np.arange(len(psa.strategies)), len(found))
            ),
            "probability_best": np.concatenate([c.probability for c in found]),
            "on_frontier": np.concatenate([c.on_frontier for c in found]),
            "probability_best_error": np.concatenate([c.probability_error for c in found]),
            "expected_loss": np.concatenate([c.expected_loss for c in found]),
        }
    )
    return psa.result("ceac", "Cost-effectiveness acceptability", table)


def evpi(psa: Simulation) -> Result:
    """The expected value of perfect information for each person tested."""
    rows = [
        (wtp, acceptability.evpi, acceptability.evpi_error)
        for wtp, acceptability in psa.acceptability.items()
    ]
    table = pd.DataFrame(rows, columns=["wtp", "evpi", "evpi_error"])
    if psa.population:
        table["population_evpi"] = psa.population * table["evpi"]
    return psa.result("evpi", "Expected value of perfect information, per person", table)


def convergence(psa: Simulation) -> Result:
    """Incremental net benefit at the leading `wtp` as draws accumulate, with its error."""
    gain = psa.incremental_net_benefit(psa.wtp[0])
    counts = np.unique(np.linspace(psa.size / 50, psa.size, 100).round().clip(1).astype(int))
    totals = gain.cumsum(axis=DRAW)[:, counts - 1]
    errors = monte_carlo_error(gain)[:, None] * np.sqrt(psa.size / counts)
    table = pd.DataFrame(
        {
            "strategy": np.repeat(psa.strategies, len(counts)),
            "draws": np.tile(counts, len(psa.strategies)),
            "incremental_nmb": (totals / counts).ravel(),
            "incremental_nmb_error": errors.ravel(),
        }
    )
    return psa.result("convergence", f"Convergence against {psa.comparator}", table)


def _increments(psa: Simulation) -> pd.DataFrame:
    """Evenly spaced draws of the featured strategies, less the comparator's, for the plane."""
    base, step = psa.strategies.index(psa.comparator), -(-psa.size // 1_000)
    frames = [
        pd.DataFrame(
            {
                "strategy": name,
                "incremental_cost": (psa.cost[at] - psa.cost[base])[::step],
                "incremental_qalys": (psa.qalys[at] - psa.qalys[base])[::step],
            }
        )
        for at, name in enumerate(psa.strategies)
        if name in psa.context.featured
    ]
    return pd.concat(frames, ignore_index=True)


def _reading(dearer: float, better: float, currency: str, effect: Effect) -> str:
    if dearer == better == 0:
        return "identical"
    if effect.is_none:
        return f"{'costs' if dearer > 0 else 'saves'} {money(abs(dearer), currency)}"
    if dearer * better <= 0:
        return "dominant" if better > 0 or dearer < 0 else "dominated"
    ratio = money(dearer / better, currency)
    if better > 0:
        return f"costs {ratio} for each {effect.gained}"
    return f"saves {ratio} for each {effect.lost}"
