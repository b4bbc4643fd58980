"""The methods explain the weights that are served."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from scipy import special

from sightgate.attribution import gradients, measures, sampling
from sightgate.attribution.explain import explain
from sightgate.attribution.subject import Subject
from sightgate.attribution.twin import Twin
from sightgate.imaging.decode import read_image
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import describe_texture
from sightgate.runtime.preprocess import PATCH
from sightgate.training import quantise
from sightgate.training.dropout import dropout_masks
from sightgate.training.texture_head import fit_texture_head
from tests.altered import parts_of, rebuilt, stained_part, with_random_backbones, with_random_heads
from tests.helpers import SIDE

MAPS = ("heat-map", "grad-cam", "saliency", "guided-backprop", "integrated-gradients", "lime", "shap")


@pytest.fixture(autouse=True)
def fewer_samples(monkeypatch):
    monkeypatch.setattr(sampling, "REGIONS", 16)
    monkeypatch.setattr(sampling, "SAMPLES", 40)
    monkeypatch.setattr(gradients, "INTEGRATION_STEPS", 4)


@pytest.fixture(scope="module")
def part(model):
    return stained_part(model)


@pytest.fixture(scope="module")
def subject(model, part):
    return Subject.of(model, part.pixels)


@pytest.fixture(scope="module")
def randomised(model, part):
    return [Subject.of(alter(model), part.pixels) for alter in (with_random_heads, with_random_backbones)]


@pytest.fixture(scope="module")
def texture_subject(model, flanges, part):
    """For a model with no good class."""
    (backbones, heads), view = parts_of(model), model.card.views["main"]
    frames = [read_image(p, 8) for label in view.fusion.classes for p in sorted(flanges.glob(f"train/{label}/*"))]
    for number, backbone in enumerate(backbones):
        textures = np.stack([describe_texture(backbone(frame)) for frame in frames])
        masks = dropout_masks(textures.shape[1], np.random.default_rng(0))
        unmarked = np.zeros((textures.shape[1] // 2, 2), np.float32)
        head = fit_texture_head(textures, np.repeat([0, 1], 20), masks, unmarked)
        heads[number] = replace(heads[number], classes=head, layout=None)
    view = replace(view, fusion=replace(view.fusion, knows_good=False))
    return Subject.of(rebuilt(model, backbones, heads, replace(model.card, views={"main": view})), part.pixels)


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1] if np.ptp(other) > 1e-6 else 0


@pytest.mark.parametrize("method", MAPS)
def test_a_map_finds_the_defect_and_changes_with_the_weights(subject, randomised, part, method):
    heat = explain(subject, method).heat
    level = measures.stretch(heat, (SIDE, SIDE))
    assert 0 <= heat.min() < heat.max() <= 1
    assert level[part.mask > 0].mean() > 3 * level[part.mask == 0].mean()
    assert all(likeness(heat, explain(other, method).heat) < 0.8 for other in randomised)


def test_a_sampled_map_is_the_same_each_time(subject):
    assert (explain(subject, "shap").heat == explain(subject, "shap").heat).all()


@pytest.mark.parametrize("which", ["subject", "texture_subject"])
def test_the_differentiable_form_gives_the_served_score_on_other_frames_too(request, which):
    subject = request.getfixturevalue(which)
    twin = Twin(subject)
    for pixels in (subject.pixels, subject.neutral, subject.pixels[::-1].copy()):
        found = twin(twin.frame.new_tensor(pixels[None])).item()
        assert found == pytest.approx(subject.score(subject.evidence(pixels)), abs=0.01)


def test_the_closed_form_map_agrees_with_autograd_grad_cam(subject, texture_subject):
    """Not to the digit: Grad-CAM goes through the dropout samples, and mixes the classes once for the whole frame."""
    unsaturated = subject.scored.heat.astype(float).clip(max=1 - 1e-7)
    assert likeness(special.logit(unsaturated), gradients.grad_cam(subject)) > 0.95
    model, label = texture_subject.model, texture_subject.scored.evidence.label
    fusion = model.card.views["main"].fusion
    members = zip(fusion.members, *parts_of(model), strict=True)
    logits = sum(own.class_scale * heads(run(subject.pixels))[1].logits for own, run, heads in members)
    lead = logits[:, fusion.classes.index(label)] - logits.mean(axis=1)
    assert likeness(lead, gradients.grad_cam(texture_subject)) > 0.95


def test_gradients_are_refused_where_they_would_explain_another_score(subject, monkeypatch):
    score = Twin._score
    monkeypatch.setattr(Twin, "_score", lambda *arguments: score(*arguments) + 0.5)
    assert "would explain another model" in explain(subject, "saliency").error


def test_an_int8_member_has_gradients(model, subject, monkeypatch):
    monkeypatch.setattr(quantise, "MAX_FEATURE_ERROR", 1)
    backbones, heads = parts_of(model)
    backbones[1] = quantise.quantise(backbones[1], [subject.pixels, subject.neutral])
    card = replace(model.card, members=(model.card.members[0], replace(model.card.members[1], precision="int8")))
    reduced = Subject.of(rebuilt(model, backbones, heads, card), subject.pixels)
    twin = Twin(reduced)
    twin.members[1](twin.frame).mean().backward()
    assert twin.frame.grad.abs().max() > 0
    assert likeness(explain(subject, "saliency").heat, explain(reduced, "saliency").heat) > 0.8


def with_attention(model, last="Transpose<perm=[0,1,2,3]>"):
    """The second member becomes one layer of attention, in which every patch looks at the bluest one."""
    backbones, heads = parts_of(model)
    network = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 20]> member (uint8[1,{SIDE},{SIDE},3] pixels) => (float[1,8,8,n] features)
        <int64[4] row = {{1,1,64,3}}, int64[4] grid = {{1,8,8,-1}}, float[3,1] blue = {{-1,0,1}}> {{
            real = Cast<to=1>(pixels)
            planes = Transpose<perm=[0,3,1,2]>(real)
            means = AveragePool<kernel_shape=[{PATCH},{PATCH}], strides=[{PATCH},{PATCH}], pads=[0,0,0,0],
                ceil_mode=0, count_include_pad=1>(planes)
            patches = Transpose<perm=[0,2,3,1]>(means)
            tokens = Reshape(patches, row)
            column = MatMul(tokens, blue)
            keys = Transpose<perm=[0,1,3,2]>(column)
            likeness = MatMul(queries, keys)
            weights = Softmax(likeness)
            mixed = MatMul(weights, tokens)
            wide = MatMul(mixed, widen)
            shaped = Reshape(wide, grid)
            features = {last}(shaped)
        }}""")
    constants = {"queries": np.ones((64, 1)), "widen": np.full((3, len(heads[1].novelty.origin)), 0.01)}
    network.graph.initializer.extend(numpy_helper.from_array(np.float32(a), name) for name, a in constants.items())
    return rebuilt(model, [backbones[0], Backbone(network.SerializeToString())], heads)


