"""What readers see in place of the names that a model's formulas use."""

from collections import Counter
from collections.abc import Mapping

from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.testing.tests import Test
from dxecon.display import Labels
from dxecon.graph.evidence import Evidence
from dxecon.graph.named_values import Value

_WORDS = {"qalys": "QALYs", "cutoff": "cut-off", "fpf": "false positive fraction"}


def labels_of(values: Mapping[str, Value], owners: Mapping[str, str]) -> Labels:
    """The label of each test, evidence, cohort, Markov model, Markov state and value that has one.

    A part takes its owner's label, as `FPG.cost` reads "Fasting glucose: cost". Where two names
    have one label, each keeps its name in brackets.
    """
    found = dict(owners)
    for name, value in values.items():
        if value.label and value.label != owners.get(value.random):
            found[name] = value.label
        elif label := _through_owner(name, owners):
            found[name] = label
    for name, value in values.items():
        if "with" in (keys := value.place.keys) and not value.label and value.random:
            target = str(keys[keys.index("with") + 1])
            whose = owners.get(str(keys[1]), keys[1])
            found[name] = f"{found.get(target, target)}, in {whose}"
    uses = Counter(found.values())
    return Labels(
        {name: f"{label} ({name})" if uses[label] > 1 else label for name, label in found.items()}
    )


def owner_labels(
    values: Mapping[str, Value],
    tests: Mapping[str, Test],
    evidence: Mapping[str, Evidence],
    cohorts: Mapping[str, Cohort],
) -> dict[str, str]:
    """The labels of whatever has values named after it. A test's name is fit to be read."""
    labels = {name: cohort.label for name, cohort in cohorts.items()}
    labels |= {name: own.description for name, own in evidence.items() if own.options.get("label")}
    labels |= {
        value.random: value.label
        for name, value in values.items()
        if value.random and name.startswith(f"{value.random}.") and value.label
    }
    for chain in {cohort.chain: None for cohort in cohorts.values()}:
        labels[chain.name] = chain.label
        for state in chain.states:
            if (chain.label, state.label) != (chain.name, state.name):
                labels[f"{chain.name}.states.{state.name}"] = f"{chain.label}, {state.label}"
    labels = {name: label for name, label in labels.items() if label != name}
    return labels | {name: test.label for name, test in tests.items()}


def _through_owner(name: str, owners: Mapping[str, str]) -> str:
    """The label of the longest start of this name that has one, and then the rest of the name."""
    parts = name.split(".")
    for end in range(len(parts) - 1, 0, -1):
        if label := owners.get(".".join(parts[:end])):
            words = (_WORDS.get(part, part.replace("_", " ")) for part in parts[end:])
            return f"{label}: {' '.join(words)}"
    return ""
