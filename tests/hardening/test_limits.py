"""Past each limit of docs/limits.md, the command refuses clearly within 2 GB and 10 seconds."""

import contextlib
import io
import itertools
import json
import math
import multiprocessing
import re
import time
import zipfile

import openpyxl
import pytest

resource = pytest.importorskip("resource")

MEMORY, SECONDS = 2_000_000_000, 10
TEST = {"sensitivity": "beta(80, 20)", "specificity": 0.9}
OUTCOMES = {"treat": {"cost": 500}, "discharge": {}}
BASE = {
    "prevalence": 0.1,
    "tests": {"A": TEST},
    "strategies": {"None": "discharge", "Test": "A"},
    "outcomes": {"diseased": OUTCOMES, "healthy": OUTCOMES},
}


def capped(arguments):
    """In the child: a command's exit status, its errors and its CPU time."""
    from dxecon.cli import main

    start = time.process_time()
    for kind, most in ((resource.RLIMIT_AS, MEMORY), (resource.RLIMIT_CPU, start + SECONDS)):
        resource.setrlimit(kind, (math.ceil(most), resource.getrlimit(kind)[1]))
    with contextlib.redirect_stderr(io.StringIO()) as errors, pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code, errors.getvalue(), time.process_time() - start


@pytest.fixture(scope="module")
def refused():
    """One child serves every case. If it passes its time it dies, and the pool starts another."""

    def check(expected, *arguments):
        asked = pool.apply_async(capped, [list(map(str, arguments))])
        status, errors, seconds = asked.get(timeout=10 * SECONDS)
        print(f"{seconds:.1f} s: {errors[-200:]!r}")
        assert status == 2 and re.search(expected, errors)

    with pytest.MonkeyPatch.context() as patch:
        # The cap is on addresses, which these reserve by the gigabyte without using them.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield check


def many(count, entry, stem="x"):
    return {f"{stem}{at}": entry for at in range(count)}


def family(*sizes, **node):
    lists = {f"v{at}": list(range(size)) for at, size in enumerate(sizes)}
    title = " ".join(f"{{{name}}}" for name in lists)
    return {"strategies": {title: {"for": lists, "rule": "A", **node}}}


def panel(count, rule, **more):
    names = many(count, TEST, "T")
    entry = {"dependence": {"all": {"tests": list(names), **more}}} if more else {}
    return {"tests": names, "strategies": {"All": rule.format(", ".join(names))}, **entry}


def markov(cycles=10, tunnel=1):
    ill = {
        "tunnel": tunnel,
        "cost": "c",
        "to": {"dead": "p * (time + 1) / (time + 2)", "ill": "rest"},
    }
    return {
        "parameters": {"p": "beta(1, 99)", "c": 10},
        "markov": {"m": {"cycles": cycles, "states": {"ill": ill, "dead": {"alive": False}}}},
        "cohorts": {"late": {"markov": "m", "start": "ill"}},
        "outcomes": {"diseased": OUTCOMES | {"treat": {"cost": "late.cost"}}, "healthy": OUTCOMES},
    }


def states(count):
    shares = many(count, 1 / count, "s")
    return {
        "prevalence": None,
        "states": shares,
        "tests": None,
        "strategies": {"All": "treat"},
        "outcomes": dict.fromkeys(shares, OUTCOMES),
    }


def grid(points):
    return {"from": 0, "to": 1, "points": points}


def settings(**given):
    return {"settings": given}


def formula(text):
    return {"parameters": {"x": text}}


