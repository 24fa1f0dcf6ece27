"""An earlier dxecon, taken from this checkout's history, to time beside the present one."""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import HERE, Absent

RELEASE = "7993e12"


@contextmanager
def checked_out(commit: str = RELEASE) -> Iterator[Path]:
    """A folder with that commit's files. Run `python -P` with it as PYTHONPATH."""
    done = subprocess.run(["git", "archive", commit], cwd=HERE.parent, capture_output=True)
    if done.returncode:
        raise Absent(f"the commit {commit}")
    with (
        tempfile.TemporaryDirectory() as folder,
        tarfile.open(fileobj=io.BytesIO(done.stdout)) as tar,
    ):
        tar.extractall(folder, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", f"{folder}/dxecon"], check=True)
        yield Path(folder)
