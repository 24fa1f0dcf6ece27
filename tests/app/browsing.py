"""The app in Chromium, used as a person would use it."""

import os
import re
import subprocess
import sys
import zipfile

from pytest import approx

from dxecon import evaluate, load_model
from dxecon.report import verdict

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PATIENCE = 120_000  # milliseconds, for a report on a busy machine
LAPTOP, TABLET = {"width": 1280, "height": 720}, {"width": 768, "height": 1024}
# Whatever sticks out sideways from the window or from its card, or has to be scrolled to.
CUT_OFF = """() => [...document.querySelectorAll("header *, main *")].filter((own) => {
  if (own.closest(".unseen, svg *, option") || own.matches("textarea")) return false;
  const box = own.getBoundingClientRect();
  const card = own.parentElement.closest(".card")?.getBoundingClientRect();
  const scrolls = getComputedStyle(own).overflowX === "auto" && own.scrollWidth > own.clientWidth;
  return box.width && (scrolls || box.left < 0 || box.right > (card?.right ?? innerWidth) + 1);
}).map((own) => own.outerHTML.slice(0, 80))"""


class Server:
    """`dxecon app` on a port of its own, keeping its work in this folder."""

    def __init__(self, folder, *arguments):
        self.folder, self.arguments, self.port = folder, arguments, "0"
        self.start()

    def start(self):
        command = [sys.executable, "-m", "dxecon", "app", *self.arguments, "--port", self.port]
        environment = os.environ | {"DXECON_WORK": str(self.folder)}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        self.address, self.port = found[0], found[1]

    def stop(self):
        self.process.kill()
        self.process.communicate()


class User:
    def __init__(self, browser, server, folder):
        self.context = browser.new_context(viewport=LAPTOP)
        self.page, self.server, self.folder = self.context.new_page(), server, folder
        self.faults, self.requests = [], []
        self.page.set_default_timeout(PATIENCE)
        self.page.on("pageerror", self._fault)
        self.page.on("console", lambda said: said.type == "error" and self._fault(said.text))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(f"{server.address}/#/start")
        self.settle()

    def _fault(self, fault):
        self.faults.append(fault)

    def leave(self):
        self.context.close()
        assert self.faults == []
        assert all(url.startswith((self.server.address, "data:", "blob:")) for url in self.requests)

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]")

    def reload(self):
        self.page.reload()
        self.settle()

    def go(self, view, settle=True):
        self.page.locator("nav").get_by_role("link", name=view).click()
        self.page.wait_for_selector(f"section#{view.lower()}")
        settle and self.settle()

    def press(self, name, settle=True):
        self.page.get_by_role("button", name=name).first.click()
        settle and self.settle()

    def box(self, label):
        return self.page.get_by_role("textbox", name=re.compile(f"^{re.escape(label)}(, typed)?$"))

    def enter(self, label, value, settle=True):
        self.box(label).fill(str(value))
        self.box(label).press("Enter")
        settle and self.settle()

    def choose(self, label, option, settle=True):
        self.page.get_by_role("combobox", name=label).first.select_option(label=option)
        settle and self.settle()

    def tick(self, label, within=None):
        group = self.page.get_by_role("group", name=within) if within else self.page
        return group.get_by_role("checkbox", name=label, exact=True)

    def example(self, name):
        self.go("Start")
        self.page.get_by_label("Example model").select_option(name)
        self.press("Open the example")

    def upload(self, label, files):
        sent = [
            {
                "name": name,
                "mimeType": "text/plain",
                "buffer": raw if type(raw) is bytes else raw.encode(),
            }
            for name, raw in files.items()
        ]
        self.page.get_by_label(label).set_input_files(sent)
        self.settle()

    def open(self, files):
        self.go("Start")
        self.upload("Upload a model file", files)

    def begin(self, name, raw):
        self.go("Start")
        self.upload("Upload a table", {name: raw})

    def text(self, selector):
        return " ".join(" ".join(self.page.locator(selector).all_inner_texts()).split())

    def model_file(self):
        return self.box("The model file").input_value()

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(f"Download: {name}", settle=False)
        download.value.save_as(path := self.folder / download.value.suggested_filename)
        self.settle()
        return path

    def downloaded_model(self):
        folder = self.folder / f"download {len(list(self.folder.iterdir()))}"
        zipfile.ZipFile(self.download("Model and data")).extractall(folder)
        return folder / "model.yaml"

    def equals_its_download(self):
        """The Decision or Explore page against a run of the model that it gives."""
        run = evaluate(load_model(self.downloaded_model()))
        self.shows(run)
        return run

    def shows(self, run):
        """To the digits shown."""
        assert self.text("#verdict") == " ".join(verdict(run, run.wtp[0]))
        benefits = run.net_benefit().table.query("wtp == @run.wtp[0]").set_index("strategy")
        rows = self.rows("#benefit")
        assert len(rows) == min(len(run.strategies), 8)
        for name, _, gain, *_, best in rows:
            wanted = benefits.loc[name, "nmb"] - benefits.loc[run.comparator, "nmb"]
            assert is_shown_as(wanted, gain)
            assert numbers(best) == approx([100 * benefits.loc[name, "probability_best"]], abs=1)
        table = run.incremental().table.set_index("strategy")
        for name, cost, qalys, icer in self.rows("#incremental"):
            own = table.loc[name]
            assert is_shown_as(own["cost"], cost) and is_shown_as(own["qalys"], qalys)
            assert icer in (own["status"], "\N{EN DASH}") or is_shown_as(own["icer"], icer)

    def rows(self, card):
        cells = "rows => rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim()))"
        return self.page.locator(f"{card} tr").evaluate_all(cells)[1:]

    def is_whole(self):
        for size in (TABLET, LAPTOP):
            self.page.set_viewport_size(size)
            assert self.page.evaluate(CUT_OFF) == []
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        return True


def numbers(text):
    return [float(x.replace(",", "")) for x in re.findall(r"-?\d[\d,.]*", text.replace("£", ""))]


def is_shown_as(value, text):
    decimals = len(text.split()[0].partition(".")[2])
    return numbers(text)[0] == approx(value, abs=0.501 * 10**-decimals)
