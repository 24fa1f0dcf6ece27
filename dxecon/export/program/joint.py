"""The chance of tests' results in each state, by the rules of `decision.joint`, as formulas."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dxecon.decision.pathways.tree import Split
from dxecon.decision.structure import Structure
from dxecon.decision.testing.dependence import Dependence
from dxecon.decision.testing.tests import FAILED, POSITIVE, Test
from dxecon.decision.varying import pick
from dxecon.export.program.book import JOINT
from dxecon.export.program.frames import Frame
from dxecon.export.program.terms import (
    Axis,
    InexpressibleError,
    Number,
    Term,
    add_up,
    by_state,
    least,
    op,
    product,
)
from dxecon.export.program.values import OVER_SETTINGS, Values
from dxecon.graph.population_average import open_settings
from dxecon.spec.sections.by import TRUE_STATE, Varying

Results = Mapping[str, str]  # by test
SINGLE, PATTERNS, WORKING = "Each test alone", "Tests together", "Dependence"


@dataclass
class Chances:
    """In one frame. Each term runs along the true states."""

    structure: Structure
    values: Values
    states: Axis
    frame: Frame
    _known: dict[frozenset[tuple[str, str]], Term] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.joint, self.tests = self.structure.joint, self.structure.tests

    def of(self, node: Split) -> dict[str, Term]:
        """The chance of each result of a test, given those that are known."""
        related = self.joint.related(self.frame.means, node.test, list(node.known))
        known = {name: node.known[name] for name in related if name != node.test}
        try:
            alone = len(related) == len(self.joint.block_of[node.test]) == 1
            if not alone and open_settings(self.frame.means, self.joint.names(related)):
                raise InexpressibleError(OVER_SETTINGS)
            found = {each: self.pattern({**known, node.test: each}) for each in node.branches}
            if not known:
                return found
            given = self.pattern(known)
            return {key: op("ifelse", op(">", given, 0), p / given, 0) for key, p in found.items()}
        except InexpressibleError as error:
            return {each: self._pasted(node, each, known, str(error)) for each in node.branches}

    def pattern(self, results: Results) -> Term:
        if (key := frozenset(results.items())) not in self._known:
            results = {name: results[name] for name in self.tests if name in results}
            needed = list(results)
            for name in needed:  # the tests that these vary `by`, and so on
                needed += [other for other in self.tests[name].parents if other not in needed]
            unseen = needed[len(results) :]
            cases = itertools.product(*(self.tests[name].all_results for name in unseen))
            whole = add_up(
                self._all({**results, **dict(zip(unseen, case, strict=True))}) for case in cases
            )
            self._known[key] = self._cell(
                _said(results), whole, PATTERNS if len(results) > 1 else SINGLE
            )
        return self._known[key]

    def each_state(self, find: Callable[[str], Term]) -> Term:
        return by_state(self.states, map(find, self.structure.people.states))

    def varying(self, value: Varying[str], given: Results) -> Term:
        return self.each_state(lambda s: self._read(pick(value, {**given, TRUE_STATE: s})))

    def _read(self, name: str) -> Term:
        return self.values.read(self.frame, name)

    def _cell(self, name: str, formula: Term, group: str) -> Term:
        if getattr(formula, "name", "").startswith(name):  # a test that stands alone
            return formula
        formula = formula if formula.axis else self.each_state(lambda _: formula)
        return self.values.named(name, formula, home=JOINT, group=group)

    def _all(self, given: Results) -> Term:
        """Of results that include those of every test that they vary by."""
        units: dict[object, dict[str, list[Test]]] = {}
        factors: list[Term] = []
        for test in (self.tests[name] for name in self.tests if name in given):
            unit = units.setdefault(self.joint.entry_of.get(test.name, test.measurement), {})
            unit.setdefault(test.measurement, []).append(test)
        for unit in units.values():
            done = []
            for group in unit.values():
                if len(failed := {given[test.name] == FAILED for test in group}) > 1:
                    return Number(0)
                if (failure := group[0].failure) is not None:
                    chance = self.varying(failure, given)
                    factors.append(chance if True in failed else 1 - chance)
                done += [group] * (False in failed)
            if any(group[1:] for group in done):
                factors.append(self._nested(done, given))
            elif done:
                factors.append(
                    self._together({group[0]: given[group[0].name] for group in done}, given)
                )
        return product(factors)

    def _nested(self, groups: list[list[Test]], given: Results) -> Term:
        """By inclusion and exclusion over "at least this positive", which for several cut-offs of
        one marker is the rarest of those events."""
        tests = [test for group in groups for test in group]
        ranked = {
            t: [t.results[at] for at in self.joint.order(self.frame.means, t, given)] for t in tests
        }
        added: list[Term] = []
        taken: list[Term] = []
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

    def _any_of(self, allowed: Mapping[Test, list[str]], given: Results) -> Term:
        cases = (
            dict(zip(allowed, case, strict=True)) for case in itertools.product(*allowed.values())
        )
        return add_up(self._together(case, given) for case in cases)

    def _together(self, results: Mapping[Test, str], given: Results) -> Term:
        """Of tests in one entry, each from a measurement of its own, given that none fails."""
        margins = {test: self._margin(test, result, given) for test, result in results.items()}
        if len(results) < 2:
            return product(margins.values())
        entry = self.joint.entry_of[next(iter(results)).name]
        if entry.measure == "latent_correlation":
            raise InexpressibleError("a Gaussian copula takes numerical integration")
        binary = all(test.is_binary for test in entry.tests)
        if entry.measure == "evidence" and not (binary and len(entry.tests) == 2):
            raise InexpressibleError("a joint fit's table is matched to its margins by iteration")
        if not binary:  # the entry can only state independence
            return product(margins.values())
        at = {
            test: [t.measurement for t in entry.tests].index(test.measurement) for test in results
        }
        parts = [product(margins.values())]
        for size in range(2, len(results) + 1):
            for tests in itertools.combinations(sorted(results, key=at.__getitem__), size):
                joined = tuple(at[test] for test in tests)
                if entry.measure == "evidence" or any(
                    joined in terms for terms in entry.terms.values()
                ):
                    shift = self._covariance(entry, tests, joined, given)
                    negatives = sum(results[test] != POSITIVE for test in tests)
                    others = product(margins[test] for test in results if test not in tests)
                    parts.append((-shift if negatives % 2 else shift) * others)
        return add_up(parts)

    def _margin(self, test: Test, result: str, given: Results) -> Term:
        def find(state: str) -> Term:
            return self._read(pick(test.chances, {**given, TRUE_STATE: state}).names[result])

        name = _said({test.name: result}, self._conditions([test], given))
        name = name if test.failure is None else f"If it does not fail: {name}"
        return self.values.named(name, self.each_state(find), home=JOINT, group=SINGLE)

    def _conditions(self, tests: list[Test] | tuple[Test, ...], given: Results) -> Results:
        return {name: given[name] for test in tests for name in test.parents}

    def _covariance(
        self, entry: Dependence, tests: tuple[Test, ...], joined: tuple[int, ...], given: Results
    ) -> Term:
        """What dependence adds to the chance that all are positive. See `decision.measures`."""
        names = " and ".join(test.name for test in tests) + _said(
            {}, self._conditions(tests, given)
        )

        def cell(what: str, formula: Term) -> Term:
            return self.values.named(f"{what} of {names}", formula, home=JOINT, group=WORKING)

        positive = [self._margin(test, POSITIVE, given) for test in tests]
        value = self.each_state(lambda state: self._strength(entry, state, joined))
        if entry.measure == "correlation":
            return cell(
                "Covariance",
                value * op("sqrt", op("max", product(p * (1 - p) for p in positive), 0)),
            )
        a, b = positive
        if entry.measure == "share_of_max":
            below, above = least([a * b, (1 - a) * (1 - b)]), least([a, b]) - a * b
            return cell("Covariance", value * op("ifelse", op("<", value, 0), below, above))
        psi = cell("Odds ratio", value)
        s = cell("Plackett's s", 1 + (psi - 1) * (a + b))
        root = cell("Plackett's root", op("sqrt", op("max", s**2 - 4 * psi * (psi - 1) * a * b, 0)))
        both = op(
            "ifelse", op(">", s, 0), 2 * psi * a * b / (s + root), (s - root) / (2 * (psi - 1))
        )
        return cell("Covariance", both - a * b)

    def _strength(self, entry: Dependence, state: str, joined: tuple[int, ...]) -> Term:
        terms = entry.terms[state]
        if entry.measure != "evidence":
            return self._read(terms[joined]) if joined in terms else Number(0)
        shape, axes = entry.layout
        cells: dict[tuple[int, ...], list[Term]] = {}
        for index, name in zip(itertools.product(*map(range, shape)), terms.values(), strict=True):
            cells.setdefault(tuple(index[axis] for axis in axes), []).append(self._read(name))
        both, first, second, neither = (add_up(cells[key]) for key in sorted(cells))
        if any((part.value == 0).any() for part in (first, second)):
            raise InexpressibleError("a joint fit's table has an empty cell")
        return both * neither / (first * second)

    def _pasted(self, node: Split, result: str, known: Results, why: str) -> Term:
        basis = self.frame.basis(self.joint.names([node.test, *known]))
        at, name = list(node.branches).index(result), _said({node.test: result}, known)

        def find(state: str) -> Term:
            row = self.structure.people.states.index(state)
            return self.values.paste(
                self.frame,
                f"{name}, in the state {state}",
                why,
                basis,
                lambda scope: self.joint.conditional(scope, node.test, known)[at, row],
            )

        return self.values.named(
            name, self.each_state(find), home=JOINT, group="From pasted values"
        )


def _said(results: Results, given: Results | None = None) -> str:
    text = ", ".join(f"{test} {result}" for test, result in results.items())
    return f"{text} given {_said(given)}" if given else text
