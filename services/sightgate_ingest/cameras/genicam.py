"""GigE Vision and USB3 Vision cameras, triggered by a command or by a wire."""

import contextlib
import ctypes
import time

import cv2
import numpy as np

from sightgate.arrays import Pixels
from sightgate.connections import CameraSettings, Trigger
from sightgate.rules.timing import frames_missed
from sightgate_ingest.cameras.aravis import call
from sightgate_ingest.cameras.camera import IDLE_SECONDS, Shot

SIMULATED = "Fake_1"
_BUFFERS = 8
_SUCCESS = 0
# By GenICam's number: the type of a sample, samples to a pixel, and the conversion to RGB.
_FORMATS: dict[int, tuple[str, int, int | None]] = {
    0x01080001: ("u1", 1, None),
    **dict.fromkeys((0x01100003, 0x01100005, 0x01100025, 0x01100007), ("<u2", 1, None)),
    0x01080008: ("u1", 1, cv2.COLOR_BayerGRBG2RGB),
    0x01080009: ("u1", 1, cv2.COLOR_BayerRGGB2RGB),
    0x0108000A: ("u1", 1, cv2.COLOR_BayerGBRG2RGB),
    0x0108000B: ("u1", 1, cv2.COLOR_BayerBGGR2RGB),
    0x02180014: ("u1", 3, None),
    0x02180015: ("u1", 3, cv2.COLOR_BGR2RGB),
}


class GenICam:
    def __init__(self, settings: CameraSettings, trigger: Trigger) -> None:
        self._trigger, self._number = trigger, None
        self.patience = 0.0 if trigger.input else IDLE_SECONDS
        if settings.genicam == SIMULATED:
            call("arv_enable_interface", b"Fake")
        with contextlib.ExitStack() as stack:
            self._camera = camera = call("arv_camera_new", str(settings.genicam).encode())
            stack.callback(call, "g_object_unref", camera)
            self._configure(settings)
            self._stream = call("arv_camera_create_stream", camera, None, None)
            stack.callback(call, "g_object_unref", self._stream)
            size = call("arv_camera_get_payload", camera)
            for _ in range(_BUFFERS):
                call("arv_stream_push_buffer", self._stream, call("arv_buffer_new_allocate", size))
            call("arv_camera_start_acquisition", camera)
            self._held = stack.pop_all()

    def tend(self) -> Shot | None:
        if self._trigger.input and (shot := self._next(IDLE_SECONDS)):
            return shot
        # A camera that is gone is as silent as one that waits, until it is asked something.
        call("arv_camera_get_payload", self._camera)
        return None

    def shoot(self, at: float) -> Pixels | None:
        while left_over := call("arv_stream_try_pop_buffer", self._stream):
            call("arv_stream_push_buffer", self._stream, left_over)
        if time.time() > at + self._trigger.within_seconds:
            return None
        call("arv_camera_software_trigger", self._camera)
        if (shot := self._next(self._trigger.transfer_seconds)) is None:
            # It may still come, and must not be taken for the next part's.
            raise ConnectionError("no frame followed the trigger")
        return shot.pixels

    def close(self) -> None:
        with self._held, contextlib.suppress(ConnectionError):
            call("arv_camera_stop_acquisition", self._camera)

    def _configure(self, settings: CameraSettings) -> None:
        call("arv_camera_set_trigger", self._camera, (self._trigger.input or "Software").encode())
        device = call("arv_camera_get_device", self._camera)
        for name, value in settings.features.items():
            call("arv_device_set_features_from_string", device, f"{name}={value}".encode())
        if (known := _FORMATS.get(call("arv_camera_get_pixel_format", self._camera))) is None:
            raise ConnectionError("set its PixelFormat to an unpacked Mono, an 8-bit Bayer, RGB8 or BGR8")
        self._format = known

    def _next(self, seconds: float) -> Shot | None:
        if not (buffer := call("arv_stream_timeout_pop_buffer", self._stream, round(seconds * 1e6))):
            return None
        try:
            number, arrived = call("arv_buffer_get_frame_id", buffer), call("arv_buffer_get_system_timestamp", buffer)
            missed, self._number = frames_missed(self._number, number), number
            if call("arv_buffer_get_status", buffer) == _SUCCESS:
                return Shot(at=arrived / 1e9, pixels=self._pixels(buffer), missed=missed)
            # A frame that lost its first packet has the time of its buffer's last use.
            is_dated = time.time() - arrived / 1e9 < self._trigger.transfer_seconds
            return Shot(at=arrived / 1e9 if is_dated else time.time(), pixels=None, missed=missed)
        finally:
            call("arv_stream_push_buffer", self._stream, buffer)

    def _pixels(self, buffer: int) -> Pixels | None:
        kind, channels, conversion = self._format
        size, padding = ctypes.c_size_t(), ctypes.c_int()
        call("arv_buffer_get_image_padding", buffer, padding, ctypes.c_int())
        data = ctypes.string_at(call("arv_buffer_get_image_data", buffer, size), size.value)
        height, width = call("arv_buffer_get_image_height", buffer), call("arv_buffer_get_image_width", buffer)
        used = width * channels * np.dtype(kind).itemsize
        if not 0 < height * (used + padding.value) <= len(data):
            return None
        rows = np.frombuffer(data, np.uint8, height * (used + padding.value)).reshape(height, -1)
        samples = rows[:, :used].copy().view(kind).reshape(height, width, channels)
        return samples if conversion is None else np.asarray(cv2.cvtColor(samples, conversion))
