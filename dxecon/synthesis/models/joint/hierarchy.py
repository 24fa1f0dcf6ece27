"""The joint meta-analysis in PyMC, with its priors and the arrays that it reads.

Each parameter of the form has, in each state, a mean and an independent normal study effect. A
person adds the log of the summed chances of the patterns that agree with their known results.
"""

from collections.abc import Mapping

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.engines.priors.choice import Chosen, Priors, choose_priors
from dxecon.synthesis.engines.priors.defaults import PAPER_MEAN, PAPER_SD
from dxecon.synthesis.engines.priors.pymc_terms import variable
from dxecon.synthesis.engines.tape import Tensor
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.joint.anchors import BEND, anchors, bent
from dxecon.synthesis.models.joint.forms import Form, as_conditional

DEFAULTS = {
    "mean_sensitivity": PAPER_MEAN,
    "mean_specificity": PAPER_MEAN,
    "dependence": "normal(0, 2.5)",  # the mean log odds ratio
    "sd_sensitivity": PAPER_SD,
    "sd_specificity": PAPER_SD,
    "sd_dependence": PAPER_SD,
}


def priors_of(given: Mapping[str, str], form: str) -> Priors:
    """The priors of this form's means and SDs, with the user's in place of the defaults."""
    used = (name for name in DEFAULTS if form == "odds-ratio" or "dependence" not in name)
    return choose_priors(given, {name: DEFAULTS[name] for name in used})


def model_data(counts: PatternCounts, form: Form) -> dict[str, Array]:
    """The arrays that `joint_model` reads. A cell is a pattern in a state; a logit is the
    conditional form's in a state or, last, that of any prevalence.

    `people` is (what is known of a person, study), and `agrees` (what is known, cell). `passes`
    and `reaches` are (cell, logit): whether a cell is on the step's positive side, and on either.
    """
    people = counts.people.copy()
    unverified = people[:, -1].any()
    for name in counts.details["selected"]:
        # Dividing by the chance of their first result is adding minus one person who has only it.
        own = people[counts.names.index(name)]
        first = own[:, :-1].sum(axis=-1)
        if own[-1].any():
            own[-1, :-1, -1] -= first.sum(axis=0)
        else:
            own[:, :-1, -1] -= first
    state, first, second = (np.vstack([np.eye(size), np.ones(size)]) for size in (2, *form.shape))
    if not unverified:
        people, state = people[:, :-1], state[:-1]
    agrees = np.einsum("gh,ac,bd->gabcdh", state, first, second)
    masks = np.array([one.masks for one in Form("conditional", form.results).parameters])
    sides = np.einsum("dkab,gh->kabgdh", masks, np.eye(2)).reshape(2, 2 * masks[0, 0].size, -1)
    if unverified:
        sides = np.concatenate([sides, np.tile(np.eye(2), masks[0, 0].size)[..., None]], axis=-1)
    return {
        "passes": sides[0],
        "reaches": sides.sum(axis=0),
        "people": people.reshape(len(people), -1).T,
        "agrees": agrees.reshape(people[0].size, -1),
        **anchors(counts, form),
    }


def joint_model(
    data: Mapping[str, Tensor],
    form: str,
    shape: tuple[int, int],
    priors: tuple[tuple[str, Chosen], ...],
) -> dict[str, Tensor]:
    """Each result runs along the form's parameters, diseased then healthy within each.

    A study's effect is sampled as its distance from where the mean and the study's own data would
    put it if both were normal. That suits large studies and small ones, so there is no funnel.
    """
    import pymc as pm
    import pytensor.tensor as pt

    count, studies = data["centre"].type.shape
    ratios = (shape[0] - 1) * (shape[1] - 1) if form == "odds-ratio" else 0
    logits, prior = count // 2 - ratios, dict(priors)

    def each(kind: str, dependence: str) -> list[Chosen]:
        names = [f"{kind}_{side}" for side in SIDES] * logits + [dependence] * 2 * ratios
        return [prior[name] for name in names]

    # A prior is for the chance of being right, which in the healthy is that of a negative.
    signs = np.array([1.0, -1.0] * logits + [1.0, 1.0] * ratios)
    mean = signs * variable("mean", each("mean", "dependence"))
    sd = variable("sd", each("sd", "sd_dependence"))
    centre, spread = mean[:, None], sd[:, None]
    shrink = 1 / (1 + spread**2 * data["precision"])
    pull, gap = shrink * spread * data["precision"], data["centre"] - centre
    effect = pull * gap + pt.sqrt(shrink) * pm.Flat("distance", shape=(count, studies))
    # `slope` is strictly triangular, so this step has a Jacobian of 1.
    positive, negative, unseen = (data[name] for name in BEND)
    departure = bent(spread * effect - gap, positive, negative, unseen, pt) - data["level"]
    effect = effect + pull * (data["slope"] * departure).sum(axis=1)
    pm.Potential("effects", (pt.log(shrink) - effect**2) / 2)
    steps = study = centre + spread * effect
    if ratios:
        pairs = pt.split(study, [2] * (count // 2), n_splits=count // 2)
        steps = pt.concatenate(as_conditional(form, shape, pairs, pt))
    if data["passes"].type.shape[1] > count:
        uniform = pm.Logistic("prevalence", 0, 1, shape=(1, studies))
        steps = pt.concatenate([steps, uniform])
    cells = pt.exp(pt.dot(data["passes"], steps) - pt.dot(data["reaches"], pt.softplus(steps)))
    pm.Potential("people", data["people"] * pt.log(pt.dot(data["agrees"], cells)))
    return {"mean": mean, "sd": sd, "study": study}
