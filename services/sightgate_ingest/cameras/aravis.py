"""The few calls of Aravis 0.8 that are needed. Its own Python binding would have to be compiled on every machine."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from sightgate.errors import SightgateError

_LIBRARY = "libaravis-0.8.so.0"


class _Error(ctypes.Structure):
    _fields_ = (("domain", c_uint), ("code", c_int), ("message", c_char_p))


_FAILS = POINTER(POINTER(_Error))
# The result's type, and then the arguments'.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "arv_enable_interface": (None, c_char_p),
    "arv_camera_new": (c_void_p, c_char_p, _FAILS),
    "arv_camera_get_device": (c_void_p, c_void_p),
    "arv_device_set_features_from_string": (c_int, c_void_p, c_char_p, _FAILS),
    "arv_camera_set_trigger": (None, c_void_p, c_char_p, _FAILS),
    "arv_camera_get_pixel_format": (c_uint, c_void_p, _FAILS),
    "arv_camera_get_payload": (c_uint, c_void_p, _FAILS),
    "arv_camera_create_stream": (c_void_p, c_void_p, c_void_p, c_void_p, _FAILS),
    "arv_camera_start_acquisition": (None, c_void_p, _FAILS),
    "arv_camera_stop_acquisition": (None, c_void_p, _FAILS),
    "arv_camera_software_trigger": (None, c_void_p, _FAILS),
    "arv_buffer_new_allocate": (c_void_p, c_size_t),
    "arv_stream_push_buffer": (None, c_void_p, c_void_p),
    "arv_stream_try_pop_buffer": (c_void_p, c_void_p),
    "arv_stream_timeout_pop_buffer": (c_void_p, c_void_p, c_uint64),
    "arv_buffer_get_status": (c_int, c_void_p),
    "arv_buffer_get_frame_id": (c_uint64, c_void_p),
    "arv_buffer_get_system_timestamp": (c_uint64, c_void_p),
    "arv_buffer_get_image_width": (c_int, c_void_p),
    "arv_buffer_get_image_height": (c_int, c_void_p),
    "arv_buffer_get_image_padding": (None, c_void_p, POINTER(c_int), POINTER(c_int)),
    "arv_buffer_get_image_data": (c_void_p, c_void_p, POINTER(c_size_t)),
    "g_object_unref": (None, c_void_p),
    "g_error_free": (None, POINTER(_Error)),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(_LIBRARY)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(loaded, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise SightgateError("GenICam needs Aravis 0.8.26 or later. On Debian: apt install libaravis-0.8-0") from error
    return loaded


def call(name: str, *arguments: object) -> Any:
    """Leave out the last argument of a function that can fail: its error is raised."""
    function, error = getattr(library(), name), POINTER(_Error)()
    result = function(*arguments, *([ctypes.byref(error)] if _SIGNATURES[name][-1] is _FAILS else []))
    if error:
        message = error.contents.message.decode(errors="replace")
        library().g_error_free(error)
        raise ConnectionError(message)
    return result
