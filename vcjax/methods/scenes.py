"""The training views of `learned_votes`, and the linear probe that tells where their labels may be missing."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from vcjax import learned_votes
from vcjax.backbones.layers import CELL_PIXELS
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes import Cells, Labels, glance
from vcjax.learned_votes.head import positions
from vcjax.methods.base import Params, Sample, TrainingSet

_MOST_PROBED_CELLS = 30_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scene(Sample):
    """A sample with all that `learned_votes` reads.

    Attributes:
        labels: In its cells, without masks.
        detail: Reads the unit features of early layers, and then the pixels.
        masks: Draws its labels' masks, at some positions to a cell's side.
        hidden: Gives the share of each cell that a drawn occluder covers, if it has one.
        resized: Whether it is far from the usual size, and so teaches only how sizes look.
    """

    labels: Labels
    detail: Callable[[], np.ndarray]
    masks: Callable[[int], list[np.ndarray | None]]
    hidden: Callable[[], np.ndarray] | None = None
    resized: bool = False

    def cells(self) -> Cells:
        return cells_of(self.read(), self.detail(), np.ones(self.shape, bool))


@dataclasses.dataclass(frozen=True)
class Scenes(TrainingSet):
    """`size_of` measures a box as detection does to scale its object, and `start` is an earlier fit to go on from."""

    samples: Sequence[Scene]
    size_of: Callable[[np.ndarray], float] = lambda box: box_ops.area(box) ** 0.5
    start: Params | None = None


def cells_of(values: np.ndarray, detail: np.ndarray, valid: np.ndarray) -> Cells:
    """What the head reads, from NumPy's or JAX's arrays."""
    xp, pixels = values.__array_namespace__(), 3 * CELL_PIXELS**2
    features = xp.concat([unit(values), detail[..., :-pixels]], axis=-1)
    return Cells(features, valid, detail[..., -pixels:].reshape(*valid.shape, CELL_PIXELS, CELL_PIXELS, 3))


def unit(values: np.ndarray) -> np.ndarray:
    values = values.astype("float32")
    return values / ((values * values).sum(-1, keepdims=True).clip(1e-12)) ** 0.5


def on_parts(sample: Sample, stride: float) -> Float[np.ndarray, "rows columns parts"]:
    """Whether each cell lies well on each part."""
    labels = sample.labels if isinstance(sample, Scene) else Labels(sample.boxes / stride, sample.parts)
    on_labels = learned_votes.on_labels(labels, sample.shape)
    return on_labels @ (sample.parts[:, None] == np.arange(len(sample.labelled)))


def within(boxes: Float[np.ndarray, "boxes 4"], shape: tuple[int, int]) -> np.ndarray:
    """Which of some (rows, columns) of cells any of the boxes touches. Their corners are in cells."""
    apart = abs(positions(shape)[:, :, None] - box_ops.centers(boxes)) - box_ops.sizes(boxes) / 2
    return np.all(apart < 0.5, axis=-1).any(-1)


def fit_probe(samples: Sequence[Sample], stride: float, ridge: float) -> Callable[[np.ndarray], np.ndarray]:
    """A function from a view's features to how much of each cell lies on each part."""
    samples = spread(samples, _MOST_PROBED_CELLS)
    features = np.concatenate([unit(sample.read()).reshape(np.prod(sample.shape), -1) for sample in samples])
    wanted = np.concatenate([on_parts(sample, stride).reshape(np.prod(sample.shape), -1) for sample in samples])
    weights, bias = glance.fit_ridge(features, wanted.astype(np.float32), np.ones(len(wanted)), ridge / 10)
    return lambda values: unit(values) @ weights + bias


def resemblance(
    known: Sequence[Sample], samples: Sequence[Sample], stride: float, ridge: float
) -> Float[np.ndarray, "samples 2"]:
    """How like the `known` parts each view's best cells are: by a probe, and by those parts' mean feature.

    The probe knows only the backgrounds that it saw, and the mean cannot tell a part from like surroundings.
    """
    probe, known = fit_probe(known, stride, ridge), spread(known, _MOST_PROBED_CELLS)
    mean = np.concatenate([unit(own.read())[on_parts(own, stride).any(-1)] for own in known]).mean(0)
    maps = ([probe(values).max(-1), unit(values) @ mean] for values in (sample.read() for sample in samples))
    return np.array([np.sort(np.reshape(own, (2, -1)))[:, -3:].mean(1) for own in maps])


def spread(samples: Sequence[Sample], cells: int) -> list:
    """Samples from all through the list, with about so many cells in all."""
    count = int(np.clip(cells / np.mean([np.prod(sample.shape) for sample in samples]), 1, len(samples)))
    return [samples[index * len(samples) // count] for index in range(count)]
