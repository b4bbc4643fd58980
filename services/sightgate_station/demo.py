"""`sightgate demo`: draw parts, train on them, and run a simulated line through a real station."""

import asyncio
import itertools
import os
import socket
import sys
import threading
import time
import uuid
import webbrowser
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import sightgate
from sightgate.data.exchange.read import read_labelled
from sightgate.events.convert import outcome_from_wire
from sightgate.events.topics import Subscription
from sightgate.progress import SILENT
from sightgate.recipe import Recipe
from sightgate.rules.access import Role
from sightgate.rules.verdict import GOOD, Outcome, Risk
from sightgate.simulator.line import SimulatedPart, run_line, write_dataset
from sightgate.simulator.parts import Defect
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest.intake import Arrival, OverloadedError
from sightgate_retraining.datasets.exchange import import_items
from sightgate_review.accounts import registry
from sightgate_station import terminal
from sightgate_station.backends import Backend, station_backend
from sightgate_station.feed import print_decision
from sightgate_station.serve import listen, serving
from sightgate_station.station import Station

LINE = "demo"
# Each gets every seventh part, so that the Review and Collect pages have work.
ASSISTED_LINE, NEW_LINE = "assisted", "new-line"
_CRITERIA = "Reject any scratch, pit, rust, chipped edge or missing hole.\nTurning marks and shading are normal."
_SPLITS = {"train": {GOOD: 150} | dict.fromkeys(Defect, 15), "test": {GOOD: 100} | dict.fromkeys(Defect, 8)}


def run_demo(folder: Path, *, parts: int, rate: float, port: int, browser: bool, backbones: Sequence[str]) -> None:
    data, model, report = folder / "data", folder / "model", folder / "report.html"
    if model.exists():
        terminal.say(f"Using the model in {model}. Delete {folder} to start again.", "bold")
    else:
        terminal.say(f"1. Drawing steel flanges into {data}", "bold")
        write_dataset(data, _SPLITS)
        terminal.say(f"2. sightgate train {data} --out {model}", "bold")
        progress = terminal.TerminalProgress()
        terminal.print_model(sightgate.train(data, model, backbones=backbones, progress=progress), model)
        terminal.say(f"3. sightgate evaluate {model} {data} --report {report}", "bold")
        terminal.print_evaluation(sightgate.evaluate(model, data, report=report, progress=progress))
    listener, url = listen("127.0.0.1", port)
    terminal.say(f"4. A simulated line, through the station at {url}. Ctrl-C stops it.", "bold")
    with station_backend(folder / "state") as backend:
        with registry(backend.database) as changes:
            if not changes.account(LINE):
                changes.add(LINE, Role.ADMIN)
            link = url + changes.link(LINE)
        terminal.say(f"Open {link} (it signs in once)", "bold")
        # With no display, Python would start a text browser in this terminal.
        has_display = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        if browser and has_display and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        tally = asyncio.run(_run_line(backend, data, model, listener, parts, rate))
    for truth in ("good", "defective", "badly lit or blurred"):
        counts = ", ".join(f"{tally[truth, outcome]} {outcome}" for outcome in Outcome)
        terminal.out.print(f"{truth.capitalize()} parts: {counts}")
    terminal.say(f"The report is {report}.")


async def _run_line(
    backend: Backend, data: Path, model: Path, listener: socket.socket, parts: int, rate: float
) -> Counter[tuple[str, Outcome]]:
    under_way: dict[str, SimulatedPart] = {}
    tally: Counter[tuple[str, Outcome]] = Counter()

    def show(decisions: Sequence[pb.Decision]) -> tuple[()]:
        for decision in decisions:
            if decision.line == LINE and (part := under_way.pop(decision.part, None)):
                truth = "badly lit or blurred" if part.fault else "defective" if part.defect else "good"
                tally[truth, outcome_from_wire(decision.outcome)] += 1
                if parts:  # an endless list would push the link off the screen
                    print_decision(decision, f" ({', '.join(filter(None, (part.defect or GOOD, part.fault)))})")
        return ()

    listeners = [Subscription(name="terminal", events=(pb.Decision,), handle=show)]
    recipes = [
        Recipe(line=LINE, model=str(model), criteria=_CRITERIA, audit_rate=0.05),
        Recipe(line=ASSISTED_LINE, model=str(model), criteria=_CRITERIA, risk=Risk.ASSIST),
        Recipe(line=NEW_LINE),
    ]
    station = Station(backend, recipes, listeners=listeners)
    # So that the Models page can retrain on more than the reviews.
    import_items(station.workshop, LINE, read_labelled(data, None, data, progress=SILENT), LINE, SILENT)
    line, numbers = itertools.islice(run_line(seed=1), parts or None), itertools.count()
    async with serving(station, listener) as stopped:
        while not stopped.done():
            pause = asyncio.create_task(asyncio.sleep(1 / rate))
            if (part := await asyncio.to_thread(next, line, None)) is None:
                break
            under_way[part.name] = part
            await _send(station, LINE, part)
            if next(numbers) % 7 == 0:
                await _send(station, ASSISTED_LINE, part)
                await _send(station, NEW_LINE, part)
            await pause
    return tally


async def _send(station: Station, line: str, part: SimulatedPart) -> None:
    arrival = Arrival(
        line=line, part=part.name, view=None, content=part.png, captured_at=time.time(), key=uuid.uuid4().hex
    )
    while True:
        try:
            await asyncio.to_thread(station.intake.accept, arrival)
            return
        except OverloadedError:
            await asyncio.sleep(0.1)
