"""Gradient steps for the head."""

import numpy as np
import optax
from jaxtyping import Array, Float

_LEARNING_RATE = 0.01
_WARM_UP = 0.05
_WEIGHT_DECAY = 0.05
_MOST_NOISE = 1.2
_MOST_SHIFT = 0.8

# The axes that Muon takes for a matrix's inputs and outputs. None leaves an array to Adam.
_MATRICES = {
    "embedding": {"kernel": optax.contrib.MuonDimensionNumbers(0, 1)},
    "kernels": optax.contrib.MuonDimensionNumbers((1, 2, 3), 4),
    "biases": None,
    "output": {"kernel": None, "bias": None},
}


def optimizer(steps: int) -> optax.GradientTransformation:
    """Muon for the hidden layers, and Adam for the rest. Under occlusion, Adam alone needs many more steps."""
    schedule = optax.schedules.warmup_cosine_decay_schedule(0, _LEARNING_RATE, int(_WARM_UP * steps), steps)
    muon = optax.contrib.muon(
        schedule, beta=0.9, weight_decay=_WEIGHT_DECAY, muon_weight_dimension_numbers=_MATRICES, consistent_rms=0.2
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def disturb(
    features: Float[Array, "n rows columns channels"], amounts: Float[Array, " n"]
) -> Float[Array, "n rows columns channels"]:
    """Taints centred features, as an occluder does those of the cells that it leaves in view.

    Each cell gets some of another, and each view some of one more. `amounts` run from 0 to 1.
    """
    cells = features.reshape(-1, features.shape[-1])
    others = cells[np.random.default_rng(0).permutation(len(cells))].reshape(features.shape)
    return features + amounts[:, None, None, None] * (_MOST_NOISE * others + _MOST_SHIFT * others[:, :1, :1])
