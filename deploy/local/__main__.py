"""`make servers`, `tools`, `up` and `down`. One supervisor owns every process, and stops them when it is stopped."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock

from deploy.local.install import CACHE, install
from deploy.local.process import Process, free_port
from deploy.local.servers import running_servers, service, started, triton
from deploy.local.tools import install_tools

RUN = CACHE / "run"
PID, SETTINGS, LOCK = RUN / "supervisor.pid", RUN / "settings.env", filelock.FileLock(CACHE / "run.lock")
SIGHTGATE = [sys.executable, "-m", "sightgate_station"]
PORT, REVIEW_PORT = 8420, 8421
HANDLERS = ("odd", "inference", "decision", "explanation", "monitor", "retraining")


def supervise(arguments: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with LOCK.acquire(blocking=False):
        PID.write_text(str(os.getpid()))
        with running_servers(RUN) as servers:
            subprocess.run([*SIGHTGATE, "setup"], env=os.environ | servers.settings, check=True)
            grpc_port = free_port()
            settings = servers.settings | {"SIGHTGATE_TRITON_SERVERS": f"127.0.0.1:{grpc_port}"}
            services = [service(name, RUN / f"{name}.log", settings, [], free_port()) for name in HANDLERS]
            services.append(service("ingest", RUN / "ingest.log", settings, arguments, PORT))
            services.append(service("bridge", RUN / "bridge.log", settings, arguments, free_port()))
            services.append(service("review", RUN / "review.log", settings, [], REVIEW_PORT))
            with started([triton(RUN / "triton.log", settings, grpc_port)]), started(services):
                SETTINGS.touch(0o600)
                SETTINGS.write_text("".join(f"export {name}={value}\n" for name, value in settings.items()))
                while True:
                    time.sleep(60)


def is_up() -> bool:
    try:
        with LOCK.acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


def up(arguments: list[str]) -> None:
    if is_up():
        sys.exit("The plant is already up. `make down` stops it.")
    if not arguments:
        arguments = ["--model", "sightgate-demo/model"]
        if not Path(arguments[1]).exists():
            subprocess.run([*SIGHTGATE, "demo", "--parts", "1"], check=True)
    shutil.rmtree(RUN, ignore_errors=True)
    RUN.mkdir()
    Process(
        [sys.executable, "-m", __package__, "supervise", *arguments], RUN / "supervisor.log", SETTINGS.exists
    ).start()
    print(f"Ingest is at http://127.0.0.1:{PORT}. Logs are in {RUN}; for other commands, run: . {SETTINGS}")
    print(f"Then, to sign in: sightgate user add NAME --role admin --url http://127.0.0.1:{REVIEW_PORT}")
    print("And for a camera: sightgate token add NAME")
    print("This plant is for trying things: the next `make up` starts with empty servers.")


def down() -> None:
    if is_up():
        os.kill(int(PID.read_text()), signal.SIGTERM)
        LOCK.acquire()
    print("The plant is down.")


match sys.argv[1:]:
    case ["install"]:
        install()
    case ["tools"]:
        install_tools()
    case ["up", *rest]:
        up(rest)
    case ["supervise", *rest]:
        supervise(rest)
    case ["down"]:
        down()
    case _:
        sys.exit(__doc__)
