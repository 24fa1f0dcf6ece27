"""One piece of work: its draft, the drafts before it, and what has been computed for it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from dxecon.app import jobs, results
from dxecon.app.draft import Attachment, Draft
from dxecon.app.jobs import Job
from dxecon.app.results import Results
from dxecon.app.wording import Problem, briefly, problem_of
from dxecon.display import number
from dxecon.errors import DxeconError, InputError

MOST_UNDOS = 100
MOST_RETREATS = 7
REST_SECONDS = 0.25  # a slider that has rested twice this long has its model run afresh
UNEXPECTED = "dxecon failed at this, which is its own fault. The terminal has the details."


@dataclass
class Kept:
    """All that outlives the app."""

    draft: Draft
    past: list[Draft] = field(default_factory=list)
    future: list[Draft] = field(default_factory=list)
    pinned: tuple[Draft, dict[str, Any]] | None = None
    view: str = "explore"
    sliders: list[str] = field(default_factory=list)  # those that were asked for
    strategy: str = ""  # whose tree or rounds are drawn
    people: list[str] = field(default_factory=list)  # the digests of files with a row a person
    keeps_people: bool = False


class Work:
    """Every tab that shows it is told of each change. Hold `lock` to read or change it."""

    def __init__(self, name: str, kept: Kept, save: Callable[[str, Kept], None]) -> None:
        self.name, self.kept, self._save = name, kept, save
        self.lock = threading.RLock()
        self.listeners: set[Callable[[], object]] = set()
        self.results: Results | None = None  # the latest, which may be of an earlier draft
        self.problem: Problem | None = None  # of the present draft
        self.progress = ""
        self.stopped: dict[str, str] = {}  # by slider, why it fell short of the last move
        self.colours: dict[str, int] = {}  # by strategy, the colour that it was last drawn in
        self.unsaved = ""  # why it could not be kept
        self.is_deleted = False
        self._job: Job | None = None
        self._gesture = ""
        self._sound: Results | None = None  # the latest that passed every check

    @property
    def draft(self) -> Draft:
        return self.kept.draft

    @property
    def current(self) -> Results | None:
        """The results, if they came from the draft as it stands."""
        found = self.results
        return found if found and found.draft.is_same(self.draft) else None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def start(self) -> None:
        if not (self._job or self.problem or (self.current and self.current.is_checked)):
            self._compute()

    def change(self, draft: Draft, gesture: str = "") -> None:
        """Changes made by one gesture, such as a drag, are undone together."""
        kept = self.kept
        if draft.is_same(self.draft):
            kept.draft = draft
            return self.save()
        if not (gesture and gesture == self._gesture):
            kept.past = [*kept.past, _bare(self.draft)][-MOST_UNDOS:]
        kept.future = []
        self._become(draft, gesture)

    def supply(self, files: Iterable[Attachment]) -> None:
        """Give back to every draft the contents of files that were not kept."""
        whole, kept = {own.digest: own for own in files}, self.kept

        def filled(draft: Draft) -> Draft:
            return replace(draft, files={n: whole.get(f.digest, f) for n, f in draft.files.items()})

        kept.past, kept.future = list(map(filled, kept.past)), list(map(filled, kept.future))
        kept.pinned = kept.pinned and (filled(kept.pinned[0]), kept.pinned[1])
        if not (draft := filled(self.draft)).is_same(self.draft):
            self._become(draft)

    def keep_people(self, value: bool) -> None:
        kept = self.kept
        if value != kept.keeps_people:
            step = replace(_bare(self.draft), keeps_people=kept.keeps_people)
            kept.past, kept.future = [*kept.past, step][-MOST_UNDOS:], []
            kept.keeps_people, self._gesture = value, ""
        self.save()

    def undo(self) -> None:
        self._step(self.kept.past, self.kept.future)

    def redo(self) -> None:
        self._step(self.kept.future, self.kept.past)

    def move(self, name: str, value: float, gesture: str = "") -> None:
        if (now := self.current) is None or name not in now.sliding.names:
            raise InputError("The model has changed. Move this again once its results are shown.")
        before = now.psa.strategies
        self.close()  # or its check would take turns with this move
        self.results = None  # should the move fail, its explorer has results of no draft
        try:
            draft, why = now.sliding.moved(self.draft, name, value)
        except BaseException:
            self._compute()
            raise
        self.results = (
            now if draft.is_same(now.draft) else replace(now, draft=draft, is_checked=False)
        )
        # The tree stays on one strategy while the best changes, unless the move has its own.
        added = [own for own in now.psa.strategies if own not in before]
        moved = now.sliding.strategy_of(name) or self.kept.strategy
        self.kept.strategy = added[0] if added else now.sliding.shown(moved)
        self.change(draft, gesture)
        self.stopped = {name: why}
        self.start()  # where the draft is as it was, its check may be unfinished

    def save(self) -> None:
        try:
            self._save(self.name, self.kept)
            self.unsaved = ""
        except OSError as error:
            self.unsaved = (
                f"This work cannot be kept on this computer ({error.strerror or error}). It lasts "
                "until the app stops, so download the model."
            )
        self.tell()

    def tell(self) -> None:
        for listener in list(self.listeners):
            listener()

    def close(self) -> None:
        if self._job:
            self._job.abandoned, self._job = True, None

    def delete(self) -> None:
        """It is no longer kept, and each tab that shows it is to leave it."""
        self.close()
        self._save, self.is_deleted = lambda name, kept: None, True
        self.tell()

    def _step(self, ahead: list[Draft], behind: list[Draft]) -> None:
        if not ahead:
            return
        if (step := ahead.pop()).keeps_people is None:
            behind.append(_bare(self.draft))
            self._become(step)
        else:
            behind.append(replace(step, keeps_people=self.kept.keeps_people))
            self.kept.keeps_people = step.keeps_people
            self.save()

    def _become(self, draft: Draft, gesture: str = "") -> None:
        self.kept.draft, self._gesture, self.stopped = draft, gesture, {}
        self._compute()
        self.save()

    def _compute(self) -> None:
        self.close()
        draft, self.problem, self.progress = self.draft, None, ""
        job = self._job = Job(lambda text: self._publish(job, progress=text))
        is_shown, began = self.current is not None, time.monotonic()

        def run() -> None:
            if is_shown:
                with self.lock:  # which the page holds while it draws the move
                    taken = time.monotonic() - began
                time.sleep(taken)  # a slow model's slider is moved slowly too
            if not job.abandoned:
                self._run(draft, job)

        jobs.in_background(run, job, after=REST_SECONDS if is_shown else 0)

    def _run(self, draft: Draft, job: Job) -> None:
        try:
            try:
                found = self._checked(draft, job)
            except DxeconError as error:
                if (nearest := self._retreat(draft)) is None:
                    raise
                found = nearest
                with self.lock:
                    if job is self._job:
                        name = list(draft.moves)[-1]
                        value = number(found.sliding.slider(name).value, 6)
                        self.kept.draft = found.draft
                        self.stopped = {name: f"Stopped at {value}. {briefly(error)}"}
                        self.save()
            self._publish(job, results=found, _sound=found, _job=None, progress="")
        except DxeconError as error:
            self._publish(job, results=None, problem=problem_of(error), _job=None, progress="")
        except Exception:
            logging.getLogger("uvicorn.error").exception("A model could not be run.")
            self._publish(job, results=None, problem=Problem(UNEXPECTED), _job=None, progress="")

    def _checked(self, draft: Draft, job: Job | None = None) -> Results:
        found = results.computed(draft)
        if job and not self.current and any(found.run.model.variants.values()):
            # The page need not wait for the scenarios. It gets its own explorer to move meanwhile.
            self._publish(job, results=results.again(found))
        found.sliding.narrow(results.check(found))
        return replace(found, is_checked=True)

    def _retreat(self, draft: Draft) -> Results | None:
        """If sliders alone broke a sound model, go back to the nearest value that works."""
        best = self._sound
        if not (best and draft.moves and (best.draft.unmoved or best.draft.text) == draft.unmoved):
            return None
        name, move = list(draft.moves.items())[-1]
        if name not in best.sliding.names or best.draft.files != draft.files:
            return None
        best = self._checked(best.draft)  # its explorer has been moved since
        slider, bad = best.sliding.slider(name), move.value
        good = slider.value
        for _ in range(MOST_RETREATS):
            middle = round(slider.step * round((good + bad) / 2 / slider.step), 12)
            if not min(good, bad) < middle < max(good, bad):
                break
            try:
                best = self._checked(draft.with_move(name, replace(move, value=middle)))
                good = middle
            except DxeconError:
                bad = middle
        return best

    def _publish(self, job: Job, **found: object) -> None:
        """Nothing that was computed for an earlier draft ever reaches the page."""
        with self.lock:
            if job is not self._job:
                return
            vars(self).update(found)
        self.tell()


def _bare(draft: Draft) -> Draft:
    """A copy that holds nothing computed."""
    return replace(draft, remark="")
