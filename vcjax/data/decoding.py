"""Turns an image file of any common kind into upright 8-bit RGB. Every source of photos goes through here."""

import contextlib
import functools
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from vcjax import extras
from vcjax.data.limits import MAX_ASPECT_RATIO, MAX_PIXELS
from vcjax.errors import InputError

# Pillow's own guard is a global, and lies below what cameras write. `check_size` takes its place.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
_END_MARKERS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
# The share of its range below which a deep photo is stretched. 14 bits of 16 are a quarter.
_NARROW = 1 / 4
# Told the wrong byte order, Pillow keeps the low byte of each value. N is the machine's order, which libtiff gives.
_OTHER_BYTE = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": f"RGB;16{'B' if np.little_endian else 'L'}"}
# What makes the stored pixels upright, by EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextlib.contextmanager
def opened(source: Path | BinaryIO, where: str) -> Iterator[Image.Image]:
    """Opens an image without decoding it. Any failure, here or in the block, is an `InputError` about `where`."""
    try:
        with source.open("rb") if isinstance(source, Path) else source as file:
            image = Image.open(file, formats=_formats_for(file.read(64), where))
            check_size(*image.size, where)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{where}: the photo is past the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise InputError(f"{where}: the file is empty, damaged or not a photo") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # Pillow's decoders raise all of these
        raise InputError(f"{where}: cannot read the photo: {getattr(error, 'strerror', None) or error}") from None


def check_size(width: int, height: int, where: str) -> None:
    size = f"{where}: the photo is {width}x{height}"
    if min(width, height) < 1:
        raise InputError(f"{size}, which holds no pixels")
    if width * height > MAX_PIXELS:
        raise InputError(f"{size}, past the limit of {MAX_PIXELS // 10**6} megapixels")
    if max(width, height) > MAX_ASPECT_RATIO * min(width, height):
        raise InputError(f"{size}, past the limit of {MAX_ASPECT_RATIO}:1 on its aspect ratio")


def check_complete(image: Image.Image) -> None:
    """Raises for a truncated file. Only one that does not end as its format should is decoded to find out."""
    assert isinstance(image, ImageFile.ImageFile) and image.fp is not None
    length = image.fp.seek(0, io.SEEK_END)
    if marker := _END_MARKERS.get(image.format or ""):
        image.fp.seek(max(length - len(marker), 0))
        complete = image.fp.read() == marker
    elif isinstance(image, TiffImagePlugin.TiffImageFile):
        strips = zip(image.tag_v2.get(273, ()), image.tag_v2.get(279, ()), strict=False)
        complete = all(offset + count <= length for offset, count in strips)
    elif image.format == "HEIF":
        complete = _end_of_boxes(image.fp) == length
    else:
        complete = image.format in ("WEBP", "AVIF")  # Opening these has checked the container.
    if not complete:
        image.draft(None, (1, 1))
        image.load()


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied to the decoded pixels."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    # The base class reads only the header, where PNG's own method would decode the whole image.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in _TURNS else 1


def turn(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def to_rgb(image: Image.Image) -> Image.Image:
    """Scales deep pixels to 8 bits, puts transparent ones on white, and converts inks by their profile."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        peak = values.max()
        image = _to_8_bits(values, 65535 if image.mode != "F" or peak > 256 else 255 if peak > 2 else 1)
    elif (deep := _narrow_deep_colour(image)) is not None:
        image = _to_8_bits(deep, 65535)
    elif image.has_transparency_data:
        if _is_transparency((image := image.convert("RGBA")).getchannel("A")):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with contextlib.suppress(ImageCms.PyCMSError):  # A profile for other inks leaves the plain formula.
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB")


def _is_transparency(alpha: Image.Image) -> bool:
    """A cut-out is mostly clear or solid, and has some of both. Depth, infrared and padding are not."""
    counts = alpha.histogram()
    clear, between, solid = counts[0], sum(counts[1:250]), sum(counts[250:])
    return solid > 0 and between <= min(clear, 4 * solid)


def count_pages(image: Image.Image) -> int:
    """The pages or frames at the start that are of one size. Thumbnails and previews are none."""
    if image.format != "TIFF":
        return getattr(image, "n_frames", 1) if image.format in ("GIF", "PNG", "WEBP") else 1
    size = image.size
    count = sum(itertools.takewhile(bool, (page.size == size for page in ImageSequence.Iterator(image))))
    image.seek(0)
    return count


def _to_8_bits(values: np.ndarray, white: int) -> Image.Image:
    """Scales 0 to `white`, unless the values keep to a narrow band or run far outside: those are stretched."""
    low, high = _range_of(values)
    is_widened = white > 1 and not (values % (white // 255)).any()  # 8 bits, saved as more, lose nothing.
    is_narrow = high - low < _NARROW * white and not is_widened
    if low == high or not (is_narrow or low < -white / 10 or high > 1.1 * white):
        low, high = 0, white
    return Image.fromarray(np.rint(np.clip((values - low) * (255 / (high - low)), 0, 255)).astype(np.uint8))


def _range_of(values: np.ndarray) -> tuple[float, float]:
    """Without the few dead and hot pixels that sensors have."""
    low, high = np.quantile(values, (0.001, 0.999), method="nearest").tolist()
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def _narrow_deep_colour(image: Image.Image) -> np.ndarray | None:
    """The values of 16-bit RGB, if its high bytes, which are all that Pillow keeps, have little contrast."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or (file := image.fp) is None:
        return None
    layouts = [tile.args if isinstance(tile.args, tuple) else (tile.args,) for tile in image.tile]
    if (swapped := _OTHER_BYTE.get(str(layouts[0][0]))) is None:
        return None
    again = Image.open(file, formats=_FORMATS)
    again.tile = [tile._replace(args=(swapped, *rest)) for tile, (_, *rest) in zip(again.tile, layouts, strict=True)]
    low, high = np.asarray(again), np.asarray(image)  # In this order, as loading `image` may close the file.
    return high * np.float32(256) + low if np.ptp(_range_of(high)) <= _NARROW * 256 else None


def _end_of_boxes(file: IO[bytes]) -> int:
    """Where an ISO media file says that it ends. Each of its boxes starts with its own length."""
    end = file.seek(0)
    while len(header := file.read(16)) >= 8:
        length = int.from_bytes(header[:4])
        if (length := int.from_bytes(header[8:]) if length == 1 else length) < 8:
            break
        end = file.seek(min(end + length, MAX_PIXELS * 16))
    return end


def _formats_for(head: bytes, where: str) -> tuple[str, ...]:
    if head[4:8] != b"ftyp":
        return _FORMATS
    if b"avif" in head or b"avis" in head:  # They are among the brands that follow.
        return ("AVIF",)
    with extras.needed(f"{where}: reading HEIC"):
        _register_heif()
    return ("HEIF",)


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
