"""Gradient steps for the head."""

import math

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

LEARNING_RATE = 0.01
_WARM_UP = 0.05
_WEIGHT_DECAY = 0.4
_MOMENTUM = 0.9
_MUON_RMS, _PLAIN_RMS = 0.2, 0.1  # Of a step, over the rate.
_MOST_NOISE = 1.2
_MOST_SHIFT = 0.8

# The axes that Muon takes for a matrix's inputs and outputs. The other arrays are left to Adam.
_DENSE, _STACKED = optax.contrib.MuonDimensionNumbers(0, 1), optax.contrib.MuonDimensionNumbers((1, 2, 3), 4)
_MATRICES = {"embedding": _DENSE, "early": _DENSE, "spreading": _DENSE, "kernels": _STACKED, "fine_kernels": _STACKED}


def rate(step: int, steps: int, peak: float = LEARNING_RATE) -> float:
    """A linear warm-up, and then half a cosine."""
    warm_up = int(_WARM_UP * steps)
    if step < warm_up:
        return peak * step / warm_up
    return peak * (1 + math.cos(math.pi * (step - warm_up) / (steps - warm_up))) / 2


def optimizer(rate: Float[Array, ""] | float, *, plain_embedding: bool = False) -> optax.GradientTransformation:
    """Muon for the hidden layers, and Adam for the rest. Under occlusion, Adam alone needs many more steps.

    Muon moves as far along the features' rare directions as along the common ones. Outlines need that, but it learns a
    few objects' looks by heart, so a `plain_embedding` follows its gradient instead. The rate may be traced, so that
    fits of any length share one compiled step.
    """

    def matrices(head: optax.Params) -> optax.Params:
        return jax.tree.map_with_path(lambda path, _: _MATRICES.get(path[0].key), head)

    def is_plain(head: optax.Params) -> optax.Params:
        return jax.tree.map_with_path(lambda path, _: plain_embedding and path[0].key == "embedding", head)

    muon = optax.contrib.muon(
        rate,
        beta=_MOMENTUM,
        weight_decay=_WEIGHT_DECAY,
        muon_weight_dimension_numbers=matrices,
        consistent_rms=_MUON_RMS,
    )
    plain = optax.chain(
        optax.trace(_MOMENTUM, nesterov=True),
        optax.stateless_with_tree_map(lambda way, _: _PLAIN_RMS * way / jnp.sqrt(jnp.mean(way**2) + 1e-20)),
        optax.add_decayed_weights(_WEIGHT_DECAY),
        optax.scale_by_learning_rate(rate),
    )
    return optax.chain(optax.clip_by_global_norm(1.0), optax.partition({True: plain, False: muon}, is_plain))


def disturb(
    features: Float[Array, "n rows columns channels"], amounts: Float[Array, " n"]
) -> Float[Array, "n rows columns channels"]:
    """Taints centred features, as an occluder does those of the cells that it leaves in view.

    Each cell gets some of another, and each view some of one more. `amounts` run from 0 to 1.
    """
    # A transposition shuffles well enough. An index would too, but its gradient is a scatter-add.
    others = jnp.roll(features, 1, axis=0).transpose(2, 1, 0, 3).reshape(features.shape)
    common = jnp.roll(features[:, features.shape[1] // 4, features.shape[2] // 4], 1, axis=0)[:, None, None]
    return features + amounts[:, None, None, None] * (_MOST_NOISE * others + _MOST_SHIFT * common)
