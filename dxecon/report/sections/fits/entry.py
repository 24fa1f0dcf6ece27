"""What each kind of fit adds to a report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dxecon.report.document import Document


@dataclass(frozen=True)
class FitReport:
    """An entry of a section module's FITS, by a fit's `kind`."""

    summary: Callable[[Any], str]  # the answer, in plain sentences
    # Of the fit, its evidence's name (if any) and the prevalences of interest.
    estimates: Callable[[Document, Any, str, list[float]], None]
    # Of the fit and that name. Priors and the sampler's diagnostics follow it.
    checks: Callable[[Document, Any, str], None] = lambda document, fit, name: None
    rows: str = "studies"  # what the rows of its file are
