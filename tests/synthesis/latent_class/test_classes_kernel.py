"""The compiled likelihood against the array one, and its gradient against differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from dxecon.synthesis.models.latent_class.bayes.model import kernel_layout
from dxecon.synthesis.models.latent_class.bayes.problem import BayesianProblem
from dxecon.synthesis.models.latent_class.data import read
from dxecon.synthesis.models.latent_class.likelihood import Lookup, mixed
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of
from dxecon.synthesis.models.latent_class.quantities import in_states

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")]

MODELS = [
    {"form": "common", "dependent": ["a,c", "b,d"]},
    {"form": "common", "dependence": "random-effect", "dependent": "a,b,d", "same_accuracy": "b,d"},
    {"link": "probit", "dependent": "b,c", "fix": {"b.specificity": 0.97}, "reference": "d"},
    {"link": "cloglog", "dependence": "random-effect", "fix": {"dependence_healthy": 0}},
    {"form": "network", "same_accuracy": "a,b", "dependent": "a,b"},
    {"form": "network", "structure": "block", "baseline": "b", "fix": {"d.specificity": 1}},
]


def people():
    rng = np.random.default_rng(1)
    results = rng.choice([1, 0, np.nan], (150, 4), p=[0.4, 0.45, 0.15])
    table = pd.DataFrame(results, columns=[*"abcd"]).assign(study=rng.choice([*"xyz"], 150))
    table.loc[table["study"] == "z", "c"] = np.nan
    return table.dropna(subset=[*"abcd"], how="all")


@pytest.mark.parametrize("given", MODELS)
def test_the_loops_give_the_same_likelihood_and_its_gradient(given, replayed):
    from dxecon.synthesis.engines.tape.recording import Recorder
    from dxecon.synthesis.models.latent_class.kernel import by_address

    options, rng = LatentClassOptions(**given), np.random.default_rng(2)
    data = read(people(), options)
    problem = BayesianProblem(data, design_of(data.tests, options), options)
    design, structure, cells = problem.design, problem.structure, data.cells
    plan = kernel_layout(
        problem.shape.design, problem.shape.structure, problem.shape.spreads, options.link
    )
    slots = len(structure.tests) + (structure.kind == "contrast") if structure else 0
    x = rng.uniform(0.1, 0.9, len(problem.names))
    if design.dependence.pairs:
        x[len(design.free_accuracies)] = -0.4
    point = [x, rng.normal(size=3), rng.normal(size=(3, 2, slots))]
    counts = np.column_stack([cells.study, cells.count, cells.results])

    def plain(x, odds, z):
        kept = {"vector": x[None]}
        right = problem.in_studies(kept, z[None]).reshape(-1, 2, 1)
        states = in_states(design, cells.study, cells.results, right, problem.table(kept)[4:])
        lookup = Lookup.of(cells.study, cells.results, design.dependence)
        chances = mixed(states[..., 0], expit(odds), expit(-odds), lookup)
        return cells.count @ np.log(chances) - (z**2).sum() / 2

    sizes, (numbers, integers) = [part.size for part in point], plan.packed(3, slots)
    recorder = Recorder(sum(sizes))
    height = recorder.call(by_address, recorder.point, numbers, np.append(integers, counts), 1)
    value, gradient = replayed(recorder.tape(height), np.concatenate(point, axis=None))
    assert value == pytest.approx(plain(*point), rel=1e-10)
    for at, slope in enumerate(np.split(gradient, np.cumsum(sizes)[:-1])):
        slope = slope.reshape(point[at].shape)
        direction = rng.normal(size=slope.shape)
        up, down = (
            [*point[:at], point[at] + h * direction, *point[at + 1 :]] for h in (1e-6, -1e-6)
        )
        assert (slope * direction).sum() == pytest.approx((plain(*up) - plain(*down)) / 2e-6, 1e-5)
