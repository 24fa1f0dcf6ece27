"""The search for ages, against a run that lists every set of them.

To try N random programmes, set DXECON_MODELS=N and give pytest `-m ""`.
"""

import itertools
import os

import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx
from random_programmes import random_programme
from scipy.sparse import csr_array
from test_pathways_in_rounds import CURVE
from test_programmes import two_rounds

from dxecon import InputError, Model, evaluate
from dxecon.decision.screening.any_schedule import Choice, Choices
from dxecon.psa import search
from dxecon.psa.schedules import solving
from dxecon.psa.schedules.dominance import best_ages
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

MODELS = max(4, int(os.environ.get("DXECON_MODELS", "0")))
SEEDS = [pytest.param(seed, marks=() if seed == 1 else pytest.mark.slow) for seed in range(MODELS)]
AGES, WTPS = "offer.tracks.usual.ages", [2_000, 20_000]


def subsets(ages):
    return [list(own) for n in range(len(ages) + 1) for own in itertools.combinations(ages, n)]


def listed(sections, programme, track, ages, wtps, **others):
    """The expected net benefit of every set of ages, with each of the other values."""
    rows = [
        {"ages": own, **dict(zip(others, values, strict=True))}
        for own in subsets(ages)
        for values in itertools.product(*others.values())
    ]
    names = {"ages": f"{programme}.tracks.{track}.ages"}
    strategies = {
        f"s{at}": {"programme": programme, "with": {names.get(k, k): v for k, v in row.items()}}
        for at, row in enumerate(rows)
    }
    table = evaluate(Model(**sections | {"strategies": strategies})).incremental().table
    table = table.set_index("strategy").loc[list(strategies)]
    nmb = {wtp: (wtp * table["qalys"] - table["cost"]).to_numpy() for wtp in wtps}
    return pd.DataFrame(nmb).assign(rounds=[len(row["ages"]) for row in rows])


def assert_best(found, every):
    for wtp in found.table["wtp"]:
        own = found.details["by_rounds"].query("wtp == @wtp")
        assert own["nmb"].tolist() == approx(every.groupby("rounds")[wtp].max().tolist(), rel=1e-10)
        assert found.table.set_index("wtp")["nmb"][wtp] == approx(every[wtp].max(), rel=1e-10)
        assert own["exact"].all()
    assert found.table["exact"].all()


def small(test=(), **sections):
    """Illustrative. Onset peaks at 62, and the test's errors persist."""
    onset = "0.02 + 0.1 * exp(-(age - 62)^2)"
    states = {
        "healthy": {"utility": 1, "to": {"diseased": onset, "healthy": "rest"}},
        "diseased": {"utility": 0.9, "to": {"dead": "fatal", "diseased": "rest"}},
        "cured": {"utility": 1, "to": {"cured": "rest"}},
        "dead": {"alive": False},
    }
    given = {"cost": 400, "persistence": 0.6, "sensitivity": "beta(6, 4)", **dict(test)}
    own = {
        "settings": {"draws": 20, "wtp": WTPS},
        "parameters": {"fatal": "beta(2, 6)"},
        "markov": {"course": {"start_age": 60, "cycles": 7, "states": states}},
    }
    actions = {"treat": {"move": {"diseased": "cured"}, "cost": 900}, "discharge": {}}
    track = {"pathway": "Stool", "every": 2, "to": 64}
    return two_rounds(given, track, actions, **own | sections).spec.written()


@pytest.fixture(scope="module")
def every():
    return listed(small(), "offer", "usual", range(60, 65), WTPS)


