"""The served model in torch, built from its own files, and checked against it."""

import torch
from torch import Tensor
from torch.nn import functional

from sightgate.attribution.subject import Subject
from sightgate.device.search import as_tensors, patch_novelty
from sightgate.errors import SightgateError
from sightgate.runtime.fusion import MemberCalibration
from sightgate.runtime.heads import TOP_PATCHES, Heads, PatchHead
from sightgate.runtime.model import unpack_heads
from sightgate.training.graph import Graph

# As a share of the score's size plus one. Integer kernels round in another order, and the difference compounds.
TOLERANCE = {"fp32": 0.005, "int8": 0.1}


class Member(torch.nn.Module):
    """Pixels to dropout samples: (samples,) log-odds of a defect, or with no good class (samples, classes) logits."""

    def __init__(self, backbone: Graph, heads: Heads, calibration: MemberCalibration) -> None:
        super().__init__()
        self.backbone, self.calibration = backbone, calibration
        self.finds_defects = isinstance(heads.classes, PatchHead)
        self.head, self.novelty = as_tensors(heads.classes), as_tensors(heads.novelty)
        self.relu = torch.nn.ReLU()
        # (1, units, rows, columns) pass through here. What follows only pools and weighs them.
        self.last_layer = torch.nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        grid = self.backbone(pixels)
        features = grid[0].flatten(1).T
        units = self._patch_units(features) if self.finds_defects else _texture_units(features)
        units = self.last_layer(units.T.reshape(1, -1, *grid.shape[2:]))[0].flatten(1).T
        return self._log_odds(units) if self.finds_defects else self._class_logits(units)

    def _patch_units(self, features: Tensor) -> Tensor:
        """Every fold's hidden units, and then the novelty."""
        head = self.head
        centred = features - head["centring"] * features.mean(dim=0)
        hidden = self.relu(centred @ head["hidden_weights"] + head["hidden_bias"])
        return torch.cat([*hidden, patch_novelty(self.novelty, features)], dim=1)

    def _log_odds(self, units: Tensor) -> Tensor:
        head, own = self.head, self.calibration
        hidden = torch.stack(units[:, :-1].chunk(len(head["weights"]), dim=1))
        top = (hidden @ head["weights"]).topk(TOP_PATCHES, dim=1).indices
        pooled = hidden[torch.arange(len(hidden))[:, None, None], top].mean(dim=1)
        logits = (head["masks"] @ (pooled.mT * head["weights"]) + head["bias"]).mean(dim=0)
        offsets = functional.pad(torch.tensor([own.drawn_offset]), (logits.shape[1] - 1, 0))
        novelty = units[:, -1].topk(TOP_PATCHES).values.mean()
        return own.head_weight * (logits + offsets).logsumexp(dim=1) + own.novelty_weight * novelty + own.bias

    def _class_logits(self, units: Tensor) -> Tensor:
        head = self.head
        whitened = (units.mean(dim=0) - head["origin"]) @ head["whitening"]
        return self.calibration.class_scale * (head["masks"] * whitened @ head["weights"] + head["bias"])


def _texture_units(features: Tensor) -> Tensor:
    """Each patch's share of the features' mean and spread."""
    squares = (features - features.mean(dim=0)).square()
    return torch.cat([features, squares / (squares.mean(dim=0) + 1e-12).sqrt()], dim=1)


class Twin(torch.nn.Module):
    """(frames, height, width, 3) pixels, as floats, to the subject's score for each."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        card, package, arrays = subject.model.card, subject.model.package, subject.arrays
        self.fusion, self.label = card.views[subject.view].fusion, subject.scored.evidence.label
        self.members = [
            Member(Graph(package.files[f"member-{n}.onnx"], own.name), unpack_heads(arrays, n, card.knows_good), own)
            for n, own in enumerate(self.fusion.members)
        ]
        self._hookable = torch.nn.ModuleList(self.members)
        self.frame = torch.tensor(subject.pixels, dtype=torch.float32)[None].requires_grad_()
        with torch.no_grad():
            found, served = self(self.frame).item(), subject.score(subject.scored.evidence)
        if not abs(found - served) <= max(TOLERANCE[m.precision] for m in card.members) * (1 + abs(served)):
            raise SightgateError(
                f"The model's differentiable form scores this frame {found:.3f}, but the served one {served:.3f}, "
                "so its gradients would explain another model. The heat map, LIME and SHAP need none."
            )

    def forward(self, frames: Tensor) -> Tensor:
        return torch.stack([self._score(pixels[None]) for pixels in frames])

    def _score(self, pixels: Tensor) -> Tensor:
        samples = self.fusion.scale * torch.stack([member(pixels) for member in self.members]).mean(dim=0)
        if self.fusion.knows_good:
            return samples.mean() + self.fusion.bias
        own = torch.tensor([name == self.label for name in self.fusion.classes])
        by_class = samples.log_softmax(dim=1).logsumexp(dim=0)
        return by_class[own].sum() - by_class[~own].logsumexp(dim=0)
