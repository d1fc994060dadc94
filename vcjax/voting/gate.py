"""How well the concepts explain each cell of one map. Use `jax.vmap` for a batch."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.concepts import unit

Cells = Float[Array, "rows columns"]
Centers = Float[Array, "concepts channels"]
Features = Float[Array, "rows columns channels"]

_STEP_DEVIATION = 2.0  # In cells.
_TEMPERATURE = 0.1  # Of the cosine between two cells.
_STEPS = 3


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
    features = unit(features).reshape(valid.size, -1)
    rows, columns = jnp.indices(valid.shape).reshape(2, -1)
    distances = (rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2
    logits = jnp.matmul(features, features.T, precision="highest") / _TEMPERATURE - distances / (2 * _STEP_DEVIATION**2)
    logits = jnp.where(valid.ravel() & (distances > 0), logits, -1e9)
    # A cell is always most like itself. Staying is made only as likely as the best step, or nothing would move.
    steps = jax.nn.softmax(jnp.where(distances == 0, logits.max(-1, keepdims=True), logits))
    values = jnp.where(valid, values, 0).ravel()
    for _ in range(_STEPS):
        values = jnp.matmul(steps, values, precision="highest")
    return values.reshape(valid.shape)
