"""The targets as a function of the calibrated parameters, through the model's own evaluator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from dxecon.decision.calibration.feasibility import Evaluated, where_feasible
from dxecon.decision.calibration.observations import Observation, observation_of
from dxecon.decision.calibration.priors import Prior, priors_of, with_draws
from dxecon.decision.calibration.targets import Target
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers
from dxecon.packing import Packed
from dxecon.parallel import Pace, spread

MOST_PARTICLES = 1_000  # of a block


@dataclass(eq=False)
class Likelihood:
    """Arrays are (parameter, row), in the order of `names`; or (target, row)."""

    graph: Graph
    targets: Sequence[Target]
    priors: Sequence[Prior]
    observations: Sequence[Observation]
    rows: Rows  # the run's, which have the draws of any evidence
    evaluations: int = field(default=0, init=False)
    _pace: Pace = field(default_factory=Pace, init=False)

    @classmethod
    def of(
        cls, graph: Graph, parameters: Sequence[str], targets: Sequence[Target], rows: Rows
    ) -> "Likelihood":
        scope = Scope(graph, rows)
        observations = [observation_of(target, scope) for target in targets]
        return cls(graph, targets, priors_of(parameters, scope), observations, rows)

    @cached_property
    def names(self) -> list[str]:
        return [name for prior in self.priors for name in prior.names]

    def __call__(self, coordinates: Array) -> Array:
        """The log likelihood at the priors' coordinates, which is -inf in an infeasible row."""
        count = coordinates.shape[-1]
        blocks = np.array_split(coordinates, -(-count // MOST_PARTICLES), axis=-1)
        jobs = (partial(self._packed, block.copy()) for block in blocks)
        self.evaluations += count
        return np.concatenate(list(spread(jobs, len(blocks), self._pace)))

    @cached_property
    def _packed(self) -> Packed[Array]:
        return Packed(replace(self).of_block)

    def of_block(self, coordinates: Array) -> Array:
        """What a call gives, with no workers."""
        return self.of_modelled(self.modelled(self.parameters(coordinates)).values)

    def parameters(self, coordinates: Array) -> Array:
        """Their values at the priors' coordinates."""

        def evaluate(some: Integers) -> Array:
            found: dict[str, Array] = {}
            scope = self._scope(len(some))
            for prior in self.priors:
                own = coordinates[len(found) : len(found) + len(prior.names), some]
                reads_others = self.graph.values[prior.names[0]].definition.inputs
                draws = prior.draws(own, with_draws(scope, found) if reads_others else scope)
                found |= dict(zip(prior.names, draws, strict=True))
            return np.array(list(found.values()))

        return where_feasible(evaluate, *coordinates.shape).values

    def modelled(self, parameters: Array) -> Evaluated:
        """What the model gives for each target. Nothing else in it is computed."""

        def evaluate(some: Integers) -> Array:
            draws = dict(zip(self.names, parameters[:, some], strict=True))
            scope = with_draws(self._scope(len(some)), draws)
            return np.array([np.broadcast_to(scope[t.value], len(some)) for t in self.targets])

        self.evaluations += parameters.shape[-1]
        return where_feasible(evaluate, len(self.targets), parameters.shape[-1])

    def of_modelled(self, modelled: Array) -> Array:
        """The log likelihood, with the targets independent given the parameters."""
        total = np.zeros(modelled.shape[-1])
        for observation, own in zip(self.observations, modelled, strict=True):
            inside = own.clip(observation.least, observation.most)
            with np.errstate(divide="ignore"):
                total += np.where(
                    observation.is_outside(own), -np.inf, observation.log_likelihood(inside)
                )
        return np.where(np.isnan(total), -np.inf, total)

    def centred(self, graph: Graph, means: Mapping[str, float]) -> "Likelihood":
        """The same on a model that was read afresh, whose own values are now these."""
        at_means = {name: np.array([mean]) for name, mean in means.items()}
        return replace(self, graph=with_draws(Scope(graph, self.rows), at_means).graph)

    def _scope(self, rows: int) -> Scope:
        return Scope(self.graph, Rows(rows, self.rows.seed, samples=self.rows.samples))
