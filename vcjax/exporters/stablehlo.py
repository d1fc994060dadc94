"""A detector as a serialised `jax.export` function, which holds its weights and runs with JAX alone."""

import jax
import numpy as np

from vcjax.detection.detector import Detector
from vcjax.exporters.outputs import fields

_NAME = "vcjax_detect"


def serialize(detector: Detector, height: int, width: int) -> bytearray:
    """Takes any number of uint8 photos of one size, and works on all of them at once."""

    def detect(images: jax.Array) -> dict[str, jax.Array]:
        return jax.vmap(fields, (None, 0))(detector, images)

    detect.__name__ = _NAME
    images = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("photos"), height, width, 3), np.uint8)
    return jax.export.export(jax.jit(detect), platforms=("cpu", "cuda", "tpu"))(images).serialize()
