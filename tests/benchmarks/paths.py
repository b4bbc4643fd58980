"""What a user waits for: each command as a fresh process and each page in a browser, small and ten times as large."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from sightgate.attribution.methods import METHODS
from sightgate.simulator.line import write_dataset
from tests.benchmarks.common import measured, report
from tests.benchmarks.flanges import TRAINING, line_files, line_model
from tests.helpers import SIGHTGATE, served, signed_in, write

GROWTH, ALLOWED = 10, 11
PAGES = ("/", "/review", "/audit", "/collect", "/upload", "/history", "/models", "/people")


def start(_, __):
    def seconds(command):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    commands = [*SIGHTGATE, "--help"], [sys.executable, "-c", "import numpy"]
    ours, numpy = 1000 * np.median([list(map(seconds, commands)) for _ in range(15)], axis=0)
    report(
        "--help against importing numpy", f"{ours:.0f} ms / {numpy:.0f} ms = {ours / numpy:.1f}", 3, ours <= 3 * numpy
    )


def commands(_, scratch):
    model, files = line_model(scratch), line_files(1000)
    one = write(scratch / "one.png", files[0])
    report("inspect, 1 file", _told(_cost("inspect", model, one)))
    for number, content in enumerate(files):
        source = write(scratch / "many/0" / f"{number}.png", content)
        for copy in range(1, GROWTH):
            (scratch / "many" / str(copy)).mkdir(exist_ok=True)
            os.link(source, scratch / "many" / str(copy) / source.name)
    _growth("inspect, 1,000 files", [_cost("inspect", model, scratch / own, "--jsonl") for own in ("many/0", "many")])

    trained, evaluated = [], []
    for times in (1, GROWTH):
        data, counts = scratch / f"times-{times}", {label: times * count for label, count in TRAINING.items()}
        write_dataset(data, {"train": counts, "test": counts}, seed=2)
        trained.append(_cost("train", data, "--out", data.with_suffix(".model")))
        evaluated.append(_cost("evaluate", model, data, "--report", scratch / "report.html"))
    _growth(f"train, {sum(TRAINING.values())} images", trained)
    _growth(f"evaluate with its report, {sum(TRAINING.values())} images", evaluated)

    defective = min((scratch / "times-1/test/pit").iterdir())
    for method in (name for name in METHODS if name != "attention"):
        report(f"explain, {method}", _told(_cost("explain", model, defective, "--method", method, "--out", scratch)))


def history(_, scratch):
    """One station, after 300 parts and after ten times as many."""
    model, files, state = line_model(scratch), line_files(300 * GROWTH), scratch / "history-state"
    readers = {
        "audit verify": ["audit", "verify"],
        "replay": ["replay", "part-7"],
        "incident": ["incident", "part-7", "--out", scratch / "incident.zip"],
        "drift": ["drift", "--report", scratch / "drift.html"],
        "dossier": ["dossier", model, "--out", scratch / "dossier.html"],
    }
    costs, loads, peaks = [], [], []
    with served(state, "--model", model) as (process, client):
        for numbers in (range(300), range(300, len(files))):
            _send(client, [("main", number, files[number]) for number in numbers])
            peaks.append(_usage(process)[1])
            costs.append({name: _cost(*words, "--state", state) for name, words in readers.items()})
            loads.append(_page_loads(str(client.base_url), signed_in(state, "admin")))
    report("the station's memory", f"{peaks[0]:.2f} GB after 300 parts, {peaks[1]:.2f} GB after {len(files):,}")
    for name in readers:
        _growth(f"{name}, 300 parts", [own[name] for own in costs])
    for page in PAGES:
        report(f"the page {page}", " and ".join(f"{own[page]:.0f} ms" for own in loads))


def lines(_, scratch):
    """A station's start, and ten parts on each line."""
    model, files, costs = line_model(scratch), line_files(10), []
    for count in (10, 10 * GROWTH):
        names, recipes = [f"line-{number}" for number in range(count)], scratch / f"recipes-{count}"
        for name in names:
            write(recipes / f"{name}.yaml", f"line: {name}\nmodel: {model}".encode())
        started = time.perf_counter()
        with served(scratch / f"lines-{count}", "--recipe", recipes) as (process, client):
            _send(client, [(name, number, content) for number, content in enumerate(files) for name in names])
            costs.append((time.perf_counter() - started, *_usage(process)))
    _growth("a station, 10 lines", costs)


def _cost(*arguments):
    """Seconds, CPU seconds and peak GB."""
    started = time.perf_counter()
    used = measured([*SIGHTGATE, *arguments])
    return time.perf_counter() - started, *used


def _usage(process):
    """CPU seconds and peak GB so far, on Linux."""
    own = Path("/proc", str(process.pid))
    ticks = sum(map(int, (own / "stat").read_text().rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK"), int(re.search(r"VmHWM:\s*(\d+)", (own / "status").read_text())[1]) / 1e6


def _told(cost):
    return "{:.1f} s ({:.1f} CPU s), {:.2f} GB".format(*cost)


def _growth(name, costs):
    small, large = costs
    ratio = large[0] / small[0]
    report(name, f"{_told(small)}; ten times as many: {_told(large)}; {ratio:.1f} times", ALLOWED, ratio <= ALLOWED)


def _send(client, parts):
    """Returns once they are decided. It stays a little ahead of the decisions, as a line would."""
    for first in range(0, len(parts), 50):
        sent = [
            client.post(f"/lines/{line}/frames", params={"part": f"part-{number}"}, content=content).raise_for_status()
            for line, number, content in parts[first : first + 50]
        ]
        assert all(client.get(answer.headers["location"], params={"wait": 100}).json()["outcome"] for answer in sent)


def _page_loads(origin, login):
    """With an empty cache, the milliseconds until a page's last script, query or picture has come. The least of 3."""
    name, value = login["Cookie"].split("=")
    last_answer = "Math.max(...performance.getEntriesByType('resource').map(entry => entry.responseEnd))"

    def load(path):
        with browser.new_context() as context:
            context.add_cookies([{"name": name, "value": value, "url": origin}])
            page = context.new_page()
            page.goto(origin + path, wait_until="networkidle")
            return page.evaluate(last_answer)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        return {path: min(load(path) for _ in range(3)) for path in PAGES}


SECTIONS = {"start": start, "commands": commands, "history": history, "lines": lines}
