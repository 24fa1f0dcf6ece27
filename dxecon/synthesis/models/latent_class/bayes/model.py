"""The latent class models in PyMC.

The parameters that studies share form one vector, with each mean on its link's scale. `soft_clip`
holds every entry between its limits. The lower limit of one specificity moves with its sensitivity,
so that their sum exceeds 1 and the classes cannot swap their labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.priors.choice import Chosen
from dxecon.synthesis.engines.priors.pymc_terms import grouped, log_density, variable
from dxecon.synthesis.engines.priors.reading import as_prior
from dxecon.synthesis.engines.tape import Tensor
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import TINY
from dxecon.synthesis.models.network.structure import NetworkStructure

FAR = 700.0  # stands for no limit


class KernelLayout(NamedTuple):
    """Where the likelihood finds each value, in the vector followed by `constants`."""

    tests: int
    constants: Array  # the design's, and a closing 0
    rows: Integers  # the design's table: the two states' places, a test's slot and its term or -1
    pairs: Integers  # (pair, 2): the tests that a covariance joins
    slots: Integers  # (slot of the structure, 3): the places of its two SDs and its correlation
    settings: Array  # the scale of the tests' own deviations, their centring, and the link

    def packed(self, studies: int, effects: int) -> tuple[Array, Integers]:
        """The kernel's numbers, and its integers up to the cells. `effects` is the slots of z."""
        tables = self.rows, self.pairs, self.slots
        header = [studies, effects, self.tests, *map(len, tables)]
        integers = np.concatenate([header, *(table.ravel() for table in tables)])
        return np.concatenate([self.settings, self.constants]), integers


def kernel_layout(
    design: Design, structure: NetworkStructure | None, spreads: Sequence[str], link: str
) -> KernelLayout:
    """The vector holds the design's free parameters, and then `spreads`."""
    free, size = len(design.free), len(design.free) + len(spreads)
    zero = size + len(design.fixed)
    places = np.where(design.places < free, design.places, design.places + len(spreads))
    rows = np.column_stack([places.reshape(-1, 2), np.tile([0, -1], (len(places) // 2, 1))])
    for term, members in enumerate(design.dependence.sets):
        rows[list(members), 3] = term
    slots, scale, centring = [[zero] * 3], 1.0, 0.0
    if structure:
        for slot, test in enumerate(design.estimated):
            rows[np.flatnonzero(np.equal(design.owners, test)), 2] = slot
        slots = [
            [free + spreads.index(name) if name in spreads else zero for name in names]
            for names in structure.slots
        ]
        scale, centring = structure.scales[0], structure.centring
    return KernelLayout(
        len(design.tests),
        np.r_[design.constants, 0],
        rows.astype(np.int64),
        np.array(design.dependence.pairs, np.int64).reshape(-1, 2),
        np.array(slots, np.int64),
        np.array([scale, centring, ("logit", "probit", "cloglog").index(link)]),
    )


@dataclass(frozen=True)
class GraphSettings:
    """All that shapes the graph. It names no test, so new names do not compile again."""

    design: Design
    structure: NetworkStructure | None
    spreads: tuple[str, ...]
    link: str
    priors: tuple[Chosen, ...]
    targets: tuple[tuple[float, ...], ...]  # what each prior is of, as weights on the vector
    prevalence: tuple[Chosen, ...]  # each study's prior or, if pooled, the mean's and the SD's
    pooled: bool


def soft_clip(u: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Close to u well inside the limits, and approaching each as a logistic curve does."""
    import pytensor.tensor as pt

    return low + pt.softplus(u - low) - pt.softplus(u - high)


def unconstrained_start(x: Array, low: Array, high: Array, bend: Array) -> Array:
    """The sampler's own value for x, which is first moved a little way inside its limits."""
    margin = np.minimum(high - low, 1) / 50
    x = np.clip(x, low + margin, high - margin)
    u = x + np.log(-np.expm1(low - x)) - np.log(-np.expm1(x - high))
    return bend * np.arcsinh(u / bend)


def latent_class_model(data: Mapping[str, Tensor], shape: GraphSettings) -> dict[str, Tensor]:
    """The model for `Nuts`. It keeps the shared `vector`, and each study's `odds` and `effects`."""
    import pymc as pm
    import pytensor.tensor as pt

    from dxecon.synthesis.engines.tape.tracing import Kernel
    from dxecon.synthesis.models.latent_class.kernel import by_address

    studies, structure = data["start_odds"].type.shape[0], shape.structure
    kept = {"vector": _vector(data, shape)}
    if shape.pooled:
        mean = variable("mean", shape.prevalence[0], initval=data["start_odds"].mean())
        sd = variable("sd", shape.prevalence[1], initval=data["start_odds"].std())
        odds = mean + sd * pm.Normal("prevalence_effects", shape=studies)
        kept |= {"mean_prevalence": mean, "sd_prevalence": sd}
    else:
        odds = variable("odds", shape.prevalence, initval=data["start_odds"])
    z, slots = np.zeros(0), 0
    if structure:
        slots = len(structure.tests) + (structure.kind != "separate")
        z = kept["effects"] = pm.Flat(
            "effects", shape=(studies, 2, slots)
        )  # the kernel has its prior
    layout = kernel_layout(shape.design, structure, shape.spreads, shape.link)
    numbers, integers = layout.packed(studies, slots)
    arguments = pt.concatenate([kept["vector"], odds, z.ravel()])
    integers = pt.concatenate([integers, data["cells"].ravel()])
    pm.Potential("patterns", Kernel(by_address)(arguments, numbers, integers)[-1])
    return kept | {"odds": odds}


def _vector(data: Mapping[str, Tensor], shape: GraphSettings) -> Tensor:
    import pymc as pm
    import pytensor.tensor as pt

    link = LINKS[shape.link]
    low, high, bend, partner, anchor = (data["limits"][at] for at in range(5))
    free = pm.Flat("free", shape=data["start"].type.shape, initval=data["start"])
    # A mean near perfection has a long tail beside a steep edge. This draws the tail in.
    u, stretch = bend * pt.sinh(free / bend), pt.log(pt.cosh(free / bend))
    # `anchor` marks one specificity, if any, and `partner` its sensitivity.
    sensitivity = (soft_clip(u, low, high) * partner).sum()
    floor = -sensitivity
    if link.name == "cloglog":  # the one link that is not symmetric
        floor = pt.log(TINY - link.log_chances(sensitivity)[0])
    low = pt.where(anchor > 0, pt.maximum(low, floor), low)
    x = soft_clip(u, low, high)
    slope = pt.log1mexp(low - high) - pt.softplus(low - u) - pt.softplus(u - high)
    pm.Potential("jacobian", stretch + slope)

    targets = (np.array(shape.targets) * x).sum(axis=1)
    for prior, places in grouped(shape.priors).items():
        if prior.of_chance or as_prior(prior.text).family != "uniform":
            pm.Potential(f"prior_{places[0]}", log_density(prior, targets[places], link))
    return x
