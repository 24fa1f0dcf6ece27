"""Changes to single keys of a YAML text, which leave its comments and the rest as they were."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from dxecon.spec.places import Keys, Typed
from dxecon.spec.yaml_reader import read_scalar

WIDTH = 72  # of a mapping that is written on one line
_PLAIN = re.compile(r"-?\w([\w .()=*/+^,'?-]*[\w).?])?")


def at(data: Any, keys: Keys) -> Any:
    """What these keys lead to, or None."""
    for key in keys:
        if isinstance(data, list) and isinstance(key, int) and key < len(data):
            data = data[key]
        else:
            data = data.get(key) if isinstance(data, Mapping) else None
    return data


def entries(data: Any, *keys: str | int) -> dict[str, Any]:
    """The mapping at these keys. It is empty if something else stands there."""
    found = at(data, keys)
    return dict(found) if isinstance(found, Mapping) else {}


def put(text: str, keys: Keys, value: object) -> str:
    """The text with this value at these keys, which are added if they are missing."""
    node, key_node, in_flow = _root(text), None, False
    for depth, key in enumerate(keys):
        if (child := _child(node, key)) is None:
            for inner in reversed(keys[depth + 1 :]):
                value = {inner: value}
            if isinstance(node, MappingNode) and node.value:
                return _appended(text, node, str(key), value, is_root=depth == 0)
            value = {key: value}
            break
        in_flow, (key_node, node) = _is_flow(node), child
    start, end = node.start_mark.index, _end(text, node)
    if key_node is None:
        return text[:start] + flow(value) + text[end:]
    if in_flow:
        return f"{text[: key_node.end_mark.index]}: {flow(value)}{text[end:]}"
    after_key = text.index(":", key_node.end_mark.index) + 1
    end = after_key if _is_empty(node) else end
    return text[:after_key] + _block(value, key_node.start_mark.column) + text[end:]


def remove(text: str, keys: Keys) -> str:
    """The text without this key. A section that is then empty goes too."""
    parent = _node(text, keys[:-1])
    if not isinstance(parent, MappingNode) or (child := _child(parent, keys[-1])) is None:
        return text
    if len(parent.value) == 1:
        return remove(text, keys[:1]) if len(keys) == 2 else put(text, keys[:-1], {})
    key, value = child
    assert key
    start, end, position = key.start_mark.index, _end(text, value), parent.value.index(child)
    if _is_empty(value):
        end = text.index(":", key.end_mark.index) + 1
    line = text.rfind("\n", 0, start) + 1
    if not (_is_flow(parent) or text[line:start].strip()):
        return text[:line] + text[_line_end(text, end) + 1 :]
    if position + 1 < len(parent.value):
        return text[:start] + text[parent.value[position + 1][0].start_mark.index :]
    return text[: _end(text, parent.value[position - 1][1])] + text[end:]


def rename(text: str, keys: Keys, name: str) -> str:
    """The text with another name for the last of these keys."""
    parent = _node(text, keys[:-1])
    key, _ = (parent and _child(parent, keys[-1])) or (None, None)
    if parent is None or key is None:
        return text
    written = _scalar(name, in_flow=_is_flow(parent))
    return text[: key.start_mark.index] + written + text[key.end_mark.index :]


@lru_cache(maxsize=8)
def _root(text: str) -> Node:
    return YAML(typ="safe", pure=True).compose(text)


def _node(text: str, keys: Keys) -> Node | None:
    node = _root(text)
    for key in keys:
        if (child := _child(node, key)) is None:
            return None
        node = child[1]
    return node


def _child(node: Node, key: str | int) -> tuple[Node | None, Node] | None:
    if isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
        return None, node.value[key]
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((pair for pair in pairs if pair[0].value == key), None)


def _is_flow(node: Node) -> bool:
    return bool(getattr(node, "flow_style", False))


def _is_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.start_mark.index == node.end_mark.index


def _end(text: str, node: Node) -> int:
    """Where its own text ends. The parser takes in the comments and blank lines after a block."""
    if isinstance(node, ScalarNode) or _is_flow(node):
        return len(text[: node.end_mark.index].rstrip())
    key, last = node.value[-1] if isinstance(node, MappingNode) else (None, node.value[-1])
    return text.index(":", key.end_mark.index) + 1 if key and _is_empty(last) else _end(text, last)


def _line_end(text: str, position: int) -> int:
    return found if (found := text.find("\n", position)) >= 0 else len(text)


def _appended(text: str, mapping: Node, key: str, value: object, *, is_root: bool) -> str:
    if _is_flow(mapping):
        end = _end(text, mapping.value[-1][1])
        return f"{text[:end]}, {_scalar(key, in_flow=True)}: {flow(value)}{text[end:]}"
    end, indent = _line_end(text, _end(text, mapping)), mapping.value[0][0].start_mark.column
    gap = "\n\n" if is_root else "\n"
    return text[:end] + gap + _entry(key, value, indent) + text[end:]


def _entry(key: str, value: object, indent: int) -> str:
    return f"{' ' * indent}{_scalar(key, in_flow=False)}:{_block(value, indent)}"


def _block(value: object, indent: int) -> str:
    """What follows the colon of a key at this indent."""
    if not isinstance(value, Mapping | list | tuple):
        return " " + _scalar(value, in_flow=False)
    line = flow(value)
    if isinstance(value, Mapping) and value and (indent == 0 or len(line) > WIDTH):
        return "".join("\n" + _entry(key, own, indent + 2) for key, own in value.items())
    return " " + line


def flow(value: object) -> str:
    """A value on one line."""
    if isinstance(value, Mapping):
        pairs = (f"{_scalar(key, in_flow=True)}: {flow(own)}" for key, own in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    return _scalar(value, in_flow=True)


def _scalar(value: object, *, in_flow: bool) -> str:
    if isinstance(value, Typed):
        return value.text
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, str) and _PLAIN.fullmatch(value) and read_scalar(value) == value:
        # Other readers of YAML take these words for true and false.
        is_word = value.lower() in ("yes", "no", "on", "off")
        if not (is_word or (in_flow and re.search("[,?]", value))):
            return value
    quoted = json.dumps(value, ensure_ascii=False)  # JSON is YAML too
    return re.sub("[\x7f-\xa0\u2028\u2029\ufeff]", lambda m: f"\\u{ord(m[0]):04x}", quoted)
