"""From what a paper reports (a mean and its error, or a 95% interval) to natural parameters."""

from collections.abc import Callable, Mapping

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.graph.distributions.families import FAMILIES, NORMAL_POINTS, NORMAL_WEIGHTS
from dxecon.graph.streams import Array, Z
from dxecon.special import expit, logit

Parameters = tuple[Array, ...]
LIMITS = np.array([0.025, 0.975])

# The scale on which each family with two parameters is symmetric, or nearly so.
_SCALES: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "beta": (logit, expit),
    "logitnormal": (logit, expit),
    "gamma": (np.log, np.exp),
    "lognormal": (np.log, np.exp),
}


def spellings(family: str) -> list[tuple[str, ...]]:
    """The sets of keywords that define a member of this family."""
    natural = FAMILIES[family].parameters
    if len(natural) == 1:
        return [natural]
    interval = ("lower", "upper")
    other = [("shape", "scale")] if family == "gamma" else []
    return [natural, *other, ("mean", "se"), interval, ("median", *interval), ("mean", *interval)]


def limits_of(family: str, *parameters: float | Array) -> Array:
    """The 95% limits of a member, without scipy where they have a closed form."""
    if family not in ("normal", "lognormal"):
        return FAMILIES[family].quantile(LIMITS, *parameters)
    mean, sd = parameters
    limits = mean + sd * np.array([-Z, Z])
    return np.exp(limits) if family == "lognormal" else limits


def natural_parameters(family: str, given: Mapping[str, Array]) -> Parameters:
    natural = FAMILIES[family].parameters
    if set(given) == set(natural):
        return tuple(given[name] for name in natural)
    if "shape" in given:
        return given["shape"], 1 / given["scale"]
    _check_range(family, given)
    if "se" in given:
        return _from_moments(family, given["mean"], given["se"])
    if family in ("uniform", "triangular"):
        return _from_ends(family, given)
    return _from_interval(family, given)


def _check_range(family: str, given: Mapping[str, Array]) -> None:
    if "se" in given:
        if not np.all(given["se"] > 0):
            raise InputError("se must be above 0. For a known value, write the number alone")
    elif not np.all(given["lower"] < given["upper"]):
        raise InputError("lower must be below upper")
    else:
        for centre in {"mean", "median"} & set(given):
            if not np.all((given["lower"] < given[centre]) & (given[centre] < given["upper"])):
                raise InputError(f"the {centre} must lie between lower and upper")
    if family in _SCALES:
        low, high = FAMILIES[family].support(1, 1)
        names = [name for name in given if name != "se"]
        if not all(np.all((given[name] > low) & (given[name] < high)) for name in names):
            within = "between 0 and 1" if high == 1 else "above 0"
            raise InputError(f"{listed(names)} must lie {within} in a {family} distribution")
        if high == 1 and "se" in given:
            most = np.sqrt(given["mean"] * (1 - given["mean"]))
            if not np.all(given["se"] < most):
                raise InputError(f"with this mean, se must be below {most.min():.4g}")


def _from_moments(family: str, mean: Array, se: Array) -> Parameters:
    if formulas := FAMILIES[family].from_moments:
        return tuple(each.evaluate({"mean": mean, "se": se}.__getitem__) for each in formulas)

    def misfit(x: Array) -> Array:  # a logit-normal's moments have no closed form
        values = expit(x[0] + np.exp(x[1]) * NORMAL_POINTS)
        centre = NORMAL_WEIGHTS @ values
        variance = NORMAL_WEIGHTS @ (values - centre) ** 2
        return np.hstack([logit(centre) - logit(mean), np.log(variance / se**2)])

    x = _solve(misfit, [logit(mean), np.log(se / (mean - mean**2))])
    return x[:1], np.exp(x[1:])


def _from_ends(family: str, given: Mapping[str, Array]) -> Parameters:
    """A family that has ends takes `lower` and `upper` as those, so never runs past them."""
    low, high = given["lower"], given["upper"]
    mode = middle = (low + high) / 2
    slack = 1e-9 * (high - low)
    if family == "uniform":
        centre = given.get("mean", given.get("median", middle))
        if not np.all(np.abs(centre - middle) <= slack):
            raise InputError(
                "its centre is halfway between lower and upper. Leave the centre out, or use "
                "triangular(low, mode, high)"
            )
        return low, high
    if "mean" in given:
        mode = 3 * given["mean"] - low - high
    if "median" in given:  # half of the triangle's area lies between it and the further end
        end = np.where(given["median"] < middle, high, low)
        mode = end + np.sign(middle - end) * 2 * (end - given["median"]) ** 2 / (high - low)
    if not np.all((low - slack <= mode) & (mode <= high + slack)):
        raise InputError(
            "no triangle from lower to upper has this centre. If it is the most likely value, "
            "write triangular(low, mode, high)"
        )
    return low, np.clip(mode, low, high), high


def _from_interval(family: str, given: Mapping[str, Array]) -> Parameters:
    """The member with this centre whose 95% interval has this width, on the family's scale.

    Without a median or mean, the interval's own middle is the centre, so both limits are met.
    """
    scale, unscale = _SCALES.get(family, (np.positive, np.positive))
    lower, upper = scale(given["lower"]), scale(given["upper"])
    centre = next((name for name in ("median", "mean") if name in given), None)
    middle = scale(given[centre]) if centre else (lower + upper) / 2
    members = FAMILIES[family]
    sd = (upper - lower) / (2 * Z)
    if family not in _SCALES:
        unit = np.diff(limits_of(family, *_from_moments(family, np.zeros(1), np.ones(1))))
        return _from_moments(family, middle, (upper - lower) / unit)
    if family.endswith("normal") and centre != "mean":
        return middle, sd

    def member(x: Array) -> Parameters:
        location, precision = x[:1], np.exp(-2 * x[1:])
        if family == "beta":
            return precision / expit(-location), precision / expit(location)
        if family == "gamma":
            return precision, precision / unscale(location)
        return location, np.exp(x[1:])

    def misfit(x: Array) -> Array:
        low, median, high = scale(members.quantile(np.array([0.025, 0.5, 0.975]), *member(x)))
        centres = {"median": median, "mean": scale(members.mean(*member(x)))}
        found = centres[centre] if centre else (low + high) / 2
        return np.hstack([(found - middle) / sd, np.log((high - low) / (upper - lower))])

    return member(_solve(misfit, [middle, np.log(sd)]))


def _solve(misfit: Callable[[Array], Array], start: list[Array]) -> Array:
    from scipy.optimize import least_squares

    if any(part.shape != (1,) for part in start):
        raise InputError(
            "written this way, its arguments cannot be uncertain themselves, or change from one "
            "cycle or row to the next"
        )
    try:
        found = least_squares(misfit, np.hstack(start), xtol=1e-14, ftol=1e-14, gtol=1e-14)
    except ValueError:
        found = None
    if found is None or np.abs(found.fun).max() > 1e-7:
        raise InputError("no member of the family fits these figures. Try another family")
    return found.x
