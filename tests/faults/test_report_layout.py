"""A report in Chromium: on a laptop, on a phone and on paper."""

import re
import subprocess

import pytest
from outside import program
from playwright.sync_api import sync_playwright

from dxecon import Model, evaluate, write_report

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*is rough")]

FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
A4_BETWEEN_MARGINS = 688  # pixels
STATES = [f"stage_{number}" for number in range(1, 13)]
LONG_NAME = "cost_of_the_first_visit_to_a_specialist_after_a_positive_result"
TOO_WIDE = """[...document.querySelectorAll('table')]
    .filter(table => table.offsetWidth > table.parentNode.clientWidth + 1)
    .map(table => table.closest('details').querySelector('summary').textContent)"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """One with long names, long sources, and a table of 27 columns."""
    source = "National schedule of reference costs, outpatient attendances, consultant led"
    visit = {"value": "gamma(mean=1234.5, se=250)", "label": "A first visit", "source": source}
    outcome = {"treat": {"cost": LONG_NAME, "qalys": 0.2}, "discharge": {}}
    model = Model(
        parameters={LONG_NAME: visit},
        states=dict.fromkeys(STATES, 0.01) | {"healthy": "rest"},
        tests={"Scan": {"sensitivity": "beta(80, 20)", "specificity": "beta(90, 10)", "cost": 40}},
        strategies={"No testing": "discharge", "Scan everyone": "Scan"},
        outcomes=dict.fromkeys(STATES, outcome)
        | {"healthy": {"treat": {"cost": LONG_NAME}, "discharge": {}}},
        settings={"draws": 100, "diseased": STATES},
    )
    return write_report(evaluate(model), tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


def opened(browser, report, width, height):
    page = browser.new_page(viewport={"width": width, "height": height})
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(table => table.open = true)")
    return page


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", A4_BETWEEN_MARGINS)])
def test_every_table_fits(browser, report, media, width):
    page = opened(browser, report, width, 800)
    page.emulate_media(media=media)
    assert page.evaluate(TOO_WIDE) == []


def test_the_contents_scroll_in_a_low_window(browser, report):
    page = opened(browser, report, 1366, 300)
    last = page.locator("nav a").last
    last.scroll_into_view_if_needed()
    assert 0 < last.bounding_box()["y"] < 300 and page.evaluate("scrollY") == 0


def test_a_phone_shows_the_whole_of_an_input(browser, report):
    page = opened(browser, report, 375, 740)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert not [caption for caption in page.evaluate(TOO_WIDE) if "The inputs" in caption]


def test_paper_has_page_numbers_and_every_column(browser, report, tmp_path):
    page = browser.new_page()
    page.goto(report.as_uri())
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = [program("pdftotext"), "-raw", tmp_path / "report.pdf", "-"]
    text = " ".join(
        subprocess.run(command, check=True, capture_output=True).stdout.decode().split()
    )
    numbers = re.findall(r"Page (\d+) of (\d+)", text)
    assert [int(number) for number, _ in numbers] == list(range(1, int(numbers[0][1]) + 1))
    assert all(f"{state}: discharge" in text for state in STATES)
    interval = page.locator("tr", has_text="A first visit").first.locator("td").nth(4)
    assert " to " in interval.text_content() and interval.text_content() in text
