import numpy as np
import onnxruntime
import timm
import torch

from sightgate.device.model import _network
from sightgate.progress import SILENT
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.framing import Framing
from sightgate.runtime.preprocess import Size
from sightgate.training import export
from sightgate.training.finetune import fine_tune
from sightgate.training.graph import Graph
from sightgate.training.shown import Sight
from tests.frames import training_frames


def test_a_vision_transformer_exports_for_any_size_keeps_its_attention_and_can_be_tuned(monkeypatch, flanges):
    def untrained(name, **options):
        torch.manual_seed(0)
        return timm.create_model(name, depth=6, embed_dim=24, num_heads=2, **options).eval()

    monkeypatch.setattr(export, "_load", untrained)
    member = export.export_backbone("vit_small_patch14_reg4_dinov2@2")
    graph, pixels = Graph(member.graph, member.name), np.random.default_rng(0).integers(0, 256, (80, 144, 3), np.uint8)
    found = graph(torch.tensor(pixels).float()[None])[0].flatten(1).T
    assert np.allclose(found, Backbone(member.graph)(pixels), atol=1e-3)
    tiles = torch.tensor(np.stack([pixels[::-1], pixels]))
    assert np.allclose(_network(member.graph, "cpu", torch.float32)(tiles)[1].flatten(0, 1), found, atol=1e-3)
    (batched,) = onnxruntime.InferenceSession(member.graph).run(None, {"pixels": tiles.numpy()})
    assert np.allclose(batched[1].reshape(found.shape), found, atol=1e-3)
    assert _network(member.graph, "meta", torch.float16)(tiles.to("meta")).shape[:3] == (2, 5, 9)
    assert (len(found), sum(step.kind == "Softmax" for step in graph.steps)) == (5 * 9, 2)
    frames, rng = training_frames(flanges), np.random.default_rng(0)
    tuned = Backbone(
        fine_tune(
            member.graph,
            frames,
            {"main": Sight(framing=Framing(), size=Size(64, 64), bit_depth=8)},
            rng,
            SILENT,
            steps=2,
        )
    )(pixels)
    assert 0 < np.abs(tuned - Backbone(member.graph)(pixels)).max() < 0.1
