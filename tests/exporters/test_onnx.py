"""Each kind of primitive, in ONNX Runtime against JAX."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest
from jax import lax

from vcjax.backbones import convolution, int8
from vcjax.errors import InputError
from vcjax.exporters.onnx import control, translate

RNG = np.random.default_rng(0)
BATCH = np.float32(RNG.standard_normal((3, 4, 6, 5)))
KERNEL, WEIGHT = np.float32(RNG.standard_normal((3, 3, 5, 4))), np.float32(RNG.standard_normal((7, 5)))


def arithmetic(x):
    whole, halves, gaps = (5 * x).astype(int), jnp.round(4 * x) / 2, jnp.where(x > 0.5, x, -jnp.inf)
    return {
        "smooth": [nn.gelu(x, approximate=False), nn.softplus(x), nn.elu(x), nn.silu(x), lax.rsqrt(x**2), x**-3],
        "rounded": [jnp.round(halves), lax.round(halves), x.astype(jnp.float16).astype(float), lax.clamp(0.0, x, 1.0)],
        "whole": [whole // 3, whole % -3, whole * 1001 >> 3, jnp.where(whole[0] != 0, whole // whole[0], 0)],
        "bytes": [whole.astype(jnp.uint8) * 77, whole.astype(jnp.int16) - 3, whole.astype(jnp.uint8).max(1)],
        "logic": [jnp.where(x > 0, x > 1, x < -1), (x > 0) ^ (x != halves), jnp.isfinite(gaps)],
        "reduced": [gaps.max(2), (x > -1).all(1), (x > 1).any((0, 2)), x.prod(0), whole.argmax(1), whole.argmin(2)],
        "angles": [jnp.arctan2(x, x[::-1]), jnp.arccos(jnp.tanh(x) / 2), jnp.arcsin(jnp.tanh(x) / 2), jnp.tan(x / 4)],
        "running": [lax.cummax(x, 1), lax.cummin(whole, 2, reverse=True), lax.cumprod(x, 0)],
        "others": [
            jnp.exp2(lax.optimization_barrier(x)),
            lax.cumsum(x, 1, reverse=True),
            lax.select_n(whole % 3, x, -x, 2 * x),
        ],
    }


def products(x):
    layout = "NHWC", "HWIO", "NHWC"
    return {
        "dots": [jnp.einsum("abc,dba->bdc", x, x.T), x[0, 0] @ x[0, 1], int8.dense(x, int8.quantized(WEIGHT))],
        "convolved": [
            lax.conv_general_dilated(x[None], KERNEL, (2, 1), ((1, 0), (2, 3)), None, (1, 2), layout),
            convolution.winograd(x[None], KERNEL, "float32"),
            convolution.in_int8(abs(x[None]), convolution.int8_kernel(KERNEL)),
        ],
        "pooled": [nn.max_pool(x, (3, 2), (2, 2), "SAME"), nn.avg_pool(x, (2, 2))],
    }


def indexing(x):
    at = (4 * x[0, :, :2]).astype(int)  # Some lie outside, and some repeat.
    rows, columns = at.T
    return {
        "moved": [x[::-1, 1::2], jnp.tile(x, (2, 1, 2)), lax.pad(x, 7.0, [(1, -1, 0)] * 3), jnp.unstack(x, axis=1)],
        "read": [x[rows, :, columns], x[:, at, 1:3], x.at[rows, columns].get(mode="fill", fill_value=9)],
        "mapped": [jax.vmap(lambda own, i: lax.dynamic_slice(own, i, (2, 3)), (1, 0), 1)(x, at)],
        "written": [x.at[rows, :, columns].add(x[0, :, :1]), x.at[:, rows].max(0.3), (x > 0).at[rows[0]].set(True)],
        "clipped": [x.at[rows].min(x[:1], mode="clip"), jax.vmap(lambda own, i: own.at[i].set(0), (1, 0))(x, rows)],
        "windows": [lax.dynamic_slice(x, (*at[1], 1), (2, 3, 4)), lax.dynamic_update_slice(x, -x[:2, :3], (*at[2], 0))],
        "sorted": [lax.top_k(jnp.floor(x), 3), jnp.lexsort(jnp.round(x)), jnp.nanmedian(jnp.sqrt(x), 1)],
    }


def loops(x):
    def halve(value):
        return lax.while_loop(lambda own: own.max() > 0.1, lambda own: own / 2, value)

    branches = [jnp.sin, jnp.cos, lambda own: own * x[0, 0, 0]]
    return {
        "while": [halve(x), halve(-abs(x)), jax.vmap(halve)(x), jax.vmap(halve)(x[:1])],
        "scan": [
            lax.scan(lambda total, row: (total * x[0] + row, total), x[1], x, reverse=own) for own in (False, True)
        ],
        "cond": [lax.map(lambda row: lax.switch(row.argmax() % 3, branches, row), x)],
    }


def assert_agrees(function):
    def named(x):
        return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(function(x))}

    model = translate(named, jax.ShapeDtypeStruct(BATCH.shape[1:], BATCH.dtype))
    onnx.checker.check_model(model, full_check=True)
    expected = jax.jit(lambda batch: lax.map(named, batch))(BATCH)
    found = onnxruntime.InferenceSession(model.SerializeToString()).run([*expected], {"images": BATCH})
    for (name, want), got in zip(expected.items(), found, strict=True):
        np.testing.assert_allclose(got, np.asarray(want), rtol=2e-5, atol=2e-5, err_msg=name, strict=True)


@pytest.mark.parametrize("function", [arithmetic, products, indexing, loops])
def test_onnx_runtime_computes_what_jax_does(function):
    assert_agrees(function)


def test_so_it_does_for_scans_too_long_to_write_out(monkeypatch):
    monkeypatch.setattr(control, "_MOST_UNROLLED", 0)
    assert_agrees(loops)


def test_a_primitive_without_a_rule_is_named():
    with pytest.raises(InputError, match=r"JAX's fft.*--stablehlo"):
        translate(lambda x: {"spectrum": abs(jnp.fft.rfft(x))}, jax.ShapeDtypeStruct((8,), np.float32))
