"""The folder of each kind of results, with the files that it can be foreseen to hold.

The names let a command stop before its long work. A file that is not foreseen here is as safe as
any, but stops the command only when the results are saved.
"""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from dxecon.decision.model import Model
from dxecon.psa.run import PSA
from dxecon.store.files.atomic_write import Content
from dxecon.store.files.destination import Destination
from dxecon.store.runs.provenance import model_paths, paths_read
from dxecon.tables.writing import write_csv

REPORT = "report.html"

_PSA_TABLES = "strategies pairwise net_benefit ceac evpi evppi"
_PSA_FIGURES = "plane ceac evpi evppi convergence"
_RUN_TABLES = (
    "deterministic accuracy prevalence crossovers operating_points breakdown checks inputs"
)
_SEARCH_TABLES = "search search_frontier search_points"
_SEARCH_FIGURES = "search_frontier search_tree search_tree_[0-9]"
# Tables and figures that a run may have, by the section of the model that gives rise to them.
_BY_SECTION = {
    "strategies": (
        "tree tornado switching_values highest_prices required_accuracy correlation_ignored "
        "input_versions",
        "tree tornado correlation_ignored",
    ),
    "prevalence": ("", "prevalence prevalence_map prevalence_probability ceac_by_prevalence"),
    "tests": (
        "net_benefit_along_curve paired_points combinations combinations_roc dependence "
        f"dependence_changes best_cutoffs chosen_cutoffs {_SEARCH_TABLES}",
        f"combinations best_cutoffs {_SEARCH_FIGURES}",
    ),
    "markov": ("", "states_*"),
    "cohorts": ("cohorts cohort_trace survival_curves crossings", "cohort_trace"),
    "programmes": (
        "programmes programme_stages programmes_by_age programmes_efficient rounds "
        "false_positives cohorts cohort_trace",
        "screening_frontier screening_balance screening_false_positives screening_stages "
        "screening_by_age cohort_trace round round_[0-9]",
    ),
    "calibration": ("calibration targets", "targets calibration calibration_pairs"),
    "budget": (
        "budget budget_total budget_entrants budget_categories budget_stages budget_counts "
        "budget_tornado budget_scenarios budget_scenarios_total budget_subgroups "
        "budget_subgroups_total",
        "budget budget_tornado",
    ),
    "capacity": (
        "capacity capacity_choices capacity_use capacity_slots capacity_curve capacity_points "
        "capacity_along_curve capacity_scenarios capacity_subgroups",
        "capacity_*",
    ),
    "settings": (
        "perspectives perspectives_net_benefit price_years severity severity_*",
        "perspectives",
    ),
    "scenarios": ("scenarios scenarios_net_benefit", "scenarios"),
    "subgroups": ("subgroups subgroups_net_benefit", "subgroups"),
    "research": ("evsi", "evsi"),
}
# Those whose names go on with the name of an entry of that section, as in `synthesis_review`.
_BY_ENTRY = {
    "evidence": (
        "synthesis influence structures studies comparisons ranks consistency predictive_checks "
        "corrections cutoff_curve sensitivity_difference check_patterns check_pairs "
        "roc bands decision_curve score_calibration",
        "forest sroc influence trace regression paired accuracy studies differences league ranks "
        "network checks consistency cutoffs check_patterns check_pairs rules roc odds_ratios "
        "corrections distributions decision_curve score_calibration marker_plane "
        "marker_plane_[0-9]",
    ),
    "tests": (
        "",
        "probability accuracy curve how_often best_point required_accuracy dependence points",
    ),
    "strategies": ("", "probability"),
    "sweeps": ("sweep", "sweep"),
}


def file_stem(name: str) -> str:
    """A user's text never becomes a path: only plain letters of it remain."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def csv_writer(table: pd.DataFrame) -> Content:
    return lambda path: write_csv(table, path)


def run_folder(out: Path, model: Model, force: bool) -> Destination:
    likely = _files(figures=_PSA_FIGURES)
    for section, entries in model.spec.written().items():
        likely += _files(*_BY_SECTION.get(section, ()))
        if section in _BY_ENTRY:
            for name in entries or ():
                plain = file_stem(str(name))
                for ending in (f"_{plain}", f"_{plain}_*"):
                    likely += _files(*_BY_ENTRY[section], ending=ending)
    names = ["draws.csv", "run.nc", *_files(f"{_PSA_TABLES} {_RUN_TABLES}")]
    return _folder(out, "run", names, likely, model_paths(model), force)


def psa_folder(out: Path, psa: PSA, force: bool) -> Destination:
    names = ["draws.csv", "run.nc", *_files(_PSA_TABLES)]
    return _folder(out, "psa", names, _files(figures=_PSA_FIGURES), paths_read(psa), force)


def fit_folder(out: Path, inputs: Collection[Path], force: bool) -> Destination:
    names = ["draws.csv", "fit.nc", *_files("synthesis")]
    likely = [*_files(*_BY_ENTRY["evidence"]), *_files(figures="regression_*")]
    return _folder(out, "synth", names, likely, inputs, force)


def search_folder(out: Path, model: Model, force: bool) -> Destination:
    names, likely = _files("search"), _files(_SEARCH_TABLES, _SEARCH_FIGURES)
    if model.structure.programmes:
        likely = _files("search_by_rounds", "search_ages search_rounds")
    return _folder(out, "search", names, likely, model_paths(model), force)


def comparison_folder(out: Path, inputs: Collection[Path], force: bool) -> Destination:
    likely = _files("comparison changes comparison_strategies side_by_side", "accuracy differences")
    return _folder(out, "compare", [], likely, inputs, force)


def _folder(
    out: Path,
    kind: str,
    names: Iterable[str],
    likely: Collection[str],
    inputs: Collection[Path],
    force: bool,
) -> Destination:
    likely = [*likely, *_files("table_[0-9] table_[0-9][0-9]")]
    return Destination(out, kind, [REPORT, *names], likely, inputs, supersedes=True, force=force)


def _files(tables: str = "", figures: str = "", *, ending: str = "") -> list[str]:
    return [
        *(f"tables/{name}{ending}.csv" for name in tables.split()),
        *(f"figures/{name}{ending}.{kind}" for name in figures.split() for kind in ("png", "svg")),
    ]
