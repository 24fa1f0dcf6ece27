"""Users' text stays text, confidential values stay out, and the command behaves."""

import csv
import io
import zipfile

import feature_models as models
import numpy as np
import openpyxl
import outside
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, evaluate, export_run, read_psa

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
NAMES = [
    "=1+1",
    "<b>",
    'a"b',
    "../x",
    "CA-125 ≥ 35",
    "<r>x</r>",
    '"); stop("x',
    "a\\b, {{c}} \U0001f600",
]
HOSTILE = 'x\nstop("ran")\r\u2028stop("ran") \x07 =HYPERLINK("x")'


@pytest.fixture(scope="module")
def named():
    cost = {"value": 40, "label": HOSTILE, "source": "=2+2"}
    tests = {"A": {"sensitivity": "beta(8, 2)", "specificity": 0.9, "cost": cost}}
    strategies = {
        name: {"rule": "A", "with": {"A.cost": f"A.cost + {at}"}} for at, name in enumerate(NAMES)
    }
    return evaluate(models.model(tests=tests, strategies=strategies, title=HOSTILE))


def unzipped(paths):
    parts = {}
    for path in paths:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as file:
                parts |= {name: file.read(name) for name in file.namelist()}
        else:
            parts[path.name] = path.read_bytes()
    return parts


def pack(model, folder, **options):
    run = evaluate(model)
    return [
        path for name in ("m.xlsx", "m.R") for path in export_run(run, folder / name, **options)
    ]


def test_names_stay_text_in_the_workbook(named, tmp_path):
    (path,) = export_run(named, tmp_path / "m.xlsx")
    cells = [c for sheet in openpyxl.load_workbook(path) for row in sheet.iter_rows() for c in row]
    texts = {cell.value for cell in cells if cell.data_type == "s"}
    assert {*NAMES, "=2+2"} <= texts
    formulas = " ".join(str(cell.value) for cell in cells if cell.data_type == "f")
    assert not any(text in formulas for text in (*NAMES, "HYPERLINK", "2+2"))
    assert sorted(p.name for p in tmp_path.iterdir()) == [".dxecon-files", "m.xlsx"]


@pytest.mark.slow
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_names_stay_text_in_r(named, tmp_path, monkeypatch, locale):
    monkeypatch.setenv("LC_ALL", locale)
    script, _ = export_run(named, tmp_path / "my model.R")
    printed, psa, _ = outside.run_in_r(script)
    assert list(printed["strategy"]) == ["'=1+1", *NAMES[1:]]
    assert list(psa)[: len(NAMES)] == [f"cost.{name}" for name in NAMES]


