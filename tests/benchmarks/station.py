import http.client
import itertools
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np

import sightgate
from deploy.local.servers import running_servers
from sightgate.imaging.decode import decode_image
from sightgate.parallel import stream_map
from sightgate.simulator.line import run_line, write_dataset
from sightgate_station.lineup import SERVICES
from tests.benchmarks.common import report
from tests.faults.plant import running_plant
from tests.helpers import run, served, signed_in, write

PARTS = 1000


def throughput(_, scratch):
    """The same simulated frames through each interface, on all cores. The sender shares those cores."""
    write_dataset(scratch / "line", {"train": {"good": 100, "scratch": 20, "pit": 20}})
    model = sightgate.train(scratch / "line", scratch / "line-model")
    files = [part.png for part in itertools.islice(run_line(seed=1, defect_rate=0.03, fault_rate=0), PARTS)]
    for number, content in enumerate(files):
        write(scratch / "frames" / f"{number}.png", content)

    def per_second(work):
        started = time.perf_counter()
        work()
        return PARTS / (time.perf_counter() - started)

    frames = [decode_image(content) for content in files]
    bare = per_second(lambda: list(stream_map(lambda frame: model.score(frame, "main"), frames)))
    report("bare model", f"{bare:.0f} frames a second")
    command = per_second(lambda: run("inspect", scratch / "line-model", scratch / "frames", "--jsonl"))
    report("sightgate inspect, start-up included", f"{command:.0f} a second, {command / bare:.0%} of the bare model")

    with served(scratch / "state", "--model", scratch / "line-model") as (_, client):
        _line("station", client.base_url.port, signed_in(scratch / "state", "camera"), files, bare)
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder)) as servers:
        replicas = dict.fromkeys(SERVICES, 1) | {"triton": 2}
        with running_plant(servers.settings, scratch, replicas, ["--model", scratch / "line-model"]) as (_, (port,)):
            share = _line("plant", port, signed_in(servers.settings, "camera"), files, bare)
    report("plant against the bare model", f"{share:.0%}", "30% or more", share >= 0.3)


def _line(name, port, token, files, bare):
    def request(connection, *arguments):
        connection.request(*arguments, headers=token)
        with connection.getresponse() as answer:
            return answer.status, json.load(answer)

    def send(contents, interval=0.0):
        """Each part's capture and decision times."""
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            started, accepted = time.perf_counter(), []
            for number, content in enumerate(contents):
                time.sleep(max(0, started + number * interval - time.perf_counter()))
                while (answer := request(connection, "POST", "/lines/main/frames", content))[0] != 202:
                    time.sleep(0.2)
                accepted.append(f"/inspections/{answer[1]['inspection']}?wait=200")
            request(connection, "GET", accepted[-1])
            decisions = [request(connection, "GET", path)[1] for path in accepted]
        assert not any(reason.startswith(("error", "late")) for d in decisions for reason in d["reasons"])
        return [
            [datetime.fromisoformat(d[key]).timestamp() for key in ("captured_at", "decided_at")] for d in decisions
        ]

    send(files[:100])  # the JVM and the connections warm up
    with ThreadPoolExecutor(4) as senders:
        times = np.concatenate(list(senders.map(send, [files[start::4] for start in range(4)])))
    rate = len(times) / np.ptp(times)
    report(f"{name}, upload to durable decision", f"{rate:.0f} a second, {rate / bare:.0%} of the bare model")
    median, slow = np.quantile(1000 * np.diff(send(files[: PARTS // 2], interval=2 / rate)), [0.5, 0.99])
    report("  capture to decision at half that rate", f"p50 {median:.0f} ms, p99 {slow:.0f} ms, of {PARTS // 2} parts")
    return rate / bare
