"""From checked data and options to what the PyMC model takes, and from its draws to quantities."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.streams import Array
from dxecon.special import expit, logit
from dxecon.synthesis.engines.links import LINKS, Link
from dxecon.synthesis.engines.priors.choice import Chosen, Priors
from dxecon.synthesis.engines.priors.pymc_terms import limits
from dxecon.synthesis.engines.samplers.compiling import Arrays
from dxecon.synthesis.engines.samplers.diagnostics import CHAINS
from dxecon.synthesis.engines.samplers.long_paths import fits_in_memory, long_paths
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.engines.samplers.sampling import Draws, Posterior, Sampler, sample
from dxecon.synthesis.estimates import Quantities, by_column, thinned
from dxecon.synthesis.models.latent_class import checks, quantities
from dxecon.synthesis.models.latent_class.bayes import modes, priors
from dxecon.synthesis.models.latent_class.bayes.model import (
    FAR,
    GraphSettings,
    latent_class_model,
    unconstrained_start,
)
from dxecon.synthesis.models.latent_class.common_form import CommonForm
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import Lookup, mixed
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, structure_of
from dxecon.synthesis.models.network.structure import NetworkStructure, deviations

logger = logging.getLogger(__name__)

FEW_CELLS = 1024  # up to here empty cells are kept, so that tables of one shape share a graph
SHORT = Effort(acceptances=(0.85, 0.98))
# Where studies differ, errors pass slowly from one test to another, and more so if tests are few.
MEDIUM = Effort(acceptances=(0.85, 0.98), shortest=20_000)
LONG = Effort(acceptances=(0.93, 0.98), shortest=24_000)
JITTER = 0.5
BEND = 2.0  # on the link's scale: beyond it the sampler moves a mean in proportion to its size
ADVICE = (
    "Try informative priors for one test, narrower priors on any SDs, or a simpler model with "
    "fewer terms of dependence."
)


@dataclass(frozen=True, eq=False)
class BayesianProblem:
    """The model's `vector` has the design's free parameters, then any SDs and correlations."""

    data: LatentClassData
    design: Design
    options: LatentClassOptions

    @cached_property
    def priors(self) -> Priors:
        """Each parameter's prior, the user's or the default."""
        return priors.priors_of(self.design, self.data.names, self.options)

    @cached_property
    def structure(self) -> NetworkStructure | None:
        """How accuracy varies between studies, or None in the common form."""
        return structure_of(self.design, len(self.data), self.options)

    @property
    def link(self) -> Link:
        """The scale of the means."""
        return LINKS[self.options.link]

    @cached_property
    def names(self) -> list[str]:
        """Of the vector's entries, as their priors have them."""
        return priors.shared_names(self.design) + priors.spread_names(self.design, self.structure)

    @cached_property
    def targets(self) -> dict[str, Array]:
        """What each prior is of, as weights on the vector."""
        size = len(self.names)
        weights = dict(zip(self.names, np.eye(size), strict=True))
        for name, row in priors.combinations(self.design, self.structure).items():
            weights[name] = np.pad(row, (0, size - len(row)))
        return {name: row for name, row in weights.items() if name in self.priors}

    @cached_property
    def shape(self) -> GraphSettings:
        """The settings of `latent_class_model`, with tests numbered in place of their names."""
        options, pooled = self.options, self.options.prevalences == "pooled"
        design = replace(self.design, tests=tuple(map(str, range(len(self.design.tests)))))
        structure = self.structure and replace(
            self.structure, tests=tuple(map(str, design.estimated))
        )
        own = [self.priors[name] for name in priors.prevalence_names(self.data.names, options)]
        return GraphSettings(
            design,
            structure,
            tuple(priors.spread_names(design, structure)),
            options.link,
            tuple(self.priors[name] for name in self.targets),
            tuple(tuple(row.tolist()) for row in self.targets.values()),
            tuple(one if pooled else Chosen(one.text, of_chance=True) for one in own),
            pooled,
        )

    @cached_property
    def survey(self) -> modes.Survey:
        """The chains' starts, and the test that fixes the labels."""
        guides = priors.beta_approximations(self.design, self.data.names, self.options, self.priors)
        return modes.survey(CommonForm(self.design, self.data.cells.observed, *guides))

    def limits(self) -> Array:
        """Each entry's limits and bend, and rows that mark the two that fix the labels."""
        design, link, anchor = self.design, self.link, self.survey.anchor
        ends = [
            limits(self.priors[name], link)[:2] if name in self.priors else (-FAR, FAR)
            for name in self.names
        ]
        low, high = np.clip(ends, -FAR, FAR).T
        for place, at in enumerate(design.free):
            if at in design.free_strengths:
                high[place] = min(high[place], design.bounds(at)[1])
            elif self.options.paper_priors and at % 2:
                low[place] = max(low[place], link.scale(0.5))
        marks = np.zeros((2, len(low)))
        if anchor is not None:
            places = design.places[2 * anchor : 2 * anchor + 2]
            is_free = places < len(design.free)
            most = design.fixed_accuracy[anchor].copy()
            with np.errstate(all="ignore"):
                most[is_free] = link.chance(high[places[is_free]])
                floors = link.scale(1 - most[::-1])
            low[places[is_free]] = np.maximum(low[places[is_free]], floors[is_free])
            if is_free.all():
                marks[[0, 1], places] = 1
        for name in np.compress(low >= high, self.names):
            raise InputError(
                f"The prior for {name} allows no value that keeps the classes' labels: the test "
                "must be better than chance and, under the paper's priors, have a specificity "
                "over 0.5. Widen it."
            )
        bend = np.where(np.arange(len(low)) < len(design.free_accuracies), BEND, FAR)
        return np.vstack([low, high, bend, marks])

    def inputs(self) -> tuple[Arrays, Arrays]:
        """The model's data, and each chain's start."""
        cells, ends, values = self.data.cells, self.limits(), self.survey.starts
        cells = cells if len(cells.count) <= FEW_CELLS else cells.observed
        count, free = len(self.design.free_accuracies), len(self.design.free)
        chances, x = np.clip(values, 0.01, 0.99), np.full((CHAINS, len(self.names)), 0.4)
        x[:, :count], x[:, count:free] = self.link.scale(chances[:, :count]), values[:, count:free]
        table = np.column_stack([cells.study, cells.count, cells.results])
        data, start = {"limits": ends, "cells": table}, unconstrained_start(x, *ends[:3])
        return data, {"start": start, "start_odds": logit(chances[:, free:])}

    def sampler(self, effort: Effort) -> Nuts:
        """NUTS for this model and these data, with each chain started at a mode."""
        data, starts = self.inputs()
        return Nuts(
            latent_class_model,
            data,
            settings=(self.shape,),
            starts=starts,
            jitter=JITTER,
            effort=effort,
        )

    def sample(self, rng: np.random.Generator, effort: Effort) -> Posterior:
        """Draws, judged on what is `reported` and on whether the chains found one mode."""
        nuts = self.sampler(effort)
        if self.suits_long_paths and fits_in_memory(nuts.program, self.options.draws):
            sampler = long_paths(nuts.program, leading=len(self.names), jitter=JITTER)
            if not (posterior := self._sample_by(sampler, rng)).faults:
                return posterior
            logger.info("Trying NUTS, as %s", "; ".join(posterior.faults))
        return self._sample_by(nuts, rng)

    @property
    def suits_long_paths(self) -> bool:
        """Model 4, if it has one mode: a warm-up that chains share could lose another."""
        is_model_4 = self.structure is not None and self.structure.kind == "separate"
        return is_model_4 and self.options.sampler == "auto" and not self.survey.has_rivals

    def _sample_by(self, sampler: Sampler, rng: np.random.Generator) -> Posterior:
        watched = [self.design.name(at) for at in self.design.free_accuracies]
        return sample(
            sampler,
            draws=self.options.draws,
            rng=rng,
            report=lambda kept: by_column(self.reported(kept)),
            check=lambda table: modes.split_chains(table, watched, sampler.chains),
            advice=ADVICE,
        )

    def chances(self, scaled: Array) -> Array:
        """Accuracy from its link's scale, as (..., test, state), with any fixed values put in."""
        fixed = self.design.fixed_accuracy
        return np.where(np.isnan(fixed), self.link.chance(scaled), fixed)

    def scaled(self, kept: Draws) -> Array:
        """The design's table as (draw, row, state), with accuracy on its link's scale."""
        free = kept["vector"][:, : len(self.design.free)]
        whole = np.hstack([free, np.tile(self.design.constants, (len(free), 1))])
        return whole[:, self.design.places.reshape(-1, 2)]

    def table(self, kept: Draws) -> Array:
        """As (row, state, draw)."""
        table, tests = self.scaled(kept), len(self.design.tests)
        table[:, :tests] = self.chances(table[:, :tests])
        return table.transpose(1, 2, 0)

    def entries(self, kept: Draws) -> pd.DataFrame:
        """The draws of the vector, by name."""
        return pd.DataFrame(kept["vector"], columns=self.names)

    def reported(self, kept: Draws) -> Quantities:
        """The draws of each quantity in a fit's table."""
        found = quantities.of_table(self.design, self.table(kept))
        for name, values in self.entries(kept).iloc[:, len(self.design.free) :].items():
            test, _, own = str(name).rpartition(".")
            found[test, own] = values.to_numpy()
        if self.shape.pooled:
            found["", "prevalence"] = expit(kept["mean_prevalence"])
            found["", "sd_prevalence"] = kept["sd_prevalence"]
        elif not self.structure:
            found |= quantities.of_prevalence(self.data.names, expit(kept["odds"]).T)
        return quantities.in_order(self.design, found)

    def in_studies(self, kept: Draws, z: Array) -> Array:
        """Accuracy as (draw, study, test, state), from effects as (draw, study, 2, slot)."""
        design, structure = self.design, self.structure
        scaled = self.scaled(kept)[:, None, : len(design.tests)]
        if structure is None:
            return self.chances(scaled).repeat(z.shape[1], axis=1)
        a, b, c = (one[:, None] for one in structure.factors(self.entries(kept)))
        z = np.pad(z, [(0, 0)] * 3 + [(0, a.shape[-1] - z.shape[-1])])  # Model 4 has no level
        shifts = np.stack(deviations((a, b, c), np.moveaxis(z, 2, 0), structure.centring), axis=-1)
        slots = np.searchsorted(design.estimated, design.owners) % len(design.estimated)
        return self.chances(scaled + shifts[:, :, slots])

    def check(self, kept: Draws, rng: np.random.Generator) -> checks.Checks:
        """Posterior predictive checks of the counts of each pattern."""
        cells, tests = self.data.cells, len(self.design.tests)
        size = checks.replicates_for(cells)
        kept = {name: thinned(values, size) for name, values in kept.items()}
        table, odds = self.table(kept), kept["odds"].T
        right = self.in_studies(kept, kept.get("effects", kept["odds"]))
        right = right.reshape(len(right), -1, 2).transpose(1, 2, 0)
        states = quantities.in_states(self.design, cells.study, cells.results, right, table[tests:])
        lookup = Lookup.of(cells.study, cells.results, self.design.dependence)
        return checks.check(self.data, mixed(states, expit(odds), expit(-odds), lookup), rng)
