"""The names of a fit's quantities and parameters, in words."""

import pandas as pd

PARAMETERS = {
    name.format(side): words.format(side)
    for side in ("sensitivity", "specificity")
    for name, words in {
        "{}": "{}",
        "mean_{}": "mean {}",
        "contrast_{}": "contrast in {}",
        "{}_difference": "difference in {}",
        "sd_{}": "SD of {} between studies",
        "sd_contrast_{}": "SD of a contrast in {}",
        "sd_arm_{}": "SD of an arm's {}",
        "correlation": "correlation between studies",
        "correlation_contrast": "correlation of its contrasts",
        "correlation_arm": "correlation within its arms",
    }.items()
}
_WORDS = {"sd": "SD of", "dor": "DOR", "diseased": "in the diseased", "healthy": "in the healthy"}


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of a fit's table, with each `quantity` spelt out."""
    return table.assign(quantity=table["quantity"].map(_quantity))


def _quantity(name: str) -> str:
    name, _, study = name.removesuffix("]").partition("[")
    name, _, point = name.partition("@")
    text = PARAMETERS.get(name) or " ".join(_WORDS.get(word, word) for word in name.split("_"))
    if text.startswith("predictive"):
        text = f"{text.removeprefix('predictive ')} in a new study"
    where = (f" at {point}" if point else "") + (f" in {study}" if study else "")
    return text[0].upper() + text[1:] + where


def parameter_in_words(name: str) -> str:
    """A name such as `CT.sd_sensitivity`, if it is a known one."""
    test, _, parameter = name.rpartition(".")
    if not (words := PARAMETERS.get(parameter)):
        return name
    return f"{test}: {words}" if test else words[0].upper() + words[1:]
