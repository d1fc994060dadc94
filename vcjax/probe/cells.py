"""A photo as a fixed number of cells, whatever its shape, so that a whole pool compiles as one.

Positions and boxes are measured in cells: the cell in row r and column c spans (c, r) to (c + 1, r + 1).
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax.concepts.dictionary import unit


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Cells:
    """The cells of one photo, or of a batch.

    Attributes:
        values: The features of each cell, row after row, and then zeros.
        shape: The rows and columns that there are.
    """

    values: Float[Array, "*photos cells channels"]
    shape: Int[Array, "*photos 2"]

    @property
    def valid(self) -> Bool[Array, "*photos cells"]:
        return jnp.arange(self.values.shape[-2]) < self.shape.prod(-1, keepdims=True)

    @property
    def centers(self) -> tuple[Float[Array, "*photos cells"], Float[Array, "*photos cells"]]:
        """The x and the y of each cell."""
        row, column = jnp.divmod(jnp.arange(self.values.shape[-2]), jnp.maximum(self.shape[..., 1:], 1))
        return column + 0.5, row + 0.5


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Basis:
    """The principal axes of a pool's unit features. They are not whitened: with few boxes, the weak ones are noise."""

    mean: Float[Array, " channels"]
    axes: Float[Array, "channels dimensions"]


def pack(values: Array, valid: Array) -> Cells:
    """One padded map's cells."""
    shape = jnp.stack([valid[:, 0].sum(), valid[0].sum()])
    return Cells(values[jnp.divmod(jnp.arange(valid.size), jnp.maximum(shape[1], 1))], shape)


def coverage(cells: Cells, boxes: Float[Array, "*boxes 4"]) -> Float[Array, "*boxes cells"]:
    """The share of each cell of one photo that each box covers."""
    x, y = cells.centers
    across = jnp.minimum(boxes[..., 2:3], x + 0.5) - jnp.maximum(boxes[..., 0:1], x - 0.5)
    down = jnp.minimum(boxes[..., 3:4], y + 0.5) - jnp.maximum(boxes[..., 1:2], y - 0.5)
    return across.clip(0) * down.clip(0) * cells.valid


@jax.jit
def collect_scatter(cells: Cells) -> Float[Array, "channels+1 channels+1"]:
    """The sums of one photo that `fit_basis` needs. Those of separate photos add."""
    rows = _with_ones(unit(cells.values.astype(jnp.float32)), cells.valid)
    return jnp.matmul(rows.T, rows, precision="highest")


@functools.partial(jax.jit, static_argnames="dimensions")
def fit_basis(scatter: Float[Array, "channels+1 channels+1"], *, dimensions: int) -> Basis:
    """The leading axes, strongest last, scaled so that a cell's squared length is 1 on average."""
    moments = scatter / scatter[-1, -1]
    mean = moments[-1, :-1]
    variances, axes = jnp.linalg.eigh(moments[:-1, :-1] - jnp.outer(mean, mean))
    return Basis(mean, axes[:, -dimensions:] / jnp.sqrt(jnp.maximum(variances[-dimensions:].sum(), 1e-6)))


@jax.jit
def project(basis: Basis, cells: Cells) -> Cells:
    """Cells in the basis, with a last channel of ones for the bias."""
    reduced = jnp.matmul(unit(cells.values.astype(jnp.float32)) - basis.mean, basis.axes, precision="highest")
    return Cells(_with_ones(reduced, cells.valid), cells.shape)


def _with_ones(values: Array, valid: Array) -> Array:
    return jnp.where(valid[..., None], jnp.concatenate([values, jnp.ones_like(values[..., :1])], axis=-1), 0)
