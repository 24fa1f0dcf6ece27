"""The fields of a fit as netCDF groups, and back. docs/outputs.md lists the groups."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dxecon.store.files.groups import Group
from dxecon.store.files.netcdf import from_dataset, subgroups, to_dataset
from dxecon.store.files.short_names import ShortNames
from dxecon.store.fits.schema import ENTRIES, GROUPS, SCHEMAS, STUDY_ENTRIES

ALTERNATIVE, PARTS = "alternative/", "parts/"


@dataclass(frozen=True)
class StoredFit:
    """A fit as plain values, under the names that they have in the code."""

    options: Mapping[str, Any]  # defaults included
    given: Sequence[str]  # the options that were not left at their defaults
    study_table: pd.DataFrame
    study_fields: Mapping[str, Any]
    fields: Mapping[str, Any]
    alternative: "StoredFit | None"

    def to_groups(self) -> dict[str, Group]:
        """Each table as a group, and everything else as JSON in the group `about`."""
        schema = SCHEMAS[self.options["model"]]
        present = {name: value for name, value in self.fields.items() if not _is_absent(value)}
        parts = _to_stored(present, schema.parts)
        for name, prefix in schema.series.items():
            parts |= {prefix + key: table for key, table in present[name].items()}
        about = _to_stored(self.fields, ENTRIES) | {
            "options": self.options,
            "given": self.given,
            "facts": _to_stored(present, schema.facts),
            "studies": _to_stored(self.study_fields, STUDY_ENTRIES),
            "parts": _checksums(parts),
        }
        tables = _to_stored(self.fields, GROUPS) | {"studies": self.study_table}
        tables |= {PARTS + name: table for name, table in parts.items()}
        groups = {name: to_dataset(table) for name, table in tables.items()}
        groups["about"] = Group(attrs={"json": as_json(about)})
        if self.alternative:
            groups |= {ALTERNATIVE + name: g for name, g in self.alternative.to_groups().items()}
        return groups

    @classmethod
    def from_groups(cls, groups: Mapping[str, Group]) -> "StoredFit":
        """Read what `to_groups` wrote. Damage raises KeyError, TypeError or ValueError."""
        about = json.loads(groups["about"].attrs["json"])
        about = ShortNames([about["studies"]["source"]]).applied(about)
        schema = SCHEMAS[about["options"]["model"]]
        parts = {name: from_dataset(groups[PARTS + name]) for name in about["parts"]}
        if _checksums(parts) != about["parts"]:
            raise ValueError("the draws are not those that were saved")
        fields = {name: from_dataset(groups[stored]) for name, stored in GROUPS.items()}
        fields |= {name: _frozen(about[stored]) for name, stored in ENTRIES.items()}
        fields |= _from_stored(parts, schema.parts) | _from_stored(about["facts"], schema.facts)
        for name, prefix in schema.series.items():
            fields[name] = {k.removeprefix(prefix): parts[k] for k in parts if k.startswith(prefix)}
        inner = subgroups(groups, ALTERNATIVE)
        return cls(
            about["options"],
            about["given"],
            from_dataset(groups["studies"]),
            _from_stored(about["studies"], STUDY_ENTRIES),
            fields,
            cls.from_groups(inner) if inner else None,
        )


def as_json(content: object) -> str:
    return json.dumps(content, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))


def _to_stored(fields: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {stored: fields[name] for name, stored in names.items() if name in fields}


def _from_stored(found: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {name: _frozen(found[key]) for name, key in names.items() if found.get(key) is not None}


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, tuple) and not value)


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _checksums(tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
    return {
        name: hashlib.sha256(table.select_dtypes("number").to_numpy("<f8").tobytes()).hexdigest()
        for name, table in tables.items()
    }
