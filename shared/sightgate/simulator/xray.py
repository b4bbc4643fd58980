"""A second modality: an X-ray of the flange. It shows a void inside the steel, and no mark on its surface."""

import cv2
import numpy as np

from sightgate.rules.verdict import GOOD
from sightgate.simulator.parts import Defect, Drawing, draw_part

PHOTO, XRAY = "photo", "xray"
VOID = "void"
# These change the part's outline, which both modalities show.
_OUTLINE_DEFECTS = (Defect.CHIP, Defect.MISSING_HOLE)
# The detector is coarser than the camera.
_RESOLUTION = 0.75
_BEAM, _ABSORPTION = 225.0, 1.1


def draw_modalities(rng: np.random.Generator, label: str = GOOD, *, side: int = 256) -> dict[str, Drawing]:
    """One part's aligned photo and X-ray. `label` is good, void or a `Defect`."""
    photo = draw_part(rng, None if label in (GOOD, VOID) else Defect(label), side=side)
    size = (round(_RESOLUTION * side),) * 2
    metal, marked = (
        np.asarray(cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA), np.float32)
        for plane in (photo.metal, photo.mask & (label in _OUTLINE_DEFECTS))
    )
    thickness = metal * rng.uniform(0.96, 1.04)
    if label == VOID:
        radius = len(metal) * rng.uniform(0.018, 0.035)
        from_edge = cv2.distanceTransform((metal > 0.99).astype(np.uint8), cv2.DIST_L2, 3)
        row, column = rng.choice(np.argwhere(from_edge > radius + 1))
        down, across = np.indices(metal.shape)
        # The beam's path through a sphere.
        marked = np.sqrt(np.maximum(0, 1 - ((down - row) ** 2 + (across - column) ** 2) / radius**2))
        thickness = thickness - rng.uniform(0.25, 0.5) * marked
    dose = cv2.GaussianBlur(_BEAM * rng.uniform(0.95, 1.05) * np.exp(-_ABSORPTION * thickness), (0, 0), 0.6)
    pixels = dose + 0.25 * np.sqrt(dose) * rng.standard_normal(dose.shape)
    return {PHOTO: photo, XRAY: Drawing(pixels.clip(0, 255).round().astype(np.uint8), marked > 0.5, metal)}
