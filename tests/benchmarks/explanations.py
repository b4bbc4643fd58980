import numpy as np
from scipy import stats

from sightgate.attribution.explain import explain
from sightgate.attribution.measures import peak_is_inside
from sightgate.attribution.ranking import rank_methods, read_marked
from sightgate.attribution.subject import Subject
from sightgate.data.annotations import find_annotations
from sightgate.data.dataset import find_dataset
from sightgate.evaluation.cases import label_samples
from sightgate.evaluation.metrics import rate
from sightgate.imaging.decode import read_image
from sightgate.progress import SILENT
from tests.altered import with_random_backbones, with_random_heads
from tests.benchmarks import domain
from tests.benchmarks.common import report

SETS = ("bottle", "kolektor", "neu")
RANKED_IMAGES = 6
RANDOMISED_IMAGES = 1


def trained(data, scratch, name):
    """The set's model, and its file of boxes if it has one. With none, the model is the one of the other sections."""
    boxes = next(data.glob(f"{name}-boxes.csv"), None)
    return domain.trained(data / name, scratch / (f"{name}-boxed" if boxes else name), boxes=boxes), boxes


def peaks(data, scratch):
    for name in SETS:
        model, boxes = trained(data, scratch, name)
        samples = label_samples(find_dataset(data / name, None, None, SILENT), model, None)
        annotations, rows = find_annotations(data / name, samples, boxes), []
        for sample in (sample for sample in samples if sample.defective):
            pixels, marked = read_marked(sample, annotations, model.card.bit_depth)
            subject = Subject.of(model, pixels)
            shown, by_patch = explain(subject, "heat-map").heat, subject.scored.heat
            rows.append((peak_is_inside(shown, marked), peak_is_inside(by_patch, marked), marked.mean()))
        inside, unfocused, areas = zip(*rows, strict=True)
        found = rate(inside)
        report(f"{name}: heat-map peak inside the mask or box", found, "90% or more", found.value >= 0.9)
        report("  before it is narrowed to pixels", rate(unfocused))
        report("  a random point would be", f"{np.mean(areas):.1%}")


def methods(data, scratch):
    for name in SETS:
        model, boxes = trained(data, scratch, name)
        for standing in rank_methods(model, data / name, images=RANKED_IMAGES, boxes=boxes).standings:
            report(
                f"{name}, {standing.method}",
                f"IoU {standing.iou}, deletion {standing.deletion}, peak inside {standing.peak_inside.count}, pixels "
                f"needed {standing.share_needed} ({len(standing.revealed)} images), {standing.seconds:.1f} s",
            )


def randomised(data, scratch):
    """Near 0 where a map depends on the weights, and near 1 where it only draws the frame's edges."""
    model, _ = trained(data, scratch, "kolektor")
    frames = [read_image(path, 8) for path in sorted((data / "kolektor/test/crack").iterdir())[:RANDOMISED_IMAGES]]
    models = (model, with_random_heads(model), with_random_backbones(model))
    for method in ("heat-map", "grad-cam", "saliency", "guided-backprop", "integrated-gradients", "lime", "shap"):
        maps = [[explain(Subject.of(each, frame), method).heat.ravel() for frame in frames] for each in models]
        heads, backbones = (np.mean(list(map(likeness, maps[0], others, strict=True))) for others in maps[1:])
        report(f"{method}, correlation", f"{heads:.2f} with random heads, {backbones:.2f} with random backbones")


def likeness(one, other):
    return stats.pearsonr(one, other).statistic if np.ptp(other) > 1e-6 else 0.0


SECTIONS = {"heat-maps": peaks, "methods": methods, "randomised": randomised}