def test_attention_shows_where_a_transformer_looks(model, subject):
    assert "need a transformer member" in explain(subject, "attention").error
    pixels = subject.pixels.copy()
    pixels[PATCH : 2 * PATCH, 6 * PATCH : 7 * PATCH] = (0, 0, 255)
    heat = explain(Subject.of(with_attention(model), pixels), "attention").heat
    assert np.argwhere(heat > 0.01).tolist() == [[1, 6]]


def test_a_member_with_an_unknown_operator_is_named_and_can_still_be_sampled(model, subject):
    odd = Subject.of(with_attention(model, last="Sin"), subject.pixels)
    assert "it uses Sin" in explain(odd, "grad-cam").error
    assert explain(odd, "lime").heat.max() == 1


def test_feature_maps_are_a_picture_with_a_row_for_each_member(subject, randomised):
    picture = explain(subject, "feature-maps").picture
    assert (picture.shape[0] // SIDE, picture.shape[1] // SIDE, picture.shape[2]) == (2, 9, 3)
    assert likeness(picture[:, SIDE:, 1], explain(randomised[1], "feature-maps").picture[:, SIDE:, 1]) < 0.8


def test_deletion_and_pixel_share_tell_a_true_map_from_a_false_one(subject, part):
    true = (part.mask > 0).astype(float)
    assert measures.deletion(subject, true) > measures.deletion(subject, 1 - true) + 2
    assert measures.reveal(subject, true).share_needed < 0.1 < measures.reveal(subject, 1 - true).share_needed


def test_the_pixel_share_test_is_withheld_where_covering_alone_gives_the_answer(model, part):
    inverted = Subject.of(model, 255 - part.pixels)
    assert measures.reveal(inverted, inverted.scored.heat) is None
