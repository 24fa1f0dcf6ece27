"""The graph of expressions: one node for equal expressions, substitution, and the back ends."""

import gc
import weakref
from dataclasses import dataclass, replace

import numpy as np
import pytest
from pytest import approx

from dxecon import evaluate
from dxecon.errors import InputError
from dxecon.export.cells import translate
from dxecon.graph.expressions.nodes import Kind, apply, as_expression, behind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.expressions.substitution import Variable, binding, given
from dxecon.graph.named_values import Value
from dxecon.psa import Run

AGE = Variable("age", "no age here").of()


def test_equal_expressions_are_one_node():
    assert apply("exp", AGE / 10) is apply("exp", AGE / 10.0)
    assert AGE - 1 is not 1 - AGE
    assert len(behind([(AGE + 1) * (AGE + 1)])) == 4  # the product, the sum, age and 1


def test_a_variable_is_an_axis_until_it_is_given_a_value():
    steady, rows = as_expression(2) * 3, Rows(1, 0)
    whole = steady + AGE
    assert (whole.axes, steady.axes) == ({"age"}, set())
    with pytest.raises(InputError, match="no age here"):
        rows[whole]
    bound = binding({"age": given([60, 70])})(whole)
    assert rows[bound].tolist() == [66, 76]
    assert not bound.axes and bound.args[0] is steady


def test_a_replacement_makes_new_nodes_only_for_what_rests_on_it(simple):
    parameters = {"a": "normal(0, 1)", "b": 2, "twice": "2 * a", "both": "twice + b"}
    scope = evaluate(simple(parameters=parameters), draws=10).evaluation.scope
    moved = scope.at({"b": 5})
    assert moved.expression("twice") is scope.expression("twice")
    assert moved.expression("both") is scope.at({"b": 5}).expression("both")
    assert moved["both"] == approx(2 * scope["a"] + 5)


def test_a_value_is_freed_with_the_scope_that_made_it(simple):
    parameters = {"a": "normal(0, 1)", "b": 2, "both": "a + b"}
    scope = evaluate(simple(parameters=parameters), draws=10).evaluation.scope
    gc.disable()  # a sweep cannot wait for the collector of circles
    try:
        moved = scope.at({"b": 5})
        draws = weakref.ref(moved["both"])
        assert draws() is not None
        del moved
        assert draws() is None
    finally:
        gc.enable()


@dataclass(frozen=True)
class Cube(Kind):
    """A node that only numpy has, and the definition of a value that is one."""

    inputs = frozenset({"a"})

    def expression(self, scope):
        return self.of(scope.expression("a"))

    def compute(self, rows, a):
        return rows[a] ** 3


@dataclass(frozen=True)
class CubeWithFormula(Cube):
    def formula(self, rows, a):
        return a * a * a


@pytest.mark.parametrize(("kind", "pasted"), [(Cube(), ["b"]), (CubeWithFormula(), [])])
def test_an_export_follows_a_new_nodes_formula_or_else_pastes_it(simple, kind, pasted):
    tests = {"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "b"}}
    model = simple(parameters={"a": 3, "b": 0}, tests=tests, strategies={"A": "A"})
    own = evaluate(model, draws=10).evaluation
    scope = own.scope.redefine({"b": Value(kind, own.structure.place, "a cubed")})
    program = translate(Run(replace(own, scope=scope)), redact=False)
    assert [cell.name for cell in program.inputs if cell.pasted] == pasted
    assert program.results["A"][0].value == approx(own.cost.mean() + 27)
    for cell in (cell for cell in program.inputs if cell.pasted):
        assert [other.name for other in program.unfollowed(cell)] == ["a"]
        assert np.array_equal(cell.value, 27)
