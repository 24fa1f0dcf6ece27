"""Reading, reporting and handing over a network, with made-up draws in place of the sampler."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

from dxecon import InputError, Model, evaluate, load_fit, synthesize
from dxecon.errors import DxeconWarning
from dxecon.spec.places import Place
from dxecon.synthesis import compare_fits
from dxecon.synthesis.catalogue import read_options
from dxecon.synthesis.engines.samplers.diagnostics import diagnose_columns
from dxecon.synthesis.engines.samplers.sampling import Posterior
from dxecon.synthesis.models.network import family, splitting
from dxecon.synthesis.models.network.choices import NetworkOptions, priors_of
from dxecon.synthesis.models.network.reading import read_network

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

COLUMNS = ["study", "test", "tp", "fp", "fn", "tn"]
ROWS = [
    ("one", "A", 40, 10, 10, 90),
    ("one", "B $1.5", 30, 20, 20, 80),
    ("two", "C", 18, 9, 2, 41),
    ("two", "A", 15, 5, 5, 45),
    ("three", "B $1.5", 20, 12, 20, 48),
    ("three", "C", 35, 15, 5, 45),
    ("four", "A", 5, 4, 45, 60),
]
STUDIES = pd.DataFrame(ROWS, columns=COLUMNS)
MEANS = np.array([1.0, 0.5, 2.0, 2.0, 1.5, 1.0])
SDS, RHO = np.array([0.6, 0.8, 0.4, 0.3]), -0.5


def made_up(problem, *, draws, rng, **options):
    """Parameters all but fixed, and each study's effects at its observed accuracy."""
    data, settings = problem
    size, cells = max(draws, 400), settings[0]
    tests, sds, correlations = (len(settings[at]) for at in (2, 4, 5))
    centres = {
        "means": np.resize(MEANS, tests),
        "sds": np.resize(SDS, sds),
        "r": np.full(max(correlations, 1), RHO),
        "split": np.array([0, 1.0, 0, -0.5]),
        "theta": data["numbers"][2 * cells : 3 * cells],
    }
    kept = {name: x + 1e-6 * rng.normal(size=(size, len(x))) for name, x in centres.items()}
    table = pd.DataFrame({"A.sensitivity": kept["means"][:, 0]})
    return Posterior("nuts", 4, kept, table, diagnose_columns(table))


@pytest.fixture(autouse=True)
def no_sampler(monkeypatch, tmp_path):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "cache"))
    for module in (family, splitting):
        monkeypatch.setattr(module, "Nuts", lambda _, data, settings, effort: (data, settings))
        monkeypatch.setattr(module, "sample", made_up)


def fit(studies=STUDIES, draws=400, **options):
    return synthesize(studies, model="network", draws=draws, cache=False, **options)


def read(rows=ROWS, **options):
    _, checked = read_options({"model": "network", **options}, Place())
    return read_network(pd.DataFrame(rows, columns=COLUMNS), checked)


APART = [*ROWS, ("five", "D", 9, 1, 1, 9), ("five", "E", 8, 2, 2, 8), ("six", "F", 7, 3, 3, 7)]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (APART, {}, r"disconnected.*\(1\) A, B \$1.5 and C; \(2\) D and E; \(3\) F\..*'arm'"),
        (ROWS, {"test": "A"}, "needs two tests or more, but there is only A"),
        (ROWS, {"form": "direct"}, "compares two tests.*Choose two"),
        (APART, {"form": "direct", "test": ["A", "D"]}, "no study has both A and D"),
        (ROWS, {"form": "armed"}, "Did you mean 'arm'"),
        (ROWS, {"form": "separate", "structure": "exchangeable"}, "block and diagonal"),
        (ROWS, {"form": "arm", "baseline": "A"}, "has no baseline"),
        (ROWS, {"baseline": "Z"}, "unknown test 'Z'"),
        (ROWS, {"link": "log"}, "logit, probit and cloglog"),
        (ROWS, {"priors": {"Z.sensitivity": "beta(2, 2)"}}, "no prior named 'Z.sensitivity'"),
        (ROWS, {"complete_only": True}, "Name its `reference`"),
        ([*ROWS, ("one", "A", 1, 2, 3, 4)], {}, "'one' has different counts for one test"),
        ([("s", f"T{at}", 1, 2, 3, 4) for at in range(31)], {}, "at most 30 tests"),
    ],
)
def test_bad_input_is_explained(rows, options, message):
    with pytest.raises(InputError, match=message):
        read(rows, **options)


def test_thin_evidence_is_warned_of():
    notes = " ".join(read(APART, form="arm").notes)
    assert "(2) D and E; (3) F. Comparisons between parts may be confounded" in notes
    assert "F is seen in one study only (six)" in notes
    direct = read(form="direct", test=["C", "A"])
    assert (direct.names, direct.excluded) == (["two"], ("one", "three", "four"))
    with pytest.raises(InputError, match="Ask for at most"):
        fit(pd.concat(STUDIES.assign(study=STUDIES["study"] + n) for n in "abc"), draws=10**6)


