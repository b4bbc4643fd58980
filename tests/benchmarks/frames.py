"""Large frames: is a 10-pixel pit found, and how do time and memory grow?"""

import time
import tracemalloc
from collections import Counter

import numpy as np

import sightgate
from sightgate.imaging.decode import decode_image
from sightgate.imaging.overlay import encode_jpeg
from sightgate.inspection import inspect_pixels
from sightgate.parallel import one_thread_per_frame, stream_map
from sightgate.runtime.preprocess import Size, prepare
from tests.benchmarks.common import measured, report
from tests.helpers import SIGHTGATE
from tests.sheets import draw_sheet, write_sheets

PIT, TRAINING, UNSEEN = 10, 30, 20


def small_defects(size):
    def section(_, scratch):
        data, folder = scratch / f"sheets-{size.width}", scratch / f"sheet-model-{size.width}"
        write_sheets(data, {"train": {"good": TRAINING}}, size, PIT)
        seconds, peak = measured([*SIGHTGATE, "train", data, "--out", folder])
        model = sightgate.load(folder)
        seen = model.card.views["main"].size
        report(f"training on {TRAINING} good sheets of {size}", f"{seconds:.0f} CPU s, {peak:.1f} GB; seen at {seen}")

        def judge(number):
            drawing = draw_sheet(np.random.default_rng(1 + number), size, PIT * (number % 2))
            # Compressed as the training frames are, or the domain checks would hold it.
            pixels = decode_image(encode_jpeg(drawing.pixels))
            started = time.thread_time()
            verdict, scored = inspect_pixels(model, pixels, "main")
            took, heat = time.thread_time() - started, scored.heat
            cell = np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5
            is_at = number % 2 and abs(np.argwhere(drawing.mask)[0] / size[::-1] * heat.shape - cell).max() < 1.5
            return " ".join([verdict.outcome.value, *(reason.code for reason in verdict.reasons)]), bool(is_at), took

        outcomes, places, times = zip(*stream_map(judge, range(2 * UNSEEN)), strict=True)
        pitted = Counter(outcomes[1::2])
        report(f"{PIT}-pixel pits", f"{dict(pitted)}, peak on the pit {sum(places)}", "none pass", not pitted["pass"])
        good = Counter(outcomes[::2])
        report("good sheets", dict(good), "nine in ten pass", good["pass"] >= 0.9 * UNSEEN)
        report("a decoded frame", f"{np.median(times):.2f} CPU s")
        _, peak = measured([*SIGHTGATE, "inspect", folder, *sorted((data / "train/good").iterdir())[:6]])
        report("`inspect`", f"{peak:.2f} GB at peak")
        _scaling(model)

    return section


def _scaling(model):
    """The model's own work. ONNX Runtime's memory, which is that of one tile, is not traced."""
    pixels = draw_sheet(np.random.default_rng(0), Size(1024, 1024)).pixels
    frames = [prepare(np.tile(pixels, (1, copies)), Size(1024 * copies, 1024)) for copies in (1, 10)]

    def seconds(frame):
        started = time.process_time()
        model.score(frame, "main")
        return time.process_time() - started

    def megabytes(frame):
        tracemalloc.start()
        model.score(frame, "main")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    with one_thread_per_frame():
        short, long = np.median([list(map(seconds, frames)) for _ in range(5)], axis=0)
        less, more = map(megabytes, frames)
    told = f"{long / short:.1f} times the time ({short:.2f} s, {long:.2f} s); arrays of {less:.0f} and {more:.0f} MB"
    report("ten times the pixels", told, "11 times", long <= 11 * short)


SECTIONS = {
    "5-megapixels": small_defects(Size(2448, 2048)),
    "20-megapixels": small_defects(Size(5472, 3648)),
    "line-scan": small_defects(Size(8192, 2048)),
}
