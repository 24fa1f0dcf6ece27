"""The joint meta-analysis of two tests, after Novielli et al.: its checks, fit and result."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed
from dxecon.graph.streams import Array, stream
from dxecon.special import ndtri
from dxecon.synthesis.data.patterns import PatternCounts, find_study
from dxecon.synthesis.engines.samplers import sampling
from dxecon.synthesis.engines.samplers.nuts import Nuts
from dxecon.synthesis.estimates import (
    SIDES,
    STATES,
    Quantities,
    as_table,
    by_column,
    grouped_by_test,
    medians,
    numbered,
    overall_rows,
    thinned,
    worst_mixing,
)
from dxecon.synthesis.inputs import check_draws
from dxecon.synthesis.models.joint import designs, hierarchy, results
from dxecon.synthesis.models.joint.counts import (
    MAX_NUMBERS,
    JointOptions,
    check_patterns,
    check_states,
    complete,
)
from dxecon.synthesis.models.joint.forms import Form, Parameter
from dxecon.synthesis.models.joint.rules import PositivityRules

MAX_PATTERNS = 12
MAX_EFFECTS = 1_500  # studies times parameters of both states
SETTINGS = 1_024  # averaged over for the target `population`; a power of two


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointFit(results.PatternFit):
    """Two tests in several studies. `draws` holds the summary table and the model's parameters."""

    kind = "joint"

    study_effects: pd.DataFrame  # for each parameter, state and study, and each row of `draws`

    @property
    def title(self) -> str:
        return f"Joint model of {listed(self.studies.tests)}"

    def remarks(self) -> list[str]:
        line = f"Form: {self.options.form}{self.options.mark('form')}."
        if self.options.form == "odds-ratio":
            line += " The priors on dependence are for the log odds ratio."
        return [line]

    @cached_property
    def parameterisation(self) -> Form:
        """How the parameters give the table of the two tests."""
        return Form(self.options.form, self.studies.results)

    def study_table(self) -> pd.DataFrame:
        """Give each study's numbers of people, and which tests it gave to whom.

        Returns
        -------
        pandas.DataFrame
            A row for each study.
        """
        return designs.design_table(self.studies)

    def study_draws(self, study: str) -> pd.DataFrame:
        """Draw one study's shrunken accuracy and table of patterns.

        Parameters
        ----------
        study
            Its name, as in `studies.names`.

        Returns
        -------
        pandas.DataFrame
            Each test's accuracy and each pattern's chance in each state, with a row for each row of
            `draws`.
        """
        study = find_study(study, self.studies.names, self.studies.source)
        return pd.DataFrame(self.target_draws("study", study))

    def study_chances(self, name: str) -> Array:
        """One study's shrunken table, as (state, first test, second test, draw)."""
        effects = self.study_effects.to_numpy().T
        effects = effects.reshape(-1, len(STATES), len(self.studies), len(self.draws))
        return self.parameterisation.chances(effects[:, :, self.studies.names.index(name)])

    def target_draws(self, target: str, study: str | None) -> dict[str, Array]:
        form = self.parameterisation
        mean, sd = _from_draws(form, self.draws)
        if study is not None:
            chances = self.study_chances(study)
        elif target == "population":
            chances = _over_settings(form, mean, sd)
        else:
            new = self.studies.rng(int(stream(self.seed, "setting").integers(2**63)))
            deviates = new.standard_normal(mean.shape) if target == "predictive" else 0
            chances = form.chances(mean + sd * deviates)
        return results.columns(form.results, chances)


def checked(counts: PatternCounts, options: JointOptions) -> PatternCounts:
    if options.method != "bayes":
        raise InputError(
            f"{counts.source}: there are {len(counts)} studies, and their joint model has only the "
            "method `bayes`. Use that, or choose one study with `study` or --study."
        )
    hierarchy.priors_of(options.priors, options.form)  # for its errors
    if len(counts.tests) != 2:
        remedy = "Add the other test's column, or give 2x2 tables to the model `bivariate`."
        if len(counts.tests) > 2:
            remedy = "Name two, in the order in which they are done, with `test` or --test."
        raise InputError(
            f"{counts.source}: a joint meta-analysis takes two tests beside the reference, and "
            f"the file has {listed(counts.tests)}. {remedy}"
        )
    check_patterns(counts, MAX_PATTERNS)
    if options.complete_only:
        counts = complete(counts, [*counts.tests, counts.reference], allowed=True)
        if len(counts) < 2:
            raise InputError(
                f"{counts.source}: fewer than two studies have anyone with every result. Leave "
                "out `complete_only`, as the joint model can use them all."
            )
    if _effects(counts) > MAX_EFFECTS:
        raise InputError(
            f"{counts.source}: {len(counts):,} studies of these tests have {_effects(counts):,} "
            f"study effects, over the limit of {MAX_EFFECTS:,}. Keep fewer studies or results."
        )
    check_states(counts)
    for test, labels in counts.results.items():
        if not counts.table[test].isin(labels).any():
            raise InputError(
                f"{counts.source}: nobody in these studies had {test}. Add its results, or name "
                "another test."
            )
    selected = [find_study(name, counts.names, counts.source) for name in options.selected]
    details = {"form": options.form, "selected": sorted(set(selected))}
    return replace(counts, details={**counts.details, **details})


