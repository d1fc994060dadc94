"""Fitting a gate to a training set."""

from collections.abc import Sequence

import jax
import numpy as np

from vcjax import learned_votes
from vcjax.learned_votes import Config, Gate
from vcjax.methods import scenes
from vcjax.methods.base import Sample, TrainingSet

_FOLDS = 4
_MOST_CELLS = 40_000


def fit(config: Config, training: TrainingSet) -> tuple[Gate, list[Gate]]:
    """The gate of some views in which nothing is hidden; and at each `place`, one that has not seen those views."""
    shape = np.minimum(np.max([sample.shape for sample in training.samples], axis=0), 32)
    samples = scenes.spread(training.samples, _MOST_CELLS)
    features = padded([sample.read() for sample in samples], shape)
    valid = padded([np.ones(sample.shape, bool) for sample in samples], shape)
    folds, count = np.array([place(training, sample) for sample in samples]), len(training.folds) or _FOLDS
    on_parts = padded([scenes.on_parts(sample, training.lattice.stride).max(-1) for sample in samples], shape)
    arguments = training.dictionary.centers, features, valid, on_parts, folds
    return jax.device_get(learned_votes.fit_gate(config, *arguments, num_folds=count))


def place(training: TrainingSet, sample: Sample) -> int:
    return sample.fold if sample.fold >= 0 else sample.photo % (len(training.folds) or _FOLDS)


def padded(maps: Sequence[np.ndarray], shape: Sequence[int] | np.ndarray) -> np.ndarray:
    """Some views' maps in one batch, cut or padded to a shape."""
    batch = np.zeros((len(maps), *shape, *maps[0].shape[2:]), maps[0].dtype)
    for own, values in zip(batch, maps, strict=True):
        own[: values.shape[0], : values.shape[1]] = values[: shape[0], : shape[1]]
    return batch
