"""A distribution from figures in columns, of which a sheet often has more than are needed."""

from collections.abc import Mapping
from math import isclose

from dxecon.errors import InputError, listed
from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.distributions.from_summaries import spellings
from dxecon.graph.distributions.recipes import Distribution, parse_distribution

SUMMARIES = ("mean", "se", "median", "lower", "upper")
FIGURES = tuple(
    dict.fromkeys([*SUMMARIES, *(key for f in FAMILIES for form in spellings(f) for key in form)])
)
ROUNDING = 0.01  # how far a spare figure may be from what the others give, as a share of it
_LIMITS = {"lower": 0.025, "upper": 0.975}


def as_distribution(family: str, figures: Mapping[str, object]) -> str:
    """The text of the distribution. Figures that it does not need must agree with it."""
    figures, forms = dict(figures), spellings(family)
    if "value" in figures and figures.keys().isdisjoint(["mean", "median", "mode"]):
        if family in ("lognormal", "logitnormal") and figures.keys() == {"value", *_LIMITS}:
            raise InputError(
                f"beside limits, the value of a {family} could be its mean or its median. Put it "
                "under `median`, as for a published ratio, or under `mean`."
            )
        if family != "triangular" or "se" in figures:
            figures["mean"] = figures.pop("value")
    if not (complete := [form for form in forms if figures.keys() >= set(form)]):
        choices = "; or ".join(listed(form) for form in forms)
        raise InputError(
            f"these do not define a {family} distribution. Fill in the columns {choices}."
        )
    form = max(complete, key=lambda form: ("se" in form, "lower" not in form, len(form)))
    text = f"{family}({', '.join(f'{key}={figures[key]}' for key in form)})"
    for key in (key for key in figures if key not in form):
        are_numbers = all(isinstance(figures[each], float) for each in (key, *form))
        if not (are_numbers and _agrees(parse_distribution(text), key, figures[key])):  # type: ignore[arg-type]
            raise InputError(
                f"the {listed(form)} give {text}, but `{key}` is {figures[key]}, which does not "
                "follow from them. Clear the cells that are not to be used."
            )
    return text


def _agrees(distribution: Distribution, key: str, figure: float) -> bool:
    if key in _LIMITS:
        lower, upper = distribution.quantile(list(_LIMITS.values()))
        return bool(abs(figure - (lower if key == "lower" else upper)) <= 0.05 * (upper - lower))
    mean, median = float(distribution.mean()), float(distribution.quantile(0.5))
    implied = {name: [float(number)] for name, number in distribution.parameters.items()}
    implied |= {"mean": [mean], "median": [median], "value": [mean, median]}
    return any(isclose(figure, own, rel_tol=ROUNDING) for own in implied.get(key, ()))
