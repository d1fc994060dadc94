import dataclasses

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.geometry import Lattice, boxes
from vcjax.methods import Method, PartMaps
from vcjax.methods.decoding import Peaks


@dataclasses.dataclass(frozen=True)
class Echo(Method):
    """Takes the features for its scores."""

    def predict(self, params, dictionary, features):
        corners = boxes.around(features.lattice.centers(*features.valid.shape[1:]), 10.0)[None, :, :, None]
        return PartMaps(features.values, corners + 0 * features.values[..., None], features.lattice)


def test_a_crowd_keeps_all_its_parts_and_some_misses_to_calibrate_on():
    scores = np.full((1, 48, 48, 1), -20, np.float32)
    scores[0, ::2, ::2, 0] = np.where(np.arange(576) < 300, 3, -8).reshape(24, 24)
    features = FeatureMap(scores, np.ones((1, 48, 48), bool), Lattice(16, 100))
    found = jax.jit(lambda own: Echo().find({}, None, own, Peaks(np.float32([-2]), None, np.array(["box"]))))(features)
    kept = np.asarray(found.scores)[np.asarray(found.valid)]
    assert (kept > 0).sum() == 300 and (kept < 0).sum() >= 50