def _effects(counts: PatternCounts) -> int:
    return len(counts) * len(STATES) * (counts.shape[0] * counts.shape[1] - 1)


def fit(counts: PatternCounts, options: JointOptions) -> JointFit:
    check_draws(counts, options.draws, each=_effects(counts) + 100, most=MAX_NUMBERS)
    form, rng = Form(options.form, counts.results), counts.rng(options.fit_seed)
    priors = hierarchy.priors_of(options.priors, options.form)

    def reported(kept: sampling.Draws) -> Quantities:
        mean, sd = (_by_state(kept[name]) for name in ("mean", "sd"))
        chances = form.chances(mean)
        found = results.quantities(form.results, chances) | _conditional(form, chances)
        for (parameter, state), values in zip(_each(form), itertools.chain(*sd), strict=True):
            found[parameter.subject, _names(parameter, state)[1]] = values
        return found

    settings = form.name, form.shape, tuple(priors.items())
    posterior = sampling.sample(
        Nuts(hierarchy.joint_model, hierarchy.model_data(counts, form), settings=settings),
        draws=options.draws,
        rng=rng,
        report=lambda kept: by_column(reported(kept)),
        advice="Try more draws, a narrower prior such as sd=halfnormal(0.5), or the other form.",
    )
    mean, sd = (_by_state(posterior.draws[key]) for key in ("mean", "sd"))
    new_study = form.chances(mean + sd * rng.standard_normal(mean.shape))
    found = reported(posterior.draws)
    found |= results.accuracy(PositivityRules(form.results), new_study, "predictive_{}")
    draws = results.columns(form.results, form.chances(mean)) | _as_draws(form, mean, sd)
    kept = thinned(np.arange(mean.shape[-1]), options.draws)
    rows = medians(found) | overall_rows(worst_mixing(posterior.diagnostics))
    return JointFit(
        studies=counts,
        table=as_table(grouped_by_test(rows)),
        priors=priors.table(),
        options=options,
        sample=pd.DataFrame(draws).iloc[kept],
        study_effects=numbered(posterior.draws["study"][kept]),
        **posterior.verdict(*designs.cautions(counts)),
    )


def _by_state(draws: Array) -> Array:
    """As (parameter, state, any further axis, draw)."""
    return np.moveaxis(draws.reshape(len(draws), -1, len(STATES), *draws.shape[2:]), 0, -1)


def _conditional(form: Form, chances: Array) -> Quantities:
    """The second test's accuracy after each result of the first."""
    (first, labels), second = form.results.items()
    after = results.within_states(chances.reshape(-1, *chances.shape[2:])).reshape(chances.shape)
    return {
        (f"{rule} given {first}.{label}", side): values
        for at, label in enumerate(labels)
        for (rule, side), values in results.accuracy(
            PositivityRules(dict([second])), after[:, at]
        ).items()
    }


def _each(form: Form) -> list[tuple[Parameter, int]]:
    return list(itertools.product(form.parameters, range(len(STATES))))


def _names(parameter: Parameter, state: int) -> tuple[str, str, int]:
    """Of its mean and SD, and the sign that turns a healthy positive into a specificity."""
    if parameter.is_odds_ratio:
        return f"log_odds_ratio_{STATES[state]}", f"sd_log_odds_ratio_{STATES[state]}", 1
    return f"logit_{SIDES[state]}", f"sd_{SIDES[state]}", (1, -1)[state]


def _as_draws(form: Form, mean: Array, sd: Array) -> dict[str, Array]:
    found = {}
    pairs = zip(itertools.chain(*mean), itertools.chain(*sd), strict=True)
    for (parameter, state), (centre, spread) in zip(_each(form), pairs, strict=True):
        mean_name, sd_name, sign = _names(parameter, state)
        found[f"{parameter.subject}.{mean_name}"] = sign * centre
        found[f"{parameter.subject}.{sd_name}"] = spread
    return found


def _from_draws(form: Form, draws: pd.DataFrame) -> tuple[Array, Array]:
    means, sds = [], []
    for parameter, state in _each(form):
        mean_name, sd_name, sign = _names(parameter, state)
        means.append(sign * draws[f"{parameter.subject}.{mean_name}"].to_numpy())
        sds.append(draws[f"{parameter.subject}.{sd_name}"].to_numpy())
    shape = (len(form.parameters), len(STATES), len(draws))
    return np.reshape(means, shape), np.reshape(sds, shape)


def _over_settings(form: Form, mean: Array, sd: Array) -> Array:
    """The mean table over settings, and so every pathway's mean, as a pathway is a sum of cells.

    Sobol points, moved half a step, are the midpoint rule along each axis alone.
    """
    from scipy.stats import qmc

    points = ndtri(qmc.Sobol(len(mean), scramble=False).random(SETTINGS) + 0.5 / SETTINGS)
    points /= points.std(axis=0)
    total = sum(form.chances(mean + sd * point[:, None, None]) for point in points)
    return np.asarray(total / SETTINGS)
