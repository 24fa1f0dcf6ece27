"""Files of people as they are saved, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dxecon import InputError
from dxecon.tables.reading import open_source

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
ORDER = {"grade": ["low", "middle", "high"]}


def with_cells(people, column, cells):
    people = people.astype({column: object})
    for row, value in cells.items():
        people.loc[row, column] = value
    return people


def values(people, name):
    return np.sort(people.cohort.markers[name].values[0])


def as_stata(people, path):
    people = people.assign(a=pd.to_numeric(people["a"]), b=people["b"].astype(str))
    kinds = {"a": "f4", "outcome": "category", "grade": "category"}
    people.astype(kinds).to_stata(path, write_index=False)


SAVERS = {
    "plain.csv": lambda people, path: people.to_csv(path, index=False),
    "from_r.csv": lambda people, path: people.to_csv(path, na_rep="NA", quoting=1),
    "utf16.txt": lambda people, path: people.to_csv(path, sep="\t", encoding="utf-16"),
    "commas.csv": lambda people, path: path.write_text(
        people.to_csv(sep=";", index=False).replace(".", ",")
    ),
    "titled.xlsx": lambda people, path: pd.DataFrame(
        [["A simulated cohort", *[None] * 5], [None] * 6, list(people), *people.to_numpy().tolist()]
    ).to_excel(path, header=False, index=False),
    "labelled.dta": as_stata,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_kind_of_file_gives_the_same_people(simulated, read, tmp_path, name):
    people = with_cells(with_cells(simulated, "a", {3: np.nan}), "b", {50: "<0.1", 2: ">40"})
    SAVERS[name](people, tmp_path / name)
    options = {"test": ["a", "b", "grade"], "order": ORDER, "id": "id"}
    found = read(open_source(tmp_path / name), **options)
    assert found.details == read(people, **options).details
    assert_array_equal(values(found, "a"), np.sort(people["a"].astype(float)))


@pytest.mark.parametrize(
    ("ill", "well", "options"),
    [
        (1, 0, {"diseased": []}),
        (True, False, {"diseased": []}),
        ("Yes", "no", {"diseased": []}),
        (2.0, 1.0, {"diseased": 2}),
        (0, 1, {"diseased": 0}),
        (" poor ", "Good", {}),
        ("Poor", "Good", {"diseased": [], "healthy": "good"}),
    ],
)
def test_the_true_state_may_be_words_or_numbers(simulated, read, ill, well, options):
    people = simulated.assign(outcome=[ill] * 40 + [well] * 80)
    assert read(people, test="a", **options).counts == (40, 80)


def test_people_with_no_true_state_are_left_out_with_a_note(simulated, read):
    found = read(with_cells(simulated, "outcome", {0: None, 50: "NA"}), test="a")
    assert found.counts == (39, 79) and "2 people have no outcome" in found.notes[0]


def test_a_missing_marker_is_never_a_number(simulated, read):
    cells = {0: "", 1: "NA", 2: ".", 50: -99, 51: "haemolysed"}
    found = read(with_cells(simulated, "a", cells), test="a", missing=[-99, "haemolysed"])
    assert found.cohort.counts(["a"]) == (37, 78)


def test_a_censored_value_ranks_at_its_end(simulated, read):
    cells = {0: "<0.5", 1: "\u2264 0.2", 50: ">3"}
    found = read(with_cells(simulated, "b", cells), test="b", scores={"both": "a+b"})
    ranked, measured = values(found, "b"), simulated["b"].drop(list(cells))
    assert ranked[0] == ranked[1] < measured.min() and ranked[-1] > measured.max()
    assert "below a limit in 2 people" in found.notes[0] and "an assumption" in found.notes[0]
    assert "The score both takes each censored value of b" in found.notes[1]


def test_ordered_words_take_their_order_and_may_be_cutoffs(simulated, fitted):
    fit = fitted(simulated, test=["grade", "grade >= middle"], order=ORDER, cutoff="low")
    share, estimate = (simulated["grade"][:40] != "low").mean(), fit.table["estimate"]
    assert estimate["grade", "sensitivity@low"] == pytest.approx(share)
    assert estimate["grade >= middle", "sensitivity"] == pytest.approx(share)
    assert fit.band_labels("grade") == ORDER["grade"]


def test_a_formula_is_a_marker_and_its_equal_values_tie(read):
    people = pd.DataFrame(
        {
            "outcome": ["Poor", "Poor", "Good", "Good", "Good"],
            "CA 19-9 (day 7)": [1.3, 9, 0.8, 1000.3, None],
            "before": [1.1, 3, 0.6, 1000.1, 2],
        }
    )
    found = read(people, test=["change=CA 19-9 (day 7) - before", "log(before)"])
    assert_array_equal(values(found, "change"), [0.2, 0.2, 0.2, 6, np.nan])
    assert values(found, "log(before)") == pytest.approx(np.sort(np.log(people["before"])))


FAULTS = [
    ("outcome", dict.fromkeys(range(120), "Poor"), {}, "outcome shows one true state only"),
    ("outcome", {7: "Fair"}, {}, "row 8: outcome is 'Fair', a third value.*Correct it"),
    ("outcome", {}, {"diseased": []}, "say which value of outcome means disease"),
    ("outcome", {}, {"diseased": "Por"}, "nobody's outcome is 'Por'. Did you mean 'Poor'"),
    ("a", {5: "5 mg"}, {}, "row 6: a is '5 mg'.*Leave a missing one blank"),
    ("a", {5: -99}, {}, "row 6: a is -99, which looks like a code.*--missing"),
    ("a", dict.fromkeys(range(120), 1), {}, "a is constant.*leave it out"),
    ("a", dict.fromkeys(range(39)), {}, "a is known for 1 of the diseased"),
    ("a", {5: "<2"}, {"cutoff": 1}, "known only to be below 2.*higher cut-off"),
    ("a", {5: 0}, {"test": "b/a"}, "row 6: b/a is undefined or infinite, as .*a is 0"),
    ("id", {7: "p3"}, {"id": "id"}, "row 8: id 'p3' is also in row 4. Give each person one row"),
    ("grade", {}, {"test": "grade"}, "a word whose order is given.*--order"),
    ("grade", {4: "hihg"}, {"test": "grade", "order": ORDER}, "row 5.*Did you mean 'high'"),
    ("b", dict.fromkeys(range(35)), {"scores": {"s": "a+b+c"}}, "5 diseased.*at most 2 markers"),
    ("b", {}, {"scores": {"s": "a+b+(a-b)"}}, "is a linear function of a and b"),
    ("b", {}, {"scores": {"s": "a+b"}, "cutoff": "s=5"}, "between 0 and 1"),
    ("a", {}, {"test": "aa"}, "no column 'aa'. Did you mean 'a'"),
    ("a", {}, {"test": "outcome"}, "is the `reference`"),
    ("a", {}, {"test": []}, "name each marker"),
    ("a", {}, {"positive": "up"}, "must be above or below"),
    ("a", {}, {"test": [f"a+{n}" for n in range(201)]}, "over 200 markers"),
    ("a", {}, {"cutoff": list(range(201))}, "over 200 cut-offs"),
    ("a", {}, {"scores": {"s": [f"a^{n}" for n in range(51)]}}, "1 to 50 markers"),
]


@pytest.mark.parametrize(("column", "cells", "options", "message"), FAULTS)
def test_a_fault_is_named_with_its_remedy(simulated, read, column, cells, options, message):
    with pytest.raises(InputError, match=message):
        read(with_cells(simulated, column, cells), **{"test": "a"} | options)
