"""What a model must supply for `synthesize`, a model file and a saved fit to use it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.inputs import Data, Options
from dxecon.synthesis.record import FitRecord
from dxecon.tables import Source


@dataclass(frozen=True, kw_only=True)
class Family:
    """A model. Each function takes an instance of `options`."""

    options: type[Options]
    methods: tuple[str, ...]
    samplers: tuple[str, ...]  # those of SAMPLERS that it has
    data: type[Data]
    result: Callable[..., FitRecord]  # a subclass of `Fit`, or a function of its fields
    # Raises every InputError that the table and options can cause, and fits nothing.
    read: Callable[[Source, Any], Data]
    # A doubtful fit comes back with `passed` false and the reason as its first note.
    fit: Callable[[Any, Any], FitRecord]
    # Of the studies and options. It names the columns and formulas without making the fit.
    handover: Callable[[Any, Any, Target, LazyFit[Any]], Handover]
    # The words that each of its own options may take, where the option's type does not say.
    allowed: Mapping[str, Collection[str]] = field(default_factory=dict)
    choices: tuple[str, ...] = ()  # its own options that move a result, for the report to list
    revision: int = 1  # raise it with any change to a fit's numbers or notes, to expire the cache
