import subprocess
import sys

import numpy as np
from sklearn.metrics import roc_auc_score

from sightgate.evaluation.metrics import Estimate

GOOD_IMAGES = 100
# A child's peak memory starts from its parent's, so the parent is a small process.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)
"""
_RESAMPLES = 500


def report(measure, found, target=None, met=None):
    verdict = "" if target is None else f"  [target {target}: {'met' if met else 'MISSED'}]"
    print(f"{measure}: {found}{verdict}", flush=True)


def link(paths, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        (folder / path.name).symlink_to(path)


def measured(command, **options):
    """Run a fresh process. Its CPU seconds and peak memory in GB, on Linux."""
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(str, command)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return tuple(map(float, done.stdout.split()))


def good_images(data, scratch, name):
    """A folder of 100 good images of train/, drawn at random."""
    folder = scratch / f"good-only-{name}/data/good"
    if not folder.exists():
        link(np.random.default_rng(0).permutation(sorted((data / name / "train/good").iterdir()))[:GOOD_IMAGES], folder)
    return folder


def paired_gain(scores, others, defective, parts):
    """In AUROC. Both sides get the same resamples of the good parts and of the defective parts."""
    rng = np.random.default_rng(0)

    def gain(weights):
        first, second = (roc_auc_score(defective, own, sample_weight=weights) for own in (scores, others))
        return first - second

    def resample():
        weights = np.zeros(len(parts))
        for side in (defective, ~defective):
            names, part = np.unique(parts[side], return_inverse=True)
            weights[side] = rng.multinomial(len(names), np.full(len(names), 1 / len(names)))[part]
        return weights

    low, high = np.quantile([gain(resample()) for _ in range(_RESAMPLES)], [0.025, 0.975])
    return Estimate(value=gain(None), low=low, high=high)
