"""The operational design domain: the conditions under which a model may decide."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sightgate.rules.verdict import Reason

# Mean spread between a pixel's channels, in grey levels. Lossy formats give a grey picture a little.
GREY_BELOW = 1.0
CLEARLY_COLOUR_ABOVE = 3.0
NO_COLOUR_BELOW = 0.01


@dataclass(frozen=True, kw_only=True)
class FrameStats:
    """The signed statistics are 0 for a frame that is even, centred, neutral and alike in all directions."""

    width: int
    height: int
    chroma: float
    brightness: float
    sharpness: float
    contrast: float = 0.0
    noise: float = 0.0
    colour_noise: float = 0.0
    specks: float = 0.0
    light_across: float = 0.0
    light_down: float = 0.0
    smear_straight: float = 0.0
    smear_diagonal: float = 0.0
    red: float = 0.0
    blue: float = 0.0
    centre_across: float = 0.0
    centre_down: float = 0.0
    slant: float = 0.0


@dataclass(frozen=True)
class Range:
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        return f"{self.low:.0f}" if self.low == self.high else f"{self.low:.0f}-{self.high:.0f}"


@dataclass(frozen=True)
class Check:
    """What it means when one statistic is too low or too high. A side with no symptom has no limit."""

    code: str
    too_low: str | None
    too_high: str | None
    remedy: str
    # A change that is too small to call a fault.
    unit: float
    # A statistic that cannot be negative changes by factors: it is compared as log(value + offset).
    offset: float | None = None
    # Less than 1 for a statistic that other faults move too.
    evidence: float = 1.0

    def scaled(self, value: float) -> float:
        return value if self.offset is None else math.log(max(value + self.offset, 1e-9))

    def unscaled(self, value: float) -> float:
        return value if self.offset is None else math.exp(value) - self.offset


_LAMPS = "Check each lamp, and look for stray light."
_TRIGGER = "Check the exposure time, the belt's speed and the camera's mount."
_GAIN = "Check the sensor's gain and temperature."
_WHITE = "Check the white balance and the lamps."
_FIXTURE = "Check the fixture, the trigger and the camera's aim."

CHECKS = {
    "brightness": Check("brightness", "too dark", "too bright", "Check the lighting and exposure.", 0.08, 1.0),
    "sharpness": Check("blur", "blurred", None, "Check the focus and the lens.", 0.03, 0.01),
    "contrast": Check("contrast", "hazy", "too harsh", "Clean the lens, and check the gain and gamma.", 0.1, 0.01),
    "noise": Check("noise", None, "noisy", _GAIN, 0.15, 0.3),
    "colour_noise": Check("noise", None, "noisy in its colours", _GAIN, 0.15, 0.3),
    "specks": Check("dead_pixels", None, "speckled", "Check the sensor and its cable.", 0.7, 0.02),
    "light_across": Check("uneven_light", "darker on the right", "darker on the left", _LAMPS, 0.06),
    "light_down": Check("uneven_light", "darker at the bottom", "darker at the top", _LAMPS, 0.06),
    "smear_straight": Check("motion", "smeared sideways", "smeared up and down", _TRIGGER, 0.03),
    "smear_diagonal": Check("motion", "smeared diagonally", "smeared diagonally", _TRIGGER, 0.03),
    "red": Check("colour_cast", "short of red", "too red", _WHITE, 0.03),
    "blue": Check("colour_cast", "short of blue", "too blue", _WHITE, 0.03),
    "centre_across": Check("position", "shifted left", "shifted right", _FIXTURE, 0.015, evidence=0.5),
    "centre_down": Check("position", "shifted up", "shifted down", _FIXTURE, 0.015, evidence=0.5),
    "slant": Check("rotation", "turned", "turned", "Check how the part and the camera are seated.", 0.08),
}


@dataclass(frozen=True, kw_only=True)
class Domain:
    width: Range
    height: Range
    channels: Literal["grey", "colour", "any"]
    brightness: Range
    min_sharpness: float
    # The limits of the other statistics.
    lowest: Mapping[str, float] = field(default_factory=dict)
    highest: Mapping[str, float] = field(default_factory=dict)

    def ranges(self) -> dict[str, Range]:
        """By the name of each statistic that has limits. A side with no limit is infinite."""
        others = {
            name: Range(self.lowest.get(name, -math.inf), self.highest.get(name, math.inf))
            for name in {**self.lowest, **self.highest}
        }
        return {"brightness": self.brightness, "sharpness": Range(self.min_sharpness, math.inf), **others}

    def __str__(self) -> str:
        channels = "grey or colour" if self.channels == "any" else self.channels
        light = f"mean brightness {self.brightness}, sharpness {self.min_sharpness:.2f} or more"
        return f"{self.width} x {self.height} pixels, {channels}, {light}, {len(self.ranges()) - 2} further checks"


def fit_domain(
    frames: Sequence[FrameStats],
    borne: Mapping[str, Range] | None = None,
    drawn: Sequence[FrameStats] = (),
    *,
    good_only: bool = False,
) -> Domain:
    """What clean frames span, widened by the changes that the model has `borne`, on each check's scale.

    A defect is no fault of the equipment, so the domain also takes in most frames with `drawn` defects. Where they
    are the only defects, they count as real ones would: all of them, with a margin.
    """
    chroma = [frame.chroma for frame in frames]
    # A size that never varied must match exactly.
    margin = 0.0 if len({(frame.width, frame.height) for frame in frames}) == 1 else 0.03
    ranges = {name: fit_range(name, frames, borne) for name in CHECKS}
    for name, own in ranges.items() if drawn else ():
        other = fit_range(name, drawn, None) if good_only else _most_of([getattr(frame, name) for frame in drawn])
        ranges[name] = Range(min(own.low, other.low), max(own.high, other.high))
    brightness, sharpness = ranges.pop("brightness"), ranges.pop("sharpness")
    return Domain(
        width=_sizes([frame.width for frame in frames], margin),
        height=_sizes([frame.height for frame in frames], margin),
        channels="colour" if min(chroma) > 10 * NO_COLOUR_BELOW else "grey" if max(chroma) < GREY_BELOW else "any",
        brightness=Range(max(brightness.low, 0.0), min(brightness.high, 255.0)),
        min_sharpness=sharpness.low,
        lowest={name: found.low for name, found in ranges.items() if CHECKS[name].too_low},
        highest={name: found.high for name, found in ranges.items() if CHECKS[name].too_high},
    )


def fit_range(name: str, frames: Sequence[FrameStats], borne: Mapping[str, Range] | None) -> Range:
    check, change = CHECKS[name], (borne or {}).get(name, Range(0.0, 0.0))
    values = [check.scaled(getattr(frame, name)) for frame in frames]
    low = -_upper_limit([-value for value in values], check.unit, -change.low)
    return Range(check.unscaled(low), check.unscaled(_upper_limit(values, check.unit, change.high)))


def _upper_limit(values: Sequence[float], unit: float, borne: float) -> float:
    ranked = sorted(values)
    tail = len(ranked) // 20
    low, middle, high = ranked[tail], ranked[len(ranked) // 2], ranked[-1 - tail]
    # A small sample understates the tail.
    reach = (high - middle + (high - low) / 2) * (0.6 + 3 / len(ranked))
    # The borne change counts from the far side, so that a larger one takes nearly every frame out.
    return max(ranked[-1] + max(unit / 2, (ranked[-1] - middle) / 3), high + max(reach, unit), low + borne)


def _most_of(values: Sequence[float]) -> Range:
    ranked, tail = sorted(values), len(values) // 50
    return Range(ranked[tail], ranked[-1 - tail])


def _sizes(values: Sequence[float], least_margin: float) -> Range:
    low, high = min(values), max(values)
    margin = max(least_margin, min(0.25, math.log(high / low) * (0.05 + 3 / len(values))))
    return Range(low / math.exp(margin), high * math.exp(margin))


def check_domain(frame: FrameStats, domain: Domain) -> tuple[Reason, ...]:
    """Every cause that puts the frame outside the domain. A NaN is outside."""
    found = []
    if frame.width not in domain.width or frame.height not in domain.height:
        text = f"the frame is {frame.width}x{frame.height}, but this model was verified for {domain.width}"
        found.append(Reason("size", f"{text}x{domain.height}. Check the camera's settings, or retrain."))
    if domain.channels == "grey" and not frame.chroma <= CLEARLY_COLOUR_ABOVE:
        found.append(_wrong_channels("in colour", "grey"))
    if domain.channels == "colour" and not frame.chroma >= NO_COLOUR_BELOW:
        found.append(_wrong_channels("grey", "colour"))
    outside = [
        _excess(name, getattr(frame, name), limits)
        for name, limits in domain.ranges().items()
        if getattr(frame, name) not in limits
    ]
    # One fault moves several statistics. The one that is farthest out is the likeliest cause, and comes first.
    by_code: dict[str, Reason] = {}
    for _, reason in sorted(outside, key=lambda pair: -pair[0]):
        by_code.setdefault(reason.code, reason)
    return (*found, *by_code.values())


def _wrong_channels(found: str, verified: str) -> Reason:
    text = f"the frame is {found}, but this model was verified for {verified} frames."
    return Reason("channels", f"{text} Check the camera's pixel format.")


def _excess(name: str, value: float, limits: Range) -> tuple[float, Reason]:
    """How strongly a statistic outside its limits points to its cause, and the reason to give."""
    check = CHECKS[name]
    if math.isnan(value):
        return math.inf, Reason(check.code, f"the frame's {name} could not be measured. {check.remedy}")
    symptom, limit = (check.too_high, limits.high) if value > limits.high else (check.too_low, limits.low)
    text = f"the frame is {symptom}: its {name.replace('_', ' ')} is {value:.3g}, and the limit is {limit:.3g}."
    if name == "brightness" and 16 * value < 256:
        text += " Twelve bits in a 16-bit file look like this unless the bit depth is given."
    units = abs(check.scaled(value) - check.scaled(limit)) / check.unit
    return check.evidence * units, Reason(check.code, f"{text} {check.remedy}")


def check_class_brightness(brightness: float, label: str, by_class: Mapping[str, Range]) -> tuple[Reason, ...]:
    """Light that is right for one class may be light in which the model has never seen another."""
    if label not in by_class or brightness in by_class[label]:
        return ()
    text = f"the frame looks like {label}, which was verified at a brightness of {by_class[label]}"
    return (Reason("brightness", f"{text}, not {brightness:.0f}. {CHECKS['brightness'].remedy}"),)


def check_metadata(
    declared: Mapping[str, str], verified: Mapping[str, Sequence[str]], *, complete: bool = True
) -> tuple[Reason, ...]:
    """Why the model is not verified for what is declared. Unless `complete`, a field may still be declared later.

    Fields match whatever their case, as a manifest's columns do. Values match exactly.
    """
    given = [(name.lower(), value) for name, value in declared.items()]
    found = []
    for name, values in verified.items():
        wanted = f"this model was verified for {', '.join(map(repr, values))}."
        own = [value for field_name, value in given if field_name == name]
        if wrong := [value for value in own if value not in values]:
            found.append(f"the {name} is {wrong[0]!r}, but {wanted} Use another model, or retrain with such frames.")
        elif complete and not own:
            found.append(f"no {name} is declared, and {wanted} Declare it in the metadata.")
    return tuple(Reason("metadata", text) for text in found)
