"""The one reader: text as people save it, workbooks, Stata's files, and its limits."""

import datetime
import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from dxecon import DxeconWarning, InputError, files, read_psa
from dxecon.files import File
from dxecon.synthesis.data.studies import read_studies
from dxecon.tables import large, limits, text, workbook

HEAD = ["study", "tp", "fp", "fn", "tn"]
ROWS = [["Müller", 9, 2, 1, 30], ["Bell", 20, 5, 4, 1050]]
CLEAN = "study,tp,fp,fn,tn\nMüller,9,2,1,30\nBell,20,5,4,1050\n"


def rows(source, **options):
    return read_studies(source, **options).table.to_numpy().tolist()


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("1050", "1.050"), "utf-8"),
        (f"```csv\n{CLEAN}```\n", "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8-sig"),
        ("Review of tests, 2024,,,\n,,,,\n" + CLEAN.replace("\n", "\n\n"), "utf-8"),
        (CLEAN.replace(",", " , ").replace("tp", "TP").replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "   ").replace("p ", "p[] "), "utf-8"),
        (CLEAN.replace("1050", '"1,050"').replace("ü", "u\u0308\u200b"), "utf-8"),
        ("study,tp,fp,fn,tn,,\nMüller,9,2,1,30,,ask her\nBell,20,5,4,1050,,\n", "utf-8"),
        (CLEAN.replace("Bell", "study,tp,fp,fn,tn\nBell"), "utf-8"),
    ],
)
def test_text_as_people_save_it(save, content, encoding):
    assert rows(save(content, encoding=encoding)) == ROWS


@pytest.mark.parametrize(
    "foot", ["Total,29,7,5,1080\n", "\nTaken from the review\n", "Source: a, b\n"]
)
def test_a_foot_is_left_out_and_named(save, foot):
    with pytest.warns(DxeconWarning, match="is (the total|a footnote), and is not read"):
        assert rows(save(CLEAN + foot)) == ROWS


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN + "Total,28,8,6,1080\n", "row 4: 'Total' looks like a row of totals"),
        (CLEAN + "Cole,1,5,2,3,4\n", "row 4: there are 6 cells under 5 headings"),
        (CLEAN.replace("20", "#DIV/0!"), r"row 3 \(Bell\): tp is '#DIV/0!', a spreadsheet's error"),
        (CLEAN.replace("Bell", "#REF!"), "row 3: study is '#REF!', a spreadsheet's error"),
        (CLEAN.replace("20", "03-Jun"), "tp is '03-Jun', a date"),
        ("1.5,2.5\n3.5,4.5\n", "numbers .* not headings"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "old .xls workbook.*save it"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"<stata_dta><header>", "Stata file is empty or damaged"),
        (b"\x89HDF\r\n", "not an ArviZ file"),
        (bytes(200), "Save it as"),
    ],
)
def test_what_cannot_be_read_is_explained(save, content, said):
    with pytest.raises(InputError, match=said):
        rows(save(content))


def test_the_one_sheet_with_studies_is_found_under_its_merged_title(book):
    table = [[None, "Table 2. Studies"], [], *([None, *row] for row in [HEAD, *ROWS])]
    assert rows(book({"Data": table, "Notes": [["From the review"]]}, ["B1:F1"])) == ROWS


def test_a_sheet_is_named_after_the_file(book):
    path = book({"CT scan": [HEAD, *ROWS], "MRI": [HEAD, ROWS[1]]})
    with pytest.raises(InputError, match="sheets CT scan and MRI could each.*'book.xlsx#CT scan'"):
        rows(path)
    with pytest.raises(InputError, match="no sheet 'MRX'. Did you mean 'MRI'"):
        rows(f"{path}#MRX")
    assert rows(f"{path}#ct scan") == ROWS
    assert rows(File(Path("nowhere.xlsx#MRI"), path.read_bytes())) == ROWS[1:]


def test_a_name_merged_over_rows_is_in_each(book):
    table = [["cutoff", *HEAD], [1.234, *ROWS[0]], ["2,5", None, 8, 1, 2, 31]]
    found = rows(book({"Data": table}, ["B2:B3"]), several_cutoffs=True)
    assert found == [["Müller", 1.234, 9, 2, 1, 30], ["Müller", 2.5, 8, 1, 2, 31]]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("=10+10", "is a formula with no stored value"),
        ("#N/A", "is '#N/A', a spreadsheet's error"),
        (datetime.date(2024, 6, 3), "is '2024-06-03', a date"),
    ],
)
def test_a_cell_that_holds_no_number_is_named_for_what_it_is(book, cell, said):
    with pytest.raises(InputError, match=rf"row 3 \(Bell\): tp {said}"):
        rows(book({"Data": [HEAD, ROWS[0], ["Bell", cell, 5, 4, 50]]}))


