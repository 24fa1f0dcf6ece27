"""Other people's files, byte for byte. Expected values are read off them or their tidy copies."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, evaluate, read_psa, synthesize
from dxecon.synthesis.data.studies import CELLS, read_studies

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")


@pytest.fixture
def found(shared):
    return shared / "data" / "as-found"


def counts(studies):
    return studies.table[CELLS].to_numpy().tolist()


@pytest.mark.parametrize("name", ["metadta_app_Standard.csv", "metadta_app_QA_Cov.csv"])
def test_metadta_app(found, name):
    studies = read_studies(found / name)
    assert (len(studies), studies.names[0]) == (13, "Flicker 1997")
    assert counts(studies)[::12] == [[188, 35, 28, 48], [21, 41, 3, 124]]


def test_metadta_ratings_and_covariates(found):
    path = found / "metadta_app_QA_Cov.csv"
    assert " ".join(read_studies(path).ratings.iloc[0]) == "high high high unclear low unclear low"
    assert read_studies(path, where={"Country": "Hong Kong"}).names == ["Tang 2003"]
    assert len(read_studies(path, where={"rob_PS": "low"})) == 5
    plain = synthesize(found / "metadta_app_Standard.csv", method="ml", draws=10)
    assert synthesize(path, method="ml", draws=10).table.equals(plain.table)
    assert read_studies(path, covariates=["Threshold"]).table["Threshold"][2] == 4.1


@pytest.mark.parametrize(
    ("name", "tidy", "options"),
    [
        ("stata_metadta_telomerase.dta", "telomerase.csv", {}),
        ("tsd25_BNP_data.txt", "bnp.csv", {}),
        ("tsd25_OC-Sensor.csv", "fit_ocsensor.csv", {"several_cutoffs": True}),
    ],
)
def test_a_file_gives_the_counts_of_its_tidy_copy(found, name, tidy, options):
    studies = read_studies(found / name, **options)
    expected = pd.read_csv(found.parent / "studies" / tidy)
    assert counts(studies) == expected[CELLS].to_numpy().tolist()
    if options:
        assert studies.table["cutoff"].tolist() == expected["threshold"].tolist()
    else:
        assert len(studies) == len(expected)


def test_metadta_long_and_wide(found):
    long = read_studies(found / "stata_metadta_ascus.csv", several_tests=True)
    assert (long.tests, len(long), counts(long)[0]) == (("RepC", "HC2"), 10, [6, 14, 4, 28])
    path = found / "stata_metadta_hpvcyto_wide.csv"
    wide = read_studies(path, several_tests=True)
    assert wide.table["test"].value_counts().to_dict() == {"HC2": 17, "LBC": 10, "CC": 9}
    assert counts(wide)[:2] == [[331, 1523, 44, 6599], [363, 1652, 12, 6470]]
    assert len(read_studies(path, test="HC2", where={"location": "C & S America"})) == 2


def test_savi(found):
    psa = read_psa(*(found / f"savi_{part}.csv" for part in ("effects", "parameters", "costs")))
    assert (psa.strategies, psa.draws.shape) == (("Strategy 1", "Strategy 2"), (1000, 23))
    first = psa.draws.loc[0, ["theta19", "cost.Strategy 2", "qalys.Strategy 1"]]
    assert first.tolist() == [0.2995927782, 1675.4973115237, 0.5962546542]


def test_bceaweb(found):
    psa = read_psa([found / f"bceaweb_smoking_{part}.csv" for part in ("parameters", "results")])
    assert psa.strategies[:2] == ("No.treatment", "Self.help")
    first = psa.draws.loc[0, ["p1", "cost.No.treatment", "cost.Self.help", "qalys.Self.help"]]
    assert first.tolist() == [0.0684795593958209, 0, 41.8180777845094, 0.784134863176005]


@pytest.mark.parametrize("name", ["codaIndex", "coda1", "coda2"])
def test_winbugs(found, simple, name):
    model = simple(parameters={"b": {"draws": found / f"winbugs_{name}.txt"}})
    draws = evaluate(model, draws=500).draws.filter(like="b.")
    chains = [np.loadtxt(found / f"winbugs_coda{chain}.txt")[:, 1] for chain in (1, 2)]
    assert list(draws)[:4] == ["b.deviance", "b.mu.theta", "b.sigma.theta", "b.theta_1"]
    expected = np.hstack([chain.reshape(11, 250) for chain in chains]).T
    assert sorted(draws.to_numpy().tolist()) == sorted(expected.tolist())


def test_ons(found, lookup):
    workbook = found / "ons_nationallifetables3yreng.xlsx"
    males, _ = lookup(life_table=found / "ons_lt_male_1719.csv")
    assert (len(males), males[0], males[100]) == (101, 0.004312, 0.38807)
    assert lookup(life_table=workbook, period="2017-19", sex="male")[0] == males
    assert lookup(life_table=f"{workbook}#2018-2020", sex="female")[0][100] == 0.348823
    # The published survivors of each sex, who start at 100,000 each, and their deaths at 97.
    mixed, _ = lookup(life_table=workbook, period="2018-2020", sex="mixed")
    assert mixed[97] == approx((1109.7 + 2065.5) / (3531.5 + 7453.2), abs=2e-5)
    with pytest.raises(
        InputError, match="life tables are 2018-2020, 2017-2019.*`period: 2018-2020`"
    ):
        lookup(life_table=workbook, sex="male")


def test_usa(found, lookup):
    path = found / "life_table_usa_2015.csv"
    with pytest.raises(InputError, match="no heading says whether.*holds: rates"):
        lookup(life_table=path, sex="male")
    assert lookup(life_table=path, sex="male", holds="rates")[0][109] == approx(
        1 - math.exp(-0.671391)
    )
    assert lookup(life_table=path, sex="mixed", holds="rates")[0][0] == approx(
        1 - math.exp(-0.005907)
    )
    assert lookup(file=path, key="age", value="Total")[0][110] == 0.56768
