"""Independent jobs on other cores, or on a Dask cluster, with the results of a serial run.

Code lists the jobs that it will need with `ahead`, and then asks for each with `take`, just where
it would have done the work itself. A job's warnings and errors appear there, whoever ran it.
Fits go that way. Blocks of draws, schedules, scenarios and particles are many and short, so they
are made as they are needed, and go through `spread`.

joblib keeps the local workers. This adds what it lacks: workers start only once a job has shown
that they would pay, their warnings reach the user, and the jobs of failed workers are done here.
"""

import logging
import math
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakSet

from dxecon.errors import InputError, plural, warn
from dxecon.packing import can_be_sent

logger = logging.getLogger(__name__)

T = TypeVar("T")
Job = Callable[[], T]  # it can be pickled, and rests on no file and no shared random stream

WORTHWHILE_SECONDS = 5  # the saving that pays for starting workers, and for their memory
LEAST_SECONDS = 0.25  # of blocks still to do, that pay for packing and sending them
LEAST_BLOCK_SECONDS = 0.02  # a shorter one takes longer to send
BLOCKS_A_WORKER = 4  # that are held at once
CONNECTION_SECONDS = 3
NO_WORKER_SECONDS = 30

_batch: ContextVar["_Batch | None"] = ContextVar("batch", default=None)
_is_worker: ContextVar[bool] = ContextVar("is worker", default=False)
_failed: WeakSet[Any] = WeakSet()  # Dask clients, which get no more blocks
_forgone = 0.0  # the seconds that a second core would have saved on blocks so far
_ONE_AT_A_TIME = threading.RLock()  # a worker's threads share warning filters and PyMC's graphs


@contextmanager
def ahead(jobs: Mapping[Any, Job[Any]]) -> Iterator[None]:
    """Within this, `take` will be asked for these jobs, in about this order."""
    with closing(_Batch(dict(jobs))) as batch:
        token = _batch.set(batch)
        try:
            yield
        finally:
            _batch.reset(token)


def take(key: Hashable, job: Job[T]) -> T:
    """The result of a job, which a worker may have found already.

    Parameters
    ----------
    key
        What `ahead` listed it under, if it did.
    job
        What to run here if it was not listed.
    """
    batch = _batch.get()
    return batch.take(key) if batch and key in batch.jobs else job()


def each(jobs: Iterable[Job[T]]) -> Iterator[T]:
    """The result of every job, in order."""
    with closing(_Batch(dict(enumerate(jobs)))) as batch:
        for key in list(batch.jobs):
            yield batch.take(key)


@dataclass
class Pace:
    """The seconds that the last of some like jobs took here."""

    seconds: float = 0


def spread(jobs: Iterable[Job[T]], count: int, pace: Pace | None = None) -> Iterator[T]:
    """The result of each of `count` like jobs, in order, with only a few held at once.

    They are done here until their `pace` shows that workers would pay. So the first always is, and
    settles whatever a model settles once. One that fails on a worker is done again here.
    """
    jobs, pace = iter(jobs), pace or Pace()
    for left in range(count, 0, -1):
        if workers := _for_blocks(left, pace.seconds):
            yield from _in_waves(jobs, left, workers)
            return
        job, began = next(jobs), (time.perf_counter(), time.process_time())
        value = _run(job) if count > 1 else job()
        pace.seconds = min(time.perf_counter() - began[0], time.process_time() - began[1])
        del job
        yield value


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Within this, jobs go to the workers of the Dask scheduler at `address`."""
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the folder of dxecon, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"--scheduler {address!r}: no Dask scheduler answers there ({_reason(error)}). Give "
            "the address that `dask scheduler` printed, or leave the option out."
        ) from None
    with closing(client), parallel_config("dask", client=client):
        yield


@dataclass
class _Outcome:
    value: Any = None
    error: Exception | None = None
    raised: list[tuple[str, type[Warning], str, int]] = field(default_factory=list)

    def result(self, shown: dict[Any, Any] | None = None) -> Any:
        """Its value or its error, after its warnings."""
        for warning in self.raised:
            warnings.warn_explicit(*warning, registry=shown)
        if self.error:
            raise self.error
        return self.value


@dataclass
class _Batch:
    jobs: dict[Hashable, Job[Any]]  # those not yet taken
    seconds: float = 0  # what the last one took here
    cores: int = 1  # and how many it kept busy
    arriving: Generator[tuple[Hashable, _Outcome], None, None] | None = None
    arrived: dict[Hashable, _Outcome] = field(default_factory=dict)
    shown: dict[Any, Any] = field(default_factory=dict)  # the registry of its warnings

    def take(self, key: Hashable) -> Any:
        if not self.arriving and (workers := _workers(len(self.jobs), self.seconds, self.cores)):
            logger.info("Sharing %s among workers", plural(len(self.jobs), "job"))
            self.arriving = _send(dict(self.jobs), workers)
        job = self.jobs.pop(key)
        while key not in self.arrived and self.arriving and (arrival := next(self.arriving, None)):
            self.arrived.update([arrival])
        if outcome := self.arrived.pop(key, None):
            return outcome.result(self.shown)
        began = time.perf_counter(), time.process_time()
        value = _run(job)
        clock, cpu = time.perf_counter() - began[0], time.process_time() - began[1]
        # On a busy machine the clock overstates the work, and with NUTS's threads the CPU does.
        self.seconds, self.cores = min(clock, cpu), max(1, round(cpu / max(clock, 0.1)))
        return value

    def close(self) -> None:
        if self.arriving:
            with warnings.catch_warnings(action="ignore"):  # joblib regrets the jobs it cancels
                self.arriving.close()


def _run(job: Job[T]) -> T:
    # A sum's last digits depend on how many threads share it.
    with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        return job()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """They are slow to find, and only an import can add one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _for_blocks(count: int, seconds: float) -> Any:
    """`_workers`, for blocks. Many short batches may pay for starting them, where no one does."""
    global _forgone
    if _is_worker.get() or seconds <= LEAST_BLOCK_SECONDS or count * seconds < LEAST_SECONDS:
        return None
    workers = _workers(count, seconds, 1, _forgone)
    if not workers:
        _forgone += seconds / 2
    elif callable(workers):  # once they have started, there is nothing more to pay for
        _forgone += WORTHWHILE_SECONDS
    return None if workers and workers in _failed else workers


