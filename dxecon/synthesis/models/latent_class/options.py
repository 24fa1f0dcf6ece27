"""The options of a latent class model, and the design that they and the data give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator

from dxecon.errors import InputError, listed, nearest
from dxecon.spec.records import Number, Text, Texts, as_list, described, offered
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import Dependence
from dxecon.synthesis.models.network.structure import NetworkStructure

FORMS = ("common", "hierarchical", "network")
DEPENDENCES = ("covariance", "random-effect")
PREVALENCES = ("independent", "pooled")


def _as_sets(raw: object) -> list[list[object]]:
    """Sets of tests from `A,B`, from [A, B], or from a list of either.

    A name may have a comma in it, so `A,B` stays whole until `named_sets` knows the tests.
    """
    items = as_list(raw)
    if items and not any(isinstance(item, list | tuple) or "," in str(item) for item in items):
        return [items]
    return [as_list(item) for item in items]


Sets = Annotated[list[Texts], BeforeValidator(_as_sets)]


class LatentClassOptions(Options):
    model: Text = "latent-class"
    form: Text | None = None
    reference: Text | None = None
    study: Text | None = None
    dependent: Sets = described("Tests that go together within a latent class.", [])
    dependence: Text | None = described(
        "How those tests go together.", None, json_schema_extra=offered(DEPENDENCES)
    )
    same_accuracy: Sets = described("Tests that are repeats of one another.", [])
    fix: dict[str, Number] = described(
        "Accuracies or dependences that are known, as in {culture.specificity: 1}.", {}
    )
    link: Text = "logit"
    prevalences: Text = described(
        "Whether the studies' prevalences share a distribution.",
        "independent",
        json_schema_extra=offered(PREVALENCES),
    )
    paper_priors: bool = False
    structure: Text | None = None
    baseline: Text | None = None

    def form_for(self, studies: int) -> str:
        several = studies > 1 and self.method == "bayes"
        return self.form or ("hierarchical" if several else "common")


def check_options(options: LatentClassOptions, studies: int) -> None:
    form = options.form_for(studies)
    if options.paper_priors and options.method != "bayes":
        raise InputError("The method `ml` takes no priors. Leave `paper_priors` out.")
    if form != "common" and (options.method != "bayes" or studies == 1):
        need = "several studies" if studies == 1 else "the method `bayes`"
        raise InputError(f"The form `{form}` needs {need}. Leave `form` out to fit `common`.")
    for key in ("link", "prevalences"):
        if (
            form == "common"
            and getattr(options, key) != LatentClassOptions.model_fields[key].default
        ):
            raise InputError(
                f"`{key}` says how studies differ, which takes several studies, the method `bayes` "
                f"and the form `hierarchical` or `network`. Leave `{key}` out."
            )
    for key in ("structure", "baseline"):
        if form != "network" and getattr(options, key):
            raise InputError(f"`{key}` is for the form `network`. Choose that, or leave it out.")


def structure_of(
    design: Design, studies: int, options: LatentClassOptions
) -> NetworkStructure | None:
    """How the estimated tests vary between studies, if they do."""
    form, tests = options.form_for(studies), tuple(design.tests[at] for at in design.estimated)
    if form == "common":
        return None
    if form == "hierarchical":
        return NetworkStructure(tests, "separate")
    whole = design.compared
    if len(tests) < 2 or not whole:
        raise InputError(
            "The form `network` needs two or more tests whose accuracy is estimated, one of them "
            "with nothing fixed. Use the form `hierarchical`."
        )
    baseline = whole[_find(options.baseline or whole[0], whole, "estimated test", "baseline")]
    return NetworkStructure(
        tests, "contrast", options.structure or "exchangeable", tests.index(baseline)
    )


def design_of(tests: Sequence[str], options: LatentClassOptions) -> Design:
    """Any reference is the last of `tests`."""
    owners = list(range(len(tests)))
    for same in _positions(tests, options.same_accuracy, "same_accuracy"):
        for test in same:
            owners[test] = same[0]
    design = Design(tuple(tests), tuple(owners), _dependence(tests, options))
    fixed = _fixed(design, options)
    for test in design.dependence.tests:
        for at in design.sources[2 * test : 2 * test + 2]:
            if all(fixed.get(one) in (0, 1) for one in (at, at ^ 1)):
                raise InputError(
                    f"{tests[test]} is fixed to be perfect, so it has no errors to share with "
                    "another test. Take it out of `dependent`."
                )
    design = replace(design, fixed=tuple(sorted(fixed.items())))
    if not design.estimated:
        raise InputError("Every accuracy is fixed, so there is none to estimate. Fix fewer.")
    return design


def _dependence(tests: Sequence[str], options: LatentClassOptions) -> Dependence:
    sets = _positions(tests, options.dependent, "dependent")
    if options.dependence == "random-effect":
        imperfect = tuple(range(len(tests) - bool(options.reference)))
        if len(sets) > 1 or len(imperfect) < 2:
            raise InputError(
                "A random effect joins one group of two or more tests. Name them all together, as "
                "in --dependent A,B,C."
            )
        return Dependence(group=sets[0] if sets else imperfect)
    if options.dependence and not sets:
        if len(tests) - bool(options.reference) != 2:
            raise InputError("Say which pairs of tests have a covariance, as in --dependent A,B.")
        sets = [(0, 1)]
    for members in sets:
        if len(members) > 2:
            raise InputError(
                f"A covariance joins two tests, but `dependent` has "
                f"{listed(tests[at] for at in members)} together. Give separate pairs, or add "
                "--dependence random-effect."
            )
    return Dependence(pairs=tuple((a, b) for a, b in sets))


def named_sets(tests: Sequence[str], written: list[list[str]]) -> list[list[str]]:
    """The names in each set. Several names that each stand alone are one set."""
    sets = [_split(names[0], tests) if len(names) == 1 else names for names in written]
    alone = [names[0] for names in sets if len(names) == 1]
    return [alone] if 1 < len(alone) == len(sets) else sets


def _split(text: str, tests: Sequence[str]) -> list[str]:
    """At each comma that is not within a test's name. The longest name is taken first."""
    known = {test.casefold() for test in tests}
    longest = 1 + max(test.count(",") for test in tests)
    pieces, names = text.split(","), []
    while pieces:
        runs = [",".join(pieces[:size]).strip() for size in range(longest, 0, -1)]
        names.append(next((run for run in runs if run.casefold() in known), runs[-1]))
        del pieces[: 1 + names[-1].count(",")]
    return names


