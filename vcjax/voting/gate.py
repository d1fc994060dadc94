"""Switching off the cells that no concept explains."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.concepts import Dictionary


def familiarity(
    dictionary: Dictionary, features: Float[Array, "n rows columns channels"], valid: Bool[Array, "n rows columns"]
) -> Float[Array, "n rows columns"]:
    """Each cell's best cosine to a concept, averaged with its neighbours'."""

    def window_sum(maps: Array) -> Array:
        return jax.lax.reduce_window(jnp.where(valid, maps, 0.0), 0.0, jax.lax.add, (1, 3, 3), (1, 1, 1), "SAME")

    best = dictionary.cosines(features).max(-1)
    return window_sum(best) / jnp.maximum(window_sum(jnp.ones_like(best)), 1)
