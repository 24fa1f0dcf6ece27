"""What `test` and `scores` ask for: columns, formulas of them, scores and rules."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from dxecon.errors import InputError, listed, nearest
from dxecon.formulas.formula import CALL, Formula, no_function, no_names
from dxecon.formulas.syntax import syntax_tree
from dxecon.synthesis.models.markers.options import MarkerOptions, same_name

MOST_TESTS = 200
MOST_TERMS = 50
_NAMED = re.compile(r"([^=<>!]+)=(?!=)(.+)")
_ALIAS = re.compile(r"_heading_(\d+)_")
_JOINS = ("and", "or", "not")
_JOIN = re.compile(r"(?<![\w.])(and|or|not)(?![\w.])", re.IGNORECASE)


@dataclass(frozen=True)
class Rule:
    """Conditions on markers, joined by `and`, `or` and `not`."""

    formula: Formula  # 1 for a positive result, 0 for a negative, NaN if a marker is missing
    cutoffs: tuple[tuple[str, float], ...]  # each marker and number that it compares

    @property
    def markers(self) -> tuple[str, ...]:
        return self.formula.in_order


@dataclass
class Definitions:
    columns: list[str] = field(default_factory=list)
    formulas: dict[str, Formula] = field(default_factory=dict)  # each of those before it
    scores: dict[str, tuple[str, ...]] = field(default_factory=dict)  # with their terms
    rules: dict[str, Rule] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)  # the markers and scores that are reported
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column

    @property
    def markers(self) -> list[str]:
        """All but the scores."""
        return [*self.columns, *self.formulas]

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(term for terms in self.scores.values() for term in terms))

    def behind(self, names: Iterable[str]) -> list[str]:
        """These markers, and all that they are made of, each after its parts."""
        found: list[str] = []
        for name in names:
            parts = self.formulas[name].in_order if name in self.formulas else ()
            found += [*self.behind(parts), name]
        return list(dict.fromkeys(found))


def define(options: MarkerOptions, headings: Sequence[str], source: str) -> Definitions:
    if not (options.test or options.scores):
        others = [name for name in headings if name not in (options.reference, options.id)]
        raise InputError(
            f"{source}: name each marker, with `test` or --test. No other column is read. The "
            f"columns are {listed(others)}."
        )
    if len(options.test) + len(options.scores) > MOST_TESTS:
        raise InputError(f"There are over {MOST_TESTS} markers and scores. Ask for fewer at once.")
    return _Reader(options, headings, source).read()


class _Reader:
    def __init__(self, options: MarkerOptions, headings: Sequence[str], source: str) -> None:
        self.options, self.headings, self.source = options, headings, source
        self.found = Definitions()
        self.order = {name: _levels(name, words) for name, words in options.order.items()}
        self.asked = [self._split(text.strip()) for text in options.test]
        given = [name for name, text in self.asked if name != text]
        levels = [word for words in self.order.values() for word in words]
        # These may hold spaces and signs, so they are parsed in disguise, the longest first.
        phrases = {*headings, *options.scores, *given, *levels}
        self.phrases = sorted(filter(_needs_disguise, phrases), key=len, reverse=True)

    def read(self) -> Definitions:
        found, names = self.found, [*(name for name, _ in self.asked), *self.options.scores]
        for name in (name for at, name in enumerate(names) if name in names[:at]):
            raise InputError(
                f"{name!r} is asked for twice. Give each marker and score its own name."
            )
        trees = {name: self._tree(text) for name, text in self.asked}
        for name, text in self.asked:
            if not _is_rule(trees[name]):
                found.tests.append(self._marker(trees[name], name, is_named=name != text))
        for name, texts in self.options.scores.items():
            found.scores[name] = self._terms(name, texts)
        for name in found.scores.keys() & found.markers:
            raise InputError(f"The score {name!r} has the name of a marker. Give it another.")
        found.tests = list(dict.fromkeys([*found.tests, *found.scores]))
        for name, tree in trees.items():
            if _is_rule(tree):
                cutoffs: list[tuple[str, float]] = []
                formula = Formula(name, self._condition(tree, name, cutoffs))
                found.rules[name] = Rule(formula, tuple(cutoffs))
        for name, words in self.order.items():
            if (column := same_name(name, found.columns)) is None:
                raise InputError(
                    f"`order` names {name!r}, which is not among the markers' columns, "
                    f"{listed(found.columns)}.{nearest(name, found.columns)}"
                )
            found.levels[column] = words
        return found

    def _split(self, text: str) -> tuple[str, str]:
        """A test's name, and what it is."""
        match = None if same_name(text, self.headings) else _NAMED.fullmatch(text)
        return (match[1].strip(), match[2].strip()) if match else (text, text)

    def _disguised(self, text: str) -> str:
        text = " ".join(text.replace("`", "").split())
        for at, phrase in enumerate(self.phrases):
            pattern = rf"(?<![\w.]){re.escape(phrase)}(?:(?<!\w)|(?![\w.]))"
            text = re.sub(pattern, f" _heading_{at}_ ", text, flags=re.IGNORECASE)
        return text.strip()

    def _plain(self, text: str) -> str:
        spaced = re.sub(rf" ?({_ALIAS.pattern}) ?", r"\1", text)
        return _ALIAS.sub(lambda alias: self.phrases[int(alias[1])], spaced).strip()

    def _tree(self, text: str) -> ast.expr:
        if same_name(text, self.headings):
            return ast.Name(text)
        disguised = _JOIN.sub(lambda word: word[0].lower(), self._disguised(text))
        disguised = disguised.replace("\u2265", ">=").replace("\u2264", "<=")
        try:
            tree = syntax_tree(disguised, keep=_JOINS)
        except InputError:
            raise self._no_column(text, "and that cannot be read as a formula of columns") from None
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.Name)):
            node.id = self._plain(node.id)
        return tree

    def _no_column(self, name: str, more: str = "") -> InputError:
        return InputError(
            f"{self.source}: there is no column {name!r}{more and ', ' + more}."
            f"{nearest(name, self.headings)} The columns are {listed(self.headings, most=30)}."
        )

    def _name(self, name: str) -> str:
        """A marker that is defined already, or else a column."""
        if (known := same_name(name, self.found.markers)) is not None:
            return known
        if same_name(name, self.headings) is None:
            if name in self.options.scores:
                raise InputError(
                    f"{name!r} is a score, so it is reported already, and cannot be part of a "
                    "formula or another score. Name its markers instead."
                )
            raise self._no_column(name)
        for key in ("reference", "id"):
            if same_name(name, [getattr(self.options, key) or ""]):
                raise InputError(f"{name!r} is the `{key}`, so it cannot be a marker too.")
        self.found.columns.append(name)
        return name

    def _marker(self, tree: ast.expr, name: str, *, is_named: bool = False) -> str:
        if isinstance(tree, ast.Name) and not is_named:
            return self._name(tree.id)
        formula = Formula(name, tree)
        for call in (own for own in formula.in_order if own.endswith(CALL)):
            raise InputError(f"{name!r}: {no_function(call.removesuffix(CALL), ())}")
        if not formula.names:
            raise self._no_column(name)
        formula = formula.renamed({own: self._name(own) for own in formula.in_order})
        if is_named and name in self.found.markers:
            raise InputError(f"The formula {name!r} has the name of a marker. Give it another.")
        self.found.formulas.setdefault(name, formula)
        return name

    def _terms(self, name: str, texts: Sequence[str]) -> tuple[str, ...]:
        parts = [self._plain(part) for text in texts for part in _summands(self._disguised(text))]
        if not (0 < len(parts) <= MOST_TERMS and all(parts)):
            raise InputError(
                f"The score {name!r} needs 1 to {MOST_TERMS} markers, as in {name}=A+B."
            )
        terms = tuple(self._marker(self._tree(part), part) for part in parts)
        for term in (term for at, term in enumerate(terms) if term in terms[:at]):
            raise InputError(f"The score {name!r} has {term} twice. Keep one.")
        if "intercept" in terms:
            raise InputError("A score's marker cannot be called intercept. Rename the column.")
        return terms

    def _condition(self, tree: ast.expr, rule: str, cutoffs: list[tuple[str, float]]) -> ast.expr:
        """The same condition in the arithmetic of formulas, with a name for each marker."""
        match tree:
            case ast.BoolOp():
                parts = [self._condition(part, rule, cutoffs) for part in tree.values]
                join = "min" if isinstance(tree.op, ast.And) else "max"
                return ast.Call(ast.Name(join), parts, [])
            case ast.UnaryOp(op=ast.Not()):
                inner = self._condition(tree.operand, rule, cutoffs)
                return ast.BinOp(ast.Constant(1), ast.Sub(), inner)
            case ast.Compare():
                sides = [tree.left, *tree.comparators]
                read = [self._side(side, sides) for side in sides]
                for pair in pairwise(read):
                    names = [side for side in pair if isinstance(side, str)]
                    numbers = [side for side in pair if not isinstance(side, str)]
                    cutoffs += zip(names, numbers, strict=False)
                if any(isinstance(side, str) for side in read):
                    nodes = [ast.Name(s) if isinstance(s, str) else ast.Constant(s) for s in read]
                    return ast.Compare(nodes[0], tree.ops, [*nodes[1:]])
        raise InputError(
            f"{rule!r}: each part of a rule compares a marker with a cut-off, as in "
            '"A > 0.2 or B > 11".'
        )

    def _side(self, tree: ast.expr, sides: Sequence[ast.expr]) -> str | float:
        """A marker's name, or a number."""
        if isinstance(tree, ast.Name):
            if (score := same_name(tree.id, self.found.scores)) is not None:
                return score
            if (level := _level_of(tree.id, sides, self.order)) is not None:
                return level
        formula = Formula(text := ast.unparse(tree).replace("**", "^"), tree)
        return self._marker(tree, text) if formula.names else formula.evaluate(no_names).item()


