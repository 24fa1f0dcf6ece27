"""Evidence that was fitted elsewhere: stored draws, or a published summary."""

from typing import Annotated

import numpy as np
from pydantic import Field

from dxecon.errors import InputError, listed, nearest
from dxecon.graph.distributions import joint_inputs
from dxecon.graph.distributions.stored_draws import Mixing, read_draws
from dxecon.spec.places import Place
from dxecon.spec.records import Number, Numbers, Record, described, parse
from dxecon.special import expit, logit
from dxecon.synthesis.engines.design import BIVARIATE
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.evidence.bivariate import LOGITS, SPREADS, BivariateTest, bivariate_handover
from dxecon.synthesis.evidence.handover import Handover
from dxecon.synthesis.evidence.request import Target


def from_draws(
    raw: object, named: object, where: Place, target: Target
) -> tuple[str, Handover, Mixing]:
    limits = {
        **dict.fromkeys(SIDES, (0, 1)),
        **dict.fromkeys(LOGITS, (-np.inf, np.inf)),
        **dict.fromkeys(SPREADS, (0, np.inf)),
        "correlation": (-1, 1),
    }
    draws = read_draws(raw, named, where, limits)
    table, columns = draws.table, dict(draws.chosen)
    with where.blame():
        short = [table.find("sens", "se"), table.find("spec", "sp")]
        for side, its_logit, at in zip(SIDES, LOGITS, short, strict=True):
            if {side, its_logit} & draws.chosen.keys():
                continue
            columns |= draws.any_of([side, its_logit])
            # Alone, `se` could be a standard error.
            if not {side, its_logit} & columns.keys() and at is not None and None not in short:
                columns[side] = table.numbers(at)
            if not {side, its_logit} & columns.keys():
                raise InputError(
                    f"{table.source}: there is no column {side!r}.{nearest(side, table.header)} "
                    f"The columns are {listed(table.header)}. Say which is which, as in "
                    f"`columns: {{{side}: NAME}}`, or give {its_logit}."
                )
        columns |= draws.any_of([name for name in (*SPREADS, "correlation") if name not in columns])
    columns = {name: columns[name] for name in limits if name in columns}
    mixing = draws.mixing(columns)
    for name, values in columns.items():
        low, high = limits[name]
        for row in np.flatnonzero((values < low) | (values > high)).tolist():
            raise where.error(
                f"{table.place(row)}: {name} is {values[row]:g}, outside {low} to {high}. "
                "Give proportions, not percentages; name a column of logits logit_sensitivity."
            )
    for side, its_logit in zip(SIDES, LOGITS, strict=True):
        if side not in columns:
            columns[side] = expit(columns[its_logit])
        # The probabilities are what a reader of the file sees, so they are what the model uses.
        columns[its_logit] = logit(columns[side])
    for name in LOGITS if target.kind == "mean" else SIDES:
        del columns[name]
    description = f"{len(table):,} stored draws in {table.source}{mixing.summary}"
    handover = bivariate_handover(
        target, [BivariateTest()], [*columns], joint_inputs.stored(columns)
    )
    return description, handover, mixing


_Spread = Annotated[Number, Field(ge=0)]


class Summary(Record):
    """A published bivariate fit."""

    logit_sensitivity: Number = described("The mean logit of sensitivity.")
    logit_specificity: Number = described(
        "The mean logit of specificity, not of the false positive fraction."
    )
    sd_sensitivity: _Spread = described("The SD of logit sensitivity between studies.", 0)
    sd_specificity: _Spread = described("The SD of logit specificity between studies.", 0)
    correlation: Annotated[Number, Field(ge=-1, le=1)] = described(
        "Of logit sensitivity with logit specificity. Change the sign of one from mada or TSD 25.",
        0,
    )
    se_logit_sensitivity: _Spread = described(
        "The standard error of the mean logit of sensitivity.", 0
    )
    se_logit_specificity: _Spread = described(
        "The standard error of the mean logit of specificity.", 0
    )
    covariance: Number = described("The covariance of the two estimated means.", 0)
    fpf_range: Annotated[Numbers, Field(min_length=2, max_length=2)] | None = described(
        "The lowest and highest false positive fraction among the studies.", None
    )


def from_summary(raw: object, where: Place, target: Target) -> Handover:
    summary = parse(Summary, raw, where)
    for pair in (SPREADS, ("se_logit_sensitivity", "se_logit_specificity")):
        if summary.given(pair[0]) != summary.given(pair[1]):
            raise where.error(f"give both {pair[0]} and {pair[1]}, or neither.")
    if summary.fpf_range and not 0 <= summary.fpf_range[0] <= summary.fpf_range[1] <= 1:
        raise (where / "fpf_range").error("give the lowest and highest fpf, from 0 to 1.")
    names = [name for name in BIVARIATE.names if summary.given(name)]
    covariance = np.zeros((len(names), len(names)))
    covariance[:2, :2] = [
        [summary.se_logit_sensitivity**2, summary.covariance],
        [summary.covariance, summary.se_logit_specificity**2],
    ]
    with (where / "covariance").blame():
        sampler = joint_inputs.normal({name: getattr(summary, name) for name in names}, covariance)
    observed = (summary.fpf_range[0], summary.fpf_range[1]) if summary.fpf_range else None
    return bivariate_handover(target, [BivariateTest(fpf_range=observed)], names, sampler)
