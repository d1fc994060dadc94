"""The network that turns the cells which pass the gate into votes for parts. All lengths are in cells."""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.geometry import Lattice
from vcjax.geometry import boxes as box_ops

# The typical (width, height) of each part, and last of the object.
Sizes = Float[Array, "parts+1 2"]

CELLS = Lattice(stride=1, receptive_field=1)

_WIDTH = 48
_DILATIONS = (1, 2, 4, 6, 2, 1)
# Logits start low, as most positions hold no part, and have much further to go than the other outputs.
_PRIOR_LOGIT = -4.5
_LOGIT_GAIN = 3.0


class Votes(NamedTuple):
    """What each position makes of the cells around it.

    Attributes:
        logits: Whether each part is centred here.
        offsets: The (x, y) way from here to its centre.
        log_sizes: Its (width, height), over the typical one.
        object_edges: The way from here to the object's corners, over the object's typical size.
    """

    logits: Float[Array, "n rows columns parts"]
    offsets: Float[Array, "n rows columns parts 2"]
    log_sizes: Float[Array, "n rows columns parts 2"]
    object_edges: Float[Array, "n rows columns 4"]

    def boxes(self, sizes: Sizes) -> Float[Array, "n rows columns parts 4"]:
        cells = CELLS.centers(*self.logits.shape[1:3])
        return box_ops.around(self.offsets + cells[:, :, None], sizes[:-1] * jnp.exp(self.log_sizes))

    def objects(self, sizes: Sizes) -> Float[Array, "n rows columns 4"]:
        return jnp.tile(CELLS.centers(*self.logits.shape[1:3]), 2) + self.object_edges * jnp.tile(sizes[-1], 2)


class Head(nn.Module):
    """Residual dilated convolutions, which see 16 cells each way. A cell counts only as far as it is `kept`."""

    num_parts: int

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "n rows columns channels"],
        kept: Float[Array, "n rows columns"],
        valid: Bool[Array, "n rows columns"],
    ) -> Votes:
        small = functools.partial(nn.initializers.variance_scaling, 1 / 3, "fan_in", "uniform")
        # The layers are stacked, so that their initialiser and optimiser compile once instead of six times.
        kernels = self.param("kernels", small(batch_axis=0), (len(_DILATIONS), 3, 3, _WIDTH, _WIDTH))
        biases = self.param("biases", nn.initializers.constant(0.05), (len(_DILATIONS), _WIDTH))

        state = nn.Dense(_WIDTH, use_bias=False, kernel_init=small(), name="embedding")(features) * kept[..., None]
        for kernel, bias, dilation in zip(kernels, biases, _DILATIONS, strict=True):
            state += bias
            # Past a view's edge the kernel must meet zeros, as it would if the view were alone.
            state += _convolve(jnp.where(valid[..., None], _activate(state), 0), kernel, dilation)

        parts = self.num_parts
        outputs = nn.Dense(5 * parts + 4, kernel_init=nn.initializers.zeros, name="output")(_activate(state))
        logits, offsets, log_sizes, edges = jnp.split(outputs, [parts, 3 * parts, 5 * parts], axis=-1)
        return Votes(
            logits=_PRIOR_LOGIT + _LOGIT_GAIN * logits,
            offsets=offsets.reshape(*logits.shape, 2),
            log_sizes=log_sizes.reshape(*logits.shape, 2) / 2,
            object_edges=(edges + jnp.array([-1, -1, 1, 1])) / 2,
        )


def _activate(state: Array) -> Array:
    return nn.relu(state) / jnp.sqrt(jnp.mean(state**2, axis=-1, keepdims=True) + 0.01)


def _convolve(maps: Array, kernel: Array, dilation: int) -> Array:
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(maps, kernel, (1, 1), "SAME", None, (dilation, dilation), layout)