def test_the_zero_that_stands_in_for_a_formulas_value_is_not_a_count(save):
    def written(*value):
        with xlsxwriter.Workbook(stream := io.BytesIO()) as made:
            sheet = made.add_worksheet()
            sheet.write_row(0, 0, HEAD)
            sheet.write_row(1, 0, ["Ames", 9, 0, 1])
            sheet.write_formula(1, 4, "=20+10", None, *value)
        return save(stream.getvalue(), "book.xlsx")

    assert rows(written(30)) == [["Ames", 9, 0, 1, 30]]
    with pytest.raises(InputError, match="tn is a formula with no stored value"):
        rows(written())


def test_a_sheet_that_understates_its_size_loses_no_row(book, save):
    stream = io.BytesIO()
    with zipfile.ZipFile(book({"Data": [HEAD, *ROWS]})) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"A1:E3", b"A1:E2"))
    assert rows(save(stream.getvalue(), "small.xlsx")) == ROWS


@pytest.mark.parametrize("version", [114, 118])
def test_stata(tmp_path, version):
    frame = pd.DataFrame(ROWS, columns=HEAD).assign(cutoff=np.float32([6.1, 6.5]))
    frame.to_stata(tmp_path / "a.dta", version=version, write_index=False)
    assert rows(tmp_path / "a.dta", where={"cutoff": 6.1}) == ROWS[:1]


@pytest.mark.parametrize(
    ("module", "limit", "kinds", "said"),
    [
        (files, "MAX_MEGABYTES", "csv xlsx", "over the limit of 1e-05 MB"),
        (workbook, "MAX_UNZIPPED_MEGABYTES", "xlsx", "unzipped, the workbook is over the limit"),
        (limits, "MAX_ROWS", "csv xlsx", "rows, the limit"),
        (limits, "MAX_COLUMNS", "csv xlsx", "columns, the limit"),
        (limits, "MAX_CELLS", "csv xlsx", "cells, the limit"),
    ],
)
def test_limits(save, book, monkeypatch, module, limit, kinds, said):
    paths = {"csv": save(CLEAN), "xlsx": book({"Data": [HEAD, *ROWS]})}
    monkeypatch.setattr(module, limit, 1e-5)
    for kind in kinds.split():
        with pytest.raises(InputError, match=said):
            rows(paths[kind])


DRAWS = pd.DataFrame(
    np.random.default_rng(1).lognormal(0, 6, (60, 3)), columns=["é", "cost.A", "qalys.A"]
)
LONG = DRAWS.to_csv(index=False, lineterminator="\n")


@pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")
@pytest.mark.parametrize(
    ("content", "encoding", "is_quick"),
    [
        (LONG, "utf-8-sig", True),
        (LONG.replace("\n", "\r\n\r\n"), "utf-16", True),
        (
            "sep=;\nPSA;;\n" + DRAWS.to_csv(index=False, sep=";", decimal=",") + ";;\n",
            "cp1252",
            True,
        ),
        (LONG.replace(",", ", £").replace("£", "", 2), "cp1252", True),
        (DRAWS.to_csv() + "Mean,1,2,3\n", "utf-8", True),
        (LONG + "\nSource: the model\n", "utf-8", False),
    ],
    ids=range(6),
)
def test_a_long_file_reads_exactly(save, monkeypatch, content, encoding, is_quick):
    answers, read = [], large.read
    monkeypatch.setattr(text, "HEAD", 500)
    monkeypatch.setattr(large, "read", lambda *given: answers.append(read(*given)) or answers[-1])
    assert read_psa(save(content, encoding=encoding)).draws.equals(DRAWS)
    assert (answers[0] is not None) == is_quick


@pytest.mark.parametrize("cell", ["#NUM!", "", "nan", "inf"])
def test_a_fault_far_down_a_long_file_has_its_row(save, monkeypatch, cell):
    monkeypatch.setattr(text, "HEAD", 500)
    with pytest.raises(InputError, match=f"row 63: cost.A is '?{cell or 'blank'}"):
        read_psa(save(f"{LONG}\n1,{cell},1\n"))
