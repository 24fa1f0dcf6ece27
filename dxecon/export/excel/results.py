"""Net benefit and the fully incremental table, as live formulas of costs and QALYs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_rowcol_to_cell

from dxecon.effects import Effect
from dxecon.export.excel.pages import Formula, Page
from dxecon.psa.results.frontier import DOMINATED, EXTENDED, FRONTIER

ROUNDING = 1e-13  # sums in another order can differ by this share of their size
NEVER = 1e300
_EACH = ["Strategy", "Cost", "{Effects}"]
_TOTALS = [*_EACH, "Net monetary benefit", "Net health benefit", "Rank", ""]
_INCREMENTAL = [*_EACH, "Incremental cost", "Incremental {effects}", "ICER", "Status"]
_COSTS = ["Strategy", "Cost", "Above the cheapest", "Rank"]
_WORKING = [
    "Strategy", "Number", "Place by cost", "Dominated", "Best from a WTP of", "Best up to a WTP of",
    "Status", "ICER", "Incremental {effects}", "Number at this place",
]  # fmt: skip
_, _NUMBER, _PLACE, _BEATEN, _FROM, _TO, STATUS, ICER, _GAIN, _ORDER = range(len(_WORKING))


@dataclass
class Comparison:
    """One set of costs and QALYs, from the row `top` of `page`, with its working on another.

    `start` is the first row of that working.
    """

    names: tuple[str, ...]
    cost: list[Formula]
    qalys: list[Formula]
    secret: tuple[bool, bool]  # the costs, and the QALYs
    page: Page
    top: int
    working: Page  # in a cost comparison, nothing is written there
    start: int
    effect: Effect

    def write(self, wtp: float, title: str) -> int:
        """Returns the first row that is free."""
        if self.effect.is_none:
            return self._costs_alone()
        self._totals(wtp)
        self.worked = self._work(title)
        return self._incremental(self.top + len(self.names) + 3)

    def _worded(self, headings: list[str]) -> list[str]:
        words = {"Effects": self.effect.heading, "effects": self.effect.plural}
        return [heading.format_map(words) for heading in headings]

    def column(self, column: int) -> str:
        return self.page.at(self.top + 2, column, len(self.names))

    def benefits(self, wtp: str) -> str:
        """The array of net benefits, at the willingness to pay in this cell."""
        worth = "" if self.effect.is_none else f"{wtp}*{self.column(2)}"
        return f"{worth}-{self.column(1)}"

    def _costs_alone(self) -> int:
        """A cost comparison needs no working."""
        page, mark, costs = self.page, " secret" * self.secret[0], self.column(1)
        page.band(self.top, "Cost for each person", len(_COSTS))
        page.header(self.top + 1, _COSTS, range(1, len(_COSTS)))
        values = np.array([own.value for own in self.cost], float)
        ranks = 1 + (values < values[:, None]).sum(axis=1) + 0 * values.sum()  # NaN if redacted
        for at, name in enumerate(self.names):
            row = self.top + 2 + at
            cost = xl_rowcol_to_cell(row, 1)
            page.put(row, 0, name, "wrap")
            page.put(row, 1, self.cost[at], "money" + mark)
            extra = Formula(f"{cost}-MIN({costs})", values[at] - values.min())
            page.put(row, 2, extra, "money" + mark)
            page.put(row, 3, Formula(f"1+SUMPRODUCT(1*({costs}<{cost}))", ranks[at]), mark)
        return self.top + 2 + len(self.names)

    def _totals(self, wtp: float) -> None:
        page, marks = self.page, [" secret" * each for each in (*self.secret, any(self.secret))]
        page.band(self.top, f"{self.effect.beside('Cost')} for each person", 7)
        page.header(self.top + 1, self._worded(_TOTALS), range(1, 6))
        nmb = np.array(
            [wtp * q.value - c.value for c, q in zip(self.cost, self.qalys, strict=True)]
        )
        ranks = 1 + (nmb > nmb[:, None]).sum(axis=1) + 0 * nmb.sum()  # NaN if any is redacted
        for at, name in enumerate(self.names):
            row = self.top + 2 + at
            cost, qalys, own = (xl_rowcol_to_cell(row, column) for column in (1, 2, 3))
            page.put(row, 0, name, "wrap")
            page.put(row, 1, self.cost[at], "money" + marks[0])
            page.put(row, 2, self.qalys[at], "fine" + marks[1])
            page.put(row, 3, Formula(f"wtp*{qalys}-{cost}", nmb[at]), "money" + marks[2])
            health = Formula(f'IF(wtp>0,{own}/wtp,"")', nmb[at] / wtp if wtp else "")
            page.put(row, 4, health, "fine" + marks[2])
            rank = Formula(f"1+SUMPRODUCT(1*({self.column(3)}>{own}))", ranks[at])
            page.put(row, 5, rank, marks[2])

    def _work(self, title: str) -> list[list[Any]]:
        """A strategy is on the frontier if it is best at some willingness to pay."""
        page, first, count = self.working, self.start + 4, len(self.names)
        costs, qalyses, mark = self.column(1), self.column(2), " secret" * any(self.secret)
        page.band(self.start, title, len(_WORKING))
        sizes = [
            ROUNDING * np.abs([f.value for f in each]).max() for each in (self.cost, self.qalys)
        ]
        for at, (what, cells) in enumerate((("cost", costs), (self.effect.plural, qalyses))):
            page.put(self.start + 1 + at, 0, f"Rounding error in {what}")
            size = Formula(f"{ROUNDING}*MAX(MAX({cells}),-MIN({cells}))", sizes[at])
            page.put(self.start + 1 + at, 1, size, "gap" + mark)
        page.header(first - 1, self._worded(_WORKING), range(1, len(_WORKING)))
        dc, dq = (page.at(self.start + step, 1) for step in (1, 2))
        numbers, places, statuses = (page.at(first, at, count) for at in (_NUMBER, _PLACE, STATUS))
        worked = self._worked(*sizes)
        for at, name in enumerate(self.names):
            c, q = (self.page.at(self.top + 2 + at, column) for column in (1, 2))
            own = [xl_rowcol_to_cell(first + at, column) for column in range(len(_WORKING))]
            cheaper, dearer = f"({costs}<{c}-{dc})", f"({costs}>{c}+{dc})"
            worse, better = f"({qalyses}<{q}-{dq})", f"({qalyses}>{q}+{dq})"
            ratio, earlier = f"({costs}-{c})/({qalyses}-{q})", f"({numbers}<{own[_NUMBER]})"
            gain = f'MIN(IF(({statuses}="{FRONTIER}")*{worse},{q}-{qalyses},{NEVER}))'
            texts = [
                f"1+SUMPRODUCT({cheaper}+(1-{cheaper}-{dearer})*({better}+(1-{better}-{worse})*{earlier}))",
                f"SUMPRODUCT((1-{dearer})*(1-{worse})*(({cheaper}+{better})>0))",
                f"MAX(IF({worse}*{cheaper},{ratio},0))",
                f"MIN(IF({better},{ratio},{NEVER}))",
                f'IF({own[_BEATEN]}>0,"{DOMINATED}",IF({own[_FROM]}>{own[_TO]}*(1+1E-9),"{EXTENDED}","{FRONTIER}"))',
                f'IF(AND({own[STATUS]}="{FRONTIER}",{own[_FROM]}>0),{own[_FROM]},"")',
                f'IF({own[ICER]}="","",{gain})',
                f"MATCH({own[_NUMBER]},{places},0)",
            ]
            page.row(first + at, [name, at + 1])
            for column, text in enumerate(texts, _PLACE):
                formula = Formula(text, worked[at][column], column in (_FROM, _TO, _GAIN))
                style = {_FROM: "whole", _TO: "large", ICER: "whole", _GAIN: "fine"}.get(column, "")
                page.put(first + at, column, formula, f"right {style}{mark}")
        return worked

    def _worked(self, dc: float, dq: float) -> list[list[Any]]:
        """What those formulas give."""
        cost, qalys = (np.array([f.value for f in each], float) for each in (self.cost, self.qalys))
        if np.isnan(dc + dq):
            unknown = np.full((len(cost), len(_WORKING)), np.nan)
            unknown[qalys >= qalys.max() - dq, _TO] = NEVER  # whatever a redacted cost may be
            return unknown.tolist()
        extra, gain = cost - cost[:, None], qalys - qalys[:, None]
        extra, gain = extra * (np.abs(extra) > dc), gain * (np.abs(gain) > dq)
        tied = (gain > 0) | ((gain == 0) & np.tri(len(cost), k=-1, dtype=bool))
        places = 1 + ((extra < 0) | ((extra == 0) & tied)).sum(axis=1)
        beaten = ((extra <= 0) & (gain >= 0) & ((extra < 0) | (gain > 0))).sum(axis=1)
        ratio = extra / np.where(gain == 0, 1, gain)
        least = np.where((gain < 0) & (extra < 0), ratio, 0).max(axis=1)
        most = np.where(gain > 0, ratio, NEVER).min(axis=1)
        status = np.where(
            beaten, DOMINATED, np.where(least > most * (1 + 1e-9), EXTENDED, FRONTIER)
        )
        step = np.where((status == FRONTIER) & (gain < 0), -gain, NEVER).min(axis=1)
        ratios = [
            (least[at], step[at]) if status[at] == FRONTIER and least[at] else ("", "")
            for at in range(len(cost))
        ]
        columns = zip(
            places, beaten, least, most, status, ratios, np.argsort(places) + 1, strict=True
        )
        return [[None, None, *first, *pair, last] for *first, pair, last in columns]

    def _incremental(self, top: int) -> int:
        page, count, mark = self.page, len(self.names), " secret" * any(self.secret)
        page.band(top, "Fully incremental results, by rising cost", 7)
        page.header(top + 1, self._worded(_INCREMENTAL), range(1, 7))
        for place in range(count):
            row, index = top + 2 + place, self.working.at(self.start + 4 + place, _ORDER)
            shown: list[Any] = [np.nan] * len(_INCREMENTAL)
            if not np.isnan(number := self.worked[place][_ORDER]):
                at = number - 1
                gain, icer, status = (self.worked[at][column] for column in (_GAIN, ICER, STATUS))
                totals = self.cost[at].value, self.qalys[at].value
                shown = [self.names[at], *totals, icer and icer * gain, gain, icer, status]
            sources = [*map(self.column, range(3)), *map(self.of, (_GAIN, ICER, STATUS))]
            texts = [f"INDEX({source},{index})" for source in sources]
            gain, icer = (xl_rowcol_to_cell(row, column) for column in (4, 5))
            texts.insert(3, f'IF({icer}="","",{icer}*{gain})')
            styles = ["wrap", "money", "fine", "money", "fine", "whole", "right"]
            for column, (text, value, style) in enumerate(zip(texts, shown, styles, strict=True)):
                page.put(row, column, Formula(text, value), style + mark)
        return top + 2 + count

    def of(self, column: int, at: int | None = None) -> str:
        """A column of the working, or one strategy's cell in it."""
        return self.working.at(
            self.start + 4 + (at or 0), column, len(self.names) if at is None else 1
        )
