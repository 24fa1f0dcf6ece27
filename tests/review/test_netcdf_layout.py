"""What is stored is what xarray, which shares no code with the writer, finds there."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from dxecon.store.files.groups import LONG_TEXT, Group, Variable
from dxecon.store.files.netcdf import from_dataset, read_groups, to_dataset, write_groups


def table_of(rows):
    return pd.DataFrame(
        {
            "strategy": np.resize(["Scan, at £5", "", "検査 ", "a/b"], rows),
            "nmb": np.resize([0.1, np.nan, -np.inf], rows),
            "on_frontier": np.arange(rows) % 3 == 0,
            "rank": np.arange(rows),
            "blank": "",
        }
    )


@pytest.mark.versions
@pytest.mark.parametrize("rows", [1, LONG_TEXT - 1, 5 * LONG_TEXT])
def test_a_table_reads_back_here_and_in_xarray(rows, tmp_path):
    table, path = table_of(rows), tmp_path / "run.nc"
    write_groups(path, {"tables/one": to_dataset(table)}, kind="run")
    assert_frame_equal(from_dataset(read_groups(path, kind="run")["tables/one"]), table)
    with xr.open_dataset(path, group="tables/one", engine="h5netcdf") as group:
        assert dict(group.sizes) == {"row": rows, "column": 1}
        assert_array_equal(group["values"].sel(column="nmb"), table["nmb"])
        for at in (0, 2, 3, 4):
            column = group[f"column_{at}"]
            assert column.to_numpy().tolist() == table[column.attrs["name"]].tolist()
        assert group["column_2"].dtype == bool


def test_repeated_names_take_next_to_no_room(tmp_path):
    table, path = table_of(20 * LONG_TEXT)[["strategy", "nmb"]], tmp_path / "run.nc"
    write_groups(path, {"one": to_dataset(table)}, kind="run")
    assert path.stat().st_size < 1.2 * table["nmb"].nbytes


def test_text_that_compresses_too_well_to_be_trusted_still_opens(tmp_path):
    table, path = pd.DataFrame({"name": ["a" * 2_000] * (4 * LONG_TEXT)}), tmp_path / "run.nc"
    write_groups(path, {"one": to_dataset(table)}, kind="run")
    assert_frame_equal(from_dataset(read_groups(path, kind="run")["one"]), table)


def test_empty_and_single_values_are_kept(tmp_path):
    variables = {
        "none": Variable(("byte",), np.zeros(0, np.uint8)),
        "one": Variable((), np.array(2.5)),
    }
    group, path = Group(variables, {"name": "", "size": 3}), tmp_path / "run.nc"
    write_groups(path, {"files/0": group}, kind="run")
    assert read_groups(path, kind="run")["files/0"].identical(group)
    assert not group.identical(Group(variables | {"one": Variable((), np.array(2.0))}, group.attrs))
