"""A quiet line's latency and late holds, alone and beside a line that is sent all that it will take."""

import contextlib
import itertools
import tempfile
import threading
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np

from deploy.local.servers import running_servers
from sightgate_station.lineup import SERVICES
from tests.benchmarks.common import report
from tests.benchmarks.flanges import line_files, line_model
from tests.faults.plant import running_plant
from tests.helpers import client_for, served, signed_in, write

PARTS, INTERVAL, DEADLINE, SENDERS = 100, 0.2, 2, 4
# Lower than the default, so that a flood reaches it within the run.
MAX_LAG = 300


def beside_a_flood(_, scratch):
    model, files, recipes = line_model(scratch), line_files(PARTS), []
    for line in ("quiet", "flooded"):
        text = f"line: {line}\nmodel: {model}\ndeadline_seconds: {DEADLINE}"
        recipes += ["--recipe", write(scratch / f"{line}.yaml", text.encode())]
    with served(scratch / "flood-state", *recipes) as (_, client):
        _compare("station", client.base_url.port, signed_in(scratch / "flood-state", "camera"), files)
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder)) as servers:
        settings = servers.settings | {"SIGHTGATE_KAFKA_MAX_LAG": str(MAX_LAG)}
        with running_plant(settings, scratch, dict.fromkeys(SERVICES, 1), recipes) as (_, (port,)):
            _compare("plant", port, signed_in(settings, "camera"), files)


def _compare(name, port, token, files):
    with client_for(port, token) as client:
        _quiet_line(client, files[:30])  # the JVM and the connections warm up
        report(f"{name}, alone", _quiet_line(client, files)[0])
        with _flood(port, token, files) as answers:
            found, harmed = _quiet_line(client, files)
    report(f"{name}, beside a flood", found, "none late or refused", not harmed)
    report("  the flood", f"{answers[202]} accepted, {answers[429]} refused")


def _quiet_line(client, files):
    started, answers = time.perf_counter(), []
    for number, content in enumerate(files):
        time.sleep(max(0, started + number * INTERVAL - time.perf_counter()))
        answers.append(client.post("/lines/quiet/frames", content=content))
    decisions = [client.get(a.headers["location"], params={"wait": 100}).json() for a in answers if a.is_success]
    times = [[datetime.fromisoformat(d[key]).timestamp() for key in ("captured_at", "decided_at")] for d in decisions]
    median, slow = np.quantile(1000 * np.diff(times), [0.5, 0.99])
    late, refused = sum(not d["drives_gate"] for d in decisions), len(files) - len(decisions)
    return f"p50 {median:.0f} ms, p99 {slow:.0f} ms, {late} late and {refused} refused of {len(files)}", late + refused


@contextlib.contextmanager
def _flood(port, token, files):
    """Entered once the flood is being refused, or after a minute. Yields its answers by status."""
    answers, is_refused, is_over = Counter(), threading.Event(), threading.Event()

    def send(own):
        with client_for(port, token) as client:
            for content in itertools.takewhile(lambda _: not is_over.is_set(), itertools.cycle(own)):
                answers[status := client.post("/lines/flooded/frames", content=content).status_code] += 1
                if status == 429:
                    is_refused.set()
                    time.sleep(0.05)

    threads = [threading.Thread(target=send, args=[files[start::SENDERS]]) for start in range(SENDERS)]
    for thread in threads:
        thread.start()
    try:
        is_refused.wait(60)
        yield answers
    finally:
        is_over.set()
        for thread in threads:
            thread.join()
