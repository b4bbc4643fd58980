"""The domain's targets: degraded, clean and foreign frames, classes left out, calibration, and what the checks cost."""

import functools
import itertools
import time
from collections import Counter
from unittest import mock

import numpy as np

import sightgate
from sightgate.evaluation.metrics import rate
from sightgate.imaging.decode import read_image
from sightgate.inspection import inspect_pixels
from sightgate.parallel import one_thread_per_frame
from sightgate.rules.domain import CHECKS, check_domain
from sightgate.runtime.preprocess import Size, measure, prepare
from sightgate.simulator.line import write_dataset
from sightgate.simulator.parts import Defect
from tests.benchmarks.common import link, report
from tests.benchmarks.degradations import FAULTS, LEVELS, degrade

SETS = ("simulator", "bottle", "washers", "kolektor", "magnetic-tile", "neu")
FRAMES = 40
# A level of a fault harms a model if the share of right labels, before any check, falls by this much.
HARM = 0.1
DOMAIN_CODES = {"size", "channels", *(check.code for check in CHECKS.values())}


@functools.cache
def _exporter():
    from sightgate.training import fit

    return functools.cache(fit.export_backbone)


def trained(data, out, **options):
    """`train` with its defaults, exporting each backbone once. A model that another section made is used again."""
    if out.exists():
        return sightgate.load(out)
    with mock.patch("sightgate.training.fit.export_backbone", _exporter()):
        return sightgate.train(data, out, **options)


def folder_of(data, scratch, name):
    if name != "simulator":
        return data / name
    if not (scratch / "flanges").exists():
        splits = {"train": {"good": 150} | dict.fromkeys(Defect, 15), "test": {"good": 200} | dict.fromkeys(Defect, 40)}
        write_dataset(scratch / "flanges", splits, seed=6)
    return scratch / "flanges"


def model_of(data, scratch, name):
    return trained(folder_of(data, scratch, name), scratch / name)


