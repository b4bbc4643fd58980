"""What each of a plant's processes costs in processor time and memory, and what follows for 1, 10 and 100 lines."""

import contextlib
import http.server
import itertools
import json
import math
import os
import re
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from deploy.local.process import free_port
from deploy.local.servers import running_servers, service, started, triton
from sightgate.runtime.preprocess import Size
from sightgate.simulator.line import run_line, write_dataset
from sightgate_station.lineup import SERVICES
from tests.benchmarks.common import measured, report
from tests.helpers import client_for, eventually, run, signed_in, write
from tests.sheets import write_sheets

# Seconds, by the lines that send a frame each second. Batches make a frame cheaper at a higher rate.
PHASES = {0: 20, 1: 40, 10: 30}
LARGE, LARGE_FRAMES = Size(2448, 2048), 24
SERVERS, SPARED = ("kafka", "minio", "postgres"), ("odd", "inference", "decision", "review", "triton")
LINES_IN_A_CELL, CORES_OF_A_REPLICA = 10, 0.5
# A node's cores set how many frames a process holds at once. This is the most.
_EIGHT_WORKERS = "import sightgate.parallel as p; p.WORKERS = 8; import sightgate_station.__main__"
_AS_ON_A_LARGE_NODE = [sys.executable, "-c", _EIGHT_WORKERS]


def costs(_, scratch):
    """The services run as the chart runs them: one thread for arithmetic, metrics on, and twelve partitions."""
    _train(scratch)
    files = [part.png for part in itertools.islice(run_line(seed=1, defect_rate=0.03, fault_rate=0), 450)]
    report("a frame's file", f"{sum(map(len, files)) / len(files) / 1000:.0f} kB")
    with tempfile.TemporaryDirectory() as name, running_servers(folder := Path(name)) as servers, _mes() as mes:
        run("setup", env=os.environ | servers.settings)
        ports = {name: free_port() for name in ("triton", "large", *SERVICES)}
        settings = servers.settings | {"SIGHTGATE_TRITON_SERVERS": f"127.0.0.1:{ports['triton']}", "MES": "mes" * 12}
        settings |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

        def recipe(line, model):
            own = {"line": line, "model": str(scratch / model), "deadline_seconds": 3600}
            own["outputs"] = {"webhooks": {"mes": {"url": mes.url, "secret": {"env": "MES"}}}}
            return f"--recipe={write(folder / f'{line}.yaml', json.dumps(own).encode())}"

        def pod(program, name, recipes):
            arguments = ["--metrics-port", free_port(), *(recipes if program in ("ingest", "bridge") else ())]
            process = service(program, folder / f"{name}.log", settings, arguments, ports[name])
            process.command[:3] = _AS_ON_A_LARGE_NODE
            return process

        cell = [recipe(f"line-{number}", "line-model") for number in range(LINES_IN_A_CELL)]
        services = {name: pod(name, name, cell) for name in SERVICES}
        server = triton(folder / "triton.log", settings, ports["triton"])
        with started([server]), started(list(services.values())):
            pods, login = services | {"triton": server}, signed_in(settings, "camera")
            with client_for(ports["ingest"], login) as camera:
                cores, decided = _steady(pods | servers.processes, camera, iter(files), mes, folder, settings)
            memory = {name: _megabytes(process) for name, process in (pods | servers.processes).items()}
            for name, own in cores.items():
                shares = ", ".join(f"{1000 * share:.0f}m for {lines}" for lines, share in own.items())
                report(name, f"{shares} lines; {100 * (own[10] - own[0]):.1f} ms a frame; {memory[name]:.0f} MiB")
            for lines in (1, 10, 100):
                report(f"{lines} line(s)", _plan(lines, cores, memory))

            with client_for(ports["review"], signed_in(settings, "reviewer")) as person:
                _explain(person, decided, "integrated-gradients")
                report("explanation, after integrated gradients", f"{_megabytes(pods['explanation']):.0f} MiB")
                pods["ingest"] = pod("ingest", "large", [recipe("large", "large-model")])
                with started([pods["ingest"]]), client_for(ports["large"], login) as camera:
                    decided = _backlog(camera, sorted((scratch / "large/train/good").iterdir()), pods["odd"])
                    _explain(person, decided, "saliency")
                    peaks = ", ".join(f"{name} {_megabytes(process):.0f}" for name, process in pods.items())
            report(f"MiB after {LARGE_FRAMES} frames of {LARGE} at once, and one's saliency", peaks)


