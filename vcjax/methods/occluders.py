"""Telling occluders from the object, having seen no occluder: they are what no concept explains."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary, unit
from vcjax.methods import windows
from vcjax.methods.base import Driver, Params, TrainingSet
from vcjax.voting import gate, targets

_FOLDS = 4
_MOST_BATCHES = 32
_MOST_BATCHES_TO_MEASURE = 8

_OCCLUDER_ABOVE_CHANCE = 0.17  # How much more familiar than chance an occluder is. It is much the same in any layer.
_MOST_PARTS_OFF = 0.1  # The share of clear cells on parts that the threshold may switch off.
_SOFTNESS = 0.2  # The range over which a cell goes from clear to hidden, over that from a typical cell to chance.

_CONTRAST = 1.5  # In `softness`: how far an occluder lies, at least, under the best cells of its view.


class _Views(NamedTuple):
    features: Any
    valid: Any
    on_parts: Any
    photos: Any


def fit(key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
    """Finds how familiar a new photo of the object looks.

    A dictionary flatters the photos that it was learned from, the more so the fewer they are. So its centres are
    averaged afresh in folds of photos, and each photo is measured against the folds that it is not in.
    """
    sampler = windows.Sampler(key, training)
    batches = min(-(-len(training.samples) // windows.BATCH), _MOST_BATCHES)

    def cut(window: windows.Window) -> _Views:
        sample = training.samples[window.sample]
        on_parts = targets.on_parts(windows.labels(sample, training.lattice.stride), sample.shape)
        return _Views(window.cut(sample.read()), window.valid, window.cut(on_parts), np.array(sample.photo, np.int32))

    def draw(index: int) -> _Views:
        return windows.stacked([*map(cut, sampler(index))])

    def add(sums: Array, index: int) -> Array:
        return _add_to_folds(sums, training.dictionary, driver.shard(draw(index)))

    zeros = jnp.zeros((_FOLDS, *training.dictionary.centers.shape))
    sums = np.asarray(driver.loop("Averaging concepts", add, zeros, batches))

    measured = []
    for batch in map(draw, range(min(batches, _MOST_BATCHES_TO_MEASURE))):
        maps, on_parts = jax.device_get(_measure(sums, batch)), batch.on_parts & batch.valid
        measured.append(np.stack(maps)[:, on_parts if on_parts.any() else batch.valid])
    familiar, chance = np.concatenate(measured, axis=1)
    typical, chance = np.median(familiar), np.median(chance)
    threshold = min((typical + chance + _OCCLUDER_ABOVE_CHANCE) / 2, np.quantile(familiar, _MOST_PARTS_OFF))
    softness = _SOFTNESS * max(typical - chance, 1e-3)
    levels = {"threshold": threshold, "softness": softness, "contrast": _CONTRAST * softness}
    return {"centers": sums.sum(0)} | {name: np.float32(level) for name, level in levels.items()}


@jax.jit
def occlusion(params: Params, features: FeatureMap) -> Float[Array, "n rows columns"]:
    """How likely each cell is to show an occluder; 0 in the padding."""
    under = params["threshold"] - _familiarity(params, features)
    return jnp.where(features.valid, jnp.clip(0.5 + under / params["softness"], 0, 1), 0)


def unfamiliar(params: Params, features: FeatureMap) -> Bool[Array, " n"]:
    """Whether a view is about as familiar all over, and not very. An occluder would stand out from the object."""
    familiar = jnp.where(features.valid, _familiarity(params, features), jnp.nan)
    worst, best = jnp.nanquantile(jax.lax.collapse(familiar, 1), jnp.array([0.1, 0.95]), axis=1)
    return (best - worst <= params["contrast"]) & (worst < params["threshold"])


def _familiarity(params: Params, features: FeatureMap) -> Float[Array, "n rows columns"]:
    return jax.vmap(functools.partial(gate.familiarity, params["centers"]))(features.values, features.valid)


@jax.jit
def _add_to_folds(sums: Array, dictionary: Dictionary, batch: _Views) -> Array:
    """One-hot products, since a GPU's scatter-add sums in any order. Padding adds zeros."""
    nearest = jax.nn.one_hot(dictionary.cosines(batch.features).argmax(-1), len(dictionary))
    own = jnp.einsum("nrck,nrcd->nkd", nearest, unit(batch.features), precision="highest")
    return sums + jnp.einsum("nf,nkd->fkd", jax.nn.one_hot(batch.photos % _FOLDS, _FOLDS), own, precision="highest")


@jax.jit
def _measure(sums: Array, batch: _Views) -> tuple[Array, Array]:
    others = jnp.einsum("nf,fkd->nkd", 1 - jax.nn.one_hot(batch.photos % _FOLDS, _FOLDS), sums, precision="highest")
    familiar = jax.vmap(gate.familiarity)(others, batch.features, batch.valid)
    return familiar, jax.vmap(gate.by_chance)(others, batch.features)
