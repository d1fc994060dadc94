import numpy as np
import pytest
from pycocotools import mask as runs

from vcjax.detection.masks import Mask


@pytest.mark.parametrize("seed", range(20))
def test_run_lengths_are_those_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    corner = random.uniform(-30, 40, 2)
    mask = Mask(random.normal(seed % 3 - 1, 1, (6, 6)), (*corner, *corner + random.uniform(1, 90, 2)), (37, 23))
    expected = runs.encode(np.asfortranarray(mask.draw().astype(np.uint8)))
    assert mask.encode() == {"size": [23, 37], "counts": expected["counts"].decode()}


def test_a_mask_fills_its_box():
    expected = np.zeros((20, 30), bool)
    expected[5:20, 10:18] = True
    np.testing.assert_array_equal(Mask(np.ones((4, 4)), (10, 5, 18, 40), (30, 20)).draw(), expected)
