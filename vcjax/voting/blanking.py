"""Hiding cells in training, so that the head learns to vote from whatever is left."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from vcjax.voting.supervision import Labels


def blank(
    key: PRNGKeyArray, valid: Bool[Array, "n rows columns"], labels: Labels
) -> tuple[Float[Array, "n rows columns"], Labels]:
    """Which cells to keep, and the labels that go with them: a view with nothing left has no parts."""
    field_key, share_key = jax.random.split(key)
    n, rows, columns = valid.shape
    field = jax.image.resize(jax.random.normal(field_key, (n, rows // 4 + 1, columns // 4 + 1)), valid.shape, "cubic")
    share = jax.random.uniform(share_key, (n, 1, 1), minval=-0.15, maxval=0.95)
    kept = valid & (jax.scipy.stats.norm.cdf(field / 0.8) > share) & (share < 0.92)
    anything = kept.any((1, 2))
    return kept.astype(jnp.float32), labels._replace(parts=jnp.where(anything[:, None], labels.parts, -1))
