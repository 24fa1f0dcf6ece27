"""The likelihood and the sampler's density, against plain second calculations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.special import expit, logsumexp

from dxecon.synthesis.data.studies import read_studies
from dxecon.synthesis.engines.samplers.hamiltonian import Hamiltonian
from dxecon.synthesis.models.cutoffs.bayes import priors
from dxecon.synthesis.models.cutoffs.bayes.effects import Effects
from dxecon.synthesis.models.cutoffs.bayes.posterior import LogPosterior
from dxecon.synthesis.models.cutoffs.bayes.sampling import draw_study_effects
from dxecon.synthesis.models.cutoffs.guide import rough_fit
from dxecon.synthesis.models.cutoffs.likelihood import ConditionalLikelihood, box_cox_slope
from dxecon.synthesis.models.cutoffs.one_test import CutoffOptions, model_of
from dxecon.synthesis.models.cutoffs.structures import MEANS, SDS, STRUCTURES

# Made up: rows out of order, an empty interval, a zero cell and a single cut-off.
TABLE = pd.DataFrame(
    [
        ("A", 20, 33, 20, 17, 80),
        ("A", 10, 40, 30, 10, 70),
        ("A", 40, 33, 4, 17, 96),
        ("B", 25, 12, 9, 8, 51),
        ("C", 5, 30, 61, 0, 19),
        ("C", 50, 9, 0, 21, 80),
    ],
    columns=["study", "cutoff", "tp", "fp", "fn", "tn"],
)


def model_for(**options):
    return model_of(read_studies(TABLE, several_cutoffs=True), CutoffOptions(**options))


def chain_of_binomials(study, effects, power=0):
    """The likelihood as Jones et al. write it, with `effects` in the marker's own units."""
    rows, total = TABLE[TABLE["study"] == study].sort_values("cutoff"), 0
    for group, (positive, negative) in enumerate((("fp", "tn"), ("tp", "fn"))):
        people, share = rows[[positive, negative]].iloc[0].sum(), 1
        for cutoff, count in zip(rows["cutoff"], rows[positive], strict=True):
            marker = (cutoff**power - 1) / power if power else np.log(cutoff)
            p = expit((effects[group] - marker) / np.exp(effects[group + 2]))
            total = total + stats.binom.logpmf(count, people, p / share)
            people, share = count, p
    return total


def correlations_of(named):
    """The matrix that the methods page gives for each structure."""
    if "correlation_location_log_scale" in named:
        r, s = named["correlation_locations"], named["correlation_location_log_scale"]
        upper = [r, s, r * s, r * s, s, r * s * s]
    else:
        upper = [named.get(name, 0) for name in STRUCTURES["full"].correlations]
    matrix = np.zeros((4, 4))
    matrix[np.triu_indices(4, 1)] = upper
    return matrix + matrix.T + np.eye(4)


def test_the_multinomial_is_the_chain_of_binomials():
    data = model_for().data
    effects = np.random.default_rng(0).normal([2.5, 3.5, -0.6, -0.4], 0.3, (3, 4)).T
    centred = effects - np.array([[1], [1], [0], [0]]) * data.log_centre
    ours = (
        ConditionalLikelihood(data, centred[..., None], None).value().sum()
        + data.log_coefficients()
    )
    assert ours == approx(sum(map(chain_of_binomials, "ABC", effects.T)), rel=1e-12)


def test_logits_far_past_ten_are_not_clipped():
    data = model_for().data.of_study(1)  # 9 of 60 healthy and 12 of 20 diseased above 25
    effects = np.array([30, -40, 0, 0]) + np.array([1, 1, 0, 0]) * data.log_cutoff[0]
    assert ConditionalLikelihood(data, effects[:, None, None], None).value() == approx(
        -51 * 30 - 12 * 40
    )


