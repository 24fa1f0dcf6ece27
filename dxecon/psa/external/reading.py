"""A PSA that was made elsewhere."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, warn
from dxecon.psa.external.files import Column, gather
from dxecon.psa.external.headings import PARTS
from dxecon.psa.run import PSA
from dxecon.psa.simulation import Simulation
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import Record, Text, parse
from dxecon.spec.sections.analyses import Amount
from dxecon.spec.sections.settings import Settings
from dxecon.tables import Source, Table


class _Options(Record):
    columns: dict[str, Text]
    where: dict[str, object]
    population: Amount


def read_psa(
    draws: Source | Sequence[Source],
    *more: Source,
    columns: Mapping[str, str] | None = None,
    wtp: float | Sequence[float] | None = None,
    comparator: str | None = None,
    currency: str | None = None,
    population: float = 0,
    where: Mapping[str, object] | None = None,
) -> PSA:
    """Read the draws of a probabilistic sensitivity analysis that was made elsewhere.

    Parameters
    ----------
    draws, *more
        Files or DataFrames. A wide table has a row for each draw, with `cost.<strategy>` and
        `qalys.<strategy>`; a long one has a row for each draw of each strategy. Other columns of
        numbers are inputs, unless they come once for each strategy. Several tables, such as
        SAVI's three or hesim's two, are joined draw by draw.
    columns
        The heading of any column that has an unusual name, as in `{"cost.Scan": "Total A"}`. In a
        long table the names are `draw`, `strategy`, `cost` and `qalys`.
    where
        Keep only such rows, as in `{"dr": 0.035}`, in each table that has the column.
    wtp
        The headline willingness to pay, or several. Default: 20,000 and 30,000.
    comparator
        Current practice. Default: the first strategy.
    currency
        Its code. Default: GBP.
    population
        The discounted number of people whom the decision affects.

    Returns
    -------
    PSA
        The draws, with the analyses that need no model.

    Examples
    --------
    >>> read_psa("costs.csv", "qalys.csv", where={"dr": 0.035}).incremental()
    """
    given = {"wtp": wtp, "currency": currency}
    options = Place(Origin("the options"))
    settings = parse(Settings, {k: v for k, v in given.items() if v is not None}, options)
    reading = {"columns": columns or {}, "where": where or {}}
    own = parse(_Options, {"population": population, **reading}, options)
    sources = [*(draws if isinstance(draws, list | tuple) else [draws]), *more]
    if not sources:
        raise InputError("Name a file of draws.")
    found = gather(sources, own.columns, own.where)
    strategies = tuple(found.results["cost"])
    if comparator is not None:
        (options / "comparator").choose(comparator, strategies, "strategy")
    cost, qalys = (
        np.array([Table.numbers(*found.results[part][name]) for name in strategies])
        for part in PARTS
    )
    inputs, notes = _inputs(found.others)
    _refuse_summary(found.results["cost"][strategies[0]][0], np.vstack([cost, qalys]))
    for note in (notes := [*found.notes, *notes]):
        warn(note)
    simulation = Simulation(
        title=f"Cost-effectiveness of the draws in {listed(t.source for t in found.tables)}",
        strategies=strategies,
        comparator=comparator or strategies[0],
        wtp=tuple(settings.wtp),
        currency=settings.currency,
        notes=(*(note for table in found.tables for note in table.notes), *notes),
        cost=cost,
        qalys=qalys,
        given_inputs=inputs,
        files={str(file.path): file for table in found.tables for file in table.files},
        population=own.population,
        defaults=tuple(
            key for key, value in {**given, "comparator": comparator}.items() if value is None
        ),
    )
    return PSA(simulation)


def _inputs(columns: list[Column]) -> tuple[pd.DataFrame, list[str]]:
    inputs: dict[str, np.ndarray] = {}
    notes = []
    for table, at in columns:
        if (name := table.header[at]) in inputs:
            if table.has_numbers(at) and np.array_equal(table.numbers(at), inputs[name]):
                continue  # as where the files of costs and of effects both carry the inputs
            raise InputError(f"{table.source}: two columns are named {name!r}. Rename one.")
        if table.has_numbers(at):
            inputs[name] = table.numbers(at)
        else:
            table.check(at)
            notes.append(
                f"{table.source}: the column {name!r} holds no numbers, so is not an input."
            )
    return pd.DataFrame(inputs, copy=False), notes


def _refuse_summary(table: Table, results: np.ndarray) -> None:
    """A last row of totals or means has no label if the file has no column for one."""
    others, last = results[:, :-1], results[:, -1]
    if others.shape[1] < 10 or not others.any():
        return
    # A draw can come near the mean by chance, but not to a millionth of an SD in every column.
    spread = np.where(np.ptp(others, axis=1) > 0, others.std(axis=1), 0)  # no rounding error
    is_mean = (spread > 0).sum() > 1 and np.allclose(
        last, others.mean(axis=1), 1e-12, 1e-6 * spread
    )
    if is_mean or np.allclose(last, others.sum(axis=1), rtol=1e-4):
        raise InputError(
            f"{table.place(len(table) - 1)}: this row is the {'mean' if is_mean else 'total'} of "
            "the others, not a draw. Delete it."
        )
