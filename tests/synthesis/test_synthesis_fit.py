"""What a fit offers, its options, and its life on disk."""

import logging
import warnings
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import integrate, stats
from scipy.special import expit, logit

from dxecon.errors import DxeconWarning, FitError, InputError
from dxecon.synthesis import load_fit, make_evidence, moses_littenberg, synthesize
from dxecon.synthesis.models.bivariate import quantities

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

STUDIES = pd.DataFrame(
    [
        ("Ames", 47, 101, 9, 738),
        ("Bélanger", 126, 272, 51, 1543),
        ("Cole", 19, 12, 10, 192),
        ("Dunn", 36, 78, 3, 276),
        ("Eze", 130, 211, 19, 959),
        ("Fox", 84, 68, 2, 89),
        ("Gupta", 68, 112, 20, 223),
    ],
    columns=["study", "tp", "fp", "fn", "tn"],
)
COLUMNS = (
    "sensitivity specificity logit_sensitivity logit_specificity sd_sensitivity sd_specificity "
    "correlation predictive_sensitivity predictive_specificity hsroc_lambda hsroc_theta hsroc_beta"
)
# The worked example of the summary curve: fpf has the mean logit -2.
EXAMPLE = np.array([[1.5, 2.0, 0.8, 1.2, -0.5]])


@pytest.fixture(scope="module", params=["bayes", "ml", "bootstrap"])
def fit(request):
    return synthesize(STUDIES, method=request.param, draws=1000)


@pytest.fixture(scope="module")
def bayes():
    return synthesize(STUDIES)


def every_draw(fit):
    """A run that falls short is made again at twice the length, and summaries use all of it."""
    return replace(fit, options=fit.options.model_copy(update={"draws": len(fit.sample)})).draws


def assert_same(one, other):
    for name in ("table", "draws", "priors", "diagnostics"):
        assert_frame_equal(getattr(one, name), getattr(other, name), check_exact=True)
    for name in ("description", "sampler", "seed", "notes", "passed", "chains"):
        assert getattr(one, name) == getattr(other, name)
    for name in ("test", "source", "excluded", "notes"):
        assert getattr(one.studies, name) == getattr(other.studies, name)
    assert_frame_equal(one.study_table(), other.study_table())
    assert_frame_equal(one.region("prediction"), other.region("prediction"), check_exact=True)
    assert_frame_equal(one.curve(0.2), other.curve(0.2), check_exact=True)


def test_the_worked_example():
    found = quantities.model_quantities(EXAMPLE)
    assert [found["hsroc_beta"][0], found["hsroc_lambda"][0]] == approx([0.405, 3.470], abs=5e-4)
    curve = [quantities.summary_curve(EXAMPLE, fpf)[0] for fpf in (0.05, 0.1192, 0.2)]
    assert curve == approx([0.7048, 0.8176, 0.8709], abs=5e-5)


@pytest.mark.parametrize("slope", [0.02, 0.67, 1, 1.5, 80])
@pytest.mark.parametrize("limits", [(0, 1), (0.02, 0.4), (0, 0.1)])
def test_area_under_the_curve(slope, limits):
    def curve(fpf):
        return expit(1.5 + slope * (logit(fpf) + 2))

    expected, _ = integrate.quad(curve, *limits, limit=200)
    found = quantities.curve_area(np.array([[1.5, 2, slope, 1, 0]]), *limits)
    assert found[0] == approx(expected, abs=5e-5)  # a twentieth of the last digit printed


def test_every_method_gives_the_same_columns_and_rows(fit):
    assert list(fit.draws) == COLUMNS.split()
    assert len(fit.draws) == 1000
    assert np.isfinite(fit.draws.iloc[:, :9]).all(axis=None)
    is_bayes = fit.method == "bayes"
    own = ["min_ess", "max_rhat"] if is_bayes else ["log_likelihood"]
    assert list(fit.table.index) == [*quantities.SCALES, *own]
    assert (len(fit.priors), len(fit.diagnostics), fit.chains) == (
        (5, 5, 4) if is_bayes else (0, 0, 0)
    )
    rows = fit.table.drop(own)
    assert ((rows["lower"] < rows["estimate"]) & (rows["estimate"] < rows["upper"])).all()
    with pytest.raises(FrozenInstanceError):
        fit.passed = False


@pytest.mark.parametrize(("draws", "chains"), [(1, 1), (8, 4), (10_001, 1)])
def test_any_number_of_draws(draws, chains):
    fit = synthesize(STUDIES, draws=draws, cache=False)
    assert (len(fit.draws), fit.chains, fit.passed) == (draws, chains, True)


