import pytest

from dxecon import InputError, evaluate
from dxecon.report.document import Document
from dxecon.report.sections.base_case.methods import methods
from dxecon.report.sections.base_case.reference_case import departures


@pytest.fixture
def run_with(simple):
    return lambda **given: evaluate(simple(prevalence="beta(1, 9)", settings=given), draws=20)


def page(run):
    methods(document := Document(""), run)
    return document.html().decode()


@pytest.mark.parametrize(
    ("name", "wtp", "source"),
    [
        ("nice-appraisal-2026", (25_000, 35_000), "(ECD19; confirmed"),
        ("nice-healthtech-2025", (20_000, 30_000), "(PMG48; from a secondary account"),
    ],
)
def test_a_preset_sets_the_range_and_is_named_with_its_source(run_with, name, wtp, source):
    run = run_with(preset=name)
    rates = run.model.structure.settings.discount
    assert (run.wtp, rates.costs, rates.qalys, departures(run)) == (wtp, 0.035, 0.035, [])
    text = page(run)
    assert name in text and source in text and "NICE threshold" not in text


def test_a_setting_beside_a_preset_wins_and_is_a_departure(run_with):
    run = run_with(preset="nice-appraisal-2026", wtp=50_000, discount={"qalys": 0.015})
    rates = run.model.structure.settings.discount
    assert (run.wtp, rates.costs, rates.qalys) == ((50_000,), 0.035, 0.015)
    assert departures(run) == [
        "Willingness to pay is £50,000 per QALY, not £25,000 and £35,000.",
        "QALYs are discounted at 1.5% a year, not 3.5%.",
    ]
    assert all(departure in page(run) for departure in departures(run))
    lower = evaluate(run.model.replace({"discount.costs": 0.015, "wtp": [35_000, 25_000]}))
    assert len(departures(lower)) == 2 and "strict conditions" in departures(lower)[1]


def test_a_preset_can_be_replaced_and_a_wrong_one_is_refused(run_with, simple):
    run = run_with(preset="nice-appraisal-2026")
    assert evaluate(run.model.replace({"preset": "nice-healthtech-2025"})).wtp == (20_000, 30_000)
    fixed = evaluate(simple().replace({"preset": "nice-healthtech-2025"}))
    assert "should be probabilistic" in departures(fixed)[0]
    assert "names no preset" in page(run_with())
    with pytest.raises(InputError, match="unknown preset 'nice-2026'.*nice-appraisal-2026"):
        run_with(preset="nice-2026")
