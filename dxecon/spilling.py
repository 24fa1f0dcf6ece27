"""A list that waits on disk, for results that are read again but are too large to hold."""

import pickle
import tempfile
import threading
import weakref
from typing import Generic, TypeVar

T = TypeVar("T")


class Spilled(Generic[T]):
    """Its temporary file goes when it does. Only what this process wrote is unpickled."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: list[int] = []
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, item: T) -> None:
        with self._lock:
            self._places.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def __getitem__(self, at: int) -> T:
        with self._lock:
            self._file.seek(self._places[at])
            return pickle.load(self._file)
