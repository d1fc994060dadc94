"""What a detection method is given, and what it returns.

Methods work in the *working frame*: the pixels of a view, in which an object's short side is about 224.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from vcjax.backbones import Backbone, FeatureMap
from vcjax.backbones.layers import observe
from vcjax.concepts import Dictionary
from vcjax.geometry import Lattice
from vcjax.learned_votes.glance import Glance
from vcjax.methods import decoding
from vcjax.methods.decoding import PartMaps
from vcjax.methods.instances import Instances

# Arrays in nested dicts with string keys, which is what a checkpoint holds.
Params = dict[str, Any]
Tree = TypeVar("Tree")


@dataclasses.dataclass(frozen=True)
class Sample:
    """One labelled view of a photo.

    Attributes:
        shape: Its rows and columns of cells.
        read: Reads its features from the cache, as float16 (rows, columns, channels). They are not normalised.
        boxes: The corners (x0, y0, x1, y1) of its parts.
        parts: Which part each box is.
        labelled: Which parts somebody looked for. The others give no negatives.
        ignored: The corners of regions that give no negatives, such as crowds.
        object_box: The corners of its object, or None in a whole photo.
        photo: A number that all views of one photo share.
        fold: The fold of its photo, whose own fit leaves it out; or -1 if every fit learns from it.
    """

    shape: tuple[int, int]
    read: Callable[[], np.ndarray]
    boxes: Float[np.ndarray, "boxes 4"]
    parts: Int[np.ndarray, " boxes"]
    labelled: Bool[np.ndarray, " parts"]
    ignored: Float[np.ndarray, "regions 4"]
    object_box: Float[np.ndarray, " 4"] | None
    photo: int = 0
    fold: int = -1


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """Labelled views, whose features stay on disk until they are read."""

    samples: Sequence[Sample]
    lattice: Lattice
    num_parts: int
    dictionary: Dictionary

    @property
    def folds(self) -> range:
        return range(1 + max(sample.fold for sample in self.samples))

    def without(self, fold: int) -> "TrainingSet":
        return dataclasses.replace(self, samples=[sample for sample in self.samples if sample.fold != fold])


class Driver(Protocol):
    """Runs long loops, with their progress and checkpoints, and spreads batches over the devices."""

    def loop(self, name: str, step: Callable[[Tree, int], Tree], state: Tree, steps: int) -> Tree:
        """Applies `step(state, index)` for each index. A loop may resume midway, so `step` keeps nothing itself.

        If the state is a dict, the numbers in its dict `figures` are plotted. It is then also scored on held-out
        photos after each quarter of the steps, with its entries in the place of the parameters of the same names.
        """

    def within(self, name: str) -> "Driver":
        """A driver for one of several fits, whose loops have the same names."""

    def shard(self, batch: Tree) -> Tree:
        """Puts NumPy arrays on the devices, split along their first axis."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Evidence:
    """Why a method made some detections in one view.

    Attributes:
        support: What each cell adds to each detection's score.
        concepts: The concept by which the cell does so.
        switched_off: Which cells would have had a say on the detection, but gave no evidence.
        expected: The concept that was looked for in such a cell; the nearest one, if the method expects none.
    """

    support: Float[Array, "detections rows columns"]
    concepts: Int[Array, "detections rows columns"]
    switched_off: Bool[Array, "detections rows columns"]
    expected: Int[Array, "detections rows columns"]


class Method:
    """A way to detect parts. Subclasses are frozen dataclasses, whose fields are their section of the config.

    Attributes:
        layers: The layer to use on a backbone, by its name, where that is not the backbone's default.
        overlap: The IoU above which the weaker of two boxes of one part is dropped.
        faintest: The share of the threshold under which only each part's very best peaks are given.
    """

    layers: ClassVar[Mapping[str, str]] = {}
    overlap: ClassVar[float] = 0.1
    faintest: ClassVar[float] = 0.0

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        raise NotImplementedError

    def fit_folds(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> tuple[Params, list[Params]]:
        """The parameters to keep, and for each fold some that have not learned from it."""
        folds = [self.fit(key, training.without(fold), driver.within(f"fold {fold + 1}")) for fold in training.folds]
        return self.fit(key, training, driver), folds

    def prepare(self, params: Params) -> Params:
        """Adds what the other functions need and can be derived from `fit`'s result. It is not stored."""
        return params

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        """Scores a padded batch. It runs under `jit`, and a view's maps must not depend on its padding."""
        raise NotImplementedError

    def observe(self, backbone: Backbone, layer: str, images: Array, sizes: Array) -> FeatureMap:
        """What the functions below get of a padded batch of views, whose (height, width) are `sizes`."""
        return observe(backbone, images, sizes, [layer])[0]

    def find(self, params: Params, dictionary: Dictionary, features: FeatureMap, peaks: decoding.Peaks) -> Instances:
        """Each view's instances, with raw scores, before overlaps are suppressed. By default: `predict`'s peaks."""
        maps = self.predict(params, dictionary, features)
        if maps.occlusion is None:
            maps = dataclasses.replace(maps, occlusion=self.occlusion(params, dictionary, features))
        return decoding.decode(maps, features, peaks)

    def glance(self, params: Params, features: FeatureMap) -> Glance | None:
        """Where each view shows something like the parts, and at what size, if the method can tell."""
        return None

    def occlusion(
        self, params: Params, dictionary: Dictionary, features: FeatureMap
    ) -> Float[Array, "n rows columns"] | None:
        """How likely each cell is to show an occluder, from 0 to 1, or None if the method cannot tell."""
        return None

    def explain(
        self,
        params: Params,
        dictionary: Dictionary,
        features: FeatureMap,
        parts: Int[Array, " detections"],
        positions: Int[Array, "detections 2"],
    ) -> Evidence | None:
        """The evidence in a batch of one view, for `parts` at the (row, column) `positions` of its `PartMaps`."""
        return None
