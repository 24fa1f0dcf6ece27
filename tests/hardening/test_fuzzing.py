"""Whatever is fed to a parser gives a result or dxecon's own error, and runs no code.

The run is short and seeded. `DXECON_FUZZ=100` makes it a hundred times as long, with fresh seeds.
"""

import ast
import copy
import io
import json
import os
import re
import warnings
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from dxecon import DxeconError, DxeconWarning, Model, evaluate, load_model, read_psa
from dxecon.files import File
from dxecon.formulas.operations import FUNCTIONS
from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.distributions.from_summaries import spellings
from dxecon.spec.yaml_reader import read_yaml
from dxecon.synthesis.data.patterns import read_patterns
from dxecon.synthesis.data.studies import read_studies

ROOT = Path(__file__).parents[2]
LONGER = int(os.environ.get("DXECON_FUZZ", "0"))


def fuzz(examples):
    return settings(
        max_examples=examples * (LONGER or 1),
        derandomize=not LONGER,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def survives(action, *arguments):
    """A warning from numpy or pandas counts as a crash: it would reach the user's terminal."""
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DxeconWarning)
        try:
            action(*arguments)
        except DxeconError as error:
            assert str(error).encode().strip()


def run(model):
    results = evaluate(model, draws=4)
    assert (
        np.isfinite(results.simulation.cost).all() and np.isfinite(results.simulation.qalys).all()
    )
    results.deterministic(), results.inputs(), results.accuracy()
    results.scenarios(), results.subgroups()


# Formulas, distributions and rules.

NUMBERS = ["0", "1", "-1", "0.5", "2", "7", "0.999999999", "1e-9", "1e-320", "1e15", "1e308"]
WORDS = "p q A B C A.positive C.high rest share cycle lambda None True and or not majority é ²"
MARKS = "+ - \u2212 * / ^ ** // % < <= == != = ( ) [ ] { } , . : ; # ' \" \\ @ ~ 0x1F 1j 1_0 007 *p"
TOKENS = [*NUMBERS, *FUNCTIONS, *WORDS.split(), *MARKS.split()]
TOKENS += ["at_least(", "beta(", " if ", " for ", " in ", "\n", "\0", "__k_0"]
SOUP = st.lists(st.sampled_from(TOKENS) | st.text(max_size=2), max_size=8).flatmap(
    lambda tokens: st.sampled_from(["".join(tokens), " ".join(tokens)])
)
ATOMS = st.sampled_from([*NUMBERS, "p", "q", "share(treat)", "A.sensitivity"])


def calls(names, arguments):
    return st.builds("{}({})".format, st.sampled_from(names), arguments.map(", ".join))


FORMULAS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/^<", "=="]), inner)
        | calls(list(FUNCTIONS), st.lists(inner, min_size=1, max_size=3))
    ),
    max_leaves=6,
)
RULES = st.recursive(
    st.sampled_from(["A", "B", "C.high", "C", "A.negative", "treat", "2", "True"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "OR", "and not"]), inner)
        | calls(["majority", "at_least"], st.lists(inner, max_size=4))
    ),
    max_leaves=6,
)


@st.composite
def distributions(draw):
    family = draw(st.sampled_from(list(FAMILIES)))
    keys = draw(st.sampled_from(spellings(family)))
    values = draw(st.lists(st.sampled_from([*NUMBERS, "p"]), min_size=3, max_size=3))
    if "lower" in keys:  # most are then in order
        low, middle, high = sorted(values, key=lambda text: float(text.replace("p", "0.4")))
        values = [middle, low, high][-len(keys) :]
    return f"{family}({', '.join(map('{}={}'.format, keys, values))})"


