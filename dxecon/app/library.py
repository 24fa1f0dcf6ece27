"""The user's work, kept in a folder on their own computer.

Each piece has a folder with `work.json` and, under their SHA-256, its texts and files. Every file
is written under another name and then moved into place, so a crash leaves the last whole state.
"""

import json
import os
import re
import secrets
import shutil
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from dxecon.app.draft import Attachment, Draft, Move
from dxecon.app.work import Kept, Work
from dxecon.errors import InputError, listed
from dxecon.files import File
from dxecon.retrying import retrying
from dxecon.tables import coda

FORMAT = 1
INDEX = "work.json"
MOST_OPEN = 4  # pieces of work whose results stay in memory with no tab to show them
_NAME = re.compile(r"[0-9a-f]{12}")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_PLAIN = ("view", "sliders", "strategy", "people", "keeps_people")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError)


@dataclass(frozen=True)
class Listing:
    name: str
    title: str
    changed: datetime
    files: str  # their names, which tell apart work with one title


class Library:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(
            os.environ.get("DXECON_WORK") or user_data_path("dxecon") / "work"
        )
        self._lock = threading.RLock()
        self._open: dict[str, Work] = {}  # the one used longest ago first
        self._contents: dict[str, bytes] = {}  # of files that are not kept, by their digests
        self._ordinary: dict[str, set[str]] = {}  # by work, the digests of files that may be kept

    def listings(self) -> list[Listing]:
        """The latest first."""
        found = []
        for path in self.folder.glob(f"*/{INDEX}"):
            with suppress(*_DAMAGE):
                index = json.loads(path.read_bytes())
                title, names = str(index["title"]), index["draft"]["files"]
                files = listed(names, most=3) if names else ""
                changed = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
                found.append(Listing(path.parent.name, title, changed, files))
        return sorted(found, key=lambda own: own.changed, reverse=True)

    def new(self, draft: Draft, view: str) -> Work:
        with self._lock:
            return self._begun(secrets.token_hex(6), Kept(draft, view=view))

    def of_file(self, draft: Draft) -> Work:
        """The work that began with this very model, or else a new one."""
        whole = json.dumps([draft.text, {name: own.digest for name, own in draft.files.items()}])
        name = Attachment.of(whole.encode()).digest[:12]
        with self._lock:
            try:
                return self.open(name)
            except InputError:
                return self._begun(name, Kept(draft))

    def open(self, name: str) -> Work:
        with self._lock:
            if name in self._open:
                return self._held(self._open.pop(name))
            try:
                kept = self._read(self._folder_of(name))
            except _DAMAGE:
                raise InputError(
                    "That work is no longer kept here, or its file is damaged."
                ) from None
            return self._held(Work(name, kept, self._save))

    def delete(self, name: str) -> None:
        with self._lock:
            if work := self._open.pop(name, None):
                work.delete()
            shutil.rmtree(self._folder_of(name), ignore_errors=True)

    def _folder_of(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError("There is no such work.")
        return self.folder / name

    def _begun(self, name: str, kept: Kept) -> Work:
        work = self._held(Work(name, kept, self._save))
        work.save()
        return work

    def _held(self, work: Work) -> Work:
        self._open[work.name] = work
        idle = [own for own in self._open.values() if not (own.listeners or own.unsaved)]
        for own in idle[:-MOST_OPEN]:
            self._open.pop(own.name).close()
        return work

    def remember(self, draft: Draft) -> None:
        """Any work that lacks one of its files can have it from here."""
        self._contents |= {own.digest: own.raw for own in draft.files.values() if own.raw}

    def _save(self, name: str, kept: Kept) -> None:
        folder, blobs = self._folder_of(name), dict[str, bytes]()
        pinned = [kept.pinned[0]] if kept.pinned else []
        drafts = [kept.draft, *kept.past, *kept.future, *pinned]
        allowed = self._to_keep(name, kept)
        for own in (own for draft in drafts for own in draft.files.values()):
            if own.raw is not None:
                (blobs if own.digest in allowed else self._contents)[own.digest] = own.raw

        def text(words: str) -> str:
            blobs[(own := Attachment.of(words.encode())).digest] = words.encode()
            return own.digest

        def written(draft: Draft) -> dict[str, Any]:
            return {
                "text": text(draft.text),
                "unmoved": text(draft.unmoved),
                "files": {key: own.digest for key, own in draft.files.items()},
                "moves": {key: asdict(move) for key, move in draft.moves.items()},
                "set_aside": draft.set_aside,
                "keeps_people": draft.keeps_people,
            }

        index = {
            "format": FORMAT,
            "title": kept.draft.title,
            "draft": written(kept.draft),
            "past": list(map(written, kept.past)),
            "future": list(map(written, kept.future)),
            "pinned": kept.pinned and [written(kept.pinned[0]), kept.pinned[1]],
            **{key: getattr(kept, key) for key in _PLAIN},
        }
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        there = {path.name for path in folder.iterdir() if _DIGEST.fullmatch(path.name)}
        for digest in blobs.keys() - there:
            _write(folder / digest, blobs[digest])
        _write(folder / INDEX, json.dumps(index).encode())
        for digest in there - blobs.keys():
            retrying((folder / digest).unlink, missing_ok=True)

    def _to_keep(self, name: str, kept: Kept) -> set[str]:
        """A file is kept once the model has named it, unless it was ever named as one of people."""
        draft, ordinary = kept.draft.before_moves, self._ordinary.setdefault(name, set())
        people = {draft.files[own].digest for own in draft.people_files}
        kept.people = sorted({*kept.people, *people})
        for key, own in draft.files.items():
            if own.digest not in ordinary and own.raw is not None:
                is_chain = bool(draft.named_files) and coda.is_coda(File(Path(key), own.raw))
                ordinary |= {own.digest} if key in draft.named_files or is_chain else set()
        return ordinary if kept.keeps_people else ordinary - {*kept.people}

    def _read(self, folder: Path) -> Kept:
        index = json.loads((folder / INDEX).read_bytes())
        if index["format"] != FORMAT:
            raise ValueError(index["format"])
        blobs = {p.name: p.read_bytes() for p in folder.iterdir() if _DIGEST.fullmatch(p.name)}
        self._ordinary[folder.name] = set(blobs)

        def move(saved: dict[str, Any]) -> Move:
            needs = tuple((tuple(keys), entry) for keys, entry in saved["needs"])
            whole = Move(**saved)
            return replace(whole, keys=tuple(whole.keys), track=tuple(saved["track"]), needs=needs)

        def draft(saved: dict[str, Any]) -> Draft:
            return Draft(
                text=blobs[saved["text"]].decode(),
                unmoved=blobs[saved["unmoved"]].decode(),
                files={
                    name: Attachment(digest, blobs.get(digest, self._contents.get(digest)))
                    for name, digest in saved["files"].items()
                },
                moves={name: move(own) for name, own in saved["moves"].items()},
                set_aside=saved["set_aside"],
                keeps_people=saved.get("keeps_people"),
            )

        def readable(every: list[dict[str, Any]]) -> list[Draft]:
            return [draft(own) for own in every if {own["text"], own["unmoved"]} <= blobs.keys()]

        pinned = readable(index["pinned"][:1]) if index["pinned"] else []
        return Kept(
            draft(index["draft"]),
            past=readable(index["past"]),
            future=readable(index["future"]),
            pinned=(pinned[0], index["pinned"][1]) if pinned else None,
            **{key: index[key] for key in _PLAIN},
        )


def _write(path: Path, raw: bytes) -> None:
    new = path.with_name(f"{os.getpid()}.new")
    new.write_bytes(raw)
    retrying(new.replace, path)
