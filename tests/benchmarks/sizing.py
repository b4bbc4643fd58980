"""What each of a plant's processes costs: processor time when idle and for a frame, and memory."""

import itertools
import os
import re
import tempfile
import time
from pathlib import Path

import psycopg

import sightgate
from deploy.local.process import free_port
from deploy.local.servers import running_servers, service, started, triton
from sightgate.simulator.line import run_line, write_dataset
from sightgate_station.lineup import SERVICES
from tests.benchmarks.common import report
from tests.helpers import client_for, run, signed_in

# Frames a second, and for how many seconds. Batches make a frame cheaper at a higher rate.
PHASES = ((0, 30), (1, 60), (10, 60))


def costs(_, scratch):
    """The services run as the chart runs them, with metrics on and twelve partitions."""
    if not (model := scratch / "line-model").exists():
        write_dataset(scratch / "line", {"train": {"good": 100, "scratch": 20, "pit": 20}})
        sightgate.train(scratch / "line", model)
    files = [part.png for part in itertools.islice(run_line(seed=1, defect_rate=0.03, fault_rate=0), 1000)]
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder)) as servers:
        run("setup", env=os.environ | servers.settings)
        ports = {name: free_port() for name in ("triton", *SERVICES)}
        settings = servers.settings | {"SIGHTGATE_TRITON_SERVERS": f"127.0.0.1:{ports['triton']}"}
        server = triton(Path(folder, "triton.log"), settings, ports["triton"])
        services = {}
        for name in SERVICES:
            arguments = ["--metrics-port", free_port(), *(["--model", model] if name == "ingest" else [])]
            services[name] = service(name, Path(folder, f"{name}.log"), settings, arguments, ports[name])
        with started([server]), started(list(services.values())):
            processes = services | {"triton": server} | servers.processes
            with client_for(ports["ingest"], signed_in(settings, "camera")) as client:
                _measure(processes, client, enumerate(files), settings["SIGHTGATE_DATABASE_URL"])
    report("a frame's file", f"{sum(map(len, files)) / len(files) / 1000:.0f} kB")


def _measure(processes, client, frames, ledger):
    def spent(rate, seconds):
        """Each process's share of a core."""
        before, began = {name: _cpu_seconds(process) for name, process in processes.items()}, time.monotonic()
        for sent, (part, content) in enumerate(itertools.islice(frames, rate * seconds)):
            time.sleep(max(0, began + sent / rate - time.monotonic()))
            answer = client.post("/lines/main/frames", params={"part": part}, content=content).raise_for_status()
        if rate:
            assert client.get(answer.headers["location"], params={"wait": 100}).json()["outcome"]
        time.sleep(max(0, began + seconds - time.monotonic()))
        return {name: (_cpu_seconds(process) - before[name]) / seconds for name, process in processes.items()}

    def ledger_bytes():
        with psycopg.connect(ledger) as connection:
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]

    spent(10, 20)  # the JVM and the connections warm up
    size = ledger_bytes()
    shares = {rate: spent(rate, seconds) for rate, seconds in PHASES}
    for name, process in processes.items():
        cores = ", ".join(f"{1000 * own[name]:.0f}m at {rate}/s" for rate, own in shares.items())
        each = 1000 * (shares[10][name] - shares[0][name]) / 10
        report(name, f"{cores}; {each:.1f} ms a frame at 10/s; {_megabytes(process):.0f} MB")
    report("the ledger's growth", f"{(ledger_bytes() - size) / sum(r * s for r, s in PHASES) / 1000:.1f} kB a part")


def _cpu_seconds(process):
    """With its children's, living or not."""
    ticks = (folder.joinpath("stat").read_text().rpartition(")")[2].split()[11:15] for folder in process.family)
    return sum(int(count) for own in ticks for count in own) / os.sysconf("SC_CLK_TCK")


def _megabytes(process):
    """The sum of its processes' peak resident memory, which counts what they share more than once."""
    return sum(int(re.search(r"VmHWM:\s*(\d+)", (own / "status").read_text())[1]) for own in process.family) / 1024


SECTIONS = {"sizing": costs}