def test_bayesian_summaries_are_quantiles_of_the_draws(bayes):
    draws = every_draw(bayes)
    se, sp = draws["sensitivity"], draws["specificity"]
    curve = draws["hsroc_lambda"] * np.exp(-draws["hsroc_beta"] / 2)
    curve = expit(curve + np.exp(-draws["hsroc_beta"]) * logit(0.3))
    values = bayes.predictive_values(0.1).iloc[0]
    for found, drawn in [
        (bayes.table.loc["sensitivity"], se),
        (bayes.table.loc["lr_positive"], se / (1 - sp)),
        (bayes.table.loc["lr_negative"], (1 - se) / sp),
        (bayes.table.loc["diagnostic_odds_ratio"], se * sp / (1 - se) / (1 - sp)),
        (values.filter(like="ppv"), 0.1 * se / (0.1 * se + 0.9 * (1 - sp))),
        (values.filter(like="npv"), 0.9 * sp / (0.9 * sp + 0.1 * (1 - se))),
        (bayes.curve(0.3).iloc[0, 1:], curve),
    ]:
        assert found.tolist()[:3] == approx(drawn.quantile([0.5, 0.025, 0.975]).tolist())


@pytest.mark.parametrize(("kind", "prefix"), [("confidence", ""), ("prediction", "predictive_")])
def test_a_region_holds_95_percent_of_the_draws(bayes, kind, prefix):
    from matplotlib.path import Path

    outline = bayes.region(kind).to_numpy()
    assert (outline[0] == outline[-1]).all()
    draws = every_draw(bayes)
    points = [1 - draws[f"{prefix}specificity"], draws[f"{prefix}sensitivity"]]
    assert Path(outline).contains_points(np.transpose(points)).mean() == approx(0.95, abs=0.001)


def test_the_curve_spans_the_observed_range_and_gives_the_area():
    fit = synthesize(STUDIES, method="ml")
    curve, estimate = fit.curve(), fit.table["estimate"]
    assert curve["fpf"].iloc[[0, -1]].tolist() == approx([12 / 204, 68 / 157])
    area = integrate.simpson(curve["sensitivity"], x=curve["fpf"])
    assert estimate["auc_observed_range"] == approx(area, abs=1e-6)
    assert estimate["auc_standardised"] == approx(area / (68 / 157 - 12 / 204), abs=1e-5)
    through = fit.curve(1 - estimate["specificity"])["sensitivity"]
    assert through.item() == approx(estimate["sensitivity"])


def test_the_ends_of_the_curve_and_of_prevalence_are_certain(fit):
    assert fit.curve([0, 1]).to_numpy().tolist() == [[0] * 4, [1] * 4]
    assert fit.predictive_values(0).to_numpy().tolist() == [[0, 0, 0, 0, 1, 1, 1]]
    with pytest.raises(InputError, match="prevalence is 5, .* Write 5% as 0.05"):
        fit.predictive_values(5)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_influence_is_the_fit_without_each_study(method):
    full = synthesize(STUDIES, method=method)
    influence = full.influence()
    assert list(influence.index) == list(STUDIES["study"])
    for name in ("Cole", "Fox"):
        without = synthesize(STUDIES, method=method, exclude=[name]).table
        for quantity in ("sensitivity", "specificity", "sd_sensitivity", "sd_specificity"):
            # Weighted draws are as few as 1 in 20 effective: errors up to sqrt(20) times as large.
            error = (
                4 * np.sqrt(20) * without.loc[quantity, "mc_error"] if method == "bayes" else 1e-3
            )
            assert influence.loc[name, quantity] == approx(without.loc[quantity].iloc[0], abs=error)
    change = influence["sensitivity"] - full.table.loc["sensitivity", "estimate"]
    assert influence["sensitivity_change"].tolist() == approx(change.tolist(), abs=1e-6)
    assert (
        influence.loc["Cole", "sensitivity_change"] > 0 > influence.loc["Fox", "sensitivity_change"]
    )


def test_cooks_distance(bayes):
    means = ["sensitivity", "specificity"]
    influence, draws = bayes.influence(), every_draw(bayes)
    shift = logit(influence.loc["Fox", means].astype(float)) - logit(draws[means].median())
    covariance = logit(draws[means]).cov()
    expected = shift @ np.linalg.solve(covariance, shift) / 2
    assert influence.loc["Fox", "cooks_distance"] == approx(expected, rel=1e-4)