@pytest.mark.parametrize(
    ("structure", "scale", "given"),
    [
        ("full", "box-cox", {"correlation": "lkj(2)", "sd": "uniform(0, 5)"}),
        ("restricted", "log", {"mean_location": "uniform(1, 4)"}),
        ("independent", "log", {}),
    ],
)
def test_the_sampler_has_the_density_of_the_model(structure, scale, given):
    """In its own coordinates it must be prior times likelihood times the map's Jacobian."""
    model = model_for(structure=structure, scale=scale)
    chosen, _ = priors.priors_of(model, given)
    target = LogPosterior(model, chosen, rough_fit(model.data))

    def natural(position):
        at = target.parameters(position[: target.size])[0]
        z = position[target.size :].reshape(4, 3, -1)
        effects = Effects(model, target.guide, at.rescaled(-model.data.log_centre), z).values
        power, centre = 0 if at.power is None else at.power, np.exp(model.data.log_centre)
        effects[:2] *= centre**power
        effects[:2] += np.log(centre) if at.power is None else (centre**power - 1) / power
        effects[2:] += power * np.log(centre)
        return np.vstack([*model.named(at).values(), effects.reshape(12, -1)])

    def plain_density(position):
        steps = 1e-6 * np.eye(len(position))
        jacobian = (natural(position + steps) - natural(position - steps)) / 2e-6
        values = natural(position)[:, 0]
        named, effects = dict(zip(model.names, values, strict=False)), values[-12:].reshape(4, 3)
        sds, matrix = np.array([named[name] for name in SDS]), correlations_of(named)
        between = stats.multivariate_normal([named[m] for m in MEANS], matrix * np.outer(sds, sds))
        joint = STRUCTURES["full"].correlations if structure == "full" else ()
        return (
            np.linalg.slogdet(jacobian)[1]
            + sum(chosen[name].logpdf(named[name]) for name in named if name not in joint)
            + bool(joint) * np.log(np.linalg.det(matrix))  # lkj(2)
            + between.logpdf(effects.T).sum()
            + sum(
                chain_of_binomials(s, e, named.get("power", 0))
                for s, e in zip("ABC", effects.T, strict=True)
            )
        )

    positions = target.start(4, np.random.default_rng(1))[0]
    gaps = target(positions, True)[0] - [plain_density(one[:, None]) for one in positions.T]
    assert np.ptp(gaps) < 1e-5


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_gradient_is_that_of_the_density(structure):
    model = model_for(structure=structure, scale="box-cox")
    model = replace(model, design=np.array([[-1.0], [0.5], [2]]), covariates=("age",))
    target = LogPosterior(model, priors.priors_of(model, {})[0], rough_fit(model.data))
    position = target.start(1, np.random.default_rng(2))[0]
    steps = 1e-5 * np.eye(len(position))
    slopes = (target(position + steps, True)[0] - target(position - steps, True)[0]) / 2e-5
    assert target(position, True)[1][:, 0] == approx(slopes, rel=1e-3, abs=1e-3)


def test_the_chains_sample_a_skewed_distribution():
    """The logarithm of a gamma(3) variable, in each of three coordinates."""
    rng = np.random.default_rng(3)
    sampler = Hamiltonian(
        lambda x, _: ((3 * x - np.exp(x)).sum(axis=0), 3 - np.exp(x)),
        lambda chains, rng: (rng.standard_normal((3, chains)), np.ones(2)),
        lambda x: {"x": x.T},
        acceptances=[0.8],
    )
    shares = stats.gamma(3).cdf(np.exp(sampler.run(20_000, rng).draws["x"].T))
    # 40,000 draws, of which a third or more are effective: errors of 0.0014 and 0.004.
    assert [(shares < 0.025).mean(), (shares > 0.975).mean()] == approx([0.025] * 2, abs=0.005)
    assert (shares < 0.5).mean() == approx(0.5, abs=0.015)


@pytest.mark.parametrize("study", [0, 1])
def test_a_study_is_shrunk_as_weighted_draws_from_the_prior_are(study):
    model, rng = model_for(structure="restricted"), np.random.default_rng(4)
    values = [2.4, 3.4, -0.6, -0.3, 0.3, 0.4, 0.25, 0.3, 0.6, -0.4]
    named = dict(zip(model.names, values, strict=True))
    sample = pd.DataFrame(named, index=range(3000))
    drawn = draw_study_effects(model, study, sample, rng)
    covariance = correlations_of(named) * np.outer(values[4:8], values[4:8])
    prior = rng.multivariate_normal(values[:4], covariance, 150_000).T
    logs = chain_of_binomials("AB"[study], prior)
    weights = np.exp(logs - logsumexp(logs))
    sds = np.sqrt(np.cov(prior, aweights=weights).diagonal())
    error = np.sqrt(1 / 3000 + weights @ weights)
    assert (abs(drawn.mean(axis=1) - prior @ weights) < 4 * error * sds).all()
    assert drawn.std(axis=1) == approx(sds, rel=4 * error)


@pytest.mark.parametrize("power", [-0.7, -4e-5, 0, 4e-5, 0.7])
def test_the_slope_of_box_cox_in_its_power(power):
    """(c^p - 1) / p is the integral of exp(p t) up to log c, so its slope is that of t exp(p t)."""
    expected, _ = integrate.quad(lambda t: t * np.exp(power * t), 0, 2)
    assert box_cox_slope(np.array(2.0), np.array(power)) == approx(expected, rel=1e-8)
