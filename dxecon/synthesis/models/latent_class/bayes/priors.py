"""The priors of a latent class model, in the order of its parameters."""

from collections.abc import Sequence

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.graph.distributions.recipes import Distribution
from dxecon.graph.streams import Array
from dxecon.synthesis.engines.links import LINKS, Link
from dxecon.synthesis.engines.priors.choice import Chosen, Priors, choose_priors
from dxecon.synthesis.engines.priors.defaults import (
    CONTRAST_PRIOR,
    PAPER_MEAN,
    PAPER_SD,
    UNIFORM_CHANCE,
    UNIFORM_CORRELATION,
)
from dxecon.synthesis.engines.priors.reading import as_prior
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import MOST_CORRELATED
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, structure_of
from dxecon.synthesis.models.network.structure import NetworkStructure

_RANKS = (np.arange(200) + 0.5) / 200


def shared_names(design: Design) -> list[str]:
    """The prior of each free parameter of the design."""
    means = [f"{design.keys[at][0]}.mean_{design.keys[at][1]}" for at in design.free_accuracies]
    return means + [design.name(at) for at in design.free_strengths]


def prevalence_names(studies: Sequence[str], options: LatentClassOptions) -> list[str]:
    """The prior of each study's prevalence, or those of their mean and SD."""
    if options.prevalences == "pooled":
        return ["mean_prevalence", "sd_prevalence"]
    return [f"{study}.prevalence" for study in studies] if len(studies) > 1 else ["prevalence"]


def spread_names(design: Design, structure: NetworkStructure | None) -> list[str]:
    """The SDs and correlations between studies. A side that is fixed has none of its own."""
    if structure is None:
        return []
    idle = {
        name
        for test, (*sds, correlation) in zip(design.estimated, structure.slots, strict=False)
        for sd, value in zip(sds, design.fixed_accuracy[test], strict=True)
        if not np.isnan(value) and structure.shape != "exchangeable"
        for name in (sd, correlation)
    }
    return [name for name in structure.spreads if name not in idle]


def combinations(design: Design, structure: NetworkStructure | None) -> dict[str, Array]:
    """Model 5's mean level and its contrasts, as weights on the design's free parameters."""
    if structure is None or structure.kind != "contrast":
        return {}
    unit, found = dict(zip(design.free, np.eye(len(design.free)), strict=True)), {}
    baseline = design.estimated[structure.baseline]
    for state, side in enumerate(SIDES):
        own = [at for at in design.free_accuracies if at % 2 == state]
        found[f"mean_{side}"] = np.mean([unit[at] for at in own], axis=0)
        for at in own:
            if at // 2 != baseline:
                name = f"{design.tests[at // 2]}.contrast_{side}"
                found[name] = unit[at] - unit[2 * baseline + state]
    return found


def priors_of(design: Design, studies: Sequence[str], options: LatentClassOptions) -> Priors:
    """Each parameter's prior, with the user's in place of the defaults."""
    _refuse_numbers(options)
    structure = structure_of(design, len(studies), options)
    shared, count = shared_names(design), len(design.free_accuracies)
    combined = combinations(design, structure)
    mean = PAPER_MEAN if options.paper_priors else UNIFORM_CHANCE
    strength = f"uniform(0, {MOST_CORRELATED if design.dependence.group else 1})"
    defaults: dict[str, str | None] = {
        name: CONTRAST_PRIOR if "." in name else mean for name in combined
    }
    defaults |= dict.fromkeys(shared[:count], None if combined else mean)
    defaults |= dict.fromkeys(shared[count:], strength)
    for name in spread_names(design, structure):
        defaults[name] = PAPER_SD if structure and name in structure.sds else UNIFORM_CORRELATION
    for name in prevalence_names(studies, options):
        defaults[name] = {"mean_prevalence": mean, "sd_prevalence": PAPER_SD}.get(
            name, UNIFORM_CHANCE
        )
    priors = choose_priors(options.priors, defaults)
    for name in shared[count:]:
        low = as_prior(priors[name].text).support[0]
        if design.dependence.group and not 0 <= low < MOST_CORRELATED:
            raise InputError(
                f"The prior for {name}: {priors[name].text!r} starts at {low:g}, but a random "
                f"effect's correlation lies from 0 to {MOST_CORRELATED}. Try {strength}."
            )
    return priors


def _refuse_numbers(options: LatentClassOptions) -> None:
    for name, text in options.priors.items():
        if text.strip().replace(".", "", 1).isdecimal():
            raise InputError(
                f"The prior for {name} is the number {text}. To fix a test's accuracy or its "
                f'dependence, write --fix "{name}={text}"; a prior is written like beta(45, 5).'
            )


def describe_priors(priors: Priors, names: Sequence[str]) -> str:
    """These priors as a list for a sentence, with the defaults marked."""
    some = Priors({name: prior for name, prior in priors.items() if name in names}, priors.given)
    rows = some.table(brief=True).itertuples(index=False)
    return listed(
        (f"{name} {text}{' (default)' if own else ''}" for name, text, own in rows), most=30
    )


def quantiles(chosen: Chosen, link: Link | None, ranks: Array) -> Array:
    """On the scale of the chance. `link` is None for a parameter that is not a mean."""
    prior = as_prior(chosen.text)
    assert isinstance(prior, Distribution)
    values = prior.quantile(ranks)
    with np.errstate(all="ignore"):
        return values if link is None or chosen.of_chance else link.chance(values)


def beta_approximations(
    design: Design, studies: Sequence[str], options: LatentClassOptions, priors: Priors
) -> tuple[Array, Array]:
    """A range, and a beta distribution on it, like each prior of the common form's parameters."""
    links: list[Link | None] = [LINKS[options.link]] * len(design.free_accuracies)
    links += [None] * (len(design.free_strengths) + len(studies))
    chosen = [
        priors.get(name, Chosen(UNIFORM_CHANCE, of_chance=True)) for name in shared_names(design)
    ]
    if options.prevalences == "pooled":
        chosen += [Chosen(UNIFORM_CHANCE)] * len(studies)
    else:
        chosen += [priors[name] for name in prevalence_names(studies, options)]
    ranges, shapes = [], []
    for one, link in zip(chosen, links, strict=True):
        low, high = quantiles(one, link, np.array([0.0, 1.0]))
        shares = (quantiles(one, link, _RANKS) - low) / (high - low)
        mean = np.clip(shares.mean(), 1e-6, 1 - 1e-6)
        people = mean * (1 - mean) / max(shares.var(), 1e-12) - 1
        ranges.append((low, high))
        shapes.append(np.maximum([mean * people, (1 - mean) * people], 0.5))
    limits = np.array(ranges)
    if design.dependence.group:
        strengths = slice(len(design.free_accuracies), len(design.free))
        limits[strengths] = np.minimum(limits[strengths], MOST_CORRELATED)
    return limits, np.array(shapes)