MILLION = settings(draws=1_000_000)
TWO_WAY = {"A.specificity": grid(100), "prevalence": grid(100)}
DOUBLING = {
    f"p{at}": {"chance": 0.5, "then": f"p{at + 1}", "else": f"p{at + 1}"} for at in range(40)
}
MODELS = {
    "file": ("1 MB", {"title": "x" * 1_000_001}),
    "items": ("30,000 keys and items", {"about": {"assumptions": [1] * 300_000}}),
    "nesting": ("60 deep", "title: " + "[" * 400_000),
    "aliases": ("not allowed", "a: &a [1, 1]\nb: &b [*a, *a]\nc: [*b, *b]"),
    "formula": ("5,000 characters", formula("1 + " * 200_000 + "1")),
    "operations": ("200 nested", formula("-" * 900 + "1")),
    "brackets": ("cannot be read", formula("(" * 2_000 + "1" + ")" * 2_000)),
    "power": ("infinite", formula("9 ^ 9 ^ 9 ^ 9 ^ 9")),
    "integer": ("too large", formula("0x" + "f" * 4_900)),
    "chain": ("100 deep", {"parameters": {f"x{at}": f"x{at + 1}" for at in range(5_000)}}),
    "draws": ("1000000", settings(draws=10**12)),
    "family": ("must make 1 to 20,000", family(*[10] * 12)),
    "family x body": ("written out", family(40, 50, cost=many(1_000, 1))),
    "nodes": ("200,000 nodes", {"pathways": DOUBLING | {"p40": "A"}, "strategies": {"All": "p0"}}),
    "rule": ("200,000 nodes", panel(40, "majority({})")),
    "tests": ("limit of 500", panel(501, "T0")),
    "patterns": ("limit of 4,096", panel(200, "T0", latent_correlation=0.1)),
    "patterns x draws": ("limit of 60,000,000", panel(6, "T0", latent_correlation=0.1) | MILLION),
    "states": ("limit of 100", states(101)),
    "states x draws": ("states times 1,000,000 draws", states(100) | MILLION),
    "dirichlet": ("limit of 500", formula({"dirichlet": many(501, 1)})),
    "multinormal": (
        "limit of 500",
        formula({"multinormal": {"mean": many(501, 1), "sd": many(501, 1), "correlation": 0}}),
    ),
    "grid": ("2000", settings(wtp_grid=grid(10**9))),
    "grid x grid": ("limit of 10,000", {"sweeps": {"s": dict.fromkeys(TWO_WAY, grid(2_000))}}),
    "sweeps x strategies": ("limit of 2,000,000", {"sweeps": many(100, TWO_WAY)}),
    "strategies x draws": ("limit of 40,000,000", family(41) | MILLION),
    "inputs x draws": ("uncertain values", {"parameters": many(1_000, "beta(1, 2)")} | MILLION),
    "strategies x grid x draws": (
        "2,000 points times 200 strategies times 100,000 draws",
        family(200) | settings(draws=100_000, prevalence_grid=grid(2_000)),
    ),
    "nodes x draws": ("nodes times", panel(15, "majority({})") | MILLION),
    "scenarios": ("limit of 200", {"scenarios": many(201, {"prevalence": 0.2})}),
    "scenarios x draws": ("200 scenarios", family(40) | {"scenarios": many(200, {})} | MILLION),
    "scenarios x nodes": (
        "values and nodes",
        panel(15, "majority({})") | {"scenarios": many(200, {})},
    ),
    "a scenario's draws": ("40,000,000", family(41) | {"scenarios": {"More": MILLION["settings"]}}),
    "cycles": ("1 to 50,000", markov(cycles=10**9)),
    "tunnel": ("2000", markov(tunnel=10**9)),
    "tunnel x draws": ("limit of 30,000,000", markov(tunnel=1_000) | MILLION),
    "cycles x states x draws": ("50,000 cycles times", markov(cycles=50_000, tunnel=1_000)),
}


def written(folder, sections):
    if not isinstance(sections, str):
        sections = json.dumps({k: v for k, v in (BASE | sections).items() if v is not None})
    (folder / "model.yaml").write_text(sections, "utf-8")
    return folder / "model.yaml"


@pytest.mark.slow
@pytest.mark.parametrize("case", MODELS)
def test_a_model_past_a_limit(refused, tmp_path, case):
    expected, sections = MODELS[case]
    refused(expected, "run", written(tmp_path, sections), "--out", tmp_path / "results")


@pytest.mark.parametrize(
    "sections",
    [
        family(200) | settings(draws=100_000, prevalence_grid=grid(500), wtp_grid=grid(500)),
        family(200) | settings(draws=100_000) | {"scenarios": many(2, {"seed": 2})},
        {"parameters": many(500, "beta(1, 2)")} | settings(draws=100_000),
    ],
)
def test_ten_times_the_usual_size_is_within_the_limits(tmp_path, sections):
    from dxecon import load_model
    from dxecon.decision.model import check_size

    assert check_size(load_model(written(tmp_path, sections))) is None


HEADER = b"study,tp,fp,fn,tn\n"
SHEET = "xl/worksheets/sheet1.xml"


def workbook(*rows, dimension=b""):
    """A workbook whose sheet holds these pieces of XML, after a row of headings."""
    book = openpyxl.Workbook()
    book.active.append(HEADER.decode().strip().split(","))
    book.save(plain := io.BytesIO())
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
    ):
        for name in set(source.namelist()) - {SHEET}:
            out.writestr(name, source.read(name))
        xml = re.sub(rb"<dimension.*?>", dimension, source.read(SHEET))
        start, end, after = xml.partition(b"</sheetData>")
        with out.open(SHEET, "w") as sheet:
            sheet.writelines([start, *rows, end, after])
    return packed.getvalue()


def far(row, column="A"):
    return f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row>'.encode()


def studies(count):
    return HEADER + b"".join(b"S%d,9,2,1,20\n" % at for at in range(count))


