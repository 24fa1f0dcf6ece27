"""Values that an analysis has finished with are freed at once, not by a later collection."""

import gc

import pytest

from dxecon import evaluate, load_model
from dxecon.graph.scope import Scope
from dxecon.psa import Explorer


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_moving_a_value_again_holds_no_more_scopes(case_studies):
    def scopes_after(*values):
        for value in values:
            explorer.move("hr_b", value)
        return sum(type(each) is Scope for each in gc.get_objects())

    explorer = Explorer(evaluate(load_model(case_studies / "sick_sicker" / "model.yaml"), draws=20))
    gc.disable()
    try:
        assert scopes_after(0.4, 0.5) == scopes_after(0.55, 0.6, 0.65)
    finally:
        gc.enable()
