"""A run that would only write the same results again says what it said then, and stops.

It imports no analysis, so it answers at once.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from dxecon.cli.console import Line, say
from dxecon.store.files.cache import read_note, write_note
from dxecon.store.files.manifest import checksum

NOTE = "run"


def _asked(options: Sequence[object]) -> str:
    """The report is dated, and names the files as they are reached from here."""
    return repr([*options, date.today(), Path.cwd()])


def repeat_if_unchanged(out: Path, options: Sequence[object]) -> bool:
    """Whether the options, the software, every input and every result are as they were."""
    note = read_note(out, NOTE)
    if not note or note["asked"] != _asked(options):
        return False
    files = {Path(path): sha256 for path, sha256 in note["files"].items()}
    try:
        if not all(path.is_file() and checksum(path) == then for path, then in files.items()):
            return False
    except OSError:
        return False
    say("Nothing has changed, so these results are cached. --force makes them again.", aside=True)
    for text, aside in note["said"]:
        say(text, aside=aside)
    return True


def note_run(
    out: Path,
    options: Sequence[object],
    inputs: Mapping[Path | None, str],
    written: Mapping[str, str],
    said: Sequence[Line],
) -> None:
    """`inputs` and `written` give the SHA-256 of each file, as it was read or written."""
    if None in inputs:  # nothing could tell that it had changed
        return
    files = {str(path): sha256 for path, sha256 in inputs.items()}
    files |= {str(out / name): sha256 for name, sha256 in written.items()}
    write_note(out, NOTE, {"asked": _asked(options), "files": files, "said": said})
