"""Pieces of the formulas in which models state their accuracy. `{e}` stands for the evidence."""

import keyword
import re
from collections.abc import Sequence

from dxecon.graph.evidence import Curve

DEVIATES = ("setting_1", "setting_2")
FIRST_DEVIATE, SECOND_DEVIATE = "{e}.setting_1", "{e}.setting_2"


def correlated_deviate(correlation: str, prefix: str = "") -> str:
    """r z1 + sqrt(1 - r^2) z2: a standard normal deviate that has the correlation r with z1."""
    r, z1, z2 = (f"{{e}}.{name}" for name in (correlation, *(prefix + z for z in DEVIATES)))
    return f"({r} * {z1} + sqrt(1 - {r}^2) * {z2})"


def slope_formula(prefix: str) -> str:
    """The summary curve's slope in logits, for the test whose values start with `prefix`."""
    return f"{{e}}.{prefix}sd_sensitivity / {{e}}.{prefix}sd_specificity"


def summary_curve(prefix: str, slope: str, observed: tuple[float, float] | None = None) -> Curve:
    """logit Se(fpf) = logit Se + slope (logit fpf + logit Sp), through the test's own point.

    Rutter and Gatsonis (2001), Stat Med 20:2865.
    """
    se, sp = (f"logit({{e}}.{prefix}{side})" for side in ("sensitivity", "specificity"))
    return Curve(
        "fpf", f"expit({se} + {slope} * (logit({{point}}) + {sp}))", "1 - {point}", observed
    )


def formula_names(tests: Sequence[str]) -> tuple[str, ...]:
    """Each test as a formula can name it: CA-125 becomes CA_125, and 18F becomes test_18F."""
    names: list[str] = []
    for test in tests:
        name = re.sub(r"[^A-Za-z0-9_]+", "_", test).strip("_")
        name = name if name.isidentifier() and not keyword.iskeyword(name) else f"test_{name}"
        while name in names or (name != test and name in tests):
            name += "_2"
        names.append(name)
    return tuple(names)
