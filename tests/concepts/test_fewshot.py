import jax
import numpy as np
import pytest

from vcjax.concepts import codes, fewshot
from vcjax.errors import InputError


def test_both_rules_know_a_shifted_pattern_that_exact_matching_does_not():
    rng = np.random.default_rng(0)
    examples = np.zeros((4, 8, 8, 12), bool)
    examples[:, ::2, ::2] = rng.random((4, 4, 4, 12)) < 0.1
    labels, order = np.array([3, 0, 2, 1]), np.array([2, 3, 1, 0, 2])
    queries = np.roll(examples[order], 1, axis=2)

    def nearest(tolerance):
        return fewshot.by_nearest_neighbor(codes.mismatch(queries, examples, tolerance=tolerance), labels)

    np.testing.assert_array_equal(nearest(1), labels[order])
    assert np.mean(nearest(0) == labels[order]) < 0.5
    np.testing.assert_array_equal(fewshot.by_likelihood(queries, examples, labels, 4, blur=1.0), labels[order])


def test_a_class_without_examples_is_never_chosen():
    examples = np.eye(4, dtype=bool)[:2].reshape(2, 1, 1, 4)
    assert fewshot.by_likelihood(~examples, examples, np.array([1, 2]), 3).tolist() == [2, 1]


def test_an_episode_has_distinct_classes_and_no_item_twice():
    labels = np.random.default_rng(0).permutation(np.repeat(["ant", "bee", "cat", "dog", "eel"], [9, 6, 5, 7, 4]))
    tasks = fewshot.episodes(jax.random.key(0), labels, 200, ways=3, shots=2, queries=3)
    assert (tasks.examples.shape, tasks.queries.shape) == ((200, 3, 2), (200, 3, 3))
    drawn = np.concatenate([tasks.examples, tasks.queries], axis=2)
    assert all(len(set(task.ravel())) == 15 and len(set(labels[task[:, 0]])) == 3 for task in drawn)
    assert np.all(labels[drawn] == labels[drawn[..., :1]])
    assert set(np.ravel(tasks.examples)) == set(np.flatnonzero(labels != "eel"))


def test_too_few_large_classes_are_refused():
    with pytest.raises(InputError, match="only 1 of the 2 classes"):
        fewshot.episodes(jax.random.key(0), [0, 0, 1], 1, ways=2, shots=1, queries=1)
