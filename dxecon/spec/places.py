"""Where each part of a model was written, so that an error can point at it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from dxecon.errors import InputError, listed, nearest
from dxecon.files import (
    MAX_MEGABYTES,
    File,
    PersonalFile,
    open_file,
    portable,
    read_bytes,
    split_sheet,
)
from dxecon.packing import NotSentError
from dxecon.tables import coda

Keys = tuple[str | int, ...]


class Typed(float):
    """A number that remembers how it was typed, so that a name can show 0.10 as 0.10."""

    text: str

    def __new__(cls, text: str) -> "Typed":
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text


@dataclass(eq=False)
class Origin:
    """The file that a model came from, if any, and every file that has been read for it."""

    name: str = ""
    folder: Path = Path()
    lines: Mapping[Keys, int] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict)
    cells: dict[Keys, str] = field(default_factory=dict)  # of the keys that a sheet of inputs gave
    sheets: set[str] = field(default_factory=set)  # those of `files` that hold such sheets
    sealed: bool = False  # `files` are all that there are, and the disk is never read
    fits: dict[str, Any] = field(default_factory=dict)  # a saved run's, by `Evidence.fit_key`
    is_format_1: bool = False  # it is a run first saved so, and keeps how that was computed

    def for_workers(self) -> tuple[Any, ...]:
        """With no file or fit. A model of a cohort stays here, as its cut-offs are people's."""
        if any(isinstance(file, PersonalFile) for file in self.files.values()):
            raise NotSentError
        places = {"lines": self.lines, "cells": self.cells, "is_format_1": self.is_format_1}
        return Origin, (self.name,), {"sealed": True, **places}

    def read(self, name: str) -> File:
        """The file of this name, which is read once and then kept."""
        if name not in self.files:
            if self.sealed:
                raise InputError(
                    f"{name} is not among the files that came with this model, and no other can "
                    f"be read. They are {listed(self.files)}."
                )
            path = self.folder / portable(name)
            self.files[name] = File(path, read_bytes(path, megabytes=MAX_MEGABYTES))
        return self.files[name]

    def behind(self, names: Iterable[str]) -> set[str]:
        """Which of `files` these names stand for: a sheet's workbook, or every CODA file."""
        found = {split_sheet(name)[0] for name in names} & self.files.keys()
        kept = replace(self, sealed=True)
        for name in [name for name in found if coda.is_coda(self.files[name])]:
            with suppress(InputError):  # files that were listed need not be named alike
                paths = {file.path for file in coda.gather(open_file(name, kept.read, kept.beside))}
                found |= {other for other, file in self.files.items() if file.path in paths}
        return found

    def beside(self, name: str) -> list[str]:
        """The files in the same folder as this one, by the names that `read` takes."""
        folder = portable(name).parent
        if self.sealed:
            return sorted(other for other in self.files if portable(other).parent == folder)
        found = (path for path in (self.folder / folder).glob("*") if path.is_file())
        return sorted((folder / path.name).as_posix() for path in found)


@dataclass(frozen=True)
class Place:
    """A key of a model, by the keys that lead to it. `place / key` is one level further in."""

    origin: Origin = field(default_factory=Origin)
    keys: Keys = ()

    def __truediv__(self, key: str | int) -> "Place":
        return type(self)(self.origin, (*self.keys, key))

    def within(self, keys: Keys) -> "Place":
        """The place that these keys lead to from here."""
        return type(self)(self.origin, (*self.keys, *keys))

    @property
    def cell(self) -> str:
        """The file and cell of this key or of one around it, if a sheet of inputs gave it."""
        around = (self.keys[:length] for length in range(len(self.keys), 0, -1))
        return next((self.origin.cells[keys] for keys in around if keys in self.origin.cells), "")

    @property
    def cell_or_line(self) -> str:
        """Where it was written, for a message that has named the model file. It may be unknown."""
        return self.cell or (f"line {self.line}" if self.line else "")

    @property
    def line(self) -> int | None:
        """The line of this key or, for a key that is missing, of the nearest one around it."""
        around = (self.keys[:length] for length in range(len(self.keys), -1, -1))
        return next((self.origin.lines[keys] for keys in around if keys in self.origin.lines), None)

    def __str__(self) -> str:
        path = ".".join(key for key in self.keys if isinstance(key, str))
        where = self.cell or self.origin.name + (f", line {self.line}" if self.line else "")
        return f"{where} ({path})" if where and path else where or path or "the model"

    def error(self, message: str) -> InputError:
        """An error to raise, whose message starts with this place."""
        return InputError(f"{self}: {message}")

    def limit(self, most: int, *sizes: tuple[int, str]) -> None:
        """Refuse sizes whose product is over `most`. Each comes with the plural of its unit."""
        if (whole := math.prod(size for size, _ in sizes)) > most:
            product = " times ".join(f"{size:,} {what}" for size, what in sizes)
            fit = max((most * size // whole for size, what in sizes if what == "draws"), default=0)
            remedy = f"Use fewer: this limit allows `--draws {fit}`." if fit else "Use fewer."
            raise self.error(f"{product} is over the limit of {most:,}. {remedy}")

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Put this place in front of any InputError raised inside."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None

    def mapping(self, raw: object, example: str) -> dict[str, Any]:
        """`raw` as a new dict with text for keys. An error shows the `example`."""
        if not isinstance(raw, Mapping):
            raise self.error(f"expected keys and values such as {example}, but found {shown(raw)}.")
        return {str(key): value for key, value in raw.items()}

    def only(self, raw: Collection[str], known: Collection[str], what: str = "key") -> None:
        """Refuse any key that is not `known`."""
        for key in raw:
            (self / key).choose(key, known, what)

    def every(self, raw: Collection[str], needed: Collection[str], what: str) -> None:
        """Exactly these keys: none unknown and none missing."""
        self.only(raw, needed, what)
        if missing := [key for key in needed if key not in raw]:
            raise self.error(f"nothing is given for the {what} {missing[0]!r}. Add it.")

    def choose(self, name: object, known: Collection[str], what: str) -> str:
        """`name`, if it is `known`. The error suggests the nearest, and lists the choices."""
        if not isinstance(name, str) or name not in known:
            choices = f"The choices are {listed(known, most=30)}." if known else "There are none."
            hint = nearest(str(name), known)
            raise self.error(f"unknown {what} {shown(name)}.{hint} {choices}")
        return name

    def table_source(self, raw: object) -> File | pd.DataFrame:
        """A DataFrame as it is, or the file of this name, relative to the model's own."""
        if isinstance(raw, pd.DataFrame):
            return raw
        if not isinstance(raw, str | PathLike):
            raise self.error(f"expected the name of a file, but found {shown(raw)}.")
        with self.blame():
            return open_file(str(raw), self.origin.read, self.origin.beside)


class Misshapen(InputError):
    """A mistake found within a part, before it is known where the part stands."""

    keys: Keys = ()


class _Within(Place):
    def error(self, message: str) -> InputError:
        error = Misshapen(message)
        error.keys = self.keys
        return error


# The place of whatever a validator is checking. `records.parse` gives its errors their full place.
HERE: Place = _Within()


def shown(raw: object) -> str:
    """What a user wrote, briefly, for a message."""
    text = "nothing" if raw is None else str(raw).lower() if isinstance(raw, bool) else repr(raw)
    return text if len(text) <= 80 else text[:77] + "..."
