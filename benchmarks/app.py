"""The app's sliders.

The diabetes case with 10,000 draws, and the stool-testing programme with its capacity limit,
moved over the page's own websocket. Seconds are the server's, from a move until it is saved and the
page has every figure and the verdict. The browser's painting is not counted, nor the fresh run that
checks a slider at rest. The peer is a whole `dxecon run` of the diabetes case with its fits cached.

The programme's slowest moves come after persistence is put at its top, where a person's lasting
error needs up to 265 points of quadrature. So its moves end with one to there, and then one of
every other slider.

The server's memory is still rising during the first moves. In a run of 1,400 it was level from
about the 280th, between 400 and 435 MB.
"""

import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from typing import NamedTuple

from benchmarks.measuring import CASES, dxecon, need_python, sized, so_far
from benchmarks.section import Section

MODEL = CASES / "diabetes" / "model.yaml"
SLIDER = re.compile(
    r'data-kind="(\w+)" data-name="([^"]+)".*?\smin="(\S+)" max="(\S+)" step="(\S+)"', re.DOTALL
)
COHORT_VALUE = "hr_care"  # moving it runs both Markov cohorts again
PERSISTENCE = "FIT.persistence.lasting"
DRAG = 10  # moves of one slider in a row


class Move(NamedTuple):
    kind: str
    seconds: float
    megabytes: float


def drags(server: subprocess.Popen, count: int, more: dict, top: str) -> list[Move]:
    """Of each slider that the page shows in turn, after the request `more`.

    Then the slider `top`, if any, goes to its end, and each of the others is moved once more.
    """
    from websockets.sync.client import connect

    address = re.search(r"http://(\S+)", server.stdout.readline())[1]
    with connect(f"ws://{address}/websocket/", proxy=None, ping_interval=None) as page:
        numbers, parts = itertools.count(1), {}

        def ask(settle: bool = False, **request: object) -> str:
            request["number"] = number = next(numbers)
            page.send(json.dumps({"method": "update", "data": {"ask": request}}))
            for sent in (json.loads(message).get("custom", {}).get("page") for message in page):
                parts.update(sent["parts"] if sent else {})
                if sent and sent["answered"] == number and not (settle and sent["busy"]):
                    break
            assert 'data-current="true"' in parts["view"], parts["view"]
            return parts["view"]

        page.send(json.dumps({"method": "init", "data": {}}))
        ask(do="go", settle=True)
        view, found, generator = ask(settle=True, **more), [], random.Random(1)
        names = [name for _, name, *_ in SLIDER.findall(view)]
        last = list(dict.fromkeys([top, *names])) if top else []
        for at, name in enumerate([names[i // DRAG % len(names)] for i in range(count)] + last):
            kind, _, *track = next(own for own in SLIDER.findall(view) if own[1] == name)
            low, high, step = map(float, track)
            value = low + step * generator.randint(0, round((high - low) / step))
            value = high if at == count else value
            before, _ = so_far(server.pid)
            view = ask(do="move", name=name, value=round(value, 9), gesture=name)
            after, megabytes = so_far(server.pid)
            found.append(Move(kind, after - before, megabytes))
    return found


def served(case: str, count: int, more: dict, top: str = "") -> list[Move]:
    command = [sys.executable, "-m", "dxecon", "app", CASES / case / "model.yaml", "--port", "0"]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"DXECON_WORK": folder}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=environment
        ) as server:
            try:
                return drags(server, count, more, top)
            finally:
                server.terminate()


def measure(section: Section) -> None:
    need_python("shiny")
    fifth = sized(70, least=2)
    with tempfile.TemporaryDirectory() as folder:
        dxecon("check", MODEL)  # this caches the fits
        run = dxecon("run", MODEL, "--out", folder).seconds
    moves = served("diabetes", 5 * fifth, {"do": "add_slider", "name": COHORT_VALUE})
    rounds = served("stool_testing", sized(70, least=2), {"do": "go"}, PERSISTENCE)
    times: dict[tuple[str, str], list[float]] = {}
    for model, own in {"diabetes": moves, "stool testing": rounds}.items():
        for move in own:
            times.setdefault((model, move.kind), []).append(move.seconds)
    section.table(
        {
            "Model": model,
            "Slider": kind,
            "Moves": len(own),
            "Median seconds": statistics.median(own),
            "Slowest": max(own),
        }
        for (model, kind), own in times.items()
    )
    first, last = (max(one.megabytes for one in part) for part in (moves[:fifth], moves[-fifth:]))
    section.text(
        f"The whole run took {run:.1f} s. The server held at most {first:.0f} MB in the first "
        f"{fifth} moves, and {last:.0f} MB in the last."
    )
    section.at_least("The run over the slowest move", run / max(one.seconds for one in moves), 20)
    section.at_most("The slowest move of the programme, s", max(one.seconds for one in rounds), 1)
    section.at_most("Growth in memory, %", 100 * (last / first - 1), 5)
