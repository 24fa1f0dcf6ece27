"""A list of ages in a `with` or a replacement, against the same list written on the track."""

import pandas as pd
import pytest
from pytest import approx
from test_programmes import two_rounds

from dxecon import DxeconWarning, InputError, evaluate, load_run, write_report

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

AGES, EVERY = "offer.tracks.usual.ages", "offer.tracks.usual.every"
PERSISTENT = {"persistence": 0.5, "sensitivity": "beta(70, 30)"}


def results(model):
    table = evaluate(model).incremental().table.set_index("strategy")
    return table.loc["Screen", ["cost", "qalys"]].tolist()


def having(replacements, track=(), **family):
    own = {**family, "with": replacements, "programme": "offer"}
    strategies = {"None": {"programme": "nothing"}, "Screen": own}
    return two_rounds(PERSISTENT, track, strategies=strategies)


@pytest.mark.parametrize("ages", [[], [61], [63, 60, 61]])
@pytest.mark.parametrize("track", [{"every": 2}, {"ages": [60, 62]}])
def test_a_list_replaces_any_schedule(track, ages):
    track = {"pathway": "Stool", **track}
    expected = approx(results(two_rounds(PERSISTENT, {"pathway": "Stool", "ages": ages})))
    assert results(having({AGES: ages}, track)) == expected
    assert results(two_rounds(PERSISTENT, track).replace({AGES: ages})) == expected


def test_a_family_may_give_the_list_or_its_members():
    expected = approx(results(two_rounds(PERSISTENT, {"pathway": "Stool", "ages": [61, 62]})))
    assert results(having({AGES: ["a", "a + 1"]}, **{"for": {"a": [61]}})) == expected
    assert results(having({AGES: "own"}, **{"for": {"own": [[61, 62]]}})) == expected


@pytest.mark.parametrize("cell", ["61, 62", "61 62", "61; 62", "[61, 62]"])
def test_a_cell_of_a_file_may_hold_the_list(cell):
    expected = approx(results(two_rounds(PERSISTENT, {"pathway": "Stool", "ages": [61, 62]})))
    assert results(having({AGES: "own"}, **{"for": pd.DataFrame({"own": [cell]})})) == expected


def test_the_headings_of_that_file_may_be_in_another_case():
    rows = pd.DataFrame({"NAME": ["Screen"], "Own": ["61, 62"]})
    family = {"for": rows, "with": {AGES: "own"}, "programme": "offer"}
    expected = approx(results(two_rounds(PERSISTENT, {"pathway": "Stool", "ages": [61, 62]})))
    assert results(two_rounds(PERSISTENT, strategies={"{name}": family})) == expected


@pytest.mark.parametrize(
    ("replacements", "cause"),
    [
        ({"Stool.cost": [1, 2]}, "Stool.cost: expected a number.*but found a list"),
        ({AGES: [60, 61.5]}, "ages.2 is 61.5, but a round must fall on the start of a cycle"),
        ({AGES: [60, "uniform(61, 62)"]}, "cannot be uncertain"),
        ({AGES: [60], EVERY: 1}, "every has no effect"),
        ({"Stool.cost": AGES}, "is a list, so no formula can read it"),
    ],
)
def test_mistakes_are_named(replacements, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(having(replacements))


def test_a_scenario_cannot_overrule_a_family_silently():
    with pytest.raises(InputError, match="every has no effect"):
        having({EVERY: 1}).replace({AGES: [60]})


def test_a_change_that_a_list_ignores_is_pointed_out():
    with pytest.warns(DxeconWarning, match="does not change the ages that are listed in Screen"):
        evaluate(having({AGES: [60, 63]}).replace({"offer.tracks.usual.to": 62}))


@pytest.mark.slow
def test_a_run_with_a_list_is_reported_and_reopens(tmp_path):
    model = having({AGES: [60, 63]}).replace({"Stool.cost": 12})
    run = evaluate(model)
    assert "[60, 63]" in write_report(run, tmp_path).read_text()
    assert set(run.checks().table["result"]) <= {"pass", "does not apply"}
    assert load_run(tmp_path / "run.nc").rounds().table["age"].tolist() == [60, 63]
