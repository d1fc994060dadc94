"""vc-neurons learned together with the backbone and a classifier: the collapse of section 4.3, and its cure."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from vcjax import backbones, data
from vcjax.backbones import Backbone
from vcjax.concepts import neurons, unit
from vcjax.config.resolving import Config
from vcjax.data import naming
from vcjax.errors import InputError, require_range
from vcjax.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.features.views import View
from vcjax.report.page import Section
from vcjax.report.plots import Plot
from vcjax.runtime.progress import track

# Each run's weight on the neurons' loss, and their repulsion.
_RUNS = {"classification alone": (0.0, 0.0), "with Eq. 4": (1.0, 0.0), "with Eq. 4 and repulsion": (1.0, 1.0)}
_BATCH = 8
_HEAD_RATE = 3e-3

Params = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    """`data` has a folder for each class, with photos in `pool` and `test`.

    Attributes:
        concepts: The number of vc-neurons.
        side: The size that photos are shrunk to.
        steps: Gradient steps in each run.
        backbone_rate: Adam's rate for the backbone's weights.
    """

    concepts: int = 32
    side: int = 80
    steps: int = 60
    backbone_rate: float = 2e-5

    def __post_init__(self) -> None:
        require_range("experiment.concepts", self.concepts, 2, 512)
        require_range("experiment.side", self.side, 32, 448)
        require_range("experiment.steps", self.steps, 1, 100_000)
        require_range("experiment.backbone_rate", self.backbone_rate, 0, 1)


class _Photos(NamedTuple):
    pixels: np.ndarray
    classes: np.ndarray


def run(config: Config, options: Options, folder: Path) -> Section:
    own = config.backbone
    net = backbones.load(own.name, own.weights or None, own.layer or None, revision=own.revision)
    train, test = (_read(_class_folders(options, split, folder), options.side, net.zoom) for split in ("pool", "test"))
    start = _start(jax.random.key(config.seed), net, train, options.concepts)
    batches = np.random.default_rng(config.seed).integers(len(train.pixels), size=(options.steps, _BATCH))

    figure, rows = Plot(9, 3.2), []
    left, right = figure.subplots(1, 2)
    for name, strengths in _RUNS.items():
        params, memory, history = start, _optimizer(options.backbone_rate).init(start), []
        for batch in track(batches, f"Training: {name}"):
            photos = _Photos(train.pixels[batch], train.classes[batch])
            params, memory, signs = _step(net, params, memory, photos, strengths, options.backbone_rate)
            history.append(jax.device_get(signs))
        for axes, curve in zip((left, right), np.transpose(history), strict=True):
            axes.plot(curve, label=name)
        rows.append([name, *_evaluate(net, params, test)])
    left.set(xlabel="step", ylabel="concepts told apart in a batch", ylim=(0, None))
    right.set(xlabel="step", ylabel="mean cosine between cells", ylim=(0, 1.02))
    right.legend()

    section = Section("vc-neurons, learned with the backbone")
    header = ["loss", "accuracy", "concepts told apart", "mean cosine between cells", "collapsed"]
    section.table("collapse", f"On {len(test.pixels)} test photos, with {options.concepts} neurons.", header, rows, 2)
    section.figure("collapse", "Eq. 4 draws all features together, unless they repel each other.", figure)
    return section


def _class_folders(options: Options, split: str, folder: Path) -> Sequence[Path | str]:
    if not options.data:
        seed = int(split == "test")
        return [drawn_vehicles(folder, f"{split}-{hidden}", 4, seed=seed, occluded=hidden) for hidden in (False, True)]
    found = [f"{kind}/{split}" for kind in naming.subsets(options.data) if f"{kind}/{split}" in naming.subsets(kind)]
    if len(found) < 2:
        raise InputError(f"experiment.data, {options.data}, needs folders CLASS/{split} for at least two classes.")
    return found


def _read(folders: Sequence[Path | str], side: int, zoom: float) -> _Photos:
    examples = [(label, example) for label, path in enumerate(folders) for example in data.load(path).examples]
    pixels = [View.warped(example.photo, side=side).render(zoom) for _, example in examples]
    return _Photos(np.stack(pixels), np.array([label for label, _ in examples]))


@jax.jit
def _cells(net: Backbone, weights: Params, pixels: np.ndarray) -> jax.Array:
    maps = dataclasses.replace(net, params=weights)(pixels)
    return unit(maps.reshape(len(maps), -1, maps.shape[-1]))


def _all_cells(net: Backbone, weights: Params, photos: _Photos) -> np.ndarray:
    batches = np.split(photos.pixels, range(_BATCH, len(photos.pixels), _BATCH))
    return np.concatenate([_cells(net, weights, batch) for batch in batches])


def _start(key: jax.Array, net: Backbone, photos: _Photos, concepts: int) -> Params:
    """The pretrained backbone, neurons trained on it alone, and a classifier by the nearest class mean."""
    cells = _all_cells(net, net.params, photos)
    means = np.stack([cells[photos.classes == label].mean(axis=(0, 1)) for label in np.unique(photos.classes)])
    centers = neurons.fit(key, np.concatenate(cells), concepts)
    return {"backbone": net.params, "neurons": {"centers": centers}, "classifier": unit(means - means.mean(axis=0))}


def _class_logits(params: Params, cells: jax.Array | np.ndarray) -> jax.Array:
    return 30 * jnp.matmul(cells.mean(axis=1), params["classifier"].T, precision="highest")


def _optimizer(backbone_rate: float) -> optax.GradientTransformation:
    rates = {"backbone": backbone_rate, "neurons": _HEAD_RATE, "classifier": _HEAD_RATE}
    return optax.partition({name: optax.adam(rate) for name, rate in rates.items()}, {name: name for name in rates})


def _signs(params: Params, cells: jax.Array | np.ndarray) -> tuple[neurons.Stats, jax.Array]:
    """The neurons' statistics, and the mean cosine between all pairs of cells."""
    rows = cells.reshape(-1, cells.shape[-1])
    return neurons.collect_stats(params["neurons"]["centers"], rows), jnp.sum(rows.mean(axis=0) ** 2)


@functools.partial(jax.jit, static_argnames="rate")
def _step(
    net: Backbone, params: Params, memory: optax.OptState, photos: _Photos, strengths: tuple[float, float], rate: float
) -> tuple[Params, optax.OptState, tuple[jax.Array, jax.Array]]:
    strength, repulsion = strengths
    layer = neurons.VCNeurons(len(params["neurons"]["centers"]), repulsion=repulsion)

    def loss(params: Params) -> tuple[jax.Array, jax.Array]:
        cells = _cells(net, params["backbone"], photos.pixels)
        errors = optax.softmax_cross_entropy_with_integer_labels(_class_logits(params, cells), photos.classes)
        return errors.mean() + strength * layer.bind({"params": params["neurons"]}).loss(cells), cells

    gradient, cells = jax.grad(loss, has_aux=True)(params)
    updates, memory = _optimizer(rate).update(gradient, memory)
    stats, cosine = _signs(params, cells)
    return optax.apply_updates(params, updates), memory, (stats.distinct, cosine)


def _evaluate(net: Backbone, params: Params, photos: _Photos) -> list[object]:
    cells = _all_cells(net, params["backbone"], photos)
    stats, cosine = _signs(params, cells)
    accuracy = np.mean(np.argmax(_class_logits(params, cells), axis=1) == photos.classes)
    return [accuracy, stats.distinct, cosine, "yes" if stats.collapsed else "no"]
