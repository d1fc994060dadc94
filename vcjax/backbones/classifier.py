"""The fully connected layers of VGG-16."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax.backbones.checkpoint import Checkpoint
from vcjax.backbones.network import Params

_GRID = 7  # The side of pool5 at the training size, 224 x 224.
_CHANNELS = 512


@jax.jit
def logits(
    params: Params, pool5: Float[Array, "n rows columns 512"], valid: Bool[Array, "n rows columns"]
) -> Float[Array, "n classes"]:
    """Averages each photo's cells down, or repeats them up, to 7 x 7, as torchvision does, and classifies those."""

    def dense(name: str, inputs: Array) -> Array:
        return jnp.matmul(inputs, params[name]["weight"].T, precision="highest") + params[name]["bias"]

    down = _pooling_weights(valid.any(2).sum(1), pool5.shape[1])
    across = _pooling_weights(valid.any(1).sum(1), pool5.shape[2])
    pooled = jnp.einsum("nir,njc,nrcd->ndij", down, across, pool5, precision="highest")
    hidden = jax.nn.relu(dense("fc6", pooled.reshape(len(pool5), -1)))
    return dense("fc8", jax.nn.relu(dense("fc7", hidden)))


def _pooling_weights(lengths: Int[Array, " n"], padded_length: int) -> Float[Array, "n 7 padded_length"]:
    """Cuts each length into seven equal bins; a bin averages every cell that it overlaps."""
    lengths, bins, cells = lengths[:, None, None], jnp.arange(_GRID)[:, None], jnp.arange(padded_length)
    overlaps = (cells * _GRID < (bins + 1) * lengths) & ((cells + 1) * _GRID > bins * lengths)
    return overlaps / jnp.maximum(overlaps.sum(-1, keepdims=True), 1).astype(jnp.float32)


def port(checkpoint: Checkpoint) -> Params:
    """Reads timm's layout, where the first two layers are convolutions, or torchvision's."""
    layout: dict[str, tuple[int | None, ...]]
    if "pre_logits.fc1.weight" in checkpoint:
        layout = {"pre_logits.fc1": (_CHANNELS, _GRID, _GRID), "pre_logits.fc2": (None, 1, 1), "head.fc": (None,)}
    elif "classifier.0.weight" in checkpoint:
        layout = {"classifier.0": (_CHANNELS * _GRID**2,), "classifier.3": (None,), "classifier.6": (None,)}
    else:
        raise checkpoint.fault("it holds the convolutions but no classifier")

    params = {}
    for name, (key, input_shape) in zip(("fc6", "fc7", "fc8"), layout.items(), strict=True):
        weight = checkpoint.tensor(f"{key}.weight", None, *input_shape)
        # Kept as (outputs, inputs): transposing 100 million values would take longer than reading them.
        params[name] = {
            "weight": weight.reshape(len(weight), -1),
            "bias": checkpoint.tensor(f"{key}.bias", len(weight)),
        }
    return params
