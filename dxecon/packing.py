"""What of a model is sent to a worker: its graph and draws, and no file, fit or person.

A class that holds any of those has a method `for_workers`, which gives what `__reduce__` would, or
raises `NotSentError`.
"""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Generic, NoReturn, TypeVar

T = TypeVar("T")


class NotSentError(Exception):
    """The work needs what stays on this computer, so it is done here."""


def not_sent(*args: object) -> NoReturn:
    """What a worker has in place of a function that would fit, calibrate or read a file."""
    raise NotSentError


@dataclass(frozen=True, eq=False)
class Packed(Generic[T]):
    """A function that holds a model. For all its jobs, it is packed once and unpacked once."""

    function: Callable[..., T]

    def __call__(self, *args: object) -> T:
        return self.function(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_call, self.contents)

    @cached_property
    def contents(self) -> bytes | None:
        """None if it cannot be sent."""
        from cloudpickle import Pickler

        class Packer(Pickler):  # type: ignore[misc]
            def reducer_override(self, thing: Any) -> Any:
                if hasattr(type(thing), "for_workers"):
                    return thing.for_workers()
                return super().reducer_override(thing)

        try:
            Packer(file := io.BytesIO()).dump(self.function)
        except (NotSentError, pickle.PicklingError, RecursionError, TypeError):
            return None
        return file.getvalue()


def can_be_sent(job: object) -> bool:
    """Whether it is anything but a call of a `Packed` function that has to stay here."""
    function = job.func if isinstance(job, partial) else job
    return not isinstance(function, Packed) or function.contents is not None


def _call(contents: bytes, *args: object) -> Any:
    return _unpacked(contents)(*args)


@lru_cache(maxsize=1)
def _unpacked(contents: bytes) -> Any:
    return pickle.loads(contents)
