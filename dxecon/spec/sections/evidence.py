"""The section `evidence`, whose keys each model of synthesis declares for itself.

So an entry comes to a spec already read, by `make_evidence`, `Fit.evidence` or `load_model`.
"""

from collections.abc import Mapping
from typing import Annotated, Protocol, runtime_checkable

from pydantic import BeforeValidator

from dxecon.spec.places import HERE
from dxecon.spec.shapes import Leaf, Named


@runtime_checkable
class EvidenceEntry(Protocol):
    """An entry that has been read."""

    @property
    def options(self) -> Mapping[str, object]:
        """Its keys, as they were written."""


def _all_read(entries: object) -> object:
    for name, entry in entries.items() if isinstance(entries, Mapping) else ():
        if not isinstance(entry, EvidenceEntry):
            raise (HERE / str(name)).error(
                "in Python, give an entry's keys to `dxecon.synthesis.make_evidence`, as in "
                f'`evidence={{"{name}": make_evidence(studies="studies.csv")}}`, or pass a fit\'s '
                "`evidence()`."
            )
    return entries


EvidenceSpec = Annotated[
    Named[Annotated[EvidenceEntry, Leaf(lambda entry: entry, {})]], BeforeValidator(_all_read)
]
