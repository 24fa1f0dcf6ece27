"""The app in Chromium, with the page's numbers checked against runs of what it downloads."""

import os
import random
import re
from http.client import HTTPConnection

import app_models
import docx
import pandas as pd
import pytest
from app_models import FAMILY, TYPED, WITH_SCENARIO, zipped
from browsing import FLAGS, Server, User, is_shown_as, numbers
from outside import program
from playwright.sync_api import expect, sync_playwright
from pytest import approx

from dxecon import evaluate, load_model, synthesize
from dxecon.report import verdict

pytestmark = pytest.mark.slow

PREVALENCE = "Prevalence, as a proportion"
EDITS = int(os.environ.get("DXECON_EDITS", "8"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    yield (server := Server(tmp_path_factory.mktemp("work")))
    server.stop()


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def user(browser, server, tmp_path):
    yield (user := User(browser, server, tmp_path))
    user.leave()


@pytest.fixture
def reviewer(user):
    """One who has begun with the studies of three tests."""
    user.begin("studies.csv", app_models.three_tests())
    return user


def saves(user):
    return [button.is_enabled() for button in user.page.locator(".save").all()]


def test_work_survives_reload_back_and_a_restart(user):
    page = user.page
    user.open({"m.yaml": TYPED})
    expect(page.get_by_role("heading", level=1)).to_have_text("Two <b>tests</b>")
    user.enter("Prevalence", 0.2)
    user.go("Decision")
    user.box("Cost of B").fill("77")  # and the page is reloaded with the cursor still in the box
    user.reload()
    expect(user.box("Cost of B")).to_have_value("77")
    user.settle()
    answer = user.text("#verdict")
    page.go_back()
    expect(user.box("Prevalence")).to_have_value("0.2")
    page.go_back()
    expect(page.locator("#kept")).to_contain_text("Two <b>tests</b>")
    page.go_forward()
    expect(page.locator("#verdict")).to_have_text(answer)

    user.server.stop()
    expect(page.locator("#stopped")).to_be_visible()
    expect(page.locator(".outdated")).to_have_css("display", "none")
    assert saves(user) == [False] * 3
    user.server.start()
    page.goto(user.server.address)
    user.settle()
    assert user.text("#verdict") == answer
    user.press("Undo")
    user.press("Undo")
    user.shows(evaluate(load_model("m.yaml", files={"m.yaml": TYPED.encode()})))


def test_a_typed_cost_stays_with_its_test(reviewer):
    user = reviewer
    user.tick("MRI").click()
    user.go("Decision")
    user.enter("Cost of CT", 111)
    user.enter("Cost of LAG", 222)
    user.go("Evidence", settle=False)
    user.tick("CT").click()
    user.tick("MRI").click()
    user.go("Decision")
    assert [user.box(f"Cost of {test}").input_value() for test in ("LAG", "MRI")] == ["222", "45"]
    user.go("Evidence", settle=False)
    user.tick("CT").click()
    user.go("Decision")
    expect(user.box("Cost of CT")).to_have_value("111")


def test_ticks_made_during_a_refit_all_hold_and_are_for_one_test(reviewer, tmp_path):
    user = reviewer
    user.tick("MRI").click()
    user.settle()
    user.tick("MRI").click()  # the lists of studies are drawn anew while the next are ticked
    for study in ("Study 1", "Study 2", "Study 4", "Study 2"):
        user.tick(study, "Studies of CT").click()
    user.settle()
    assert user.is_whole()
    unticked = user.page.locator(".tick:has(input:not(:checked))").all_inner_texts()
    assert [text.strip() for text in unticked] == ["Study 1", "Study 4"]
    assert user.text(".fit h2") == "CT: 3 studies LAG: 5 studies MRI: 5 studies"
    (tmp_path / "s.csv").write_text(app_models.three_tests())
    fit = synthesize(tmp_path / "s.csv", test="CT", exclude=["Study 1", "Study 4"], draws=10_000)
    pooled = 100 * fit.table["estimate"][["sensitivity", "specificity"]]
    assert numbers(user.text(".estimate b"))[:2] == approx(list(pooled), abs=0.051)
    for plot in ("Forest plot of CT", "Summary ROC plot of CT"):
        assert user.page.get_by_alt_text(plot).evaluate("image => image.naturalWidth") > 0


def test_refused_evidence_changes_nothing_and_broken_evidence_gives_no_decision(reviewer):
    user = reviewer
    for test in ("CT", "LAG", "MRI"):
        user.tick(test).click()
    user.settle()
    expect(user.tick("MRI")).to_be_checked()
    expect(user.tick("MRI")).to_have_accessible_description(re.compile("No test .* would be left"))
    user.upload("Add a file", {"studies.csv": app_models.three_tests().replace("MRI,", "MRI,x")})
    for view in ("Decision", "Explore"):
        user.go(view)
        assert "row 12 (Study 1): tp is" in user.text("#problem")
        assert user.text("#verdict") == "" and saves(user) == []
    user.press("Take back the last change")
    assert user.equals_its_download().strategies == ("No testing", "Treat everyone", "MRI")


def test_no_result_is_current_and_nothing_downloads_until_it_is_of_the_page(user, browser):
    user.open({"m.yaml": TYPED})
    other = User(browser, user.server, user.folder)
    other.page.goto(user.page.url)
    other.page.wait_for_selector("#verdict")
    user.go("Decision")
    user.box("Cost of B").fill("30")
    expect(user.page.locator(".outdated")).to_be_visible()
    assert saves(user) == [False] * 3
    user.box("Cost of B").press("Enter")
    user.enter("Cost of C", 60)  # while the first is being run
    run = user.equals_its_download()
    assert list(run.inputs().table.set_index("name")["mean"][["B.cost", "C.cost"]]) == [30, 60]
    other.settle()
    other.shows(run)  # Explore, open all the while
    other.leave()


def test_the_order_of_two_tests_is_shown_and_can_be_swapped(user):
    user.open({"m.yaml": TYPED})
    user.go("Decision")
    user.enter(PREVALENCE, 0.1)
    user.choose("A new strategy: first", "B")
    user.choose("A new strategy: then", "then, if negative (OR)")
    user.choose("A new strategy: second", "C")
    user.press("Add the strategy")
    false_alarms = 500 * 0.9 * (1 - 0.7 * 0.6)
    costs = {row[0]: row[1] for row in user.rows("#incremental")}
    assert is_shown_as(10 + 5 * 0.67 + false_alarms, costs["B, then C if negative"])
    user.press("Swap the order of B, then C")
    costs = {row[0]: row[1] for row in user.rows("#incremental")}
    assert is_shown_as(5 + 10 * 0.55 + false_alarms, costs["C, then B if negative"])
    user.choose("C, then B if negative: after positive", "do A")
    assert "C, then A if positive or B if negative" in user.equals_its_download().strategies
    assert user.is_whole()


def test_a_typed_value_loses_the_examples_standard_error(reviewer):
    user, label = reviewer, "Cost of a false positive"
    user.go("Decision")
    expect(user.box(f"SE of: {label}")).to_have_value("60")
    user.enter(label, 0)
    expect(user.box(f"SE of: {label}")).to_have_value("")
    user.enter(f"SE of: {label}", 60)
    assert "negative in half of the draws" in user.text("#amounts .error")
    user.enter(PREVALENCE, 15)
    assert "“15” was not taken" in user.text("#people .error")
    expect(user.box(PREVALENCE)).to_have_value("0.1")
    inputs = user.equals_its_download().inputs().table.set_index("name")
    assert inputs["mean"]["c_false_alarm"] == 0


def test_the_diabetes_example_runs_with_its_correlation_moved(user, cli):
    user.example("diabetes")
    user.enter("Latent correlation of HbA1c and Fasting glucose, if diseased", 0.6)
    user.choose("Strategy that is drawn", "HbA1c or FPG")
    assert user.is_whole()
    model = user.downloaded_model()
    status, printed, _ = cli("run", model, "--out", model.parent / "out", "--only", "scenarios")
    assert status == 0 and user.text("#verdict strong") in printed
    assert "diseased: 0.6" in model.read_text()
    assert user.text("#verdict strong") in user.download("Report").read_text("utf-8")


def test_a_slider_at_its_limit_says_why_and_the_reports_are_of_it(user):
    user.open({"m.yaml": WITH_SCENARIO})
    slider = user.page.get_by_role("slider", name="if diseased")
    slider.press("End")
    user.settle()
    reason = "In the scenario “Better A”, the tests' accuracies allow no more in every draw."
    expect(slider).to_have_accessible_description(reason)
    user.choose("Another value", "B.sensitivity")
    user.press("Add its slider")
    user.enter("B.sensitivity", 0.01)
    said = user.text(".slider .error")
    assert said.startswith("Stopped at") and len(said) < 250
    assert not re.search("model.yaml|line|--|`", said)
    lead = verdict(user.equals_its_download(), 20_000)[1]
    assert lead in user.download("Report").read_text("utf-8")
    assert any(lead in own.text for own in docx.Document(user.download("Word report")).paragraphs)


def test_a_refusal_gives_no_command_to_type(user):
    user.begin("s.csv", app_models.three_tests().replace(",tn", ",clear"))
    said = user.text("#start .error")
    assert "no column 'tn'" in said and said.endswith("change its heading to tn.")
    assert "--" not in said


def test_a_slider_starts_at_the_dependence_in_use(user):
    user.example("repeat_fit")
    before, label = user.rows("#benefit"), "Odds ratio of First FIT and Second FIT, if healthy"
    observed = 63 * 1122 / (66 * 48)
    assert float(user.box(label).input_value()) == approx(observed, rel=0.02)  # less a small prior
    best = user.text("#benefit .best th")
    user.page.get_by_role("slider", name=label).press("ArrowRight")
    user.settle()
    assert observed < float(user.box(label).input_value()) < 1.25 * observed
    assert user.text("#benefit .best th") == best
    for old, new in zip(before, user.rows("#benefit"), strict=True):
        assert numbers(new[2]) == approx(numbers(old[2]), abs=2)


def test_a_download_reopens_with_its_moved_values_in_the_form_too(user):
    user.open({"m.yaml": TYPED})
    user.enter("Prevalence", 30)
    assert user.text(".slider .error") == "Stopped at 1. It cannot be higher than 1."
    user.enter("Prevalence", 0.3)
    user.enter("Correlation of A and B, if healthy", 0.2)
    answer = user.text("#verdict")
    user.open({"model.zip": user.download("Model and data").read_bytes()})
    assert user.text("#verdict") == answer
    user.go("Decision")
    expect(user.box(PREVALENCE)).to_have_value("0.3")
    expect(user.box("Correlation of A and B, if healthy")).to_have_value("0.2")


def test_the_form_and_the_model_file_follow_each_other(user):
    user.open({"m.yaml": TYPED})
    user.go("Decision")
    user.press("Pin this result")
    user.enter("Cost of B", 33)
    assert user.model_file() == TYPED.replace("cost: 10", "cost: 33")
    user.box("The model file").fill(TYPED.replace("cost: 10", "cost: prize"))
    user.settle()
    expect(user.box("Cost of B")).to_have_accessible_description(re.compile("Did you mean 'price'"))
    user.press("Go to line 8")
    expect(user.box("The model file")).to_be_focused()
    user.box("The model file").fill(TYPED.replace("cost: 10", "cost: 110"))
    user.settle()
    expect(user.box("Cost of B")).to_have_value("110")
    _, _, now, pinned, _ = user.rows("#benefit")[1]
    assert numbers(pinned)[0] - numbers(now)[0] == approx(100 * 0.17, abs=0.3)
    assert user.is_whole()


def test_a_zip_with_folders_for_the_model_and_the_data_opens(user):
    text = TYPED.replace("sensitivity: 0.9, specificity: 0.6", "evidence: review")
    text += "evidence: {review: {studies: ../data/studies.csv, test: CT, method: ml}}"
    files = {"models/model.yaml": text, "data/studies.csv": app_models.three_tests()}
    user.open({"all.zip": zipped(files)})
    assert "data/studies.csv" in user.equals_its_download().model.files


def test_the_strategy_that_is_moved_is_shown_among_many(user):
    user.open({"m.yaml": FAMILY})
    user.enter("Scan: false positive fraction", 0.9)
    assert user.equals_its_download().net_benefit().table["rank"].iloc[-1] == 13
    for card in ("#benefit", "#ceac .key"):
        assert "Scan at the chosen false positive fraction" in user.text(card)


def test_a_tree_of_three_tests_keeps_its_leaves(user):
    user.open({"m.yaml": TYPED})
    user.choose("Strategy that is drawn", "Any")
    for leaf in user.page.locator("#tree .action").all():
        expect(leaf).to_be_in_viewport(ratio=1)
    people = user.equals_its_download().tree("Any").table["people"]
    assert numbers(user.text("#tree b")) == approx(list(people), rel=0.005)
    assert user.is_whole()


def test_a_programme_is_explored_by_its_schedule_attendance_and_capacity(user):
    user.example("screening")
    user.press("Add attendance")
    moves = {"Start age": 50, "Years between rounds": 5, "Attendance": 0.6}
    for label, value in (moves | {"Screen: persistence": 0.5}).items():
        user.enter(label, value, settle=False)
    user.settle()
    rounds = user.equals_its_download().rounds().table.query("strategy == 'Chosen schedule'")
    shown = [numbers(" ".join(row[:3])) for row in user.rows("#flow")]
    assert [row[0] for row in shown] == [50, 55, 60, 65]
    assert [row[2] for row in shown] == approx(list(0.6 * rounds["invited"]), rel=0.005)
    assert "Chosen schedule" in user.text("#frontier p")
    user.choose("A capacity limit on", "Follow_up")
    user.press("Add the limit")
    user.enter("Most of Follow_up a year", 3_000)
    for name, share in user.equals_its_download().capacity().table[["strategy", "share"]].values:
        assert is_shown_as(100 * share, user.text("#capacity").partition(f"{name} (")[2][:4])
    assert user.is_whole()


def test_every_view_works_by_keyboard(user):
    page = user.page

    def tab_to(control, key="Tab"):
        for _ in range(120):
            if control.evaluate("own => own === document.activeElement"):
                return
            page.keyboard.press(key)
        pytest.fail("It cannot be reached.")

    def use(control, *keys, by="Tab"):
        tab_to(control, by)
        for key in keys:
            page.keyboard.press(key)
        user.settle()

    def go(view):
        use(page.locator("nav").get_by_role("link", name=view), "Enter", by="Shift+Tab")
        expect(page.locator(f"#{view.lower()} h1")).to_be_focused()

    assert user.is_whole()
    use(page.get_by_role("button", name="Example: one test"), "Enter")
    use(user.tick("Simulated 2"), "Space")
    expect(user.tick("Simulated 2")).to_be_focused()
    go("Decision")
    use(user.box("Cost of New test"), "6", "2", "Tab")
    expect(user.box("SE of: Cost of New test")).to_be_focused()
    go("Explore")
    use(page.get_by_role("slider", name="Willingness"), *["ArrowLeft"] * 4)
    use(page.get_by_role("slider", name="false positive"), "End")
    assert "The track ends here" in user.text(".slider .end")
    use(page.get_by_role("slider", name="false positive"), "Control+z")
    with page.expect_download():
        use(page.get_by_role("button", name="Model and data"), "Enter")
    run = user.equals_its_download()
    assert run.wtp == (19_200,) and run.model.structure.evidence["review"].excluded
    assert run.inputs().table.set_index("name")["mean"]["New_test.cost"] == 62


def test_after_random_edits_and_reloads_the_page_equals_its_download(reviewer, cli):
    user, page, generator = reviewer, reviewer.page, random.Random(1)

    def any_of(selector):
        return page.locator(selector).nth(generator.randrange(page.locator(selector).count()))

    def tick():
        user.go("Evidence", settle=False)
        any_of(".tick input").click()

    def type_a_value():
        user.go("Decision", settle=False)
        box = any_of("#form .field input")
        box.fill(generator.choice(["0.03", "0.2", "0.6", "40", "", "x y"]))
        box.press("Enter")

    def choose_a_step():
        user.go("Decision", settle=False)
        box = any_of(".steps select")
        box.select_option(index=generator.randrange(box.locator("option").count()))

    def press():
        user.go("Decision", settle=False)
        any_of("#form button").click()

    def write():
        user.go("Decision", settle=False)
        text = re.sub(r"seed: \d+", f"seed: {generator.randrange(3)}", user.model_file())
        user.box("The model file").fill(text)

    def slide():
        user.go("Explore")
        if page.locator("#sliders").count():
            any_of("[type=range]").press(generator.choice(["PageUp", "ArrowLeft", "End", "Home"]))

    def undo():
        page.locator("h1").press(generator.choice(["Control+z", "Control+y"]))

    edits = [tick, type_a_value, choose_a_step, press, write, slide, slide, undo]
    for _ in range(EDITS):
        for edit in generator.sample(edits, 2):  # the second does not wait for the first's fit
            edit()
            page.wait_for_selector("body:not(.behind)")
        if generator.random() < 0.5:
            user.reload()
        user.go(generator.choice(["Decision", "Explore"]))
        while page.locator("#problem").count():
            assert user.text("#verdict") == "" and "its own fault" not in user.text("#problem")
            user.press("Undo")
        model = user.downloaded_model()
        status, printed, _ = cli("run", model, "--out", model.parent / "out", "--only", "table")
        assert status == 0 and user.text("#verdict strong") in printed
        run = evaluate(load_model(model))
        written = pd.read_csv(model.parent / "out" / "tables" / "strategies.csv")
        assert list(written["cost"]) == approx(list(run.incremental().table["cost"]))
        user.shows(run)


def test_the_server_refuses_other_sites_and_allows_nothing_from_outside(server):
    address = server.address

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
