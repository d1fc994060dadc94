"""What every kind of export gives."""

import jax

from vcjax.detection.detector import Detector


def fields(detector: Detector, image: jax.Array) -> dict[str, jax.Array]:
    """For one photo, the fields of `Instances` that the model has."""
    return {name: field for name, field in vars(detector(image)).items() if field is not None}