def small(cost="1", rule="A"):
    test = {"sensitivity": 0.8, "specificity": 0.9}
    row = {"high": 0.3, "low": "rest"}
    outcomes = {"treat": {"cost": cost}, "discharge": {}}
    return Model(
        parameters={"p": "beta(4, 6)", "q": 3},
        prevalence=0.1,
        tests={"A": test, "B": test, "C": {"results": {"diseased": row, "healthy": row}}},
        strategies={"One": rule},
        outcomes={"diseased": outcomes, "healthy": outcomes},
    )


@fuzz(40)
@given(SOUP | FORMULAS | distributions())
@example("lognormal(lower=1e-320, upper=0.5)")
@example("uniform(0, 1e308)")
def test_formulas_and_distributions(text):
    survives(lambda: run(small(cost=text)))


@fuzz(30)
@given(SOUP | RULES)
def test_rules(text):
    survives(lambda: run(small(rule=text)))


# Model files.

SUMMARY = {"logit_sensitivity": 1.5, "logit_specificity": 2, "correlation": -0.5}
SUMMARY |= {"sd_sensitivity": 0.8, "sd_specificity": 1.2}
ODD = [None, True, "", " ", "rest", "x", "a.b", "\0", "\ud800", "{c}", "nan", "²", "1e999", [], {}]
ODD += [0, 1, -1, 0.5, 3, 1e308, 1e-320, [[]], [None], [1, "x"], {"by": "state"}, {"value": {}}]


@cache
def examples():
    """Each example as its text, its sections and its files; and again with nothing to fit."""
    found = []
    for path in sorted([*ROOT.glob("case_studies/*/*.yaml"), *ROOT.glob("tests/formats/*/*.yaml")]):
        text = path.read_text("utf-8")
        files = {own.name: own.read_bytes() for own in path.parent.glob("*.csv")}
        found.append((text, sections := read_yaml(text, path.name)[0], files))
        if path.parent.name in ("starter", "1"):
            found += [(text, sections | {"evidence": {"review": {"summary": SUMMARY}}}, files)] * 4
    return found


def slots(part):
    """Each mapping or list in it, with each of its keys."""
    for key in part if isinstance(part, dict) else range(len(part)):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from slots(part[key])


@cache
def vocabulary():
    """Every key that the schema knows."""
    schema = json.loads((ROOT / "dxecon/spec/model.schema.json").read_text("utf-8"))
    return sorted({name for own, key in slots(schema) if key == "properties" for name in own[key]})


def mutate(sections, chance):
    (part, key), (other, its_key) = chance.choices(list(slots(sections)), k=2)
    word = chance.choice([str(its_key), chance.choice(vocabulary()), str(chance.choice(ODD))])
    new = copy.deepcopy(
        chance.choice([other[its_key], chance.choice(ODD), chance.choice(ODD), word])
    )
    match chance.choice(["replace", "replace", "delete", "rename", "add", "wrap", "vary"]):
        case "delete":
            del part[key]
        case "rename" if isinstance(part, dict):
            part[word] = part.pop(key)
        case "add" if isinstance(part, dict):
            part[word] = new
        case "wrap":
            part[key] = chance.choice([[part[key]], {word: part[key]}, {"value": part[key]}])
        case "vary":
            name = chance.choice([word, f"{key}.{word}", f"{its_key}.{key}"])
            sections["scenarios"] = {"Other": {name: new}}
        case _:
            part[key] = new


def edited(raw, chance, pieces):
    """Bytes with a few stretches replaced, by pieces or by other stretches."""
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        words = re.findall(rb"(?s)[\w.]+|.", raw) or [b""]
        at, other = chance.randrange(len(words)), chance.randrange(len(words))
        new = chance.choice([[], words[other : other + 9], *[[chance.choice(pieces)]] * 4])
        words[at : at + chance.choice([0, *[1] * 9, 2, 9, len(words)])] = new
        raw = b"".join(words)
    return raw


def load_and_run(raw, files):
    model = load_model("m.yaml", files=files | {"m.yaml": raw})
    models = [model, *(own for kind in model.variants.values() for own in kind.values())]
    if not any(e.fit_key for own in models for e in own.structure.evidence.values()):
        run(model)