def test_influence_where_little_is_left():
    assert synthesize(STUDIES[:1], method="ml").influence().empty
    sparse = STUDIES[:3].assign(fn=[0, 0, 10])
    influence = synthesize(sparse, method="ml").influence()
    assert influence["sensitivity"].isna().tolist() == [False, False, True]
    assert "Without Cole no finite estimate" in influence.attrs["method"]
    assert np.isfinite(synthesize(sparse).influence()).all(axis=None)


def test_study_draws_shrink_towards_the_mean(bayes):
    drawn = bayes.study_draws("Fox")
    assert drawn.shape == (10_000, 2)
    assert (
        bayes.draws["sensitivity"].median() < expit(drawn["logit_sensitivity"].median()) < 84 / 86
    )
    assert drawn.equals(bayes.study_draws("Fox"))
    with pytest.raises(InputError, match="no study 'Foxx'. Did you mean 'Fox'"):
        bayes.study_draws("Foxx")


def test_few_studies_change_the_default_and_show_both(bayes):
    few = synthesize(STUDIES[:3], priors={"sd_specificity": "uniform(0, 2)"})
    assert few.priors["prior"][2:4].tolist() == ["halfnormal(1)", "uniform(0, 2)"]
    assert few.priors["default"].tolist() == [True, True, True, False, True]
    assert few.alternative.priors["prior"][2:4].tolist() == ["uniform(0, 5)", "uniform(0, 2)"]
    assert synthesize(STUDIES[:3], priors={"sd": "halfnormal(1)"}).alternative is None
    assert bayes.alternative is None
    defaults = ["logistic(0, 1)"] * 2 + ["uniform(0, 5)"] * 2 + ["uniform(-1, 1)"]
    assert bayes.priors["prior"].tolist() == defaults


def test_an_effect_for_a_tiny_unit_is_printed_with_its_digits():
    people = STUDIES[["tp", "fp", "fn", "tn"]].sum(axis="columns")
    name = "logit_specificity_effect@size"
    thousands = synthesize(STUDIES.assign(size=people / 1000), covariate="size", method="ml")
    printed = repr(synthesize(STUDIES.assign(size=people), covariate="size", method="ml"))
    (line,) = (line for line in printed.splitlines() if line.startswith(name))
    _, estimate, lower, _, upper = line.split()
    expected = thousands.table.loc[name, ["estimate", "lower", "upper"]] / 1000
    assert list(map(float, (estimate, lower, upper))) == approx(list(expected), abs=5e-5)