@contextlib.contextmanager
def _mes():
    """Takes the bridge's webhooks."""

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.taken.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response_only(204)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.url, server.taken = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def _train(scratch):
    if not (scratch / "line-model").exists():
        write_dataset(scratch / "line", {"train": {"good": 100, "scratch": 20, "pit": 20}})
        run("train", scratch / "line", "--out", scratch / "line-model")
    if not (scratch / "large-model").exists():
        write_sheets(scratch / "large", {"train": {"good": LARGE_FRAMES}}, LARGE, 10)
        _, peak = measured([*_AS_ON_A_LARGE_NODE, "train", scratch / "large", "--out", scratch / "large-model"])
        report(f"training on {LARGE_FRAMES} frames of {LARGE}", f"{peak * 1e9 / 2**20:.0f} MiB")


def _steady(processes, camera, files, mes, folder, settings):
    """Each process's cores by the number of lines, and the last inspection."""
    sent = []

    def spend(lines, seconds):
        """CPU seconds by process, and the seconds that passed: more than `seconds` on a busy machine."""
        before, began = {name: _cpu_seconds(process) for name, process in processes.items()}, time.monotonic()
        for number in range(lines * seconds):
            time.sleep(max(0, began + number / lines - time.monotonic()))
            answer = camera.post(f"/lines/line-{number % lines}/frames", content=next(files)).raise_for_status()
            sent.append(answer.json()["inspection"])
        eventually(lambda: len(mes.taken) >= len(sent))
        time.sleep(max(0, began + seconds - time.monotonic()))
        return {name: _cpu_seconds(own) - before[name] for name, own in processes.items()}, time.monotonic() - began

    def stored():
        with psycopg.connect(settings["SIGHTGATE_DATABASE_URL"]) as connection:
            (ledger,) = connection.execute("SELECT pg_database_size(current_database())").fetchone()
        files = {"bucket": "minio/data/sightgate/**/*", "topics": "kafka/data/[!_]*/*.log"}
        return {"ledger": ledger} | {
            name: sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file())
            for name, pattern in files.items()
        }

    spend(10, 10)  # the JVM and the connections warm up
    before, cores = stored(), {name: {} for name in processes}
    for lines, seconds in PHASES.items():
        used, passed = spend(lines, seconds)
        report(f"{lines * seconds} frames in {seconds} s", f"took {passed:.0f} s")
        for name, own in cores.items():
            own[lines] = (used[name] - own[0] * (passed - seconds)) / seconds if lines else used[name] / passed
    parts = sum(lines * seconds for lines, seconds in PHASES.items())
    report("kB a part", {name: round((size - before[name]) / parts / 1000, 1) for name, size in stored().items()})
    return cores, sent[-1]


def _plan(lines, cores, memory):
    """A straight line through the two measured rates. Each further replica adds what it costs idle."""
    busy = {name: own[1] + (lines - 1) * max(0, own[10] - own[1]) / 9 for name, own in cores.items()}
    replicas = {name: max(1 + (name in SPARED), math.ceil(own / CORES_OF_A_REPLICA)) for name, own in busy.items()}
    replicas |= dict.fromkeys(("ingest", "bridge"), math.ceil(lines / LINES_IN_A_CELL)) | dict.fromkeys(SERVERS, 1)
    groups = {"services": SERVICES, "Triton": ["triton"], "servers": SERVERS}
    told = [
        f"{group} {sum(busy[name] + (replicas[name] - 1) * cores[name][0] for name in names):.2f} cores"
        for group, names in groups.items()
    ]
    pods = {name: replicas[name] for name in (*SERVICES, "triton")}
    return f"{', '.join(told)}; {pods}; {sum(count * memory[name] for name, count in pods.items()) / 1024:.1f} GiB"


def _backlog(camera, paths, first_stage):
    """They wait in Kafka, as after an outage, so that every worker has one. Returns the last inspection."""

    def send(path):
        return camera.post("/lines/large/frames", content=path.read_bytes()).raise_for_status().json()["inspection"]

    first_stage.send(signal.SIGSTOP)
    with ThreadPoolExecutor(8) as senders:
        sent = list(senders.map(send, paths))
    first_stage.send(signal.SIGCONT)
    for inspection in sent:
        url = f"/inspections/{inspection}?wait=10"
        assert eventually(lambda url=url: camera.get(url).json()["outcome"], 900)
    return sent[-1]


def _explain(person, inspection, method):
    url = f"/api/frames/{inspection}/0/explanations/{method}"
    person.post(url).raise_for_status()
    found = eventually(lambda: time.sleep(1) or person.get(url).raise_for_status().json(), 900)
    assert "heat" in found, found


def _cpu_seconds(process):
    """With its children's, living or not."""
    ticks = (folder.joinpath("stat").read_text().rpartition(")")[2].split()[11:15] for folder in process.family)
    return sum(int(count) for own in ticks for count in own) / os.sysconf("SC_CLK_TCK")


def _megabytes(process):
    """The sum of its processes' peak resident memory, which counts what they share more than once."""
    return sum(int(re.search(r"VmHWM:\s*(\d+)", (own / "status").read_text())[1]) for own in process.family) / 1024
