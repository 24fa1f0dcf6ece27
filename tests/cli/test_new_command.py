"""`dxecon new` copies out every example, ready for an editor."""

import json
import re
from pathlib import Path

import pytest

from dxecon import load_model

ROOT = Path(__file__).parents[2]
FOLDERS = [*sorted({path.parent for path in ROOT.glob("case_studies/*/*.*")}), ROOT / "lessons"]


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
@pytest.mark.parametrize("source", FOLDERS, ids=lambda folder: folder.name)
def test_each_example_is_copied_whole(source, cli, tmp_path):
    out = tmp_path / "my folder"
    status, printed, _ = cli("new", source.name, "--out", out)
    assert status == 0 and Path(re.search(r'Next: .*"(.+)"', printed)[1]).is_file()
    for path in filter(Path.is_file, source.glob("[!.]*")):
        if (source.name, path.name) != ("starter", "README.md"):
            assert (out / path.name).read_bytes().endswith(path.read_bytes())
    for model in out.glob("*.yaml"):
        schema = re.match(r"# yaml-language-server: \$schema=(.+)", model.read_text("utf-8"))[1]
        assert "strategies" in json.loads((out / schema).read_text("utf-8"))["properties"]
        assert load_model(model).strategies


def test_a_schema_that_is_there_already_is_kept(cli, tmp_path):
    (tmp_path / "model.schema.json").write_text("{}")
    assert cli("new", "--out", tmp_path)[0] == 0
    assert (tmp_path / "model.schema.json").read_text() == "{}"


def test_an_unknown_example_lists_them_all(cli):
    status, _, message = cli("new", "lesson")
    assert status == 2 and "Did you mean 'lessons'" in message
    assert all(folder.name in message for folder in FOLDERS)
