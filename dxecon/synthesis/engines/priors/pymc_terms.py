"""dxecon's priors as variables and densities of a PyMC model."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from dxecon.synthesis.engines.links import LINKS, Link
from dxecon.synthesis.engines.priors.choice import Chosen
from dxecon.synthesis.engines.priors.reading import LKJ, as_prior
from dxecon.synthesis.engines.tape import Tensor

T = TypeVar("T")


def variable(
    name: str,
    prior: Chosen | str | Sequence[Chosen | str | None] | None,
    shape: int | tuple[int, ...] = (),
    *,
    link: Link = LINKS["logit"],
    initval: Tensor | None = None,
) -> Tensor:
    """A variable of the current `pm.Model`, with this prior.

    Parameters
    ----------
    name
        Its name in the model.
    prior
        A list gives a vector with an entry for each. With None the variable is flat and unbounded.
    shape
        Of independent entries under one prior.
    link
        The variable's scale, where its prior is `of_chance`.
    initval
        The start, which is moved inside the prior's range. Default: the prior's median.
    """
    import pymc as pm
    import pytensor.tensor as pt

    if not isinstance(prior, Chosen | str | None):
        # Entries with one prior share one variable, which keeps the graph small.
        places = grouped(prior)
        starts = None if initval is None else pt.zeros(len(prior)) + initval
        parts = []
        for one, at in places.items():
            own = None if starts is None else starts[at]
            parts.append(variable(f"{name}_{at[0]}", one, len(at), link=link, initval=own))
        order = np.argsort(np.concatenate(list(places.values())))
        return parts[0] if len(parts) == 1 else pt.concatenate(parts)[order]

    if prior is None:
        return pm.Flat(
            name, shape=shape, initval=pt.zeros(shape) + (0 if initval is None else initval)
        )
    chosen = Chosen(prior) if isinstance(prior, str) else prior
    low, high, median = limits(chosen, link)
    start = pt.zeros(shape) + (median if initval is None else initval)
    margin = min(high - low, 1) / 100
    start = pt.clip(start, low + margin, high - margin)
    if np.isfinite(low) and np.isfinite(high):
        x = pm.Uniform(name, low, high, shape=shape, initval=start)
    elif np.isfinite(low):
        x = low + pm.HalfFlat(name, shape=shape, initval=start - low)
    elif np.isfinite(high):
        x = high - pm.HalfFlat(name, shape=shape, initval=high - start)
    else:
        x = pm.Flat(name, shape=shape, initval=start)
    if chosen.of_chance or as_prior(chosen.text).family != "uniform":
        pm.Potential(f"{name}_prior", log_density(chosen, x, link))
    return x


def grouped(priors: Sequence[T]) -> dict[T, list[int]]:
    """Where in the list each distinct prior is."""
    return {one: [at for at, other in enumerate(priors) if other == one] for one in priors}


def log_density(prior: Chosen | str, x: Tensor, link: Link = LINKS["logit"]) -> Tensor:
    """A prior's log density at each entry of x, up to a constant: a term for `pm.Potential`."""
    import pymc as pm
    import pytensor.tensor as pt

    chosen = Chosen(prior) if isinstance(prior, str) else prior
    known = as_prior(chosen.text)
    if isinstance(known, LKJ):
        return (known.eta - 1) * pt.log((1 - x) * (1 + x))
    parameters = [np.float64(value) for value in known.parameters.values()]
    if chosen.of_chance and known.family == "beta":  # exact even where the chance rounds to 1
        (a, b), (log_p, log_q) = parameters, link.log_chances(x)
        return (a - 1) * log_p + (b - 1) * log_q + link.log_slope(x)
    if chosen.of_chance:
        return log_density(chosen.text, link.chance(x)) + link.log_slope(x)
    families: dict[str, Any] = {
        "beta": pm.Beta.dist,
        "gamma": pm.Gamma.dist,
        "halfnormal": pm.HalfNormal.dist,
        "logistic": pm.Logistic.dist,
        "logitnormal": pm.LogitNormal.dist,
        "lognormal": pm.LogNormal.dist,
        "normal": pm.Normal.dist,
        "triangular": lambda low, mode, high: pm.Triangular.dist(lower=low, c=mode, upper=high),
        "uniform": pm.Uniform.dist,
    }
    return pm.logp(families[known.family](*parameters), x, warn_rvs=False)


def limits(chosen: Chosen, link: Link) -> tuple[float, float, float]:
    """The ends of a prior's support and its median, on the scale of its variable."""
    known = as_prior(chosen.text)
    median = 0.0 if isinstance(known, LKJ) else known.quantile(np.array(0.5))
    points = np.array([*known.support, median])
    with np.errstate(divide="ignore", over="ignore"):
        low, high, middle = map(float, link.scale(points) if chosen.of_chance else points)
    return low, high, middle
