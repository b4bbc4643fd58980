"""The full fine-tune, the pixel head, and the area that a person checked."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.store import FolderStore
from sightgate.attribution.measures import iou
from sightgate.data.annotations import Annotation
from sightgate.errors import SightgateError
from sightgate.events.convert import heat_to_wire
from sightgate.imaging.decode import decode_image, read_image
from sightgate.imaging.overlay import encode_png
from sightgate.imaging.regions import focus, mask_of
from sightgate.progress import SILENT, Progress
from sightgate.recipe import Recipe
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.framing import Framing
from sightgate.runtime.package import Package
from sightgate.runtime.pixel_head import read_pixel_head
from sightgate.runtime.preprocess import Size
from sightgate.simulator.parts import Defect, draw_part
from sightgate.training import finetune, pixel_head
from sightgate.training.shown import Sight
from sightgate.v1 import events_pb2 as pb
from sightgate_explanation import service
from sightgate_review.pictures import Pictures
from tests.frames import training_frames
from tests.helpers import SIDE, Notes, write

SIZE = Size(SIDE, SIDE)


@pytest.fixture(scope="module")
def frames(flanges):
    return training_frames(flanges)


def small_graph():
    """One layer of random filters, in the form of a member."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20]>
        member (uint8[1, height, width, 3] pixels) => (float[1, rows, columns, 8] features) <float gain = {0.01}> {
            floats = Cast<to = 1>(pixels)
            scaled = Mul(floats, gain)
            planes = Transpose<perm = [0, 3, 1, 2]>(scaled)
            filtered = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(planes, filters)
            active = Relu(filtered)
            pooled = MaxPool<kernel_shape = [8, 8], strides = [8, 8], pads = [0, 0, 0, 0], ceil_mode = 0>(active)
            features = Transpose<perm = [0, 2, 3, 1]>(pooled)
        }""")
    filters = np.random.default_rng(0).normal(0, 0.3, (8, 3, 3, 3)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(filters, "filters"))
    return model.SerializeToString()


def tune(frames, seed=0, steps=2, size=SIZE, graph=None, progress=SILENT):
    rng = np.random.default_rng(seed)
    return finetune.fine_tune(
        graph or small_graph(),
        frames,
        {"main": Sight(framing=Framing(), size=size, bit_depth=8)},
        rng,
        progress,
        steps=steps,
    )


def with_area(frames, folder, unchecked):
    """Wide frames: each part on the left, where it was checked, and `unchecked` grey far to its right, marked."""

    def widen(frame):
        pixels = np.pad(read_image(frame.sample.path, 8), ((0, 0), (0, 2 * SIDE), (0, 0)))
        marked = np.pad(frame.annotation.draw(frame.sample.path, SIDE, SIDE), ((0, 0), (0, 2 * SIDE)))
        pixels[:, 2 * SIDE :], marked[:, 2 * SIDE :] = unchecked, unchecked > 0
        path = write(folder / f"{unchecked}/{frame.sample.path.name}", encode_png(pixels))
        mask = write(path.with_suffix(".mask.png"), encode_png(255 * marked.astype(np.uint8)))
        annotation = Annotation(mask=mask, area=(0, 0, SIDE, SIDE))
        return replace(frame, sample=replace(frame.sample, path=path), width=3 * SIDE, annotation=annotation)

    return [widen(frame) for frame in frames if frame.annotation]


spans = st.lists(st.integers(0, 20), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda across, down: (across[0], down[0], across[1], down[1]), spans, spans)


@settings(max_examples=50)
@given(st.lists(boxes, max_size=3), boxes)
def test_marks_count_within_the_checked_area_only(marks, area):
    whole, limited = Annotation(boxes=tuple(marks)), Annotation(boxes=tuple(marks), area=area)
    left, top, right, bottom = area
    known = limited.known(20, 30)
    assert whole.known(20, 30).all()
    assert known[top:bottom, left:right].sum() == known.sum() == (right - left) * (bottom - top)
    assert (limited.draw("a.png", 20, 30) == whole.draw("a.png", 20, 30) & known).all()


def test_fine_tuning_lowers_the_loss_more_than_its_head_does_alone(frames, monkeypatch):
    def last_losses(rate):
        losses, loss = [], finetune._Head.loss
        with monkeypatch.context() as patch:
            patch.setattr(finetune, "_RATE", rate)
            patch.setattr(finetune, "_PULL", 0)
            patch.setattr(finetune._Head, "loss", lambda *given: losses.append(loss(*given)) or losses[-1])
            tune([frame for frame in frames if frame.annotation], steps=10)
        return np.mean([each.item() for each in losses[-24:]])

    assert last_losses(0.3) < 0.9 * last_losses(1e-9)


@pytest.mark.parametrize("labels", [{"good"}, {"good", "pit"}, {"pit", "rust"}])
def test_fine_tuning_is_seeded_and_stays_near_the_start(frames, labels):
    chosen = [frame for frame in frames if frame.sample.label in labels]
    tuned, pixels = tune(chosen), read_image(chosen[0].sample.path, 8)
    assert tune(chosen) == tuned != tune(chosen, seed=1)
    before, after = Backbone(small_graph())(pixels), Backbone(tuned)(pixels)
    assert 0 < np.linalg.norm(after - before) < 0.05 * np.linalg.norm(before)


def test_a_large_input_with_no_marks_is_tuned_in_windows(frames):
    unmarked = [replace(frame, annotation=None, marked_pixels=0) for frame in frames]
    assert tune(unmarked, steps=1, size=Size(640, 352)) != small_graph()


def test_fine_tuning_learns_nothing_from_outside_the_checked_area(frames, tmp_path):
    dark, bright = (with_area(frames[::4], tmp_path, level) for level in (0, 200))
    wide = Size(3 * SIDE, SIDE)
    assert tune(dark, size=wide) == tune(bright, size=wide)
    whole = [replace(frame, annotation=replace(frame.annotation, area=None)) for frame in bright]
    assert tune(whole, size=wide) != tune(bright, size=wide)


def test_fine_tuning_can_be_cancelled_and_refuses_what_it_cannot_learn(frames):
    class Cancelling(Progress):
        def track(self, items, label, total):
            if label == "Fine-tuning":
                yield next(iter(items))
                raise KeyboardInterrupt
            yield from items

    with pytest.raises(KeyboardInterrupt):
        tune(frames, progress=Cancelling())
    with pytest.raises(SightgateError, match="two classes"):
        tune([frame for frame in frames if frame.sample.label == "pit"])
    reduced = onnx.load_from_string(small_graph())
    reduced.graph.node[0].op_type = "DequantizeLinear"
    with pytest.raises(SightgateError, match="--precision fp32"):
        tune(frames, graph=reduced.SerializeToString())


def fit_pixels(model, frames, progress=SILENT):
    return pixel_head.fit_pixel_heads(model, frames, np.random.default_rng(0), progress)


@pytest.fixture(scope="module")
def sharpened(model, frames):
    return Package(model.package.files | fit_pixels(model, frames[::2]))


@pytest.fixture(scope="module")
def head(sharpened):
    return read_pixel_head(sharpened, "main")


def test_the_pixel_head_draws_better_masks_on_new_parts(model, head):
    rng = np.random.default_rng(9)
    drawings = [draw_part(rng, defect, side=SIDE) for defect in [Defect.PIT, Defect.RUST] * 5]
    without, with_head = (
        np.mean([iou(focus(model.score(d.pixels, "main").heat, d.pixels, each), d.mask) for d in drawings])
        for each in (None, head)
    )
    assert with_head > max(0.7, without)


@settings(max_examples=40)
@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([0, 0.05, 1]), st.integers(0, 47), st.booleans())
def test_the_pixel_head_keeps_the_peaks_height_on_any_frame(head, width, height, peak, patch, is_grey):
    heat = peak * (np.arange(48) == patch).reshape(6, 8)
    pixels = np.random.default_rng(patch).integers(0, 256, (height, width) if is_grey else (height, width, 3), np.uint8)
    shown = focus(heat, pixels, head)
    assert (shown.shape, shown.min() >= 0, shown.max()) == ((height, width), True, pytest.approx(peak))


def test_there_is_no_pixel_head_from_few_masks_or_boxes_or_if_it_is_no_better(model, frames, monkeypatch):
    masked = [frame for frame in frames if frame.annotation]
    assert fit_pixels(model, masked[: pixel_head.FEWEST_PARTS - 1]) == {}
    assert fit_pixels(model, [replace(frame, annotation=Annotation(boxes=((1, 1, 9, 9),))) for frame in masked]) == {}
    monkeypatch.setattr(pixel_head, "STEPS", 1)
    assert fit_pixels(model, masked[::5], notes := Notes()) == {}
    assert "left out" in notes.text


def test_the_pixel_head_learns_nothing_from_outside_the_checked_area(model, frames, tmp_path):
    frame = next(frame for frame in frames if frame.annotation)
    rows, columns = np.nonzero(frame.annotation.draw(frame.sample.path, SIDE, SIDE))
    x, y = int(columns.mean()), int(rows.mean())
    mask = write(tmp_path / "mask.png", encode_png(np.tile(np.uint8(255 * (np.arange(SIDE) >= x)), (SIDE, 1))))
    limited = replace(frame, annotation=Annotation(mask=mask, area=(x - 3, y - 2, x + 1, y + 2)))
    assert sorted(pixel_head._study(model, limited, np.random.default_rng(0)).marked) == [False] * 12 + [True] * 4


def test_subscribers_and_reviewers_get_the_pixel_heads_map(model, sharpened, head, examples, tmp_path):
    store, pixels = FolderStore(tmp_path), read_image(examples["reject"], 8)
    release = Catalogue(store).publish(Recipe(line="a", model=""), sharpened)
    frame = pb.Frame(id="ab12", view="main", recipe=release.version, key="frames/ab/ab12")
    store.put(frame.key, examples["reject"].read_bytes())
    heat = np.rint(255 * model.score(pixels, "main").heat) / 255
    result = pb.FrameResult(frame=frame, heat=heat_to_wire(heat))
    reader, expected = FrameReader(store, Catalogue(store)), focus(heat, pixels, head)
    (event,) = service.subscription(store, reader).handle([pb.Decision(outcome=pb.OUTCOME_REJECT, frames=[result])])
    assert (decode_image(store.get(event.mask_key)) == mask_of(expected, SIZE)).all()
    assert np.array_equal(Pictures(reader).heat(result), expected)
    assert not np.allclose(expected, focus(heat, pixels))

    store.put(f"models/{sharpened.id}/pixels-0.npz", b"damaged")
    assert np.array_equal(FrameReader(store, Catalogue(store)).heat(result, pixels), focus(heat, pixels))
