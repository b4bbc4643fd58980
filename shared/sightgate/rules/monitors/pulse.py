"""Is the camera still sending, and are its pictures new? Judged frame by frame, with no model."""

from dataclasses import dataclass, field

from sightgate.monitor_settings import MonitorSettings
from sightgate.rules.monitors.finding import Chart, Finding, Kind, duration

# A stuck driver may cycle through its buffers.
_BUFFERS = 4
_CHARTED = 20
# Time for a stop to take effect.
_STOP_SECONDS = 10.0
LEAST_PATIENCE = 120.0
# Parts that arrive at random leave such a gap once in 10^13.
_PATIENCE_IN_GAPS = 30
_FRAMES_TO_LEARN_PACE, _PACE_MEMORY = 20, 100


@dataclass
class Pulse:
    frames: int = 0
    captured_at: float = 0.0
    usual_gap: float = 0.0
    pictures: list[str] = field(default_factory=list)
    # For each of the last frames: the seconds before it, and how many in a row had been stale by then.
    gaps: list[float] = field(default_factory=list)
    stale: list[int] = field(default_factory=list)
    frozen_since: float | None = None

    def beat(
        self, picture: str, captured_at: float, settings: MonitorSettings, *, passed: bool, now: float
    ) -> Finding | None:
        """`picture` is equal for equal pictures, and empty if there was none. `passed` is about the whole part."""
        if self.frames:
            gap = max(0.0, captured_at - self.captured_at)
            self.gaps = [*self.gaps[1 - _CHARTED :], gap]
            # A weekend says nothing about the pace.
            self.usual_gap += (min(gap, self._learned_patience) - self.usual_gap) / min(self.frames, _PACE_MEMORY)
        self.frames, self.captured_at = self.frames + 1, max(self.captured_at, captured_at)
        if not picture:
            return None
        stale = self.stale[-1] + 1 if picture in self.pictures else 0
        self.pictures, self.stale = [*self.pictures[1 - _BUFFERS :], picture], [*self.stale[1 - _CHARTED :], stale]
        if stale < settings.frozen_frames:
            self.frozen_since = self.frozen_since if any(self.stale) else None
            return None
        if self.frozen_since is not None:
            # A line that was resumed with the camera still frozen must stop again.
            resumed = settings.actions.frozen == "hold" and passed and captured_at > self.frozen_since + _STOP_SECONDS
            if not resumed:
                return None
        self.frozen_since = now
        text = f"The camera is frozen: {stale} frames in a row repeat an earlier picture, so their parts were not seen."
        chart = Chart("Repeated pictures in a row", self.stale, {"limit": settings.frozen_frames})
        return Finding(Kind.FROZEN, f"{text} Restart the camera, and inspect those parts again.", chart)

    def patience(self, settings: MonitorSettings) -> float | None:
        """The seconds without a frame after which the camera is silent. None while its pace is unknown."""
        return settings.silent_seconds or (self._learned_patience if self.frames >= _FRAMES_TO_LEARN_PACE else None)

    def silence(self, patience: float) -> Finding:
        text = f"No frame has come from the camera for {duration(patience)} or more."
        chart = Chart("Seconds between frames", [*self.gaps, patience], {"limit": patience})
        return Finding(Kind.SILENT, f"{text} If the line is running, check the camera and its connection.", chart)

    @property
    def _learned_patience(self) -> float:
        return max(LEAST_PATIENCE, _PATIENCE_IN_GAPS * self.usual_gap)
