"""A model's calibration, which is made when a draw of one of its parameters is first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dxecon.decision.calibration.posterior import Posterior
from dxecon.decision.calibration.priors import can_be_calibrated, members_of
from dxecon.decision.calibration.targets import Target
from dxecon.graph.checked import Named, named_behind
from dxecon.graph.definitions import Drawn
from dxecon.graph.distributions.joint_inputs import Column, Joint, Sample
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph, Value, layers
from dxecon.graph.scope import Scope
from dxecon.spec.places import Place
from dxecon.spec.sections.calibration import CALIBRATION
from dxecon.spec.sections.settings import Settings

if TYPE_CHECKING:
    from dxecon.decision.calibration.fitting import Fitting

LEAST_DRAWS = 2_000  # that are sampled, however few a run takes


@dataclass(eq=False)
class Calibration:
    """Several models may share one: a subgroup, or a scenario that does not calibrate again."""

    listed: dict[str, list[str]]  # for each entry of `parameters`, the values that it names
    targets: Sequence[Target]
    graph: Graph  # with the priors
    # The same, read again. A Markov model settles its steps once, at its means, so the priors and
    # the posterior cannot share one.
    read_afresh: Callable[[], Graph]
    settings: Settings
    is_as_written: bool  # no value has been replaced
    place: Place
    restored: Posterior | None = field(default=None, init=False)  # by a saved run

    def for_workers(self) -> tuple[Any, ...]:
        """A worker needs its draws alone, which the rows hold."""
        return object, ()

    @cached_property
    def priors(self) -> dict[str, Value]:
        """Those of the listed values that are still uncertain, since a scenario may fix some."""
        if not self.fitted:
            return {}
        names = dict.fromkeys(name for own in self.listed.values() for name in own)
        found = {name: layers(self.graph.values[name])[-1] for name in names}
        return {n: v for n, v in found.items() if v.random and can_be_calibrated(self.graph, n)}

    @cached_property
    def fitted(self) -> list[Target]:
        """The targets that are not for validation."""
        return [target for target in self.targets if target.is_fitted]

    @cached_property
    def joint(self) -> Joint:
        return Joint(CALIBRATION, self._sample, self.place, is_placed=True)

    @cached_property
    def behind(self) -> dict[Target, list[Named]]:
        """The values that each fitted target rests on, once every cohort's `with` is made."""
        scope = Scope(self.graph, Rows(1, self.settings.seed))
        return {t: named_behind(map(scope.expression, t.names)) for t in self.fitted}

    @cached_property
    def rests_on(self) -> frozenset[str]:
        """The model's own values that the posterior rests on."""
        values = self.graph.values
        own = {
            n.name for each in self.behind.values() for n in each if n.value is values.get(n.name)
        }
        return frozenset(own | self.graph.behind(self.priors)) if self.priors else frozenset()

    @cached_property
    def values(self) -> dict[str, Value]:
        """What stands in a run for each calibrated value."""
        read = [*self.priors, *(name for target in self.fitted for name in target.names)]
        is_secret = any(self.graph.values[name].confidential for name in self.graph.behind(read))
        return {
            name: replace(
                prior,
                definition=Column(self.joint, name, prior=getattr(prior.definition, "joint", None)),
                text=f"calibrated, from the prior {prior.text or prior.random}",
                random=CALIBRATION,
                confidential=is_secret,
                public=prior.public if prior.confidential else None,
            )
            for name, prior in self.priors.items()
        }

    def applied_to(self, graph: Graph) -> Graph:
        """The graph with the posterior wherever it has one of the priors."""
        changed = {}
        for name, prior in self.priors.items():
            own = graph.values[name]
            if own.place == prior.place and own.random == prior.random and not layers(own)[1:]:
                changed[name] = self.values[name]
                if isinstance(own.definition, Drawn):  # so that it is checked like any other
                    changed[f"the prior of {name}"] = Value(own.definition, own.place)
        return graph.redefine(changed)

    @cached_property
    def posterior(self) -> Posterior:
        if self.restored:
            return self.restored
        fitting, kept = self.fitting(), self.place.origin.fits
        fitting.check_prior(must_inform=self.is_as_written)
        kept[fitting.key] = fitting.posterior(kept)
        return kept[fitting.key]

    def fitting(self) -> "Fitting":
        """All that it takes to find the posterior."""
        from dxecon.decision.calibration.fitting import Fitting
        from dxecon.decision.calibration.likelihood import Likelihood
        from dxecon.decision.calibration.sampler.sampling import MAX_DIMENSIONS

        (self.place / "parameters").limit(MAX_DIMENSIONS, (len(self.priors), "parameters"))
        draws, seed = max(LEAST_DRAWS, self.settings.draws), self.settings.seed
        rows = Rows(self.settings.draws, seed)
        likelihood = Likelihood.of(self.read_afresh(), list(self.priors), self.fitted, rows)
        texts = {(own.name, own.value.text) for each in self.behind.values() for own in each}
        written = [*sorted(texts), *likelihood.names, *(target.formula for target in self.fitted)]
        return Fitting(likelihood, self.read_afresh, written, draws, seed, self.place)

    def _sample(self, draws: int, seed: int, name: str) -> Sample:
        """The first draws of the posterior. The means are those of all of it."""
        posterior = self.posterior.draws
        columns = {key: own.to_numpy()[:draws] for key, own in posterior.items()}
        scope = Scope(self.graph, Rows(self.settings.draws, self.settings.seed))
        # A column of a joint input that never varies had nothing to calibrate.
        columns |= {key: scope[key][:1] for key in self.priors if key not in columns}
        return Sample(columns, posterior.mean().to_dict())


def listed_values(names: Sequence[str], graph: Graph, place: Place) -> dict[str, list[str]]:
    """For each entry of `parameters`, the uncertain values that it names."""
    return {name: members_of(name, graph, place / at) for at, name in enumerate(names)}
