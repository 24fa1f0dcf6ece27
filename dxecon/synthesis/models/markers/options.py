"""The options of the model `markers`."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field, PlainSerializer, WithJsonSchema

from dxecon.errors import InputError, listed, nearest
from dxecon.files import File
from dxecon.spec.places import HERE, shown
from dxecon.spec.records import Text, Texts, as_list, described
from dxecon.synthesis.inputs import Options
from dxecon.tables.cells import squeezed

FORMS = ("logistic", "discriminant", "distribution-free")
POSITIVE_SIDES = ("above", "below")


def _words(raw: object) -> list[Any]:
    """A column of true states may hold True and False."""
    return [str(word) if isinstance(word, bool) else word for word in as_list(raw)]


def _by_name(raw: object) -> object:
    """{A: x} is the same as A=x."""
    if isinstance(raw, list | tuple):
        return [text for item in raw for text in as_list(_by_name(item))]
    if not isinstance(raw, Mapping):
        return raw
    return [f"{name}={value}" for name, values in raw.items() for value in as_list(values)]


def _named_lists(raw: object) -> object:
    """NAME=x is the same as {NAME: x}."""
    if isinstance(raw, Mapping):
        return raw
    found: dict[str, str] = {}
    for text in as_list(raw):
        name, sign, value = (part.strip() for part in str(text).partition("="))
        if not (name and sign and value):
            raise ValueError(f"{text!r} needs a name, as in both=A+B or grade=low,middle,high.")
        if name in found:
            raise ValueError(f"{name} is given twice. Keep one.")
        found[name] = value
    return found


def _table(raw: object) -> object:
    if not isinstance(raw, str | PathLike | pd.DataFrame | File | None):
        raise ValueError(f"expected a file's name or a DataFrame, but found {shown(raw)}.")
    return raw


def _name_alone(source: Any) -> str | None:
    """Options are stored, and people's rows are not."""
    if isinstance(source, str | PathLike):
        source = File(Path(source), b"")
    if isinstance(source, pd.DataFrame):
        return "the DataFrame"
    return None if source is None else source.shown


_LIST_OR_MAPPING = WithJsonSchema({"type": ["string", "number", "array", "object"]})
Words = Annotated[
    list[Text],
    BeforeValidator(_words),
    WithJsonSchema({"type": ["string", "number", "boolean", "array"]}),
]
ByName = Annotated[Texts, BeforeValidator(_by_name), _LIST_OR_MAPPING]
NamedLists = Annotated[dict[Text, Texts], BeforeValidator(_named_lists)]
OtherPeople = Annotated[
    object,
    BeforeValidator(_table),
    PlainSerializer(_name_alone),
    WithJsonSchema({"type": "string"}),
]


class MarkerOptions(Options):
    model: Text = "markers"
    reference: Text | None = None
    diseased: Words = described("The values of the reference that mean disease.", [])
    healthy: Words = described("The values that mean none, if there are several.", [])
    test: ByName = Field(default=[])
    scores: NamedLists = described("Scores and their markers, as in {both: [A, B]}.", {})
    form: ByName = Field(default=[])
    cutoff: ByName = Field(default=[])
    positive: ByName = Field(default=[])
    order: NamedLists = described("A marker's words from the lowest, as in {A: [low, high]}.", {})
    missing: Texts = described("Codes that stand for a missing marker, such as -99.", [])
    id: Text | None = described("The column that identifies people, to find any twice.", None)
    validation: OtherPeople = described(
        "A file of other people, on whom every marker and score is judged.", None, alias="validate"
    )
    complete_only: bool = False
    keep_people: bool = described("Store each person's markers and true state.", False)

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        remedies = {
            "exclude": "It has people, not studies: keep some with `where`.",
            "priors": "Its one prior is small and fixed: leave this out.",
        }
        for key, remedy in remedies.items():
            if fields.get(key):
                raise (HERE / key).error(f"the markers model takes no `{key}`. {remedy}")
        return super().prepare(fields)

    @property
    def may_be_cached(self) -> bool:
        return not self.keep_people


def same_name(name: str, known: Collection[str]) -> str | None:
    """The one of `known` that this names, whatever its case and spaces."""
    if name in known:
        return name
    return next((own for own in known if squeezed(own) == squeezed(name)), None)


def named(key: str, text: str, names: Collection[str]) -> tuple[str | None, str]:
    """The name and value of NAME=VALUE, or None and the value where there is no name."""
    name, sign, value = (part.strip() for part in text.rpartition("="))
    if sign and (found := same_name(name, names)) is None:
        raise InputError(
            f"`{key}` names {name!r}, but it can be given only for {listed(names, 'or')}."
            f"{nearest(name, names)}"
        )
    return found if sign else None, value


def choice_for_each(
    key: str, given: Sequence[str], names: Sequence[str], allowed: Sequence[str]
) -> dict[str, str]:
    """One word for all, NAME=WORD for one, or one each in order. `allowed[0]` is the default."""
    pairs = [named(key, text, names) for text in given]
    bare = [word.strip() for name, words in pairs if name is None for word in words.split(",")]
    own = [(name, word) for name, word in pairs if name is not None]
    for word in (*bare, *(word for _, word in own)):
        if word not in allowed:
            raise InputError(
                f"`{key}` is {word!r}, but it must be {listed(allowed, 'or')}."
                f"{nearest(word, allowed)}"
            )
    if len(bare) not in (0, 1, len(names)) or len(set(own)) > len(dict(own)):
        raise InputError(
            f"`{key}` must give one word for all of {listed(names)}, or one for each, as in "
            f"{next(iter(names), 'NAME')}={allowed[1]}."
        )
    each = bare if len(bare) == len(names) else [bare[0] if bare else allowed[0]] * len(names)
    return dict(zip(names, each, strict=True)) | dict(own)
