"""Figures, tables and the HTML report."""

from dxecon.report.comparison import compare_runs
from dxecon.report.plotting import plot
from dxecon.report.sections.base_case.answer import verdict
from dxecon.report.write import write_report

__all__ = ["compare_runs", "plot", "verdict", "write_report"]
