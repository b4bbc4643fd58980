"""The novelty head's search for the nearest known patch, in torch."""

from collections.abc import Mapping

import torch
from torch import Tensor


def as_tensors(head: object, device: str = "cpu") -> dict[str, Tensor]:
    return {name: torch.tensor(array, dtype=torch.float32, device=device) for name, array in vars(head).items()}


def patch_novelty(head: Mapping[str, Tensor], features: Tensor) -> Tensor:
    """(..., features) to (..., 1) log distances."""
    points = (features - head["origin"]) @ head["whitening"]
    closeness = (points @ head["coreset"] - head["half_norms"]).amax(dim=-1, keepdim=True)
    return 0.5 * (points.square().sum(dim=-1, keepdim=True) - 2 * closeness).clamp(min=0).log1p()
