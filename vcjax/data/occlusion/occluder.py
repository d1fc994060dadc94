"""A thing to paste over photos, and the ways to cut one out."""

import dataclasses
import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from vcjax.data import decoding
from vcjax.data.photo import Photo

OPAQUE = 128  # Every pixel is pasted or not, so that the mask says exactly what was replaced.


@dataclasses.dataclass(frozen=True)
class Occluder:
    """Its pixels are read only when it is drawn, as a source may hold a million of them.

    Attributes:
        name: Its class.
        origin: The name of the picture that it comes from.
        area: About how many pixels it has.
        cut: Gives it as an RGBA image without margins, or None if its mask turns out to be empty.
    """

    name: str
    origin: str
    area: float
    cut: Callable[[], Image.Image | None]


def cut_by_mask(photo: Photo, mask: Callable[[], np.ndarray]) -> Image.Image | None:
    image = Image.fromarray(photo.read())
    image.putalpha(Image.fromarray(mask()))
    return _trimmed(image)


def cut_by_alpha(photo: Photo) -> Image.Image | None:
    """None for a picture with no transparency, which is no cut-out."""
    with decoding.opened(photo.path or io.BytesIO(photo.encoded()), str(photo.path or photo.name)) as stored:
        if not stored.has_transparency_data:
            return None
        return _trimmed(decoding.turn(stored.convert("RGBA"), photo.orientation))


def opaque(alpha: Image.Image) -> np.ndarray:
    return np.asarray(alpha) >= OPAQUE


def _trimmed(image: Image.Image) -> Image.Image | None:
    box = Image.fromarray(opaque(image.getchannel("A"))).getbbox()
    return image.crop(box) if box else None
