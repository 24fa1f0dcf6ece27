"""The Shiny app. The page sends each request as the input `ask`, and is sent what has changed."""

import asyncio
import base64
import errno
import logging
import os
import re
import socket
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from shiny import App, Inputs, Outputs, Session, reactive, ui

from dxecon.app import downloads, views
from dxecon.app.collecting import collect_promptly
from dxecon.app.guard import ADDRESS, Guard
from dxecon.app.jobs import Job, in_thread, routed
from dxecon.app.library import Library
from dxecon.app.tab import Ask, Tab
from dxecon.app.uploads import MAX_MEGABYTES, draft_of_model
from dxecon.app.wording import plainly
from dxecon.app.work import UNEXPECTED
from dxecon.decision.model import Model
from dxecon.errors import DxeconError, InputError
from dxecon.files import MEGABYTE

T = TypeVar("T")


class Conversation:
    """A tab's requests are answered in order, and its page is sent whenever it may have changed."""

    def __init__(self, make_tab: Callable[[Callable[[], object]], Tab], session: Session) -> None:
        self._session, self._loop = session, asyncio.get_running_loop()
        self._asks: deque[Ask] = deque()
        self._awake, self._has_ended = asyncio.Event(), False
        self._tab = make_tab(self._wake)
        self._answered = 0  # the number of the last request
        self._sent: dict[str, str] = {}
        self._making: asyncio.Task[None] | None = None  # a download
        self._talking = asyncio.create_task(self._talk())

    def hear(self, ask: Ask) -> None:
        self._asks.append(ask)
        self._awake.set()

    def end(self) -> None:
        """What the page asked for as it closed is still done."""
        self._has_ended = True
        self._awake.set()
        if self._making:
            self._making.cancel()

    def _wake(self) -> None:
        with suppress(RuntimeError):  # the app has stopped
            self._loop.call_soon_threadsafe(self._awake.set)

    async def _talk(self) -> None:
        while self._asks or not self._has_ended:
            await self._awake.wait()
            while self._asks:
                ask = self._asks.popleft()
                if ask["do"] == "download":
                    self._making = self._making or asyncio.create_task(self._download(ask))
                else:
                    await self._safely(partial(self._tab.answer, ask), ask)
                self._answered = ask.get("number", 0)
            self._awake.clear()
            if not self._has_ended:
                await self._send(await self._safely(self._tab.page, {}) or views.failure())
        self._tab.close()

    async def _send(self, page: dict[str, Any]) -> None:
        new = {key: html for key, html in page["parts"].items() if self._sent.get(key) != html}
        self._sent |= new
        if self._making:
            page |= {"busy": True, "progress": "Writing the download"}
        message = page | {"parts": new, "answered": self._answered}
        await self._session.send_custom_message("page", message)

    async def _download(self, ask: Ask) -> None:
        def make() -> dict[str, object]:
            draft, with_people = self._tab.to_download()
            name, raw = downloads.download(ask["kind"], draft, with_people=with_people)
            if not (self._tab.work and self._tab.work.draft.is_same(draft)):
                raise InputError("The model changed while that was being written. Ask again.")
            return {"name": name, "data": base64.b64encode(raw).decode()}

        try:
            if file := await self._safely(make, ask):
                await self._session.send_custom_message("file", file)
        finally:
            self._making = None
            self._awake.set()

    async def _safely(self, work: Callable[[], T], ask: Ask) -> T | None:
        try:
            return await in_thread(work, Job())
        except DxeconError as error:
            text = plainly(error)
        except Exception:
            logging.getLogger("uvicorn.error").exception("A request from the page failed.")
            text = UNEXPECTED
        self._tab.messages[ask.get("id", "page")] = views.Message(text, is_refusal=True)
        return None


def create_app(examples: Mapping[str, Path], model: Model | None = None) -> App:
    make_tab = partial(Tab, Library(), examples, draft_of_model(model) if model else None)

    def server(input: Inputs, output: Outputs, session: Session) -> None:
        conversation = Conversation(make_tab, session)
        session.on_ended(conversation.end)

        @reactive.effect
        @reactive.event(input.ask)
        def _() -> None:
            conversation.hear(input.ask())

    static = Path(__file__).with_name("static")
    app = App(ui.page_html(views.shell()), server, static_assets={"/static": static})
    # Shiny turns on its spinners with an inline script, which the page's policy would refuse.
    assert isinstance(app.ui, dict)
    app.ui["html"] = re.sub(r"<script>.*?</script>", "", app.ui["html"])
    return app


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((ADDRESS, port))
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        cause = "another program is using it" if taken else os.strerror(error.errno or 0).lower()
        raise InputError(
            f"The app cannot have port {port}: {cause}. Choose another with --port, or --port 0 "
            "for any that is free."
        ) from None


def serve(app: App, port: int, ready: Callable[[str], object]) -> None:
    """Serve until interrupted. `ready` gets the address, once a browser can ask for it."""
    with listen(port) as listener, routed():
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            Guard(app, port),
            log_level="warning",
            proxy_headers=False,
            ws_max_size=2 * MAX_MEGABYTES * MEGABYTE,  # base64 takes a third more
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # a busy computer is no reason to drop a tab
            timeout_graceful_shutdown=2,
        )
        collect_promptly()
        ready(f"http://{ADDRESS}:{port}")
        uvicorn.Server(config).run([listener])
