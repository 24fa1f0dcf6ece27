"""A PSA as other software writes it: its results are found, and its outputs are not inputs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, read_psa

INPUTS = Path(__file__).parent / "inputs"

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

LAYOUTS = [["long_psa.csv"], ["hesim_costs.csv", "hesim_qalys.csv"], ["amua_psa.csv"]]
COSTS, QALYS = [[1000, 1200, 900, 1100], [3000, 3400, 2800, 3200]], [4.05, 4.25]


def table(name):
    return pd.read_csv(INPUTS / name)


def assert_right(psa, inputs=()):
    """The four draws that each of the files holds."""
    draws = psa.draws
    assert approx(np.array(COSTS)) == draws.filter(regex=r"^cost\.").to_numpy().T
    assert draws.filter(regex=r"^qalys\.").mean().tolist() == approx(QALYS)
    assert list(draws.columns[:-4]) == list(inputs)


def remedy(*sources, said):
    """The options that a refusal offers, as `read_psa` takes them."""
    with pytest.raises(InputError, match=said) as refusal:
        read_psa(*sources)
    offered = re.findall(r'--(column|where) "(.+?)=(.+?)"', str(refusal.value))
    return {
        key: {name: value for own, name, value in offered if own == option}
        for key, option in (("columns", "column"), ("where", "where"))
    }


@pytest.mark.slow
@pytest.mark.parametrize("names", LAYOUTS)
def test_the_command_reports_each_layout(cli, tmp_path, names):
    assert cli("psa", *(INPUTS / name for name in names), "--out", tmp_path)[0] == 0
    found = pd.read_csv(tmp_path / "tables/strategies.csv")
    assert found["cost"].tolist() == approx([1050, 3100])
    assert found["qalys"].tolist() == approx(QALYS)
    assert found["icer"][1] == approx(10_250)


@pytest.mark.parametrize("names", [*LAYOUTS, LAYOUTS[1][::-1]])
def test_each_layout_is_read_whole(names):
    assert_right(read_psa([INPUTS / name for name in names]), ["p"] if "amua" in names[0] else [])


def test_long_rows_are_paired_by_their_draw_and_not_their_order():
    shuffled = table("hesim_qalys.csv").iloc[[6, 1, 0, 7, 3, 2, 5, 4]]
    psa = read_psa(table("hesim_costs.csv"), shuffled, pd.DataFrame({"p": [1.5, 2, 3, 4]}))
    assert psa.draws["qalys.Strategy 2"].tolist() == [4.3, 4.4, 4.0, 4.3]
    assert_right(psa, ["p"])


def test_in_a_long_table_an_input_is_the_same_for_every_strategy():
    long = table("long_psa.csv")
    psa = read_psa(long.assign(p=long["sample"] / 10, life_years=long["qalys"] + 1))
    assert_right(psa, ["p"])
    assert "'life_years'" in psa.notes[0]


@pytest.mark.parametrize(
    "header",
    [
        [".index", ".strategy_names", ".cost", ".effect"],
        ["Iteration", "Arm", "Total costs (£)", "QALY"],
        ["sim", "Intervention", "Cost", "Effectiveness"],
    ],
)
def test_other_headings_of_a_long_table(header):
    assert_right(read_psa(table("long_psa.csv").set_axis(header, axis="columns")))


def test_a_long_table_may_lack_draw_numbers_or_end_in_means(tmp_path):
    assert_right(
        read_psa(
            table("long_psa.csv")
            .drop(columns="sample")
            .sort_values("strategy", ascending=False, kind="stable")
        )
    )
    text = (INPUTS / "long_psa.csv").read_text().replace("Usual", "Lower dose")
    (tmp_path / "a.csv").write_text(
        f"My PSA\n{text}Mean,Lower dose,1050,4.05\nMean,Scan,3100,4.25\n"
    )
    assert_right(read_psa(tmp_path / "a.csv"))


@pytest.mark.parametrize("with_total", [True, False])
def test_costs_by_category_are_counted_once(with_total):
    total = table("hesim_costs.csv")
    parts = [total.assign(category=name, costs=total["costs"] / 2) for name in ("drug", "medical")]
    costs = pd.concat([*parts, total] if with_total else parts)
    assert_right(read_psa(costs, table("hesim_qalys.csv")))


@pytest.mark.parametrize(("column", "other"), [("dr", 0), ("grp_id", 2)])
def test_several_discount_rates_or_groups_must_be_chosen_among(column, other):
    qalys = table("hesim_qalys.csv")
    sources = table("hesim_costs.csv"), pd.concat([qalys.assign(qalys=9, **{column: other}), qalys])
    assert_right(read_psa(*sources, **remedy(*sources, said=f"differ in {column}")))


@pytest.mark.slow
def test_the_command_takes_the_choice(cli, tmp_path):
    qalys = table("hesim_qalys.csv")
    pd.concat([qalys.assign(qalys=9, dr=0), qalys]).to_csv(tmp_path / "qalys.csv", index=False)
    files = INPUTS / "hesim_costs.csv", tmp_path / "qalys.csv"
    status, out, _ = cli("psa", *files, "--where", "dr>0", "--out", tmp_path / "out")
    assert status == 0 and "10,250" in out


def test_each_remedy_that_names_a_column_works():
    long = table("long_psa.csv")
    for source, said in [
        (long.rename(columns={"strategy": "Pathway"}), "If each row is of one strategy"),
        (long.assign(effect=0), "'qalys' and 'effect' could each hold"),
    ]:
        assert_right(read_psa(source, **remedy(source, said=said)), source.columns[4:])


def test_amua_may_call_its_outcomes_anything(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        (INPUTS / "amua_psa.csv").read_text().replace("QALYs", "QALE")
    )
    with pytest.raises(
        InputError, match="outcomes are Cost, QALE and ICER.*--column qalys=HEADING"
    ):
        read_psa(path)
    assert_right(read_psa(path, columns={"qalys": "QALE"}), ["p"])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda long: long.drop(index=3), "no row of draw '2' and strategy 'Scan'"),
        (lambda long: long.iloc[[*range(8), 0]], "rows 1 and 9: each is of draw '1'"),
        (lambda long: long.drop(columns="qalys"), "no column of qalys"),
        (lambda long: long.iloc[:2, 1:], "these are means"),
        (lambda long: long.melt(["sample", "strategy"]), "Give each a column of its own"),
        (lambda long: long.merge(pd.Series([1, 2], name="state_id"), "cross"), "parts of a total"),
    ],
)
def test_a_faulty_long_table_is_refused_for_its_own_fault(change, said):
    with pytest.raises(InputError, match=said) as refusal:
        read_psa(change(table("long_psa.csv")))
    assert "cost.Usual" not in str(refusal.value)


def test_a_column_added_to_amuas_export_does_not_make_its_icers_an_input(tmp_path):
    header, *rows = (INPUTS / "amua_psa.csv").read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([f"{header},Notes", *(f"{row},ok" for row in rows)]))
    assert_right(read_psa(tmp_path / "a.csv"), ["p"])


def test_the_numbers_of_the_draws_are_no_input_wherever_they_stand():
    source = wide("cost.{}", "qalys.{}", "ICER").assign(Iteration=["10.0", "20.0", "30.0", "50.0"])
    assert_right(read_psa(source), ["p"])


def test_two_long_tables_must_be_of_the_same_draws():
    qalys = table("hesim_qalys.csv")
    with pytest.raises(InputError, match="has the draws 5, 6, 7 and 8"):
        read_psa(table("hesim_costs.csv"), qalys.assign(sample=qalys["sample"] + 4))


def test_an_output_of_treeage_is_not_valued_as_an_input():
    values = read_psa(INPUTS / "treeage_outputs.csv", wtp=20_000).evppi().table
    assert values.sort_values("evppi")["parameters"].tolist() == ["d_utility", "d_response"]


def wide(cost, qalys, other, names=("Usual", "Scan")):
    rng = np.random.default_rng(1)
    columns = {"p": rng.random(4)} | {other.format(name): rng.random(4) for name in names}
    for name, costs, mean in zip(names, COSTS, QALYS, strict=True):
        columns |= {cost.format(name): costs, qalys.format(name): mean}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    "spellings",
    [
        ("Cost ({})", "QALYs ({})", "Biopsies ({})"),
        ("Cost ({})", "QALYs ({})", "LY_{}"),
        ("cost_{}", "qaly_{}", "biopsies_{}"),
        ("cost_{}", "qaly_{}", "cost_drugs_{}"),
        ("{} cost", "{} QALYs", "{} missed cancers"),
        ("cost.{}", "qalys.{}", "biopsies.{}"),
        ("cost.{}", "qalys.{}", "Life expectancy ({})"),
        ("cost.{}", "qalys.{}", "ICER"),
        ("costs{}", "effects{}", "LY{}", ("1", "2")),
    ],
)
def test_a_heading_that_comes_for_each_strategy_is_an_output(spellings):
    assert_right(read_psa(wide(*spellings)), ["p"])


@pytest.mark.parametrize(
    "spellings",
    [
        ("Cost ({})", "QALYs ({})", "d_response_{}"),
        ("cost.{}", "qalys.{}", "{}.sensitivity"),
        ("cost.{}", "qalys.{}", "p_cure_{}"),
        ("costs{}", "effects{}", "theta{}", ("1", "2")),
    ],
)
def test_an_input_may_be_named_for_a_strategy(spellings):
    source = wide(*spellings)
    assert_right(read_psa(source), source.columns[:3])


def test_undiscounted_results_are_not_further_strategies():
    source = wide("{} cost", "{} QALYs", "{} undiscounted cost")
    source[["Usual undiscounted QALYs", "Scan undiscounted QALYs"]] = 5
    assert_right(read_psa(source), ["p"])


def test_an_output_under_merged_labels(tmp_path):
    rows = [f"{at},{COSTS[0][at]},4.05,{at},{COSTS[1][at]},4.25,{at}" for at in range(4)]
    text = "\n".join([",Usual,,,Scan,,", "Run,Cost,QALYs,LYs,Cost,QALYs,LYs", *rows])
    (tmp_path / "a.csv").write_text(text)
    assert_right(read_psa(tmp_path / "a.csv"))


def test_a_column_that_the_user_names_is_an_input():
    psa = read_psa(wide("cost_{}", "qaly_{}", "p_{}"), columns={"cure": "p_Scan"})
    assert_right(psa, ["p", "p_Usual", "cure"])
