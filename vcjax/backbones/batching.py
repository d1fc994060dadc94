"""Running a batch in the way that suits the device."""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
from jaxtyping import Array

Outputs = TypeVar("Outputs")


def on_cpu() -> bool:
    """Chooses between two ways to the same result, each of which is correct on any device."""
    return jax.default_backend() == "cpu"


def photo_by_photo(function: Callable[..., Outputs], *batches: Array) -> Outputs:
    """`function(*batches)`, which on a CPU takes one photo at a time on each device.

    The scratch memory then fits the caches better, and is reused. A whole batch's would be mapped afresh on every
    call, which can cost as much as the arithmetic.
    """
    n = len(batches[0])
    # The loop runs within each device's share of the photos, so that a sharded batch stays sharded.
    shares = math.gcd(n, jax.device_count())
    if not on_cpu() or n in (0, shares):
        return function(*batches)
    steps = [batch.reshape(shares, n // shares, *batch.shape[1:]).swapaxes(0, 1) for batch in batches]
    outputs = jax.lax.map(lambda step: function(*step), steps)
    return jax.tree.map(lambda output: output.swapaxes(0, 1).reshape(n, *output.shape[2:]), outputs)
