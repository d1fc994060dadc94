"""A detector as a serialised `jax.export` function, which holds its weights and runs with JAX alone."""

import jax
import numpy as np

from vcjax.detection.detector import Detector

_NAME = "vcjax_detect"


def serialize(detector: Detector, height: int, width: int) -> bytearray:
    """Takes any number of uint8 photos of one size. Gives the fields of `Instances` that the model has, as a dict."""

    def detect(images: jax.Array) -> dict[str, jax.Array]:
        return {name: field for name, field in vars(jax.lax.map(detector, images)).items() if field is not None}

    detect.__name__ = _NAME
    images = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("photos"), height, width, 3), np.uint8)
    return jax.export.export(jax.jit(detect), platforms=("cpu", "cuda", "tpu"))(images).serialize()
