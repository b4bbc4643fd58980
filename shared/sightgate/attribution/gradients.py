"""Methods that look inside the networks. The maps are unscaled."""

import warnings

import cv2
import numpy as np
import torch
from captum import attr
from torch import Tensor

from sightgate.arrays import Floats, Pixels
from sightgate.attribution.subject import Subject
from sightgate.attribution.twin import Twin
from sightgate.errors import SightgateError
from sightgate.imaging.overlay import shrink
from sightgate.runtime.preprocess import PATCH

INTEGRATION_STEPS = 24
_CHANNELS_SHOWN, _TILE_SIDE, _GAP = 8, 192, 3


def grad_cam(subject: Subject) -> Floats:
    """On the heads' last layer. Before it, taking away the frame's mean cancels the averaged gradients."""
    twin = Twin(subject)
    maps = [attr.LayerGradCam(twin, member.last_layer).attribute(twin.frame) for member in twin.members]
    return np.asarray(torch.cat(maps).sum(dim=(0, 1)).detach())


def saliency(subject: Subject) -> Floats:
    twin = Twin(subject)
    return _smoothed(attr.Saliency(twin).attribute(twin.frame))


def guided_backprop(subject: Subject) -> Floats:
    twin = Twin(subject)
    with warnings.catch_warnings(action="ignore"):  # it announces its hooks
        return _smoothed(attr.GuidedBackprop(twin).attribute(twin.frame).abs())


def integrated_gradients(subject: Subject) -> Floats:
    twin, start = Twin(subject), torch.tensor(subject.neutral, dtype=torch.float32)[None]
    method = attr.IntegratedGradients(twin)
    return _smoothed(method.attribute(twin.frame, start, n_steps=INTEGRATION_STEPS, internal_batch_size=1))


def _smoothed(attributions: Tensor) -> Floats:
    """Single pixels flicker, and would give a mask of specks."""
    return np.asarray(cv2.GaussianBlur(attributions[0].sum(dim=-1).detach().float().numpy(), (0, 0), PATCH / 4))


def attention(subject: Subject) -> Floats:
    """Attention rollout. No class token decides here, so it starts from the patches, weighted by the heat map."""
    twin, heat, maps = Twin(subject), torch.tensor(subject.scored.heat, dtype=torch.float32), []
    for member in twin.members:
        if not (layers := [step for step in member.backbone.steps if step.kind == "Softmax"]):
            continue
        weights = attr.LayerActivation(member, layers).attribute(twin.frame)
        tokens = weights[0].shape[-1]
        flow = torch.cat([torch.zeros(tokens - heat.numel()), heat.flatten()])
        residual = flow / 2 ** len(weights)
        for layer in reversed(weights):
            flow = (flow + flow @ layer[0].mean(dim=0)) / 2
        # What bypassed every layer is only the heat map again.
        maps.append((flow - residual)[-heat.numel() :].view_as(heat))
    if not maps:
        names = ", ".join(member.backbone for member in subject.model.card.members)
        raise SightgateError(f"Attention maps need a transformer member, but this model has {names}.")
    return np.asarray(torch.stack(maps).mean(dim=0))


def feature_maps(subject: Subject) -> Pixels:
    """A row for each member: the frame, and then its weightiest channels."""
    twin, frame = Twin(subject), shrink(subject.pixels, _TILE_SIDE)
    backbones = [member.backbone for member in twin.members]
    features = attr.LayerActivation(twin, backbones).attribute(twin.frame)
    gradients = attr.LayerGradientXActivation(twin, backbones, multiply_by_inputs=False).attribute(twin.frame)

    def tile(channel: Tensor) -> Pixels:
        levels = cv2.normalize(channel.numpy(), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        levels = cv2.resize(levels, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        return np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), np.uint8)[..., ::-1]

    rows = []
    for (channels,), (slopes,) in zip(features, gradients, strict=True):
        weights = (slopes * (channels - channels.mean(dim=(1, 2), keepdim=True))).sum(dim=(1, 2)).abs()
        tiles = [frame, *(tile(channels[number]) for number in weights.topk(_CHANNELS_SHOWN).indices)]
        rows.append(np.hstack([np.pad(t, ((_GAP, _GAP), (_GAP, _GAP), (0, 0)), constant_values=255) for t in tiles]))
    return np.vstack(rows)
