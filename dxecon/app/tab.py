"""One browser tab: which work it shows, and what it does for each request from its page."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dxecon.app import figures, jobs, results, uploads, views
from dxecon.app.draft import Attachment, Draft
from dxecon.app.form import evidence
from dxecon.app.form.edits import EDITS, edited
from dxecon.app.library import Library
from dxecon.app.wording import plainly
from dxecon.app.work import Work
from dxecon.errors import DxeconError, InputError

Ask = Mapping[str, Any]
VIEWS = ("start", "evidence", "decision", "explore")
NOT_CURRENT = "This needs the results of the model as it now stands. Try again once they are shown."


class Tab:
    """`changed` is called, from any thread, whenever `page` may have something new to give."""

    def __init__(
        self,
        library: Library,
        examples: Mapping[str, Path],
        first: Draft | None = None,
        changed: Callable[[], object] = lambda: None,
    ) -> None:
        self._library, self._examples, self._first, self._changed = (
            library,
            examples,
            first,
            changed,
        )
        if first:
            library.remember(first)
        self.work: Work | None = None
        self.view = "start"
        # By the id of a control: why its request was refused, or what else it did.
        self.messages: dict[str, views.Message] = {}
        self._gesture, self._is_drawing = "", False

    def answer(self, ask: Ask) -> None:
        """A request that is refused changes nothing."""
        name, control = ask["do"], ask.get("id", "page")
        given = {
            key: own for key, own in ask.items() if key not in ("do", "id", "gesture", "number")
        }
        anywhere = (self.go, self.begin, self.open, self.delete)
        of_work = (
            *(self.undo, self.redo, self.pin, self.unpin, self.return_to_pinned),
            *(self.write, self.attach, self.keep_people),
            *(self.move, self.reset, self.add_slider, self.draw),
        )
        actions: dict[str, Callable[..., None]] = {a.__name__: a for a in (*anywhere, *of_work)}
        self._gesture = str(ask.get("gesture", ""))
        # Leaving a field for the next must not wipe what was said of it.
        self.messages = (
            {}
            if name not in EDITS
            else {
                key: own for key, own in self.messages.items() if own.is_refusal and key != control
            }
        )
        try:
            with nullcontext() if actions.get(name) in anywhere else self._work.lock:
                if name in EDITS:
                    self._edit(name, given, control)
                else:
                    actions[name](**given)
        except DxeconError as error:
            typed = given.get("value") if name.startswith("set_") or "name" in name else None
            lead = f"“{typed[:40]}” was not taken. " if isinstance(typed, str) and typed else ""
            self.messages[control] = views.Message(lead + plainly(error), is_refusal=True)

    def page(self) -> dict[str, Any]:
        """All that the page shows, as a function of the work."""
        if self.work and self.work.is_deleted:
            self._show(None, "start")
        with self.work.lock if self.work else nullcontext():
            is_drawing = self.view == "evidence" and self._draw_fits()
            return views.page(
                self.work, self.view, self.messages, self._library, self._examples, is_drawing
            )

    def to_download(self) -> tuple[Draft, bool]:
        """The draft, once it is known to run; and whether rows of people may go with it."""
        with self._work.lock:
            work = self._work
            if not (work.current and work.current.is_checked):
                raise InputError(NOT_CURRENT)
            return work.draft, work.kept.keeps_people

    def close(self) -> None:
        self._show(None, "start")

    def go(self, work: str = "", view: str = "") -> None:
        """To an address. The bare one takes up the model that was named, or the latest work."""
        found = None
        if work:
            try:
                found = self._library.open(work)
            except InputError:
                self._show(None, "start")
                raise
        elif self._first:
            found = self._library.of_file(self._first)
        elif not view:
            for latest in self._library.listings()[:1]:
                with suppress(InputError):
                    found = self._library.open(latest.name)
        self._show(found, view if view in VIEWS else found.kept.view if found else "start")

    def begin(self, example: str = "", files: Any = (), sheet: str = "") -> None:
        """With a table of evidence."""
        if example:
            tables = {"studies.csv": (self._examples[example] / "studies.csv").read_bytes()}
        else:
            tables = uploads.received(files)
        ((name, raw),) = tables.items()
        draft = evidence.draft_of_table(name, raw, sheet.strip())
        self._show(self._library.new(draft, "evidence"), "evidence")

    def open(self, example: str = "", files: Any = ()) -> None:
        """A whole model."""
        sent = uploads.folder_files(self._examples[example]) if example else uploads.received(files)
        self._show(self._library.new(uploads.draft_of_files(sent), "explore"), "explore")

    def delete(self, work: str) -> None:
        self._library.delete(work)

    def undo(self) -> None:
        self._travel(self._work.undo)

    def redo(self) -> None:
        self._travel(self._work.redo)

    def pin(self) -> None:
        if not (now := self._work.current):
            raise InputError(NOT_CURRENT)
        self._keep(pinned=(self._work.draft, results.summary(now.psa)))

    def unpin(self) -> None:
        self._keep(pinned=None)

    def return_to_pinned(self) -> None:
        if pinned := self._work.kept.pinned:
            self._work.change(pinned[0])

    def write(self, value: str) -> None:
        """The whole text of the model file."""
        if (text := uploads.checked_text(value)) != self._work.draft.text:
            self._work.change(self._work.draft.with_text(text), self._gesture)

    def attach(self, files: Any) -> None:
        sent = uploads.received(files)
        self._work.supply(map(Attachment.of, sent.values()))
        self._work.change(uploads.with_files(self._work.draft, sent))

    def keep_people(self, value: bool) -> None:
        self._work.keep_people(bool(value))

    def move(self, name: str, value: float | str) -> None:
        try:
            number = float(value)
        except ValueError:
            raise InputError("Enter a number, with no unit and no commas.") from None
        self._work.move(name, number, self._gesture)

    def reset(self, name: str = "") -> None:
        draft = self._work.draft
        self._work.change(draft.without_moves([name] if name else draft.moves))

    def add_slider(self, name: str) -> None:
        self._keep(sliders=list(dict.fromkeys([*self._work.kept.sliders, name])))

    def draw(self, value: str) -> None:
        self._keep(strategy=value)

    @property
    def _work(self) -> Work:
        if self.work is None:
            raise InputError("No model is open. Begin one on the Start page.")
        return self.work

    def _edit(self, name: str, arguments: Ask, control: str) -> None:
        before = self._work.draft
        if (draft := edited(before, name, arguments)) is not before:
            self._work.change(replace(draft, remark=""))
            if draft.remark:
                self.messages[control] = views.Message(draft.remark, is_refusal=False)

    def _travel(self, step: Callable[[], None]) -> None:
        """Only one page has the box for rows of people, so a step that changes it says so."""
        before = self._work.kept.keeps_people
        step()
        if (now := self._work.kept.keeps_people) != before:
            state = "now" if now else "no longer"
            text = f"The rows of people are {state} kept with this work and put in the download."
            self.messages["page"] = views.Message(text, is_refusal=False)

    def _keep(self, **changes: object) -> None:
        vars(self._work.kept).update(changes)
        self._work.save()

    def _show(self, work: Work | None, view: str) -> None:
        if self.work:
            self.work.listeners.discard(self._changed)
        self.work, self.view = work, view if work else "start"
        if work:
            with work.lock:
                work.listeners.add(self._changed)
                work.start()
                if view not in ("start", work.kept.view):
                    self._keep(view=view)

    def _draw_fits(self) -> bool:
        """Set going any figure that the Evidence page lacks, and say whether there is one."""
        now = self._work.current
        fits = figures.fits_in(now).values() if now else ()
        missing = [(fit, key) for fit, key in fits if figures.drawn(key) is None]
        if missing and not self._is_drawing:
            fit, key = missing[0]
            self._is_drawing = True

            def draw() -> None:
                try:
                    figures.draw(fit, key)
                finally:
                    self._is_drawing = False
                    self._changed()

            jobs.in_background(draw, jobs.Job())
        return bool(missing)
