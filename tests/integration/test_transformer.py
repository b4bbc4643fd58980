import numpy as np
import timm
import torch

from sightgate.attribution.graph import Graph
from sightgate.runtime.backbone import Backbone
from sightgate.training import export


def test_a_vision_transformer_exports_for_any_size_and_keeps_its_attention(monkeypatch):
    def untrained(name, **options):
        torch.manual_seed(0)
        return timm.create_model(name, depth=4, embed_dim=24, num_heads=2, **options).eval()

    monkeypatch.setattr(export, "_load", untrained)
    member = export.export_backbone("vit_small_patch14_dinov2")
    graph, pixels = Graph(member.graph, member.name), np.random.default_rng(0).integers(0, 256, (80, 144, 3), np.uint8)
    found = graph(torch.tensor(pixels).float()[None])[0].flatten(1).T
    assert np.allclose(found, Backbone(member.graph)(pixels), atol=1e-3)
    assert (len(found), sum(step.kind == "Softmax" for step in graph.steps)) == (5 * 9, 2)
