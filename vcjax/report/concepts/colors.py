"""Colours and contrast that the browser and the figures share."""

import matplotlib.colors
import numpy as np
import scipy.stats
from jaxtyping import Float, UInt8

from vcjax.concepts import Dictionary

HEAT = "Oranges"


def of_concepts(dictionary: Dictionary) -> Float[np.ndarray, "concepts 3"]:
    """Similar concepts get similar colours: the hue is a centre's angle about the two main axes of all centres."""
    centers = np.asarray(dictionary.centers)
    axes = np.linalg.svd(centers - centers.mean(axis=0), full_matrices=False)[0]
    axes = np.pad(axes, ((0, 0), (0, 4)))
    hue, saturation, value = scipy.stats.rankdata([np.arctan2(*axes.T[:2]), *axes.T[2:4]], axis=1) / len(centers)
    return matplotlib.colors.hsv_to_rgb(np.stack([hue, 0.5 + 0.5 * saturation, 0.65 + 0.35 * value], axis=1))


def edge_picture(edges: Float[np.ndarray, "side side"], strongest: float) -> UInt8[np.ndarray, "side side 3"]:
    """Dark lines on white. Maps that are to be compared need the same `strongest`, which is black."""
    return (255 - 255 * np.minimum(edges / max(strongest, 1), 1)).astype(np.uint8)[..., None].repeat(3, axis=-1)
