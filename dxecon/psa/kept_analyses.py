"""Analyses that try so many cut-offs of a cohort that a saved run keeps their results instead."""

from collections.abc import Callable
from functools import wraps
from weakref import WeakKeyDictionary

from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.result import Result

Analysis = Callable[[Evaluation], Result]
_KEPT: WeakKeyDictionary[Evaluation, dict[str, Result]] = WeakKeyDictionary()


def kept_results(run: Evaluation) -> dict[str, Result]:
    """Those that have been made or restored, by their stored names."""
    return _KEPT.setdefault(run, {})


def kept_as(name: str) -> Callable[[Analysis], Analysis]:
    """Make an analysis once for each run, and keep it under this stored name."""

    def keep(analysis: Analysis) -> Analysis:
        @wraps(analysis)
        def kept(run: Evaluation) -> Result:
            if name not in (results := kept_results(run)):
                results[name] = analysis(run)
            return results[name]

        return kept

    return keep
