"""What the tests of a model's features share: its results, and both reports' account of it."""

import html
import re

import outside

from dxecon import evaluate, write_report
from dxecon.export.word import methods
from dxecon.export.word.draft import Draft


def report_of(run, folder):
    """The words on the model in the page and in the Word report, after every check has passed."""
    checks = run.checks().table
    assert not checks["result"].eq("fail").any(), checks.to_string()
    page = write_report(run, folder / "results", only="model").read_text("utf-8")
    methods.structure(draft := Draft(), run)
    return [" ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).split()), str(draft.blocks)]


def results(model):
    """Each strategy's cost and QALYs, with inputs at their means."""
    return outside.at_means(evaluate(model))
