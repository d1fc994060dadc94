"""The network that turns the cells which pass the gate into votes for parts (Eqs. 8 and 9, learned)."""

import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vcjax.arrays import AnyArray
from vcjax.geometry import Lattice
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes.config import Config

_small = functools.partial(nn.initializers.variance_scaling, 1 / 3, "fan_in", "uniform")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Cells:
    """A batch of views, as the head reads them.

    Attributes:
        features: Any features, such as the unit features of a few layers side by side.
        valid: Which cells are not padding.
        pixels: Each cell's own pixels, with a side that twice `Config.subdivisions` divides. They may be left out.
    """

    features: Float[AnyArray, "n rows columns channels"]
    valid: Bool[AnyArray, "n rows columns"]
    pixels: Float[AnyArray, "n rows columns side side 3"] | None = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Statistics:
    """What is usual in the training views. The head measures its inputs and its boxes against it.

    Attributes:
        sizes: The (width, height) of each part, and last of an object.
    """

    mean: Float[AnyArray, " channels"]
    deviation: Float[AnyArray, " channels"]
    pixel_mean: Float[AnyArray, "..."]
    pixel_deviation: Float[AnyArray, "..."]
    sizes: Float[AnyArray, "parts+1 2"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Votes:
    """What each position makes of the cells around it. A cell has `Config.subdivisions` positions each way.

    Attributes:
        logits: Whether each part is centred here.
        boxes: The corners (x0, y0, x1, y1) of its box. A point is the centre of its box.
        objects: The corners of its object.
        mask_logits: Whether each part covers this position, if the head has masks.
        box_codes: What `boxes` are made from: the (x, y) way to each part's centre, and then twice the logarithm of
            each one's (width, height) over the usual. A loss on these is much quicker than one on corners.
    """

    logits: Float[Array, "n rows columns parts"]
    boxes: Float[Array, "n rows columns parts 4"]
    objects: Float[Array, "n rows columns 4"]
    mask_logits: Float[Array, "n rows columns parts"] | None = None
    box_codes: Float[Array, "n rows columns 4*parts"] | None = None


def collect_statistics(cells: Cells, sizes: Float[AnyArray, "parts+1 2"]) -> Statistics:
    """Measures some training views. `sizes` are the usual (width, height) of each part, and last of an object."""
    features, valid = jnp.asarray(cells.features, jnp.float32), cells.valid[..., None]
    # A few channels of an early layer dwarf the rest, so each has its own deviation. Pixels share one.
    moments = features.mean((0, 1, 2), where=valid), jnp.sqrt(features.var((0, 1, 2), where=valid) + 1e-4)
    pixels = jnp.asarray(valid[..., None, None] if cells.pixels is None else cells.pixels, jnp.float32)
    valid = valid[..., None, None]
    return Statistics(*moments, pixels.mean(where=valid), jnp.sqrt(pixels.var(where=valid) + 1e-3), jnp.asarray(sizes))


class Head(nn.Module):
    """Residual dilated convolutions over the cells, and a few more over the finer positions.

    Attributes:
        config: Its widths and dilations.
        parts: How many it finds.
        masks: Whether it also outlines them.
    """

    config: Config
    parts: int
    masks: bool = False

    @nn.compact
    @jax.default_matmul_precision("highest")
    def __call__(self, statistics: Statistics, cells: Cells, kept: Float[AnyArray, "n rows columns"]) -> Votes:
        """A cell counts only as far as it is `kept`, from 0 to 1. A view's votes do not depend on its padding."""
        config, parts, (n, rows, columns) = self.config, self.parts, kept.shape
        fine, kept = config.subdivisions, jnp.where(cells.valid, kept, 0)
        features = (cells.features - statistics.mean) / statistics.deviation
        embedded = _dense("embedding", config.width + config.fine_width, features) * kept[..., None]
        state = self._convolutions("", embedded[..., : config.width], cells.valid, config.dilations)

        state = jnp.concatenate([state, embedded[..., config.width :]], axis=-1)
        state = _dense("spreading", fine**2 * config.fine_width, state).reshape(n, rows, columns, fine, fine, -1)
        if cells.pixels is not None:
            pixels = (cells.pixels - statistics.pixel_mean) / statistics.pixel_deviation
            state += self._describe(pixels) * kept[..., None, None, None]
        state = state.swapaxes(2, 3).reshape(n, fine * rows, fine * columns, -1)
        state = self._convolutions("fine_", state, finer(cells.valid, fine), config.fine_dilations)

        outputs = nn.Dense((5 + self.masks) * parts + 4, kernel_init=nn.initializers.zeros, name="output")(state)
        logits, codes, edges, masks = jnp.split(outputs, [parts, 5 * parts, 5 * parts + 4], -1)
        offsets, log_sizes = jnp.split(codes, 2, -1)
        places, pairs, sizes = positions(state.shape[1:3], fine), (*logits.shape, 2), statistics.sizes
        centers = places[:, :, None] + offsets.reshape(pairs)
        return Votes(
            logits=config.prior_logit + config.logit_gain * logits,
            boxes=box_ops.around(centers, sizes[:-1] * jnp.exp(log_sizes.reshape(pairs) / 2)),
            objects=jnp.tile(places, 2) + (edges + jnp.array([-1, -1, 1, 1])) / 2 * jnp.tile(sizes[-1], 2),
            mask_logits=config.prior_logit + config.logit_gain * masks if self.masks else None,
            box_codes=codes,
        )

    @nn.nowrap
    def _convolutions(self, prefix: str, state: Array, valid: AnyArray, dilations: tuple[int, ...]) -> Array:
        # The layers are stacked, so that their initialiser and optimiser compile once instead of for each.
        depth, width, layout = len(dilations), state.shape[-1], ("NHWC", "HWIO", "NHWC")
        kernels = self.param(f"{prefix}kernels", _small(batch_axis=0), (depth, 3, 3, width, width))
        biases = self.param(f"{prefix}biases", nn.initializers.constant(0.05), (depth, width))
        for kernel, bias, dilation in zip(kernels, biases, dilations, strict=True):
            state += bias
            # Past a view's edge the kernel must meet zeros, as it would if the view were alone.
            inputs = jnp.where(valid[..., None], _activate(state), 0)
            state += jax.lax.conv_general_dilated(inputs, kernel, (1, 1), "SAME", None, (dilation, dilation), layout)
        return _activate(state)

    @nn.nowrap
    def _describe(self, pixels: AnyArray) -> Float[Array, "n rows columns fine fine channels"]:
        """Describes each position by the four quarters of its own pixels."""
        fine, side = self.config.subdivisions, pixels.shape[3] // (2 * self.config.subdivisions)
        quarters = pixels.reshape(-1, fine, 2, side, fine, 2, 3 * side).transpose(0, 1, 4, 2, 5, 3, 6)
        quarters = quarters.reshape(*pixels.shape[:3], fine, fine, 4, -1)
        described = nn.relu(nn.Dense(self.config.pixel_width, name="pixels")(quarters))
        return _dense("quarters", self.config.fine_width, jax.lax.collapse(described, -2))


def positions(shape: tuple[int, ...], subdivisions: int = 1) -> Float[AnyArray, "rows columns 2"]:
    """The (x, y) of some (rows, columns) of positions, in cells."""
    return Lattice(1 / subdivisions, 1).centers(*shape)


def finer(cells: AnyArray, factor: int) -> Array:
    """Repeats a batch's cells along their rows and columns."""
    return jnp.asarray(cells).repeat(factor, 1).repeat(factor, 2)


def _dense(name: str, outputs: int, inputs: AnyArray) -> Array:
    return nn.Dense(outputs, use_bias=False, kernel_init=_small(), name=name)(inputs)


def _activate(state: Array) -> Array:
    return nn.relu(state) / jnp.sqrt(jnp.mean(state**2, axis=-1, keepdims=True) + 0.01)
