"""The help of `dxecon.synthesis` is enough to call it."""

import inspect
import re

import pytest

from dxecon import synthesis
from dxecon.synthesis.api import SynthesisOptions
from dxecon.synthesis.catalogue import MODELS, family_of

FUNCTIONS = [name for name in synthesis.__all__ if inspect.isfunction(getattr(synthesis, name))]
OPTIONS = {name for model in MODELS for name in family_of(model).options.names()}


def described(function):
    """The names that head an entry of its docstring."""
    return set(re.findall(r"^\**(\w+)(?: : .+)?\n    \S", inspect.getdoc(function), re.MULTILINE))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_described(name):
    function = getattr(synthesis, name)
    assert set(inspect.signature(function).parameters) <= described(function)


def test_every_option_of_every_model_is_described_and_typed():
    assert described(synthesis.synthesize) >= OPTIONS
    typed = set(SynthesisOptions.__annotations__) - {"allow_failed_diagnostics", "cache"}
    assert typed == OPTIONS - {"model"}
