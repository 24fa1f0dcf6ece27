"""Ways to put the unverified back into the table of true states.

`people` is (diseased, healthy and unverified; an axis for each test; row). A row holds counts or
any positive multiple of their chances, so one formula gives the estimate and each posterior draw.
"""

import numpy as np

from dxecon.graph.streams import Array

BEGG_GREENES = "begg-greenes"
INDEPENDENCE = "independence"
HOMOGENEOUS_ODDS_RATIO = "homogeneous-odds-ratio"
HOMOGENEOUS_DEPENDENCE = "homogeneous-dependence"
CAPTURE_RECAPTURE = (INDEPENDENCE, HOMOGENEOUS_ODDS_RATIO, HOMOGENEOUS_DEPENDENCE)
ASSUMPTIONS = {
    BEGG_GREENES: "whether a person was verified depended on their test results alone",
    INDEPENDENCE: "the two tests are independent in each state",
    HOMOGENEOUS_ODDS_RATIO: "the two tests have the same odds ratio in both states",
    HOMOGENEOUS_DEPENDENCE: "P(++) / (P(first +) P(second +)) is the same in both states",
}


def begg_greenes(people: Array) -> Array:
    """Share each pattern's unverified between the states as its verified are shared."""
    verified = people[:-1].sum(axis=0)
    return np.asarray(
        people[:-1] + people[-1] * (people[:-1] / np.where(verified > 0, verified, 1))
    )


def completed(people: Array, form: str) -> Array:
    """People as (state, an axis for each test, row); NaN in a row that the form cannot explain.

    With x11, x10 and x01 in a state, capture-recapture puts its double negatives at x10 x01 / x11
    under independence. A homogeneous odds ratio shares all the double negatives between the states
    in that proportion. Homogeneous dependence shares all the people in proportion to
    (x11 + x10)(x11 + x01) / x11, and takes away those verified.
    """
    table = begg_greenes(people)
    if form == BEGG_GREENES:
        return table
    x11, x10, x01 = table[:, 0, 0], table[:, 0, 1], table[:, 1, 0]
    seen, unseen = x11 + x10 + x01, people[:, 1, 1].sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        x00 = x10 * x01 / x11
        if form == HOMOGENEOUS_ODDS_RATIO:
            x00 = unseen * x00 / x00.sum(axis=0)
        elif form == HOMOGENEOUS_DEPENDENCE:
            x00 = (unseen + seen.sum(axis=0)) * (seen + x00) / (seen + x00).sum(axis=0) - seen
    table[:, 1, 1] = x00
    return np.where((np.isfinite(x00) & (x00 >= 0)).all(axis=0), table, np.nan)
