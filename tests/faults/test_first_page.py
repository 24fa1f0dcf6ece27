"""The first page gives the choice, how sure it is, and what would change it."""

import html
import re

import pytest

from dxecon import evaluate, write_report

pytestmark = pytest.mark.slow


def first_page(run, folder):
    page = write_report(run, folder).read_text("utf-8")
    body = page[page.index('class="lead"') :]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body[: body.index("<h2")])).split())


def test_it_gives_each_input_that_can_change_the_choice(simple, tmp_path):
    """Testing gains 320 - 45 = 275 a person, less its price."""
    price = {"value": "normal(260, 20)", "label": "The price"}
    page = first_page(evaluate(simple(parameters={"c": price}).replace({"A.cost": "c"})), tmp_path)
    assert re.search(r"Test is the best strategy.* It is best in 7\d% of draws", page)
    assert re.search(r"“The price” is 260 \(95% .*?\)\. Just above 275, the best is None", page)
    assert re.search(r"gained by knowing “The price” \((over 99|100)% of it\)", page)


def test_it_finds_a_dependence_that_no_single_phi_can_reach(simple, tmp_path):
    tests = {
        "A": {"sensitivity": "beta(80, 20)", "specificity": "beta(45, 5)", "cost": 10},
        "B": {"sensitivity": "beta(98, 2)", "specificity": "beta(18, 2)", "cost": 100},
    }
    model = simple(tests=tests, strategies={"One": "A", "Both": "A and B"})
    page = first_page(evaluate(model), tmp_path)
    assert "how far A and B err in the same people" in page
    assert "in the state healthy, the best is One (the model has 0; -1 to 1 was tried)" in page


def test_it_states_the_range_where_no_dependence_matters(simple, tmp_path):
    tests = {name: {"sensitivity": "beta(80, 20)", "specificity": 0.9} for name in "AB"}
    model = simple(tests=tests, strategies={"None": "discharge", "Both": "A and B"})
    assert "-1 to 1 of the greatest possible dependence" in first_page(evaluate(model), tmp_path)