def test_printing_names_the_fit_and_escapes_text():
    fit = synthesize(STUDIES[:1].assign(test="<b>CT</b>"), method="ml")
    title, _, sensitivity, *_ = repr(fit).splitlines()
    assert title == "Bivariate model, maximum likelihood, 1 study of <b>CT</b>"
    assert sensitivity.split() == ["sensitivity", "0.839", "0.719", "to", "0.914"]  # 47 of 56
    assert "&lt;b&gt;CT" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bays"}, "unknown method of the bivariate model 'bays'. Did you mean 'bayes'"),
        ({"model": "hsroc"}, "unknown model 'hsroc'. The choices are bivariate"),
        ({"sampler": "nut"}, "Did you mean 'nuts'"),
        ({"method": "ml", "sampler": "nuts"}, "'ml' takes no sampler"),
        ({"method": "bootstrap", "priors": {"sd": "halfnormal(1)"}}, "takes no priors"),
        ({"priors": "halfnormal(1)"}, "priors.*valid dictionary"),
        ({"priors": {"means": "normal(0, 1)"}}, "Did you mean 'mean'"),
        ({"priors": {"mean": "norml(0, 1)"}}, "prior for mean: .* Did you mean 'normal'"),
        ({"priors": {"mean": "beta(8, 2)"}}, "logit scale"),
        ({"priors": {"sd": "normal(0, 1)"}}, "an SD cannot be negative"),
        ({"priors": {"correlation": "uniform(-2, 1)"}}, "from -1 to 1"),
        ({"priors": {"correlation": "lkj(0)"}}, "one number above 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        make_evidence(studies=STUDIES, **options)
    with pytest.raises(InputError, match=message):
        synthesize(STUDIES, **options)


@pytest.mark.parametrize("options", [{"draws": 0}, {"draws": 1.5}, {"seed": -1}, {"seed": True}])
def test_bad_numbers(options):
    with pytest.raises(InputError, match=r"options \((draws|seed)\): .*(or equal to|expected a)"):
        synthesize(STUDIES, **options)


def test_a_seed_fixes_the_draws_and_other_data_get_another_stream(bayes):
    assert_same(bayes, synthesize(STUDIES, cache=False))
    one, other_seed, other_data = (
        synthesize(studies, method="ml", seed=seed).draws["sensitivity"]
        for studies, seed in [(STUDIES, 2**63), (STUDIES, 0), (STUDIES[1:], 2**63)]
    )
    assert max(abs(one.corr(other_seed)), abs(one.corr(other_data))) < 0.04  # 4 standard errors


def test_a_saved_fit_comes_back_whole(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = load_fit(tmp_path / "fit.nc")
    assert_same(fit, loaded)
    assert_frame_equal(fit.influence(), loaded.influence(), check_exact=True)


def test_files_that_cannot_be_written_or_read(bayes, tmp_path):
    with pytest.raises(InputError, match="cannot be saved there"):
        bayes.save(tmp_path / "absent" / "fit.nc")
    (tmp_path / "fit.nc").write_text("study,tp")
    with pytest.raises(InputError, match="not a saved fit"):
        load_fit(tmp_path / "fit.nc")


class TestCache:
    @pytest.fixture(autouse=True)
    def folder(self, monkeypatch, tmp_path):
        monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "cache"))
        return tmp_path / "cache"

    @pytest.fixture
    def fits_made(self, caplog):
        caplog.set_level(logging.INFO, "dxecon")
        return lambda: sum(message.startswith("Fitting") for message in caplog.messages)

    def test_a_cached_fit_is_the_fresh_one_with_its_warnings(self, fits_made):
        fits, heard = [], []
        for _ in range(2):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                fits.append(synthesize(STUDIES[:3].assign(study=["A", "A", "B"]), seed=2**63))
            heard.append([str(w.message) for w in caught if w.category is DxeconWarning])
        assert fits_made() == 1
        assert heard[0] == heard[1] == [*fits[0].studies.notes, *fits[0].notes] != []
        assert_same(*fits)
        assert_same(fits[0].alternative, fits[1].alternative)

    def test_the_key_is_the_table_and_options_not_the_file(self, fits_made, tmp_path):
        synthesize(STUDIES, method="ml")
        STUDIES.to_csv(tmp_path / "saved.csv", index=False, sep=";")
        moved = synthesize(tmp_path / "saved.csv", method="ml")
        assert (fits_made(), moved.studies.source) == (1, "saved.csv")
        synthesize(STUDIES.assign(tp=STUDIES["tp"] + 1), method="ml")
        for options in ({"seed": 2}, {"draws": 5}, {"cache": False}):
            synthesize(STUDIES, method="ml", **options)
        assert fits_made() == 5

    @pytest.mark.parametrize("damage", ["cut short", "overwritten"])
    def test_a_damaged_entry_is_refitted_and_replaced(self, folder, fits_made, damage):
        fresh = synthesize(STUDIES, method="ml")
        (path,) = folder.rglob("*.nc")
        raw = path.read_bytes()
        start = raw.index(fresh.draws["correlation"].to_numpy()[:1].tobytes())
        path.write_bytes(
            raw[:start] + (b"" if damage == "cut short" else bytes(8) + raw[start + 8 :])
        )
        assert_same(fresh, synthesize(STUDIES, method="ml"))
        synthesize(STUDIES, method="ml")
        assert fits_made() == 2

    def test_an_unwritable_cache_fails_nothing(self, folder):
        folder.write_text("a file where the folder should be")
        assert synthesize(STUDIES, method="ml").passed


def test_moses_littenberg_is_the_least_squares_line():
    tp, fp, fn, tn = STUDIES[["tp", "fp", "fn", "tn"]].to_numpy().T + 0.5
    se, fpf = logit(tp / (tp + fn)), logit(fp / (fp + tn))
    expected, found = stats.linregress(se + fpf, se - fpf), moses_littenberg(STUDIES)
    assert (found.intercept, found.slope) == approx((expected.intercept, expected.slope))
    fpf, se = logit(found.curve().to_numpy().T)
    assert se - fpf == approx(expected.intercept + expected.slope * (se + fpf))
    assert "superseded; for teaching" in repr(found)


def test_moses_littenberg_needs_studies_that_differ():
    with pytest.raises(InputError, match="needs two studies"):
        moses_littenberg(STUDIES[:1])
    with pytest.raises(FitError, match="the same in every study"):
        moses_littenberg(STUDIES.assign(fp=5, tn=50))
