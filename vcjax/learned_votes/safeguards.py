"""What the gate alone gets wrong about being hidden.

Flat paint passes it, since to a backbone that is a plain panel. A photo in another style fails it all over, though
nothing is hidden. The functions of pixels take NumPy or JAX arrays.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8

from vcjax.learned_votes.config import Config
from vcjax.learned_votes.gate import Gate

_SAMPLES = 16  # Along each side of a box.
_TOLERANCE = 2  # Grey levels, for the noise of JPEG.
_LEAST_SHARE = 0.5  # Real parts have flat areas too, but smaller ones.
_FLAT_IN_A_DRAWING = 0.6  # The share of its pixels that equal a neighbour.
UNEXPLAINED_IN_A_DRAWING = 0.2  # A dark or smooth photo is flat too, but concepts explain it.


def unfamiliar(config: Config, gate: Gate, familiar: Float[Array, "n rows columns"]) -> Bool[Array, " n"]:
    """Whether a view is about as familiar all over, and not very. An occluder would stand out from the object."""
    worst, best = jnp.nanquantile(jax.lax.collapse(familiar, 1), jnp.array([0.1, 0.95]), axis=1)
    return (best - worst <= config.contrast * gate.softness) & (worst < gate.threshold)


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
    """Whether most of a picture is flat. Its median colour is left out, as that may be paint or a backdrop."""
    xp, step = pixels.__array_namespace__(), max(min(pixels.shape[:2]) // (4 * _SAMPLES), 1)
    here, beside = pixels[::step, ::step].astype("int16"), xp.roll(pixels[::step], -2, axis=1)[:, ::step]
    counted = xp.any(abs(here - xp.median(here, axis=(0, 1))) > _TOLERANCE, axis=-1)
    flat = xp.all(abs(here - beside) <= _TOLERANCE, axis=-1)
    return (flat & counted).sum() >= _FLAT_IN_A_DRAWING * counted.sum()
