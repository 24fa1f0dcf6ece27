"""The short form, and the model file that it writes. The page's results come from that file."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from dxecon.app.review import Review
from dxecon.errors import InputError


class FormError(InputError):
    def __init__(self, by_field: dict[str, str]) -> None:
        super().__init__(" ".join(by_field.values()))
        self.by_field = by_field


@dataclass(frozen=True)
class Field:
    name: str
    label: str  # {0} and {1} stand for the tests
    start: float
    error: float = 0  # its standard error
    uncertain: bool = True  # whether it can have one
    signed: bool = False


@dataclass(frozen=True)
class Strategy:
    name: str
    label: str
    pathway: str
    ticked: bool = False


FIELDS = {
    "People": [
        Field("prevalence", "Prevalence, as a proportion", 0.1, 0.015),
        Field("wtp", "Willingness to pay for a QALY", 20_000, uncertain=False),
    ],
    "Costs": [
        Field("c_first", "Cost of {0}", 45),
        Field("c_second", "Cost of {1}", 45),
        Field("c_reference", "Cost of the reference standard", 600),
        Field("c_treated", "Cost of treating a true case", 2_900, 400, signed=True),
        Field("c_false_alarm", "Cost of a false positive", 400, 60, signed=True),
        Field("c_missed", "Cost of a missed case", 0, signed=True),
    ],
    "Outcomes": [
        Field("q_gained", "QALYs gained by treating a true case", 0.25, 0.06, signed=True),
        Field("q_lost", "QALYs lost to a false positive", 0, signed=True),
    ],
}
_CONFIRMED = "{{rule: {}, positive: confirm}}"
STRATEGIES = [
    Strategy("none", "No testing", "discharge", ticked=True),
    Strategy("first", "{0}", "First", ticked=True),
    Strategy("first_confirmed", "{0}, then confirm", _CONFIRMED.format("First")),
    Strategy("second", "{1}", "Second", ticked=True),
    Strategy("second_confirmed", "{1}, then confirm", _CONFIRMED.format("Second")),
    Strategy("either", "{0} or {1}", "First or Second"),
    Strategy("both", "{0} and {1}", "First and Second"),
    Strategy("reference", "Reference standard for everyone", "confirm"),
    Strategy("all", "Treat everyone", "treat", ticked=True),
]
TITLE = "Is the test worth using?"
CURRENCIES = ("GBP", "EUR", "USD")
REFERENCE = """\
  Reference: {label: Reference standard, sensitivity: 1, specificity: 1, cost: c_reference}

pathways:
  confirm: {rule: Reference}"""
OUTCOMES = """\
# What follows each action in each true state, already discounted.
outcomes:
  diseased:
    treat: {cost: c_treated, qalys: q_gained}     # true positive
    discharge: {cost: c_missed}                   # false negative
  healthy:
    treat: {cost: c_false_alarm, qalys: -q_lost}  # false positive
    discharge: {}                                 # true negative
"""


def model_files(form: Mapping[str, str], review: Review) -> dict[str, bytes]:
    """The model file, then its study table as it came."""
    labels = review.labels
    chosen = [s for s in STRATEGIES if form.get(s.name) and _applies(s.label, labels)]
    confirms = any("confirm" in strategy.pathway for strategy in chosen)
    fields = [
        field
        for group in FIELDS.values()
        for field in group
        if _applies(field.label, labels) and (confirms or field.name != "c_reference")
    ]
    values, errors = {}, {}
    for field in fields:
        try:
            values[field.name] = _value(field, form)
        except InputError as error:
            errors[field.name] = str(error)
    if len(chosen) < 2:
        errors["strategies"] = "Tick two strategies or more, so that there is a choice to make."
    if errors:
        raise FormError(errors)

    data = "studies" + re.sub(r"[^.a-z0-9]", "", review.file.path.suffix.lower() or ".tsv")[:8]
    source = _quoted(f"{data}#{review.file.sheet}") if review.file.sheet else data
    evidence, tests = [], []
    for name, test, label in zip(("first", "second"), review.tests, labels, strict=False):
        evidence += [f"  {name}_review:", f"    studies: {source}"]
        if test:
            evidence.append(f"    test: {_quoted(test)}")
        if review.excluded:
            evidence.append(f"    exclude: {_quoted(review.excluded)}")
        entry = f"{{label: {_quoted(label)}, evidence: {name}_review, cost: c_{name}}}"
        tests.append(f"  {name.title()}: {entry}")
    parameters = [
        f"  {f.name}:\n    value: {values[f.name]}\n    label: {_quoted(f.label.format(*labels))}"
        for f in fields
        if f.name not in ("prevalence", "wtp")
    ]
    lines = [
        "# Written by `dxecon app`. Run it with:  dxecon run model.yaml",
        "format: 1",
        f"title: {_quoted(' '.join(form.get('title', '').split()) or TITLE)}",
        "\nsettings:",
        f"  wtp: {values['wtp']}  # willingness to pay for a QALY",
        f"  currency: {_quoted(form.get('currency') or CURRENCIES[0])}",
        "  draws: 10000\n  seed: 1",
        "\n# Each test's studies are pooled by the bivariate model.\nevidence:",
        *evidence,
        "\n# Wherever a number stands, so can a distribution or a formula.\nparameters:",
        *parameters,
        f"\nprevalence: {values['prevalence']}",
        "\n# With no section `dependence`, tests are independent given the true state.\ntests:",
        *tests,
        *([REFERENCE] if confirms else []),
        "\n# A rule treats if it is true. The first strategy is the comparator.\nstrategies:",
        *(f"  {_quoted(s.label.format(*labels))}: {s.pathway}" for s in chosen),
        "\n" + OUTCOMES,
    ]
    return {"model.yaml": "\n".join(lines).encode(), data: review.file.raw}


def _applies(label: str, tests: list[str]) -> bool:
    return len(tests) > 1 or "{1}" not in label


def _quoted(text: object) -> str:
    return json.dumps(text, ensure_ascii=False)  # JSON is YAML too


def _value(field: Field, form: Mapping[str, str]) -> str:
    """A number or, given a standard error, a distribution with that mean."""
    mean = _number(form.get(field.name, ""), "Enter a number")
    error = _number(form.get(f"{field.name}_se", "").strip() or "0", "The SE must be a number")
    if error < 0:
        raise InputError("A standard error cannot be negative. Leave it empty for a fixed value.")
    if field.name == "prevalence":
        if not 0 < mean < 1:
            raise InputError("Enter a proportion between 0 and 1. Write 10% as 0.1.")
        if error >= (most := math.sqrt(mean * (1 - mean))):
            raise InputError(f"At this prevalence the standard error must be under {most:.3g}.")
    elif mean < 0 and not field.signed:
        raise InputError("This cannot be negative.")
    family = "beta" if field.name == "prevalence" else "gamma" if mean > 0 else "normal"
    return f"{family}(mean={mean:.12g}, se={error:.12g})" if error else f"{mean:.12g}"


def _number(text: str, fault: str) -> float:
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text.strip()):
        raise InputError(f"{fault}, such as 2500 or 0.25, with no unit and no commas.")
    return float(text)
