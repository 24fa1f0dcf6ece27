"""The app's one state: the text of a model file, with its files. Every control makes a new one."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, Self

from dxecon.app import yaml_edits
from dxecon.app.yaml_edits import at, entries
from dxecon.decision.model import Model
from dxecon.errors import InputError
from dxecon.files import File, split_sheet
from dxecon.graph.input_sheets.placing import INPUTS, with_inputs
from dxecon.loading import load_model
from dxecon.spec.given_files import Given
from dxecon.spec.places import Keys, Place
from dxecon.spec.yaml_reader import read_yaml

MODEL = "model.yaml"
OF_PEOPLE = ("people", "validate")  # the keys of evidence that name a table with a row a person


@dataclass(frozen=True)
class Attachment:
    """A file of the model. It has no contents if it was not kept when the app last stopped."""

    digest: str
    raw: bytes | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, raw: bytes) -> Self:
        return cls(hashlib.sha256(raw).hexdigest(), raw)


@dataclass(frozen=True)
class Move:
    """What one slider has written."""

    keys: Keys
    value: float
    track: tuple[float, float]  # as it was at first, so that it does not shift under the hand
    kind: str
    # Entries that the model needs before there is a value to write, such as a dependence.
    needs: tuple[tuple[Keys, Any], ...] = ()


@dataclass(frozen=True, eq=False)
class Draft:
    """A model as it stands, valid or not. Its `text` and `files` alone decide every result."""

    text: str
    files: Mapping[str, Attachment] = field(default_factory=dict)
    # The sliders' moves since any other edit, and the text that they were written into.
    moves: Mapping[str, Move] = field(default_factory=dict)
    unmoved: str = ""
    # The entries of tests that were unticked, so that ticking one again brings back its own.
    set_aside: Mapping[str, Any] = field(default_factory=dict)
    remark: str = ""  # anything else that the last edit did
    # Only on a step of history that changed this choice and not the model: what to go back to.
    keeps_people: bool | None = None

    @property
    def contents(self) -> dict[str, bytes]:
        return {name: own.raw for name, own in self.files.items() if own.raw is not None}

    @property
    def before_moves(self) -> "Draft":
        """It, or one that differs only by sliders' values and whose text has been read already."""
        return vars(self).get("_dragged", (None, self))[1]

    @property
    def title(self) -> str:
        return str(self.before_moves.written.get("title") or "A model with no title")

    def is_same(self, other: "Draft") -> bool:
        """Whether the two are sure to give the same results."""
        same_files = self.files == other.files and self.contents.keys() == other.contents.keys()
        return self.text == other.text and same_files

    def load(self) -> Model:
        return load_model(MODEL, files={**self.contents, MODEL: self.text.encode()})

    def table(self, name: object) -> File:
        """The file or sheet that the model means by this name."""
        file = self._root().table_source(name)
        assert isinstance(file, File)
        return file

    @cached_property
    def written(self) -> dict[str, Any]:
        """The text as plain data. It is empty if the text cannot be read."""
        try:
            return entries(read_yaml(self.text, MODEL)[0])
        except InputError:
            return {}

    @cached_property
    def sections(self) -> dict[str, Any]:
        """The same with the rows of any sheet of inputs in their places."""
        try:
            return with_inputs(self.written, self._root())
        except InputError:
            return self.written

    @cached_property
    def people_files(self) -> set[str]:
        """The names of those of `files` that it reads as a row a person."""
        evidence = entries(self.written, "evidence")
        named = (at(entry, (key,)) for entry in evidence.values() for key in OF_PEOPLE)
        return {name for raw in named if raw for name in self.files_called(str(raw))}

    @cached_property
    def named_files(self) -> set[str]:
        """The names of those of `files` that it mentions."""
        texts = (text for _, text in texts_in(self.written))
        return {name for text in texts for name in self.files_called(text)}

    def files_called(self, text: str) -> list[str]:
        wanted = PureWindowsPath(split_sheet(text)[0]).name.casefold()
        return [name for name in self.files if PureWindowsPath(name).name.casefold() == wanted]

    def with_text(self, text: str) -> "Draft":
        """Any edit but a slider's makes the sliders' values the model's own."""
        return replace(self, text=text, moves={}, unmoved="")

    def put(self, keys: Keys, value: object) -> "Draft":
        return self.with_text(yaml_edits.put(self._holding(keys).text, keys, value))

    def without(self, keys: Keys) -> "Draft":
        return self.with_text(yaml_edits.remove(self._holding(keys).text, keys))

    def with_value(self, keys: Keys, value: object) -> "Draft":
        """A new value keeps the old one's label and marks, but not its source."""
        if "value" not in (notes := entries(self.sections, *keys)):
            return self.put(keys, value)
        changed = self.with_value((*keys, "value"), value)
        return changed.without((*keys, "source")) if "source" in notes else changed

    def with_move(self, name: str, move: Move) -> "Draft":
        """With a slider's value written in. Its move becomes the last."""
        dragged, ready = vars(self).get("_dragged", (None, None))
        if dragged != name:  # so that a drag reads the text only once
            ready, made = (
                self.with_text(self.text),
                [n for m in self.moves.values() for n in m.needs],
            )
            for need in (need for need in move.needs if need not in made):
                ready = ready.put(*need)
            if "source" in entries(ready.sections, *move.keys):
                ready = ready.without((*move.keys, "source"))
        moves = {key: own for key, own in self.moves.items() if key != name} | {name: move}
        unmoved = self.unmoved if self.moves else self.text
        moved = replace(ready.with_value(move.keys, move.value), moves=moves, unmoved=unmoved)
        vars(moved)["_dragged"] = name, ready
        return moved

    def without_moves(self, names: Collection[str]) -> "Draft":
        """With the model's own values back in place of these sliders'."""
        draft = self.with_text(self.unmoved) if self.moves else self
        for name, move in self.moves.items():
            draft = draft if name in names else draft.with_move(name, move)
        return draft

    def _holding(self, keys: Keys) -> "Draft":
        """With the rows of its sheets of inputs written into the text, if these keys need one."""
        if INPUTS not in self.written or at(self.written, keys) == at(self.sections, keys):
            return self
        text = yaml_edits.remove(self.text, (INPUTS,))
        for name, section in self.sections.items():
            if section != self.written.get(name):
                text = yaml_edits.put(text, (name,), section)
        return self.with_text(text)

    def _root(self) -> Place:
        return Place(Given(MODEL, given=self.contents))


def texts_in(data: object, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """Each piece of text among the values, with the keys that lead to it."""
    if isinstance(data, str):
        yield keys, data
    elif isinstance(data, Mapping | list):
        for key, own in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from texts_in(own, (*keys, key))


def normalised(text: str) -> str:
    """As the reader of model files sees it, and as a browser's text box gives it back."""
    text = text.removeprefix("\ufeff").replace("\u00a0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")
