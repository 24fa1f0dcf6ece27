"""The matrix exponential in cells, by a fixed number of formulas that hold for any rates.

A step is halved many times, into slivers. Over one, with A the hazards in it, the shares change by
E = A + A^2 / 2. Over twice that time they change by 2 E + E^2, and so on up to the whole step.
"""

from collections.abc import Callable, Mapping, Sequence

from dxecon.export.cells.terms import Number, Op, Term, add_up, equals, op

Matrix = dict[str, dict[str, Term]]  # from each state to others; what is left out is 0
Namer = Callable[[str, Term], Term]


class Doubling:
    def __init__(self, rates: Matrix, length: Term, halvings: int, named: Namer) -> None:
        self._namer, self._halvings = named, halvings
        self._sliver = self._named("Years in a sliver", length / 2**halvings)
        hazards = {
            state: {to: rate * self._sliver for to, rate in row.items()}
            | ({state: -add_up(row.values()) * self._sliver} if row else {})
            for state, row in rates.items()
        }
        self._hazards = self._kept(hazards, "hazard in a sliver")
        self._changes = [self._kept(_with_square(self._hazards, 1, 0.5), self._in(0))]
        for done in range(1, halvings + 1):
            self._changes.append(self._kept(_with_square(self._changes[-1], 2, 1), self._in(done)))

    @property
    def change(self) -> Matrix:
        """Over the whole step, for one person who starts it in each state."""
        return self._changes[-1]

    def accrued(self, what: str, yearly: Mapping[str, Term], force: Term) -> dict[str, Term]:
        """What one person who starts the step in each state accrues, discounted to its start."""

        def kept(amounts: Mapping[str, Term], done: int) -> dict[str, Term]:
            return {
                s: self._named(f"{what} from {s}, {self._in(done)}", a) for s, a in amounts.items()
            }

        sliver, found = self._sliver, {}
        for state, amount in yearly.items():
            drift = _dot(self._hazards[state], yearly) - force * sliver * amount
            found[state] = sliver * (amount + drift * 0.5)
        found = kept(found, 0)
        for done, change in enumerate(self._changes[:-1]):
            factor: Term = Number(1)
            if not equals(force, 0):
                discount = op("exp", -(force * sliver * 2**done))
                factor = self._named(f"Discount on {what}, {self._in(done)}", discount)
            doubled = {s: a + factor * (a + _dot(change[s], found)) for s, a in found.items()}
            found = kept(doubled, done + 1)
        return found

    def _in(self, done: int) -> str:
        return "in the step" if done == self._halvings else f"in 2^{done} slivers"

    def _named(self, name: str, found: Term) -> Term:
        return self._namer(name, found) if isinstance(found, Op) else found

    def _kept(self, matrix: Matrix, when: str) -> Matrix:
        return {
            state: {to: self._named(f"{state} to {to}, {when}", each) for to, each in row.items()}
            for state, row in matrix.items()
        }


def reachable(moves: Mapping[str, Sequence[str]]) -> int:
    """How many pairs of states have a way from one to the other, and so a cell in each matrix."""
    count = 0
    for state in moves:
        found, waiting = set(), [state]
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += moves[each]
        count += len(found)
    return count


def _dot(row: Mapping[str, Term], column: Mapping[str, Term]) -> Term:
    return add_up(each * column[to] for to, each in row.items())


def _with_square(matrix: Matrix, once: float, squared: float) -> Matrix:
    """once x M + squared x M^2."""
    found: Matrix = {}
    for state, row in matrix.items():
        paths: dict[str, list[Term]] = {to: [] for to in row}
        for through, first in row.items():
            for to, second in matrix[through].items():
                paths.setdefault(to, []).append(first * second)
        found[state] = {
            to: once * row.get(to, Number(0)) + squared * add_up(own) for to, own in paths.items()
        }
    return found
