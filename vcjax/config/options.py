"""The sections of a config that every command shares."""

import dataclasses
from typing import Any

from vcjax import backbones
from vcjax.errors import InputError, require_range


@dataclasses.dataclass(frozen=True)
class BackboneOptions:
    """The frozen network.

    Attributes:
        name: `dinov2_small`, `dinov2_base`, `vgg16`, the hub's id of any DINOv2, or `module:function` for your own.
        weights: A local file or folder. By default they come from the Hugging Face hub.
        layer: By default the method's or the backbone's own. `a+b` joins layers of one stride.
        precision: `float32`, `bfloat16` or `int8`. By default `train` takes the quickest, and all else float32.
        revision: The hub's commit, tag or branch. A workdir keeps the commit that it began with.
    """

    name: str = "dinov2_small"
    weights: str = ""
    layer: str = ""
    precision: str = ""
    revision: str = ""

    def load(self) -> backbones.Backbone:
        """With the backbone's own default layer."""
        precision = self.precision or "float32"
        return backbones.load(self.name, self.weights or None, precision=precision, revision=self.revision)


@dataclasses.dataclass(frozen=True)
class DataOptions:
    """What to take from DATA.

    Attributes:
        split: One of the data set's splits.
        object: The label of the objects that the parts belong to.
        parts: The parts to keep. By default, all.
        rename: `old=new` pairs. Two labels with one new name are merged.
        skip_bad: Whether to leave out and count the photos that cannot be read, rather than stop.
        predictions: Whether to use the labels that `vcjax ask` exported as predictions.
        tfds_dir: Where `tfds:NAME` is stored. By default `$TFDS_DATA_DIR`, or `~/tensorflow_datasets`.
        unlabelled: DATA of more photos like the labelled ones, to learn from too. Any labels in it are ignored.
        skip_empty: Whether every photo without a label is unlabelled, and not just those that look like the parts.
        validation: DATA on which `train` scores and calibrates, in place of folds or held-out photos.
    """

    split: str = ""
    object: str = ""
    parts: tuple[str, ...] = ()
    rename: tuple[str, ...] = ()
    skip_bad: bool = False
    predictions: bool = False
    tfds_dir: str = ""
    skip_empty: bool = False
    unlabelled: str = ""
    validation: str = ""

    def for_loading(self) -> dict[str, Any]:
        """The keywords of `vcjax.data.load`."""
        return {name: value for name, value in vars(self).items() if name not in ("unlabelled", "validation")}


@dataclasses.dataclass(frozen=True)
class TrainOptions:
    """How `train` uses the photos.

    Attributes:
        holdout: The share of photos kept aside, to report AP and to calibrate scores.
        folds: If that share is under ten photos, cross-validate in so many folds, and learn from all. 0 never does.
        photos: Use only this many photos. 0 uses all.
        resolution: The short side that an object or photo is scaled to. 0 picks one that resolves the small parts.
        views: Varied views of each photo, itself included. 0 picks more, the fewer photos there are.
        mirror: Whether views may be mirrored and turned, where the labels show that to be safe.
        paste: Whether views are also seen under drawn occluders. The paper trains without any.
    """

    holdout: float = 0.1
    photos: int = 0
    resolution: int = 0
    views: int = 0
    mirror: bool = True
    folds: int = 3
    paste: bool = True

    def __post_init__(self) -> None:
        require_range("train.holdout", self.holdout, 0, 0.9)
        require_range("train.photos", self.photos, 0, 10**9)
        if self.folds:
            require_range("train.folds", self.folds, 2, 20)
        require_range("train.views", self.views, 0, 64)
        if self.resolution:
            require_range("train.resolution", self.resolution, 64, 1024)


@dataclasses.dataclass(frozen=True)
class ScaleOptions:
    """Detection when the size of the objects is unknown.

    Attributes:
        search: Whether to ignore given object boxes, and search for the objects at several sizes.
        sides: The short sides at which the search looks at a photo. Add larger ones for smaller objects.
    """

    search: bool = False
    sides: tuple[int, ...] = (224, 352, 560)

    def __post_init__(self) -> None:
        if not self.sides:
            raise InputError("scale.sides is empty.")
        for side in self.sides:
            require_range("scale.sides", side, 64, 1024)