TABLES = {
    "rows": ("2,000,000 rows", lambda: HEADER + b"A,1,1,1,1\n" * 3_000_000),
    "columns": ("16,384 columns", lambda: b"a," * 20_000 + HEADER),
    "cells": ("30,000,000 cells", lambda: HEADER + (b"1," * 100 + b"\n") * 400_000),
    "rows x columns": ("30,000,000 cells", lambda: b"a," * 9_000 + HEADER + b"1\n" * 1_900_000),
    "line": ("first line is over", lambda: b"," * 50_000_000),
    "studies": ("2,000", lambda: studies(2_001)),
    "rows of studies": ("20,000 rows", lambda: studies(200_001)),
    "count": ("over the limit", lambda: HEADER + b"A,1e300,1,1,1\n"),
    "zip bomb": ("unzipped", lambda: workbook(*[b" " * 1_000_000] * 501)),
    "empty rows": ("2,000,000 rows", lambda: workbook(b"<row/>" * 3_000_000)),
    "a far row": ("2,000,000 rows", lambda: workbook(far(10**12))),
    "far columns": (
        "30,000,000 cells",
        lambda: workbook(*(far(r, "XFD") for r in range(2, 5_000))),
    ),
    "claimed extent": (
        "no studies|no rows",
        lambda: workbook(dimension=b'<dimension ref="A1:XFD1048576"/>'),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", TABLES)
def test_a_table_past_a_limit(refused, tmp_path, case):
    expected, content = TABLES[case]
    (path := tmp_path / "studies").write_bytes(content())
    refused(expected, "synth", path)
    path.unlink()


def counts(studies=1, tests=1, cutoffs=1):
    rows = itertools.product(range(studies), range(tests), range(1, cutoffs + 1))
    lines = (f"S{s},T{t},{c},{900 - c},{500 - c},{c},{c},k{s}" for s, t, c in rows)
    return "\n".join(["study,test,cutoff,tp,fp,fn,tn,kind", *lines])


def patterns(studies, tests):
    """Both true states have people who are positive on every test, and on none."""
    header = ["study", *(f"T{at}" for at in range(tests)), "ill", "count"]
    rows = itertools.product(range(studies), "01", "01")
    return "\n".join(map(",".join, [header, *([f"S{s}", *r * tests, i, "9"] for s, r, i in rows)]))


FITS = {
    "draws": ("1000000", counts(5), "--draws 1000000000000"),
    "categories": ("20", counts(60), "--covariate kind"),
    "shared": ("8", counts(5, 200), "--model shared"),
    "cutoffs": ("300", counts(301, cutoffs=3), "--model cutoffs"),
    "cutoff-covariate": ("60", counts(5, 2, 61), "--model cutoff-covariate"),
    "network": ("30", counts(5, 31), "--model network"),
    "network x draws": ("draws", counts(40, 20), "--model network --draws 1000000"),
    "classes": ("20", patterns(2, 200), "--model latent-class"),
    "classes x studies": ("10,000", patterns(100, 12), "--model latent-class"),
    "joint": ("1,024", patterns(1, 200), "--model joint --reference ill"),
    "joint x studies": ("1,500", patterns(251, 2), "--model joint --reference ill"),
    "joint x draws": ("draws", patterns(1, 10), "--model joint --reference ill --draws 1000000"),
    "verification": ("64", patterns(1, 30), "--model verification --reference ill"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", FITS)
def test_a_fit_past_a_limit(refused, tmp_path, case):
    expected, text, options = FITS[case]
    (tmp_path / "studies.csv").write_text(text, "utf-8")
    refused(rf"\b{expected}\b", "synth", tmp_path / "studies.csv", *options.split())


@pytest.mark.slow
def test_a_search_past_the_limit(refused, tmp_path):
    refused("200,000", "search", written(tmp_path, panel(40, "T0")), "--out", tmp_path / "out")


@pytest.mark.slow
def test_a_file_past_the_limit(refused, tmp_path):
    with (tmp_path / "studies.csv").open("wb") as file:
        file.truncate(501_000_000)
    refused("500 MB", "synth", tmp_path / "studies.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "index", "lines"),
    [
        ("30,000,000 cells", lambda: b"a 1 999999999999\n", 2),
        ("30,000,000 cells", lambda: b"a 1 2\n", 31_000_000),
        ("30,000,000 cells", lambda: b"".join(b"a%d 1 9000\n" % at for at in range(9_000)), 9_000),
        ("16,384 columns", lambda: b"a 1 2\n" * 3_000_000, 2),
    ],
)
def test_coda_past_a_limit(refused, tmp_path, expected, index, lines):
    (tmp_path / "CODAindex.txt").write_bytes(index())
    (tmp_path / "CODAchain1.txt").write_bytes(b"1 1\n" * lines)
    refused(expected, "check", written(tmp_path, formula({"draws": "CODAindex.txt"})))
    (tmp_path / "CODAchain1.txt").unlink()
