"""Exports run by other programs: LibreOffice recalculates a workbook, and R runs a script."""

import io
import os
import re
import shutil
import subprocess
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx

from dxecon import evaluate, export_run


def missing(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def program(name):
    return shutil.which(name) or missing(name)


def stripped(source, target, typed):
    """A copy in which no formula has a stored value, with these named cells typed over."""
    book = openpyxl.load_workbook(source, read_only=True)
    edits = {}
    for name, value in typed.items():
        ((sheet, cell),) = book.defined_names[name].destinations
        part = f"xl/worksheets/sheet{book.sheetnames.index(sheet) + 1}.xml"
        edits.setdefault(part, {})[cell.replace("$", "")] = value
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for part in old.namelist():
            text = re.sub(r"</f><v>[^<]*</v>", "</f>", old.read(part).decode())
            for cell, value in edits.get(part, {}).items():
                held = f't="inlineStr"><is><t>{value}</t></is>'
                held = held if isinstance(value, str) else f"><v>{value!r}</v>"
                text, count = re.subn(
                    f'<c r="{cell}"[^>]*>.*?</c>', f'<c r="{cell}" {held}</c>', text
                )
                assert count == 1
            new.writestr(part, text)


# LibreOffice works a data table out only when it recalculates everything, as on Ctrl+Shift+F9.
ALWAYS_RECALCULATE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item></oor:items>"""


def recalculated(folder, jobs, *, tables=False):
    """For each workbook, with the cells to type over in it, the workbook that LibreOffice makes."""
    office = folder.parent / ("office_with_tables" if tables else "office")
    if tables:
        (office / "user").mkdir(parents=True, exist_ok=True)
        (office / "user" / "registrymodifications.xcu").write_text(ALWAYS_RECALCULATE)
    paths = [folder / f"job_{at}.xlsx" for at in range(len(jobs))]
    for path, (source, typed) in zip(paths, jobs, strict=True):
        stripped(source, path, typed)
    profile = f"-env:UserInstallation={office.as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "xlsx", "--outdir"]
    subprocess.run([*command, folder / "again", *paths], check=True, capture_output=True)
    return [values_of(folder / "again" / path.name) for path in paths]


def values_of(path):
    return openpyxl.load_workbook(path, data_only=True, read_only=True)


def table_in(book, sheet, title):
    rows = list(book[sheet].iter_rows(values_only=True))
    header, *below = rows[[str(row[0]).startswith(title) for row in rows].index(True) + 1 :]
    count = [*(not row or row[0] is None for row in below), True].index(True)
    return pd.DataFrame(below[:count], columns=header).set_index("Strategy")


def totals_in(book):
    return table_in(book, "Results", "Cost and QALYs")[["Cost", "QALYs"]].to_numpy(float)


def verdict_in(book):
    return book["Results"]["A6"].value


def at_means(run):
    table = run.deterministic().table.set_index("strategy")
    return table.loc[list(run.strategies), ["cost", "qalys"]].to_numpy()


def in_draw(run, draw):
    row = run.draws.iloc[draw - 1]
    return np.array([[row[f"cost.{name}"], row[f"qalys.{name}"]] for name in run.strategies])


def same_table(book, sheet, ours):
    theirs = table_in(book, sheet, "Fully incremental")
    assert list(theirs.index) == list(ours["strategy"])
    assert list(theirs["Status"]) == list(ours["status"])
    for heading in ("ICER", "Incremental cost", "Incremental QALYs"):
        found = pd.to_numeric(theirs[heading], errors="coerce").to_numpy(float)
        assert found == approx(
            ours[heading.lower().replace(" ", "_")].to_numpy(), 1e-6, nan_ok=True
        )


def same_as_stored(exported, again):
    """Each value that the file holds for a reader who does not recalculate is the true one."""
    stored = values_of(exported)
    for name in set(stored.sheetnames) - {"Draws", "PSA results", "Live PSA"}:
        rows = (book[name].iter_rows(values_only=True) for book in (stored, again))
        for number, (ours, theirs) in enumerate(zip(*rows, strict=False), 1):
            for a, b in zip(ours, theirs, strict=False):
                wanted = approx(b, rel=1e-6, abs=1e-9) if isinstance(b, int | float) else b or None
                assert (a or (0 if a == 0 else None)) == wanted, (name, number)


def identifier(name):
    return re.sub(r"\W+", "_", name)


def workbook_agrees(run, folder, changes):
    """At the means and in a draw, each as exported and with these inputs changed."""
    (path,) = export_run(run, folder / "model.xlsx")
    draw, typed = len(run.draws) * 2 // 3 + 1, {identifier(k): v for k, v in changes.items()}
    jobs = [{}, {"draw": draw}, typed, typed | {"draw": draw}]
    books = recalculated(folder, [(path, job) for job in jobs])
    changed = evaluate(run.model.replace(changes))
    assert at_means(changed) != approx(at_means(run), rel=1e-5)
    wanted = [at_means(run), in_draw(run, draw), at_means(changed), in_draw(changed, draw)]
    for book, expected in zip(books, wanted, strict=True):
        assert totals_in(book) == approx(expected, rel=1e-6, abs=1e-9)
    assert [verdict_in(book)[:12] for book in books[:3]] == ["Every result"] * 2 + ["Inputs have "]
    same_table(books[0], "Results", run.deterministic().table)
    same_table(books[0], "PSA", run.incremental().table)
    same_table(books[2], "Results", changed.deterministic().table)
    same_as_stored(path, books[0])


def finished_in_r(script, typed=()):
    text = script.read_text("utf-8")
    for name, value in dict(typed).items():
        text, count = re.subn(rf"(?m)^  {name} = [^,\n]+", f"  {name} = {value}", text)
        assert count == 1
    script.write_text(text, "utf-8")
    return subprocess.run(
        [program("Rscript"), "--vanilla", script.name], cwd=script.parent, capture_output=True
    )


def refusal_in_r(script, typed):
    """Why the script stops, having given no results."""
    done = finished_in_r(script, typed)
    assert done.returncode and not done.stdout
    assert not script.with_name(f"{script.stem}_psa.csv").exists()
    return done.stderr.decode()


def run_in_r(script, typed=()):
    """What the script prints, its PSA, and its remarks."""
    done = finished_in_r(script, typed)
    assert done.returncode == 0, done.stderr.decode()
    printed = pd.read_csv(io.BytesIO(done.stdout), dtype={"strategy": str})
    psa = pd.read_csv(script.with_name(f"{script.stem}_psa.csv"))
    return printed, psa, done.stderr.decode()


def script_agrees(run, folder, changes):
    script, _ = export_run(run, folder / "model.R")
    for typed, own in (({}, run), (changes, evaluate(run.model.replace(changes)))):
        printed, psa, remarks = run_in_r(script, {identifier(k): v for k, v in typed.items()})
        assert list(printed) == ["strategy", "cost", "qalys"]
        assert printed[["cost", "qalys"]].to_numpy() == approx(at_means(own), rel=1e-8, abs=1e-11)
        columns = [f"{part}.{name}" for part in ("cost", "qalys") for name in run.strategies]
        np.testing.assert_allclose(psa, own.draws[columns], rtol=1e-8, atol=1e-11)
        assert ("has been changed" in remarks) == bool(typed) and "Warning" not in remarks


def each_case(run):
    """The run of the base case, and of each scenario and subgroup."""
    models = (model for own in run.model.variants.values() for model in own.values())
    return [run, *map(evaluate, models)]


def psa_means(run):
    return np.column_stack([run.simulation.cost.mean(axis=1), run.simulation.qalys.mean(axis=1)])


def chosen(case):
    return {"chosen_case": f"{case}. As named"} if case > 1 else {}


def selector_agrees(run, folder, changes, cases=None):
    """Each case at the means, with these inputs changed, as `--set` would have it."""
    (path,) = export_run(run, folder / "model.xlsx")
    typed = {identifier(name): value for name, value in changes.items()}
    expected = each_case(evaluate(run.model.replace(changes)) if changes else run)
    cases = cases or range(1, len(expected) + 1)
    books = recalculated(folder, [(path, typed | chosen(at)) for at in cases])
    for at, book in zip(cases, books, strict=True):
        assert totals_in(book) == approx(at_means(expected[at - 1]), rel=1e-6, abs=1e-9), at
        assert verdict_in(book)[:12] == ("Inputs have " if changes else "Every result"), at
        is_stale = book["PSA"]["A5"].value.startswith("OUT OF DATE")
        assert is_stale == bool(changes or at > 1)
    if cases[0] == 1 and not changes:
        same_as_stored(path, books[0])


def live_psa_agrees(run, folder, changes, case=1):
    (path,) = export_run(run, folder / "model.xlsx")
    typed = {identifier(name): value for name, value in changes.items()} | {"rerun_psa": "yes"}
    (book,) = recalculated(folder, [(path, typed | chosen(case))], tables=True)
    expected = each_case(evaluate(run.model.replace(changes)))[case - 1]
    assert book["PSA"]["A5"].value.startswith("These results follow your inputs")
    found = table_in(book, "PSA", "Cost and QALYs")[["Cost", "QALYs"]].to_numpy(float)
    assert found == approx(psa_means(expected), rel=1e-6)
    same_table(book, "PSA", expected.incremental().table)
    curves = [own.probability for own in expected.simulation.acceptability.values()]
    rows = book["Chart data"].iter_rows(5, 4 + len(curves), 2, 1 + len(found), values_only=True)
    assert np.array(list(rows)) == approx(np.array(curves), abs=1e-9)


def variants_agree_in_r(run, folder, changes):
    script, _ = export_run(run, folder / "model.R")
    for typed, own in (({}, run), (changes, evaluate(run.model.replace(changes)))):
        remarks = run_in_r(script, {identifier(k): v for k, v in typed.items()})[2]
        assert ("has been changed" in remarks) == bool(typed), remarks
        found = pd.read_csv(folder / "model_variants.csv").iloc[:, 3:].to_numpy()
        expected = [np.hstack([at_means(case), psa_means(case)]) for case in each_case(own)[1:]]
        assert found == approx(np.vstack(expected), rel=1e-8, abs=1e-11)


def exports_agree(run, folder, changes):
    script_agrees(run, folder, changes)
    workbook_agrees(run, folder, changes)
