"""`dxecon new`."""

import os
from codecs import BOM_UTF8
from pathlib import Path
from typing import Annotated

import typer

from dxecon.cli.console import say
from dxecon.cli.options import Force
from dxecon.errors import InputError, listed, nearest

STARTER = "starter"
_PACKAGE = Path(__file__).parent.parent
SCHEMA = _PACKAGE / "spec" / "model.schema.json"
_SCHEMA_COMMENT = f"# yaml-language-server: $schema={SCHEMA.name}\n".encode()


def examples() -> dict[str, Path]:
    """The folder of each case study, and of the lessons."""
    # A wheel holds them inside the package, and a checkout beside it.
    root = _PACKAGE if (_PACKAGE / "case_studies").is_dir() else _PACKAGE.parent
    folders = [*sorted(root.glob("case_studies/[a-z]*")), root / "lessons"]
    return {folder.name: folder for folder in folders if folder.is_dir()}


def _contents(source: Path) -> dict[str, bytes]:
    paths = (path for path in sorted(source.iterdir()) if not path.name.startswith("."))
    return {path.name: _as_copied(path) for path in paths if path.is_file()}


def _as_copied(path: Path) -> bytes:
    raw = path.read_bytes()
    if path.suffix == ".csv" and not raw.isascii():  # so that Excel shows its accents
        return BOM_UTF8 + raw.removeprefix(BOM_UTF8)
    return _SCHEMA_COMMENT + raw if path.suffix == ".yaml" else raw


def new(
    example: Annotated[
        str, typer.Argument(help=f"What to copy: {listed(examples(), 'or', most=20)}.")
    ] = STARTER,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where. [default: here, or a folder named for the example]"
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Write a commented starter model, or a copy of a case study or the lessons."""
    known = examples()
    if example not in known:
        raise InputError(
            f"There is no example {example!r}.{nearest(example, known)} "
            f"The choices are {listed(known, most=20)}."
        )
    folder, files = out or Path("." if example == STARTER else example), _contents(known[example])
    if example == STARTER:  # it goes among the user's own files, and they will change its answer
        del files["README.md"]
    has_model = "model.yaml" in files
    # These files are there to be edited, so none is ever dxecon's to replace.
    if not force and (taken := [folder / name for name in files if os.path.lexists(folder / name)]):
        raise InputError(
            f"{listed(taken)} would be overwritten, so nothing was written. Choose another "
            "folder with --out, or add --force to replace what is there."
        )
    if has_model and not os.path.lexists(folder / SCHEMA.name):
        files[SCHEMA.name] = SCHEMA.read_bytes()

    from dxecon.store.files.atomic_write import replace_files

    replace_files(folder, files)
    say(f"Wrote {listed([str(folder / name) for name in files], most=20)}.")
    target = str(folder / ("model.yaml" if has_model else "README.md"))
    quoted = f'"{target}"' if " " in target else target
    say(f"Next: {'dxecon run' if has_model else 'read'} {quoted}")
