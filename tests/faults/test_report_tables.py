"""Each table of a report names a CSV file, and that file holds the numbers shown."""

import re

import numpy as np
import pandas as pd
import pytest
from report_pages import tables_of

NUMBER = re.compile(r"-?[0-9][0-9,]*(?:\.([0-9]+))?")
NUMBERS_ALONE = re.compile(r"[-0-9,.() ]+( to [-0-9,.()]+)?")


def assert_every_table_is_in_its_file(folder):
    tables = tables_of(folder)
    assert tables
    for table in tables:
        cells = pd.read_csv(folder / table.csv, dtype=str).to_numpy().ravel()
        held = pd.to_numeric(pd.Series(cells), errors="coerce").dropna().to_numpy()
        for cell in table.cells.to_numpy().ravel():
            if NUMBERS_ALONE.fullmatch(cell) and cell not in cells:
                for number in NUMBER.finditer(cell):
                    gap = np.abs(held - float(number[0].replace(",", ""))).min()
                    assert gap <= 0.5001 * 10.0 ** -len(number[1] or ""), (table.caption, cell)
    return {table.caption: table.csv for table in tables}


@pytest.mark.parametrize("case", ["imaging", pytest.param("sick_sicker", marks=pytest.mark.slow)])
def test_the_tables_of_a_run(case, case_studies, cli, tmp_path):
    assert cli("run", case_studies / case / "model.yaml", "--draws=200", "--out", tmp_path)[0] == 0
    files = assert_every_table_is_in_its_file(tmp_path)
    for start, name in {
        "Fully incremental": "strategies",
        "Deterministic": "deterministic",
        "Expected net monetary": "net_benefit",
        "Black-box": "checks",
    }.items():
        assert next(files[key] for key in files if key.startswith(start)) == f"tables/{name}.csv"


def test_a_table_of_its_own_is_not_rounded(case_studies, cli, tmp_path):
    cli("run", case_studies / "imaging" / "model.yaml", "--draws=10", "--out", tmp_path)
    table = next(t for t in tables_of(tmp_path) if t.caption.startswith("Cost per person"))
    costs = pd.read_csv(tmp_path / table.csv).rename(columns=str.strip)["Average reading"]
    assert costs.iloc[-1] == pytest.approx(40 + 0.9 * 500 / (1 + np.exp(2)), rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("studies", "options"),
    [
        ("starter/studies.csv", []),
        ("diabetes/studies.csv", ["--model=quadrivariate"]),
        ("cutoff/simulated_studies.csv", ["--model=cutoffs"]),
    ],
)
def test_the_tables_of_a_fit(studies, options, case_studies, cli, tmp_path):
    assert cli("synth", case_studies / studies, "--method=ml", *options, "--out", tmp_path)[0] == 0
    assert_every_table_is_in_its_file(tmp_path)


def test_the_tables_of_a_search(case_studies, cli, tmp_path):
    model = case_studies / "imaging" / "model.yaml"
    assert cli("search", model, "--draws=10", "--out", tmp_path)[0] == 0
    assert_every_table_is_in_its_file(tmp_path)


@pytest.mark.slow
def test_the_tables_of_a_comparison_and_of_draws_from_elsewhere(case_studies, cli, tmp_path):
    model, first, second = case_studies / "imaging" / "model.yaml", tmp_path / "a", tmp_path / "b"
    cli("run", model, "--draws=10", "--out", first)
    cli("run", model, "--draws=10", "--set=Scan.cost=55", "--out", second)
    assert cli("compare", first, second, "--out", tmp_path / "both")[0] == 0
    assert cli("psa", first / "draws.csv", "--out", tmp_path / "psa")[0] == 0
    assert_every_table_is_in_its_file(tmp_path / "both")
    assert_every_table_is_in_its_file(tmp_path / "psa")