def test_it_finds_the_best_expected_net_benefit_of_every_set_of_ages(every):
    found = search(Model(**small()))
    assert_best(found, every)
    assert "the 5 ages from 60 to 64" in found.notes[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_on_random_programmes(seed):
    sections = random_programme(seed)
    sections["settings"]["wtp"], history = WTPS, sections["markov"]["cancer"]
    sections["strategies"] = {"Screen": {"programme": "screening"}}
    sections.pop("outcomes", None)
    track = next(iter(sections["programmes"]["screening"]["tracks"]))
    ages = [history["start_age"] + history["cycle_years"] * at for at in (seed % 2, 2, 3, 5, 6)]
    found = search(Model(**sections), ages=ages)
    assert_best(found, listed(sections, "screening", track, ages, WTPS))


@pytest.mark.parametrize("width", [1, 256])
def test_the_bound_holds_where_nothing_is_ever_forgotten(width):
    random, size, ages = np.random.default_rng(1), 6, 8

    def choice():
        moves = np.diag(random.uniform(0.3, 1.5, size)) + 0.02 * random.random((size, size))
        return Choice(csr_array(moves), random.normal(size=(2, size)))

    options = Choices(random.random(size), [(choice(), choice()) for _ in range(ages)])
    gains = {}
    for chosen in itertools.product([0, 1], repeat=ages):
        people, gains[chosen] = options.start, 0
        for pair, has_round in zip(options.by_age, chosen, strict=True):
            cost, qalys = pair[has_round].amounts @ people
            gains[chosen] += 2 * qalys - cost
            people = pair[has_round].moves @ people
    best = [max(gain for own, gain in gains.items() if sum(own) == n) for n in range(ages + 1)]
    found = best_ages(options, 2, width=width, max_rounds=ages)
    assert found.gain == approx([gains[tuple(own)] for own in found.chosen])
    assert (found.bound >= np.array(best) - 1e-12).all()
    assert (found.bound == approx(found.gain)) == (width == 256)


@pytest.mark.slow
def test_a_search_that_is_cut_short_says_how_far_it_may_be_from_the_best(monkeypatch):
    model = Model(**random_programme(6))
    best = search(model, strategy="Tested first").details["by_rounds"]["nmb"]
    monkeypatch.setattr(solving, "WIDTHS", (1,))
    rows = search(model, strategy="Tested first").details["by_rounds"]
    assert (rows["nmb"] + rows["gap"] >= best - 1e-7).all()
    assert rows["exact"].tolist() == (rows["gap"] == 0).tolist()
    assert not rows["exact"].all()


def test_with_too_many_draws_it_chooses_at_the_means_and_claims_no_more(every, monkeypatch):
    monkeypatch.setattr(solving, "MOST_NUMBERS", 10_000)
    found = search(Model(**small()))
    assert not found.table["exact"].any()
    assert any("with each input at its mean" in note for note in found.notes)
    for row in found.details["by_rounds"].itertuples():
        at = subsets(range(60, 65)).index(yaml.safe_load(f"[{row.ages}]"))
        assert row.nmb == approx(every[row.wtp][at], rel=1e-10)


def test_it_chooses_the_operating_point_too_and_its_pathway_can_be_pasted():
    test = {"evidence": "review", "fpf": 0.3, "sensitivity": None, "specificity": None}
    sections = small(test, evidence={"review": make_evidence(summary=CURVE)})
    found = search(Model(**sections), ages=[60, 63])
    (note,) = (note for note in found.notes if note.startswith("Operating points"))
    tried = note.partition("Stool.fpf at ")[2].partition(". ")[0].replace(" and", ",").split(",")
    points = {"Stool.fpf": [0.3, *map(float, tried)]}
    assert_best(found, listed(sections, "offer", "usual", [60, 63], WTPS, **points))
    best = found.table.iloc[0]
    assert best["points"].startswith("Stool.fpf: ")
    pasted = {"strategies": {"Best": yaml.safe_load(best["pathway"])}}
    run = evaluate(Model(**sections | pasted)).incremental().table.iloc[0]
    assert [run["cost"], run["qalys"]] == approx([best["cost"], best["qalys"]], rel=1e-12)
    assert (search(Model(**sections), ages=[60], hold_points=True).table["points"] == "").all()


def test_each_listed_design_is_searched_whatever_its_schedule():
    changes = {"offer.tracks.usual.every": "n", "Stool.cost": "price"}
    family = {"for": {"n": [1, 2], "price": [400, 90]}, "with": changes, "programme": "offer"}
    sections = small(strategies={"{n} at {price}": family})
    found = search(Model(**sections), ages=[60, 61, 63])
    prices = {"Stool.cost": [400, 90]}
    assert_best(found, listed(sections, "offer", "usual", [60, 61, 63], WTPS, **prices))
    assert "'1 at 400' or '1 at 90'." in found.notes[0]
    assert "every" not in found.table["pathway"][0]
    named = search(Model(**sections), ages=[60, 61, 63], strategy="2 at 400", max_rounds=1)
    assert set(named.details["by_rounds"]["rounds"]) == {0, 1}
    assert (named.table["gain"] < 0).all()


def test_people_who_are_tested_on_the_way_in_and_start_at_different_ages():
    first = {"test": "Stool", "positive": "offer", "negative": {"programme": "nothing"}}
    sections = small(traits={"birth": {"late": 0.4, "early": "rest"}})
    sections["markov"]["course"]["start_age"] = {"by": "birth", "late": 58, "early": 61}
    sections["pathways"] = {"first": first}
    ages = [59, 61, 63, 66]
    found = search(Model(**sections | {"strategies": {"First": "first"}}), ages=ages)
    each = {f"s{at}": {"pathway": "first", "with": {AGES: a}} for at, a in enumerate(subsets(ages))}
    best = evaluate(Model(**sections | {"strategies": each})).net_benefit().table
    assert found.table["nmb"].tolist() == approx(best.groupby("wtp")["nmb"].max().tolist())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_tests": 2}, "has programmes.*max_tests does not apply"),
        ({"ages": [60.5]}, "must fall on the start of a cycle"),
        ({"ages": [20, 90]}, "none of these lies within the horizon"),
        ({"ages": range(300)}, "300 ages to choose among"),
        ({"ages": []}, "ages"),
        ({"max_rounds": 0}, "max_rounds is 0"),
        ({"strategy": "Scren"}, "Did you mean 'Screen'"),
        ({"strategy": "None"}, "'None' does not end in a programme that has tracks"),
    ],
)
def test_a_mistake_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        search(Model(**small()), **options)


def test_ages_that_a_named_pathway_fixes_are_refused():
    inner = {"inner": {"programme": "offer", "with": {AGES: [61]}}}
    with pytest.raises(InputError, match="sets offer.tracks.usual.ages within its pathway"):
        search(Model(**small(pathways=inner, strategies={"Screen": "inner"})))


def test_the_command_writes_its_report(cli, tmp_path, every):
    (path := tmp_path / "model.yaml").write_text(yaml.safe_dump({"format": 1, **small()}))
    status, printed, _ = cli("search", path, "--ages", "60:62,63-64", "--out", tmp_path / "out")
    assert status == 0
    assert printed.count("The search is exact") == len(WTPS)
    table = pd.read_csv(tmp_path / "out" / "tables" / "search.csv")
    assert table["nmb"].tolist() == approx(every[WTPS].max().tolist())
    assert "write a rising range such as 50:75" in cli("search", path, "--ages", "75:50")[2]
