"""Edits of a YAML text, against the same edits of the data that it holds."""

import random
from copy import deepcopy

import pytest

from dxecon.app import yaml_edits
from dxecon.spec.yaml_reader import read_yaml

AWKWARD = """# first
title: |
  Two
  lines
blank:
flow: {a: 1, b: , c: [1, {d: 2}],
  e: "x, y"}   # beside
"quoted: key":
  - one: 1
    two: 2
  - plain
deep:
  inner:
    last: é 😀   # its own

  # between
  after: {}
end: 1"""
TEXTS = [
    "no",
    "1",
    "a: b",
    "x, y",
    "#",
    " a",
    "{f}",
    "é 😀",
    'say "hi"',
    "-q",
    "a\u2028b",
    "",
    "null",
]


def paths(data, keys=()):
    if isinstance(data, dict | list):
        for key, own in data.items() if isinstance(data, dict) else enumerate(data):
            yield (*keys, key)
            yield from paths(own, (*keys, key))


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_change_the_data_as_asked(seed):
    generator, text = random.Random(seed), AWKWARD
    data = read_yaml(text, "")[0]
    for step in range(40):
        *path, last = keys = generator.choice(list(paths(data)))
        parent, word = yaml_edits.at(data, tuple(path)), generator.choice(TEXTS)
        value = generator.choice(
            [word, 0.25, 1e-7, [word, 2], {word or "k": {"long": "word " * 20}}]
        )
        action = generator.choice(["put", "add", "remove", "rename"])
        if action == "put" or isinstance(parent, list):
            text, parent[last] = yaml_edits.put(text, keys, value), deepcopy(value)
        elif action == "add":
            text = yaml_edits.put(text, (*path, f"{word}{step}", "within"), value)
            parent[f"{word}{step}"] = {"within": deepcopy(value)}
        elif action == "rename":
            text = yaml_edits.rename(text, keys, f"{word}{step}")
            parent[f"{word}{step}"] = parent.pop(last)
        elif len(data) > 2:
            text = yaml_edits.remove(text, keys)
            del parent[last]
            if len(keys) == 2 and not parent:
                del data[keys[0]]
        assert read_yaml(text, "")[0] == data, (action, keys, text)


def test_only_the_key_that_is_changed_is_written_anew():
    text = yaml_edits.put(AWKWARD, ("deep", "inner", "last"), 5)
    assert text == AWKWARD.replace("é 😀", "5")
    text = yaml_edits.put(AWKWARD, ("flow", "a"), "beta(1, 2)")
    assert text == AWKWARD.replace("a: 1,", 'a: "beta(1, 2)",')
    assert yaml_edits.remove(AWKWARD, ("blank",)) == AWKWARD.replace("blank:\n", "")
