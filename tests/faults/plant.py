"""A plant of real processes under load, and a checker that knows only what ingest acknowledged and Kafka holds."""

import asyncio
import contextlib
import functools
import itertools
import math
import os
import random
import threading
import time
from collections import defaultdict

import httpx2
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

import sightgate
from deploy.local.process import free_port
from deploy.local.servers import service, started, triton
from sightgate.events.convert import seconds
from sightgate.v1 import events_pb2 as pb
from tests.helpers import run, signed_in, write

PARTITIONS = 4
OUTCOMES = {pb.OUTCOME_PASS: "pass", pb.OUTCOME_REJECT: "reject", pb.OUTCOME_REVIEW: "review"}


@contextlib.contextmanager
def running_plant(environment, folder, replicas, arguments):
    """Yields the processes of each service and of Triton, and ingest's ports."""
    run("setup", "--partitions", PARTITIONS, env=os.environ | environment)
    ports = {name: [free_port() for _ in range(count)] for name, count in replicas.items()}
    grpc_ports = ports.pop("triton", [])
    tritons = [triton(folder / f"triton-{port}.log", environment, port) for port in grpc_ports]
    environment = environment | {"SIGHTGATE_TRITON_SERVERS": ",".join(f"127.0.0.1:{port}" for port in grpc_ports)}
    processes = {
        name: [
            service(name, folder / f"{name}-{port}.log", environment, arguments if name == "ingest" else [], port)
            for port in own
        ]
        for name, own in ports.items()
    }
    with started(tritons), started([process for own in processes.values() for process in own]):
        yield processes | ({"triton": tritons} if tritons else {}), ports["ingest"]


class Load:
    """Cameras that send each view to any ingest replica, and retry until it is acknowledged."""

    def __init__(self, environment, ports, parts, pause, senders=1, first=0):
        """`parts` are (line, {view: file's bytes}, the outcome with no faults)."""
        self.acknowledged, self.refusals, self._token = {}, 0, signed_in(environment, "camera")
        self._stop, self._failed = threading.Event(), False
        self._ports, self._parts, self._numbers = itertools.cycle(ports), itertools.cycle(parts), itertools.count(first)
        self._threads = [threading.Thread(target=self._send, args=(pause,)) for _ in range(senders)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._failed = error[0] is not None
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _send(self, pause):
        with httpx2.Client(headers=self._token, timeout=30, trust_env=False) as client:
            while not self._stop.wait(pause):
                number, (line, views, outcome) = next(self._numbers), next(self._parts)
                inspections = {self._post(client, line, number, view, content) for view, content in views.items()}
                self.acknowledged |= dict.fromkeys(inspections, outcome)

    def _post(self, client, line, number, view, content):
        request = {"params": {"part": number, "view": view}, "headers": {"Idempotency-Key": f"{number}-{view}"}}
        while not self._failed:
            with contextlib.suppress(httpx2.TransportError):
                url = f"http://127.0.0.1:{next(self._ports)}/lines/{line}/frames"
                if (answer := client.post(url, content=content, **request)).status_code == 202:
                    return answer.json()["inspection"]
                self.refusals += answer.status_code == 429
            time.sleep(0.1)
        return None


def lines_and_parts(folder, models, lines, deadlines=(3600,)):
    """`models` are (model folder, folder of its parts). The arguments for ingest, and the parts for `Load`."""
    arguments, by_line = [], []
    for number, (model, frames) in zip(range(lines), itertools.cycle(models)):
        recipe = f"line: line-{number}\nmodel: {model}\ndeadline_seconds: {deadlines[number % len(deadlines)]}"
        arguments += ["--recipe", write(folder / f"line-{number}.yaml", recipe.encode())]
        by_line.append([(f"line-{number}", views, outcome) for views, outcome in _parts(model, frames)])
    parts = [part for own in by_line for part in own]
    random.Random(0).shuffle(parts)
    return arguments, parts


@functools.cache
def _parts(model, frames):
    by_part = itertools.groupby(sightgate.inspect(model, frames), lambda result: result.path.stem.rpartition("_")[0])
    grouped = [list(results) for _, results in by_part]
    return [({result.view: result.path.read_bytes() for result in views}, views[0].outcome) for views in grouped]


def repeat_and_spoil(environment):
    """Send three records of garbage, and recent events again in reverse order."""
    repeats = [
        record for topic in ("frames.captured", "frames.scored") for record in read_topic(environment, topic, 50)
    ]
    garbage = [(b"\xff\xff", repeats[0].headers), (b"", repeats[0].headers), (None, [("ce_type", b"\xff")])]

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=environment["SIGHTGATE_KAFKA_SERVERS"]) as producer:
            for value, headers in garbage:
                await producer.send_and_wait(repeats[0].topic, value, b"x", headers=list(headers))
            for record in reversed(repeats):
                await producer.send_and_wait(record.topic, record.value, record.key, headers=list(record.headers))

    asyncio.run(send())


