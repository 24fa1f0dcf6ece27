"""The loop that every sampler runs in, and the samplers on a density that belongs to no model."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from dxecon.synthesis.engines.samplers.hamiltonian import Hamiltonian
from dxecon.synthesis.engines.samplers.metropolis import (
    Density,
    IndependenceMetropolis,
    _metropolis,
    _rejection_sample,
)
from dxecon.synthesis.engines.samplers.sampling import Run, sample


class Scripted:
    """Independent draws, with so many divergences in each run in turn."""

    name, chains, divergence_limits = "scripted", 4, (0.001, 0.01)

    def __init__(self, *divergences):
        self.left = list(divergences)

    def run(self, draws, rng):
        return Run({"x": rng.normal(size=(8_000, 2))}, self.left.pop(0))

    def revise(self, failed):
        assert failed.diverged
        return bool(self.left)


def drawn(sampler, draws=8_000, **options):
    return sample(sampler, draws=draws, rng=np.random.default_rng(1), **options)


def test_the_first_run_that_passes_is_kept():
    sampler = Scripted(81, 80, 0)
    fields = drawn(sampler).verdict("The model's own note.")
    assert fields["passed"] and sampler.left == [0]
    assert list(fields["diagnostics"].index) == ["x[0]", "x[1]"]
    assert fields["notes"] == (
        "80 of 8,000 transitions of the sampler diverged, so a tail may be a little short.",
        "The model's own note.",
    )
    assert drawn(Scripted(8)).notes == ()


def test_a_sampler_that_gives_up_leaves_its_last_faults_and_the_advice():
    fields = drawn(Scripted(900, 81), advice="Try less.").verdict()
    assert not fields["passed"]
    assert "81 of 8,000" in fields["notes"][0] and fields["notes"][0].endswith("Try less.")


def test_draws_that_cannot_be_shared_equally_count_as_one_chain():
    assert [drawn(Scripted(0), draws).chains for draws in (100, 101)] == [4, 1]


class LogGamma(Density):
    """The logarithm of a gamma(3) variable, in each coordinate."""

    def evaluate(self, z):
        return z, (3 * z - np.exp(z)).sum(axis=-1)


def metropolis():
    return IndependenceMetropolis(LogGamma(), np.zeros((1, 2)))


def hamiltonian():
    return Hamiltonian(
        lambda z, _: (LogGamma()(z.T), 3 - np.exp(z)),
        lambda chains, rng: (rng.standard_normal((2, chains)), np.ones(2)),
        lambda z: {"parameters": z.T},
        acceptances=[0.8],
    )


@pytest.mark.parametrize("make", [metropolis, hamiltonian])
def test_any_density_can_be_sampled(make):
    posterior = drawn(make())
    assert posterior.faults == () and len(posterior.table) >= 8_000
    for name, values in posterior.table.items():
        size = posterior.diagnostics.loc[name, ["ess_bulk", "ess_tail"]].min()
        for share in (0.025, 0.5, 0.975):
            below = (np.exp(values) < stats.gamma(3).ppf(share)).mean()
            # Twelve comparisons, of which one misses four errors once in 1,300 runs.
            assert below == approx(share, abs=4 * np.sqrt(share * (1 - share) / size))


@pytest.mark.parametrize("surplus", [1, 1.6, 4])
def test_thinning_by_rejection_and_then_a_chain_give_the_target(surplus):
    """Proposals are uniform and the density is 3x^2, so at 1.6 many weights pass the threshold."""
    rng, chains, length = np.random.default_rng(1), 400, 100
    x, starts = rng.random(round(surplus * chains * length)), np.arange(chains) * length
    x[starts] **= 1 / 3
    kept, log_weights = _rejection_sample(2 * np.log(x), starts, chains * length, rng)
    assert (kept[starts] == starts).all() and len(set(kept)) == chains * length
    drawn = x[kept[_metropolis(log_weights.reshape(chains, -1), rng)]].reshape(chains, -1)
    for share in (0.025, 0.5, 0.975):
        below = (drawn**3 < share).mean(axis=-1)
        assert below.mean() == approx(share, abs=4 * below.std() / np.sqrt(chains))
    if surplus > 3:  # the threshold is above every weight, so no chain ever stays put
        assert np.diff(drawn).all()
