import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.data.samples import pixels, write_photo
from vcjax import data
from vcjax.data import Photo
from vcjax.errors import InputError

HEIC = Path(__file__).with_name("heic")  # pixels(), encoded ahead of time: the library that reads HEIC cannot write it
RGB = pixels()
GREY = RGB[..., 0]
SUFFIXES = ["jpg", "png", "webp", "tif", "bmp", "gif", "avif"]


def error(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("name", "image", "twin", "tolerance"),
    [
        ("grey.png", Image.fromarray(GREY), GREY[..., None], 0),
        ("grey_alpha.png", Image.fromarray(GREY).convert("LA"), GREY[..., None], 0),
        ("palette.png", Image.fromarray(RGB).quantize(), np.asarray(Image.fromarray(RGB).quantize().convert("RGB")), 0),
        ("alpha.png", Image.fromarray(RGB).convert("RGBA"), RGB, 0),
        ("inks.tif", Image.fromarray(RGB).convert("CMYK"), RGB, 0),
        ("inks.jpg", Image.fromarray(RGB).convert("CMYK"), RGB, 2),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257), GREY[..., None], 0),
        ("deep.tif", Image.fromarray(GREY.astype(">u2") * np.uint16(257)), GREY[..., None], 0),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255), GREY[..., None], 0),
        ("lab.tif", Image.fromarray(RGB).convert("LAB"), RGB, 2),
        ("bits.png", Image.fromarray(GREY > 127), (GREY[..., None] > 127) * 255, 0),
        ("UPPER.JPG", Image.fromarray(RGB), RGB, 2),
        ("a.webp", Image.fromarray(RGB), RGB, 3),
        ("a.avif", Image.fromarray(RGB), RGB, 3),
    ],
)
def test_each_kind_of_photo_equals_its_plain_twin(tmp_path, name, image, twin, tolerance):
    image.save(tmp_path / name)
    result = Photo.from_path(tmp_path / name).read()
    assert (result.shape, result.dtype) == (RGB.shape, np.uint8)
    assert error(result, twin) <= tolerance


def test_transparent_pixels_are_white_whatever_colour_they_hide():
    alpha = np.clip(GREY.astype(int) * 20 - 2000, 0, 255).astype(np.uint8)  # a soft edge down the middle
    share = alpha[..., None] / 255
    assert error(Photo.from_array(np.dstack([RGB, alpha])).read(), RGB * share + 255 * (1 - share)) < 0.1


@pytest.mark.parametrize("fourth", [0 * GREY, GREY, GREY * (GREY > 50), np.where(GREY > 99, 255, GREY // 2 + 1)])
def test_padding_or_depth_is_no_transparency(fourth):
    np.testing.assert_array_equal(Photo.from_array(np.dstack([RGB, fourth])).read(), RGB)


@pytest.mark.parametrize("suffix", ["tif", "png", "webp"])
def test_each_page_is_a_photo_but_a_thumbnail_is_none(tmp_path, suffix):
    pages = [np.roll(RGB, 9 * page, axis=1) for page in range(3)]
    rest = [*map(Image.fromarray, pages[1:]), *[Image.new("RGB", (8, 6))] * (suffix == "tif")]
    Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, lossless=True)
    photos = [example.photo for example in data.load(tmp_path).examples]
    assert [photo.name for photo in photos] == [f"a.{suffix}{end}" for end in ("", "#2", "#3")]
    np.testing.assert_array_equal([photo.read() for photo in photos], pages)
    assert len({photo.digest for photo in photos}) == 3


def test_the_content_decides_the_format_and_not_the_suffix(tmp_path):
    (tmp_path / "a.jpg").write_bytes((HEIC / "plain.heic").read_bytes())
    assert error(Photo.from_path(tmp_path / "a.jpg").read(), RGB) < 3


def test_heic_is_turned_once_and_refused_when_truncated():
    assert error(Photo.from_path(HEIC / "turned.heic").read(), np.rot90(RGB, -1)) < 3
    with pytest.raises(InputError, match=r"cut\.heic"):
        Photo.of((HEIC / "plain.heic").read_bytes()[:-40], "cut.heic")


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(7850, 8090, "u2"), (0, 4095, "u2"), (0, 16383, "u2"), (-1000, 2000, "i4"), (0, 10**6, "i4"), (20.5, 31, "f4")],
)
def test_a_deep_photo_keeps_its_contrast_in_spite_of_a_hot_pixel(tmp_path, low, high, dtype):
    values = (low + GREY / GREY.max() * (high - low)).astype(dtype)
    values[0, 0] = max(high, 65535) if dtype != "f4" else 250
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert error(Photo.from_path(tmp_path / "a.tif").read()[..., 0], GREY) < 3


