import io
import os

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from sightgate.errors import UnreadableImageError
from sightgate.imaging.decode import decode_image, read_image
from sightgate.imaging.files import walk_files
from tests.helpers import png_header, write

COLOUR = np.random.default_rng(0).integers(0, 6, (24, 40, 3)).astype(np.uint8) * 51
GREY = COLOUR[..., 0].copy()


def saved(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(samples, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, **options)
    return buffer.getvalue()


def deep(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)


LOSSLESS = {
    **{
        f"{kind} colour": (saved(COLOUR, kind, lossless=True), COLOUR) for kind in ("PNG", "BMP", "TIFF", "WEBP", "PPM")
    },
    **{f"{kind} grey": (saved(GREY, kind), GREY) for kind in ("PNG", "BMP", "TIFF")},
    **{
        f"{kind} palette": (saved(Image.fromarray(COLOUR).convert("P"), kind), COLOUR)
        for kind in ("PNG", "BMP", "TIFF")
    },
    **{f"{kind} alpha": (saved(Image.fromarray(COLOUR).convert("RGBA"), kind), COLOUR) for kind in ("PNG", "TIFF")},
    **{f"{kind} grey alpha": (saved(Image.fromarray(GREY).convert("LA"), kind), GREY) for kind in ("PNG", "TIFF")},
    "PNG 16-bit grey": (imagecodecs.png_encode(deep(GREY, 16)), GREY),
    "PNG 16-bit colour": (imagecodecs.png_encode(deep(COLOUR, 16)), COLOUR),
    "TIFF 16-bit big-endian": (tiff(deep(GREY, 16), byteorder=">"), GREY),
    "TIFF 12-bit": (tiff(deep(GREY, 12), bitspersample=12), GREY),
    "TIFF float": (tiff((GREY / 255).astype(np.float32)), GREY),
    "TIFF white is zero": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "TIFF CMYK": (saved(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"), COLOUR),
    "TIFF planar tiled": (tiff(COLOUR.transpose(2, 0, 1), photometric="rgb", planarconfig=2, tile=(16, 16)), COLOUR),
    "JPEG 12-bit": (imagecodecs.jpeg8_encode(deep(GREY, 12), lossless=True, bitspersample=12), GREY),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_a_lossless_file_gives_the_clean_picture(name):
    content, expected = LOSSLESS[name]
    np.testing.assert_array_equal(decode_image(bytes(content)), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_rotated_file_is_turned_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(COLOUR, kind, exif=exif)
    np.testing.assert_array_equal(decode_image(content), ImageOps.exif_transpose(Image.open(io.BytesIO(content))))


def test_a_dark_16_bit_frame_stays_dark_unless_the_depth_is_stated():
    content = imagecodecs.png_encode(deep(GREY, 12))
    assert decode_image(content).max() == 16
    np.testing.assert_array_equal(decode_image(content, bit_depth=12), GREY)


def test_values_beyond_the_stated_depth_are_refused_not_clipped():
    with pytest.raises(UnreadableImageError, match="outside 0 to 4095"):
        decode_image(imagecodecs.png_encode(deep(GREY, 16)), bit_depth=12)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7 not a picture", "not a PNG"),
        (saved(COLOUR, "GIF"), "not a PNG"),
        (png_header(20_000, 15_001), "20000x15001 is over the limit of 300 megapixels"),
        (tiff(np.full((4, 4), np.nan, np.float32)), "outside 0 to 1"),
        (tiff(GREY.astype(np.int16)), "int16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(UnreadableImageError, match=cause):
        decode_image(content)


def test_a_250_megapixel_frame_is_within_the_limit():
    assert decode_image(imagecodecs.png_encode(np.zeros((12_500, 20_000), np.uint8), level=1)).shape == (12_500, 20_000)


FILES = [bytes(content) for content, _ in LOSSLESS.values()] + [saved(COLOUR, "JPEG")]


@given(st.sampled_from(FILES), st.floats(0, 1))
def test_a_truncated_file_never_gives_another_picture(content, share):
    try:
        pixels = decode_image(content[: int(share * len(content))])
    except UnreadableImageError:
        return
    np.testing.assert_array_equal(pixels, decode_image(content))


@given(st.sampled_from(FILES), st.integers(0, 300), st.binary(min_size=1, max_size=2))
def test_a_damaged_header_gives_a_picture_or_a_clear_error(content, at, damage):
    try:
        pixels = decode_image(content[:at] + damage + content[at + len(damage) :])
    except UnreadableImageError:
        return
    assert pixels.dtype == np.uint8
    assert pixels.ndim == 2 or pixels.shape[2] == 3


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "frame.png")
    with pytest.raises(UnreadableImageError, match="not a regular file"):
        read_image(tmp_path / "frame.png")


def test_walking_skips_litter_and_survives_a_loop_of_links(tmp_path):
    for name in ("a.PNG", "Thumbs.db", ".DS_Store", "._a.PNG", "__MACOSX/a.png", "sub/b.jpg"):
        write(tmp_path / name, b"x")
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert [path.name for path in walk_files(tmp_path)] == ["a.PNG", "b.jpg"]


def test_public_samples_of_one_picture_agree(real_data):
    formats = real_data / "formats"
    # Each EXIF sample is compressed anew and shows its own number.
    families = {"tiff/shapes_*": ("shapes_lzw.tif", 5), "exif/*": ("Landscape_1.jpg", 5), "jpeg/*": ("testorig.jpg", 3)}
    for pattern, (clean, tolerance) in families.items():
        for path in formats.glob(pattern):
            assert np.abs(read_image(path).astype(int) - read_image(path.with_name(clean))).mean() < tolerance, path
    for path in formats.glob("png/basi*"):
        np.testing.assert_array_equal(read_image(path), read_image(path.with_name("basn" + path.name[4:])))
