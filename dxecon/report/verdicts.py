"""The answer in plain sentences. It draws nothing, so the terminal can have it early."""

import numpy as np

from dxecon.display import money, number, percent
from dxecon.errors import InputError, listed
from dxecon.graph.streams import monte_carlo_error
from dxecon.psa.run import PSA


def verdict(psa: PSA, wtp: float) -> list[str]:
    """Say which strategy is best at a willingness to pay, by how much and how often.

    Parameters
    ----------
    psa
        A run, or a PSA that was made elsewhere.
    wtp
        One of its headline values of willingness to pay.

    Returns
    -------
    list of str
        The sentences with which its report opens. The first names the best strategy.

    Examples
    --------
    >>> print(*verdict(run, run.wtp[0]))
    """
    if wtp not in psa.wtp:
        raise InputError(f"wtp must be a headline value: {listed(psa.wtp, 'or')}.")
    benefit = psa.net_benefit().table
    rows = benefit[benefit["wtp"] == wtp].sort_values("rank", kind="stable")
    best, others = rows[rows["rank"] == 1], rows[rows["rank"] > 1]
    first, price = best.iloc[0], f"{psa.effect.opening(wtp, psa.currency)}"
    if len(rows) == 1:
        return [f"{first['strategy']} is the only strategy, so there is nothing to choose between."]
    verb = "is the best strategy: it has" if len(best) == 1 else "are equally best: they share"
    is_on_cost = psa.effect.is_none
    merit = "the lowest expected cost" if is_on_cost else "the highest expected net benefit"
    sentences, more = (
        [f"{price}, {listed(best['strategy'])} {verb} {merit}."],
        "less" if is_on_cost else "more",
    )
    if len(others):
        runner_up = others.iloc[0]
        lead = first["nmb"] - runner_up["nmb"]
        text = f"That is {money(lead, psa.currency)} per person {more} than {runner_up['strategy']}"
        base = others[(others["strategy"] == psa.comparator) & (others.index != runner_up.name)]
        for gap in first["nmb"] - base["nmb"]:
            text += f", and {money(gap, psa.currency)} {more} than {psa.comparator}"
        sentences.append(text + ".")
        pair = [psa.strategies.index(row["strategy"]) for row in (first, runner_up)]
        error = float(monte_carlo_error(-np.diff(psa.simulation.net_benefit(wtp, pair), axis=0)[0]))
        if lead < 2 * error:
            sentences.append(
                f"The lead is under twice its Monte Carlo error of {number(error, 2)}, so more "
                "draws could change the order."
            )
    if psa.simulation.is_uncertain:
        share, who = best["probability_best"].sum(), "It" if len(best) == 1 else "One of them"
        sentences.append(f"{who} is best in {percent(share, 2)} of draws.")
        oftenest = rows.loc[rows["probability_best"].idxmax()]
        if oftenest["probability_best"] > share:
            sentences.append(
                f"{oftenest['strategy']} is best more often "
                f"({percent(oftenest['probability_best'], 2)}), but "
                f"{'costs more' if is_on_cost else 'is worth less'} on average."
            )
    return sentences
