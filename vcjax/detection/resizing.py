"""Bicubic resizing under `jit`, in Pillow's arithmetic, so that `Detector` sees the pixels that `View` does."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt8

_BITS = 22  # Of Pillow's fixed-point weights.


def resize(images: UInt8[Array, "n height width 3"], size: tuple[int, int]) -> UInt8[Array, "n _height _width 3"]:
    if images.shape[1] - size[0] > max(2 * (images.shape[2] - size[1]), 0):  # The order matters to the rounding.
        return _along(_along(images, 1, size[0]), 2, size[1])
    return _along(_along(images, 2, size[1]), 1, size[0])


def _along(images: Array, axis: int, length: int) -> Array:
    def add_tap(total: Array, tap: tuple[Array, Array]) -> tuple[Array, None]:
        return total + images.take(tap[0], axis, mode="clip") * jnp.expand_dims(tap[1], range(1, 4 - axis)), None

    half = jnp.full((*images.shape[:axis], length, *images.shape[axis + 1 :]), 2 ** (_BITS - 1), jnp.int32)
    total, _ = jax.lax.scan(add_tap, half, _taps(images.shape[axis], length))
    return (total >> _BITS).clip(0, 255).astype(jnp.uint8)


def _taps(before: int, after: int) -> tuple[Int[Array, "taps after"], Int[Array, "taps after"]]:
    """The pixels that make each new one, and their weights, by Keys's cubic with a = -0.5."""
    centers, width = (np.arange(after) + 0.5) * (before / after), max(before / after, 1)
    places = (centers - 2 * width + 0.5).clip(0).astype(int) + np.arange(2 * np.ceil(2 * width) + 1)[:, None]
    x = abs(places + 0.5 - centers) / width
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (((x - 5) * x + 8) * x - 4)) * (x < 2)
    weights = weights * (places < before)
    weights = weights / weights.sum(0) * 2**_BITS
    return jnp.asarray(places, jnp.int32), jnp.asarray(np.trunc(weights + 0.5 * np.sign(weights)), jnp.int32)
