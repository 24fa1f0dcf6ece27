"""Takes a model through both reports, the stored run and the exports."""

import html
import re
import zipfile

import outside
from pytest import approx

from dxecon import evaluate, export_run, load_run, write_report


def report_of(run, folder):
    """The words of the page, and of the Word document, after every check has passed."""
    checks = run.checks().table
    assert not checks["result"].eq("fail").any(), checks.to_string()
    page = write_report(run, folder / "results").read_text("utf-8")
    again = load_run(folder / "results")
    assert outside.at_means(evaluate(again.model)) == approx(outside.at_means(run), rel=1e-12)
    (path,) = export_run(run, folder / "report.docx")
    with zipfile.ZipFile(path) as file:
        word = file.read("word/document.xml").decode()
    return [" ".join(html.unescape(re.sub(r"<[^>]+>", "", text)).split()) for text in (page, word)]


def results(model):
    """Each strategy's cost and QALYs, with inputs at their means."""
    return outside.at_means(evaluate(model))
