"""Format 1 of fit.nc. Each table maps a field of a fit to the name under which it is stored.

The keys follow the code. The values are the format, and never change: to store something else,
raise the format in `netcdf.FORMATS` and migrate the older files. Options are stored under the
names that users type.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Of every fit: groups, entries of the JSON in the group `about`, and entries of its `studies`.
GROUPS = {"table": "table", "priors": "priors", "diagnostics": "diagnostics"}
ENTRIES = {"sampler": "sampler", "notes": "notes", "passed": "passed", "chains": "chains"}
STUDY_ENTRIES = {
    "tests": "tests",
    "source": "source",
    "excluded": "excluded",
    "notes": "notes",
    "details": "details",
}


@dataclass(frozen=True)
class Schema:
    """The fields that one model adds. One that is None or an empty tuple is not stored."""

    parts: Mapping[str, str]  # tables, under `parts/`, each with a checksum
    facts: Mapping[str, str] = field(default_factory=dict)  # entries of `facts` in the JSON
    series: Mapping[str, str] = field(default_factory=dict)  # dicts of parts, by their prefix


_MIXED = {"sample": "sample", "maximum": "maximum", "covariance": "covariance"}
_SEVERAL_TESTS = Schema(
    parts=_MIXED | {"compared_structures": "structures"},
    facts={"shared_effects_remarks": "remarks"},
)

SCHEMAS = {
    "bivariate": Schema(parts=_MIXED),
    "shared": _SEVERAL_TESTS,
    "quadrivariate": _SEVERAL_TESTS,
    "cutoffs": Schema(parts={"sample": "sample", "maximum": "maximum"}),
    "cutoff-covariate": Schema(parts=_MIXED),
    "network": Schema(
        parts={"sample": "draws", "checks": "checks", "study_effects": "effects"},
        facts={"baseline": "baseline"},
        series={"splits": "split_"},
    ),
    "latent-class": Schema(
        parts={
            "sample": "draws",
            "study_prevalence": "prevalence",
            "study_accuracy": "accuracy",
            "pattern_checks": "patterns",
            "pair_checks": "pairs",
            "study_checks": "studies",
        },
        facts={
            "anchor": "anchor",
            "parameter_count": "parameters",
            "jacobian_rank": "rank",
            "deviance": "deviance",
            "degrees_of_freedom": "degrees_of_freedom",
            "p_value": "p_value",
        },
    ),
    "joint": Schema(
        parts={"sample": "draws", "study_effects": "studies"}, facts={"exact_means": "means"}
    ),
    "verification": Schema(
        parts={"sample": "draws", "corrections": "comparison"}, facts={"exact_means": "means"}
    ),
    "markers": Schema(
        parts={
            "sample": "draws",
            "roc": "roc",
            "bands": "bands",
            "band_accuracy": "accuracy",
            "calibration": "calibration",
            "decision_curve": "decision_curve",
            "kept_people": "people",
        },
        facts={"planes": "planes"},
    ),
}
