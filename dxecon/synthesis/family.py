"""What a model must supply for `synthesize`, a model file and a saved fit to use it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dxecon.synthesis.inputs import Data, Options
from dxecon.tables import Source

if TYPE_CHECKING:
    from dxecon.graph.evidence import Evidence
    from dxecon.synthesis.evidence.request import Fitted, Request
    from dxecon.synthesis.fit import Fit


@dataclass(frozen=True, kw_only=True)
class Family:
    """A model. Each function takes an instance of `options`."""

    options: type[Options]
    methods: tuple[str, ...]
    samplers: tuple[str, ...]  # those of SAMPLERS that it has
    data: type[Data]
    result: Callable[..., "Fit[Any, Any]"]  # of the fields of `Fit`; usually a subclass
    # Raises every InputError that the table and options can cause, and fits nothing.
    read: Callable[[Source, Any], Data]
    # A doubtful fit comes back with `passed` false and the reason as its first note.
    fit: Callable[[Any, Any], "Fit[Any, Any]"]
    evidence: Callable[["Fitted", "Request"], "Evidence"]
    choices: tuple[str, ...] = ()  # its own options that move a result, for the report to list
    revision: int = 1  # raise it with any change to a fit's numbers or notes, to expire the cache
