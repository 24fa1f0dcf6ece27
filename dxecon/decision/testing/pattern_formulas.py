"""The chance of a pattern of results as a formula, for the back ends that cannot hold a table.

Each node runs along the true states. The tables of `joint_results` give the same numbers.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dxecon.decision.people import People, in_each_state
from dxecon.decision.testing.dependence import OBSERVED, Dependence
from dxecon.decision.testing.measures import COVARIANCE_STEPS
from dxecon.decision.testing.tests import FAILED, POSITIVE, Test
from dxecon.decision.varying import pick
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import (
    Expression,
    Labelled,
    NoFormulaError,
    add_up,
    apply,
    as_expression,
    least,
    product,
)
from dxecon.graph.expressions.rows import Values
from dxecon.graph.measured import COUNTED
from dxecon.spec.sections.by import TRUE_STATE

Results = Mapping[str, str]  # by test
SINGLE, PATTERNS, WORKING = "Each test alone", "Tests together", "Dependence"


@dataclass(frozen=True)
class PatternFormulas:
    tests: Mapping[str, Test]
    entry_of: Mapping[str, Dependence]
    people: People
    values: Values
    order: Callable[[Values, Test, Results], list[int]]  # a test's results, most positive first

    def conditional(self, test: str, result: str, known: Results) -> Expression:
        """The chance of one result, given others."""
        both = self._pattern({**known, test: result})
        if not known:
            return both
        given = self._pattern(known)
        return apply("ifelse", apply(">", given, 0), both / given, 0)

    def _pattern(self, results: Results) -> Expression:
        results = {name: results[name] for name in self.tests if name in results}
        needed = list(results)
        for name in needed:  # the tests that these vary `by`, and so on
            needed += [other for other in self.tests[name].parents if other not in needed]
        unseen = needed[len(results) :]
        cases = itertools.product(*(self.tests[name].all_results for name in unseen))
        whole = add_up(
            self._all({**results, **dict(zip(unseen, case, strict=True))}) for case in cases
        )
        labelled = Labelled(in_words(results), PATTERNS if len(results) > 1 else SINGLE)
        return whole if whole.kind == labelled else labelled.of(whole)

    def _each_state(self, name_in: Callable[[Results], str], given: Results) -> Expression:
        cases = ({**given, TRUE_STATE: state} for state in self.people.states)
        return in_each_state([self.values.expression(name_in(case)) for case in cases])

    def _all(self, given: Results) -> Expression:
        """Of results that include those of every test that they vary by."""
        units: dict[object, dict[str, list[Test]]] = {}
        factors: list[Expression] = []
        for test in (self.tests[name] for name in self.tests if name in given):
            unit = units.setdefault(self.entry_of.get(test.name, test.measurement), {})
            unit.setdefault(test.measurement, []).append(test)
        for unit in units.values():
            done = []
            for group in unit.values():
                if len(failed := {given[test.name] == FAILED for test in group}) > 1:
                    return as_expression(0)
                if group[0].failure is not None:
                    chance = self._failure(group[0], given)
                    factors.append(chance if True in failed else 1 - chance)
                if False in failed:
                    done.append(group)
            if any(group[1:] for group in done):
                factors.append(self._nested(done, given))
            elif done:
                results = {group[0]: given[group[0].name] for group in done}
                factors.append(self._together(results, given))
        return product(factors)

    def _failure(self, test: Test, given: Results) -> Expression:
        return self._each_state(lambda case: pick(test.failure, case), given)

    def _nested(self, groups: list[list[Test]], given: Results) -> Expression:
        """By inclusion and exclusion over "at least this positive", which for several cut-offs of
        one marker is the rarest of those events."""
        tests = [test for group in groups for test in group]
        ranked = {t: [t.results[at] for at in self.order(self.values, t, given)] for t in tests}
        added: list[Expression] = []
        taken: list[Expression] = []
        for steps in itertools.product((0, 1), repeat=len(tests)):
            within = {
                test: ranked[test][: ranked[test].index(given[test.name]) + 1 - step]
                for test, step in zip(tests, steps, strict=True)
            }
            if all(within.values()):
                binding = ([t for t in group if within[t] != ranked[t]] for group in groups)
                chosen = itertools.product(*filter(None, binding))
                chance = least(self._any_of({t: within[t] for t in each}, given) for each in chosen)
                (taken if sum(steps) % 2 else added).append(chance)
        return add_up(added) - add_up(taken)

    def _any_of(self, allowed: Mapping[Test, list[str]], given: Results) -> Expression:
        cases = (
            dict(zip(allowed, case, strict=True)) for case in itertools.product(*allowed.values())
        )
        return add_up(self._together(case, given) for case in cases)

    def _together(self, results: Mapping[Test, str], given: Results) -> Expression:
        """Of tests in one entry, each from a measurement of its own, given that none fails."""
        margins = {test: self._margin(test, result, given) for test, result in results.items()}
        if len(results) < 2:
            return product(margins.values())
        entry = self.entry_of[next(iter(results)).name]
        if entry.measure == "latent_correlation":
            raise NoFormulaError("a Gaussian copula takes numerical integration")
        if entry.measure == OBSERVED:
            raise NoFormulaError(COUNTED)
        binary = all(test.is_binary for test in entry.tests)
        if entry.measure == "evidence" and not (binary and len(entry.tests) == 2):
            raise NoFormulaError("a joint fit's table is matched to its margins by iteration")
        if not binary:  # the entry can only state independence
            return product(margins.values())
        measurements = [test.measurement for test in entry.tests]
        at = {test: measurements.index(test.measurement) for test in results}
        parts = [product(margins.values())]
        for size in range(2, len(results) + 1):
            for tests in itertools.combinations(sorted(results, key=at.__getitem__), size):
                joined = tuple(at[test] for test in tests)
                is_stated = any(joined in terms for terms in entry.terms.values())
                if is_stated or entry.measure == "evidence":
                    shift = self._covariance(entry, tests, joined, given)
                    negatives = sum(results[test] != POSITIVE for test in tests)
                    others = product(margins[test] for test in results if test not in tests)
                    parts.append((-shift if negatives % 2 else shift) * others)
        return add_up(parts)

    def _margin(self, test: Test, result: str, given: Results) -> Expression:
        name = in_words({test.name: result}, _conditions([test], given))
        name = name if test.failure is None else f"If it does not fail: {name}"
        chance = self._each_state(lambda case: pick(test.chances, case).names[result], given)
        return Labelled(name, SINGLE).of(chance)

    def _covariance(
        self, entry: Dependence, tests: tuple[Test, ...], joined: tuple[int, ...], given: Results
    ) -> Expression:
        """What dependence adds to the chance that all are positive."""
        names = " and ".join(test.name for test in tests) + in_words({}, _conditions(tests, given))

        def labelled(what: str, node: Expression) -> Expression:
            return Labelled(f"{what} of {names}", WORKING).of(node)

        positive = [self._margin(test, POSITIVE, given) for test in tests]
        value = in_each_state([self._strength(entry, s, joined) for s in self.people.states])
        if entry.measure == "correlation":  # a term of Bahadur's expansion
            variances = apply("max", product(p * (1 - p) for p in positive), 0)
            return labelled("Covariance", value * apply("sqrt", variances))
        measure = "odds_ratio" if entry.measure == "evidence" else entry.measure
        value = labelled(measure.replace("_", " ").capitalize(), value)
        known = {"a": positive[0], "b": positive[1], "value": value}
        for step in COVARIANCE_STEPS[measure]:
            known[step.name] = labelled(step.label, calculation(step.formula, known.__getitem__))
        return known["covariance"]

    def _strength(self, entry: Dependence, state: str, joined: tuple[int, ...]) -> Expression:
        terms, read = entry.terms[state], self.values.expression
        if entry.measure != "evidence":
            return read(terms[joined]) if joined in terms else as_expression(0)
        shape, axes = entry.layout
        cells: dict[tuple[int, ...], list[Expression]] = {}
        for index, name in zip(itertools.product(*map(range, shape)), terms.values(), strict=True):
            cells.setdefault(tuple(index[axis] for axis in axes), []).append(read(name))
        both, first, second, neither = (add_up(cells[key]) for key in sorted(cells))
        if not self.values.rows[first * second].all():
            raise NoFormulaError("a joint fit's table has an empty cell")
        return both * neither / (first * second)


def _conditions(tests: Sequence[Test], given: Results) -> Results:
    return {name: given[name] for test in tests for name in test.parents}


def in_words(results: Results, given: Results | None = None) -> str:
    """As in "A positive, B negative given C high"."""
    text = ", ".join(f"{test} {result}" for test, result in results.items())
    return f"{text} given {in_words(given)}" if given else text
