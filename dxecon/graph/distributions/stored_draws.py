"""Draws that were made elsewhere: a table, CODA output or an ArviZ file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dxecon.errors import InputError, listed, plural
from dxecon.files import File
from dxecon.formulas.formula import parse_formula
from dxecon.graph.distributions.chain_mixing import MAX_RHAT, diagnose_one
from dxecon.graph.streams import Array
from dxecon.spec.places import Place
from dxecon.tables import Table, read_table
from dxecon.tables.cells import is_word, squeezed
from dxecon.tables.grid import without_statistics

FAILING_RHAT = 1.1  # the bound that BUGS users work to (Gelman and Rubin 1992)
FEW_EFFECTIVE = 400  # the least that Vehtari et al. (2021) ask for
SHORTEST_CHAIN = 8
_BOOKKEEPING = ("", "chain", "draw", "iteration", "iter")
_ELEMENT = re.compile(r"[^\W\d][\w.]*\[[^\]]*\]")


class Mixing(NamedTuple):
    summary: str = ""
    warning: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Draws:
    table: Table
    place: Place
    chosen: Mapping[str, Array]  # what `columns` asks for

    def any_of(self, names: Sequence[str]) -> dict[str, Array]:
        found = {name: self.table.find(name) for name in names}
        return {name: self.table.numbers(at) for name, at in found.items() if at is not None}

    def every(self) -> dict[str, Array]:
        """Each column but those that count rows, under a name that a formula can hold."""
        table, found = self.table, dict[str, int]()
        with self.place.blame():
            for at, heading in enumerate(table.header):
                if squeezed(heading) in _BOOKKEEPING:
                    continue
                if found.setdefault(name := _as_name(heading), at) != at:
                    raise table.twins([found[name], at])
            return {name: table.numbers(at) for name, at in found.items()}

    def mixing(self, columns: Mapping[str, Array]) -> Mixing:
        """The diagnostics of the columns that a model uses, where the chains are known."""
        chains, source = self.table.chains, self.table.source
        if not chains or len(self.table) < SHORTEST_CHAIN * chains:
            return Mixing()
        varying = {name: draws for name, draws in columns.items() if np.ptp(draws) > 0}
        found = {name: diagnose_one(own.reshape(chains, -1)) for name, own in varying.items()}
        if not found:
            return Mixing()
        rhats = {name: np.nan_to_num(own[0], nan=1) for name, own in found.items()}
        sizes = {name: np.fmin(*own[1:]) for name, own in found.items()}
        worst, fewest = max(rhats, key=rhats.__getitem__), min(sizes, key=sizes.__getitem__)
        faults = [f"R-hat of {worst} is {rhats[worst]:.3f}"] * bool(rhats[worst] > MAX_RHAT)
        if sizes[fewest] < FEW_EFFECTIVE:
            faults.append(f"the effective size of {fewest} is {sizes[fewest]:.0f}")
        summary = (
            f" ({plural(chains, 'chain')}; largest R-hat {rhats[worst]:.3f}, smallest effective "
            f"size {sizes[fewest]:,.0f})"
        )
        warning = (
            f"{source}: the chains may not have converged: {listed(faults)}. Run them until R-hat "
            f"is at most {MAX_RHAT} and each effective size at least {FEW_EFFECTIVE}."
        )
        return Mixing(summary, warning * bool(faults), bool(rhats[worst] > FAILING_RHAT))


def read_draws(raw: object, named: object, place: Place, known: Collection[str] = ()) -> Draws:
    """`named` gives a column, or a formula of columns, for each name; those `known`, if any are."""
    beside = replace(place, keys=(*place.keys[:-1], "columns"))
    wanted = {} if named is None else beside.mapping(named, "{sensitivity: sens}")
    if known:
        beside.only(wanted, known, "quantity")
    several = isinstance(raw, list | tuple)
    sources = [place.table_source(own) for own in (raw if several else [raw])]  # type: ignore[attr-defined]
    files = [own for own in sources if isinstance(own, File)]
    if len(sources) != 1 and len(files) < 2:
        raise place.error("name one file of draws, or list the files of CODA output.")
    with place.blame():
        table = read_table(files if len(sources) > 1 else sources[0], header=_is_header)
        table = _by_chain(without_statistics(table))
        if not len(table):
            raise InputError(f"{table.source}: there are no draws under the header.")
    chosen = {}
    for name, text in wanted.items():
        with (beside / name).blame():
            if name != _as_name(name):
                raise InputError("a name takes letters, digits and _.")
            chosen[name] = _computed(table, str(text))
    return Draws(table, place, chosen)


def _is_header(cells: Sequence[str]) -> bool:
    return all(is_word(cell) for cell in cells if cell)


def _as_name(heading: str) -> str:
    """`Sigma[1,2]` becomes `Sigma_1_2`."""
    return re.sub(r"[^\w.]+", "_", heading.removesuffix("]").removesuffix(")"))


def _by_chain(table: Table) -> Table:
    """A column `chain` tells the chains apart, if they are of one length and follow each other."""
    if table.chains or not len(table) or (at := table.find("chain")) is None:
        return table
    labels = np.array(table.cells(at))
    count = len(set(labels))
    if (
        len(labels) % count
        or (labels.reshape(count, -1) != labels[:: len(labels) // count, None]).any()
    ):
        return table
    return replace(table, chains=count)


def _computed(table: Table, text: str) -> Array:
    if (at := table.find(text)) is not None:
        return table.numbers(at)
    elements: dict[str, str] = {}
    formula = parse_formula(
        _ELEMENT.sub(lambda own: elements.setdefault(own[0], _as_name(own[0])), text)
    )
    headings = {name: element for element, name in elements.items()}
    if not formula.names:
        table.require(text)
    read = {name: table.numbers(table.require(headings.get(name, name))) for name in formula.names}
    values = formula.evaluate(read.__getitem__).astype(float)
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        raise InputError(f"{table.place(row)}: {text} is undefined. Check the formula.")
    return values
