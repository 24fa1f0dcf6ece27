"""The exceptions and warnings that dxecon raises, and the wording that they share."""

import difflib
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


class DxeconError(Exception):
    """Any failure that dxecon can explain."""


class InputError(DxeconError, ValueError):
    """A file, value or option is wrong. The message gives the place, cause and remedy."""


class InfeasibleError(InputError):
    """No joint distribution has these margins and this dependence."""


class FitError(DxeconError, RuntimeError):
    """A model could not be fitted, or the fit failed its diagnostics."""


class Withheld(Exception):
    """What was asked of a redacted copy's run rests on a confidential value."""


class DxeconWarning(UserWarning):
    """The result stands, but the analyst should know something about it."""


def warn(text: str) -> None:
    warnings.warn(text, DxeconWarning, stacklevel=3)


@contextmanager
def listening(progress: logging.Handler, show: Callable[..., None]) -> Iterator[None]:
    """Within this, `progress` alone gets our log, and `show` stands for `warnings.showwarning`."""
    logger = logging.getLogger("dxecon")
    handlers, level = logger.handlers, logger.level
    with warnings.catch_warnings(action="always", category=DxeconWarning):
        warnings.showwarning, logger.handlers = show, [progress]
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.handlers = handlers
            logger.setLevel(level)


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests the closest known word; or nothing."""
    # Names are cut short, as the search is quadratic in their length.
    by_lower_case = {name[:100].lower(): name for name in known}
    word = word[:100].lower()
    close = [own for own in difflib.get_close_matches(word, by_lower_case) if _is_slip(word, own)]
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def _is_slip(word: str, meant: str) -> bool:
    """Whether it is a part or a longer form, or has about one letter in four wrong at most."""
    bare, other = ("".join(filter(str.isalnum, own)) or own for own in (word, meant))
    if bare in other or other in bare or sorted(word) == sorted(meant):
        return True
    blocks = difflib.SequenceMatcher(None, meant, word).get_matching_blocks()
    shared, longer = sum(block.size for block in blocks), max(len(word), len(meant))
    return longer - shared <= 1 or shared >= 0.73 * (len(word) + len(meant)) / 2


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(words: Iterable[object], last: str = "and", most: int = 12) -> str:
    """Words as prose: "a, b and c"."""
    texts = [str(word) for word in words]
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1} more"]
    if len(texts) < 2:
        return texts[0] if texts else "none"
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}"