def some_frames(folder, count=FRAMES):
    """(class, pixels): half of them good, where there is a good class."""
    paths = list(np.random.default_rng(0).permutation(sorted(folder.glob("*/*"))))
    good = [path for path in paths if path.parent.name == "good"][: count // 2]
    others = [path for path in paths if path.parent.name != "good"][: count - len(good)]
    return [(path.parent.name, read_image(path)) for path in good + others]


def is_right(model, label, truth):
    return (label == "good") == (truth == "good") if model.card.knows_good else label == truth


def is_outside(verdict):
    return any(reason.code in DOMAIN_CODES for reason in verdict.reasons)


def degraded(data, scratch):
    everything = []
    for name in SETS:
        model, frames = model_of(data, scratch, name), some_frames(folder_of(data, scratch, name) / "test")
        rng, truths = np.random.default_rng(0), [truth for truth, _ in frames]

        def judge(pictures, model=model, truths=truths):
            """Each picture's verdict, and whether the model's own label was right."""
            with one_thread_per_frame():
                found = [inspect_pixels(model, picture, "main") for picture in pictures]
            return [(v, is_right(model, s.evidence.label, t)) for (v, s), t in zip(found, truths, strict=True)]

        clean = judge(pixels for _, pixels in frames)
        harmful, flipped, named, missed = [], [], [], Counter()
        for fault, level in itertools.product(FAULTS, LEVELS):
            if fault == "lamp colour" and model.card.views["main"].domain.channels == "grey":
                continue
            found = judge(degrade(pixels, fault, level, rng) for _, pixels in frames)
            flipped += [v for (v, right), (_, was_right) in zip(found, clean, strict=True) if was_right and not right]
            if sum(right for _, right in clean) - sum(right for _, right in found) >= HARM * len(frames):
                harmful += found
                named += [v.reasons[0].code == FAULTS[fault][0] for v, _ in found if is_outside(v)]
                missed[f"{level} {fault}"] = sum(v.outcome != "review" for v, _ in found)
        held = rate([v.outcome == "review" for v, _ in harmful], len(frames))
        everything += [v.outcome == "review" for v, _ in harmful]
        report(f"{name}, held at {len(missed)} harmful levels", held, "98% or more", held.value >= 0.98)
        report("  by the domain checks", f"{np.mean([is_outside(v) for v, _ in harmful]):.1%}")
        report("  of those, with the true cause first", f"{np.mean(named):.1%}")
        report("  decided wrongly alone", sum(v.outcome != "review" and not right for v, right in harmful))
        report("  not held", ", ".join(f"{level} {count}" for level, count in (+missed).most_common()) or "none")
        report("  at any level, held of those whose label turned wrong", rate([v.outcome == "review" for v in flipped]))
    report("all sets", f"{sum(everything)} of {len(everything)} = {np.mean(everything):.2%}")


def clean(data, scratch):
    for name in SETS:
        found = sightgate.evaluate(model_of(data, scratch, name), folder_of(data, scratch, name))
        outside = [case for case in found.cases if is_outside(case.results[0])]
        held = rate([case in outside for case in found.cases], len({case.part for case in found.cases}))
        report(f"{name}, clean frames held by the domain checks", held, "1% or less", held.value <= 0.01)
        if outside:
            report("  they are", dict(Counter(f"{c.truth}: {c.results[0].reasons[0].code}" for c in outside)))
        report("  held as unfamiliar, by the model", sum(row.get("unfamiliar", 0) for row in found.flags.values()))
        report("  good frames held for their layout", found.flags.get("good", {}).get("layout", 0))
        report("  held for any reason", found.review)
        if (error := found.calibration_error) is not None:
            floor = found.calibration_floor
            report("  calibration error", f"{error:.4f}; by chance {floor:.4f}", "within 0.02", error - floor <= 0.02)


def foreign(data, scratch):
    """Other products, given the size and the channels that the model expects so that those checks cannot help."""
    frames = {name: some_frames(folder_of(data, scratch, name) / "test", 10) for name in SETS}
    for name in SETS:
        model, own = model_of(data, scratch, name), frames[name][0][1]
        others = (prepare(pixels, Size.of(own)) for other in SETS if other != name for _, pixels in frames[other])
        grey = model.card.views["main"].domain.channels == "grey"
        alike = (np.ascontiguousarray(pixels[..., 1]) if grey else pixels for pixels in others)
        outcomes = Counter(inspect_pixels(model, pixels, "main")[0].outcome.value for pixels in alike)
        report(f"{name}, frames of other products", dict(outcomes), "none pass", not outcomes["pass"])


def cost(data, scratch):
    """From decoded frames, so that decoding does not flatter the share."""
    for name in SETS:
        model = model_of(data, scratch, name)
        view, frames = model.card.views["main"], some_frames(folder_of(data, scratch, name) / "test")
        checks = whole = 0.0
        with one_thread_per_frame():
            for _, pixels in 3 * frames:
                prepared, started = prepare(pixels, view.size), time.process_time()
                check_domain(measure(prepared, Size.of(pixels)), view.domain)
                checked = time.process_time()
                inspect_pixels(model, pixels, "main")
                checks, whole = checks + checked - started, whole + time.process_time() - checked
        found = f"{checks / whole:.1%} ({1000 * checks / 3 / FRAMES:.2f} of {1000 * whole / 3 / FRAMES:.1f} ms)"
        report(f"{name}, the checks' share of a frame's CPU time", found, "10% or less", checks / whole <= 0.1)


def trained_on(source, root, classes):
    if not root.exists():
        for label in classes:
            link((source / "train" / label).iterdir(), root / "data" / label)
    return trained(root / "data", root / "model")


def left_out(data, scratch, name):
    """Every image of the class is unseen, so those in train/ count too. A part passes if any of its shots does."""
    source = folder_of(data, scratch, name)
    classes = sorted(path.name for path in (source / "train").iterdir())
    good_only = trained_on(source, scratch / f"{name}-good", ["good"])

    def passed(model, paths, part=lambda path: path.stem.split("_")[0]):
        return len({part(result.path) for result in sightgate.inspect(model, paths) if result.outcome == "pass"})

    good = sorted((source / "test/good").iterdir())[::3]
    report("good-only model, good images that pass", f"{passed(good_only, good, str)} of {len(good)}")
    for label in (label for label in classes if label != "good"):
        model = trained_on(source, scratch / f"{name}-without-{label}", [other for other in classes if other != label])
        paths = [*source.glob(f"train/{label}/*"), *source.glob(f"test/{label}/*")]
        ours, theirs, parts = passed(model, paths), passed(good_only, paths), {p.stem.split("_")[0] for p in paths}
        report(f"{label}, parts that pass", f"{ours} of {len(parts)}; good-only {theirs}", "no worse", ours <= theirs)
        report("  good images that pass", f"{passed(model, good, str)} of {len(good)}")


def left_out_of_neu(data, scratch):
    """On valid/ and test/, because the novelty measure was chosen on train/."""
    classes, held = sorted(path.name for path in (data / "neu/train").iterdir()), []
    for label in classes:
        model = trained_on(data / "neu", scratch / f"neu-without-{label}", [c for c in classes if c != label])
        results = list(sightgate.inspect(model, sorted(data.glob("neu/valid/*/*")) + sorted(data.glob("neu/test/*/*"))))
        own, known = (
            [r.outcome == "review" for r in results if (r.path.parent.name == label) is x] for x in (True, False)
        )
        held += own
        report(
            f"{label} left out, sent to review",
            f"{sum(own)} of {len(own)}; of known classes {sum(known)} of {len(known)}",
        )
    found = rate(held)
    report("sent to review", found, "90% or more", found.value >= 0.9)


SECTIONS = {
    "degraded": degraded,
    "clean": clean,
    "foreign": foreign,
    "domain-cost": cost,
    "left-out-simulator": functools.partial(left_out, name="simulator"),
    "left-out-tile": functools.partial(left_out, name="magnetic-tile"),
    "left-out-neu": left_out_of_neu,
}
