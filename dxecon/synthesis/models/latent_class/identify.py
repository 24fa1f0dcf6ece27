"""What the data can identify, from the rank of the Jacobian of the cells' probabilities.

Goodman (1974), Biometrika 61:215. The rank is the same at almost every point, so it is taken at one
with no coincidences, and depends only on which tests each study did.
"""

from dataclasses import dataclass, replace

import numpy as np

from dxecon.synthesis.models.latent_class.cells import NOT_DONE, Cells
from dxecon.synthesis.models.latent_class.common_form import CommonForm
from dxecon.synthesis.models.latent_class.design import Design

MOVES = 1e-5  # the least part in a flat direction that is not rounding


@dataclass(frozen=True)
class Identification:
    """Of the model in which all studies have the same accuracy."""

    parameters: int
    rank: int
    loose: tuple[int, ...]  # the design's parameters that the data cannot fix
    loose_prevalence: bool
    unidentified_studies: int  # how many could not identify their tests' accuracy on their own

    @property
    def identified(self) -> bool:
        return self.rank == self.parameters

    def shortfall(self) -> str:
        """A sentence, less its first word, "the"."""
        return (
            f"model has {self.parameters} parameters, but the data can identify only "
            f"{self.rank}, so it is not identified."
        )


def identify(design: Design, cells: Cells) -> Identification:
    size, flat, moving = _flat(design, cells)
    alone: dict[bytes, bool] = {}
    dependent = 0
    for study in range(len(cells.sizes)):
        own = cells.study == study
        if (key := cells.results[own].tobytes()) not in alone:
            one = Cells(0 * cells.study[own], cells.results[own], cells.count[own], np.ones(0), 0)
            done = {design.owners[test] for test in np.nonzero(one.results != NOT_DONE)[1]}
            # The strength of any dependence is pooled, so a study need not identify that.
            known = tuple((at, 0.3) for at in design.free_strengths)
            simpler = replace(design, fixed=design.fixed + known)
            loose = np.compress(_flat(simpler, one)[2][:-1], simpler.free)
            alone[key] = done.isdisjoint(loose // 2)
        dependent += not alone[key]
    shared = len(design.free)
    return Identification(
        parameters=size,
        rank=size - flat,
        loose=tuple(at for at, moves in zip(design.free, moving, strict=False) if moves),
        loose_prevalence=any(moving[shared:]),
        unidentified_studies=dependent,
    )


def _flat(design: Design, cells: Cells) -> tuple[int, int, list[bool]]:
    """The numbers of parameters and of flat directions, and whether each parameter is in one."""
    model = CommonForm(design, cells)
    flat = model.flat_directions(model.scattered(np.random.default_rng(0)))
    return *flat.shape, (np.linalg.norm(flat, axis=1) > MOVES).tolist()