def _positions(tests: Sequence[str], written: list[list[str]], key: str) -> list[tuple[int, ...]]:
    sets = named_sets(tests, written)
    found = [tuple(sorted(_find(name, tests, "test", key) for name in names)) for names in sets]
    named = [test for members in found for test in members]
    for names, members in zip(sets, found, strict=True):
        if len(members) < 2:
            raise InputError(
                f"`{key}` has {listed(names)} alone. Name the tests that go together, as in A,B."
            )
        for test in members:
            if named.count(test) > 1:
                effect = ", with --dependence random-effect" if key == "dependent" else ""
                raise InputError(
                    f"{tests[test]} is in `{key}` twice. Name it once, in one group of all the "
                    f"tests that go together{effect}."
                )
    return found


def _fixed(design: Design, options: LatentClassOptions) -> dict[int, float]:
    """A reference is perfect, but for a side that has a prior or a value of its own."""
    names = [design.name(at) for at in range(len(design.keys))]
    fixed: dict[int, float] = {}
    for name, value in options.fix.items():
        meant = [at for at, (_, own) in enumerate(design.keys) if own == name.casefold()]
        for at in meant or [_find(name, names, "parameter", "fix")]:
            low, high = design.bounds(at)
            if not low <= value <= high:
                raise InputError(
                    f"`fix` puts {names[at]} at {value:g}, but it lies from {low:g} to {high:g}."
                )
            if fixed.setdefault(int(design.sources[at]), value) != value:
                raise InputError(f"`fix` gives {names[at]} two values. Keep one.")
    if options.reference:
        written = {name.casefold().replace(".mean_", ".") for name in options.priors}
        for at in (2 * len(design.tests) - 2, 2 * len(design.tests) - 1):
            if written.isdisjoint([names[at].casefold(), f"{design.tests[-1].casefold()}.mean"]):
                fixed.setdefault(int(design.sources[at]), 1.0)
    return fixed


def _find(name: str, known: Iterable[str], what: str, key: str) -> int:
    known = list(known)
    try:
        return [one.casefold() for one in known].index(name.casefold())
    except ValueError:
        raise InputError(
            f"`{key}` names {name!r}, but there is no such {what}.{nearest(name, known)} The "
            f"{what}s are {listed(known)}."
        ) from None
