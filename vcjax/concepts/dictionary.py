"""A dictionary of visual concepts, and how features respond to it (section 4)."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax.cluster import points


def unit(features: Float[Array, "*cells channels"]) -> Float[Array, "*cells channels"]:
    """Scales each feature to length 1, in float32. A zero vector stays zero."""
    return points.normalize(jnp.asarray(features, jnp.float32))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Dictionary:
    """Visual concepts, however they were clustered.

    Attributes:
        centers: The mean of each concept's unit features. It is shorter than 1, the more so for a loose concept.
    """

    centers: Float[Array, "concepts channels"]

    def __len__(self) -> int:
        return len(self.centers)

    def distances(self, features: Float[Array, "*cells channels"]) -> Float[Array, "*cells concepts"]:
        """The paper's response r: the squared distance from each unit feature to each centre."""
        products = jnp.matmul(unit(features), self.centers.T, precision="highest")
        return jnp.maximum(1 + jnp.sum(self.centers**2, axis=-1) - 2 * products, 0)

    def cosines(self, features: Float[Array, "*cells channels"]) -> Float[Array, "*cells concepts"]:
        return jnp.matmul(unit(features), unit(self.centers).T, precision="highest")
