"""A PSA as the files that SAVI and BCEAweb take, which `read_psa` reads back exactly.

Both join their files by row, and take strategies by position.
"""

import pandas as pd

from dxecon.graph.streams import Array
from dxecon.psa.run import PSA
from dxecon.tables.writing import csv_bytes


def savi(psa: PSA, stem: str) -> dict[str, bytes]:
    """Parameters, costs and effects, by the name of each file."""
    costs = _by_strategy(psa, cost=psa.simulation.cost)
    return _files(psa, stem, costs=costs, effects=_by_strategy(psa, effect=psa.simulation.qalys))


def bcea(psa: PSA, stem: str) -> dict[str, bytes]:
    """Parameters, and results with each strategy's effect before its cost."""
    results = _by_strategy(psa, e=psa.simulation.qalys, c=psa.simulation.cost)
    return _files(psa, stem, results=results)


def _by_strategy(psa: PSA, **draws: Array) -> pd.DataFrame:
    strategies = enumerate(psa.strategies)
    return pd.DataFrame(
        {f"{key}.{name}": draws[key][at] for at, name in strategies for key in draws}
    )


def _files(psa: PSA, stem: str, **tables: pd.DataFrame) -> dict[str, bytes]:
    """A PSA with no inputs has no file of them: R cannot read an empty one."""
    return {
        f"{stem}_{part}.csv": csv_bytes(table)
        for part, table in {"parameters": psa.simulation.inputs, **tables}.items()
        if len(table.columns)
    }