def test_patterns_become_a_table_for_each_test_and_the_unverified_are_not_dropped_unasked():
    patterns = pd.DataFrame(
        [
            ("x", 1, 1, 1, 20),
            ("x", 1, 0, 1, 5),
            ("x", 0, 1, 0, 7),
            ("x", 0, 0, 0, 60),
            ("y", 1, None, 1, 9),
            ("y", 0, None, 0, 30),
            ("z", 1, 1, None, 4),
            ("y", 0, None, None, 11),
        ],
        columns=["study", "A", "B", "truth", "count"],
    )
    with pytest.raises(InputError, match="lack a result or truth for A in y.*complete_only"):
        read_network(patterns, NetworkOptions(reference="truth"))
    with pytest.raises(InputError, match="biopsy"):
        read_network(patterns, NetworkOptions(reference="biopsy"))
    studies = read_network(patterns, NetworkOptions(reference="truth", complete_only=True))
    expected = [["x", "A", 25, 0, 0, 67], ["x", "B", 20, 7, 5, 60], ["y", "A", 9, 0, 0, 30]]
    assert studies.table.to_numpy().tolist() == expected
    assert "nobody has truth in z" in " ".join(studies.notes)


def test_no_study_or_result_of_a_pattern_file_is_left_out_in_silence():
    def patterns(*extra):
        rows = [("x", 1, 1, 1, 20), ("x", 0, 0, 0, 60), *extra]
        table = pd.DataFrame(rows, columns=["study", "A", "B", "truth", "count"])
        return read_network(table, NetworkOptions(reference="truth"))

    with pytest.warns(DxeconWarning) as warned:
        patterns(("y", 1, 1, 1, 0))
    assert any("every count of y is 0" in str(one.message) for one in warned)
    with pytest.raises(InputError, match="for A in y and B in y"):
        patterns(("y", 1, None, 1, 9), ("y", 0, 1, None, 30))


def test_the_papers_priors_and_one_tests_own():
    options = {"paper_priors": True, "priors": {"C.sensitivity": "beta(45, 5)"}}
    table = priors_of(read(**options), NetworkOptions(**options)).table(brief=True)
    assert dict(table[["parameter", "prior"]].to_numpy()) == {
        "mean_specificity": "normal(0, 1.69)",
        "C.sensitivity": "beta(45, 5)",
        "contrast_sensitivity": "normal(0, 10)",
        "contrast_specificity": "normal(0, 10)",
        "sd_sensitivity": "uniform(0, 2)",
        "sd_specificity": "uniform(0, 2)",
        "sd_contrast_sensitivity": "uniform(0, 2)",
        "sd_contrast_specificity": "uniform(0, 2)",
        "correlation": "uniform(-1, 1)",
    }
    defaults = priors_of(read(), NetworkOptions())  # four studies, of which three compare tests
    assert defaults["sd_sensitivity"].text == "uniform(0, 5)"
    assert defaults["sd_contrast_sensitivity"].text == "halfnormal(1)"


def drawn(evidence):
    model = Model(
        prevalence=0.2,
        evidence={"net": evidence},
        tests={"A": {"evidence": "net"}, "B": {"evidence": "net", "test": "B $1.5"}},
        strategies={"A": "A", "B": "B", "Both": "A and B"},
        outcomes={
            "diseased": {"treat": {"qalys": 1}, "discharge": {}},
            "healthy": {"treat": {}, "discharge": {}},
        },
        settings={"draws": len(evidence.options["fit"].draws)},
    )
    return evaluate(model).draws


def sensitivities(evidence):
    return drawn(evidence)[["qalys.A", "qalys.B", "qalys.Both"]].to_numpy().T / 0.2


# Of two tests' sensitivity in one study under Model 3: tau^2 / 2 each, less its share of the mean.
COVARIANCE = SDS[0] ** 2 + SDS[2] ** 2 / 2 * (np.eye(2) - 1 / 3)


@pytest.mark.parametrize(
    ("link", "cdf"), [("logit", expit), ("probit", stats.norm.cdf), ("cloglog", stats.gumbel_l.cdf)]
)
def test_the_mean_target_is_the_summary_point(link, cdf):
    a, b, _ = sensitivities(fit(link=link).evidence())
    assert [a.mean(), b.mean()] == approx(cdf(MEANS[:2]), abs=1e-5)


def test_tests_rise_and_fall_together_between_settings():
    a, b, _ = sensitivities(fit(draws=4_000).evidence("predictive"))
    assert np.cov(np.log([a / (1 - a), b / (1 - b)])) == approx(COVARIANCE, abs=0.04)
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    z, weight = np.array(np.meshgrid(nodes, nodes)).reshape(2, -1), np.outer(weights, weights)
    a, b = expit(MEANS[:2, None] + np.linalg.cholesky(COVARIANCE) @ z)
    exact = np.average([a, b, a * b], weights=weight.ravel(), axis=-1)
    row = drawn(fit(draws=4).evidence("population")).iloc[0]
    assert list(row[["qalys.A", "qalys.B", "qalys.Both"]] / 0.2) == approx(exact, abs=5e-4)
    assert row["B.sensitivity"] == approx(exact[1], abs=1e-5)


