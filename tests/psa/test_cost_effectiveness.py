"""Results from draws: small cases worked by hand, then other software's. WTP is 20,000."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from dxecon import InputError, read_psa
from dxecon.psa import incremental_table

STATUS = {"ND": "frontier", "D": "dominated", "ED": "extendedly dominated"}


def psa_of(**strategies):
    columns = {}
    for name, (cost, qalys) in strategies.items():
        columns[f"cost.{name}"], columns[f"qalys.{name}"] = np.broadcast_arrays(
            cost, np.ravel(qalys)
        )
    return read_psa(pd.DataFrame(columns), wtp=20_000)


def chances(psa):
    return psa.ceac().table.query("wtp == 20_000")["probability_best"].tolist()


def evpi(psa):
    return psa.evpi().table.set_index("wtp").loc[20_000, "evpi"]


def frontier(**strategies):
    return psa_of(**strategies).incremental().table.set_index("strategy")


def test_a_near_tie_is_not_a_tie():
    psa = psa_of(A=(0, [20, 20]), B=(0, [20.00001, 20.00003]))
    assert (chances(psa), evpi(psa)) == ([0, 1], 0)


def test_exact_ties_share_the_probability():
    psa = psa_of(A=(0, [1, 1, 0, 1]), B=(0, [1, 1, 0, 0]), C=(0, [0, 1, 1, 0]))
    assert chances(psa) == approx([11 / 24, 5 / 24, 8 / 24])
    assert evpi(psa) == approx(5_000)


def test_equal_costs_equal_qalys_and_twins():
    result = psa_of(
        A=(100, 1), B=(100, 1.2), C=(300, 1.2), D=(500, 1.3), E=(500, 1.3)
    ).incremental()
    table = result.table.set_index("strategy")
    assert table["status"][list("ABCDE")].tolist() == ["dominated", "frontier"] * 2 + ["frontier"]
    assert np.isnan(table.loc["B", "icer"])
    assert table.loc[["D", "E"], "icer"].tolist() == approx([4_000, 4_000])
    assert "D and E are identical" in repr(result)


def test_a_chain_of_extended_dominance():
    table = frontier(A=(0, 0), B=(2000, 0.1), C=(5000, 0.2), D=(9000, 0.3), E=(10_000, 1))
    assert set(table["status"][list("BCD")]) == {"extendedly dominated"}
    assert (table.loc["E", "icer"], table.loc["E", "against"]) == (10_000, "A")


@pytest.mark.parametrize("qalys", [(1, 1.5, 2), (0.1, 0.2, 0.3), (10.1, 10.2, 10.3)])
def test_points_in_line_stay_on_the_frontier(qalys):
    table = frontier(A=(0, qalys[0]), B=(5000, qalys[1]), C=(10_000, qalys[2]))
    assert set(table["status"]) == {"frontier"}


def test_a_difference_of_rounding_alone_buys_nothing():
    assert frontier(A=(10, 0.3), B=(20, 0.1 + 0.2)).loc["B", "status"] == "dominated"


@pytest.mark.parametrize("others", [{}, {"B": (900, 2)}])
def test_a_strategy_without_a_rival_has_no_icer(others):
    psa = psa_of(A=(600, 3), **others)
    assert psa.incremental().table["icer"].isna().all()
    assert (chances(psa)[0], evpi(psa)) == (1, 0)


def test_a_saving_is_read_the_right_way_round():
    psa = psa_of(Usual=(1000, 5), New=(400, 4.99))
    assert psa.incremental().table.set_index("strategy").loc["Usual", "icer"] == approx(60_000)
    new = psa.pairwise().table.iloc[0]
    assert (new["incremental_nmb"], new["incremental_nhb"]) == approx((400, 0.02))
    assert new["reading"] == "saves £60,000 for each QALY lost"
    assert psa.net_benefit().table["rank"].tolist() == [2, 1]


def test_an_icer_is_a_ratio_of_means():
    assert frontier(A=(0, [0, 0]), B=(100, [0.01, -0.005])).loc["B", "icer"] == approx(40_000)


def test_most_often_best_is_not_best():
    table = psa_of(A=(0, [1, 1, 1]), B=(0, [0.9, 0.9, 2])).ceac().table.query("wtp == 20_000")
    assert table["probability_best"].tolist() == approx([2 / 3, 1 / 3])
    assert table["on_frontier"].tolist() == [False, True]


def test_evpi_of_a_normal_net_benefit():
    gain = stats.norm(500, 1000).ppf((np.arange(100_000) + 0.5) / 100_000)
    exact = 1000 * stats.norm.pdf(0.5) - 500 * stats.norm.cdf(-0.5)
    assert evpi(psa_of(A=(0, 0 * gain), B=(0, gain / 20_000))) == approx(exact, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("p,cost.A,qalys.A\n1,1,1\n2,1,1\n3,,\n4,,\n", "row 4: cost.A is blank"),
        ("p,cost.A,qalys.A\n1,1,1\n,1,1\n", "row 3: p is blank"),
        ("cost.A,qalys.A\n1,#DIV/0!\n", "'#DIV/0!'"),
        ("cost.A,qalys.A\n1,inf\n", "'inf'"),
        ("cost.Scan,qalys.scan\n1,1\n", "no column 'qalys.Scan'. Did you mean 'scan'"),
        ("cost.A,qalys.A,effect.A\n1,1,1\n", "columns 2 and 3 both hold"),
        ("run,cost.A,qalys.A\n1,1,1\nMean,1,1\n2,1,1\n", "row 3: 'Mean' is a summary"),
        ("cost.A;qalys.A\n1,234;2\n", "could mean"),
        ("a,b\n1,2\n", "no column is named cost"),
        ("", "empty"),
    ],
)
def test_bad_draws(tmp_path, text, said):
    (tmp_path / "psa.csv").write_text(text)
    with pytest.raises(InputError, match=said):
        read_psa(tmp_path / "psa.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("cost.Dépistage;effect.Dépistage\r\n1.234,5;0,25\r\n\r\n7;1\r\n", "cp1252"),
        ("My PSA\n\nCost.Dépistage\tQALYs.Dépistage\n1234.5\t0.25\n7\t1\n", "utf-16"),
        (',cost.Dépistage,qalys.Dépistage,\n1,"£1,234.50", 2.5e-1,\n2,7,1,\n,,,\n', "utf-8-sig"),
    ],
)
def test_draws_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "psa.csv").write_bytes(text.encode(encoding))
    expected = {"cost.Dépistage": [1234.5, 7], "qalys.Dépistage": [0.25, 1]}
    assert read_psa(tmp_path / "psa.csv").draws.to_dict("list") == expected


def assert_icers_match(table, reference):
    table = table.set_index("strategy")
    assert len(table) == len(reference)
    for row in reference:
        ours = table.loc[row["Strategy"]]
        assert ours["status"] == STATUS[row["Status"]]
        assert ours["icer"] == approx(row["ICER"] or np.nan, rel=1e-6, nan_ok=True)


@pytest.mark.parametrize("name", ["cdiff", "chemo", "smoking"])
def test_the_command_agrees_with_other_software(shared, cli, tmp_path, name):
    reference = json.loads((shared / "reference/psa" / f"{name}.json").read_text())
    wtps = [part for wtp in reference["wtp"] for part in ("--wtp", wtp)]
    assert cli("psa", shared / "data/psa" / reference["csv"], *wtps, "--out", tmp_path)[0] == 0
    exact, tables = reference["numpy_exact"], tmp_path / "tables"
    ceac = pd.read_csv(tables / "ceac.csv").set_index(["strategy", "wtp"])
    for strategy in reference["strategies"]:
        rows = ceac.loc[strategy].loc[reference["wtp"]]
        assert rows["probability_best"].tolist() == approx(exact["ceac"][strategy], rel=1e-6)
        assert rows["expected_loss"].tolist() == approx(exact["expected_loss"][strategy], rel=1e-6)
    values = pd.read_csv(tables / "evpi.csv").set_index("wtp").loc[reference["wtp"], "evpi"]
    assert values.tolist() == approx(exact["evpi"], rel=1e-6)
    assert_icers_match(pd.read_csv(tables / "strategies.csv"), reference["dampack"]["icers"])


def test_a_hundred_strategies_agree_with_dampack(shared):
    reference = json.loads((shared / "reference/psa/hund_strat.json").read_text())
    result = incremental_table(pd.read_csv(shared / "data/psa/hund_strat.csv"))
    assert_icers_match(result.table, reference["dampack_icers"])


def test_a_table_of_means_may_have_titles_above_it(tmp_path):
    rows = "Table,Base case,Means,Pounds\nStrategy,Cost,QALYs\nOld,100,1\nNew,600,1.25\n"
    (tmp_path / "means.csv").write_text(rows)
    assert incremental_table(tmp_path / "means.csv").table["icer"][1] == approx(2_000)


def test_draws_that_are_all_alike_are_not_taken_for_a_row_of_means():
    draws = {"cost.A": 0.1, "qalys.A": 0.7, "cost.B": 85.3, "qalys.B": 0.016}
    assert len(read_psa(pd.DataFrame(draws, index=range(200))).draws) == 200


def test_of_strategies_that_cost_the_same_the_better_is_listed_first():
    means = pd.DataFrame({"strategy": ["Worse", "Better"], "cost": 10, "qalys": [1.0, 2.0]})
    assert list(incremental_table(means).table["strategy"]) == ["Better", "Worse"]
