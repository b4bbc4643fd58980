"""The operational design domain: the conditions under which a model may decide."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sightgate.rules.verdict import Reason

# Mean spread between a pixel's channels, in grey levels. Lossy formats give a grey picture a little.
GREY_BELOW = 1.0
CLEARLY_COLOUR_ABOVE = 3.0
NO_COLOUR_BELOW = 0.01


@dataclass(frozen=True, kw_only=True)
class FrameStats:
    width: int
    height: int
    chroma: float
    brightness: float
    sharpness: float


@dataclass(frozen=True)
class Range:
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        return f"{self.low:.0f}" if self.low == self.high else f"{self.low:.0f}-{self.high:.0f}"


@dataclass(frozen=True, kw_only=True)
class Domain:
    width: Range
    height: Range
    channels: Literal["grey", "colour", "any"]
    brightness: Range
    min_sharpness: float

    def __str__(self) -> str:
        channels = "grey or colour" if self.channels == "any" else self.channels
        light = f"mean brightness {self.brightness}, sharpness {self.min_sharpness:.2f} or more"
        return f"{self.width} x {self.height} pixels, {channels}, {light}"


def fit_domain(frames: Sequence[FrameStats]) -> Domain:
    """What the training frames span, with a margin. A size that never varied must match exactly."""
    chroma = [frame.chroma for frame in frames]
    margin = 0.0 if len({(frame.width, frame.height) for frame in frames}) == 1 else 0.03
    brightness = _span([frame.brightness for frame in frames], 0.12)
    return Domain(
        width=_span([frame.width for frame in frames], margin),
        height=_span([frame.height for frame in frames], margin),
        channels="colour" if min(chroma) > 10 * NO_COLOUR_BELOW else "grey" if max(chroma) < GREY_BELOW else "any",
        brightness=Range(brightness.low, min(brightness.high, 255.0)),
        min_sharpness=_span([frame.sharpness for frame in frames], 0.12).low,
    )


def _span(values: Sequence[float], least_margin: float) -> Range:
    low, high = min(values), max(values)
    spread = math.log(max(high, 1e-3) / max(low, 1e-3))
    # A small sample understates the range. The cap keeps one odd frame from opening it wide.
    margin = max(least_margin, min(0.25, spread * (0.05 + 3 / len(values))))
    return Range(low / math.exp(margin), high * math.exp(margin))


def check_domain(frame: FrameStats, domain: Domain) -> tuple[Reason, ...]:
    """Every way in which the frame is outside the domain. A NaN is outside."""
    found = []
    if frame.width not in domain.width or frame.height not in domain.height:
        text = f"the frame is {frame.width}x{frame.height}, but this model was verified for {domain.width}"
        found.append(Reason("size", f"{text}x{domain.height}. Check the camera's settings, or retrain."))
    if domain.channels == "grey" and not frame.chroma <= CLEARLY_COLOUR_ABOVE:
        found.append(Reason("channels", "the frame is in colour, but this model was verified for grey frames."))
    if domain.channels == "colour" and not frame.chroma >= NO_COLOUR_BELOW:
        found.append(Reason("channels", "the frame is grey, but this model was verified for colour frames."))
    if frame.brightness not in domain.brightness:
        kind = "bright" if frame.brightness > domain.brightness.high else "dark"
        text = f"the frame is too {kind}: its mean is {frame.brightness:.0f}, outside {domain.brightness}."
        # 12 bits in a 16-bit file look 16 times too dark.
        hint = ", and the bit depth if this is a 16-bit file" if 16 * frame.brightness < 256 else ""
        found.append(Reason("brightness", f"{text} Check the lighting and exposure{hint}."))
    if not frame.sharpness >= domain.min_sharpness:
        text = f"the frame is blurred: its sharpness is {frame.sharpness:.2f}, below {domain.min_sharpness:.2f}."
        found.append(Reason("blur", f"{text} Check the focus and the lens."))
    return tuple(found)
