"""The models by name, each imported when it is first used, and the checking of their options."""

from collections.abc import Mapping
from importlib import import_module

from dxecon.errors import listed, nearest
from dxecon.spec.places import Place
from dxecon.spec.records import parse
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import Options

# The folder of each, whose `family.py` has a dictionary FAMILIES.
MODELS = {
    "bivariate": "bivariate",
    "shared": "bivariate",
    "quadrivariate": "bivariate",
    "cutoffs": "cutoffs",
    "cutoff-covariate": "cutoff_covariate",
    "network": "network",
    "latent-class": "latent_class",
    "joint": "joint",
    "verification": "joint",
    "markers": "markers",
}


def family_of(model: str) -> Family:
    return import_module(f"dxecon.synthesis.models.{MODELS[model]}.family").FAMILIES[model]


def read_options(raw: Mapping[str, object], place: Place) -> tuple[Family, Options]:
    model = (place / "model").choose(raw.get("model", "bivariate"), MODELS, "model")
    family = family_of(model)
    known = family.options.names()
    for key in raw:
        if key not in known:
            raise (place / key).error(
                f"the {model} model has no option {key!r}.{nearest(key, known)} Leave it out, or "
                f"choose another model. Its options are {listed(known, most=30)}."
            )
    options = parse(family.options, raw, place)
    allowed = {"method": family.methods, "sampler": family.samplers, **family.allowed}
    for key, words in allowed.items():
        if (word := getattr(options, key)) is not None:
            (place / key).choose(word, words, f"{key} of the {model} model")
    for key, given in (("priors", bool(options.priors)), ("sampler", options.sampler != "auto")):
        if given and options.method != "bayes":
            raise (place / key).error(
                f"the method {options.method!r} takes no {key}. Leave that out, or use the method "
                "'bayes'."
            )
    return family, options
