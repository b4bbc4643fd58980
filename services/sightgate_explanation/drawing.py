"""A map as subscribers get it: an overlay, a mask and boxes."""

from sightgate.adapters.store import Store
from sightgate.arrays import Floats, Pixels
from sightgate.events.public import mask_key, overlay_key
from sightgate.imaging.overlay import draw_overlay, encode_jpeg, encode_png
from sightgate.imaging.regions import boxes_of, mask_of
from sightgate.runtime.preprocess import Size
from sightgate.v1 import events_pb2 as pb


def draw(store: Store, frame: pb.Frame, pixels: Pixels, heat: Floats, method: str = "") -> pb.FrameExplained:
    mask = mask_of(heat, Size.of(pixels))
    explained = pb.FrameExplained(
        frame=frame,
        method=method,
        overlay_key=overlay_key(frame, method),
        mask_key=mask_key(frame, method),
        boxes=[pb.Box(left=x0, top=y0, right=x1, bottom=y1) for x0, y0, x1, y1 in boxes_of(mask, Size.of(pixels))],
    )
    store.put(explained.mask_key, encode_png(mask))
    store.put(explained.overlay_key, encode_jpeg(draw_overlay(pixels, heat)))
    return explained
