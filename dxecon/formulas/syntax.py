"""From the text of a formula, a rule or a distribution to its syntax tree."""

import ast
import keyword
import re
import warnings
from collections.abc import Collection
from contextlib import suppress

from dxecon.errors import InputError

MAX_LENGTH = 5_000
MAX_DEPTH = 200
LOGIC = ("and", "or", "not")

# Python's own words, such as `lambda`, are good names in a model, so they are parsed in disguise.
_DISGUISE = "__k_"
_WORD = re.compile(r"(?<![\w.])[^\W\d][\w.]*")


def syntax_tree(text: str, *, keep: Collection[str] = ()) -> ast.expr:
    """Parse one expression. Names, dots and all, become `ast.Name`; `keep` stay keywords.

    By default `LOGIC` do, wherever that can be read: a table's odds ratio may be headed `or`.
    """
    if not keep and any(word in LOGIC for word in _WORD.findall(text[:MAX_LENGTH])):
        with suppress(InputError):
            return syntax_tree(text, keep=LOGIC)
    if len(text) > MAX_LENGTH:
        raise InputError(f"this is over the limit of {MAX_LENGTH:,} characters. Split it up.")
    words: dict[str, str] = {}

    def disguise(match: re.Match[str]) -> str:
        word = match.group()
        if word in keep or (word.isascii() and "." not in word and not keyword.iskeyword(word)):
            return word
        words[alias := f"{_DISGUISE}{len(words)}"] = word
        return alias

    source = _WORD.sub(disguise, " ".join(text.split()).replace("^", "**").replace("\u2212", "-"))
    try:
        with warnings.catch_warnings(action="ignore"):
            # `#` would start a comment, and the rest of the formula would be lost.
            tree = ast.parse(source.replace("#", "?"), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{text!r} cannot be read. {syntax_hint(text)}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        for node in level:
            if isinstance(node, ast.Name):
                node.id = words.get(node.id, node.id)
            elif isinstance(node, ast.keyword) and node.arg:
                node.arg = words.get(node.arg, node.arg)
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return tree
    raise InputError(f"this is over the limit of {MAX_DEPTH} nested operations. Split it up.")


def syntax_hint(text: str) -> str:
    if text.count("(") != text.count(")"):
        return "Its brackets do not match."
    if "%" in text:
        return "Write a percentage as a proportion: 0.07 for 7%."
    if re.search("[£€$]", text):
        return "Leave out the currency sign."
    if re.search(r"\d[, ]\d", text):
        return "Write a number with a decimal point and no separator of thousands."
    if text.lstrip().startswith("="):
        return "Leave out the leading =."
    if re.search(r"[&|]|!(?!=)|\b(AND|OR|NOT)\b|(^|[(,*]\s*)(and|or)\s*\(", text):
        return "Join conditions by and, or and not, in lower case, as in `age >= 50 and age < 75`."
    return "Use numbers, names, + - * / ^, brackets and comparisons (== for equal)."
