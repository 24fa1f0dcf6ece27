"""Which prior each parameter of a model has, from its defaults and the names that a user wrote.

A parameter is named `[TEST.]KIND[_PART]`, as in `Xpert.sd_sensitivity`. A user's name may leave out
the test, the part or both, and the most exact name wins. `[TEST.]sensitivity` stands for
`[TEST.]mean_sensitivity`, with a prior on the chance itself in place of one on the link's scale.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from dxecon.errors import InputError, listed, nearest
from dxecon.synthesis.engines.priors.defaults import UNIFORM_CHANCE
from dxecon.synthesis.engines.priors.reading import CHANCE, RANGES, as_prior, check_support


class Chosen(NamedTuple):
    """One parameter's prior. It is hashable, so it can be one of a compiled model's settings."""

    text: str
    of_chance: bool = False  # a mean's prior is on the chance, not on the link's scale


class Priors(dict[str, Chosen]):
    """Each parameter's prior, and which of them the user gave."""

    def __init__(self, chosen: Mapping[str, Chosen], given: Collection[str]) -> None:
        super().__init__(chosen)
        self.given = frozenset(given)

    def table(self, *, brief: bool = False) -> pd.DataFrame:
        """As `Fit.priors` has them, each under a name that a user could write.

        With `brief`, the prior that most tests have is one row, with no test.
        """
        rows: list[tuple[Any, ...]] = [
            (_as_chance(name) if chosen.of_chance else name, chosen.text, name not in self.given)
            for name, chosen in self.items()
        ]
        if brief:
            general = [(name.rpartition(".")[2], *rest) for name, *rest in rows]
            shared: dict[str, tuple[object, ...]] = {}
            for row, count in Counter(general).most_common():
                if count > 1 and row[0] not in self and f"mean_{row[0]}" not in self:
                    shared.setdefault(row[0], row)
            merged = zip(general, rows, strict=True)
            rows = list(dict.fromkeys(g if shared.get(g[0]) == g else own for g, own in merged))
        return pd.DataFrame(rows, columns=["parameter", "prior", "default"])


def no_priors() -> pd.DataFrame:
    """The empty table of a fit that has no priors."""
    return _empty_table().copy()


@cache
def _empty_table() -> pd.DataFrame:
    return Priors({}, ()).table().astype({"parameter": str, "prior": str, "default": bool})


def choose_priors(
    given: Mapping[str, str], defaults: Mapping[str, str | None], *, logits_only: bool = False
) -> Priors:
    """The prior of each of a model's parameters, or an InputError for a name or prior at fault.

    Parameters
    ----------
    given
        What the user wrote, by name.
    defaults
        Each parameter's default. One test's parameter whose default is None has a prior only if
        the user names it with that test. It then places all the tests, so the default for their
        mean goes.
    logits_only
        Whether the model takes a mean's prior only on the logit scale, and never on its chance.
    """
    spellings = {
        name: [one for one in _spellings(name, logits_only) if default is not None or "." in one]
        for name, default in defaults.items()
    }
    known = {one.casefold(): one for names in spellings.values() for one in names}
    written: dict[str, str] = {}
    for name, text in given.items():
        key = known.get(".".join(part.strip() for part in name.rsplit(".", 1)).casefold())
        if key is None:
            raise _unknown(name, list(known.values()))
        if key in written:
            raise InputError(f"The prior for {key} is given twice. Keep one.")
        written[key] = _checked(key, str(text).strip(), defaults.get(key), logits_only)
    chosen: dict[str, Chosen] = {}
    replaced = set()
    for name, default in defaults.items():
        chance = _as_chance(name)
        for pair in ({name, chance}, {name.rpartition(".")[2], chance.rpartition(".")[2]}):
            if len(pair & written.keys()) > 1:
                raise InputError(
                    f"The priors for {listed(sorted(pair))} are of one parameter, on two scales. "
                    "Keep one."
                )
        key = next((one for one in spellings[name] if one in written), None)
        if key is not None:
            chosen[name] = Chosen(written[key], _kind(key) != _kind(name))
            replaced.add(name)
        elif default is not None:
            chosen[name] = Chosen(default, default == UNIFORM_CHANCE and _kind(name) == "mean")
    placed = {name.rpartition(".")[2] for name in replaced if defaults[name] is None}
    for name in placed - replaced:
        chosen.pop(name, None)
    return Priors(chosen, replaced)


def _kind(name: str) -> str:
    return name.rpartition(".")[2].partition("_")[0]


def _as_chance(name: str) -> str:
    test, dot, own = name.rpartition(".")
    kind, _, part = own.partition("_")
    return test + dot + part if kind == "mean" and RANGES.get(part) == CHANCE else name


def _spellings(name: str, logits_only: bool) -> list[str]:
    """The names that reach a parameter, the most exact first."""
    test, dot, own = name.rpartition(".")
    forms = (
        own,
        own if logits_only else _as_chance(own),
        own.rpartition("_")[0] or own,
        _kind(own),
    )
    return list(dict.fromkeys(start + form for start in (test + dot, "") for form in forms))


def _unknown(name: str, known: list[str]) -> InputError:
    general = [one for one in known if "." not in one]
    tests = dict.fromkeys(one.rpartition(".")[0] for one in known if "." in one)
    own = dict.fromkeys(one.rpartition(".")[2] for one in known if "." in one)
    words = f"The priors are {listed(general, most=30)}."
    if tests:
        words += f" For one test, put {listed(tests, 'or')} and a dot before {listed(own, 'or')}."
    return InputError(f"This model has no prior named {name!r}.{nearest(name, known)} {words}")


def _checked(name: str, text: str, default: str | None, logits_only: bool) -> str:
    scale = "logit" if logits_only else "link's"
    advice = f"this is on the {scale} scale, where any number is possible. Try normal(0, 2)"
    if _as_chance(name) != name and not logits_only:
        advice += f", or give this prior for {_as_chance(name)}"
    # A normal default allows any number, as for the joint model's `dependence`, a log odds ratio.
    kind = "effect" if default and as_prior(default).family == "normal" else _kind(name)
    check_support(name, text, kind=kind, if_unbounded=advice)
    return text