def secrets(x, **more):
    """Models in which one confidential value, in each kind of place, rests on `x`."""

    def secret(value):
        return {"value": value, "confidential": True, "source": f"Offer of {value}", **more}

    def test(**keys):
        return {"A": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": 40} | keys}

    def cohort(utility, cycles=9, **sections):
        well = {"utility": utility, "cost": 10, "to": {"dead": 0.4, "well": "rest"}}
        chain = {"cycles": cycles, "states": {"well": well, "dead": {"alive": False}}}
        life = {"life": {"markov": "course", "start": "well"}}
        return models.paying("life.qalys", markov={"course": chain}, cohorts=life, **sections)

    def offer(cost, strategy):
        return models.model(
            parameters={"price": secret(50)},
            tests=test(cost=cost) | b,
            strategies={"Test": "A", "Offer": strategy},
        )

    table = pd.DataFrame({"k": [0, 5], "v": [x, x / 2]})
    thirds = {"hi": "p", "mid": "3 * p", "lo": 1 - x}
    b = {"B": {"sensitivity": 0.7, "specificity": 0.8}}
    return {
        "price": lambda: models.model(tests=test(cost=secret(1000 * x))),
        "formula": lambda: models.model(tests=test(cost=secret(f"1000 * (1 - {x})"))),
        "distribution": lambda: models.paying(
            "c", parameters={"c": secret(f"gamma(mean={x}, se=0.1)")}
        ),
        "argument": lambda: models.paying("gamma(mean=c, se=0.1)", parameters={"c": secret(x)}),
        "prevalence": lambda: models.model(prevalence=secret(x)),
        "utility": lambda: cohort(secret(x)),
        "horizon": lambda: cohort(0.8, secret(round(20 * x))),
        "lookup": lambda: cohort(
            "u(time)",
            lookups={
                "u": {
                    "file": table,
                    "key": "k",
                    "value": "v",
                    "beyond": "nearest",
                    "confidential": True,
                }
            },
        ),
        "with": lambda: models.model(
            tests=test(cost=secret(50)),
            strategies={"Test": "A", "Offer": {"rule": "A", "with": {"A.cost": x}}},
        ),
        "with of another name": lambda: offer("price", {"rule": "A", "with": {"A.cost": x}}),
        "with along a pathway": lambda: offer(
            "price + 20", {"rule": "B", "positive": {"rule": "A", "with": {"A.cost": x}}}
        ),
        "boundary": lambda: models.treated_for(
            "ifelse(time_in_state < dur, 1000, 0)", parameters={"dur": secret(round(x, 1))}
        ),
        "set": lambda: offer("price", "A").replace({"A.cost": x}),
        "copula": lambda: models.model(
            tests=test(sensitivity=secret(x)) | b,
            dependence={"pair": {"tests": ["A", "B"], "latent_correlation": 0.5}},
            strategies={"Both": "B and A"},
        ),
        "one of a whole": lambda: models.model(
            prevalence=None, states={"diseased": secret(x), "healthy": 1 - x}
        ),
        "two of a whole": lambda: models.model(
            parameters={"p": secret(x / 4)},
            tests={"A": {"results": dict.fromkeys(("diseased", "healthy"), thirds)}},
            strategies={"Test": {"test": "A", "hi": "treat", "mid": "treat", "lo": "discharge"}},
        ),
        "dirichlet": lambda: models.paying(
            "mix.a", parameters={"mix": {"dirichlet": {"a": 100 * x, "b": 7}, "confidential": True}}
        ),
    }


@pytest.mark.parametrize("kind", secrets(0))
def test_a_redacted_pack_is_the_same_whatever_the_secret(kind, tmp_path):
    first, second = (
        unzipped(pack(secrets(x)[kind](), tmp_path / str(x), redact=True)) for x in (0.7319, 0.4177)
    )
    assert first == second
    assert not any(b"7319" in part or b"731.9" in part for part in first.values())
    plain = unzipped(pack(secrets(0.7319)[kind](), tmp_path))
    assert (
        plain != first and b"CONFIDENTIAL" in plain["m.R"] and b"FF00FFFF" in plain["xl/styles.xml"]
    )


def test_results_that_rest_on_a_confidential_horizon_are_marked(tmp_path):
    workbook, script, _ = pack(secrets(0.5)["horizon"](), tmp_path)
    _, cost, qalys = openpyxl.load_workbook(workbook)["Results"][11][:3]  # of the strategy Test
    assert [cell.font.underline for cell in (cost, qalys)] == ["single", None]
    assert "results would reveal them" in script.read_text("utf-8")


def test_what_does_not_rest_on_the_secret_stays(tmp_path):
    model = secrets(0.7319)["price"]()
    found = outside.table_in(
        outside.values_of(pack(model, tmp_path, redact=True)[0]), "Results", "Cost and"
    )
    true = outside.at_means(evaluate(model))
    assert list(found["Cost"]) == [approx(true[0, 0]), "#N/A"]
    assert list(found["QALYs"]) == approx(list(true[:, 1]))


def test_a_public_value_gives_a_whole_run_on_it(tmp_path):
    paths = pack(secrets(0.7319, public=800)["price"](), tmp_path, redact=True)
    book, public = outside.values_of(paths[0]), evaluate(secrets(0.8)["price"]())
    assert outside.totals_in(book) == approx(outside.at_means(public))
    assert outside.verdict_in(book).startswith("Every result agrees")
    assert not any(b"731.9" in part for part in unzipped(paths).values())


@pytest.mark.slow
def test_whoever_knows_the_secret_can_type_it_back_in(tmp_path):
    model = secrets(0.7319)["price"]()
    workbook, script, _ = pack(model, tmp_path, redact=True)
    true = outside.at_means(evaluate(model))
    blank, filled = outside.recalculated(tmp_path, [(workbook, {}), (workbook, {"A_cost": 731.9})])
    assert "redacted" in outside.verdict_in(blank)
    outside.same_as_stored(workbook, blank)
    assert outside.totals_in(filled) == approx(true)
    assert list(np.isnan(outside.run_in_r(script)[0]["cost"])) == [False, True]
    assert outside.run_in_r(script, {"A_cost": 731.9})[0]["cost"].to_numpy() == approx(true[:, 0])


def test_the_command_exports_a_saved_run(cli, shared, tmp_path):
    assert cli("run", shared / "examples" / "triage.yaml", "--draws", 5, "--out", tmp_path)[0] == 0
    status, printed, _ = cli(
        "export", tmp_path, "--format", "r", "--out", tmp_path / "pack" / "m.r"
    )
    assert status == 0 and "m.r and" in printed and "m_draws.csv" in printed
    assert cli("export", tmp_path / "run.nc", "--out", tmp_path / "M.XLSX")[0] == 0
    means = pd.read_csv(tmp_path / "tables" / "deterministic.csv").set_index("strategy")
    found = outside.table_in(outside.values_of(tmp_path / "M.XLSX"), "Results", "Cost and")
    assert dict(found["Cost"]) == approx(dict(means["cost"]))


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("m.pdf", None, "does not tell the format"),
        ("m.xlsx", "docx", "should end in .docx"),
        ("m", "excel", "unknown format 'excel'"),
        ("", "xlsx", "this is a folder"),
    ],
)
def test_a_doubtful_request_is_refused(named, tmp_path, name, format, message):
    with pytest.raises(InputError, match=message):
        export_run(named, tmp_path / name, format=format)
    assert not list(tmp_path.iterdir())


def test_a_psa_from_elsewhere_has_no_model_to_export(named, tmp_path):
    psa = read_psa(named.draws)
    with pytest.raises(InputError, match="no model to write as xlsx"):
        export_run(psa, tmp_path / "m.xlsx")
    costs = next(p for p in export_run(psa, tmp_path / "m", format="savi") if "cost" in p.name)
    assert len(list(csv.reader(io.StringIO(costs.read_text("utf-8"))))) == 1 + len(psa.draws)
