"""From the regions that an engineer drew to each view's framing."""

import base64
from collections.abc import Collection

import numpy as np

from sightgate.errors import DataError
from sightgate.regions_file import REFERENCE_SIDE, Regions, ViewRegions
from sightgate.runtime.framing import Framing, decode_reference
from sightgate.runtime.preprocess import PATCH, Size

_TRIAL = Size(16 * PATCH, 16 * PATCH)
# Of the box around the areas, which is what the networks run on.
_LEAST_SHOWN = 0.002


def framings_of(regions: Regions, views: Collection[str]) -> dict[str, Framing]:
    """For every view."""
    if unknown := [view for view in regions.views if view not in views]:
        raise DataError(f"The regions are drawn for the view {unknown[0]!r}, but the views are {', '.join(views)}.")
    return {view: _framing(regions.views.get(view, ViewRegions()), view) for view in views}


def _framing(drawn: ViewRegions, view: str) -> Framing:
    reference = None
    if drawn.reference is not None:
        picture = decode_reference(drawn.reference)
        if picture is None or max(picture.shape) > REFERENCE_SIDE:
            raise DataError(f"The reference of the view {view!r} is not a picture of up to {REFERENCE_SIDE} pixels.")
        reference = base64.b64encode(drawn.reference).decode()
    framing = Framing(inspect=drawn.inspect, ignore=drawn.ignore, reference=reference)
    is_flat = drawn.inspect and not np.ptp(np.concatenate(drawn.inspect), axis=0).all()
    if is_flat or framing.shown(_TRIAL).mean() < _LEAST_SHOWN:
        raise DataError(f"The regions of the view {view!r} leave next to nothing to inspect. Draw them again.")
    return framing
