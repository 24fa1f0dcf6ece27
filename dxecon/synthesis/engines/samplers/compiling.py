"""The calls to PyMC and nutpie: building a model once, and running its chains on any data."""

import logging
import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dxecon.errors import FitError
from dxecon.graph.streams import Array

if TYPE_CHECKING:
    from dxecon.synthesis.engines.tape.replay import Tape

logger = logging.getLogger(__name__)

PROGRESS_SECONDS = 30

Tensor = Any
Builder = Callable[..., Mapping[str, Tensor]]
Arrays = Mapping[str, NDArray[Any]]
Layout = tuple[tuple[str, tuple[int, ...], str], ...]  # each array's name, shape and type


@dataclass(frozen=True)
class Graph:
    """A model that has no data yet."""

    inputs: Mapping[str, Tensor]  # shared variables
    variables: Sequence[Tensor]  # on their unconstrained scales
    start: Callable[[int], Arrays]  # from a seed, which nothing uses, to each variable's value
    density: Tensor
    kept: Mapping[str, Tensor]

    def program(self, chains: Sequence[Arrays]) -> "Program":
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


@dataclass(frozen=True)
class Program:
    tape: "Tape"
    starts: Sequence[Array]
    shapes: Mapping[str, tuple[int, ...]]  # of what is kept from each draw

    @property
    def width(self) -> int:
        """Numbers in one draw of the trace."""
        return len(self.tape.outputs) - 1

    def run(
        self, jitter: float, rng: np.random.Generator, **settings: Any
    ) -> tuple[dict[str, Array], int]:
        """A chain from each start: their draws end to end, and how many diverged."""
        samplers: list[Any] = []
        try:
            # nutpie does not tell chains apart when it asks for a start, so each runs by itself.
            for start in self.starts:
                samplers.append(self._start(start, jitter, int(rng.integers(1, 2**31)), settings))
            began = time.monotonic()
            runs, divergent = [], 0
            while samplers:
                trace = _wait(samplers[0], began)
                runs.append(trace["posterior"]["kept"].to_numpy()[0])
                divergent += int(trace["sample_stats"]["diverging"].sum())
                samplers.pop(0)
        finally:
            for sampler in samplers:
                with suppress(RuntimeError, ValueError):  # a chain that failed has stopped already
                    sampler.cancel()
        kept, end = {}, 0
        for name, shape in self.shapes.items():
            own = slice(end, end := end + int(np.prod(shape)))
            kept[name] = np.concatenate([run[:, own].reshape(len(run), *shape) for run in runs])
        return kept, divergent

    def _start(self, start: Array, jitter: float, seed: int, settings: Mapping[str, Any]) -> Any:
        import nutpie
        from nutpie.compile_pymc import CompiledPyMCModel

        from dxecon.synthesis.engines.tape import replay

        # nutpie's public door for other code calls Python at each step, one chain at a time.
        # This class calls machine code, and needs only these of its fields to sample.
        needed = {
            "compiled_logp_func": replay.density,
            "compiled_expand_func": replay.kept,
            "user_data": replay.packed(self.tape),
            "initial_point_func": partial(_near, start, jitter),
            "_n_dim": len(start),
            "n_expanded": self.width,
            "shape_info": (["kept"], [slice(self.width)], [(self.width,)]),
            "_coords": {},
        }
        blank = dict.fromkeys(field.name for field in fields(CompiledPyMCModel))
        return nutpie.sample(
            CompiledPyMCModel(**blank | needed),
            chains=1,
            seed=seed,
            save_warmup=False,
            progress_bar=False,
            blocking=False,  # a blocking run would turn Ctrl-C into a short trace
            **settings,
        )


def _near(point: Array, jitter: float, seed: int) -> Array:
    return point + np.random.default_rng(seed).uniform(-jitter, jitter, point.shape)


def _wait(sampler: Any, began: float) -> Any:
    while True:
        try:
            return sampler.wait(timeout=PROGRESS_SECONDS)
        except TimeoutError:
            logger.info("Still sampling after %.0f s", time.monotonic() - began)
        except RuntimeError as error:
            raise FitError(
                f"NUTS could not run ({str(error).strip().splitlines()[0]}). Check that the "
                "priors allow values at which the data are possible."
            ) from error


@lru_cache(maxsize=8)
def compile_model(build: Builder, settings: tuple[Hashable, ...], layout: Layout) -> Graph:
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
