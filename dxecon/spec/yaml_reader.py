"""YAML as plain data, with each key's line. Tags and aliases are refused: it runs nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from dxecon.errors import InputError
from dxecon.spec.places import Keys, Typed
from dxecon.spec.yaml_commas import comma_mistake

MAX_DEPTH = 60
MAX_ITEMS = 30_000
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_UNSTORABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


def read_scalar(text: str) -> object:
    """Unquoted text as YAML 1.2 reads it, in which `no` and dates stay text."""
    return Typed(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)


def read_yaml(text: str, source: str) -> tuple[object, dict[Keys, int]]:
    """The text as plain data, and the line of each key. Errors call the text `source`."""
    # Text pasted from Word or a web page brings spaces that look like any other.
    text = text.replace("\u00a0", " ").replace("\r\n", "\n").replace("\r", "\n")
    reader = _Reader(YAML(typ="safe", pure=True).parse(text), text.split("\n"), source)
    try:
        return reader.document(), reader.lines
    except MarkedYAMLError as error:
        raise reader.syntax_error(error) from None
    except InputError:
        raise
    except (YAMLError, AssertionError, OverflowError, ValueError) as error:  # ruamel raises each
        raise InputError(f"{source}: this is not YAML: {' '.join(str(error).split())}") from None


@dataclass
class _Reader:
    stream: Iterator[events.Event]
    text: list[str]
    source: str
    lines: dict[Keys, int] = field(default_factory=dict)

    def document(self) -> object:
        found = None
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                if found is not None:
                    raise self.error(event, "a second document starts here. Remove the `---`.")
                found = self.node(event, (), in_flow=False)
        if found is None:
            raise InputError(f"{self.source}: the file is empty. `dxecon new` writes a model.")
        return found

    def node(self, event: events.Event, keys: Keys, *, in_flow: bool) -> object:
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise self.error(
                event,
                "tags (!), anchors (&) and aliases (*) are not allowed. To use something twice, "
                "name it under `parameters` or `pathways`; put text in quotation marks.",
            )
        if len(keys) > MAX_DEPTH:
            raise self.error(event, f"this is nested over {MAX_DEPTH} deep, which is the limit.")
        if len(self.lines) > MAX_ITEMS:
            raise self.error(
                event,
                f"there are over {MAX_ITEMS:,} keys and items by here, which is the limit. Put "
                "long lists in a table, under `lookups` or `draws`.",
            )
        if isinstance(event, events.ScalarEvent):
            if event.style:
                return self.quoted(event)
            if in_flow:
                self.check_commas(event, keys)
            return read_scalar(event.value)
        flow = bool(getattr(event, "flow_style", False))
        if isinstance(event, events.SequenceStartEvent):
            items: list[object] = []
            while not isinstance(item := next(self.stream), events.SequenceEndEvent):
                self.lines[*keys, len(items)] = item.start_mark.line + 1
                items.append(self.node(item, (*keys, len(items)), in_flow=flow))
            return items
        return self.mapping(keys, flow)

    def mapping(self, keys: Keys, flow: bool) -> dict[str, object]:
        found: dict[str, object] = {}
        while not isinstance(key := next(self.stream), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise self.error(key, "a name that starts with { [ or * needs quotation marks.")
            self.node(key, keys, in_flow=False)
            key.value = self.quoted(key)
            if key.value in found:
                first = self.lines[*keys, key.value]
                raise self.error(key, f"{key.value!r} is also given on line {first}. Keep one.")
            self.lines[*keys, key.value] = key.start_mark.line + 1
            after = self.text[key.end_mark.line][key.end_mark.column :]
            if flow and not after.lstrip().startswith(":"):
                raise self.error(
                    key,
                    f"{key.value!r} has no value. Inside {{}} write `key: value`, with a space "
                    "after the colon, and put text that holds a comma in quotation marks.",
                )
            found[key.value] = self.node(next(self.stream), (*keys, key.value), in_flow=flow)
        return found

    def quoted(self, event: events.ScalarEvent) -> str:
        """Escapes can make characters that no file can store. JSON writes some in two halves."""
        text = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if found := _UNSTORABLE.search(text):
            raise self.error(
                event,
                f"a backslash here makes {found[0]!r}, which is not text. Use single quotation "
                "marks or, in a file's name, /.",
            )
        return text

    def check_commas(self, event: events.ScalarEvent, keys: Keys) -> None:
        start, end = event.start_mark, event.end_mark
        if start.line == end.line and event.value:
            mistake = comma_mistake(self.text[start.line], start.column, end.column, keys)
            if mistake:
                raise InputError(f"{self.source}, line {start.line + 1}: {mistake}")

    def error(self, event: events.Event, message: str) -> InputError:
        return self._quoting(event.start_mark.line, message)

    def syntax_error(self, error: MarkedYAMLError) -> InputError:
        mark, opened = error.problem_mark or error.context_mark, error.context_mark
        line = min(mark.line, len(self.text) - 1)
        if "\t" in self.text[line]:
            return self._quoting(line, "YAML does not allow tabs here. Use spaces.")
        if opened and re.search("flow|quoted|simple key", error.context or ""):
            remedy = "Check that each bracket and quotation mark is closed, and each key has `: `."
            return self._quoting(opened.line, f"this is not valid YAML ({error.problem}). {remedy}")
        remedy = "Check the indentation, and put text that holds `: ` in quotation marks."
        return self._quoting(line, f"this is not valid YAML ({error.problem}). {remedy}")

    def _quoting(self, line: int, message: str) -> InputError:
        quoted = self.text[min(line, len(self.text) - 1)].strip()[:200]
        return InputError(f"{self.source}, line {line + 1}: {message}\n    {quoted}")
