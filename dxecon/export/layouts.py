"""A PSA as the files that SAVI and BCEAweb take, which `read_psa` reads back exactly.

Both join their files by row, and take strategies by position.
"""

import pandas as pd

from dxecon.psa.run import PSA
from dxecon.tables.writing import csv_bytes


def savi(psa: PSA, stem: str) -> dict[str, bytes]:
    """Parameters, costs and effects, by the name of each file."""
    costs = {
        f"cost.{name}": own for name, own in zip(psa.strategies, psa.simulation.cost, strict=True)
    }
    effects = {
        f"effect.{name}": own
        for name, own in zip(psa.strategies, psa.simulation.qalys, strict=True)
    }
    return _files(psa, stem, costs=pd.DataFrame(costs), effects=pd.DataFrame(effects))


def bcea(psa: PSA, stem: str) -> dict[str, bytes]:
    """Parameters, and results with each strategy's effect before its cost."""
    results = dict[str, object]()
    for name, cost, qalys in zip(
        psa.strategies, psa.simulation.cost, psa.simulation.qalys, strict=True
    ):
        results |= {f"e.{name}": qalys, f"c.{name}": cost}
    return _files(psa, stem, results=pd.DataFrame(results))


def _files(psa: PSA, stem: str, **tables: pd.DataFrame) -> dict[str, bytes]:
    """A PSA with no inputs has no file of them: R cannot read an empty one."""
    return {
        f"{stem}_{part}.csv": csv_bytes(table)
        for part, table in {"parameters": psa.simulation.inputs, **tables}.items()
        if len(table.columns)
    }
