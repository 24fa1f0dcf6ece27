"""What a calibration found. Its fields' names are those under which it is stored."""

from dataclasses import dataclass, fields

import pandas as pd

from dxecon.store.files.netcdf import Groups, from_dataset, to_dataset

_FACTS = "facts"


@dataclass(frozen=True, eq=False)
class Posterior:
    """Tables of draws have a column for each parameter, or for each fitted target."""

    draws: pd.DataFrame
    modelled: pd.DataFrame  # the targets in its first draws, by which it is known to be current
    prior: pd.DataFrame  # draws of the parameters, feasible or not
    prior_modelled: pd.DataFrame  # the targets in those, with NaN where they are not
    diagnostics: pd.DataFrame  # `ess` and `rhat` for each `parameter`
    key: str  # of all that it rests on
    method: str
    evaluations: int
    why_infeasible: str  # the message for the first such draw of the prior

    @property
    def infeasible(self) -> float:
        """The share of the prior's draws that make the model infeasible."""
        return float(self.prior_modelled.isna().any(axis="columns").mean())

    def to_groups(self) -> Groups:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        tables = {name: part for name, part in parts.items() if isinstance(part, pd.DataFrame)}
        tables[_FACTS] = pd.DataFrame([{n: part for n, part in parts.items() if n not in tables}])
        return {name: to_dataset(table) for name, table in tables.items()}

    @classmethod
    def from_groups(cls, groups: Groups) -> "Posterior":
        (facts,) = from_dataset(groups[_FACTS]).to_dict("records")
        names = [field.name for field in fields(cls)]
        return cls(*(facts[n] if n in facts else from_dataset(groups[n]) for n in names))
