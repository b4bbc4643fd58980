import http.client
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import numpy as np

import sightgate
from sightgate.imaging.decode import decode_image
from sightgate.parallel import stream_map
from sightgate.simulator.line import run_line, write_dataset
from tests.benchmarks.common import report
from tests.helpers import all_decisions, run, served, write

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

        def send(contents, interval=0.0):
            with closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
                started = time.perf_counter()
                for number, content in enumerate(contents):
                    time.sleep(max(0, started + number * interval - time.perf_counter()))
                    while True:
                        connection.request("POST", "/lines/main/frames", content)
                        with connection.getresponse() as answer:
                            answer.read()
                        if answer.status == 202:
                            break
                        time.sleep(0.2)
            client.get(answer.headers["location"], params={"wait": 100})

        with ThreadPoolExecutor(4) as senders:
            station = per_second(lambda: list(senders.map(send, [files[start::4] for start in range(4)])))
        report("station, upload to durable decision", f"{station:.0f} a second, {station / bare:.0%} of the bare model")
        send(files[: PARTS // 2], interval=2 / station)
        waits = [
            datetime.fromisoformat(decision["decided_at"]) - datetime.fromisoformat(decision["captured_at"])
            for decision in all_decisions(client)[PARTS:]
        ]
    median, slow = np.quantile([wait.total_seconds() * 1000 for wait in waits], [0.5, 0.99])
    report("capture to decision at half that rate", f"p50 {median:.0f} ms, p99 {slow:.0f} ms, of {len(waits)} parts")
