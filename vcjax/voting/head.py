"""The network that turns the cells which pass the gate into votes for parts. All lengths are in cells."""

import functools
from collections.abc import Callable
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
FINE = 2  # Positions along a cell's side, where the head is given detail.

WIDTH, _FINE_WIDTH, _STEM_WIDTH = 48, 32, 16
_DILATIONS = (1, 2, 4, 6, 2, 1)
_FINE_DILATIONS = (1, 1)
# Logits start low, as most positions hold no part, and have much further to go than the other outputs.
_PRIOR_LOGIT = -4.5
_LOGIT_GAIN = 3.0

_small = functools.partial(nn.initializers.variance_scaling, 1 / 3, "fan_in", "uniform")


class Inputs(NamedTuple):
    """Standardised cells. Without `pixels` the head votes once for each cell, and with them `FINE` times each way."""

    features: Float[Array, "n rows columns channels"]
    early: Float[Array, "n rows columns _channels"] | None = None
    pixels: Float[Array, "n rows columns side side 3"] | None = None


class Votes(NamedTuple):
    """What each position makes of the cells around it.

    Attributes:
        logits: Whether each part is centred here.
        boxes: The corners of its box.
        objects: The corners of its object.
        covers: The logit that the part covers this position, if the head outlines parts.
        shapes: What `boxes` are made from: the (x, y) way to each part's centre, and then twice the logarithm of each
            one's (width, height) over the typical. A loss on these is much quicker than one on corners.
    """

    logits: Float[Array, "n rows columns parts"]
    boxes: Float[Array, "n rows columns parts 4"]
    objects: Float[Array, "n rows columns 4"]
    covers: Float[Array, "n rows columns parts"] | None = None
    shapes: Float[Array, "n rows columns 4*parts"] | None = None


class Head(nn.Module):
    """Residual dilated convolutions, which see 17 cells each way. A cell counts only as far as it is `kept`."""

    outlines: bool = False
    width: int = WIDTH

    @nn.compact
    @jax.default_matmul_precision("highest")
    def __call__(
        self,
        inputs: Inputs,
        kept: Float[Array, "n rows columns"],
        valid: Bool[Array, "n rows columns"],
        sizes: Sizes,
        taint: Callable[[Array], Array] = lambda embedded: embedded,
    ) -> Votes:
        width = self.width if inputs.pixels is None else self.width + _FINE_WIDTH
        embedded = _dense("embedding", width, inputs.features)
        if inputs.early is not None:
            embedded += _dense("early", width, inputs.early)
        embedded = taint(embedded) * kept[..., None]
        state = _activate(self._convolutions("", embedded[..., : self.width], valid, _DILATIONS))
        lattice = CELLS
        if inputs.pixels is not None:
            cells = jnp.concatenate([state, embedded[..., self.width :]], axis=-1)
            cells = _dense("spreading", FINE**2 * _FINE_WIDTH, cells).reshape(*kept.shape, FINE, FINE, -1)
            cells += _stem(inputs.pixels) * kept[..., None, None, None]
            state = cells.swapaxes(2, 3).reshape(len(kept), FINE * kept.shape[1], FINE * kept.shape[2], -1)
            state = _activate(self._convolutions("fine_", state, finer(valid), _FINE_DILATIONS))
            lattice = CELLS.scaled(1 / FINE)

        parts, places = len(sizes) - 1, lattice.centers(*state.shape[1:3])
        outputs = nn.Dense((5 + self.outlines) * parts + 4, kernel_init=nn.initializers.zeros, name="output")(state)
        logits, offsets, log_sizes, edges, covers = jnp.split(outputs, [parts, 3 * parts, 5 * parts, 5 * parts + 4], -1)
        pairs = (*logits.shape, 2)
        return Votes(
            logits=_PRIOR_LOGIT + _LOGIT_GAIN * logits,
            boxes=box_ops.around(
                places[:, :, None] + offsets.reshape(pairs), sizes[:-1] * jnp.exp(log_sizes.reshape(pairs) / 2)
            ),
            objects=jnp.tile(places, 2) + (edges + jnp.array([-1, -1, 1, 1])) / 2 * jnp.tile(sizes[-1], 2),
            covers=_PRIOR_LOGIT + _LOGIT_GAIN * covers if self.outlines else None,
            shapes=outputs[..., parts : 5 * parts],
        )

    @nn.nowrap
    def _convolutions(self, prefix: str, state: Array, valid: Array, dilations: tuple[int, ...]) -> Array:
        # The layers are stacked, so that their initialiser and optimiser compile once instead of for each.
        depth, width = len(dilations), state.shape[-1]
        kernels = self.param(f"{prefix}kernels", _small(batch_axis=0), (depth, 3, 3, width, width))
        biases = self.param(f"{prefix}biases", nn.initializers.constant(0.05), (depth, width))
        for kernel, bias, dilation in zip(kernels, biases, dilations, strict=True):
            state += bias
            # Past a view's edge the kernel must meet zeros, as it would if the view were alone.
            state += _convolve(jnp.where(valid[..., None], _activate(state), 0), kernel, dilation)
        return state


def finer(cells: Array, factor: int = FINE) -> Array:
    """Repeats a batch's cells along their rows and columns."""
    return cells.repeat(factor, 1).repeat(factor, 2)


def _stem(pixels: Float[Array, "n rows columns side side 3"]) -> Float[Array, "n rows columns fine fine channels"]:
    """Describes each position by the four quarters of its own pixels."""
    cells = pixels.shape[:3]
    quarters = pixels.reshape(-1, FINE, 2, pixels.shape[3] // (2 * FINE), FINE, 2, 3 * pixels.shape[4] // (2 * FINE))
    quarters = quarters.transpose(0, 1, 4, 2, 5, 3, 6).reshape(*cells, FINE, FINE, 4, -1)
    described = nn.relu(nn.Dense(_STEM_WIDTH, name="pixels")(quarters))
    return _dense("quarters", _FINE_WIDTH, jax.lax.collapse(described, -2))


def _dense(name: str, outputs: int, inputs: Array) -> Array:
    return nn.Dense(outputs, use_bias=False, kernel_init=_small(), name=name)(inputs)


def _activate(state: Array) -> Array:
    return nn.relu(state) / jnp.sqrt(jnp.mean(state**2, axis=-1, keepdims=True) + 0.01)


def _convolve(maps: Array, kernel: Array, dilation: int) -> Array:
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(maps, kernel, (1, 1), "SAME", None, (dilation, dilation), layout)
