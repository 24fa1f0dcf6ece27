"""Python's garbage collector, set for a process that lasts and that must answer at once."""

import gc
import sys

NEW_LIBRARY = 50  # modules


def collect_promptly() -> None:
    """Each page that is drawn leaves a cycle which holds its results, so collect often.

    A full collection would stall a slider while it walked the libraries' objects. So whatever
    outlives the first one after a library has loaded is left out of the later ones.
    """
    loaded = 0

    def set_aside(phase: str, details: dict[str, int]) -> None:
        nonlocal loaded
        is_full = phase == "stop" and details["generation"] == len(gc.get_threshold()) - 1
        if is_full and len(sys.modules) > loaded + NEW_LIBRARY:
            loaded = len(sys.modules)
            gc.freeze()

    gc.callbacks.append(set_aside)
    gc.set_threshold(5_000, 10, 2)
    gc.collect()
