"""A tape against PyTensor's own evaluation and gradient of the same graph."""

import numpy as np
import pytest
from pytest import approx

from dxecon.graph.distributions.families import FAMILIES
from dxecon.synthesis.engines.design import CovarianceStructure
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.priors.choice import Chosen
from dxecon.synthesis.engines.priors.pymc_terms import variable
from dxecon.synthesis.engines.priors.reading import LKJ
from dxecon.synthesis.engines.samplers.compiling import compile_model, without_compiler
from dxecon.synthesis.models.bivariate.bayes import pymc_model
from dxecon.synthesis.models.joint.forms import after_positive

pytestmark = [pytest.mark.slow, pytest.mark.versions]

PRIORS = [
    "beta(2, 3)",
    "beta(1, 1)",
    "gamma(shape=3, rate=2)",
    "halfnormal(2)",
    "logistic(0.5, 0.6)",
    "logitnormal(meanlogit=0.5, sdlogit=0.8)",
    "lognormal(meanlog=-1, sdlog=0.5)",
    "normal(1, 0.7)",
    "triangular(0, 0.3, 1)",
    "triangular(0, 0, 1)",
    "uniform(0.1, 0.9)",
    "lkj(2)",
]
DATA = {"y": np.array([[0.0, 1, 2.5], [3, 0, 1]]), "pick": np.array([2, 0, 2])}


def every_prior(data):
    return {
        "x": variable("x", [*PRIORS, PRIORS[0]]),
        "below": variable("below", Chosen("uniform(0, 0.5)", of_chance=True)),
    }


def every_link(data):
    import pymc as pm

    kept = {}
    for name, link in LINKS.items():
        texts = ("beta(2, 3)", "uniform(0.1, 0.9)", "logitnormal(meanlogit=0.5, sdlogit=0.8)")
        x = variable(name, [Chosen(text, of_chance=True) for text in texts], link=link)
        log_p, log_q = link.log_chances(x)
        pm.Potential(f"{name}_counts", data["y"] * log_p + (5 - data["y"]) * log_q)
        kept[name] = link.chance(x)
    return kept


def matrices(data):
    import pymc as pm
    import pytensor.tensor as pt

    structure = CovarianceStructure(variances=(0, 1, 0, 1), zeros=frozenset({(2, 1), (3, 0)}))
    factor = pymc_model._factor(structure, ("halfnormal(1)",) * 4, LKJ(2))
    z = pm.Normal("z", shape=(4, 3))
    a, b, c, d = pt.split(factor @ z, [1] * 4, n_splits=4)
    moved = pt.concatenate([after_positive(a, b, c, pt), pt.maximum(d, 0.1)])[:, data["pick"]]
    pm.Potential("rest", (data["y"] * pt.sqrt(1 + abs(moved) ** 1.5)).sum(axis=0))
    return {"factor": factor, "moved": moved}


def test_no_family_of_priors_is_left_out():
    assert {text.partition("(")[0] for text in PRIORS} >= set(FAMILIES)


@pytest.mark.parametrize("build", [every_prior, every_link, matrices])
def test_the_density_its_gradient_and_what_is_kept(build, replayed):
    from dxecon.synthesis.engines.tape import replay

    with without_compiler():
        import pytensor

        layout = tuple((name, values.shape, values.dtype.name) for name, values in DATA.items())
        graph = compile_model(build, (), layout)
        program, start = graph.program([DATA]), graph.start(0)
        outputs = [graph.density, *pytensor.grad(graph.density, graph.variables)]
        plain = pytensor.function(graph.variables, [*outputs, *graph.kept.values()])
        rng = np.random.default_rng(1)
        for _ in range(5):
            parts = [rng.normal(0, 1, start[one.name].shape) for one in graph.variables]
            height, *rest = plain(*parts)
            point, kept = np.concatenate(parts, axis=None), np.empty(program.width)
            arrays = map(np.ctypeslib.as_ctypes, (point, kept, replay.packed(program.tape)))
            replay.kept.ctypes(len(point), len(kept), *arrays)
            found, gradient = replayed(program.tape, point)
            # PyTensor holds some constants in single precision.
            assert found == approx(height, rel=1e-7)
            expected = np.concatenate(rest, axis=None)
            assert np.append(gradient, kept) == approx(expected, rel=1e-7, abs=1e-12)


def test_a_branch_not_taken_does_no_harm_and_one_that_fails_is_told(replayed):
    import pytensor.tensor as pt

    from dxecon.synthesis.engines.tape.tracing import trace

    x = pt.dvector()
    tape, _ = trace([pt.where(x[0] > 0, pt.sqrt(x[1]), x[0] ** 2)], {x: (2,)}, {})
    assert np.append(*replayed(tape, [-3, -1])) == approx([9, -6, 0])
    assert np.append(*replayed(tape, [1, 4])) == approx([2, 0, 0.25])
    assert np.isnan(replayed(tape, [1, -1])[0])
    with pytest.raises(NotImplementedError, match="no rule for Sin"):
        trace([pt.sin(x).sum()], {x: (2,)}, {})
