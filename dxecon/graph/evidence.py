"""What a synthesis hands to a decision model: columns of draws, and formulas of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from dxecon.files import PersonalFile
from dxecon.graph.checked import named_behind
from dxecon.graph.definitions import Computed
from dxecon.graph.distributions.joint_inputs import Column, Joint, Sampler
from dxecon.graph.expressions.nodes import DRAW, Expression, Kind
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.expressions.substitution import Substitution, given
from dxecon.graph.population_average import SETTING, average_chance
from dxecon.graph.streams import Array
from dxecon.packing import NotSentError
from dxecon.spec.places import Place


@dataclass(frozen=True)
class Curve:
    """Accuracy at an operating point, as formulas of the evidence `{e}` and the `{point}`."""

    point: str  # what a test sets to choose one: "fpf" or "cutoff"
    sensitivity: str
    specificity: str
    observed: tuple[float, float] | None = None
    positive: str = "above"  # or "below": the side of a cut-off on which a result is positive
    # For a marker of a cohort, which is counted and has no formulas: the cut-offs worth trying,
    # and the cut-off that each of its ordered words stands for.
    steps: tuple[float, ...] = ()
    words: Mapping[str, float] = field(default_factory=dict, compare=False)
    columns: tuple[str, ...] = ()  # those of the cohort's file that it is made of
    is_score: bool = False  # its cut-off is then a probability


@dataclass(frozen=True)
class Assay:
    """One test of the evidence: the names of its summary accuracy, and its curve."""

    sensitivity: str | None
    specificity: str | None
    curve: Curve | None = None
    why_no_curve: str = ""
    # For a test with named results: the name of each one's chance, if `diseased` or `healthy`.
    results: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Patterns:
    """The joint distribution of several tests: the name of each cell, in row-major order."""

    results: Mapping[str, tuple[str, ...]]  # by test
    cells: Mapping[str, tuple[str, ...]]  # if `diseased` or `healthy`


@dataclass(frozen=True, eq=False)
class Evidence:
    """A synthesis as a decision model takes it. Make one with `make_evidence` or `Fit.evidence`."""

    description: str
    options: Mapping[str, object] = field(repr=False)  # as given, to be shown and saved
    place: Place = field(repr=False)  # where they were given, and the files read for them
    columns: tuple[str, ...] = field(repr=False)
    sampler: Sampler = field(repr=False)
    assays: Mapping[str, Assay] = field(repr=False)  # by test; "" where there is only one
    revisable: tuple[str, ...] = field(repr=False)  # the options that `revise` takes
    revise: Callable[[Mapping[str, object], Place], "Evidence"] = field(repr=False)
    # Formulas of the evidence `{e}`. Accuracies are averaged on their own scale; others are not.
    accuracies: Mapping[str, str] = field(default_factory=dict, repr=False)
    formulas: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Standard normal deviates that place a setting, to be averaged over within each draw, and the
    # SDs, in logits, that they multiply.
    settings: tuple[str, ...] = field(default=(), repr=False)
    spreads: tuple[str, ...] = field(default=(), repr=False)
    patterns: Patterns | None = field(default=None, repr=False)
    excluded: tuple[str, ...] = field(default=(), repr=False)  # studies that were left out
    warning: str = field(default="", repr=False)
    # Each option that moves the result, with whether it was left at its default.
    choices: Mapping[str, tuple[str, bool]] = field(default_factory=dict, repr=False)
    # If a run has to fit it: what that fit rests on, from the run's draws, its seed and a name.
    fit_key: Callable[[int, int, str], str] | None = field(default=None, repr=False)
    # From the same three: a job for `dxecon.parallel` that makes it, unless it is kept already.
    fit_job: Callable[[int, int, str], Callable[[], object] | None] | None = field(
        default=None, repr=False
    )
    # For a cohort with a row a person: the file that stands for them, and the same evidence with
    # just the markers that a model's tests name. Until then it has none.
    people: PersonalFile | None = field(default=None, repr=False)
    with_markers: Callable[[tuple[str, ...]], "Evidence"] | None = field(default=None, repr=False)

    def for_workers(self) -> tuple[Any, ...]:
        """A worker needs its draws alone, which the rows hold."""
        if self.people:
            raise NotSentError
        return object, ()


@dataclass(frozen=True)
class Accuracy(Kind):
    """A probability from evidence, averaged on its own scale over settings and, at the means,
    over draws. It is both the value's definition and its node, whose argument is the formula."""

    computed: Computed
    joint: Joint
    on_curve: bool

    @property
    def inputs(self) -> frozenset[str]:
        return self.computed.inputs

    def expression(self, scope: Values) -> Expression:
        return self.of(self.computed.expression(scope))

    def reads(self, kind: object) -> TypeGuard[Column]:
        """Whether this is a column of its evidence."""
        return isinstance(kind, Column) and self.joint in (kind.joint, kind.prior)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        (chance,) = args
        if self.on_curve and (why := self.joint.sample(rows).why_no_curve):
            raise self.joint.place.error(why)
        in_each_draw = self._in_each_draw(rows, chance) if rows.at_means else chance
        if SETTING in chance.axes:
            values = average_chance(rows, in_each_draw)
        else:
            values = rows[in_each_draw]
        if in_each_draw is chance or values.ndim != 2:
            return values
        # Each analysis makes its own scope for a `with`, and would otherwise average this again.
        if any(named.value.owner for named in named_behind(args)):
            rows.averages.append(self.of(*args))
        return values.mean(axis=0)

    def _in_each_draw(self, rows: Rows, chance: Expression) -> Expression:
        """With the evidence's columns as draws along a first axis, in place of their means."""

        def draws_of(node: Expression) -> Expression | None:
            if self.reads(column := node.kind):
                return given(column.joint.sample(rows).columns[column.column][:, None])
            return None

        return Substitution([DRAW], draws_of)(chance)
