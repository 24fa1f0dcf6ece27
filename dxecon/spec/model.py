"""A whole model as the user gave it, in a file or in Python."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from dxecon.spec.places import HERE, Place
from dxecon.spec.records import TOO_DEEP, Part, Text, described, parse, plain_copy
from dxecon.spec.sections.analyses import (
    BASE,
    MAX_VARIANTS,
    POOLED,
    Changes,
    Research,
    Subgroup,
    SweepSpec,
)
from dxecon.spec.sections.calibration import CalibrationSpec
from dxecon.spec.sections.counts import CountSpec
from dxecon.spec.sections.dependence import DependenceSpec
from dxecon.spec.sections.evidence import EvidenceSpec
from dxecon.spec.sections.lookups import LookupSpec
from dxecon.spec.sections.markov import CohortSpec, MarkovSpec
from dxecon.spec.sections.outcomes import OutcomesSpec
from dxecon.spec.sections.pathways import PathwaySpec, StrategySpec
from dxecon.spec.sections.planning import BudgetSpec, CapacitySpec
from dxecon.spec.sections.programmes import ProgrammeSpec
from dxecon.spec.sections.settings import COMPARATOR, About, Settings
from dxecon.spec.sections.tests import TestSpec
from dxecon.spec.sections.values import PROPORTION, Files, Parameter, Shares, ValueSpec
from dxecon.spec.shapes import Leaf, Named, Omittable, blank_is_empty, such_as

FORMAT = 1
MAX_TESTS = 500

Title = Annotated[str, Leaf(lambda raw: str(raw or ""), {"type": ["string", "number", "null"]})]
_MAY_BE_BLANK = BeforeValidator(blank_is_empty)


class ModelSpec(Part):
    """The sections of a model, each of the right shape.

    Whether its names and formulas fit together is for `decision.build` to find.
    """

    title: Title = described("The report's title.", "")
    about: Annotated[About, _MAY_BE_BLANK] = described(
        "Text for the report.", {}, validate_default=True
    )
    settings: Annotated[Settings, _MAY_BE_BLANK] = described(
        "Willingness to pay, draws, discounting and more.", {}, validate_default=True
    )
    evidence: EvidenceSpec = described(
        "Where accuracy comes from: studies, a saved fit, draws or a published summary.", {}
    )
    parameters: Named[Parameter] = described(
        "Named values: numbers, distributions, formulas and joint inputs.", {}
    )
    prevalence: Omittable[ValueSpec] = described(
        "The share of those tested who are diseased.", None, json_schema_extra=PROPORTION
    )
    states: Omittable[Shares] = described(
        "The true states and their shares, in place of prevalence. One share may be rest.", None
    )
    traits: Named[Shares] = described(
        "Lasting differences between people that nobody sees: the share at each level.", {}
    )
    tests: Named[TestSpec] = described("Each test's accuracy, cost and chance of failure.", {})
    dependence: Named[DependenceSpec] = described("How tests go together within a true state.", {})
    pathways: Named[PathwaySpec] = described("Named pathways that strategies can share.", {})
    strategies: Annotated[dict[str, StrategySpec], such_as("{No testing: discharge}")] = described(
        "The options compared: each is an action, a rule, a named pathway or a node.",
        json_schema_extra={"minProperties": 1},
    )
    outcomes: OutcomesSpec = described(
        "For each true state, what follows each action, already discounted.", {}
    )
    lookups: Named[LookupSpec] = described(
        "Tables that formulas can read, as in mortality(age).", {}
    )
    markov: Named[MarkovSpec] = described("Markov models.", {})
    cohorts: Named[CohortSpec] = described(
        "Runs of a Markov model, whose totals outcomes can take.", {}
    )
    programmes: Named[ProgrammeSpec] = described(
        "Screening or surveillance: rounds of a pathway, within a Markov model.", {}
    )
    counts: Named[CountSpec] = described("Events to count: tests, actions and moves.", {})
    calibration: Omittable[CalibrationSpec] = described(
        "Uncertain values to tune to what was observed, and those targets.", None
    )
    budget: Omittable[BudgetSpec] = described(
        "What two mixes of strategies cost in each of the coming years.", None
    )
    capacity: Omittable[CapacitySpec] = described(
        "How many tests or actions a service can do in a year.", None
    )
    scenarios: Named[Changes] = described(
        "For each scenario, the values, settings or evidence options that it replaces.", {}
    )
    subgroups: Named[Subgroup] = described(
        "For each subgroup, its share of people and what it replaces.", {}
    )
    sweeps: Named[SweepSpec] = described("For each sweep, a grid for one value or two.", {})
    research: Annotated[Research, _MAY_BE_BLANK] = described(
        "The population and the studies for the value of information.", {}, validate_default=True
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        for name in ("strategies", "programmes" if fields.get("programmes") else "outcomes"):
            if name not in fields:
                raise HERE.error(f"the section `{name}` is missing. Add it.")
        if ("prevalence" in fields) == ("states" in fields):
            raise (HERE / "states").error(
                "give either `prevalence`, such as 0.1, or `states`, such as "
                "{cancer: 0.03, adenoma: 0.08, healthy: rest}; one of them, and not both."
            )
        return fields

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        (HERE / "tests").limit(MAX_TESTS, (len(self.tests), "tests"))
        if not self.strategies:
            raise (HERE / "strategies").error(
                "there are no strategies. Add one, such as `No testing: discharge`."
            )
        for kind, row in (("scenarios", BASE), ("subgroups", POOLED)):
            (HERE / kind).limit(MAX_VARIANTS, (len(names := getattr(self, kind)), kind))
            if row in names:
                raise (HERE / kind / row).error(
                    f"the report uses {row!r} for its own row. Rename this."
                )
        return self

    @property
    def variants(self) -> dict[str, Mapping[str, Mapping[str, object]]]:
        """What each of the `scenarios` and `subgroups` replaces."""
        subgroups = {name: subgroup.changes for name, subgroup in self.subgroups.items()}
        return {"scenarios": self.scenarios, "subgroups": subgroups}

    def with_keys(self, changes: Mapping[tuple[str, ...], object], root: Place) -> "ModelSpec":
        """The spec with these keys written anew, or added.

        Parameters
        ----------
        changes
            What to write, by the keys that lead to it, as in `{("settings", "seed"): 2}`.
        root
            The model's place, for any mistake.
        """
        if not changes:
            return self
        sections = self.written()
        for (*path, last), value in changes.items():
            part = sections
            for step in path:
                part[step] = part.get(step) or {}
                part = part[step]
            part[last] = value
        return read_spec(sections, root)

    def without(self, section: str, root: Place) -> "ModelSpec":
        """The spec with one section left out."""
        if not self.given(section):
            return self
        return read_spec({key: raw for key, raw in self.written().items() if key != section}, root)


def read_spec(sections: Mapping[str, object], root: Place) -> ModelSpec:
    """Check a model's sections. Changing them afterwards changes no spec.

    Parameters
    ----------
    sections
        Plain dicts, lists, numbers and text, in which a DataFrame can stand for a file.
    root
        Where they were written.
    """
    try:
        return parse(ModelSpec, plain_copy(sections), root)
    except RecursionError:
        raise root.error(TOO_DEEP) from None


class ModelFile(ModelSpec):
    """A model file, which may have three keys beside the sections."""

    format: Annotated[int, Leaf(int, {"enum": [FORMAT, str(FORMAT)]})] = described(
        "The version of the file format.", FORMAT
    )
    comparator: Text = described(COMPARATOR, "")
    inputs: Omittable[Files] = described("Workbooks or CSV files with a row for each input.", None)
