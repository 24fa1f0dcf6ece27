"""The joint model short of sampling: its forms, its checks of a file, and a file of one study."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit

from dxecon import InputError
from dxecon.errors import DxeconWarning
from dxecon.spec.places import Origin, Place
from dxecon.synthesis import load_fit, make_evidence, paired_study, synthesize
from dxecon.synthesis.catalogue import read_options
from dxecon.synthesis.models.joint import designs, hierarchy
from dxecon.synthesis.models.joint.forms import FORMS, Form
from dxecon.synthesis.models.joint.meta import _over_settings

BINARY = {"a": ("positive", "negative"), "b": ("positive", "negative")}
HEADER = "study,a,b,ill,count\n"


def study(name, patterns=("1,1", "1,0", "0,1", "0,0"), states=(1, 0)):
    return "".join(f"{name},{one},{state},9\n" for one in patterns for state in states)


FULL = HEADER + "".join(map(study, "PQRS"))


def read(text, **options):
    family, checked = read_options(
        {"model": "joint", "reference": "ill"} | options, Place(Origin("options"))
    )
    return family.read(pd.read_csv(io.StringIO(text)), checked)


def test_margins_and_an_odds_ratio_give_placketts_table():
    values = np.random.default_rng(1).normal(0, 2, (3, 2, 200))
    a, b, psi = *expit(values[:2]), np.exp(values[2])
    s = 1 + (psi - 1) * (a + b)
    both = 2 * psi * a * b / (s + np.sqrt(s**2 - 4 * psi * (psi - 1) * a * b))
    expected = np.moveaxis([[both, a - both], [b - both, 1 - a - b + both]], 2, 0)
    assert Form("odds-ratio", BINARY).chances(values) == approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("shape", [(2, 2), (3, 2), (2, 3), (3, 4)])
def test_any_table_comes_back_from_its_contrasts(name, shape):
    form = Form(name, {"a": tuple("wxyz"[: shape[0]]), "b": tuple("wxyz"[: shape[1]])})
    tables = np.random.default_rng(2).dirichlet(np.ones(np.prod(shape)), (2, 30))
    tables = tables.reshape(2, 30, *shape)
    values = np.array([one.observed(1e20 * tables) for one in form.parameters])
    assert form.chances(values) == approx(np.moveaxis(tables, 1, -1), rel=1e-9)


def test_extreme_parameters_still_give_a_table():
    values = np.array(list(itertools.product([-25, -8, 0, 8, 25], repeat=3)), float).T[:, None]
    (table,) = Form("odds-ratio", BINARY).chances(values)
    assert table.min() > 0 and table.sum(axis=(0, 1)) == approx(1)
    assert table[:, 0].sum(axis=0) == approx(expit(values[1, 0]), abs=1e-9)


@pytest.mark.parametrize("name", FORMS)
def test_the_average_over_settings_agrees_with_gauss_hermite(name):
    form = Form(name, BINARY)
    mean = np.array([[logit(0.9), 0], [logit(0.95), -0.5], [0.5, 1]])[..., None]
    sd = np.array([[0.8, 0.6], [2, 0.8], [1.5, 0.7]])[..., None]
    nodes, weights = np.polynomial.hermite_e.hermegauss(25)
    grid = np.array(list(itertools.product(range(25), repeat=3))).T
    exact = form.chances(mean + sd * nodes[grid][:, None]) @ (weights / weights.sum())[grid].prod(0)
    assert _over_settings(form, mean, sd)[..., 0] == approx(exact, abs=5e-4)


def test_each_design_is_recognised():
    text = HEADER + study("P") + study("Q", ["1,", "0,"]) + study("R", [",1", ",0"])
    counts = read(text + study("S", ["1,", "0,1", "0,0"]) + study("T", states=(1, 0, "")))
    table = designs.design_table(counts)
    assert table["design"].tolist() == [
        *("both tests", "a alone", "b alone", "b only after a negative", "both tests")
    ]
    assert table["unverified"].tolist() == [0, 0, 0, 0, 36]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + study("P") + study("Q", ["1,", "0,"]), "b is seen in one study only, P"),
        (HEADER + study("P") + study("Q"), "2 studies say little"),
        (
            HEADER + study("P", ["1,", "0,"]) + study("Q", [",1", ",0"]),
            "Nobody known to be diseased or healthy had both a and b",
        ),
        (
            HEADER + "".join(study(name, ["1,", "0,1", "0,0"]) for name in "PQ"),
            "No study has b in people with a positive",
        ),
        (FULL + study("T", ["0,1", "0,0"]), "never seen in T.*--selected"),
        (FULL.replace("P,0,0,0", "Pp,0,0,0"), "Everyone in Pp has one pattern"),
        (FULL + study("Q", ["1,", "0,"]).replace("9", "18"), "In Q, the rows of a alone equal"),
        (FULL + "P,0,0,,20\n", "20 people have no ill"),
        (FULL.replace("0,0,1,9", "0,0,,9").replace("0,0,0,9", "0,0,0,0"), "never verified"),
    ],
)
def test_thin_evidence_is_pointed_out(text, message):
    assert pd.Series(designs.cautions(read(text))).str.contains(message).any()


def test_a_study_of_nobody_is_left_out_with_a_warning():
    table = pd.read_csv(io.StringIO(FULL + study("T").replace("9", "0")))
    with pytest.warns(DxeconWarning, match="every count of T is 0, so it is left out"):
        make_evidence(patterns=table, reference="ill")


def test_the_prior_for_dependence_is_of_a_log_odds_ratio():
    priors = hierarchy.priors_of({"dependence": "normal(1, 3)"}, "odds-ratio")
    assert priors["dependence"].text == "normal(1, 3)"
    with pytest.raises(InputError, match="any number is possible"):
        read(FULL, priors={"dependence": "beta(2, 2)"})


def test_sound_evidence_needs_no_caution():
    assert designs.cautions(read(FULL + study("T", ["0,1", "0,0"]), selected="t")) == []


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FULL + "Q,pos,neg,1,2\n", {}, "this pattern of results is also in row"),
        (FULL, {"reference": "dvt"}, "no column 'dvt' to be the reference"),
        (FULL, {"reference": ""}, "needs --reference"),
        (FULL, {"test": "a"}, "takes two tests beside the reference"),
        (FULL.replace("\n", ",1\n").replace("count,1", "count,c"), {}, "a, b and c. Name two"),
        (FULL, {"method": "ml"}, "only the method `bayes`"),
        (FULL, {"sampler": "collapsed"}, "sampler"),
        (FULL, {"form": "conditonal"}, "Did you mean 'conditional'"),
        (FULL, {"priors": {"correlation": "lkj(2)"}}, "no prior named 'correlation'"),
        (FULL, {"priors": {"sd": "normal(0, 1)"}}, "an SD cannot be negative"),
        (FULL, {"form": "conditional", "priors": {"dependence": "normal(0, 1)"}}, "no prior"),
        (FULL, {"selected": "Z"}, "no study 'Z'"),
        (HEADER + study("P", states=[1]) + study("Q", states=[1]), {}, "nobody is healthy"),
        (HEADER + study("P", ["1,"]) + study("Q", ["0,"]), {"test": ["a", "b"]}, "nobody.*had b"),
        (HEADER + "".join(study(f"S{at}") for at in range(251)), {}, "over the limit of 1,500"),
        (FULL, {"study": "P", "form": "conditional"}, "`form` is for a meta-analysis"),
        (FULL, {"study": "P", "sampler": "nuts"}, "`sampler` is for a meta-analysis"),
        (FULL, {"study": "P", "priors": {"sd": "halfnormal(1)"}}, "only prior is `dirichlet`"),
        (HEADER + study("P", states=(1, 0, "")), {}, "the model `verification`"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_faulty_input_is_explained(text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_one_study_gives_the_paired_answer_and_is_saved(case_studies, tmp_path, method):
    path = case_studies / "repeat_fit" / "fit_repeat.csv"
    synthesize(path, model="joint", reference="cancer", method=method, draws=7).save(tmp_path / "f")
    fit, expected = load_fit(tmp_path / "f"), paired_study(path, reference="cancer")
    wanted = expected.table.set_index(["test", "quantity"])
    pd.testing.assert_frame_equal(fit.table.loc[wanted.index, wanted.columns], wanted)
    assert repr(expected) in repr(fit) and len(fit.draws) == 7
    assert (fit.draws["diseased.negative.positive"] > 0).all() == (method == "bayes")
    with pytest.raises(InputError, match="its only target is `mean`"):
        make_evidence(fit=fit, target="predictive")


@pytest.mark.parametrize(
    "option", [("--covariate", "age"), ("--cutoff", "3"), ("--method", "pql"), ("--link", "probit")]
)
def test_the_command_ignores_no_option(cli, case_studies, option):
    path = case_studies / "repeat_fit" / "fit_repeat.csv"
    status, out, errors = cli("synth", path, "--model", "joint", "--reference", "cancer", *option)
    assert (status, out) == (2, "") and option[0][2:] in errors
