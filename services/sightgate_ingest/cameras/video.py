"""RTSP and USB video, through OpenCV. The stream is read all the time, and a trigger picks a frame."""

import time
from urllib.parse import quote

import cv2
import numpy as np

from sightgate.arrays import Pixels
from sightgate.connections import CameraSettings, Trigger
from sightgate.rules.timing import StreamClock

_SILENT_SECONDS = 5


class Video:
    patience = 0.0

    def __init__(self, settings: CameraSettings, trigger: Trigger) -> None:
        self._settings, self._trigger, self._clock = settings, trigger, StreamClock()
        self._capture = _open_rtsp(settings, settings.rtsp) if settings.rtsp else _open_usb(settings)
        try:
            if not self._capture.isOpened():
                raise ConnectionError(f"{settings.rtsp or settings.usb} cannot be opened")
            give_up = self._grab() + _SILENT_SECONDS
            while not self._clock.is_settled:
                self._grab()
                if time.time() > give_up + settings.delay_seconds:
                    raise ConnectionError("its frames have no steady time stamps")
        except OSError:
            self.close()
            raise

    def tend(self) -> None:
        self._grab()

    def shoot(self, at: float) -> Pixels | None:
        latest = at + self._trigger.within_seconds
        while (taken := self._grab()) < at:
            if time.time() > latest + self._settings.delay_seconds + self._trigger.transfer_seconds:
                raise ConnectionError("the video has fallen behind")
        is_read, pixels = self._capture.retrieve() if taken <= latest else (False, None)
        return np.ascontiguousarray(pixels[..., ::-1], np.uint8) if is_read and pixels is not None else None

    def close(self) -> None:
        self._capture.release()

    def _grab(self) -> float:
        """When the next frame was taken."""
        if not self._capture.grab():
            raise ConnectionError("the video has stopped")
        stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return self._clock.date(stamp, time.time()) - self._settings.delay_seconds


def _open_rtsp(settings: CameraSettings, url: str) -> cv2.VideoCapture:
    if settings.username and settings.password:
        login = f"{quote(settings.username, safe='')}:{quote(settings.password.read(), safe='')}@"
        url = url.replace("://", f"://{login}", 1)
    limit = 1000 * _SILENT_SECONDS
    # Each further decoding thread would delay the picture by a frame.
    options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit, cv2.CAP_PROP_N_THREADS, 1]
    return cv2.VideoCapture(url, cv2.CAP_FFMPEG, options)


def _open_usb(settings: CameraSettings) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(settings.usb), cv2.CAP_V4L2)
    for side, pixels in zip((cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), settings.size or (), strict=False):
        capture.set(side, pixels)
    return capture
