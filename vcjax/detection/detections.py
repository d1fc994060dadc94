"""What detectors return. Boxes are corners (x0, y0, x1, y1), in pixels of the upright photo."""

import dataclasses
from typing import Any, Literal

import numpy as np

from vcjax.data.example import Box
from vcjax.detection.masks import Mask

Visibility = Literal["visible", "partly hidden", "inferred", "unfamiliar"]

_MOST_HIDDEN_IF_VISIBLE = 0.2
_LEAST_HIDDEN_IF_INFERRED = 0.7


@dataclasses.dataclass(frozen=True)
class Cue:
    """A concept at a cell.

    Attributes:
        concept: Its index in the model's dictionary.
        box: The cell's corners (x0, y0, x1, y1).
        weight: What it adds to the method's raw score; 0 if it is switched off.
    """

    concept: int
    box: Box
    weight: float


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Why a part was detected (Figs. 13 and 15).

    Attributes:
        support: The cues that voted for it, strongest first.
        switched_off: The cues that would have had a say, but gave no evidence.
        region: The corners (x0, y0, x1, y1) of what was looked at.
        occluder: How likely each cell of `region` is to show an occluder, as (rows, columns).
    """

    support: tuple[Cue, ...]
    switched_off: tuple[Cue, ...]
    region: Box
    occluder: np.ndarray = dataclasses.field(repr=False, compare=False)


@dataclasses.dataclass(frozen=True)
class Detection:
    """One part, found.

    Attributes:
        part: Its name.
        box: Its corners (x0, y0, x1, y1). It sticks out of the photo only if training labels did.
        score: How likely it is to be right, from 0 to 1.
        occlusion: How much of it is hidden, from 0 to 1, if the method can tell.
        explanation: Why, if that was asked for.
        scale: The factor by which the photo was enlarged to find it.
        point: Its (x, y), if the part was labelled as a point.
        object_id: A number that the parts of one object share within a photo, if the model can tell objects apart.
        object: That object's kind.
        object_box: Its corners.
        unexplained: The share of all that was looked at which is unlike the training photos, if the method can tell.
        unfamiliar: Whether the photo is unlike them as a whole, with no sign of an occluder.
        whole_box: Its corners before they were cut to the photo, if that changed them.
    """

    part: str
    box: Box
    score: float
    occlusion: float | None = None
    explanation: Explanation | None = dataclasses.field(default=None, repr=False)
    scale: float | None = dataclasses.field(default=None, repr=False)
    point: tuple[float, float] | None = dataclasses.field(default=None, repr=False)
    object_id: int | None = dataclasses.field(default=None, repr=False)
    object: str | None = dataclasses.field(default=None, repr=False)
    object_box: Box | None = dataclasses.field(default=None, repr=False)
    unexplained: float | None = dataclasses.field(default=None, repr=False)
    unfamiliar: bool = dataclasses.field(default=False, repr=False)
    whole_box: Box | None = dataclasses.field(default=None, repr=False)
    _mask: Mask | None = dataclasses.field(default=None, repr=False, compare=False)

    @property
    def mask(self) -> np.ndarray | None:
        """Which of the photo's pixels it covers, hidden ones included, if the part was labelled with masks."""
        return self._mask.draw() if self._mask else None

    @property
    def segmentation(self) -> dict[str, Any] | None:
        """`mask` as COCO's run lengths."""
        return self._mask.encode() if self._mask else None

    @property
    def object_bbox(self) -> Box | None:
        """`object_box` as COCO's x, y, width and height."""
        return self.object_box and xywh(self.object_box)

    @property
    def whole_bbox(self) -> Box | None:
        """`whole_box` as COCO's x, y, width and height."""
        return self.whole_box and xywh(self.whole_box)

    @property
    def visibility(self) -> Visibility | None:
        """`visible`, `partly hidden`, or `inferred` from its context alone; or `unfamiliar` if it cannot be told."""
        if self.occlusion is None:
            return None
        if self.occlusion <= _MOST_HIDDEN_IF_VISIBLE:
            return "visible"
        if self.unfamiliar:
            return "unfamiliar"
        return "inferred" if self.occlusion >= _LEAST_HIDDEN_IF_INFERRED else "partly hidden"


def xywh(box: Box) -> Box:
    return round(box[0], 2), round(box[1], 2), round(box[2] - box[0], 2), round(box[3] - box[1], 2)


def to_plain(detection: Detection) -> dict[str, Any]:
    """A detection as JSON holds it, which `from_plain` reverses."""
    plain = dataclasses.asdict(detection)
    if detection.explanation:
        plain["explanation"]["occluder"] = detection.explanation.occluder.tolist()
    if detection._mask:
        plain["_mask"]["logits"] = detection._mask.logits.tolist()
    return plain


def from_plain(plain: dict[str, Any]) -> Detection:
    def tuples(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}

    fields = tuples(plain)
    if why := plain["explanation"]:
        support, off = (tuple(Cue(**tuples(cue)) for cue in why[name]) for name in ("support", "switched_off"))
        fields["explanation"] = Explanation(support, off, tuple(why["region"]), np.array(why["occluder"], np.float32))
    if mask := plain["_mask"]:
        fields["_mask"] = Mask(np.array(mask["logits"], np.float16), tuple(mask["box"]), tuple(mask["size"]))
    return Detection(**fields)
