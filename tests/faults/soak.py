"""`make soak`: 30 lines of three cameras, two models and two replicas of each stage, through 30 faults."""

import itertools
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import sightgate
from deploy.local.servers import running_servers
from sightgate.events.convert import seconds
from sightgate.events.public import decision_json
from sightgate.v1 import events_pb2 as pb
from tests.faults.plant import Load, check, lines_and_parts, read_topic, repeat_and_spoil, running_plant
from tests.helpers import eventually, json_lines, run, write_view_set

FAULTS = 30
STAGES = ("ingest", "odd", "inference", "decision", "explanation", "review", "monitor", "triton")
# Faults outlast every third line's deadline. On the other lines no outcome may change at all.
DEADLINES = (3600, 3600, 15)
RECOVERY_SECONDS = 30
FLOOD_SECONDS = 80
SETTINGS = {"SIGHTGATE_KAFKA_PREFIX": "soak.", "SIGHTGATE_KAFKA_SESSION_SECONDS": "4", "SIGHTGATE_KAFKA_MAX_LAG": "100"}


def faults(services, servers, environment):
    def crash(process):
        process.kill()
        process.start()

    def freeze(process):
        process.send(signal.SIGSTOP)
        time.sleep(2 * float(environment["SIGHTGATE_KAFKA_SESSION_SECONDS"]))
        process.send(signal.SIGCONT)

    def scale(process):
        assert process.stop() == 0
        time.sleep(3)
        process.start()

    for replica in itertools.cycle((0, 1)):
        for name, process in ({name: own[replica] for name, own in services.items()} | servers.processes).items():
            yield f"kill -9 {name}", crash, process
        for name in ("odd", "inference", "decision"):
            yield f"freeze {name}", freeze, services[name][replica]
        yield "repeats and garbage", repeat_and_spoil, environment
        for name in ("inference", "decision"):
            yield f"scale {name} down and up", scale, services[name][replica]


def flood(environment, ports, parts, services):
    """Offer far more than the plant can take. What it acknowledged, and whether it pushed back in flat memory."""
    megabytes = []
    with Load(environment, ports, parts, pause=0, senders=24, first=10**6) as load:
        for _ in range(4):
            time.sleep(FLOOD_SECONDS / 4)
            megabytes.append(sum(process.resident_bytes for own in services.values() for process in own) // 2**20)
    print(f"Flood: {load.refusals} frames refused with 429; the services' memory at each quarter: {megabytes} MB")
    return load.acknowledged, load.refusals > 0 and megabytes[-1] < 1.05 * megabytes[0]


def soak(folder, servers, parts_wanted):
    models = []
    for seed in range(2):
        write_view_set(folder / f"data-{seed}", ("top", "bottom", "side"), seed)
        sightgate.train(folder / f"data-{seed}", folder / f"model-{seed}", pattern="{part}_{view}", input_size=96)
        models.append((folder / f"model-{seed}", folder / f"data-{seed}" / "test"))
    recipes, parts = lines_and_parts(folder, models, 30, DEADLINES)
    environment, windows = servers.settings | SETTINGS, []
    with running_plant(environment, folder, dict.fromkeys(STAGES, 2), recipes) as (services, ports):
        started = time.time()
        with Load(environment, ports, parts, pause=0, senders=6) as load:
            for number, (name, fault, victim) in enumerate(
                itertools.islice(faults(services, servers, environment), FAULTS), 1
            ):
                eventually(lambda due=number * parts_wanted // (FAULTS + 1): len(load.acknowledged) >= due, 600)
                print(f"{time.time() - started:5.0f} s, {len(load.acknowledged):6} parts: {name}", flush=True)
                began = time.time()
                fault(victim)
                windows.append((began, time.time() + RECOVERY_SECONDS))
            enough = max(parts_wanted, len(load.acknowledged) + 100)
            eventually(lambda: len(load.acknowledged) >= enough, 600)
        print(f"{len(load.acknowledged)} parts and {FAULTS} faults in {time.time() - started:.0f} s")
        began = time.time()
        flooded, is_flat = flood(environment, ports, parts, services)
        windows.append((began, time.time() + RECOVERY_SECONDS))
        acknowledged, give_up = load.acknowledged | flooded, time.monotonic() + 300
        while "undecided" in check(acknowledged, read_topic(environment, "decisions")) and time.monotonic() < give_up:
            time.sleep(5)
        records = read_topic(environment, "decisions")
        letters = json_lines(run("dead-letters", env=os.environ | environment).stdout)
    problems = check(acknowledged, records, windows)
    print(f"{len(check(load.acknowledged, records).get('changed', ()))} parts were held for a missed deadline")
    if real := [letter for letter in letters if letter["inspection"] != "x"]:
        problems["dead letters other than the garbage"] = real
    if not is_flat:
        problems["overload"] = ["no refusals, or growing memory"]
    for problem, found in problems.items():
        print(f"{problem}: {len(found)}, such as {found[0]}")
    suspects = {inspection for found in problems.values() for inspection in found[:10] if isinstance(inspection, str)}
    for decision in (pb.Decision.FromString(record.value) for record in records if record.key.decode() in suspects):
        at = seconds(decision.captured_at) - started
        print(f"captured at {at:.0f} s, expected {acknowledged[decision.inspection]}: {decision_json(decision)}")
    print("FAILED" if problems else "0 undecided, 0 conflicting, 0 wrongly passed, 0 changed outside a fault")
    return not problems


with tempfile.TemporaryDirectory(prefix="sightgate-") as scratch, running_servers(Path(scratch)) as running:
    sys.exit(not soak(Path(scratch), running, int(sys.argv[1]) if sys.argv[1:] else 20_000))
