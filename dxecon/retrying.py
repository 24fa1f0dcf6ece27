"""On Windows, a virus scanner or OneDrive holds a new file for a moment, and access is refused."""

import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

PAUSES = (0.05, 0.1, 0.1, 0.25, 0.25, 0.25, 0.5, 0.5)  # seconds


def retrying(action: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """Call `action`, and again after each of the pauses for as long as access is refused."""
    for pause in PAUSES:
        try:
            return action(*arguments, **keywords)
        except PermissionError:
            time.sleep(pause)
    return action(*arguments, **keywords)
