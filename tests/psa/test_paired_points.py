"""Two operating points chosen together, against net benefit written out by hand."""

import numpy as np
from pytest import approx
from scipy.special import expit, logit

from dxecon import Model, evaluate
from dxecon.psa.operating_points.paired_points import paired_points
from dxecon.synthesis import make_evidence


def curve(m_se, m_sp, slope, **more):
    summary = {"logit_sensitivity": m_se, "logit_specificity": m_sp, **more}
    return make_evidence(summary=summary | {"sd_sensitivity": slope, "sd_specificity": 1})


def points(second=None, **more):
    model = Model(
        prevalence=0.1,
        evidence={"a": curve(1.5, 1.5, 0.8), "b": second or curve(1.0, 2.5, 1.1)},
        tests={"A": {"evidence": "a", "cost": 5}, "B": {"evidence": "b", "cost": 60}},
        strategies={"One": "A", "Both": "A and B"},
        outcomes={
            "diseased": {"treat": {"qalys": 0.3}, "discharge": {}},
            "healthy": {"treat": {"cost": 900}, "discharge": {}},
        },
        settings={"draws": 1},
        **more,
    )
    run = evaluate(model)
    return paired_points(model.structure, run.evaluation.scope, [20_000])


def by_hand(fpf_a, fpf_b):
    se_a, se_b = expit(1.5 + 0.8 * (logit(fpf_a) + 1.5)), expit(1 + 1.1 * (logit(fpf_b) + 2.5))
    return 0.1 * se_a * (6000 * se_b - 60) - 0.9 * fpf_a * (900 * fpf_b + 60) - 5


def test_the_best_pair_of_points_is_the_top_of_the_surface():
    table, surface, notes = points()
    (row,) = table.itertuples()
    fine = expit(np.linspace(-6, 3, 2000))
    assert (row.strategy, notes, row.at_limit) == ("Both", [], False)
    assert row.nmb == approx(by_hand(fine[:, None], fine).max(), abs=1e-3)  # the grid's own error
    assert row.nmb == approx(by_hand(row.first_point, row.second_point))
    assert row.gain == approx(row.nmb - by_hand(expit(-1.5), expit(-2.5)))
    assert surface["nmb"].to_numpy() == approx(by_hand(surface.first_point, surface.second_point))


def test_points_stay_within_the_observed_range():
    table, _, _ = points(curve(1.0, 2.5, 1.1, fpf_range=[0.01, 0.08]))
    assert table["second_point"].item() == approx(0.08, rel=1e-4)
    assert table["at_limit"].item()


def test_infeasible_points_are_marked_and_passed_over():
    table, surface, notes = points(dependence={"d": {"tests": ["A", "B"], "correlation": 0.3}})
    assert surface["nmb"].isna().any() and "infeasible" in notes[0]
    assert table["nmb"].item() >= surface["nmb"].max()
