import http.client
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
from sightgate.parallel import one_thread_per_frame, stream_map
from sightgate_station.lineup import SERVICES
from tests.benchmarks.common import report
from tests.benchmarks.flanges import line_files, line_model
from tests.faults.plant import running_plant
from tests.helpers import run, served, signed_in, write

PARTS = 1000
# The least share of the bare model's rate, and the most frames' model time at p99.
TARGETS = {"station": (0.7, 3), "plant": (0.4, 8)}


def throughput(_, scratch):
    """The same simulated frames through each interface, on all cores. The sender shares those cores."""
    model, files = sightgate.load(folder := line_model(scratch)), line_files(PARTS)
    for number, content in enumerate(files):
        write(scratch / "frames" / f"{number}.png", content)

    def per_second(work):
        started = time.perf_counter()
        work()
        return PARTS / (time.perf_counter() - started)

    frames = [decode_image(content) for content in files]
    bare = per_second(lambda: list(stream_map(lambda frame: model.score(frame, "main"), frames)))
    with one_thread_per_frame():
        alone = 1000 / per_second(lambda: [model.score(frame, "main") for frame in frames])
    report("bare model", f"{bare:.0f} frames a second; {alone:.1f} ms for one")
    command = per_second(lambda: run("inspect", folder, scratch / "frames", "--jsonl"))
    report("sightgate inspect, start-up included", f"{command:.0f} a second, {command / bare:.0%} of the bare model")

    with served(scratch / "state", "--model", folder) as (_, client):
        _line("station", client.base_url.port, signed_in(scratch / "state", "camera"), files, bare, alone)
    with tempfile.TemporaryDirectory() as data, running_servers(Path(data)) as servers:
        replicas = dict.fromkeys(SERVICES, 1) | {"triton": 2}
        with running_plant(servers.settings, scratch, replicas, ["--model", folder]) as (_, (port,)):
            _line("plant", port, signed_in(servers.settings, "camera"), files, bare, alone)


def _line(name, port, token, files, bare, alone):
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
    rate, (least, most) = len(times) / np.ptp(times), TARGETS[name]
    found = f"{rate:.0f} a second, {rate / bare:.0%} of the bare model"
    report(f"{name}, upload to durable decision", found, f"{least:.0%}", rate >= least * bare)
    median, slow = np.quantile(1000 * np.diff(send(files[: PARTS // 2], interval=2 / rate)), [0.5, 0.99])
    found = f"p50 {median:.0f} ms, p99 {slow:.0f} ms = {slow / alone:.1f} frames' model time, of {PARTS // 2} parts"
    report("  capture to decision at half that rate", found, most, slow <= most * alone)