def read_topic(environment, name, last=2**62):
    """The last records of each partition."""

    async def read():
        topic = environment["SIGHTGATE_KAFKA_PREFIX"] + name
        async with AIOKafkaConsumer(
            bootstrap_servers=environment["SIGHTGATE_KAFKA_SERVERS"], fetch_max_wait_ms=20
        ) as consumer:
            partitions = [TopicPartition(topic, number) for number in range(PARTITIONS)]
            records = []
            for partition, end in (await consumer.end_offsets(partitions)).items():
                consumer.assign([partition])
                consumer.seek(partition, max(0, end - last))
                records += [await consumer.getone(partition) for _ in range(min(end, last))]
            return records

    return asyncio.run(read())


def has_caught_up(environment, service, name):
    async def committed():
        prefix = environment["SIGHTGATE_KAFKA_PREFIX"]
        servers, group = environment["SIGHTGATE_KAFKA_SERVERS"], f"{prefix}sightgate-{service}"
        async with AIOKafkaConsumer(bootstrap_servers=servers, group_id=group, enable_auto_commit=False) as consumer:
            return sum([await consumer.committed(TopicPartition(prefix + name, n)) or 0 for n in range(PARTITIONS)])

    return asyncio.run(committed()) == len(read_topic(environment, name))


def check(acknowledged, records, windows=()):
    """The inspections that break each promise.

    `windows` are the (start, end) of each fault with its recovery. A part may be held as late only if one
    overlaps the time from its first frame to its deadline. A part whose views straddle a fault has two inspections.
    """
    contents, first_frames = defaultdict(lambda: defaultdict(set)), defaultdict(lambda: math.inf)
    for record in records:
        decision = pb.Decision.FromString(record.value)
        contents[decision.inspection][decision.revision].add(record.value)
        first_frames[decision.part] = min(first_frames[decision.part], seconds(decision.captured_at))
    problems = {"undecided": [], "conflicting": [], "wrongly passed": [], "changed": []}
    for inspection, expected in acknowledged.items():
        revisions = contents[inspection]
        decisions = [pb.Decision.FromString(min(revisions[number])) for number in sorted(revisions)]
        outcomes = [OUTCOMES[decision.outcome] for decision in decisions]
        found = {
            "undecided": not outcomes,
            "conflicting": any(len(values) > 1 for values in revisions.values()),
            "wrongly passed": "pass" in outcomes and expected != "pass",
            "changed": outcomes
            and outcomes[-1] != expected
            and not _is_held_by_a_fault(decisions[-1], first_frames[decisions[-1].part], windows),
        }
        for problem in filter(found.get, found):
            problems[problem].append(inspection)
    return {problem: inspections for problem, inspections in problems.items() if inspections}


def _is_held_by_a_fault(decision, first_frame, windows):
    is_late = decision.outcome == pb.OUTCOME_REVIEW and any(reason.code == "late" for reason in decision.reasons)
    return is_late and any(start <= seconds(decision.deadline) and first_frame <= end for start, end in windows)
