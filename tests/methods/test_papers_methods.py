"""The paper's methods, on features in which a part and its context are planted."""

import jax
import numpy as np
import pytest

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.geometry import Lattice, boxes
from vcjax.methods import Sample, TrainingSet, points
from vcjax.methods.catalog import METHODS
from vcjax.runtime.driver import Driver

LATTICE, SHAPE, CHANNELS = Lattice(16, 100), (10, 22), 12
PART, CONTEXT = 0, 1  # Concepts. The context lies three cells left of the part, and the rest are background.
DICTIONARY = Dictionary(0.9 * np.eye(CHANNELS, dtype=np.float32))


def planted(seed, *, hidden=False, **changes):
    rng = np.random.default_rng(seed)
    concepts, cell = rng.integers(2, CHANNELS, SHAPE), rng.integers((0, 3), SHAPE)
    concepts[cell[0], cell[1] - 3] = CONTEXT
    concepts[tuple(cell)] = CHANNELS - 1 if hidden else PART
    features = (np.eye(CHANNELS)[concepts] + rng.uniform(0, 0.1, (*SHAPE, CHANNELS))).astype(np.float16)
    box = boxes.around(LATTICE.to_pixels(cell[None, ::-1]), np.array([60, 40]))
    fields = {"labelled": np.array([True]), "ignored": np.zeros((0, 4)), "object_box": None} | changes
    return Sample(SHAPE, lambda: features, box, np.array([0]), **fields)


def best_boxes(name, samples):
    method = METHODS[name]()
    training = TrainingSet([planted(seed) for seed in range(24)], LATTICE, 1, DICTIONARY)
    params = method.prepare(method.fit(jax.random.key(0), training, Driver()))
    values = np.stack([sample.read() for sample in samples])
    maps = jax.jit(method.predict)(params, DICTIONARY, FeatureMap(values, np.ones(values.shape[:3], bool), LATTICE))
    best = np.reshape(maps.scores, (len(samples), -1)).argmax(axis=1)
    return np.reshape(maps.boxes, (len(samples), -1, 4))[np.arange(len(samples)), best]


@pytest.mark.parametrize(
    ("name", "hidden"),
    [("voting", True), ("voting", False), ("svm", False), ("single_concept", False), ("single_filter", False)],
)
def test_the_part_is_found_at_its_usual_size_and_by_voting_even_when_hidden(name, hidden):
    samples = [planted(seed, hidden=hidden) for seed in range(100, 106)]
    truth = [sample.boxes[0] for sample in samples]
    np.testing.assert_allclose(best_boxes(name, samples), truth, atol=16 if hidden else 8)


def test_negatives_are_far_from_the_part_and_never_where_it_is_unknown():
    left_half = np.array([[0, 0, 176, 160]])
    samples = [planted(0), planted(1, labelled=np.array([False])), planted(2, ignored=left_half)]
    training = TrainingSet(samples, LATTICE, 1, DICTIONARY)
    cells, parts = points.Batches(jax.random.key(0), training, negatives=20, margin=100)[0].negatives
    assert (parts >= 0).sum(axis=1).tolist() == [20, 0, 20, 0, 0, 0, 0, 0]
    assert np.linalg.norm(LATTICE.to_pixels(cells[0, :, ::-1]) - boxes.centers(samples[0].boxes), axis=1).min() >= 100
    assert cells[2, :, 1].min() >= 11
