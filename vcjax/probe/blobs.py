"""From a map of the part to boxes, each sized to its own blob."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax.probe.cells import Cells, coverage

_FLOOR = 0.3  # The share of a blob's peak below which the map counts as background.
_STEPS = 10
_FIRST_SPREAD = 1.5  # In cells.
_HALF_SIDE = 1.62  # In units of the spread.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Blobs:
    """Candidates for the part, strongest first.

    Attributes:
        boxes: Their corners, in cells.
        strengths: The map's mean in each box, without what stronger ones have claimed. It is about 1 on a sure part.
        descriptors: The mean feature in each box.
    """

    boxes: Float[Array, "*photos blobs 4"]
    strengths: Float[Array, "*photos blobs"]
    descriptors: Float[Array, "*photos blobs channels"]


@functools.partial(jax.jit, static_argnames="count")
def find_blobs(cells: Cells, weights: Float[Array, " channels"], *, count: int) -> Blobs:
    """In each photo of a batch, fits a box to the highest blob of its map, takes that blob away, and repeats."""
    return jax.vmap(lambda photo: _find_blobs(photo, weights, count))(cells)


def _find_blobs(cells: Cells, weights: Array, count: int) -> Blobs:
    values = cells.values.astype(jnp.float32)
    heat = jnp.matmul(values, weights, precision="highest").clip(0)

    def take(heat: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        box = _fit_box(cells, heat)
        covered = coverage(cells, box)
        return heat * (1 - covered), (box, (heat * covered).sum() / jnp.maximum(covered.sum(), 1e-6))

    _, (boxes, strengths) = jax.lax.scan(take, heat, length=count)
    order = jnp.argsort(-strengths)
    return Blobs(boxes[order], strengths[order], _describe(cells, boxes[order]))


def _describe(cells: Cells, boxes: Float[Array, "boxes 4"]) -> Float[Array, "boxes channels"]:
    covered = coverage(cells, boxes)
    total = jnp.matmul(covered, cells.values.astype(jnp.float32), precision="highest")
    return total / jnp.maximum(covered.sum(-1, keepdims=True), 1e-6)


def _fit_box(cells: Cells, heat: Array) -> Array:
    """Adaptive moments: a Gaussian window moves to the mass under it and takes on its spread, until the two agree."""
    x, y = cells.centers
    points, powers = jnp.stack([x, y]), jnp.stack([jnp.ones_like(x), x, y, x**2, y**2])
    center = points[:, jnp.where(cells.valid, _smoothed(cells, heat), -1).argmax()]
    peak = jnp.where((jnp.abs(points - center[:, None]) <= 1).all(0), heat, 0).max()
    mass = jnp.where(cells.valid, (heat - _FLOOR * peak).clip(1e-9), 0)

    def adapt(_: int, window: tuple[Array, Array]) -> tuple[Array, Array]:
        center, spread = window
        seen = mass * jnp.exp(-(((x - center[0]) / spread[0]) ** 2 + ((y - center[1]) / spread[1]) ** 2) / 2)
        sums = jnp.matmul(powers, seen, precision="highest")  # On a CPU, one product is quicker than five sums.
        center = sums[1:3] / sums[0]
        # A matching window halves the variance that is seen through it, and a cell has a variance of its own.
        return center, jnp.sqrt(2 * ((sums[3:] / sums[0] - center**2).clip(0) + 1 / 12))

    center, spread = jax.lax.fori_loop(0, _STEPS, adapt, (center, jnp.full(2, _FIRST_SPREAD)))
    return jnp.concatenate([center - _HALF_SIDE * spread, center + _HALF_SIDE * spread])


def _smoothed(cells: Cells, heat: Array) -> Array:
    """A 3 x 3 blur, so that one stray cell does not pass for the peak."""
    x, _ = cells.centers
    columns, places = cells.shape[1], jnp.arange(len(heat))

    def shifted(values: Array, step: Array | int) -> Array:
        return values.at[places + step].get(mode="fill", fill_value=0, wrap_negative_indices=False)

    heat += 0.6 * (shifted(heat, -1) * (x > 1) + shifted(heat, 1) * (x < columns - 1)) * cells.valid
    return heat + 0.6 * (shifted(heat, -columns) + shifted(heat, columns))
