"""How well the concepts explain each cell of one map. Use `jax.vmap` for a batch."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from vcjax.concepts import unit

Cells = Float[Array, "rows columns"]
Centers = Float[Array, "concepts channels"]
Features = Float[Array, "rows columns channels"]

_STEP_DEVIATION = 2.0  # In cells.
_TEMPERATURE = 0.1  # Of the cosine between two cells.
_STEPS = 3
_REACH = 10  # The longest step, in cells.


def familiarity(centers: Centers, features: Features, valid: Bool[Array, "rows columns"]) -> Cells:
    """Each cell's best cosine to a centre, smoothed over the like cells around it."""
    return smooth(best_cosine(centers, features), features, valid)


def by_chance(centers: Centers, features: Features) -> Cells:
    """The best cosine of features that mean nothing: the same values, in the wrong channels."""
    return best_cosine(centers, features[..., ::-1])


def best_cosine(centers: Centers, features: Features) -> Cells:
    return jnp.matmul(unit(features), unit(centers).T, precision="highest").max(-1)


def smooth(values: Cells, features: Features, valid: Bool[Array, "rows columns"]) -> Cells:
    """The expected value after a short random walk, which steps to near cells with like features.

    Unlike a blur, it does not cross an occluder's edge, and so spares the thin strips of object between occluders.
    """
    # Blocks of cells step to the cells around them, so that the cost grows only as the area does.
    shape, span = np.minimum(valid.shape, _REACH), np.minimum(valid.shape, 3 * _REACH)
    counts = -(-np.array(valid.shape) // shape)
    corners = np.indices(tuple(counts)).reshape(2, -1).T * shape
    here = corners[:, None] + np.indices(tuple(shape)).reshape(2, -1).T
    around = (corners - _REACH).clip(0, valid.shape - span)[:, None] + np.indices(tuple(span)).reshape(2, -1).T
    features, valid = unit(features), jnp.asarray(valid)

    def steps_of(block: tuple[Array, Array]) -> Array:
        here, around = block
        distances = jnp.sum((here[:, None] - around) ** 2, axis=-1)
        cosines = jnp.matmul(features.at[*here.T].get(mode="clip"), features[*around.T].T, precision="highest")
        logits = cosines / _TEMPERATURE - distances / (2 * _STEP_DEVIATION**2)
        logits = jnp.where(valid[*around.T] & (distances > 0) & (distances <= _REACH**2), logits, -1e9)
        # A cell is always most like itself. Staying is made only as likely as the best step, or nothing would move.
        best = logits.max(-1, keepdims=True).clip(-1e8)
        return jax.nn.softmax(jnp.where(distances == 0, best, logits))

    steps = jax.lax.map(steps_of, (here, around))
    for _ in range(_STEPS):
        reached = jnp.where(valid, values, 0)[around[..., 0], around[..., 1]]
        blocks = jnp.einsum("bha,ba->bh", steps, reached, precision="highest").reshape(*counts, *shape)
        values = blocks.swapaxes(1, 2).reshape(counts * shape)[: valid.shape[0], : valid.shape[1]]
    return values
