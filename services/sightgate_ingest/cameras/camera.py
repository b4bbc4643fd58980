"""What every kind of camera offers. Each is used by one thread, and raises OSError when it must be opened anew."""

from dataclasses import dataclass
from typing import Protocol

from sightgate.arrays import Pixels
from sightgate.connections import CameraSettings, Trigger

# No call waits much longer than this for nothing, so that its thread can stop.
IDLE_SECONDS = 0.25


@dataclass(frozen=True, kw_only=True)
class Shot:
    at: float
    # None if the frame was dropped.
    pixels: Pixels | None
    # Frames that the camera took just before this one, of which nothing arrived.
    missed: int = 0


class Camera(Protocol):
    # How long to wait for a trigger before `tend` is due again.
    patience: float

    def tend(self) -> Shot | None:
        """Keep the connection alive. Return a frame that the camera's own input triggered."""

    def shoot(self, at: float) -> Pixels | None:
        """The frame for a trigger at that time. None if there is none soon enough after it."""

    def close(self) -> None: ...


def open_camera(settings: CameraSettings, trigger: Trigger) -> Camera:
    if settings.genicam:
        from sightgate_ingest.cameras.genicam import GenICam

        return GenICam(settings, trigger)
    from sightgate_ingest.cameras.video import Video

    return Video(settings, trigger)