def _in_waves(jobs: Iterator[Job[T]], count: int, workers: Any) -> Iterator[T]:
    """Making a job may warn or fail too, and that also waits for its turn."""
    global _forgone
    size = workers.n_jobs if callable(workers) else _cluster_size(workers)
    making = (_recorded(partial(next, jobs)) for _ in range(count))
    while wave := list(_up_to_an_error(islice(making, size * BLOCKS_A_WORKER))):
        sent = {at: own.value for at, own in enumerate(wave) if not own.error}
        sent = {at: job for at, job in sent.items() if workers not in _failed and can_be_sent(job)}
        logger.debug("Sharing %s among workers", plural(len(sent), "block"))
        arrived = dict(_send(sent, workers)) if sent else {}
        if len(arrived) < len(sent):
            _failed.add(workers)
            _forgone = -math.inf if callable(workers) else _forgone
        for at, made in enumerate(wave):
            job, outcome = made.result(), arrived.pop(at, None)
            if outcome and outcome.error:
                logger.debug("A block failed on a worker: %r", outcome.error)
            yield outcome.result() if outcome and not outcome.error else _run(job)


def _cluster_size(client: Any) -> int:
    with suppress(Exception):  # sending the jobs will tell of it
        return max(len(client.nthreads()), 1)
    return 1


def _up_to_an_error(outcomes: Iterable[_Outcome]) -> Iterator[_Outcome]:
    for outcome in outcomes:
        yield outcome
        if outcome.error:
            return


def _workers(jobs: int, seconds: float, cores: int, forgone: float = 0) -> Any:
    """A Dask client or a `Parallel`, for so many jobs like the last; or None to run them here."""
    if jobs < 2:
        return None
    from joblib.parallel import Parallel, effective_n_jobs, get_active_backend

    backend, asked = get_active_backend()
    if client := getattr(backend, "client", None):
        return client
    count = min(jobs, effective_n_jobs(asked) if asked else effective_n_jobs(-1) // cores)
    if count < 2:
        return None
    if asked or forgone + seconds * (jobs - math.ceil(jobs / count)) > WORTHWHILE_SECONDS:
        return Parallel(count, return_as="generator", pre_dispatch="all", max_nbytes=None)
    return None


def _send(
    jobs: Mapping[Any, Job[Any]], workers: Any
) -> Generator[tuple[Hashable, _Outcome], None, None]:
    """Outcomes, for as long as the workers give them."""
    from joblib import delayed

    calls: list[Job[_Outcome]] = [partial(_attempt, job, _version()) for job in jobs.values()]
    try:
        outcomes = (
            workers(delayed(call)() for call in calls)
            if callable(workers)
            else _submit(workers, calls)
        )
        with closing(outcomes):
            yield from zip(jobs, outcomes, strict=True)
    except Exception as error:  # never a job's own, which is in its outcome
        warn(f"The workers failed ({_reason(error)}), so the remaining jobs are done here.")


def _submit(client: Any, calls: list[Job[_Outcome]]) -> Generator[_Outcome, None, None]:
    """In place of joblib's Dask backend, which waits for ever if the cluster gives up on a job."""
    futures = [client.submit(call, pure=False) for call in calls]
    while futures:
        client.wait_for_workers(1, timeout=NO_WORKER_SECONDS)
        with suppress(TimeoutError):
            yield futures[0].result(timeout=1)
            del futures[0]


def _attempt(job: Job[Any], version: str) -> _Outcome:
    """What a worker runs."""
    if version != _version():
        raise RuntimeError(f"they have dxecon {_version()}, and this is {version}")
    token = _is_worker.set(True)
    with _ONE_AT_A_TIME:
        outcome = _recorded(partial(_run, job))
    _is_worker.reset(token)
    if error := outcome.error:
        error.add_note(f"In a worker:\n{''.join(traceback.format_exception(error))}")
    return outcome


def _recorded(job: Job[Any]) -> _Outcome:
    outcome = _Outcome()
    with warnings.catch_warnings(record=True, action="always") as raised:
        try:
            outcome.value = job()
        except Exception as error:
            outcome.error = error
    outcome.raised = [(str(one.message), one.category, one.filename, one.lineno) for one in raised]
    return outcome


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("dxecon")


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
