"""How a network's pixels are standardised."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# Each channel's mean and then its deviation, for pixels from 0 to 1.
Statistics = tuple[tuple[float, ...], tuple[float, ...]]

IMAGENET: Statistics = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def from_preprocessor(config: Mapping[str, Any]) -> Statistics | None:
    """Those of a preprocessor_config.json, or None if they are ImageNet's. Bad values raise `ValueError`."""
    stated = config.get("image_mean", IMAGENET[0]), config.get("image_std", IMAGENET[1])
    scale = 255 * np.array(config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1, float)
    both = np.array(
        [np.broadcast_to(own, 3) for own in (stated if config.get("do_normalize", True) else (0, 1))], float
    )
    if not (np.isfinite(both).all() and (both[1] > 0).all() and 0 < scale < np.inf):
        raise ValueError("image_mean must be finite, and image_std and rescale_factor positive")
    mean, deviation = (both / scale).tolist()
    return None if np.allclose((mean, deviation), IMAGENET, rtol=1e-6) else (tuple(mean), tuple(deviation))
