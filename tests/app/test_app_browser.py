"""Both journeys in Chromium, with the page's numbers checked against the API."""

import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from http.client import HTTPConnection

import docx
import pytest
from outside import program
from playwright.sync_api import expect, sync_playwright
from pytest import approx

from dxecon import evaluate, load_model, synthesize
from dxecon.report import verdict

pytestmark = pytest.mark.slow

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PATIENCE = 240_000  # milliseconds, for a report on a busy machine
MODEL = """
title: Two <b>tests</b>
settings: {draws: 2000}
evidence:
  review: {studies: studies.csv}
prevalence: beta(10, 90)
parameters:
  gain: {value: "gamma(mean=0.2, se=0.05)", label: QALYs gained}
tests:
  A: {evidence: review, cost: 40}
  B: {sensitivity: 0.7, specificity: 0.8, cost: 10}
dependence:
  pair: {tests: [A, B], correlation: 0}
strategies: {None: discharge, A: A, Both: A and B}
outcomes:
  diseased: {treat: {qalys: gain}, discharge: {}}
  healthy: {treat: {cost: 900}, discharge: {}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, case_studies):
    folder = tmp_path_factory.mktemp("model")
    shutil.copy(case_studies / "starter" / "studies.csv", folder)
    (folder / "model.yaml").write_text(MODEL)
    return folder


@pytest.fixture(scope="module")
def address(folder):
    command = [sys.executable, "-m", "dxecon", "app", folder / "model.yaml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def tab(context, address):
    page, faults, asked = context.new_page(), [], []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    settled(page)
    yield page
    assert faults == []
    assert all(url.startswith((address, "data:", "blob:")) for url in asked)
    page.close()


def settled(page):
    page.wait_for_selector("main[aria-busy=false]")


def press(page, name):
    page.get_by_role("button", name=name).click()
    settled(page)


def enter(page, label, value):
    box = page.get_by_role("textbox", name=label)
    box.fill(str(value))
    box.press("Enter")
    settled(page)


def saved(page, name, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def numbers(text):
    return [float(x.replace(",", "")) for x in re.findall(r"-?\d[\d,.]*", text.replace("£", ""))]


def check_results(page, run):
    """To the digits shown: pennies, and two of a percentage."""
    view = page.locator("[data-view]:visible")
    expect(view.locator(".verdict")).to_have_text(" ".join(verdict(run, run.wtp[0])))
    table = run.net_benefit().table.query("wtp == @run.wtp[0]")
    cells = numbers(" ".join(view.locator(".benefit td").all_inner_texts()))
    assert cells[::2] == approx(list(table["nmb"] - table["nmb"][0]), abs=0.0051)
    assert cells[1::2] == approx(list(100 * table["probability_best"]), abs=1)
    left, top, _, bottom, right, _ = numbers(
        view.locator(".chart:has(.now) .axis").get_attribute("points").replace(",", " ")
    )
    own = run.ceac().table.query("strategy == @run.strategies[1]")
    drawn = view.locator(".chart .dashed").nth(1).get_attribute("points").replace(",", " ")
    heights = [(bottom - y) / (bottom - top) for y in numbers(drawn)[1::2]]
    assert heights == approx(list(own["probability_best"]), abs=0.001)
    mark = numbers(view.locator(".now").get_attribute("points").replace(",", " "))[0]
    assert (mark - left) / (right - left) == approx(run.wtp[0] / own["wtp"].max(), abs=0.001)


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size({"width": 1280, "height": 720})


def test_from_a_study_table_to_a_model_file_and_a_report(
    browser, address, folder, tmp_path, cli, monkeypatch
):
    table = (folder / "studies.csv").read_text()
    with tab(browser.new_context(), address) as page:
        assert page.title() == "dxecon"
        press(page, "Start")
        for raw, words in (
            (table.replace("27", "many").encode(), "row 3 (Simulated 2): tp is 'many'"),
            (bytes(20_000_001), "over the limit of 20 MB"),
        ):
            bad = {"name": "bad.csv", "mimeType": "text/csv", "buffer": raw}
            page.get_by_label("Upload a study table").set_input_files(bad)
            expect(page.locator("#error-studies")).to_contain_text(words, timeout=PATIENCE)
        fits_a_phone(page)
        page.get_by_label("Or paste one").fill(table.replace(",", "\t"))
        press(page, "Use the pasted table")
        page.get_by_label("Simulated 3").uncheck()
        settled(page)
        fit = synthesize(folder / "studies.csv", exclude=["Simulated 3"])
        pooled = 100 * fit.table["estimate"][["sensitivity", "specificity"]]
        shown = numbers(" ".join(page.locator(".estimate b").all_inner_texts()))
        assert shown == approx(list(pooled), abs=0.051)
        for plot in ("Forest plot of", "Summary ROC plot of"):
            assert page.get_by_alt_text(plot).evaluate("image => image.naturalWidth") > 0
        fits_a_phone(page)

        press(page, "Next: costs and outcomes")
        page.get_by_label("Cost of New test", exact=True).fill("62")
        page.get_by_label("New test, then confirm").check()
        prevalence = page.get_by_label("Prevalence, as a proportion", exact=True)
        prevalence.fill("15")
        press(page, "Compare the strategies")
        expect(page.locator("#error-prevalence")).to_contain_text("between 0 and 1")
        expect(prevalence).to_be_focused()
        expect(prevalence).to_have_value("15")
        prevalence.fill("0.15")
        press(page, "Compare the strategies")
        fits_a_phone(page)

        zipfile.ZipFile(saved(page, "Model and data", tmp_path)).extractall(tmp_path)
        run = evaluate(load_model(tmp_path / "model.yaml"))
        inputs = run.inputs().table.set_index("name")["mean"]
        assert inputs["c_first"] == 62 and inputs["prevalence"] == approx(0.15, abs=0.001)
        check_results(page, run)
        # The printed numbers are wanted here, and a third report would only take time.
        monkeypatch.setattr("dxecon.report.write_report", lambda *_, **__: None)
        status, printed, _ = cli("run", tmp_path / "model.yaml", "--out", tmp_path / "results")
        assert status == 0 and str(run.incremental()) in printed
        lead = verdict(run, 20_000)[1]
        assert lead in saved(page, "Download: Report", tmp_path).read_text("utf-8")
        word = docx.Document(saved(page, "Word report", tmp_path))
        assert any(lead in paragraph.text for paragraph in word.paragraphs)
        press(page, "Explore with sliders")
        check_results(page, run)


def test_sliders_move_every_figure_in_their_own_tab_alone(browser, address, folder):
    model, context = load_model(folder / "model.yaml"), browser.new_context()
    with tab(context, address) as page, tab(context, address) as other:
        expect(page.get_by_role("heading", level=1)).to_have_text("Two <b>tests</b>")
        for _ in range(4):
            page.get_by_role("slider", name="Willingness to pay").press("ArrowLeft")
        enter(page, "Prevalence", 0.2)
        enter(page, "A: false positive fraction", 0.15)
        page.get_by_label("Another value").select_option(label="QALYs gained")
        press(page, "Add its slider")
        expect(page.get_by_role("slider", name="QALYs gained")).to_be_focused()
        enter(page, "QALYs gained", "a lot")
        expect(page.locator(".slider .error:visible")).to_contain_text("Enter a number")
        enter(page, "QALYs gained", 0.1)
        page.get_by_label("Strategy in the tree").select_option(label="Both")
        enter(page, "if healthy", 0.99)
        expect(page.locator(".slider .error:visible")).to_contain_text("not feasible")
        phi = float(page.get_by_role("textbox", name="if healthy").input_value())
        most = (0.15 * 0.8 / (0.85 * 0.2)) ** 0.5
        assert most - 0.01 < phi <= most

        moved = {"wtp": 18_000, "prevalence": 0.2, "A.fpf": 0.15, "gain": 0.1}
        moved |= {
            "pair.correlation.healthy": phi,
            "wtp_grid": {"from": 0, "to": 6e4, "points": 121},
        }
        run = evaluate(model.replace(moved))
        check_results(page, run)
        people = numbers(" ".join(page.locator("#tree b").all_inner_texts()))
        assert people == approx(list(run.tree("Both").table["people"]), rel=0.005)
        point = numbers(page.locator("#roc li").first.inner_text())
        assert point == approx([100 * run.draws["A.sensitivity"].mean(), 85], abs=0.051)
        fits_a_phone(page)

        press(other, "Start")
        upload = other.get_by_label("Upload a model file")
        upload.set_input_files(folder / "model.yaml")
        expect(other.locator("#error-open")).to_contain_text("did not come", timeout=PATIENCE)
        upload.set_input_files([folder / "model.yaml", folder / "studies.csv"])
        other.wait_for_selector("#verdict:visible")
        check_results(other, evaluate(model))
        enter(other, "Prevalence", 0.5)
        enter(page, "QALYs gained", 0.1)
        check_results(page, run)
        press(page, "Reset all")
        check_results(page, evaluate(model))


def test_the_server_refuses_other_sites_and_allows_nothing_from_outside(address):
    def answer(method="GET", path="/", **headers):
        connection = HTTPConnection(address.removeprefix("http://"), timeout=60)
        connection.request(
            method, path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        response = connection.getresponse()
        connection.close()
        return response

    assert "default-src 'none'" in answer().getheader("Content-Security-Policy")
    for foreign in (
        {"Host": "other.example"},
        {"Sec_Fetch_Site": "cross-site"},
        {"method": "POST"},
    ):
        assert answer(**foreign).status == 403
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Version": "13"}
    upgrade |= {"Sec_WebSocket_Key": "A" * 22 + "==", "path": "/websocket/"}
    assert answer(**upgrade, Origin=address).status == 101
    assert answer(**upgrade, Origin="http://other.example").status == 403
