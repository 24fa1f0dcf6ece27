"""Files from the page. Their names never become paths on this computer."""

import base64
import io
import posixpath
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from dxecon.app.draft import MODEL, Attachment, Draft, normalised, texts_in
from dxecon.decision.model import Model
from dxecon.errors import InputError, listed
from dxecon.files import MEGABYTE, File, PersonalFile, decode, split_sheet
from dxecon.loading import MAX_MEGABYTES as MOST_TEXT
from dxecon.spec.yaml_reader import read_yaml

MAX_MEGABYTES = 20
MAX_FILES = 200
MODEL_ENDINGS = (".yaml", ".yml", ".yaml.txt")  # the last is as Notepad saves one
UTF8_FLAG = 0x800
_HIDDEN = re.compile(r"(^|/)(__MACOSX/|\.[^./])")
TOO_LARGE = f"That is over the limit of {MAX_MEGABYTES} MB or {MAX_FILES} files."


def received(sent: Iterable[Mapping[str, str]]) -> dict[str, bytes]:
    files = {file["name"]: base64.b64decode(file["data"]) for file in sent}
    _check_sizes([len(raw) for raw in files.values()])
    return files


def folder_files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def draft_of_files(files: Mapping[str, bytes]) -> Draft:
    """The one model among these files, any of which may be a zip file of others."""
    files = _unpacked(files)
    models = [name for name in files if name.lower().endswith(MODEL_ENDINGS)]
    if named := [name for name in models if PurePosixPath(name).name == MODEL]:
        top = min(name.count("/") for name in named)  # any deeper are copies, or earlier results
        models = [name for name in named if name.count("/") == top]
    if len(models) != 1:
        raise InputError(
            f"Choose one model file, whose name ends in .yaml, together with its data. You chose "
            f"{listed(files)}." + ("" if models else " To begin from a table, upload it as one.")
        )
    text = checked_text(decode(files[models[0]], Path(models[0])))
    # The page drops the place from messages about MODEL, but no editor shows this one's line yet.
    read_yaml(text, f"./{MODEL}" if models[0] == MODEL else models[0])
    folder = posixpath.dirname(f"/{models[0]}")
    others = {
        _as_in(text, posixpath.relpath(f"/{name}", folder)): Attachment.of(raw)
        for name, raw in files.items()
        if not name.lower().endswith(MODEL_ENDINGS)
    }
    return self_contained(Draft(text, others))


def draft_of_model(model: Model) -> Draft:
    """A model that was read from disk, with the files that it read."""
    first, *others = model.structure.place.origin.files.items()
    files = {}
    for name, file in others:
        whole = file.contents if isinstance(file, PersonalFile) else file
        assert isinstance(whole, File)
        files[name] = Attachment.of(whole.raw)
    return self_contained(Draft(normalised(decode(first[1].raw, first[1].path)), files))


def checked_text(text: str) -> str:
    if len(text.encode(errors="replace")) > MOST_TEXT * MEGABYTE:
        raise InputError(f"The model file is over the limit of {MOST_TEXT} MB.")
    return normalised(text).encode(errors="replace").decode()


def self_contained(draft: Draft) -> Draft:
    """With each file that it names under that name, and within the model's own folder."""
    files = dict(draft.files)
    for keys, text in texts_in(draft.written):
        name, sheet = split_sheet(text)
        if keys[0] in ("title", "about") or not (called := draft.files_called(name)):
            continue
        path = PureWindowsPath(name)
        if not (exact := [own for own in called if _plain(own) == _plain(name)]) and called[1:]:
            continue  # reading the model will say which is missing
        source = (exact or called)[0]
        if not _is_inside(path):
            inside = PureWindowsPath(*(part for part in path.parts[-2:] if _is_inside(part)))
            while inside.as_posix() in files and files[inside.as_posix()] != draft.files[source]:
                inside = "elsewhere" / inside
            name = inside.as_posix()
            draft = draft.put(keys, f"{name}#{sheet}" if sheet else name)
        elif _plain(source) == _plain(name) or not path.parent.parts:
            continue
        # What lay beside it, as the chains of CODA output do, moves with it.
        for other, attachment in draft.files.items():
            if PureWindowsPath(other).parent == PureWindowsPath(source).parent:
                new = (PureWindowsPath(name).parent / PureWindowsPath(other).name).as_posix()
                if other == source or other not in draft.named_files:
                    files.pop(other, None)
                    files[new] = attachment
    return replace(draft, files=files)


def with_files(draft: Draft, files: Mapping[str, bytes]) -> Draft:
    """With these added, or in place of its files of the same names."""
    changed = dict(draft.files)
    for given, raw in files.items():
        name = _as_in(draft.text, given)
        if len(called := draft.files_called(name)) > 1:
            raise InputError(f"{name} could be {listed(called, 'or')}. Open a zip file instead.")
        changed[called[0] if called else PureWindowsPath(name).name] = Attachment.of(raw)
    return replace(draft, files=changed)


def _as_in(text: str, name: str) -> str:
    """A Mac stores a name's accents apart from their letters, as nobody types them."""
    return name if PurePosixPath(name).name in text else unicodedata.normalize("NFC", name)


def _plain(name: str) -> PureWindowsPath:
    return PureWindowsPath(posixpath.normpath(name.replace("\\", "/")))


def _is_inside(path: str | PureWindowsPath) -> bool:
    path = PureWindowsPath(path)
    return not path.anchor and ".." not in path.parts


def _unpacked(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """With each zip file's members in its place."""
    found = {name: raw for name, raw in files.items() if not name.lower().endswith(".zip")}
    for name in (name for name in files if name not in found):
        found = _unzipped(name, files[name]) | found
        _check_sizes([len(raw) for raw in found.values()])
    return found


def _name_of(member: zipfile.ZipInfo) -> str:
    """Some programs write UTF-8 and do not say so."""
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _unzipped(name: str, raw: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            members = [
                member
                for member in archive.infolist()
                if not (member.is_dir() or _HIDDEN.search(_name_of(member)))
            ]
            _check_sizes([member.file_size for member in members])
            # Given a size, `read` inflates no more than that, whatever the data hold.
            return {_name_of(m): archive.open(m).read(m.file_size) for m in members}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
        raise InputError(
            f"{name}: this zip file is damaged, or has a password. Choose the files themselves."
        ) from None


def _check_sizes(sizes: list[int]) -> None:
    if sum(sizes) > MAX_MEGABYTES * MEGABYTE or len(sizes) > MAX_FILES:
        raise InputError(TOO_LARGE)
