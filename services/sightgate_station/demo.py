"""`sightgate demo`: draw parts, train on them, and run a simulated line through a real station."""

import asyncio
import itertools
import socket
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import sightgate
from sightgate.events.convert import outcome_from_wire
from sightgate.events.topics import Subscription
from sightgate.recipe import Recipe
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.simulator.line import SimulatedPart, run_line, write_dataset
from sightgate.simulator.parts import Defect
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest.intake import Arrival, OverloadedError
from sightgate_station import terminal
from sightgate_station.backends import Backend, station_backend
from sightgate_station.feed import print_decision
from sightgate_station.serve import listen, serving
from sightgate_station.station import Station

LINE = "demo"
_SPLITS = {"train": {GOOD: 150} | dict.fromkeys(Defect, 15), "test": {GOOD: 100} | dict.fromkeys(Defect, 8)}


def run_demo(folder: Path, *, parts: int, rate: float, port: int, backbones: Sequence[str]) -> None:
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
    terminal.print_verdict_heading("PART (AND WHAT WAS DRAWN)")
    with station_backend(folder / "state") as backend:
        tally = asyncio.run(_run_line(backend, model, listener, parts, rate))
    for truth in ("good", "defective", "badly lit or blurred"):
        counts = ", ".join(f"{tally[truth, outcome]} {outcome}" for outcome in Outcome)
        terminal.out.print(f"{truth.capitalize()} parts: {counts}")
    terminal.say(f"The report is {report}; heat maps are in {folder / 'state' / 'store' / 'overlays'}.")


async def _run_line(
    backend: Backend, model: Path, listener: socket.socket, parts: int, rate: float
) -> Counter[tuple[str, Outcome]]:
    under_way: dict[str, SimulatedPart] = {}
    tally: Counter[tuple[str, Outcome]] = Counter()

    def show(decisions: Sequence[pb.Decision]) -> tuple[()]:
        for decision in decisions:
            if part := under_way.pop(decision.part, None):
                truth = "badly lit or blurred" if part.fault else "defective" if part.defect else "good"
                tally[truth, outcome_from_wire(decision.outcome)] += 1
                print_decision(decision, f" ({', '.join(filter(None, (part.defect or GOOD, part.fault)))})")
        return ()

    listeners = [Subscription(name="terminal", events=(pb.Decision,), handle=show)]
    station = Station(backend, [Recipe(line=LINE, model=str(model))], listeners=listeners)
    line = itertools.islice(run_line(seed=1), parts or None)
    async with serving(station, listener) as stopped:
        while not stopped.done():
            pause = asyncio.create_task(asyncio.sleep(1 / rate))
            if (part := await asyncio.to_thread(next, line, None)) is None:
                break
            under_way[part.name] = part
            arrival = Arrival(
                line=LINE, part=part.name, view=None, content=part.png, captured_at=time.time(), key=uuid.uuid4().hex
            )
            while True:
                try:
                    await asyncio.to_thread(station.intake.accept, arrival)
                    break
                except OverloadedError:
                    await asyncio.sleep(0.1)
            await pause
    return tally
