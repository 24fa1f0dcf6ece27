"""A schedule's sliders leave alone every strategy that states a schedule."""

import pytest
from pytest import approx

from dxecon import evaluate
from dxecon.app import results
from dxecon.app.draft import Draft

pytestmark = pytest.mark.filterwarnings("ignore:.*still alive")  # nobody dies in this model

TRACK = "screen.tracks.routine"
MODEL = """settings: {draws: 4, diseased: [ill]}
states: {ill: 0.01, well: rest}
parameters: {gap: 2}
markov:
  life:
    start_age: 50
    cycles: 12
    states:
      well: {utility: 1, to: {ill: {rate: 0.02}, well: rest}}
      ill: {utility: 0.7}
      cured: {utility: 0.9}
tests:
  Kit: {cost: "gamma(mean=6, se=1)", sensitivity: 0.7, specificity: 0.9, persistence: 0}
pathways:
  round: {test: Kit, positive: treat, negative: wait}
programmes:
  nothing: {markov: life}
  screen:
    markov: life
    tracks:
      routine: {pathway: round, from: 54, to: 60, every: gap}
    actions: {treat: {move: {ill: cured}}, wait: {}}
strategies:
  Nothing: {programme: nothing}
"""
STATED = (
    f"Early: {{programme: screen, with: {{{TRACK}.from: 50}}}}",
    f"Seldom: {{programme: screen, with: {{{TRACK}.every: 4}}}}",
    "Biennial: {programme: screen}",
    "Chosen schedule: {programme: screen, cost: 3}\n  From 54: {programme: screen}",
)


def costs(psa):
    return dict(psa.incremental().table[["strategy", "cost"]].values)


@pytest.mark.parametrize("strategies", STATED)
def test_only_the_chosen_schedule_moves(strategies):
    draft = Draft(f"{MODEL}  {strategies}\n")
    found = results.computed(draft)
    before = costs(found.psa)
    for key, value in {"every": 3, "to": 57}.items():
        draft, why = found.sliding.moved(draft, f"{TRACK}.{key}", value)
        assert not why and {n: costs(found.psa)[n] for n in before} == approx(before)
    assert costs(evaluate(found.sliding.model())) == approx(costs(found.psa))

    # The file, opened afresh, has sliders that go on moving the same strategy.
    draft = Draft(draft.text)
    found = results.computed(draft)
    assert found.sliding.slider(f"{TRACK}.every").value == 3
    assert found.sliding.slider(f"{TRACK}.from").high == 57
    draft, _ = found.sliding.moved(draft, f"{TRACK}.from", 51)
    (chosen,) = costs(found.psa).keys() - before.keys()
    written = MODEL.replace("from: 54, to: 60, every: gap", "ages: [51, 54, 57]")
    alone = evaluate(Draft(f"{written}  Alone: {{programme: screen}}").load())
    assert costs(found.psa) == approx(before | {chosen: costs(alone)["Alone"]})
    assert costs(evaluate(draft.load())) == approx(costs(found.psa))


def test_a_schedule_may_be_stated_through_a_parameter():
    draft = Draft(MODEL + "  Seldom: {programme: screen, with: {gap: 4}}\n")
    found = results.computed(draft)
    before = costs(found.psa)
    found.sliding.moved(draft, f"{TRACK}.from", 50)
    assert costs(found.psa)["Seldom"] == approx(before["Seldom"])
    assert "Chosen schedule" in costs(found.psa)


def test_a_strategy_that_states_no_schedule_follows_the_slider():
    found = results.computed(draft := Draft(f"{MODEL}  Screening: {{programme: screen}}\n"))
    before = costs(found.psa)
    draft, _ = found.sliding.moved(draft, f"{TRACK}.from", 50)
    assert costs(found.psa).keys() == before.keys() and "from: 50" in draft.text
    assert costs(found.psa)["Screening"] > before["Screening"]
