"""CODA output, ArviZ files, and PSAs in other tools' layouts."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx
from scipy.special import expit

from dxecon import DxeconWarning, FitError, InputError, evaluate, load_model, read_psa
from dxecon.export import layouts
from dxecon.export.redaction import on_public_values
from dxecon.files import File
from dxecon.spec.places import Origin, Place
from dxecon.spec.yaml_reader import read_yaml
from dxecon.synthesis import make_evidence
from dxecon.synthesis.evidence.entries import read_evidence
from dxecon.tables import read_table

# As (chain, draw, node). Independent draws, so the chains have converged.
MU = np.random.default_rng(1).normal([1.5, -2], 0.2, (2, 600, 2)).round(4)
NODES = {"logit_sensitivity": "mu[1]", "specificity": "1 - expit(mu[2])"}


@pytest.fixture
def coda(save):
    def coda(index="codaIndex.txt", chain="coda{}.txt", draws=MU, gap="\t"):
        for number, own in enumerate(draws, start=1):
            lines = (f"{101 + at}{gap}{x}\r\n" for node in own.T for at, x in enumerate(node))
            save("".join(lines), chain.format(number))
        return save(f"mu[1]{gap}1{gap}600\r\nmu[2]{gap}601{gap}1200\r\n", index)

    return coda


def table_of(source):
    return read_table(source, header=lambda cells: True)


def accuracy(evidence):
    columns = evidence.sampler(1200, 1, "e").columns
    return np.array(sorted(zip(columns["sensitivity"], columns["specificity"], strict=True)))


EXPECTED = np.array(sorted(expit(MU * [1, -1]).reshape(-1, 2).tolist()))


@pytest.mark.parametrize(
    ("index", "chain"),
    [("codaIndex.txt", "coda{}.txt"), ("CODAindex.txt", "CODAchain{}.txt"), ("r1.ind", "r1{}.out")],
)
def test_any_coda_file_leads_to_the_others(coda, index, chain):
    folder = coda(index, chain, gap="  ").parent
    for name in (index, chain.format(2)):
        table = table_of(folder / name)
        assert (table.header, table.chains, len(table.files)) == (("mu[1]", "mu[2]"), 2, 3)
        assert table.numbers(1).tolist() == MU[..., 1].ravel().tolist()


def test_coda_as_evidence(coda, save):
    evidence = make_evidence(draws=coda(), columns=NODES)
    assert accuracy(evidence) == approx(EXPECTED)
    assert "2 chains; largest R-hat 1.00" in evidence.description and not evidence.warning
    names = [coda("a.txt", "b{}.txt").with_name(name) for name in ("b1.txt", "a.txt", "b2.txt")]
    assert accuracy(make_evidence(draws=names, columns=NODES)) == approx(EXPECTED)
    with pytest.raises(InputError, match=r"columns are mu\[1\] and mu\[2\]. Say which is which"):
        make_evidence(draws=coda())


def test_chains_that_disagree_do_not_reach_a_model_unasked(coda, simple):
    path = coda(draws=MU + np.array([0, 0.5])[:, None, None])
    with pytest.raises(FitError, match="R-hat of .*allow_failed_diagnostics"):
        make_evidence(draws=path, columns=NODES)
    allowed = make_evidence(draws=path, columns=NODES, allow_failed_diagnostics=True)
    for sections in ({"evidence": {"e": allowed}}, {"parameters": {"b": {"draws": path}}}):
        with pytest.warns(DxeconWarning) as said:
            simple(**sections)
        assert any("may not have converged" in str(one.message) for one in said)


def test_faulty_coda(coda, save):
    index = coda()
    with pytest.raises(InputError, match="chains beside it are none"):
        table_of(File(index, index.read_bytes()))  # an upload, though its name is on the disk
    second = index.with_name("coda2.txt")
    second.write_text("\n".join(second.read_text().splitlines()[:-1]))
    with pytest.raises(InputError, match="1,199 lines .* describes 1,200"):
        table_of(index)
    second.rename(second.with_name("coda3.txt"))
    with pytest.raises(InputError, match="number them from 1"):
        table_of(index)


def test_nodes_are_paired_by_iteration(save):
    save("1 10\n2 20\n3 30\n2 0.2\n3 0.3\n", "CODAchain1.txt")
    with pytest.warns(DxeconWarning, match="Only the 2 iterations that they share"):
        table = table_of(save("T 1 3\nt 4 5\n", "CODAindex.txt"))
    assert [table.numbers(table.require(node)).tolist() for node in "Tt"] == [[20, 30], [0.2, 0.3]]


def test_coda_as_jags_and_r_write_it(save):
    """JAGS writes NaN and Inf, and a pooled node in files of its own. R quotes names."""
    save("pD 1 2\n", "CODAindex0.txt")
    save("1  2.05\n2  0.03\n", "CODAchain0.txt")
    save('"odd" 1 2\n"S[1,2]" 3 4\n', "CODAindex.txt")
    table = table_of(save("1  NaN\n2  -Inf\n1  1.2e-08\n2  -0.07\n", "CODAchain1.txt"))
    assert (table.header, table.chains) == (("odd", "S[1,2]"), 1)
    assert table.numbers(1).tolist() == [1.2e-8, -0.07]


@pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")
@pytest.mark.versions
def test_arviz(tmp_path, simple):
    posterior = xr.Dataset({"mu": (("chain", "draw", "side"), MU)}, {"side": ["se", "fpf"]})
    posterior.transpose("draw", ...).to_netcdf(
        path := tmp_path / "a.nc", group="posterior", engine="h5netcdf"
    )
    names = {"logit_sensitivity": "mu[se]", "logit_specificity": "-mu[fpf]"}
    evidence = make_evidence(draws=path, columns=names)
    assert accuracy(evidence) == approx(EXPECTED)
    assert "2 chains" in evidence.description
    joints = {"a": {"draws": path}, "b": {"draws": path, "columns": {"odds": "exp(mu[se])"}}}
    draws = evaluate(simple(parameters=joints), draws=1200).draws
    assert sorted(draws["a.mu_fpf"]) == sorted(MU[..., 1].ravel())
    assert sorted(draws["b.odds"]) == approx(sorted(np.exp(MU[..., 0]).ravel()))


def test_a_model_keeps_every_file_and_is_read_again_from_those_alone(coda, book, save, tmp_path):
    coda()
    book({"Notes": [["x"]], "CT": [["study", "tp", "fp", "fn", "tn"], ["A", 9, 2, 1, 30]]})
    text = """
