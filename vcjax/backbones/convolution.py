"""3 x 3 convolution: Winograd's on CPUs, where XLA's own is slow, and the native one elsewhere."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


Maps = Float[Array, "n rows columns inputs"]
Kernel = Float[Array, "3 3 inputs outputs"]
Convolved = Float[Array, "n rows columns outputs"]

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24


def convolve(maps: Maps, kernel: Kernel, precision: str) -> Convolved:
    """Cross-correlates, with a border of zeros."""
    if kernel.shape[2] < 16:
        return native(maps, kernel)
    return jax.lax.platform_dependent(maps, kernel, cpu=winograd, default=native)


def native(maps: Maps, kernel: Kernel) -> Convolved:
    return jax.lax.conv_general_dilated(
        maps, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), precision="highest"
    )


def _forward(d: list[Array]) -> list[Array]:
    a, b, c, e = d[4] - 4 * d[2], d[3] - 4 * d[1], d[4] - d[2], 2 * (d[3] - d[1])
    return [4 * d[0] - 5 * d[2] + d[4], a + b, a - b, c + e, c - e, 4 * d[1] - 5 * d[3] + d[5]]


def _backward(m: list[Array]) -> list[Array]:
    a, b, c, d = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [m[0] + a + c, b + 2 * d, a + 4 * c, b + 8 * d + m[5]]


def winograd(maps: Maps, kernel: Kernel) -> Convolved:
    n, rows, columns, inputs = maps.shape
    r, c = -(-rows // 4), -(-columns // 4)
    u = jnp.einsum("pk,kio->pio", np.kron(_G, _G), kernel.reshape(9, inputs, -1))
    x = jnp.pad(maps, ((0, 0), (1, 4 * r + 1 - rows), (1, 4 * c + 1 - columns), (0, 0)))
    x = jnp.stack(_forward([x[:, i : i + 4 * r - 3 : 4] for i in range(6)]))
    x = jnp.stack(_forward([x[:, :, :, i : i + 4 * c - 3 : 4] for i in range(6)]), axis=1)
    m = (x.reshape(36, -1, inputs) @ u).reshape(6, 6, n, r, c, -1)
    m = jnp.stack(_backward(list(m)), axis=3)
    return jnp.stack(_backward(list(m)), axis=4).reshape(n, 4 * r, 4 * c, -1)[:, :rows, :columns]
