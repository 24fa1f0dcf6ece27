"""Each job in a thread of its own, with its progress and warnings kept from the others."""

import asyncio
import logging
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, TypeVar

from dxecon.errors import DxeconWarning, listening

T = TypeVar("T")


class Abandoned(BaseException):
    """Nobody waits for this job now. No `except Exception` in an analysis may swallow this."""


@dataclass
class Job:
    progress: Callable[[str], object] = lambda text: None
    warnings: list[str] = field(default_factory=list)
    abandoned: bool = False


_job: ContextVar[Job | None] = ContextVar("job", default=None)


def warnings_so_far() -> list[str]:
    job = _job.get()
    return list(dict.fromkeys(job.warnings)) if job else []


def in_background(work: Callable[[], object], job: Job, after: float = 0) -> None:
    """Start it after this many seconds, unless it has been abandoned by then."""

    def run() -> None:
        _job.set(job)
        if not job.abandoned:
            with suppress(Abandoned):
                work()

    timer = threading.Timer(after, run)
    timer.daemon = True
    timer.start()


async def in_thread(work: Callable[[], T], job: Job) -> T:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        _job.set(job)
        try:
            future.set_result(work())
        except (Exception, Abandoned) as error:
            future.set_exception(error)

    # A daemon, unlike a pool's thread, does not make Ctrl+C wait for the end of a fit.
    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    finally:
        job.abandoned = True


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (job := _job.get()) is None:
            return
        if job.abandoned:
            raise Abandoned
        # A path or a library's error would tell the page about this computer.
        if not any(isinstance(part, PurePath | Exception) for part in record.args or ()):
            job.progress(record.getMessage())


def routed() -> AbstractContextManager[None]:
    """Send progress and warnings to the job that they come from."""
    show = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], *more: Any, **named: Any) -> None:
        if (job := _job.get()) and issubclass(category, DxeconWarning):
            job.warnings.append(str(message))
        else:
            show(message, category, *more, **named)

    return listening(_Progress(), route)
