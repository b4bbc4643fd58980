"""Cameras for the tests: a stream for mediamtx, and Aravis's own simulation."""

import contextlib
import threading
import time
from fractions import Fraction

import av
import numpy as np

from sightgate_ingest.cameras.aravis import library


def simulated(**features):
    """The interfaces that would look for real cameras are turned off first."""
    for interface in (b"GigEVision", b"USB3Vision"):
        library().arv_disable_interface(interface)
    return {"genicam": "Fake_1", "features": {"Width": "64", "Height": "48", **features}}


@contextlib.contextmanager
def filming(url, scene):
    """Publishes the colour in `scene[0]` as H.264, and starts again when the server does."""
    stop = threading.Event()

    def publish():
        while not stop.wait(0.05):
            with contextlib.suppress(av.FFmpegError), av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as sink:
                stream = sink.add_stream("libx264", 50, {"tune": "zerolatency", "preset": "ultrafast", "g": "5"})
                stream.cctx.width, stream.cctx.height = 64, 48
                while not stop.wait(0.025):
                    frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), scene[0], np.uint8), "rgb24")
                    frame.pts, frame.time_base = round(50 * (time.monotonic() - started)), Fraction(1, 50)
                    sink.mux(stream.encode(frame))

    started = time.monotonic()
    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
