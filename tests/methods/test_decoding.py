"""Which peaks of a method's maps become instances."""

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.geometry import Lattice
from vcjax.methods.decoding import PartMaps, Peaks, decode


def test_a_crowd_keeps_faint_peaks_too_or_calibration_would_see_only_hits():
    lattice, scores = Lattice(16, 100), np.full((1, 32, 32, 1), -20, np.float32)
    scores[0, :16:4, ::4], scores[0, 16::4, ::4] = 5, -10
    maps = PartMaps(scores, np.ones((*scores.shape, 4), np.float32), lattice)
    features = FeatureMap(scores, np.ones(scores.shape[:3], bool), lattice)
    peaks = Peaks(np.array([-2.0]), np.array([-4.0]), np.array(["box"]))
    found = jax.device_get(jax.jit(lambda maps, features: decode(maps, features, peaks))(maps, features))
    assert found.scores[found.valid].tolist() == [5] * 32 + [-10] * 8