def test_a_dim_photo_of_8_bits_saved_as_16_is_not_stretched():
    assert (Photo.of(Image.fromarray(GREY // 8 * np.uint16(257))).read()[..., 0] == GREY // 8).all()


@pytest.mark.parametrize(("offset", "gain"), [(8000, 1), (0, 16), (0, 257)])
def test_deep_colour_keeps_its_contrast(offset, gain):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = b"".join(b"\0" + (offset + gain * row.astype(int)).astype(">u2").tobytes() for row in RGB)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 80, 60, 16, 2, 0, 0, 0))
    png = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    assert error(Photo.of(png).read(), RGB) < 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_exif_orientation_is_applied_once(tmp_path, suffix):
    for orientation in range(1, 9) if suffix in ("jpg", "tif") else (6,):
        image = Image.fromarray(RGB)
        image.getexif()[0x0112] = orientation
        image.save(path := tmp_path / f"a.{suffix}", exif=image.getexif().tobytes())
        upright = np.asarray(ImageOps.exif_transpose(image))
        photo = Photo.from_path(path)
        assert (photo.height, photo.width) == upright.shape[:2]
        assert error(photo.read(), upright) < 3


def test_a_pillow_image_is_made_upright_and_left_alone(tmp_path):
    path = write_photo(tmp_path / "a.jpg", orientation=6)
    with Image.open(path) as image:
        np.testing.assert_array_equal(Photo.from_array(image).read(), Photo.from_path(path).read())
        assert image.size == (80, 60)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_truncated_file_is_refused_before_any_decoding_is_asked_for(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=rf"cut\.{suffix}"):
        Photo.from_path(path)


def test_a_trailer_after_a_jpeg_is_not_truncation(tmp_path):
    path = write_photo(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes() + b"the video of a motion photo")
    assert error(Photo.from_path(path).read(), RGB) < 2


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"<html>", "not a photo")])
def test_what_is_no_photo_is_named_with_the_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.jpg.*{cause}"):
        Photo.from_path(tmp_path / "a.jpg")


def png_that_claims(width, height):
    buffer = io.BytesIO()
    Image.new("L", (1, 1)).save(buffer, "PNG")
    content = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.filterwarnings("error")
def test_limits_are_checked_from_the_header():
    assert Photo.from_encoded(lambda: png_that_claims(16320, 12240), "phone.png").width == 16320
    for size, cause in [
        ((20_000, 20_000), "300 megapixels"),
        ((10**5, 10**5), "300 megapixels"),
        ((3300, 100), "32:1"),
    ]:
        with pytest.raises(InputError, match=rf"big\.png.*{cause}"):
            Photo.from_encoded(lambda size=size: png_that_claims(*size), "big.png")


def test_the_digest_follows_the_content_and_not_the_name(tmp_path):
    a, b, c = write_photo(tmp_path / "a.png"), write_photo(tmp_path / "b.png"), write_photo(tmp_path / "c.png", 81)
    assert Photo.from_path(a).digest == Photo.from_path(b).digest != Photo.from_path(c).digest
    assert Photo.from_array(RGB).digest != Photo.from_array(RGB.reshape(80, 60, 3)).digest


def test_an_array_is_copied_both_ways():
    array = RGB.copy()
    photo = Photo.from_array(array)
    array[:] = 0
    photo.read()[:] = 0
    np.testing.assert_array_equal(photo.read(), RGB)


@pytest.mark.parametrize("array", [RGB / 255, RGB.transpose(2, 0, 1), RGB[None], RGB[:0], RGB[0, 0]])
def test_an_array_that_is_no_photo_is_refused(array):
    with pytest.raises(InputError, match="mine"):
        Photo.from_array(array, name="mine")


def test_threads_read_one_photo_at_once(tmp_path):
    photo = Photo.from_path(write_photo(tmp_path / "a.png"))
    with ThreadPoolExecutor(4) as pool:
        assert all((result == RGB).all() for result in pool.map(lambda _: photo.read(), range(16)))


def test_a_photo_that_is_replaced_after_listing_is_noticed(tmp_path):
    photo = Photo.from_path(write_photo(tmp_path / "a.png"))
    write_photo(tmp_path / "a.png", 40, 30)
    with pytest.raises(InputError, match="changed"):
        photo.read()


def test_bytes_and_open_files_give_the_photo_that_their_path_does(tmp_path):
    path = write_photo(tmp_path / "a.jpg", orientation=6)
    expected, content = Photo.of(path), path.read_bytes()
    with path.open("rb") as file:
        photos = [Photo.of(each) for each in (file, content, bytearray(content), io.BytesIO(content), expected)]
        assert not file.closed
    assert [photo.name for photo in photos] == ["a.jpg", "photo", "photo", "photo", "a.jpg"]
    for photo in photos:
        assert photo.digest == expected.digest
        np.testing.assert_array_equal(photo.read(), expected.read())
    with path.open(encoding="ascii") as text, pytest.raises(InputError, match=r"a\.jpg.*'rb'"):
        Photo.of(text)