CHANCE = st.randoms(use_true_random=True)  # Hypothesis gives the seed


@fuzz(25)
@given(CHANCE)
def test_model_files_with_parts_changed(chance):
    _, sections, files = chance.choice(examples())
    sections = copy.deepcopy(sections)
    for _ in range(chance.choice([1, 1, 1, 2])):
        mutate(sections, chance)
    survives(load_and_run, json.dumps(sections).encode(), files)


YAML = [b"\t", b"\n", b"\n---\n", b"\n...\n", b"%YAML 1.3\n---\n", b"%YAML 9.1\n---\n", b"\xff"]
YAML += [
    rb'"\U99999999"',
    rb'"\ud800"',
    b"\xc2\x85",
    b"\xe2\x80\xa8",
    b"\xef\xbb\xbf",
    b"\0",
    b"? ",
]
YAML += [b"- ", b": ", b"|\n", b">9\n", b"1,000", *(bytes([c]) for c in b"{}[](),\"'#&*!%@`")]


@fuzz(20)
@given(CHANCE)
def test_model_files_with_text_changed(chance):
    text, _, files = chance.choice(examples())
    survives(load_and_run, edited(text.encode(), chance, YAML), files)


@fuzz(100)
@given(st.lists(st.sampled_from([*YAML, b"a", b" ", b"1"]), max_size=9).map(b"".join) | st.binary())
@example(rb'title: "\U99999999"')
@example(rb'"\ud800": 1')
@example(b"%YAML 1.3\n---\na: 1")
@example(b"{a: " + b"f(1, 2), b: " * 2_000 + b"1}")
def test_any_bytes_as_a_model_file(raw):
    survives(load_and_run, raw, {})


@pytest.mark.slow
def test_no_value_of_a_model_file_runs_code(tmp_path):
    mark = (tmp_path / "ran").as_posix()
    attempts = [
        f"open('{mark}', 'w')",
        f"__import__('pathlib').Path('{mark}').touch()",
        f"beta(open('{mark}', 'w'), 1)",
        f"weibull(shape=[open('{mark}', 'w') for _ in 'a'], scale=1)",
    ]
    _, sections, files = [own for own in examples() if "with every section" in own[0]][-1]
    sections = copy.deepcopy(sections)
    texts = [(part, key) for part, key in slots(sections) if isinstance(part[key], str)]
    for at, (part, key) in enumerate(texts):
        kept, part[key] = part[key], attempts[at % len(attempts)]
        with warnings.catch_warnings(action="ignore"), suppress(DxeconError):
            load_model("m.yaml", files=files | {"m.yaml": json.dumps(sections).encode()})
        part[key] = kept
    for text in attempts:
        with pytest.raises(DxeconError):
            small(cost=text)
    with pytest.raises(DxeconError, match="tags"):
        load_and_run(f"title: !!python/object/apply:open ['{mark}', w]".encode(), {})
    assert len(texts) > 40 and not (tmp_path / "ran").exists()


