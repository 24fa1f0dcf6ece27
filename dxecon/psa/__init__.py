"""Rows through a model: incremental results, acceptability curves, sweeps and information."""

from dxecon.psa.explorer import Explorer
from dxecon.psa.external.reading import read_psa
from dxecon.psa.results.frontier import incremental_table
from dxecon.psa.results.result import Result
from dxecon.psa.run import PSA, Run, evaluate
from dxecon.psa.searching import search

__all__ = [
    "PSA",
    "Explorer",
    "Result",
    "Run",
    "evaluate",
    "incremental_table",
    "read_psa",
    "search",
]
