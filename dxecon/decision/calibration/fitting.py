"""From a likelihood to its posterior: a trial of the prior, then the cache or the sampler."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon import special
from dxecon.decision.calibration.cache import read_cached, write_cached
from dxecon.decision.calibration.feasibility import Evaluated
from dxecon.decision.calibration.likelihood import Likelihood
from dxecon.decision.calibration.observations import check_range
from dxecon.decision.calibration.posterior import Posterior
from dxecon.decision.calibration.sampler import REVISION, sample_posterior
from dxecon.display import percent
from dxecon.errors import FitError, listed, plural
from dxecon.graph.named_values import Graph
from dxecon.graph.streams import Array, stream
from dxecon.spec.places import Place
from dxecon.spec.sections.calibration import CALIBRATION

logger = logging.getLogger(__name__)

PRIOR_DRAWS = 2_000
MOST_INFEASIBLE = 0.5
WITNESSES = 200  # draws of a kept posterior that must still give the targets that they gave
MOST_SHIFT = 0.05  # the SD of a change in log likelihood that leaves a posterior as good as it was


@dataclass(eq=False)
class Fitting:
    likelihood: Likelihood
    read_afresh: Callable[[], Graph]  # the model again, with nothing about its steps settled
    written: Iterable[object]  # all that the user wrote for what the targets rest on
    draws: int
    seed: int
    place: Place

    @cached_property
    def prior(self) -> Array:
        """A Latin hypercube, so that few draws give each margin well. No seed changes it."""
        generator, count = stream(0, CALIBRATION), len(self.likelihood.names)
        scores = special.ndtri((np.arange(PRIOR_DRAWS) + 0.5) / PRIOR_DRAWS)
        return self.likelihood.parameters(generator.permuted(np.tile(scores, (count, 1)), axis=1))

    @cached_property
    def trial(self) -> Evaluated:
        """The targets in those draws."""
        return self.likelihood.modelled(self.prior)

    @cached_property
    def key(self) -> str:
        """Of what was written and of how the model behaves, which also covers files and keys."""
        described = [REVISION, self.draws, self.seed, *self.written, *self.likelihood.observations]
        digest = hashlib.sha256(repr(described).encode())
        for values in (self.prior, self.trial.values):  # rounded, as processors differ
            digest.update(np.nan_to_num(values, nan=-1).astype(np.float32).tobytes())
        return digest.hexdigest()[:32]

    def check_prior(self, *, must_inform: bool) -> None:
        """Refuse a prior under which the targets are mostly undefined, or not what they claim."""
        feasible = self.trial.values[:, ~np.isnan(self.trial.values).any(axis=0)]
        if (share := 1 - feasible.shape[-1] / PRIOR_DRAWS) > MOST_INFEASIBLE:
            raise (self.place / "parameters").error(
                f"the model is infeasible in {percent(share)} of draws from the priors of "
                f"{listed(self.likelihood.names, most=6)}, so they do not say what was meant. "
                f"Narrow them. The first fault: {self.trial.cause}"
            )
        likelihood = self.likelihood
        for target, observation, own in zip(
            likelihood.targets, likelihood.observations, feasible, strict=True
        ):
            check_range(target, observation, own, "under the priors")
            if must_inform and np.ptp(own) <= 1e-12 * np.abs(own).max():
                raise target.place.error(
                    f"the target {target.name!r} does not depend on any calibrated parameter: "
                    f"{target.formula} is {own[0]:.6g} whatever they are. Correct it, or mark it "
                    "`use: validation`."
                )

    def posterior(self, kept: Mapping[str, object]) -> Posterior:
        """One that is `kept` or cached, if it is still right; or else a new one."""
        if isinstance(found := kept.get(self.key), Posterior) and self._is_current(found):
            return found
        if (found := read_cached(self.key)) and self._is_current(found):
            logger.info("Using the cached calibration")
            return found
        write_cached(found := self.sampled())
        return found

    def _is_current(self, posterior: Posterior) -> bool:
        """A change may touch only the small part of the prior in which the posterior lies."""
        then = posterior.modelled.to_numpy().T
        now = self.likelihood.modelled(posterior.draws.to_numpy()[:WITNESSES].T).values
        return bool(np.allclose(now, then, rtol=1e-8, atol=0))

    def sampled(self) -> Posterior:
        """A new posterior, which has passed its diagnostics."""
        first = self.likelihood
        logger.info(
            "Calibrating %s to %s",
            plural(len(first.names), "parameter"),
            plural(len(first.targets), "target"),
        )
        posterior = self._sample(first)
        # Steps through continuous time are settled at a model's means, which have now moved.
        second = first.centred(self.read_afresh(), posterior.draws.mean().to_dict())
        then = first.of_modelled(posterior.modelled.to_numpy().T)
        now = second.of_modelled(second.modelled(posterior.draws.to_numpy()[:WITNESSES].T).values)
        return posterior if np.std(now - then) <= MOST_SHIFT else self._sample(second)

    def _sample(self, likelihood: Likelihood) -> Posterior:
        names, generator = likelihood.names, stream(self.seed, CALIBRATION)
        found = sample_posterior(
            likelihood,
            len(names),
            self.draws,
            generator,
            lambda text: logger.info("Calibrating: %s", text),
        )
        if found.faults:
            reasons = " ".join(fault.format(*names) for fault in found.faults)
            raise FitError(f"{self.place}: the calibration failed its diagnostics. {reasons}")
        draws, targets = likelihood.parameters(found.z), [own.name for own in likelihood.targets]
        witnessed = self.likelihood.modelled(draws[:, :WITNESSES]).values
        return Posterior(
            draws=pd.DataFrame(draws.T, columns=names),
            modelled=pd.DataFrame(witnessed.T, columns=targets),
            prior=pd.DataFrame(self.prior.T, columns=names),
            prior_modelled=pd.DataFrame(self.trial.values.T, columns=targets),
            diagnostics=pd.DataFrame({"parameter": names, "ess": found.ess, "rhat": found.rhat}),
            key=self.key,
            method=found.method,
            evaluations=int(found.evaluations),
            why_infeasible=self.trial.cause,
        )
