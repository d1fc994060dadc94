"""Fitting the head of `learned_votes` to windows, and standardising what it reads."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from vcjax.backbones.backbone import CELL_PIXELS
from vcjax.concepts import unit
from vcjax.methods import table, windows
from vcjax.methods.base import Driver, Params, Sample, TrainingSet
from vcjax.methods.table import Lesson, Rows, Table
from vcjax.voting import learning, supervision, targets
from vcjax.voting.head import FINE, Head, Inputs

_MOST_TABLE_BYTES = 750e6
_BATCHES_TO_STANDARDIZE = 4
_PIXEL_VALUES = 3 * CELL_PIXELS**2
_TAINT, _TAINT_IN_DETAIL = 0.5, 0.2  # More blurs the edges of boxes and masks.
_EARLY = 0.7  # The deviation of the early layers, where the last has 1.


def fit(
    key: PRNGKeyArray, training: TrainingSet, driver: Driver, steps: int, rate: float, width: int, heads: int = 1
) -> Params:
    """The weights of all `heads`, stacked. Each starts elsewhere, and takes `steps` on other windows."""
    draw_key, order_key, head_key = jax.random.split(key, 3)
    samples, sampler = training.samples, windows.Sampler(draw_key, training, hide=True)
    fixed = {"sizes": windows.typical_sizes(training), **_standardization(samples, sampler)}
    head = Head(outlines=any(mask is not None for sample in samples for mask in sample.masks or ()), width=width)
    pointed = [part for sample in samples if sample.points is not None for part in sample.parts[sample.points]]
    points = np.isin(np.arange(training.num_parts), pointed)
    artist = targets.Artist(fixed["sizes"][:-1], points, FINE if samples[0].detail else 1, head.outlines)

    def draw(sample: Sample) -> targets.Targets:
        return artist.draw(windows.labels(sample, training.lattice.stride), sample.shape)

    cell = jax.tree.map(lambda maps: maps[None, :1, :1], table.rows(samples[0], draw))
    groups = _groups(order_key, samples, sum(leaf.nbytes for leaf in jax.tree.leaves(cell)), steps)
    loaded: dict[int, Table] = {}

    def advance(first: int, state: Params, index: int) -> Params:
        group = index * len(groups) // steps
        if group not in loaded:
            loaded.clear()
            loaded[group] = Table({number: samples[number] for number in groups[group]}, draw, artist.blank(), driver)
        lesson = loaded[group].take(sampler(first + index, groups[group]))
        return _step(head, state, fixed, lesson, learning.rate(index, steps, rate))

    def learn(number: int) -> Params:
        start = jax.device_get(_start(head, jax.random.fold_in(head_key, number) if number else head_key, fixed, cell))
        name = "Learning votes" + f", head {number + 1} of {heads}" * (heads > 1)
        return jax.device_get(driver.loop(name, functools.partial(advance, number * steps), start, steps)["head"])

    return {**fixed, "head": windows.stacked([*map(learn, range(heads))])}


def inputs(params: Params, features: Array, detail: Array | None) -> Inputs:
    """What the head reads. It is given detail only if it was trained with it."""
    features = (unit(features) - params["mean"]) / params["deviation"]
    if "detail_mean" not in params:
        return Inputs(features)
    assert detail is not None
    early, pixels = (
        (detail[..., channels] - params["detail_mean"][channels]) / params["detail_deviation"][channels]
        for channels in (slice(-_PIXEL_VALUES), slice(-_PIXEL_VALUES, None))
    )
    pixels = pixels.reshape(*pixels.shape[:3], CELL_PIXELS, CELL_PIXELS, 3)
    return Inputs(features, early if early.size else None, pixels)


def _groups(key: PRNGKeyArray, samples: Sequence[Sample], cell_bytes: int, steps: int) -> list[list[int]]:
    """Views at random, no more than the steps can use, in groups that fit in memory. Most fits have one group."""
    order = np.random.default_rng(int(jax.random.bits(key))).permutation(len(samples))[: steps * windows.BATCH]
    count = math.ceil(cell_bytes * sum(math.prod(samples[number].shape) for number in order) / _MOST_TABLE_BYTES)
    return [group.tolist() for group in np.array_split(order, min(count, len(order)))]


def _standardization(samples: Sequence[Sample], sampler: windows.Sampler) -> Params:
    """The mean and deviation of unit features, and of the detail."""
    drawn = [window for index in range(_BATCHES_TO_STANDARDIZE) for window in sampler(index)]

    def cells(maps: Sequence[np.ndarray]) -> np.ndarray:
        taken = [window.cut(values)[window.cells >= 0] for window, values in zip(drawn, maps, strict=True)]
        return np.concatenate(taken).astype(np.float32)

    features = cells([samples[window.sample].read() for window in drawn])
    features /= np.linalg.norm(features, axis=-1, keepdims=True).clip(1e-6)
    found = {"mean": features.mean(0), "deviation": np.sqrt(features.var(0).mean() + np.float32(1e-8))}
    if samples[0].detail is None:
        return found
    detail = cells([read() for window in drawn if (read := samples[window.sample].detail)])
    # A few channels of an early layer dwarf the rest, so each has its own deviation. Pixels share one.
    early, pixels = np.split(detail.var(0), [-_PIXEL_VALUES])
    variances = np.concatenate([(early + 1e-4) / _EARLY**2, np.full_like(pixels, pixels.mean() + 1e-3)])
    return found | {"detail_mean": detail.mean(0), "detail_deviation": np.sqrt(variances)}


@functools.partial(jax.jit, static_argnames="head")
def _start(head: Head, key: PRNGKeyArray, fixed: Params, cell: Rows) -> Params:
    kept = jnp.ones((1, 1, 1))
    weights = head.init(key, inputs(fixed, cell.features, cell.detail), kept, kept > 0, fixed["sizes"])["params"]
    moments = learning.optimizer(0.0, plain_embedding=cell.detail is None).init(weights)
    return {"head": weights, "moments": moments, "figures": {"loss": jnp.zeros(())}}


@functools.partial(jax.jit, static_argnames="head")
@jax.default_matmul_precision("highest")
def _step(head: Head, state: Params, fixed: Params, lesson: Lesson, rate: float) -> Params:
    """It is not scanned: inside a loop, XLA takes the gradient of a convolution 25 times more slowly on a CPU."""
    (features, detail, wanted), valid, kept = lesson
    read, shown, count = inputs(fixed, features, detail), features.any(-1, keepdims=True), len(valid)
    most = _TAINT if detail is None else _TAINT_IN_DETAIL

    def taint(embedded: Array) -> Array:
        return learning.disturb(embedded * shown, amounts=most * (jnp.arange(count) + 0.5) / count)

    def loss(weights: Params) -> Array:
        votes = head.apply({"params": weights}, read, kept, valid, fixed["sizes"], taint)
        return supervision.loss(votes, wanted, valid)  # type: ignore[arg-type]

    value, gradient = jax.value_and_grad(loss)(state["head"])
    optimizer = learning.optimizer(rate, plain_embedding=detail is None)
    updates, moments = optimizer.update(gradient, state["moments"], state["head"])
    return {"head": optax.apply_updates(state["head"], updates), "moments": moments, "figures": {"loss": value}}