def test_nothing_that_reads_a_model_can_run_text():
    packages = ("spec", "formulas", "graph", "decision", "tables")
    for path in (path for own in packages for path in (ROOT / "dxecon" / own).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        assert not {getattr(n, "id", "") for n in nodes} & {"eval", "exec", "compile", "pickle"}
        assert not {getattr(n, "attr", "") for n in nodes} & {"eval", "query", "read_pickle"}


# Tables and CODA.

CELLS = [b",", b";", b"\t", b"\n", b"\r", b'"', b" ", b"\0", b"\xff", b"\xef\xbb\xbf", b'sep="\n']
VALUES = "-1 0 0.5 1,5 1e400 1e308 (3) 5% NA NaN Inf #N/A 1-Mar Total mean ² ٣ _ + < >"
HEADINGS = "study test cutoff tp fn n count chain age qx sex cost.A qalys.A sensitivity"
CELLS += [*f"{VALUES} {HEADINGS}".encode().split(), b"9" * 5_000]


def in_model(**sections):
    def read(file, **beside):
        outcomes = {"all": {"treat": {"cost": "x(61)" if "lookups" in sections else 1}}}
        model = {"states": {"all": 1}, "strategies": {"All": "treat"}, "outcomes": outcomes}
        load_and_run(json.dumps(model | sections).encode(), {"t": file.raw} | beside)

    return read


LIFE = "age,sex,qx\n60,male,0.01\n61,male,0.02\n60,female,0.01\n61,female,0.015\n"
TABLES = [
    ("study,tp,fp,fn,tn\nA 2001,9,2,1,20\nB,19,0,4,31\nTotal,28,2,5,51\n", read_studies),
    (
        "author;year;test;cutoff;tp;fp;fn;tn\nA;2001;X;1,5;9;2;1;20\nA;2001;X;2;8;1;2;21\n",
        lambda file: read_studies(file, several_tests=True, several_cutoffs=True),
    ),
    (
        "study,A,B,ill,count\nS,1,1,1,8\nS,0,1,0,3\nS,1,,0,4\nT,0,0,1,2\n",
        lambda file: read_patterns(file, reference="ill"),
    ),
    (
        "p,cost.A,cost.B,qalys.A,qalys.B\n0.1,10,20,1,2\n0.2,11,19,1.5,2.1\nmean,10,19,1,2\n",
        lambda file: read_psa(file).incremental(),
    ),
    (LIFE, in_model(lookups={"x": {"life_table": "t", "sex": "mixed"}})),
    (
        "age,qx\n60,0.1\n61,0.2\n",
        in_model(lookups={"x": {"file": "t", "key": "age", "value": "qx"}}),
    ),
    ("chain,a,b[1]\n" + "1,0.1,5\n1,0.3,4\n" * 5, in_model(parameters={"x": {"draws": "t"}})),
    ("c,k\n1,a\n2.50,b\n", in_model(strategies={"{c}{k}": {"for": "t", "action": "treat"}})),
]


@fuzz(60)
@given(CHANCE)
def test_tables_in_text(chance):
    text, read = chance.choice(TABLES)
    survives(read, File(Path("t"), edited(text.encode(), chance, CELLS)))


@cache
def parts_of_workbook(text):
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append([float(c) if c[:1].isdigit() else c for c in line.split(",")])
    book.active.merge_cells("A2:A3")
    book.create_sheet("Notes")["A1"] = "=1+1"
    book.save(packed := io.BytesIO())
    with zipfile.ZipFile(packed) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@fuzz(20)
@given(CHANCE)
def test_workbooks(chance):
    text, read = chance.choice([TABLES[0], *TABLES[2:]])
    parts = dict(parts_of_workbook(text))
    name = chance.choice([*parts, *["xl/worksheets/sheet1.xml"] * 20])
    parts[name] = edited(parts[name], chance, [*CELLS, *b"A0 ZZZ9 B1 b e d str hidden".split()])
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, raw in parts.items():
            archive.writestr(name, raw)
    survives(read, File(Path("t"), packed.getvalue()))


@fuzz(40)
@given(CHANCE)
def test_coda(chance):
    lines = [f"{at % 9 + 1}  {at * 7 % 11 / 10}\n".encode() for at in range(18)]
    files = {"CODAindex.txt": b"a 1 9\nb[1,2] 10 18\n", "CODAchain1.txt": b"".join(lines)}
    files["CODAchain2.txt"] = files["CODAchain1.txt"].replace(b"0.", b"1.")
    name = chance.choice(list(files))
    files[name] = edited(files[name], chance, CELLS)
    read = in_model(parameters={"x": {"draws": chance.choice(list(files))}})
    survives(lambda: read(File(Path("t"), b""), **files))
