"""Fitting `learned_votes` to a training set: what is usual in it, its gate, and a head for each fold."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jaxtyping import Float, PRNGKeyArray

from vcjax import learned_votes
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes import Batch, Config, Gate, Head, Labels, State, Statistics, glance
from vcjax.methods import occluders, scenes, windows
from vcjax.methods.base import Driver, Params
from vcjax.methods.scenes import Scene, Scenes

_CELLS_TO_MEASURE = 12_000
_CELLS_FOR_LOOKS = 50_000
_UNUSUAL = 0.08  # The share of photos on either side of the usual range of sizes.


def fit(key: PRNGKeyArray, head: Head, training: Scenes, driver: Driver) -> tuple[Params, list[Params]]:
    """The model, which averages its heads; and for each fold, a head and a gate that have not seen it.

    Those heads then go on to learn from all photos, so cross-validation costs no fit of its own.
    """
    config, start = head.config, training.start
    samples = [sample for sample in training.samples if not sample.resized]
    clear = [sample for sample in samples if not sample.hidden]
    statistics = Statistics(**start["statistics"]) if start else _statistics(samples, head.parts)
    gate, gates = occluders.fit(config, dataclasses.replace(training, samples=clear))
    shared = {"statistics": vars(statistics), "looks": vars(_looks(config, training, statistics.sizes))}
    places = functools.partial(occluders.place, training)
    probes = [
        scenes.fit_probe([own for own in clear if places(own) != at] or clear, training.lattice.stride, config.ridge)
        for at in range(len(gates))
    ]
    canvas = np.max([sample.shape for sample in samples], axis=0)

    def prepare(number: int) -> windows.Prepared:
        at = places(samples[number])
        return _prepare(config, samples[number], statistics, gates[at], probes[at], canvas, training.lattice.stride)

    nothing = Labels(np.zeros((0, 4)), np.zeros(0, int), samples[0].labels.points)
    counts = np.bincount(np.concatenate([sample.parts for sample in samples]))
    blank = learned_votes.make_targets(config, nothing, (1, 1), statistics.sizes)
    sampler = windows.Sampler(config, prepare, [sample.shape for sample in samples], counts, blank)
    heads, steps = schedule(config, len(samples), len(training.folds), start)
    on_device = jax.device_put(statistics)

    def learn(number: int, weights: Params | None, left_out: int | None, steps: int) -> Params:
        among = [index for index, sample in enumerate(samples) if sample.fold != left_out]
        batch_key, init_key, step_key = jax.random.split(jax.random.fold_in(key, 2 * number + bool(weights)), 3)
        batch = sampler.batches(batch_key, among, steps)
        first = jax.device_get(learned_votes.init(init_key, head, statistics, batch(0).cells))

        def step(state: Params, index: int) -> Params:
            rate, old = learned_votes.learning_rate(config, index, steps), State(state["heads"][0], state["opt_state"])
            own_key, windows = _fold_in(step_key, index), driver.shard(batch(index))
            new, loss = learned_votes.step(own_key, head, on_device, old, windows, rate)
            return {"heads": [new.params], "opt_state": new.opt_state, "figures": {"loss": loss}}

        state = {"heads": [weights or first.params], "opt_state": first.opt_state, "figures": {"loss": np.float32(0)}}
        own = driver if left_out is None else driver.within(f"fold {left_out + 1}")
        name = f"Learning votes, head {number + 1} of {heads}" + (", without its fold" * (left_out is not None))
        return jax.device_get(own.loop(name, step, state, steps)["heads"][0])

    in_folds = max(int(config.in_folds * steps), 1) if training.folds else 0
    tried = [learn(fold, None, fold, in_folds) for fold in training.folds]
    starts: Sequence[Params | None] = tried or (start["heads"] if start else [None] * heads)
    fitted = [learn(number, weights, None, max(steps - in_folds, 1)) for number, weights in enumerate(starts)]
    folds = [shared | {"gate": vars(own), "heads": [weights]} for own, weights in zip(gates, tried, strict=False)]
    return shared | {"gate": vars(gate), "heads": fitted}, folds


def schedule(config: Config, views: int, folds: int, start: Params | None) -> tuple[int, int]:
    """How many heads to fit to so many views, and the steps of each."""
    (fewest, most), heads = config.step_range, len(start["heads"]) if start else folds
    steps = int(np.clip(config.epochs * views / config.batch, fewest, most // max(heads, 1)))
    heads = heads or (1 if config.steps else min(most // steps, config.heads))
    return heads, max(int((config.steps or steps) * (config.continued if start else 1)), 1)


def _statistics(samples: Sequence[Scene], parts: int) -> Statistics:
    boxes = np.concatenate([sample.labels.boxes for sample in samples])
    owners = np.concatenate([np.unique(sample.labels.objects, axis=0) for sample in samples])
    numbers = np.concatenate([sample.parts for sample in samples])
    groups = [*(boxes[numbers == part] for part in range(parts)), owners[owners.any(-1)]]
    sizes = np.array([np.median(box_ops.sizes(own), axis=0) if len(own) else (1, 1) for own in groups], np.float32)
    views = [sample.cells() for sample in scenes.spread(samples, _CELLS_TO_MEASURE)]
    cells = jax.tree.map(
        lambda *maps: np.concatenate([own.reshape(1, 1, -1, *own.shape[2:]) for own in maps], 2), *views
    )
    return jax.device_get(jax.jit(learned_votes.collect_statistics)(cells, sizes.clip(0.1)))


def _looks(config: Config, training: Scenes, usual: Float[np.ndarray, "parts+1 2"]) -> glance.Looks:
    labelled = [sample for sample in training.samples if len(sample.parts)]
    samples = scenes.spread([sample for sample in labelled if not sample.resized], _CELLS_FOR_LOOKS)
    sums = np.zeros((len(usual), training.dictionary.centers.shape[1]))
    (cells, seen), rows, random = np.zeros((2, len(usual))), [], np.random.default_rng(0)
    for sample in samples + [sample for sample in labelled if sample.resized]:
        features, labels = np.asarray(sample.cells().features), sample.labels
        on = learned_votes.on_labels(labels, sample.shape)
        on = on & (sample.hidden() < 0.3)[..., None] if sample.hidden else on
        if not (sample.hidden or sample.resized):
            each = np.dstack([on @ (sample.parts[:, None] == np.arange(len(usual) - 1)), on.any(-1)])
            sums += np.tensordot(each, features[..., : sums.shape[1]], ((0, 1), (0, 1)))
            cells += each.sum((0, 1))
            seen += np.r_[np.bincount(sample.parts, on.any((0, 1)), len(usual) - 1), on.any()]
        chosen = tuple(random.permutation(np.argwhere(on.any(-1)))[:100].T)
        if count := len(chosen[0]):
            sizes = _octaves(training, sample, usual)[on.argmax(-1)[chosen]]
            rows.append((features[chosen], sizes, np.full(count, (4 if sample.resized else 1) / count)))
    features, sizes, weights = map(np.concatenate, zip(*rows, strict=True))
    slopes, bias = glance.fit_ridge(features, sizes, weights, config.ridge)
    plain = {sample.photo: sample for sample in reversed(labelled)}.values()
    learned = np.quantile([_octaves(training, sample, usual).mean() for sample in plain], [_UNUSUAL, 1 - _UNUSUAL])
    counts = np.rint(cells / seen.clip(1)).clip(1, glance.MOST_CELLS).astype(np.int32)
    means = (sums / cells.clip(1)[:, None]).astype(np.float32)
    return glance.Looks(means, counts, slopes, bias, learned.astype(np.float32))


def _octaves(training: Scenes, sample: Scene, usual: Float[np.ndarray, "parts+1 2"]) -> Float[np.ndarray, " boxes"]:
    """How much larger than usual each label is. Its size is its object's, if that is known."""
    known = np.any(sample.labels.objects, axis=-1, keepdims=True)
    own = np.where(known, sample.labels.objects, sample.labels.boxes)
    like = box_ops.around(np.zeros(2), np.where(known, usual[-1], usual[sample.parts]))
    return np.log2(np.divide([*map(training.size_of, own)], [*map(training.size_of, like)]))


