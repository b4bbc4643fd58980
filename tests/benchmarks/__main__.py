"""`make bench`: every target, measured with the product's defaults. Name sections to run only those."""

import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import (
    accuracy,
    bound,
    domain,
    explanations,
    flood,
    frames,
    learning,
    memory,
    modalities,
    monitors,
    pages,
    paths,
    pixels,
    presets,
    retraining,
    sizing,
    speed,
    station,
    tuning,
)

SIMULATED = {
    "memory": memory.training,
    "station": station.throughput,
    "flood": flood.beside_a_flood,
    "sizing": sizing.costs,
    "pages": pages.scaling,
    "bound": bound.simulate,
    "modalities": modalities.voids,
    **paths.SECTIONS,
    **frames.SECTIONS,
    **monitors.SECTIONS,
}
NEED_DATA = {
    "neu": accuracy.neu,
    "labelled": accuracy.labelled,
    "good-only": accuracy.good_only,
    "rival": accuracy.rival_good_only,
    "speed": speed.per_frame,
    "fit": speed.fit,
    **domain.SECTIONS,
    **explanations.SECTIONS,
    **learning.SECTIONS,
    **pixels.SECTIONS,
    **presets.SECTIONS,
    **retraining.SECTIONS,
    **tuning.SECTIONS,
}
SECTIONS = SIMULATED | NEED_DATA


def processor():
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else f"model name : {platform.processor()}\n"
    features = [flag for flag in ("avx2", "avx512_vnni", "avx512_bf16") if flag in info]
    return f"{re.search(r'model name.*: (.*)', info)[1]} ({', '.join(features)}), {os.cpu_count()} cores"


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"No such section: {', '.join(unknown)}. The sections are {', '.join(SECTIONS)}.")
    data = os.environ.get("SIGHTGATE_DATA")
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or SECTIONS:
            print(f"\n== {name}", flush=True)
            if name in NEED_DATA and not data:
                print("skipped: SIGHTGATE_DATA does not name the folder of public image sets")
            else:
                SECTIONS[name](Path(data).resolve() if data else None, Path(scratch))


main(sys.argv[1:])
