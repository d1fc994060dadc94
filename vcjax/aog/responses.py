"""Normalised responses X: how many deviations each unit lies above its mean on reference photos."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int8

from vcjax import gradients
from vcjax.arrays import AnyArray
from vcjax.geometry import Lattice

STEP = 0.1
_SILENT = -128
# A unit's own mean and deviation are shrunk towards its channel's, as if that had been seen on this many photos.
_PRIOR_PHOTOS = 10


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Responses:
    """One layer's responses, in a byte a unit: VGG-16's last nine convolutions have four million units.

    Attributes:
        codes: X in multiples of 0.1, or -128 where ReLU silences the unit. Channels come first, so that a pattern's
            units lie together in memory.
        lattice: Where the cells lie.
    """

    codes: Int8[AnyArray, "*objects channels rows columns"]
    lattice: Lattice = dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Moments:
    """Sums over reference photos. Those of separate batches add, field by field."""

    count: Float[Array, ""]
    total: Float[Array, "rows columns channels"]
    squares: Float[Array, "rows columns channels"]


def collect_moments(features: Float[Array, "n rows columns channels"]) -> Moments:
    features = features.astype(jnp.float32)
    return Moments(jnp.float32(len(features)), features.sum(0), jnp.square(features).sum(0))


def normalize(
    features: Float[Array, "*objects rows columns channels"], moments: Moments, lattice: Lattice
) -> Responses:
    """Standardises one layer's features, as they are before ReLU, per channel and position.

    It rounds them to bytes, so `grad` by the features or the moments raises, here and in any parse of them.
    """

    def shrunk_mean(total: Array) -> Array:
        return (total + _PRIOR_PHOTOS * total.mean((0, 1)) / moments.count) / (moments.count + _PRIOR_PHOTOS)

    mean = shrunk_mean(moments.total)
    variance = jnp.maximum(shrunk_mean(moments.squares) - mean**2, 1e-12)
    steps = (features.astype(jnp.float32) - mean) * jax.lax.rsqrt(variance) / STEP
    steps = gradients.refused(steps, "The And-Or graph rounds its features to bytes")
    codes = jnp.where(features > 0, jnp.round(steps).clip(-127, 127), _SILENT).astype(jnp.int8)
    return Responses(jnp.moveaxis(codes, -1, -3), lattice)


def is_active(codes: Int8[Array, "*units"]) -> Bool[Array, "*units"]:
    return codes != _SILENT


def decode(codes: Int8[Array, "*units"], inactive: float) -> Float[Array, "*units"]:
    """X, or S_none for a silent unit."""
    return jnp.where(is_active(codes), STEP * codes.astype(jnp.float32), inactive)