def _prepare(
    config: Config,
    sample: Scene,
    statistics: Statistics,
    gate: Gate,
    probe: Callable[[np.ndarray], np.ndarray],
    canvas: np.ndarray,
    stride: float,
) -> windows.Prepared:
    """`gate` and `probe` have not seen the view's photo."""
    cells, labels, values = sample.cells(), sample.labels, sample.read()
    hidden = _occlusion(config, gate, *(occluders.padded([maps], canvas) for maps in (values, cells.valid)))
    # People forget labels. What looks like a part, and lies on no label, is unknown rather than absent.
    labelled = scenes.within(np.concatenate([labels.boxes, labels.objects]), sample.shape)
    known = sample.labelled & ((probe(values) < config.suspect) | labelled[..., None])
    known &= ~scenes.within(sample.ignored / stride, sample.shape)[..., None]
    labels = dataclasses.replace(labels, masks=sample.masks(config.subdivisions), known=known)
    targets = learned_votes.make_targets(config, labels, sample.shape, statistics.sizes)
    batch = Batch(cells, 1 - np.asarray(hidden)[0, : sample.shape[0], : sample.shape[1]], targets)
    batch = jax.tree.map(lambda maps: maps if maps.dtype == bool else maps.astype(np.float16), batch)
    return windows.Prepared(batch, sample.hidden() if sample.hidden else np.zeros(sample.shape), sample.labels)


@functools.partial(jax.jit, static_argnames="config")
def _occlusion(config: Config, gate: Gate, values: jax.Array, valid: jax.Array) -> jax.Array:
    return learned_votes.occlusion(gate, learned_votes.familiarity(config, gate, values, valid))


_fold_in = jax.jit(jax.random.fold_in)