def _needs_disguise(phrase: str) -> bool:
    is_word = re.fullmatch(r"[^\W\d][\w.]*", phrase) and not _JOIN.fullmatch(phrase)
    return not is_word and any(map(str.isalpha, phrase))


def _is_rule(tree: ast.expr) -> bool:
    negated = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    return negated or isinstance(tree, ast.BoolOp | ast.Compare)


def _summands(text: str) -> list[str]:
    """The parts between the plus signs and commas that are outside brackets."""
    parts, depth = [""], 0
    for sign in text:
        depth += (sign == "(") - (sign == ")")
        if sign in "+," and not depth:
            parts.append("")
        else:
            parts[-1] += sign
    return parts


def _levels(name: str, words: Sequence[str]) -> tuple[str, ...]:
    levels = tuple(word.strip() for word in (words[0].split(",") if len(words) == 1 else words))
    if len({word.casefold() for word in levels if word}) < max(2, len(levels)):
        raise InputError(
            f"The `order` of {name} needs each of its words once, from the lowest to the highest, "
            f"as in {name}=low,middle,high."
        )
    return levels


def _level_of(
    word: str, sides: Sequence[ast.expr], order: Mapping[str, tuple[str, ...]]
) -> float | None:
    """The value of a word, if it is one of those of a marker that it is compared with."""
    for side in sides:
        column = same_name(side.id, order) if isinstance(side, ast.Name) else None
        if column is not None and (level := same_name(word, order[column])) is not None:
            return order[column].index(level) + 1.0
    return None
