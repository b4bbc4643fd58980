"""How well masks are drawn with a pixel head, and without."""

import time

import numpy as np

from sightgate.attribution.measures import iou, peak_is_inside
from sightgate.attribution.ranking import read_marked
from sightgate.attribution.subject import Subject
from sightgate.data.annotations import find_annotations
from sightgate.data.dataset import find_dataset
from sightgate.data.sample import MAIN_VIEW
from sightgate.evaluation.cases import label_samples
from sightgate.imaging.regions import focus
from sightgate.progress import SILENT
from sightgate.runtime.package import Package
from sightgate.runtime.pixel_head import read_pixel_head
from sightgate.simulator.line import write_dataset
from sightgate.simulator.parts import Defect
from sightgate.training.pixel_head import fit_pixel_heads
from tests.benchmarks.common import report
from tests.benchmarks.explanations import trained
from tests.frames import training_frames
from tests.helpers import Notes


def masks(data, scratch):
    simulated = scratch / "pixels"
    splits = {split: {"good": good} | dict.fromkeys(Defect, 10) for split, good in (("train", 100), ("test", 0))}
    write_dataset(simulated / "simulator", splits)
    for root in (simulated / "simulator", data / "kolektor"):
        model, _ = trained(root.parent, scratch, root.name)
        frames, notes, start = training_frames(root), Notes(), time.process_time()
        files = fit_pixel_heads(model, frames, np.random.default_rng(0), notes)
        report(f"{root.name}: fitting the pixel head", f"{time.process_time() - start:.1f} CPU s. {notes.text.strip()}")
        head = read_pixel_head(Package({**model.package.files, **files}), MAIN_VIEW)
        samples = label_samples(find_dataset(root, None, None, SILENT), model, None)
        annotations, rows = find_annotations(root, samples, None), {"without": [], "with": []}
        for sample in (sample for sample in samples if sample.defective):
            pixels, marked = read_marked(sample, annotations, model.card.bit_depth)
            heat = Subject.of(model, pixels).scored.heat
            for own, each in zip(rows.values(), (None, head), strict=True):
                start = time.process_time()
                shown = focus(heat, pixels, each)
                spent = 1000 * (time.process_time() - start)
                own.append((iou(shown, marked), peak_is_inside(shown, marked), spent))
        for name, own in rows.items():
            overlap, inside, milliseconds = np.mean(own, axis=0)
            found = f"IoU {overlap:.2f}, peak inside {inside:.0%}, {milliseconds:.0f} ms a frame"
            report(f"  {len(own)} test images, {name} it", found)


SECTIONS = {"pixel-head": masks}
