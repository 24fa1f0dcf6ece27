"""Whom the server answers, and how its jobs keep apart."""

import asyncio
import logging
import socket
import sys
import threading

import pytest

from dxecon.app import jobs
from dxecon.app.guard import Guard
from dxecon.errors import warn


def test_one_long_job_neither_stops_another_nor_talks_to_it(tmp_path):
    release, logger, said = threading.Event(), logging.getLogger("dxecon.fit"), []

    def long():
        logger.info("Fitting")
        logger.info("Saving to %s", tmp_path)
        warn("its own")
        assert release.wait(10)
        return jobs.warnings_so_far()

    async def both():
        slow = asyncio.create_task(jobs.in_thread(long, jobs.Job(said.append)))
        quick = await jobs.in_thread(jobs.warnings_so_far, jobs.Job())
        release.set()
        return await slow, quick

    with jobs.routed():
        assert asyncio.run(both()) == (["its own"], [])
    assert said == ["Fitting"]


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"host": "127.0.0.1:8000", "origin": "http://127.0.0.1:8000"}, True),
        ({"host": "localhost:8000"}, True),
        ({"host": "other.example:8000", "origin": "http://other.example:8000"}, False),
        ({"host": "127.0.0.1:8000", "origin": "http://other.example"}, False),
        ({"host": "127.0.0.1:8000", "origin": "http://127.0.0.1:8888"}, False),
        ({"host": "127.0.0.1:8000", "origin": "null"}, False),
        ({}, False),
    ],
)
def test_only_the_apps_own_page_is_answered(kind, headers, allowed):
    reached = []

    async def inner(*_):
        reached.append(True)

    async def send(_):
        pass

    raw = [(key.encode(), value.encode()) for key, value in headers.items()]
    asyncio.run(Guard(inner, 8000)({"type": kind, "method": "GET", "headers": raw}, None, send))
    assert bool(reached) == allowed


def test_the_command_says_plainly_why_it_cannot_start(cli, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = cli("app", "--port", taken.getsockname()[1])
    assert status == 2 and "another program is using it" in error
    status, _, error = cli("app", tmp_path / "none.yaml")
    assert status == 2 and "no such file" in error
    monkeypatch.setitem(sys.modules, "shiny", None)
    status, _, error = cli("app")
    assert status == 2 and "dxecon[app]" in error
