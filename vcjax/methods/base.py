"""What a detection method is given, and what it returns.

Methods work in the *working frame*: the pixels of a view, in which an object's short side is about 224.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.geometry import Lattice, outlines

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
        detail: Reads its `FeatureMap.detail`, if the method looks finely and the labels need it.
        masks: For each box, the share of each of a grid of pixels on it that the part covers, from 0 to 255; or None.
        points: Which boxes stand for a point, at their centre.
        objects: The corners of each box's object, or zeros where that is unknown. It overrides `object_box`.
        hidden: The share of each cell that a drawn occluder covers, if the view has one.
    """

    shape: tuple[int, int]
    read: Callable[[], np.ndarray]
    boxes: Float[np.ndarray, "boxes 4"]
    parts: Int[np.ndarray, " boxes"]
    labelled: Bool[np.ndarray, " parts"]
    ignored: Float[np.ndarray, "regions 4"]
    object_box: Float[np.ndarray, " 4"] | None
    photo: int = 0
    detail: Callable[[], np.ndarray] | None = None
    masks: Sequence[np.ndarray | None] | None = None
    points: Bool[np.ndarray, " boxes"] | None = None
    objects: Float[np.ndarray, "boxes 4"] | None = None
    hidden: Float[np.ndarray, "rows columns"] | None = None


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """Labelled views, whose features stay on disk until they are read."""

    samples: Sequence[Sample]
    lattice: Lattice
    num_parts: int
    dictionary: Dictionary


class Driver(Protocol):
    """Runs long loops, with their progress and checkpoints, and spreads batches over the devices."""

    def loop(self, name: str, step: Callable[[Tree, int], Tree], state: Tree, steps: int) -> Tree:
        """Applies `step(state, index)` for each index. A loop may resume midway, so `step` keeps nothing itself.

        If the state is a dict, the numbers in its dict `figures` are plotted. It is then also scored on held-out
        photos after each quarter of the steps, with its entries in the place of the parameters of the same names.
        """

    def shard(self, batch: Tree) -> Tree:
        """Puts NumPy arrays on the devices, split along their first axis."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PartMaps:
    """A method's opinion of every position, on a grid of its own choice.

    Attributes:
        scores: How strongly each part is centred at each position; -inf in the padding.
        boxes: The corners (x0, y0, x1, y1) of that part's box. A part that is a point lies at its centre.
        lattice: Where the positions are.
        objects: The corners of the object that each position belongs to, if the method can tell.
        masks: The logit that each position shows each part, if the method learned from masks; -inf in the padding.
        doubt: How sure the method is that each view shows nothing like the parts, from 0 to 1, if it can tell.
        unfamiliar: Whether each view is unlike the training photos as a whole, if it can tell.
    """

    scores: Float[Array, "n rows columns parts"]
    boxes: Float[Array, "n rows columns parts 4"]
    lattice: Lattice = dataclasses.field(metadata={"static": True})
    objects: Float[Array, "n rows columns 4"] | None = None
    masks: Float[Array, "n rows columns parts"] | None = None
    doubt: Float[Array, " n"] | None = None
    unfamiliar: Bool[Array, " n"] | None = None

    def outline(
        self, view: Int[Array, ""], part: Int[Array, ""], box: Float[Array, "4"]
    ) -> tuple[Float[Array, "side side"], Float[Array, "4"]]:
        """The mask of one detection, as logits by (row, column), and the frame (x0, y0, x1, y1) that they fill."""
        assert self.masks is not None
        return outlines.cut(self.masks[view, :, :, part], self.boxes[view, :, :, part], self.lattice, box)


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
        augments: Whether to train on mirrored and rescaled views too.
        looks_finely: Whether to learn from whole photos, with `FeatureMap.detail` and `overview` where parts need them;
            and from views that are partly `Sample.hidden`.
        layers: The layer to use on a backbone, by its name, where that is not the backbone's default.
        overlap: The IoU above which the weaker of two boxes of one part is dropped.
    """

    augments: ClassVar[bool] = False
    looks_finely: ClassVar[bool] = False
    layers: ClassVar[Mapping[str, str]] = {}
    overlap: ClassVar[float] = 0.1

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        raise NotImplementedError

    def brief(self) -> "Method":
        """The same method with a quicker fit, if it has one, for cross-validation."""
        return self

    def prepare(self, params: Params) -> Params:
        """Adds what the other functions need and can be derived from `fit`'s result. It is not stored."""
        return params

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        """Scores a padded batch. It runs under `jit`, and a view's maps must not depend on its padding."""
        raise NotImplementedError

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
