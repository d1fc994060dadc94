"""How exactly a network multiplies. Sums are always taken in float32."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

PRECISIONS = ("float32", "bfloat16")


def has_fast_bfloat16() -> bool:
    """Whether the default device multiplies bfloat16 in hardware. On any other, "bfloat16" is no quicker."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return device.platform == "tpu" or (
        device.device_kind.startswith("NVIDIA") and float(device.compute_capability) >= 8
    )


def product(subscripts: str, left: Array | np.ndarray, right: Array, precision: str = "float32") -> Array:
    """`einsum` of two arrays, each rounded to `precision`."""
    # Without "highest" a GPU would multiply float32 in TF32, and a TPU in bfloat16.
    return jnp.einsum(
        subscripts,
        left.astype(precision),
        right.astype(precision),
        precision="highest",
        preferred_element_type=jnp.float32,
    )
