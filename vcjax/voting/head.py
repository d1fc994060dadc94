"""The network that turns the cells which pass the gate into votes for parts."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

# The score of a position about which nothing is known.
_PRIOR_LOGIT = -4.0
_DILATIONS = (1, 2, 4, 6, 2, 1)


class Votes(NamedTuple):
    """The head's output. A box is coded as its centre's (x, y) offset in cells, then its log width and height."""

    logits: Float[Array, "n rows columns parts"]
    parts: Float[Array, "n rows columns parts 4"]
    objects: Float[Array, "n rows columns 4"]


class Head(nn.Module):
    """Residual dilated convolutions that see 16 cells each way."""

    num_parts: int
    width: int = 64

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "n rows columns channels"],
        gate: Float[Array, "n rows columns"],
        valid: Bool[Array, "n rows columns"],
    ) -> Votes:
        gate, inside = (gate * valid)[..., None], valid[..., None]
        state = nn.Dense(self.width)(features) * gate
        for dilation in _DILATIONS:
            hidden = nn.relu(nn.LayerNorm()(state)) * inside
            state += nn.Conv(self.width, (3, 3), kernel_dilation=dilation)(hidden)
        hidden = nn.relu(nn.LayerNorm()(state))
        outputs = nn.Dense(5 * self.num_parts + 4, kernel_init=nn.initializers.zeros)(hidden)
        logits, parts, objects = jnp.split(outputs, [self.num_parts, 5 * self.num_parts], axis=-1)
        return Votes(logits + _PRIOR_LOGIT, parts.reshape(*logits.shape, 4), objects)
