"""Files and options: what is read alike, and what is refused with its cause."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon.errors import DxeconWarning, InputError
from dxecon.synthesis.models.latent_class.bayes.priors import priors_of
from dxecon.synthesis.models.latent_class.data import read
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of


@pytest.fixture
def three(exact):
    return exact([0.9, 0.75, 0.6], [0.85, 0.95, 0.9], [0.2, 0.5], people=300)


def test_a_row_for_each_person_is_the_same_data(three):
    people = three.loc[three.index.repeat(three["count"])].drop(columns="count")
    people = people.sample(frac=1, random_state=1).sort_values("study", kind="stable")
    words = people.replace({1: "pos", 0: "neg"})
    assert read(words, LatentClassOptions()).table.equals(read(three, LatentClassOptions()).table)


def test_two_by_two_tables_are_a_test_and_its_reference(classes, exact):
    patterns = exact([0.9, 0.75], [0.85, 0.95], [0.1, 0.6])
    studies = pd.DataFrame(
        patterns["count"].to_numpy().reshape(2, 4), columns=["tp", "fp", "fn", "tn"]
    )
    fit = classes(studies.assign(study=["North", "South"]), method="ml", draws=10)
    assert fit.table.loc[("index", "sensitivity"), "estimate"] == approx(0.9, abs=1e-5)
    assert fit.table.loc[("reference", "sensitivity"), "estimate"] == approx(0.75, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "biopsy"}, "no column 'biopsy'"),
        ({"test": "A"}, "A is the only test"),
        ({"dependent": "A,Z"}, "names 'Z', but there is no such test.*A, B and C"),
        ({"dependent": "A"}, "has A alone"),
        ({"dependent": "A,B,C"}, "joins two tests.*random-effect"),
        ({"dependent": ["A,B", "B,C"]}, "B is in `dependent` twice"),
        ({"dependence": "covariance"}, "Say which pairs"),
        ({"dependence": "random"}, "random-effect"),
        ({"dependent": "A,C", "reference": "C"}, "C is fixed to be perfect"),
        ({"form": "hierarchical", "method": "ml"}, "needs the method `bayes`"),
        ({"form": "network", "study": "site 1"}, "needs several studies"),
        ({"form": "common", "link": "probit"}, "`link` says how studies differ"),
        ({"structure": "block"}, "for the form `network`"),
        ({"form": "network", "baseline": "Z"}, "`baseline` names 'Z'"),
        ({"method": "ml", "paper_priors": True}, "takes no priors"),
        ({"fix": {"A.specificity": 98}}, "A.specificity at 98, but it lies from 0 to 1"),
        ({"fix": {"specificity": 0.9, "sensitivity": 0.8}}, "none to estimate"),
        ({"fix": {"A.spec": 1}}, "Did you mean 'A.specificity'"),
        ({"fix": {"specificity": 1, "A.sensitivity": 1}}, "allow nobody to have A 0, B 1 and C 1"),
        ({"priors": {"A.specificity": "1"}}, '--fix "A.specificity=1"'),
        ({"priors": {"A.sensitivity": "normal(0, 1)"}}, "a chance lies from 0 to 1"),
        ({"priors": {"sd": "uniform(0, 2)"}, "form": "common"}, "no prior named 'sd'"),
        (
            {"dependence": "random-effect", "priors": {"dependence": "uniform(-1, 1)"}},
            "lies from 0 to 0.95",
        ),
        ({"draws": 1_000_000}, "too many to hold"),
    ],
)
def test_a_wrong_option_is_explained(classes, three, options, message):
    with pytest.raises(InputError, match=message):
        classes(three, **options)


def blanked(table, study, tests):
    table = table.astype(dict.fromkeys(tests, float))
    table.loc[table["study"] == study, list(tests)] = np.nan
    return table.groupby(list(table.columns[:-1]), dropna=False).sum().reset_index()


def test_a_wrong_table_is_explained(classes, exact, three):
    four = exact([0.8] * 4, [0.9] * 4, [0.2, 0.5], people=300)
    apart = blanked(blanked(four, "site 1", "CD"), "site 2", "AB")
    wrong = {
        "2 parts.*disconnected: A and B; C and D": apart,
        "also in row": pd.concat([three, three.head(1)]),
        "C has the results high and low": three.assign(C=three["C"].map({1: "high", 0: "low"})),
        "every count of site 2 is 0": three.assign(count=three["count"] * (three.index < 8)),
        "16,384 possible patterns": pd.DataFrame(np.eye(14, dtype=int)).add_prefix("t"),
    }
    for message, table in wrong.items():
        with pytest.raises(InputError, match=message):
            classes(table)
    with pytest.raises(InputError, match="nobody had B and C together"):
        classes(blanked(blanked(three, "site 1", "C"), "site 2", "B"), dependent="B,C")


def test_a_test_in_one_study_gets_a_warning(three):
    with pytest.warns(DxeconWarning, match=r"C is in one study only \(site 2\)"):
        read(blanked(three, "site 1", "C"), LatentClassOptions())


def priors(**given):
    options = LatentClassOptions(**given)
    table = priors_of(design_of(("A", "B", "C"), options), ["x", "y"], options).table(brief=True)
    return {name: (text, default) for name, text, default in table.itertuples(index=False)}


def test_one_test_takes_its_own_prior_beside_the_papers():
    found = priors(paper_priors=True, priors={"c.sensitivity": "beta(45, 5)"})
    assert found["mean_sensitivity"] == ("normal(0, 1.69)", True)
    assert found["C.sensitivity"] == ("beta(45, 5)", False)
    assert found["sd_specificity"] == ("uniform(0, 2)", True)
    assert priors(paper_priors=True, form="network")["contrast_sensitivity"][0] == "normal(0, 10)"


def test_a_reference_is_perfect_but_for_the_side_with_a_prior():
    options = LatentClassOptions(reference="C", priors={"C.sensitivity": "beta(45, 5)"})
    assert design_of(("A", "B", "C"), options).fixed == ((5, 1.0),)
    assert "C.sd_specificity" not in priors(reference="C", priors=options.priors)


def test_the_command_line(cli, exact, tmp_path):
    path = tmp_path / "results.csv"
    exact([0.9, 0.75], [0.85, 1], [0.3]).to_csv(path, index=False)
    command = ["synth", path, "--model", "latent-class", "--method", "ml", "--csv"]
    status, _, errors = cli(*command)
    assert (status, "not identified" in errors) == (3, True)
    status, output, _ = cli(*command, "--fix", "B.specificity=1", "--fix", "B.sensitivity=0.75")
    found = pd.read_csv(io.StringIO(output)).set_index(["test", "quantity"])["estimate"]
    assert (status, found["A", "specificity"]) == (0, approx(0.85, abs=1e-5))
    assert cli(*command, "--dependent", "A,Z")[0] == 2
