"""How exactly a network multiplies, and which way suits the device. Sums are taken in float32, or exactly."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vcjax.errors import InputError

PRECISIONS = ("float32", "bfloat16", "int8")


def require_known(precision: str) -> None:
    if precision not in PRECISIONS:
        raise InputError(f"A backbone's precision is float32, bfloat16 or int8, not {precision!r}.")


def fastest_precision() -> str:
    """The precision that the default device has the quickest instructions for."""
    return "int8" if has_vnni() else "bfloat16" if has_fast_bfloat16() else "float32"


def has_fast_bfloat16() -> bool:
    """Whether the default device multiplies bfloat16 in hardware. On any other, "bfloat16" is no quicker."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return "avx512_bf16" in _processor_flags()
    return device.platform == "tpu" or (
        device.device_kind.startswith("NVIDIA") and float(device.compute_capability) >= 8
    )


def has_vnni() -> bool:
    """Whether the default device is a processor that multiplies unsigned by signed bytes in one instruction."""
    return jax.default_backend() == "cpu" and "avx512_vnni" in _processor_flags()


def float_type(precision: str) -> str:
    """The type of a precision's products in floating point: with int8, those that have no weights."""
    if precision == "int8":
        return "bfloat16" if has_fast_bfloat16() else "float32"
    return precision


def product(subscripts: str, left: Array | np.ndarray, right: Array, dtype: str = "float32") -> Array:
    """`einsum` of two arrays, each rounded to `dtype`."""
    # Without "highest" a GPU would multiply float32 in TF32, and a TPU in bfloat16.
    return jnp.einsum(
        subscripts, left.astype(dtype), right.astype(dtype), precision="highest", preferred_element_type=jnp.float32
    )


@functools.cache
def _processor_flags() -> frozenset[str]:
    cpuinfo = Path("/proc/cpuinfo")
    return frozenset(cpuinfo.read_text().split() if cpuinfo.exists() else ())