@pytest.mark.parametrize("options", [{"structure": "block"}, {"form": "separate"}, {"form": "arm"}])
def test_each_structure_hands_over_the_spread_that_the_fit_predicts(options):
    made = fit(draws=2_000, **options)
    predicted = made.draws["B $1.5.predictive_sensitivity"]
    _, b, _ = sensitivities(made.evidence("predictive"))
    assert stats.ks_2samp(b, predicted).pvalue > 0.001


def test_separate_tests_with_no_correlation_vary_by_their_own_sds_alone():
    made = fit(draws=4_000, form="separate", structure="diagonal")
    columns = [
        f"{test}.predictive_{side}"
        for test in ("A", "B $1.5")
        for side in ("sensitivity", "specificity")
    ]
    logits = logit(made.draws[columns].to_numpy())
    assert np.cov(logits.T) == approx(np.diag(SDS**2), abs=0.06)  # 4 errors of the largest
    unseen = logit(made.study_draws("four")["B $1.5.sensitivity"])
    assert (unseen.mean(), unseen.std()) == approx((MEANS[1], SDS[2]), abs=0.03)


def test_a_studys_own_test_is_kept_and_its_others_predicted():
    a, b, _ = sensitivities(fit(draws=2_000).evidence({"study": "four"}))
    assert a.mean() == approx(5.5 / 51, abs=1e-5)
    level = np.outer(SDS[:2], SDS[:2]) * [[1, RHO], [RHO, 1]]
    own = np.diag(SDS[2:] ** 2 / 2)
    known = np.log([5.5 / 45.5, 60.5 / 4.5]) - MEANS[[0, 3]]
    expected = MEANS[1] + ((level - own / 3) @ np.linalg.solve(level + 2 * own / 3, known))[0]
    assert np.log(b / (1 - b)).mean() == approx(expected, abs=0.04)


def test_predictive_checks_pick_out_the_odd_study():
    made = fit(draws=2_000)
    odd = made.predictive_checks().query("p_value < 0.05")
    assert odd[["study", "quantity"]].to_numpy().tolist() == [["four", "sensitivity"]]
    right, wrong = (STUDIES[cells].to_numpy() for cells in (["tp", "tn"], ["fn", "fp"]))
    n = right + wrong
    lost = stats.binom.logpmf(right, n, right / n) - stats.binom.logpmf(
        right, n, (right + 0.5) / (n + 1)
    )
    assert made.table.loc[("", "residual_deviance"), "estimate"] == approx(2 * lost.sum(), abs=1e-3)


def test_direct_beside_indirect():
    table = fit().consistency([("A", "C")]).set_index(["quantity", "source"])
    assert table["estimate"]["specificity_difference"].to_dict() == approx(
        {
            "direct": expit(2 - 0.5) - expit(2),
            "indirect": expit(1) - expit(2),
            "network": expit(1) - expit(2),
        },
        abs=1e-5,
    )
    assert {*table["test"], *table["indirect_through"]} == {"C", "other tests"}
    with pytest.raises(InputError, match="does not combine"):
        fit(form="separate").consistency()


def test_models_side_by_side_agree_on_which_way_a_pair_runs(cli, tmp_path):
    fits = [fit(), fit(form="direct", test=["C", "A"])]
    table = (
        compare_fits(fits).table.set_index(["test", "quantity", "model"])["estimate"].sort_index()
    )
    assert table["A - C", "sensitivity_difference"].to_dict() == approx(
        {
            "Network (Model 3)": expit(1) - expit(2),
            "Direct comparisons (Model 2)": expit(0.5) - expit(1),
        },
        abs=1e-5,
    )
    for name, one in zip("ab", fits, strict=True):
        one.save(tmp_path / f"{name}.nc")
    status, printed, _ = cli("compare", tmp_path / "a.nc", tmp_path / "b.nc")
    assert status == 0
    assert "Direct comparisons (Model 2)" in printed.splitlines()[0]
    assert cli("compare", tmp_path / "a.nc")[0] == 2
    assert "No fit has Z" in cli("compare", tmp_path / "a.nc", tmp_path / "b.nc", "--test", "Z")[2]


def test_the_command_writes_a_report_and_a_fit_that_loads(cli, tmp_path):
    STUDIES.to_csv(path := tmp_path / "studies.csv", index=False)
    out = tmp_path / "out"
    status, printed, _ = cli(
        "synth", path, "--model", "network", "--draws", 40, "--csv", "--out", out
    )
    assert status == 0
    assert {"A,sensitivity", "A - C,specificity_difference", "A / C,relative_dor", ",min_ess"} <= {
        line.rsplit(",", 3)[0] for line in printed.splitlines()
    }
    drawn = {figure.stem for figure in (out / "figures").iterdir()}
    assert {"network", "league", "ranks", "consistency", "checks", "trace"} <= drawn
    saved = load_fit(out / "fit.nc")
    assert saved.study_draws("four")["A.sensitivity"].mean() == approx(5.5 / 51, abs=1e-5)
    assert "structure exchangeable (default)" in " ".join(repr(saved).split())
