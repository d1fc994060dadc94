"""Noticing that a part has been painted out.

The gate cannot: flat paint looks to a backbone like a plain wall or panel, which concepts do explain.
"""

from typing import Any

from jaxtyping import Bool, Float, UInt8

_SAMPLES = 16  # Along each side of a box.
_TOLERANCE = 2  # Grey levels, for the noise of JPEG.
_LEAST_SHARE = 0.5  # Real parts have flat areas too, but smaller ones.
_FLAT_IN_A_DRAWING = 0.75  # The share of its pixels that equal their neighbours. A photo has about 0.15.


def painted_share(pixels: UInt8[Any, "height width 3"], boxes: Float[Any, "boxes 4"]) -> Float[Any, " boxes"]:
    """The share of each box that has one flat colour, if that is most of it, and otherwise 0."""
    xp = boxes.__array_namespace__()
    last = xp.asarray(pixels.shape[1::-1]) - 1
    first_corner, second_corner = boxes[:, :2].clip(0, last), (boxes[:, 2:] - 1).clip(0, last)
    x, y = xp.linspace(first_corner, second_corner, _SAMPLES).round().astype(int).T
    colours = pixels[y[:, :, None], x[:, None, :]].reshape(-1, _SAMPLES**2, 3)
    # A colour that fills most of a box is its median.
    shares = xp.all(xp.abs(colours - xp.median(colours, axis=1, keepdims=True)) <= _TOLERANCE, axis=-1).mean(axis=1)
    return xp.where(shares >= _LEAST_SHARE, shares, 0.0)


def is_drawing(pixels: UInt8[Any, "height width 3"]) -> Bool[Any, ""]:
    """Whether flat colour is all over the picture, and so is no sign of paint."""
    step = max(min(pixels.shape[:2]) // (4 * _SAMPLES), 1)
    here, beside = pixels[:-2:step, :-2:step].astype("int16"), pixels[2::step, 2::step]
    flat = (abs(here - beside) <= _TOLERANCE).all(-1)
    return flat.sum() > _FLAT_IN_A_DRAWING * flat.size
