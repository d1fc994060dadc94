"""Whether a view shows anything like the parts at all.

The gate cannot say: concepts also stand for the training photos' backgrounds, and so explain a little of any scene.
The mean feature of the cells on parts stands for the object alone, and a thin strip of it is still like that mean.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vcjax.backbones import FeatureMap
from vcjax.concepts import unit
from vcjax.methods import windows
from vcjax.methods.base import Params, TrainingSet
from vcjax.voting import targets

_MOST_VIEWS = 256
_MOST_CELLS = 30  # The best cells of a view that are averaged, unless the labels cover fewer.
_ABSENT, _PRESENT = 0.6, 0.72  # In likeness, of which a typical cell on a part has 1.
_ONE_PART_ALONE = 0.25  # How much more they take of one part's own mean, since some part often matches by chance.


def fit(training: TrainingSet) -> Params:
    """The mean unit feature on each part, and last on all; and how many cells a label, and last a view, has of them."""
    samples = [sample for sample in training.samples if len(sample.parts)]
    sums = np.zeros((training.num_parts + 1, len(training.dictionary.centers[0])))
    cells, labels_seen = np.zeros((2, len(sums)))
    for number in np.linspace(0, len(samples) - 1, min(len(samples), _MOST_VIEWS)).astype(int):
        sample, values = samples[number], samples[number].read().astype(np.float32)
        values /= np.linalg.norm(values, axis=-1, keepdims=True).clip(1e-6)
        covered = targets.covered(windows.labels(sample, training.lattice.stride), sample.shape)
        for row, own in [*((part, covered[..., sample.parts == part]) for part in {*sample.parts}), (-1, covered)]:
            sums[row] += values[own.any(-1)].sum(0)
            cells[row] += own.any(-1).sum()
            labels_seen[row] += own.any() if row == -1 else own.any((0, 1)).sum()
    counts = np.rint(cells / labels_seen.clip(1)).clip(1, _MOST_CELLS)
    return {"means": (sums / cells.clip(1)[:, None]).astype(np.float32), "cells": counts.astype(np.int32)}


def likeness(params: Params, features: FeatureMap) -> Float[Array, " n"]:
    """How like the parts each view's best cells are: like all parts together, or very like one."""
    means = params["means"] / jnp.sum(params["means"] ** 2, axis=-1, keepdims=True).clip(1e-6)
    alike = jnp.einsum("nrcd,pd->nprc", unit(features.values), means, precision="highest")
    alike = jax.lax.collapse(jnp.where(features.valid[:, None], alike, -jnp.inf), 2)
    best, _ = jax.lax.top_k(alike, min(_MOST_CELLS, alike.shape[-1]))
    counted = (jnp.arange(best.shape[-1]) < params["cells"][:, None]) & jnp.isfinite(best)
    each = jnp.where(counted, best, 0).sum(-1) / counted.sum(-1).clip(1)
    return jnp.maximum(each[:, -1], each[:, :-1].max(-1) - _ONE_PART_ALONE)


def doubt(params: Params, features: FeatureMap) -> Float[Array, " n"]:
    """From 0 for a view that shows something like the parts, to 1 for one that does not."""
    return jnp.clip((_PRESENT - likeness(params, features)) / (_PRESENT - _ABSENT), 0, 1)
