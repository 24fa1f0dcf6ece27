"""Draws from the posterior: of the parameters, and of one study's effects given those."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.priors.reading import Prior
from dxecon.synthesis.engines.samplers.conditional import independent_chains
from dxecon.synthesis.engines.samplers.hamiltonian import Hamiltonian
from dxecon.synthesis.engines.samplers.sampling import Posterior, sample
from dxecon.synthesis.models.cutoffs.bayes.effects import Effects
from dxecon.synthesis.models.cutoffs.bayes.posterior import LogPosterior
from dxecon.synthesis.models.cutoffs.bayes.priors import for_sparse_data
from dxecon.synthesis.models.cutoffs.guide import rough_fit
from dxecon.synthesis.models.cutoffs.structures import CutoffModel

ACCEPTANCES = (0.83, 0.94)  # aimed at, in each attempt
SPARSE_ACCEPTANCES = (0.95, 0.98)  # few studies give long tails, in which a long step sticks
ADVICE = "Try a simpler `structure`, or narrower priors for `sd` and `mean_log_scale`."
BLOCK = 4_000


def sample_posterior(
    model: CutoffModel, priors: Mapping[str, Prior], draws: int, rng: np.random.Generator
) -> Posterior:
    """At least `draws` draws of the parameters, each of which has its prior in `priors`."""
    density = LogPosterior(model, priors, rough_fit(model.data))
    sampler = Hamiltonian(
        density,
        density.start,
        lambda z: model.named(density.parameters(z)[0]),
        SPARSE_ACCEPTANCES if for_sparse_data(model) else ACCEPTANCES,
    )
    return sample(sampler, draws=draws, rng=rng, advice=ADVICE)


def draw_study_effects(
    model: CutoffModel, study: int, draws: pd.DataFrame, rng: np.random.Generator
) -> Array:
    """(effect, row): for each row of parameters, a draw of the effects given the study's counts."""
    guide, own = rough_fit(model.data).of_study(study), model.of_study(study)

    def given(rows: pd.DataFrame) -> Array:
        at = model.parameters({name: rows[name].to_numpy() for name in model.names})
        at = at.rescaled(-model.data.log_centre)
        effects, shape = partial(Effects, own, guide, at), (4, 1, len(rows))
        z = independent_chains(lambda z: effects(z).log_density(), shape, rng, steps=24, freedom=8)
        return replace(at, means=effects(z).values[:, 0]).rescaled(model.data.log_centre).means

    return np.hstack([given(draws[at : at + BLOCK]) for at in range(0, len(draws), BLOCK)])
