"""Simulated 256-pixel flanges, and the default model of them."""

import itertools

from sightgate.simulator.line import run_line, write_dataset
from tests.helpers import run

TRAINING = {"good": 100, "scratch": 20, "pit": 20}


def line_model(scratch):
    if not (folder := scratch / "line-model").exists():
        write_dataset(scratch / "line", {"train": TRAINING})
        run("train", scratch / "line", "--out", folder)
    return folder


def line_files(count):
    return [part.png for part in itertools.islice(run_line(seed=1, defect_rate=0.03, fault_rate=0), count)]
