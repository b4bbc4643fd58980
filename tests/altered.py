"""Models with other weights, and a defective part, made from a trained model with no training."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import numpy_helper

from sightgate.runtime.backbone import Backbone
from sightgate.runtime.model import Model, pack_model, unpack_heads
from sightgate.runtime.package import Package


def stained_part(model):
    """The model's stored good frame with a brown spot, so that covering the spot leaves no seam."""
    pixels = model.package.arrays("view-0.npz")["test_frames"][0]
    rows, columns = np.indices(pixels.shape[:2])
    mask = np.hypot(rows - 48, columns - 80) < 6
    pixels[mask] = (130, 70, 30)
    return SimpleNamespace(pixels=pixels, mask=mask)


def parts_of(model):
    """The backbones and heads of a model with one view."""
    arrays, members = model.package.arrays("view-0.npz"), range(len(model.card.members))
    backbones = [Backbone(model.package.files[f"member-{member}.onnx"]) for member in members]
    return backbones, [unpack_heads(arrays, member, model.card.knows_good) for member in members]


def rebuilt(model, backbones, heads, card=None):
    (view,), frames = model.card.views, model.package.arrays("view-0.npz")["test_frames"]
    return Model(Package(pack_model(card or model.card, backbones, {view: heads}, {view: frames})))


def with_random_heads(model):
    """Each weight of a head's last layer, and each known patch, is swapped with another."""
    rng, (backbones, heads) = np.random.default_rng(0), parts_of(model)

    def shuffled(own):
        weights = own.classes.weights
        classes = replace(own.classes, weights=rng.permutation(weights.ravel()).reshape(weights.shape))
        novelty = replace(own.novelty, whitening=rng.permutation(own.novelty.whitening))
        return replace(own, classes=classes, novelty=novelty)

    return rebuilt(model, backbones, [shuffled(own) for own in heads])


def with_random_backbones(model):
    """Each filter's weights are shuffled, which keeps its scale."""
    rng, (backbones, heads) = np.random.default_rng(0), parts_of(model)

    def shuffled(backbone):
        network = onnx.load_from_string(backbone.graph)
        for item in network.graph.initializer:
            if len(item.dims) == 4:
                filters = numpy_helper.to_array(item).reshape(item.dims[0], -1)
                item.CopyFrom(numpy_helper.from_array(rng.permuted(filters, axis=1).reshape(item.dims), item.name))
        return Backbone(network.SerializeToString())

    return rebuilt(model, [shuffled(backbone) for backbone in backbones], heads)
