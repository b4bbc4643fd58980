import contextlib
import json
import struct
import subprocess
import sys
import time
import uuid
import zlib
from pathlib import Path

import httpx2
import numpy as np

from sightgate.adapters.database import Database
from sightgate.adapters.web import SESSION_COOKIE, csrf_token
from sightgate.imaging.overlay import encode_png
from sightgate.progress import Progress
from sightgate.rules.access import Role
from sightgate.rules.judge import Evidence, MemberAnswer
from sightgate.settings import PlantSettings
from sightgate.simulator.parts import Defect, draw_part
from sightgate.simulator.xray import PHOTO, VOID, XRAY, draw_modalities
from sightgate_review.accounts import registry
from sightgate_review.signin import open_session

ROOT = Path(__file__).parent.parent
SIDE = 128
SIGHTGATE = [sys.executable, "-m", "sightgate_station"]


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message + "\n"


def run(*arguments, command=SIGHTGATE, check=True, **options):
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def part_png(seed, defect=None, fault=None):
    return encode_png(draw_part(np.random.default_rng(seed), defect, fault, side=SIDE).pixels)


def png_header(width, height):
    """A PNG that claims a size and holds no pixels."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


def write_view_set(root, views=("top", "bottom"), seed=5):
    """Each defect shows in one view only. `bottom` is an X-ray, aligned with `top`, and its defect is a void."""
    rng = np.random.default_rng(seed)
    layout = [("train", "good", 50), ("train", "defective", 24), ("test", "good", 20), ("test", "defective", 10)]
    for split, label, count in layout:
        for number in range(count):
            showing = views[number % len(views)] if label == "defective" else None
            both = draw_modalities(rng, {"top": Defect.RUST, "bottom": VOID}.get(showing, "good"), side=SIDE)
            drawn = {"top": both[PHOTO], "bottom": both[XRAY]}
            for view in views:
                drawing = drawn.get(view) or draw_part(rng, Defect.RUST if view == showing else None, side=SIDE)
                name = f"{label}/{split}{label}{number:02}_{view}.png"
                write(root / split / name, encode_png(drawing.pixels))
                if view == showing:
                    write(root / "ground_truth" / name, encode_png(drawing.mask.astype(np.uint8) * 255))


def evidence(score=-5.0, label=None, members=None, **changes):
    label = label or ("good" if score < 0 else "pit")
    answers = tuple(
        MemberAnswer(name=f"member{number}", label=said, confidence=0.99, entropy=0.05, spread=0.01)
        for number, said in enumerate(members or (label, label))
    )
    usual = {"novelty": 0.0, "confidence": 0.99, "entropy": 0.05, "spread": 0.01, "disagreement": 0.0}
    defect_label = "pit" if label == "good" else label
    return Evidence(
        label=label, defect_label=defect_label, defect_score=score, probabilities={}, members=answers, **usual | changes
    )


def eventually(condition, patience=120):
    """The first true value of `condition`. The patience only keeps a broken test from hanging."""
    give_up = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return value


def signed_in(ledger, role, name=None):
    """The headers of a person's session, or of a camera's token. `ledger` is a state folder or a plant's variables."""
    is_station = isinstance(ledger, Path)
    database = (
        Database.sqlite(ledger / "ledger.sqlite") if is_station else Database.postgres(ledger["SIGHTGATE_DATABASE_URL"])
    )
    name = name or f"{role}-{uuid.uuid4().hex[:6]}"
    with contextlib.closing(database), registry(database) as changes:
        if role == "camera":
            return {"Authorization": f"Bearer {changes.add_token(name, Role.CAMERA)}"}
        if not changes.account(name):
            changes.add(name, Role(role))
        session = open_session(changes.connection, name, changes.now)
    return {"Cookie": f"{SESSION_COOKIE}={session}", "X-CSRF-Token": csrf_token(session)}


def client_for(port, headers=None):
    return httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)


@contextlib.contextmanager
def served(state, *arguments, env=None):
    """A real `sightgate serve`: its process, and an HTTP client that is signed in as an engineer."""
    state.mkdir(parents=True, exist_ok=True)
    log = state / "stderr.log"
    command = [*SIGHTGATE, "serve", "--state", state, "--port", "0", "--jsonl", *arguments]
    with log.open("w") as errors, (state / "stdout.log").open("a") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, env=env)
    try:
        eventually(lambda: "Listening on" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        url = log.read_text().split("Listening on ")[1].split()[0]
        with client_for(url.rpartition(":")[2], signed_in(state, "engineer")) as client:
            client.get("/health")
            yield process, client
    finally:
        process.kill()
        process.wait()


def all_decisions(client):
    found = []
    while page := client.get("/decisions", params={"after": found[-1]["sequence"] if found else 0}).json():
        found += page
    return found


def settings_of(environment):
    return PlantSettings(**{name.removeprefix("SIGHTGATE_").lower(): value for name, value in environment.items()})
