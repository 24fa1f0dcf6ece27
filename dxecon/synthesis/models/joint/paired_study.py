"""What one study says of tests done in the same people: their dependence, and each rule."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape

import pandas as pd

from dxecon.display import as_text, formatted
from dxecon.errors import InputError, listed, plural
from dxecon.graph.evidence import Evidence
from dxecon.graph.streams import Array
from dxecon.synthesis.data.patterns import COUNT, PatternCounts, read_patterns, titled
from dxecon.synthesis.estimates import ENDS, SIDES, STATES
from dxecon.synthesis.evidence.entries import make_evidence
from dxecon.synthesis.models.joint import contingency
from dxecon.synthesis.models.joint.counts import check_patterns, check_states, complete
from dxecon.synthesis.models.joint.rules import PositivityRules
from dxecon.tables import Source

MAX_PATTERNS = 1_024
NO_INTERVAL = (math.nan, math.nan)


def paired_study(
    patterns: Source,
    *,
    reference: str,
    test: Sequence[str] | str | None = None,
    study: str | None = None,
    complete_only: bool = False,
) -> "PairedStudy":
    """Analyse one study in which each person had two or more tests and a reference standard.

    Parameters
    ----------
    patterns
        A file or DataFrame with a column for each test, and either a row for each person, or a
        row for each pattern of results with its `count`.
    reference
        The column that holds the true state: 1 for diseased, 0 for healthy.
    test
        The columns of the tests, in order. Default: all the others.
    study
        Which study to take, where a column `study` names several.
    complete_only
        Leave out people who lack a result, instead of refusing them. That is unbiased only if
        who was tested had nothing to do with their other results.

    Returns
    -------
    PairedStudy
        Its `accuracy`, `dependence`, `independence`, `table` and `counts`, as observed, and its
        `evidence()` for a decision model.

    Examples
    --------
    >>> paired_study("people.csv", reference="disease").dependence
    """
    if not isinstance(reference, str) or not reference:
        raise InputError("Name the column that holds each person's true state, with `reference`.")
    read = read_patterns(patterns, reference=reference, tests=test, study=study)
    return PairedStudy(check_paired(read, complete_only=complete_only))


def check_paired(counts: PatternCounts, *, complete_only: bool) -> PatternCounts:
    """The rows of one study in which every result is known."""
    if len(counts) > 1:
        raise InputError(
            f"{counts.source}: there are {len(counts)} studies ({listed(counts.names)}), and "
            "adding their counts would mistake differences between studies for dependence. "
            "Choose one, with `study` or --study."
        )
    if len(counts.tests) < 2:
        raise InputError(
            f"{counts.source}: paired results need two tests or more beside the reference, and "
            f"there is only {listed(counts.tests)}. Add the other test's column or, for one test "
            "that not everyone had verified, use the model `verification`."
        )
    check_patterns(counts, MAX_PATTERNS)
    counts = complete(counts, [*counts.tests, counts.reference], allowed=complete_only)
    check_states(counts, "nobody with every result")
    return counts


@dataclass(frozen=True, eq=False, repr=False)
class PairedStudy:
    """One study's paired results. Estimates are as observed, with no prior and no correction."""

    patterns: PatternCounts
    kind = "paired"  # which figure draws it

    @property
    def results(self) -> dict[str, tuple[str, ...]]:
        """The possible results of each test."""
        return self.patterns.results

    @cached_property
    def cells(self) -> Array:
        """The people, as (state, then an axis for each test)."""
        return self.patterns.people[0][(slice(-1),) * (1 + len(self.results))]

    @property
    def description(self) -> str:
        diseased, healthy = (int(people.sum()) for people in self.cells)
        study = titled(self.patterns.names[0]) or self.patterns.source
        return (
            f"Paired results of {listed(self.results)} in {study}: "
            f"{diseased:,} diseased and {plural(healthy, 'healthy person', 'healthy people')}"
        )

    @cached_property
    def counts(self) -> pd.DataFrame:
        """The people with each pattern of results, as a pattern file holds them."""
        rows = list(itertools.product(STATES, *self.results.values()))
        table = pd.DataFrame(rows, columns=[self.patterns.reference, *self.results])
        return table.assign(**{COUNT: self.cells.ravel().astype(int)})

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """Each test and rule, with Wilson intervals, and as independence would have it."""
        rows = []
        expected = [contingency.if_independent(people) for people in self.cells]
        for rule, positive in self.findings.rules.items():
            row: dict[str, object] = {"rule": rule}
            for side, right, people, independent in zip(
                SIDES, (positive, ~positive), self.cells, expected, strict=True
            ):
                found = contingency.wilson((people * right).sum(), people.sum())
                row |= dict(zip((side + end for end in ENDS), found, strict=True))
                row[f"{side}_if_independent"] = (independent * right).sum() / people.sum()
            rows.append(row)
        return pd.DataFrame(rows)

    @cached_property
    def dependence(self) -> pd.DataFrame:
        """Phi and the odds ratio of each pair in each state. An empty cell leaves no interval."""
        rows = [
            (first, second, state, contingency.phi(two), *contingency.odds_ratio(two))
            for (first, second), tables in self._two_by_two.items()
            for state, two in zip(STATES, tables, strict=True)
        ]
        limits = ["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]
        return pd.DataFrame(rows, columns=["first", "second", "state", "phi", *limits])

    @cached_property
    def independence(self) -> pd.DataFrame:
        """The likelihood-ratio test of independence, in each state and in both together."""
        names = list(self.results)
        groups = dict.fromkeys([*itertools.combinations(names, 2), tuple(names)])
        rows = []
        for group in groups:
            others = tuple(at for at, name in enumerate(names) if name not in group)
            found = [contingency.likelihood_ratio(people.sum(others)) for people in self.cells]
            both = found[0][0] + found[1][0], found[0][1] + found[1][1]
            for state, (statistic, df) in zip((*STATES, "both"), (*found, both), strict=True):
                rows.append((listed(group), state, statistic, df, contingency.tail(statistic, df)))
        return pd.DataFrame(rows, columns=["tests", "state", "statistic", "df", "p_value"])

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every estimate in one table: test, quantity, estimate, lower and upper."""
        rows: list[tuple[object, ...]] = [
            (row["rule"], side, row[side], row[f"{side}_lower"], row[f"{side}_upper"])
            for row in self.accuracy.to_dict("records")
            for side in SIDES
        ]
        for (first, second), (diseased, healthy) in self._two_by_two.items():
            for side, right in zip(SIDES, (diseased, healthy[::-1, ::-1]), strict=True):
                difference = contingency.difference(right)
                rows.append((f"{first} - {second}", f"{side}_difference", *difference))
        for first, second, state, phi, *odds_ratio in self.dependence.itertuples(index=False):
            rows.append((f"{first} and {second}", f"phi_{state}", phi, *NO_INTERVAL))
            rows.append((f"{first} and {second}", f"odds_ratio_{state}", *odds_ratio))
        for test in self.independence.itertuples():
            rows.append(
                (test.tests, f"independence_statistic_{test.state}", test.statistic, *NO_INTERVAL)
            )
            rows.append((test.tests, f"independence_p_{test.state}", test.p_value, *NO_INTERVAL))
        rows.append(
            ("", "log_likelihood", sum(map(contingency.log_likelihood, self.cells)), *NO_INTERVAL)
        )
        return pd.DataFrame(rows, columns=["test", "quantity", "estimate", "lower", "upper"])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        sparse = [
            state
            for state, people in zip(STATES, self.cells, strict=True)
            if contingency.if_independent(people).min() < 5
        ]
        rough = (
            f"Among the {listed(sparse, 'and the')}, independence expects under 5 people in some "
            "pattern, so the p-values are rough."
        )
        return (*self.patterns.notes, rough) if sparse else self.patterns.notes

    def evidence(self) -> Evidence:
        """Hand Dirichlet draws of the patterns' chances in each state to a decision model.

        The patterns of a state share a prior of one person, which gives each binary test Jeffreys's
        beta(0.5, 0.5). For another prior, give the patterns to `make_evidence`.

        Returns
        -------
        Evidence
            An entry for a `Model`'s `evidence`.
        """
        return make_evidence(
            patterns=self.counts,
            reference=self.patterns.reference,
            test=list(self.results),
            label=self.description,
        )

    @cached_property
    def findings(self) -> PositivityRules:
        """The patterns that each test and rule calls positive."""
        return PositivityRules(self.results)

    @cached_property
    def _two_by_two(self) -> dict[tuple[str, str], list[Array]]:
        return {
            pair: [self.findings.two_by_two(people, *pair) for people in self.cells]
            for pair in self.findings.pairs
        }

    def printed_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that printing shows, by title."""
        tests = self.independence
        shown = [
            "" if math.isnan(p) else "under 0.001" if p < 0.001 else f"{p:.3f}"
            for p in tests["p_value"]
        ]
        phis = self.dependence["phi"].map(lambda phi: "" if math.isnan(phi) else f"{phi:z.3f}")
        return {
            "Accuracy, with Wilson intervals": self.accuracy.drop(
                columns=[f"{side}_if_independent" for side in SIDES]
            ),
            "Dependence within each state": self.dependence.assign(phi=phis),
            "Likelihood-ratio test of independence": tests.assign(p_value=shown),
        }

    def __repr__(self) -> str:
        tables = (f"{title}\n{as_text(table)}" for title, table in self.printed_tables().items())
        return "\n\n".join([self.description, *tables, *self.notes])

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<p>{title}</p>{formatted(table).to_html(index=False)}"
            for title, table in self.printed_tables().items()
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><b>{escape(self.description)}</b></p>{tables}{notes}"