evidence:
  bugs:
    draws: coda2.txt
    columns:
      logit_sensitivity: mu[1]
      logit_specificity: -mu[2]
  review: {studies: book.xlsx#CT}
prevalence: 0.1
tests: {A: {evidence: bugs}, B: {evidence: review}}
strategies: {One: A, Other: B}
outcomes: {diseased: {treat: {}, discharge: {}}, healthy: {treat: {}, discharge: {}}}
"""
    files = load_model(save(text, "model.yaml")).structure.place.origin.files
    assert set(files) == {"model.yaml", "codaIndex.txt", "coda1.txt", "coda2.txt", "book.xlsx"}
    shutil.rmtree(tmp_path)
    place, entries = Place(Origin(files=files, sealed=True)), read_yaml(text, "")[0]["evidence"]
    assert accuracy(read_evidence(entries["bugs"], place)) == approx(EXPECTED)
    assert read_evidence(entries["review"], place).description.endswith("book.xlsx#CT")


@pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")
def test_a_redacted_run_keeps_no_file_of_a_confidential_input(coda, book, simple):
    secret, public = {"confidential": True}, pd.DataFrame({"x": 1, "age": range(200), "qx": 0})
    life = f"{book({'A': [['age', 'qx'], [0, 0.1]], 'B': [['x']]})}#A"
    model = simple(
        parameters={"b": {"draws": coda(), "columns": {"x": "mu[1]"}, **secret, "public": public}},
        lookups={"q": {"life_table": life, **secret, "public": public}},
    )
    assert len(model.structure.place.origin.files) == 4
    assert on_public_values(evaluate(model)).model.structure.place.origin.files == {}


@pytest.mark.parametrize("write", [layouts.savi, layouts.bcea])
@pytest.mark.parametrize("inputs", [["e.sensitivity", "c.sensitivity", "=x", "costs1"], []])
def test_written_layouts_read_back_exactly(write, inputs):
    names = ["No test", "=1+1", 'a"b, c; d', "CA.125 ≥ 35", "2", "Delta cost", "(x)"]
    columns = [*inputs, *(f"{part}.{name}" for part in ("cost", "qalys") for name in names)]
    draws = pd.DataFrame(
        np.random.default_rng(2).lognormal(0, 9, (5, len(columns))), columns=columns
    )
    files = write(read_psa(draws), "cost_inputs")
    again = read_psa([File(Path(name), raw) for name, raw in reversed(files.items())])
    assert again.draws.equals(draws) and again.notes == ()
    assert set(again.simulation.files) == set(files)


def test_bceaweb_gets_each_effect_before_its_cost():
    psa = read_psa(pd.DataFrame({"p": [0.5], "cost.A": 1, "cost.B": 2, "qalys.A": 3, "qalys.B": 4}))
    assert layouts.bcea(psa, "x") == {
        "x_parameters.csv": b"p\n0.5\n",
        "x_results.csv": b"e.A,c.A,e.B,c.B\n3.0,1.0,4.0,2.0\n",
    }


WANTED = {"p": [0.5, 0.6], "cost.A": [1, 5], "cost.B": [2, 6], "qalys.A": [3, 7], "qalys.B": [4, 8]}
BODY = [[1, 0.5, 1, 3, 2, 4, 1], [2, 0.6, 5, 7, 6, 8, 1]]


@pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")
@pytest.mark.parametrize(
    "sheets",
    [
        {
            "Inputs": [["name", "value"], ["p", 0.5]],
            "PSA": [
                ["Sim", "p", "A cost", "A QALYs", "B cost", "B QALYs", "NMB"],
                *BODY,
                ["Mean", 1],
            ],
        },
        {"PSA": [["Run", "p", "Cost (A)", "QALY (A)", "Cost (B)", "QALY (B)", "Inc cost"], *BODY]},
        {
            "PSA": [
                [None, None, "A", None, "B", None, "Incremental"],
                ["Draw", "p", "Costs", "QALYs", "Costs", "QALYs", "Costs"],
                *BODY,
            ]
        },
        {
            "Effects": [["B", "A"], [4, 3], [8, 7]],
            "Costs": [["A", "B"], [1, 2], [5, 6]],
            "Parameters": [["p"], [0.5], [0.6]],
        },
    ],
)
def test_a_psa_in_a_workbook(book, sheets):
    assert read_psa(book(sheets)).draws.to_dict("list") == WANTED


def test_a_lone_column_may_have_a_title_and_decimal_commas(save):
    results = save("c.A;c.B;e.A;e.B\n1;2;3;4\n5;6;7;8\n", "out.csv")
    assert read_psa(save("Draws\np\n0,5\n0,6\n"), results).draws.to_dict("list") == WANTED


def test_a_psa_with_unusual_headings(save):
    names = {"cost.A": "w", "qalys.A": "x", "cost.B": "y", "qalys.B": "z"}
    path = save("p,w,x,y,z\n0.5,1,3,2,4\n0.6,5,7,6,8\n")
    assert read_psa(path, columns=names).draws.to_dict("list") == WANTED


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"costs": "A,B\n1,2\n3,4\n", "effects": "A,B\n1,2\n"}, "effects.csv has 1 draw, but .* 2"),
        (
            {"costs": "A,B\n1,2\n", "effects": "A,C\n1,2\n"},
            "of A and B, but the effects of A and C",
        ),
        ({"one": "A,B\n1,2\n", "two": "A,B\n1,2\n"}, "needs one table of results"),
        ({"costs": "effects1\n1\n", "effects": "costs1\n1\n"}, "its name says that it holds cost"),
        ({"costs": "sim,A\n1,2\n2,3\n", "effects": "sim,A\n2,2\n1,3\n"}, "another order"),
        ({"psa": "p,cost.A,qalys.A\n#REF!,1,2\n"}, "p is '#REF!'"),
        ({"psa": "cost_A,qaly_A,cost_B,qaly_b\n1,2,3,4\n"}, "no column 'cost.b'"),
    ],
)
def test_the_command_line_explains_a_faulty_psa(cli, save, files, said):
    paths = [save(text, f"{name}.csv") for name, text in files.items()]
    with pytest.raises(InputError, match=said) as error:
        read_psa(*paths)
    assert cli("psa", *paths)[::2] == (2, f"Error: {error.value}\n")
