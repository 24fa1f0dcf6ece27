"""The calls to PyMC: building a model's graph once, and making a tape of it for any data."""

import logging
import math
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.tape import Tensor

if TYPE_CHECKING:
    from dxecon.synthesis.engines.tape.replay import Tape

logger = logging.getLogger(__name__)

Builder = Callable[..., Mapping[str, Tensor]]
Arrays = Mapping[str, NDArray[Any]]
Layout = tuple[tuple[str, tuple[int, ...], str], ...]  # each array's name, shape and type


@dataclass(frozen=True)
class Program:
    """A model with its data, ready to sample."""

    tape: "Tape"
    starts: Sequence[Array]
    shapes: Mapping[str, tuple[int, ...]]  # of what is kept from each draw

    @property
    def width(self) -> int:
        """Numbers in one draw of the trace."""
        return len(self.tape.outputs) - 1

    def named(self, traces: Sequence[Array]) -> dict[str, Array]:
        """What is kept, from parts of a trace that are each (draw, number)."""
        kept, end = {}, 0
        for name, shape in self.shapes.items():
            own = slice(end, end := end + math.prod(shape))
            kept[name] = np.concatenate([one[:, own].reshape(len(one), *shape) for one in traces])
        return kept


@dataclass(frozen=True)
class Graph:
    """A model that has no data yet."""

    inputs: Mapping[str, Tensor]  # shared variables
    variables: Sequence[Tensor]  # on their unconstrained scales
    start: Callable[[int], Arrays]  # from a seed, which nothing uses, to each variable's value
    density: Tensor
    kept: Mapping[str, Tensor]

    def program(self, chains: Sequence[Arrays]) -> Program:
        """Each chain's data may differ only in what the starts are worked out from."""
        from dxecon.synthesis.engines.tape.tracing import trace

        starts = []
        for data in chains:
            for name, values in data.items():
                self.inputs[name].set_value(values)
            start = self.start(0)
            starts.append(np.concatenate([start[one.name].ravel() for one in self.variables]))
        tape, (_, *shapes) = trace(
            [self.density, *self.kept.values()],
            {one: start[one.name].shape for one in self.variables},
            {self.inputs[name]: values for name, values in chains[0].items()},
        )
        return Program(tape, starts, dict(zip(self.kept, shapes, strict=True)))


@lru_cache(maxsize=8)
def compile_model(build: Builder, settings: tuple[Hashable, ...], layout: Layout) -> Graph:
    """The graph of `build(data, *settings)`, for any data of this layout."""
    logger.info("Building the model, which can take a minute the first time")
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.initial_point import make_initial_point_fn

    with pm.Model(check_bounds=False) as model:
        inputs = {
            name: pytensor.shared(np.zeros(shape, kind), name=f"data_{name}", shape=shape)
            for name, shape, kind in layout
        }
        returned = build(dict(inputs), *settings)
    kept = model.replace_rvs_by_values([pt.as_tensor(one) for one in returned.values()])
    start = make_initial_point_fn(model=model, jitter_rvs=set(), return_transformed=True)
    return Graph(
        inputs, model.value_vars, start, model.logp(), dict(zip(returned, kept, strict=True))
    )


@contextmanager
def without_compiler() -> Iterator[None]:
    """Numba does all the compiling: look for no C compiler, and hush what no analyst can act on."""
    regrets = logging.getLogger("pytensor.configdefaults")
    level = regrets.level
    regrets.setLevel(logging.ERROR)
    try:
        import pytensor

        # Starting points are worked out a few times only, so Python is quicker than compiling.
        flags = pytensor.config.change_flags(cxx="", mode="FAST_COMPILE")
        with flags, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="arviz|nutpie|pymc|pytensor|numba")
            yield
    finally:
        regrets.setLevel(level)
