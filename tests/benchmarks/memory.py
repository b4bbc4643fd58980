from sightgate.simulator.line import write_dataset
from tests.benchmarks.common import measured, report
from tests.helpers import SIGHTGATE


def training(_, scratch):
    write_dataset(scratch / "large", {"train": {"good": 9000, "scratch": 500, "pit": 500}})
    cpu_seconds, peak = measured([*SIGHTGATE, "train", scratch / "large", "--out", scratch / "large-model"])
    report("10,000 simulated 256 px images", f"{peak:.2f} GB at peak, {cpu_seconds:.0f} CPU s", "under 4 GB", peak < 4)
