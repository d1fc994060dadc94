"""3 x 3 convolution: Winograd's on CPUs, where XLA's own is slow, the native one elsewhere, and one in bytes."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vcjax.backbones import int8
from vcjax.backbones.batching import on_cpu
from vcjax.backbones.network import Params
from vcjax.backbones.precision import product

Maps = Float[Array, "n rows columns inputs"]
Kernel = Float[Array, "3 3 inputs outputs"]
Convolved = Float[Array, "n rows columns outputs"]

# F(4, 3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks": y = A^T [(G g) * (B^T d)].
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
_A_T = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32)

# With fewer output channels, the transforms cost as much as they save.
_LEAST_WINOGRAD_CHANNELS = 128
# The windows of a whole map would be nine times its size. A processor's cache holds those of so many pixels.
_WINDOWS_AT_ONCE = 1024


def convolve(maps: Maps, kernel: Kernel, precision: str) -> Convolved:
    """Cross-correlates, with a border of zeros."""
    algorithm = winograd if on_cpu() and kernel.shape[3] >= _LEAST_WINOGRAD_CHANNELS else native
    return algorithm(maps, kernel, precision)


def native(maps: Maps, kernel: Kernel, precision: str) -> Convolved:
    # The result has the factors' type, since JAX cannot differentiate a convolution that widens it.
    return jax.lax.conv_general_dilated(
        maps.astype(precision),
        kernel.astype(precision),
        window_strides=(1, 1),
        padding="SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    ).astype(jnp.float32)


def int8_kernel(kernel: Kernel) -> Params:
    return int8.quantized(np.asarray(kernel).transpose(3, 1, 0, 2).reshape(kernel.shape[3], -1))


@jax.custom_jvp
def in_int8(maps: Maps, kernel: Params) -> Convolved:
    """For an `int8_kernel`, and maps that are nowhere negative. Each photo is rounded to its own 256 levels."""
    _, rows, columns, _ = maps.shape
    strips = min(-(-rows * columns // _WINDOWS_AT_ONCE), rows) if on_cpu() else 1
    height = -(-rows // strips)
    step = jnp.maximum(maps.max((1, 2, 3), keepdims=True), 1e-30) / 255
    levels = jnp.pad(int8.to_levels(maps, step), ((0, 0), (1, -rows % height + 1), (1, 1), (0, 0)))

    def convolve_strip(top: Array) -> Array:
        strip = jax.lax.dynamic_slice_in_dim(levels, top, height + 2, axis=1)
        windows = jnp.concatenate([strip[:, down : down + height] for down in range(3)], axis=3)
        windows = jnp.concatenate([windows[:, :, across : across + columns] for across in range(3)], axis=3)
        return int8.multiply(windows, step, 0, kernel)

    return jax.lax.collapse(jax.lax.map(convolve_strip, jnp.arange(0, rows, height)).swapaxes(0, 1), 1, 3)[:, :rows]


@in_int8.defjvp
def _differentiate_as_if_unrounded(primals: tuple[Maps, Params], tangents: tuple[Maps, Params]) -> tuple[Array, Array]:
    maps, kernel = primals
    weight = (kernel["levels"] * kernel["step"][:, None]).reshape(-1, 3, 3, maps.shape[3])
    return in_int8(maps, kernel), native(tangents[0], weight.transpose(2, 1, 3, 0), "float32")


def winograd(maps: Maps, kernel: Kernel, precision: str) -> Convolved:
    """Makes each 4 x 4 tile of the result from 6 x 6 inputs with 36 products, a quarter of the usual number."""
    (n, rows, columns, inputs), outputs = maps.shape, kernel.shape[3]
    down, across = -(-rows // 4), -(-columns // 4)
    padded = jnp.pad(maps, ((0, 0), (1, 4 * down + 1 - rows), (1, 4 * across + 1 - columns), (0, 0)))
    tiles = _transform_tiles(_transform_tiles(padded, axis=2), axis=2).reshape(36, -1, inputs)
    products = _multiply(tiles, kernel, precision)
    result = product("qp,pto->qto", np.kron(_A_T, _A_T), products).reshape(4, 4, n, down, across, outputs)
    return result.transpose(2, 3, 0, 4, 1, 5).reshape(n, 4 * down, 4 * across, outputs)[:, :rows, :columns]


def _multiply(
    tiles: Float[Array, "36 tiles inputs"], kernel: Kernel, precision: str
) -> Float[Array, "36 tiles outputs"]:
    _, count, inputs = tiles.shape

    def multiply(tiles: Array, transform: Array | np.ndarray) -> Array:
        filters = product("pk,kio->pio", transform, kernel.reshape(9, inputs, -1))
        return product("pti,pio->pto", tiles, filters, precision)

    if count >= inputs:
        return multiply(tiles, np.kron(_G, _G))
    # The transformed kernel would be the largest array here, up to 38 MB, so it is made a sixth at a time.
    sixths = tiles.reshape(6, 6, count, inputs), np.kron(_G, _G).reshape(6, 6, 9)
    return jax.lax.map(lambda sixth: multiply(*sixth), sixths).reshape(36, count, kernel.shape[3])


def _transform_tiles(maps: Array, axis: int) -> Array:
    """B^T d, on a new first axis, for the windows d of six values that start at every fourth place along `axis`."""
    d = [jax.lax.slice_in_dim(maps, start, maps.shape[axis] - 5 + start, 4, axis) for start in range(6)]
    a, b, c, e = d[4] - 4 * d[2], d[3] - 4 * d[1], d[4] - d[2], 2 * (d[3] - d[1])
    return jnp.stack([4 * d[0] - 5 * d[2] + d[4], a + b, a - b, c + e, c - e, 4 * d[1] - 5 * d[3] + d[5]])
