"""How accuracy varies between the studies of a network.

On the link's scale, test j in study i has the pair (sensitivity, specificity)

    theta_ij = mu_j + m_i + e_ij - f (e_i1 + ... + e_iJ).

The study's level m_i and each test's own deviation e_ij are independent normal pairs.

- `separate` (Menten and Lesaffre 2015, BMC Med Res Methodol 15:70, Models 1 and 4): m = f = 0.
- `contrast` (their Models 2, 3 and 5): f = 1 / J, and the contrasts are e_ij - e_i,baseline.
- `arm` (Nyaga et al. 2018, Stat Methods Med Res 27:1766): f = 0.

Each pair is (a z1, b z1 + c z2) for standard normal z. `factors` gives a, b and c, with
an entry for each test and a last one for the level.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array

STRUCTURES = {
    "exchangeable": "one SD for all tests, in sensitivity and in specificity",
    "diagonal": "each test has its own two SDs",
    "block": "each test has its own two SDs, and their correlation",
}

Factors = tuple[Array, Array, Array]


@dataclass(frozen=True)
class NetworkStructure:
    tests: tuple[str, ...]
    kind: str  # separate, contrast or arm
    shape: str = "block"  # one of STRUCTURES
    baseline: int = 0  # of the contrasts

    @property
    def centring(self) -> float:
        """The f of the module's equation."""
        return 1 / len(self.tests) if self.kind == "contrast" else 0.0

    @property
    def scales(self) -> Array:
        """What each slot's SDs are multiplied by, to be those of e or of m.

        A contrast is the difference of two exchangeable deviations, so has twice their variance.
        """
        of_tests = np.sqrt(0.5) if (self.kind, self.shape) == ("contrast", "exchangeable") else 1.0
        return np.array([of_tests] * len(self.tests) + [1.0])

    @cached_property
    def slots(self) -> list[tuple[str, str, str]]:
        """The names of the two SDs and the correlation of each test, then of the level; "" if 0."""
        part = "" if self.kind == "separate" else f"_{self.kind}"
        slots = []
        for at, test in enumerate(self.tests):
            own = "" if self.shape == "exchangeable" else f"{test}."
            correlation = f"{own}correlation{part}" if self.shape == "block" else ""
            names = (f"{own}sd{part}_sensitivity", f"{own}sd{part}_specificity", correlation)
            is_origin = own and self.kind == "contrast" and at == self.baseline
            slots.append(("", "", "") if is_origin else names)
        level = ("sd_sensitivity", "sd_specificity", "correlation")
        return [*slots, ("", "", "") if self.kind == "separate" else level]

    @property
    def sds(self) -> list[str]:
        """The names of the SDs, as priors and draws have them: the level's first."""
        slots = (self.slots[-1], *self.slots)
        return list(dict.fromkeys(name for slot in slots for name in slot[:2] if name))

    @property
    def correlations(self) -> list[str]:
        return list(dict.fromkeys(slot[2] for slot in (self.slots[-1], *self.slots) if slot[2]))

    @property
    def spreads(self) -> list[str]:
        return self.sds + self.correlations

    def factors(self, draws: pd.DataFrame) -> Factors:
        """a, b and c, each as (draw, slot). An SD or correlation with no column in `draws` is 0."""
        first, second, r = (
            draws.reindex(columns=list(names), fill_value=0.0).to_numpy()
            for names in zip(*self.slots, strict=True)
        )
        first, second = first * self.scales, second * self.scales
        return first, second * r, second * np.sqrt((1 - r) * (1 + r))

    def new_study(self, draws: pd.DataFrame, rng: np.random.Generator) -> Array:
        """theta - mu in a new study for each draw, as (draw, test, side)."""
        z = rng.standard_normal((2, len(draws), len(self.tests) + 1))
        return np.stack(deviations(self.factors(draws), z, self.centring), axis=-1)


def deviations(factors: Factors, z: Array, centring: float) -> tuple[Array, Array]:
    """theta - mu of sensitivity and of specificity, each (study, test).

    `z` is standard normal, of shape (2, study, tests + 1).
    """
    a, b, c = factors
    first, second = (
        pair[..., -1:] + pair[..., :-1] - centring * pair[..., :-1].sum(axis=-1, keepdims=True)
        for pair in (a * z[0], b * z[0] + c * z[1])
    )
    return first, second
