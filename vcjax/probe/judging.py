"""A fitted probe's verdict on some blobs."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax.arrays import AnyArray
from vcjax.geometry import boxes as box_ops
from vcjax.probe import refinement
from vcjax.probe.blobs import Blobs


@jax.jit
def judge_blobs(params: dict[str, Any], blobs: Blobs, shapes: AnyArray) -> tuple[Array, Float[Array, "photos blobs"]]:
    """The blobs' corrected boxes, in cells and within their photos, and the log-odds that each is the part."""
    boxes = refinement.refine(refinement.Refinement(**params["refinement"]), blobs)
    boxes = boxes.clip(0, jnp.tile(shapes[:, None, ::-1], 2))
    logits = jax.lax.cummin(2 * jnp.log(blobs.strengths / params["cuts"]), axis=1)
    return boxes, jnp.where(box_ops.area(boxes) > 0, logits, -jnp.inf)
