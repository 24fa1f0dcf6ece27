"""Values from pattern files can be read in formulas, however the file spells tests and results."""

from itertools import product

import pandas as pd
import pytest
from pytest import approx

from dxecon import evaluate
from dxecon.synthesis import make_evidence

RESULTS = list(product(("very high", "élevé", "low"), (1, 0)))
DISEASED, HEALTHY = (40, 10, 20, 5, 15, 10), (5, 5, 10, 20, 20, 140)


def table(*tests):
    rows = [
        (*pattern, state, count)
        for state, counts in ((1, DISEASED), (0, HEALTHY))
        for pattern, count in zip(RESULTS, counts, strict=True)
    ]
    whole = pd.DataFrame(rows, columns=["Wells score", "D-dimer", "dvt", "count"])
    return whole.groupby([*tests, "dvt"], as_index=False)["count"].sum()


@pytest.mark.parametrize("model", ["joint", "verification"])
def test_tests_results_and_cells_are_read_in_formulas(simple, model):
    both = table("Wells score", "D-dimer")
    read = {
        "e.D_dimer.sensitivity": 0.75,
        "e.Wells_score.diseased.very_high": 0.5,
        "e.Wells_score.healthy.élevé": 0.15,
        "e.diseased.very_high.negative": 0.1,
    }
    run = evaluate(
        simple(
            evidence={"e": make_evidence(studies=both, model=model, reference="dvt", method="ml")},
            parameters={f"p{at}": f"2 * {name}" for at, name in enumerate(read)},
            tests={
                "W": {"evidence": "e", "test": "Wells score"},
                "D": {"evidence": "e", "test": "D-dimer", "cost": "p0 + p1 + p2 + p3"},
            },
            dependence={"pair": {"tests": ["D", "W"], "evidence": "e"}},
            strategies={"Both": "not W.low and D"},
        )
    )
    # 200 draws with an SD of at most 0.05 have a standard error under 0.004.
    assert dict(run.draws[list(read)].mean()) == approx(read, abs=0.015)
    assert run.accuracy().table["sensitivity"].item() == approx(0.6, abs=0.015)


def test_exact_means_follow_their_names():
    evidence = make_evidence(patterns=table("Wells score", "D-dimer"), reference="dvt", method="ml")
    assert evidence.sampler(10, 1, "e").means["Wells_score.diseased.very_high"] == approx(0.5)


def test_the_results_of_a_test_alone_are_named_so_too():
    evidence = make_evidence(studies=table("Wells score"), model="verification", reference="dvt")
    assert "diseased.very_high" in evidence.columns
