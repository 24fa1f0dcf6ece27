"""The sampler's change of variables, against the plain multivariate normal of each model."""

from ctypes import POINTER
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.linalg import block_diag

from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.models.network.choices import FORMS, NetworkOptions, priors_of, structure_of
from dxecon.synthesis.models.network.kernel import by_address
from dxecon.synthesis.models.network.model import cell_order, data_and_settings
from dxecon.synthesis.models.network.reading import read_network

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

STUDIES = pd.DataFrame(
    [
        ("one", "A", 40, 9, 0, 300),
        ("one", "B", 30, 50, 10, 259),
        ("one", "C", 35, 20, 5, 289),
        ("two", "B", 8, 3, 2, 20),
        ("two", "A", 9, 1, 1, 22),
        ("three", "C", 0, 4, 0, 60),
        ("four", "B", 18, 14, 7, 66),
    ],
    columns=["study", "test", "tp", "fp", "fn", "tn"],
)


def plain_covariance(form, shape, tests, baseline, values):
    """Of (test, side), from the papers' own equations."""

    def pair(prefix, part):
        se, sp = (values[f"{prefix}sd{part}_{side}"] for side in ("sensitivity", "specificity"))
        r = values.get(f"{prefix}correlation{part}", 0)
        return np.array([[se * se, r * se * sp], [r * se * sp, sp * sp]])

    if form == "separate":
        return block_diag(*(pair(f"{test}.", "") for test in tests))
    count, level = len(tests), np.kron(np.ones((len(tests), len(tests))), pair("", ""))
    if form == "arm":
        owners = [""] * count if shape == "exchangeable" else [f"{test}." for test in tests]
        return level + block_diag(*(pair(owner, "_arm") for owner in owners))
    others = [at for at in range(count) if at != baseline]
    if shape == "exchangeable":
        contrasts = np.kron((np.eye(count - 1) + 1) / 2, pair("", "_contrast"))
    else:
        contrasts = block_diag(*(pair(f"{tests[at]}.", "_contrast") for at in others))
    centring = np.kron(np.eye(count)[:, others] - 1 / count, np.eye(2))
    return level + centring @ contrasts @ centring.T


def at_random(options, seed, split=None):
    """The studies, their structure, random parameters, and the kernel as a function of those."""
    studies, rng = read_network(STUDIES, options), np.random.default_rng(seed)
    structure = structure_of(studies, options)
    data, _ = data_and_settings(
        studies, structure, priors_of(studies, options), LINKS[options.link], split
    )
    parts = [
        rng.normal(size=2 * len(studies.tests)),
        rng.normal(size=4),
        rng.uniform(0.2, 1.5, len(structure.sds)),
        rng.uniform(-0.9, 0.9, max(len(structure.correlations), 1)),
        rng.normal(size=2 * len(studies.table)),
    ]

    def kernel(values):
        out = np.zeros(len(values) + len(parts[-1]) + 1)
        arrays = values, data["numbers"], data["integers"], out
        pointers = (a.ctypes.data_as(POINTER(np.ctypeslib.as_ctypes_type(a.dtype))) for a in arrays)
        by_address(*pointers, [len(array) for array in arrays])
        return out[-1], out[: len(values)], out[len(values) : -1][np.argsort(cell_order(studies))]

    return studies, structure, parts, kernel


CDFS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
EVERY = [(name, shape) for name, form in FORMS.items() for shape in form.structures]


@pytest.mark.parametrize(("choice", "link"), list(zip(EVERY, cycle(CDFS), strict=False)))
def test_the_density_is_binomial_times_the_papers_normal_times_the_jacobian(choice, link):
    (form, shape), gaps = choice, []
    options = NetworkOptions(
        form=form, structure=shape, link=link, test=["A", "B"] * (form == "direct")
    )
    for seed in (1, 2):
        studies, structure, parts, kernel = at_random(options, seed)
        means, _, sds, correlations, x = parts
        values = np.concatenate(parts)
        height, _, theta = kernel(values)
        steps = [kernel(values + unit)[-1] - theta for unit in np.eye(len(values))[-len(x) :]]
        named = dict(
            zip(structure.sds + structure.correlations, [*sds, *correlations], strict=False)
        )
        whole = plain_covariance(form, shape, studies.tests, structure.baseline, named)
        table = studies.table
        test = np.array([studies.tests.index(name) for name in table["test"]])
        cells = np.concatenate([2 * test, 2 * test + 1])
        same_study = np.equal.outer(*[np.tile(table["study"], 2)] * 2)
        normal = stats.multivariate_normal(
            means.reshape(2, -1)[:, test].ravel(), whole[np.ix_(cells, cells)] * same_study
        )
        right, wrong = (table[names].to_numpy().T.ravel() for names in (["tp", "tn"], ["fn", "fp"]))
        binomial = right * CDFS[link].logcdf(theta) + wrong * CDFS[link].logsf(theta)
        gaps.append(height - binomial.sum() - normal.logpdf(theta) - np.linalg.slogdet(steps)[1])
    assert gaps[0] == approx(gaps[1], abs=1e-6)  # a constant is left out


@pytest.mark.parametrize("link", LINKS)
def test_the_slopes_are_those_of_the_density(link):
    *_, parts, kernel = at_random(NetworkOptions(structure="block", link=link), 3, ("C", "B"))
    values = np.concatenate(parts)
    steps = 1e-6 * np.eye(len(values))
    plain = [(kernel(values + step)[0] - kernel(values - step)[0]) / 2e-6 for step in steps]
    assert kernel(values)[1] == approx(plain, abs=1e-4)


def test_a_split_test_follows_the_other_in_their_shared_studies_alone():
    _, _, parts, kernel = at_random(NetworkOptions(), 4, ("C", "B"))
    parts[2][:] = 1e-4  # with no spread, theta is the mean
    (a, b, c), (level, direct) = parts[0][:3], parts[1][:2]
    expected = [a + level, b + level, b + level + direct, b, a, c, b]
    assert kernel(np.concatenate(parts))[-1][:7] == approx(expected, abs=1e-2)
