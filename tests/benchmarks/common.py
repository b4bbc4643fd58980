import os
import subprocess

import numpy as np

GOOD_IMAGES = 100


def report(measure, found, target=None, met=None):
    verdict = "" if target is None else f"  [target {target}: {'met' if met else 'MISSED'}]"
    print(f"{measure}: {found}{verdict}", flush=True)


def link(paths, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        (folder / path.name).symlink_to(path)


def measured(command, **options):
    """Run a fresh process. Its CPU seconds and peak memory in GB, on Linux."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
    with process.stderr:
        errors = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, errors
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def good_images(data, scratch, name):
    """A folder of 100 good images of train/, drawn at random."""
    folder = scratch / f"good-only-{name}/data/good"
    if not folder.exists():
        link(np.random.default_rng(0).permutation(sorted((data / name / "train/good").iterdir()))[:GOOD_IMAGES], folder)
    return folder
