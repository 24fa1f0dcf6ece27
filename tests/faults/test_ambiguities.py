"""What would be misread stops a new run, and names the choice."""

import pytest

from dxecon import InputError, evaluate, export_run, load_model

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

MODEL = """\
format: 1
settings: {draws: 20, wtp: 20000}
prevalence: 0.1
parameters: {price: 40}
tests:
  Scan: {sensitivity: 0.9, specificity: 0.8, cost: price}
strategies:
  Wait: discharge
  Scan: Scan
outcomes:
  diseased: {treat: {cost: 900, qalys: 0.250}, discharge: {qalys: 1.250}}
  healthy: {treat: {cost: {visit: 500}}, discharge: {}}
"""
THOUSANDS = "2.900 is read as 2.9. For thousands, write 2900. Otherwise write 2.9."


def edited(folder, old, new):
    (folder / "model.yaml").write_text(MODEL.replace(old, new))
    return folder / "model.yaml"


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("cost: 900", "cost: 2.900", THOUSANDS),
        ("visit: 500", "visit: 2.900", THOUSANDS),
        ("price: 40", "price: 2.900", THOUSANDS),
        ("Scan: Scan", "Scan: {rule: Scan, with: {price: 2.900}}", THOUSANDS),
        ("format: 1", "scenarios: {Dear: {Scan.cost: 2.900}}", THOUSANDS),
        ("wtp: 20000", "wtp: 20.000", "For thousands, write 20000."),
        ("Scan: Scan", '"At {price}": {for: {price: [30, 60]}, rule: Scan}', "use `with`"),
        ("price: 40", "price: {value: 40, public: 50}", "Add `confidential: true`"),
    ],
)
def test_it_stops(cli, tmp_path, old, new, told):
    status, _, error = cli("run", edited(tmp_path, old, new), "--out", tmp_path / "results")
    assert status and told in " ".join(error.split()) and not (tmp_path / "results").exists()


def test_plain_decimals_run(tmp_path):
    table = evaluate(load_model(edited(tmp_path, "price: 40", "price: 2.9"))).incremental().table
    cost = table.set_index("strategy")["cost"]["Scan"]
    assert cost == pytest.approx(2.9 + 0.09 * 900 + 0.18 * 500)


def test_an_earlier_run_with_an_unmarked_secret_gives_no_redacted_copy(tmp_path, monkeypatch):
    model = load_model(edited(tmp_path, "price: 40", "price: {value: 40, public: 50}"))
    with monkeypatch.context() as patch:
        patch.setattr("dxecon.decision.validity.faults._FINDERS", ())
        run = evaluate(model)
    with pytest.raises(InputError, match="confidential: true"):
        export_run(run, tmp_path / "model.xlsx", redact=True)


def test_a_file_that_shows_how_it_writes_numbers_is_believed(tmp_path):
    (tmp_path / "prices.csv").write_text("c;other\n2.900;1,5\n1.250,5;2,5\n")
    family = '"At {c}": {for: prices.csv, action: discharge, cost: c}'
    table = evaluate(load_model(edited(tmp_path, "Scan: Scan", family))).incremental().table
    assert dict(zip(table["strategy"], table["cost"], strict=True)) == pytest.approx(
        {"Wait": 0, "At 2.900": 2900, "At 1.250,5": 1250.5}
    )


def test_a_beta_that_may_be_a_mean_and_its_error_stops(simple):
    with pytest.raises(InputError, match=r"write beta\(mean=0.1, se=0.02\)"):
        evaluate(simple(prevalence="beta(0.1, 0.02)"))
    drawn = evaluate(simple(prevalence="beta(a=0.1, b=0.02)")).draws["prevalence"]
    assert drawn.mean() == pytest.approx(0.1 / 0.12, abs=4 * 0.35 / 200**0.5)
