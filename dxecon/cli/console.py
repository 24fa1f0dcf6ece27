"""Results go to standard output; progress and warnings to standard error."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dxecon.errors import DxeconWarning, listening

Line = tuple[str, bool]  # what was said, and whether as an aside
_transcripts: list[list[Line]] = []


class _Progress(logging.Handler):
    """One line that keeps turning in a terminal; a line for each step in a log."""

    status: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        if not sys.stderr.isatty():
            print(record.getMessage(), file=sys.stderr, flush=True)
            return
        from rich.console import Console
        from rich.text import Text

        if self.status is None:
            self.status = Console(stderr=True).status("", spinner="line")
        self.status.update(Text(record.getMessage()))
        self.status.start()

    def pause(self) -> None:
        if self.status:
            self.status.stop()


def say(text: object, *, aside: bool = False) -> None:
    """Print a result or, as an aside, a remark, clear of the progress line."""
    for handler in logging.getLogger("dxecon").handlers:
        if isinstance(handler, _Progress):
            handler.pause()
    for lines in _transcripts:
        lines.append((str(text), aside))
    print(text, file=sys.stderr if aside else sys.stdout, flush=True)


@contextmanager
def transcript() -> Iterator[list[Line]]:
    """Each result and warning that is said within."""
    _transcripts.append([])
    try:
        yield _transcripts[-1]
    finally:
        _transcripts.pop()


@contextmanager
def reporting() -> Iterator[None]:
    # A pipe on Windows has the system's code page, which cannot hold every strategy's name.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    progress, said = _Progress(), set()

    def show(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(
                f"{'Warning' if category is DxeconWarning else category.__name__}: {message}",
                aside=True,
            )

    try:
        with listening(progress, show):
            yield
    finally:
        progress.pause()
