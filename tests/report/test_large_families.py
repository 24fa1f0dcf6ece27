"""Families too large to show whole. Net benefit is a parabola, so every answer has a closed form.

The strategy with dose t costs t^2 / 2 times the willingness to pay, and gives t times `effect`
QALYs. So the best dose is `effect`, and it is worth effect^2 / 2 QALYs.
"""

import zipfile

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate, export_run, load_run, read_psa, write_report
from dxecon.export.word import assembly

WTP = 20_000
DOSES = [step / 100 for step in range(301)]


def family(effect=1.0, dose="t", doses=DOSES, **more):
    """Each dose, and a wasteful copy of it that costs 1 more."""
    return Model(
        prevalence=0.5,
        parameters={"effect": effect, "dose": 0, "waste": 0},
        strategies={
            "Nothing": "discharge",
            "Dose {t} wasting {w}": {
                "for": {"t": doses[1:], "w": [0, 1]},
                "with": {"dose": dose, "waste": "w"},
                "action": "treat",
            },
        },
        outcomes={
            state: {
                "treat": {"cost": f"{WTP} * dose * dose / 2 + waste", "qalys": "dose * effect"},
                "discharge": {},
            }
            for state in ("diseased", "healthy")
        },
        **{"settings": {"wtp": [WTP]}} | more,
    )


def names(first, last, waste):
    return {f"Dose {step / 100} wasting {waste}" for step in range(first, last + 1)}


@pytest.fixture(scope="module")
def run():
    return evaluate(family(effect=1.004, sweeps={"Effect": {"effect": [2.5, 2.52]}}))


def test_the_leading_strategies_are_printed_and_the_table_has_all(run):
    result = run.incremental()
    assert len(result.table) == 601
    assert set(result.printed_table()["strategy"]) == {
        "Nothing",
        *names(71, 130, 0),
        *names(96, 105, 1),
    }
    assert "the 60 of the 301 on the frontier" in repr(result)
    assert "more rows" not in repr(result)


def test_a_sweep_finds_winners_that_do_not_lead_the_base_case(run):
    changes = run.sweep({"effect": [2.5, 2.52]}).details["changes"]
    assert list(changes["value"]) == approx([2.505, 2.515])
    assert list(changes["above"]) == ["Dose 2.51 wasting 0", "Dose 2.52 wasting 0"]


def test_what_compares_only_the_leading_strategies_says_so(run):
    for result in (run.switching_values(), run.tornado(), run.dependence_sweep()):
        assert "the 71 leading strategies of 601" in " ".join(result.notes)
    (row,) = run.switching_values().table.query("input == 'effect'").itertuples()
    assert (row.switch_below, row.switch_above) == approx((0.995, 1.005))


def test_a_redacted_report_does_not_tell_which_strategies_lead():
    def shown(effect):
        secret = evaluate(family(effect={"value": effect, "confidential": True}, doses=DOSES[::8]))
        blocks = assembly.report(secret, redact=True).blocks
        return [(block["caption"], block.get("rows")) for block in blocks if "caption" in block]

    tables = shown(1)
    assert tables == shown(2)
    assert tables[0][0].endswith("Only the first 60 of 75 strategies are shown.")


def test_one_draw_is_made_only_if_nothing_is_uncertain(run):
    assert len(run.draws) == 1
    assert family(effect="normal(1, 0.1)").structure.draws == 10_000
    assert family(dose="normal(t, 0.1)").structure.draws == 10_000
    assert family(settings={"draws": 2_000}).structure.draws == 2_000


def test_too_many_draws_are_refused_with_the_number_that_fits():
    with pytest.raises(InputError, match=f"`--draws {40_000_000 // 601}`"):
        evaluate(family(effect="normal(1, 0.1)", settings={"draws": 100_000}))


def test_evppi_counts_gains_in_every_direction():
    """Learning x is worth E[x^2 / 2]. The 30 likeliest gainers, alone, give too little."""
    x = np.random.default_rng(1).normal(size=500)
    columns = {"x": x}
    for dose in np.linspace(-3, 3, 401):
        columns |= {f"cost.{dose:.3f}": dose**2 / 2 + 0 * x, f"qalys.{dose:.3f}": dose * x}
    (found,) = read_psa(pd.DataFrame(columns), wtp=1).evppi().table["evppi"]
    assert found == approx(x.var() / 2, rel=0.02)  # 30 doses stand for the whole line


@pytest.mark.slow
def test_the_report_shows_the_leading_strategies_and_its_files_hold_all(run, tmp_path):
    page = write_report(run, tmp_path / "results").read_text(encoding="utf-8")
    for name in ("strategies", "net_benefit", "ceac", "accuracy", "prevalence", "sweep_effect"):
        table = pd.read_csv(tmp_path / "results" / "tables" / f"{name}.csv")
        assert set(table["strategy"]) == set(run.strategies)
    saved = load_run(tmp_path / "results")
    assert saved.alert == ""
    pd.testing.assert_frame_equal(saved.draws, run.draws)
    with zipfile.ZipFile(export_run(saved, tmp_path / "report.docx")[0]) as word:
        document = word.read("word/document.xml").decode()
    for text in (page, document):
        assert "Dose 1.0 wasting 0 is the best strategy" in text
        assert "Of 601 strategies, the 71 leading ones are shown" in text
        assert "one draw was made" in text
        assert "Dose 2.0 wasting 1" not in text


def test_a_strategy_far_from_the_lead_gives_a_switching_value():
    """Each true positive gains 10,000. The dear test misses 10% more of the half who are ill."""
    tests = {
        "Cheap": {"sensitivity": 0.8, "specificity": 1, "cost": 100},
        "Dear": {"sensitivity": 0.7, "specificity": 1, "cost": 200},
    }
    wasting = {"for": {"w": list(range(60))}, "with": {"waste": "w"}}
    model = Model(
        settings={"wtp": [WTP]},
        prevalence=0.5,
        parameters={"waste": 0},
        tests=tests,
        strategies={"Nothing": "discharge"}
        | {f"{test} wasting {{w}}": {"rule": test} | wasting for test in tests},
        outcomes={
            "diseased": {"treat": {"cost": "waste", "qalys": 0.5}, "discharge": {}},
            "healthy": {"treat": {}, "discharge": {}},
        },
    )
    run = evaluate(model)
    result = run.switching_values()
    (row,) = result.table.query("input == 'Cheap.cost'").itertuples()
    assert (row.switch_above, row.best_above) == (approx(700), "Dear wasting 0")
    assert "Dear wasting 0" not in run.simulation.context.leading
    assert "All 121 strategies were compared" in " ".join(result.notes)
