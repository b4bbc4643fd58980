"""Image files to upright 8-bit pixels, scaled by bit depth and never by content. Alpha is dropped."""

import io
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from sightgate.arrays import Pixels
from sightgate.errors import SightgateError, UnreadableImageError

MAX_PIXELS = 300_000_000
MAX_BYTES = 2_000_000_000

# MAX_PIXELS replaces Pillow's limit, which is below real cameras.
Image.MAX_IMAGE_PIXELS = None

_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "PPM")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

_Samples = NDArray[Any]


@dataclass(frozen=True)
class RawImage:
    samples: _Samples
    bits: int
    orientation: int

    def pixels(self, bit_depth: int = 16) -> Pixels:
        """(height, width) grey or (height, width, 3) RGB.

        `bit_depth` says how many bits of a 16-bit file the camera fills, which the file itself does not say.
        """
        return _upright(_to_8_bits(self.samples, bit_depth if self.bits == 16 else self.bits), self.orientation)


def read_image(path: Path, bit_depth: int = 16) -> Pixels:
    return decode_image(read_file(path), bit_depth)


def read_file(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImageError("is not a regular file.")
        check_file_size(status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImageError(f"cannot be read: {error.strerror}.") from error


def check_file_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableImageError(f"is too large: {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB.")


def check_bit_depth(bit_depth: int | None) -> None:
    if bit_depth is not None and not 8 <= bit_depth <= 16:
        raise SightgateError(f"The bit depth is {bit_depth}, but must be 8 to 16.")


def decode_image(data: bytes, bit_depth: int = 16) -> Pixels:
    return decode_raw(data).pixels(bit_depth)


def decode_raw(data: bytes) -> RawImage:
    if not data:
        raise UnreadableImageError("is empty (0 bytes).")
    try:
        if data.startswith(_TIFF_SIGNATURES):
            return RawImage(*_decode_tiff(data))
        if data.startswith(_JPEG_SIGNATURE) and (deep := _decode_deep_jpeg(data)):
            return RawImage(*deep)
        return RawImage(*_decode_with_pillow(data))
    except UnreadableImageError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableImageError("is not a PNG, JPEG, BMP, TIFF or WebP image, or its header is damaged.") from error
    except Exception as error:  # each decoder has its own family of errors
        raise UnreadableImageError(f"is truncated or damaged ({error}).") from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(
            f"is too large: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels."
        )
    if not width * height:
        raise UnreadableImageError("has no pixels.")


def _decode_with_pillow(data: bytes) -> tuple[_Samples, int, int]:
    with Image.open(io.BytesIO(data), formats=_PILLOW_FORMATS) as image:
        _check_size(*image.size)
        image.load()
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.mode.startswith("I"):
            return np.asarray(image).astype(np.uint16), 16, orientation
        if image.format == "PNG" and data[24] == 16:  # Pillow would keep only the high byte of 16-bit colour
            return _without_alpha(imagecodecs.png_decode(data)), 16, orientation
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        image.info.pop("transparency", None)
        return np.asarray(image if image.mode == mode else image.convert(mode)), 8, orientation


def _decode_deep_jpeg(data: bytes) -> tuple[_Samples, int, int] | None:
    """A JPEG of more than 8 bits, which Pillow cannot open; None for any other."""
    at = 2
    while at + 9 < len(data) and data[at] == 0xFF and data[at + 1] not in _JPEG_FRAME_MARKERS:
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    if at + 9 >= len(data) or data[at] != 0xFF or data[at + 4] == 8:
        return None
    _check_size(int.from_bytes(data[at + 7 : at + 9]), int.from_bytes(data[at + 5 : at + 7]))
    if b"\xff\xd9" not in data[at:]:  # libjpeg would fill the missing rows with grey
        raise UnreadableImageError("is truncated: the JPEG has no end marker.")
    exif = Image.Exif()
    if (start := data.find(b"Exif\0\0", 0, at)) >= 0:
        exif.load(data[start:at])
    return imagecodecs.jpeg8_decode(data), data[at + 4], exif.get(ExifTags.Base.Orientation, 1)


def _decode_tiff(data: bytes) -> tuple[_Samples, int, int]:
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        if not tiff.pages:
            raise UnreadableImageError("is truncated or damaged (the TIFF's directory is missing).")
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength)
        if any(offset + count > len(data) for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise UnreadableImageError("is truncated: the TIFF ends before its pixels do.")
        if page.samplesperpixel > 4 or page.imagedepth > 1:
            raise UnreadableImageError("is a volume or has more than four channels. Save one grey or RGB picture.")
        kind = tifffile.PHOTOMETRIC
        orientation = int(page.tags.valueof("Orientation", 1))
        if page.photometric not in (kind.MINISBLACK, kind.MINISWHITE, kind.RGB, kind.PALETTE):
            with Image.open(io.BytesIO(data), formats=["TIFF"]) as image:  # CMYK, YCbCr; Pillow turns it upright
                return np.asarray(image.convert("RGB")), 8, 1
        samples: _Samples = page.asarray()
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        samples = _without_alpha(samples)
        if page.photometric == kind.PALETTE and page.colormap is not None:
            palette = page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T
            return palette.astype(np.uint8)[samples.astype(np.uint16)], 8, orientation
        if page.photometric == kind.MINISWHITE:
            return 255 - _to_8_bits(samples, page.bitspersample), 8, orientation
        return samples, page.bitspersample, orientation


def _without_alpha(samples: _Samples) -> _Samples:
    if samples.ndim == 2:
        return samples
    return samples[..., :3] if samples.shape[2] >= 3 else samples[..., 0]


def _to_8_bits(samples: _Samples, bits: int) -> Pixels:
    if samples.dtype == np.uint8 and bits == 8:
        return np.asarray(samples, np.uint8)
    if samples.dtype.kind == "i" or (samples.dtype.kind == "u" and bits > 16):
        raise UnreadableImageError(f"holds {samples.dtype} samples. Save it with 8 to 16 unsigned bits.")
    white = 1.0 if samples.dtype.kind == "f" else 2**bits - 1
    values: _Samples = np.ascontiguousarray(samples, np.float32 if samples.dtype.kind == "f" else np.uint16)
    if not (values.min() >= 0 and values.max() <= white):
        raise UnreadableImageError(f"holds values outside 0 to {white:g}. Check the bit depth.")
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / white), np.uint8)


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
