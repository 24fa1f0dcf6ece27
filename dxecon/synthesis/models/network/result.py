"""The result of a network model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, warn
from dxecon.graph.streams import Array, Integers, stream
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network import splitting
from dxecon.synthesis.models.network.choices import FORMS, NetworkOptions, choices_of, structure_of
from dxecon.synthesis.models.network.comparison import ComparativeFit
from dxecon.synthesis.models.network.graph import shared_studies
from dxecon.synthesis.models.network.structure import NetworkStructure, deviations
from dxecon.synthesis.models.study_fit import StudyFit

BLOCK = 500  # draws whose covariance matrices are held at once


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkFit(ComparativeFit, StudyFit):
    """Several tests against a trusted reference."""

    kind = "network"

    options: NetworkOptions
    baseline: str
    checks: pd.DataFrame
    study_effects: pd.DataFrame  # each count's effect on the link's scale, for each row of `draws`
    # What `consistency` has fitted so far, so that a saved fit is never split again.
    splits: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def default_baseline(self) -> str:
        return self.baseline

    @property
    def title(self) -> str:
        return FORMS[self.options.form].title

    def remarks(self) -> list[str]:
        options = self.options
        shown = "; ".join(
            f"{name} {value}{' (default)' if default else ''}"
            for name, (value, default) in choices_of(self.studies, options).items()
        )
        paper = " Default priors are Menten and Lesaffre's." if options.paper_priors else ""
        return [f"Choices: {shown}.{paper} The reference standard is taken to be perfect."]

    def network(self) -> pd.DataFrame:
        """Count the studies that have each pair of tests.

        Returns
        -------
        pandas.DataFrame
            A row and a column for each test. The diagonal counts a test's own studies.
        """
        return shared_studies(self.studies.table, self.studies.tests).rename_axis(columns=None)

    def predictive_checks(self) -> pd.DataFrame:
        """Set each observed accuracy beside what the fit predicts for a new study of that size.

        Returns
        -------
        pandas.DataFrame
            A row for each `study`, `test` and `quantity`, with the `observed` and `predicted`
            accuracy, the limits of the prediction, a two-sided `p_value` and the `deviance`.
        """
        return self.checks.copy()

    def consistency(self, pairs: Sequence[Sequence[str]] | None = None) -> pd.DataFrame:
        """Set direct beside indirect evidence, by splitting one comparison at a time.

        This is for the forms `indirect` and `arm`, after Dias et al. (2010), Stat Med 29:932. Each
        pair takes a further fit, which is cached.

        Parameters
        ----------
        pairs
            Pairs of tests, as ``[("A", "B")]``. Default: all that have both kinds of evidence.

        Returns
        -------
        pandas.DataFrame
            For each pair and difference, a row for each `source`: direct, indirect and network.
            `p_value` is two-sided, for the gap between the first two, and `passed` says whether the
            further fit met its diagnostics.
        """
        if self.options.form not in ("indirect", "arm"):
            raise InputError(
                f"The form {self.options.form!r} does not combine direct and indirect evidence. "
                "Fit the form 'indirect' or 'arm'."
            )
        known = {frozenset(pair): pair for pair in splitting.splittable(self.studies)}
        for pair in pairs or ():
            if frozenset(pair) not in known:
                raise InputError(
                    f"{pair!r} is not a pair of tests with both direct and indirect evidence. "
                    f"Those are {listed(known.values())}."
                )
        chosen = known if pairs is None else map(frozenset, pairs)
        table = splitting.consistency(
            self.studies, self.options, self.sample, self.splits, [known[pair] for pair in chosen]
        )
        for test, other in dict.fromkeys(map(tuple, table.query("not passed").to_numpy()[:, :2])):
            warn(f"The split of {test} against {other} failed its diagnostics, and is in doubt.")
        return table

    def study_draws(self, study: str) -> pd.DataFrame:
        """Draw every test's shrunken accuracy in one study.

        A test that the study lacks is predicted from those that it has.

        Parameters
        ----------
        study
            Its name, as in `studies.names`.

        Returns
        -------
        pandas.DataFrame
            Each `TEST.sensitivity` and `TEST.specificity`, with a row for each row of `draws`.
        """
        studies, structure = self.studies, structure_of(self.studies, self.options)
        rows = (studies.table["study"] == studies.names[studies.position(study)]).to_numpy()
        done = (np.arange(2)[:, None] * len(studies.tests) + studies.test_positions[rows]).ravel()
        names = [(test, side) for side in SIDES for test in studies.tests]
        means = self.draws[[f"{test}.mean_{side}" for test, side in names]].to_numpy()
        known = self.study_effects.to_numpy()[:, np.tile(rows, 2)] - means[:, done]
        rng = stream(self.seed, f"study {study}")
        blocks = [slice(at, at + BLOCK) for at in range(0, len(means), BLOCK)]
        shifts = [_given(structure, self.draws[at], done, known[at], rng) for at in blocks]
        chances = LINKS[self.options.link].chance(means + np.vstack(shifts))
        return pd.DataFrame(chances, columns=[f"{test}.{side}" for test, side in names])


def _given(
    structure: NetworkStructure,
    draws: pd.DataFrame,
    done: Integers,
    known: Array,
    rng: np.random.Generator,
) -> Array:
    """A study's deviations, of all tests on one side and then the other, given those `done`."""
    size = len(structure.tests) + 1
    units = np.eye(2 * size).reshape(-1, 2, 1, size).swapaxes(0, 1)
    sides = deviations(structure.factors(draws), units, structure.centring)
    loadings = np.concatenate(sides, axis=-1).transpose(1, 2, 0)  # (draw, effect, deviate)
    z = rng.standard_normal((len(draws), 2 * size, 1))
    # The least change of the deviates that gives the known effects leaves the rest conditional.
    z += np.linalg.pinv(loadings[:, done]) @ (known[..., None] - loadings[:, done] @ z)
    return (loadings @ z)[..., 0]
