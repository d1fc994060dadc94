"""One fitted method on its backbone. Most detectors are a single one."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt8

from vcjax.backbones import Backbone, FeatureMap
from vcjax.concepts import Dictionary
from vcjax.detection import paint
from vcjax.detection.calibration import Calibration
from vcjax.detection.decoding import decode
from vcjax.detection.gaze import Gaze
from vcjax.detection.instances import Instances, Part
from vcjax.features.views import View
from vcjax.methods.base import Method, Params

_WEAKEST_FURTHER_PEAK = 0.1
_UNEXPLAINED_IN_A_DRAWING = 0.2  # A dark or smooth photo is flat too, but concepts explain it.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Expert:
    """A pytree, whether it was learned from labels or from answers.

    Attributes:
        backbone: The frozen network.
        params: The method's, after `Method.prepare`.
        dictionary: The concepts, of which the probe and the And-Or graph have none.
        calibration: From the method's scores to probabilities.
        method: How it finds parts.
        gaze: How it looks at a photo.
        parts: What it finds, in the order of the method's maps.
        trained_on: The digests of the photos whose labels it has seen.
    """

    backbone: Backbone
    params: Params = dataclasses.field(repr=False)
    dictionary: Dictionary = dataclasses.field(repr=False)
    calibration: Calibration = dataclasses.field(repr=False)
    method: Method = dataclasses.field(metadata={"static": True})
    gaze: Gaze = dataclasses.field(metadata={"static": True})
    parts: tuple[Part, ...] = dataclasses.field(metadata={"static": True})
    trained_on: frozenset[str] = dataclasses.field(default=frozenset(), repr=False, metadata={"static": True})

    def decode(self, features: FeatureMap) -> Instances:
        """Each view's instances, in its working frame and with raw scores."""
        floors = self.calibration.raw(_WEAKEST_FURTHER_PEAK).astype(np.float32)
        return decode(self.method, self.parts, self.params, self.dictionary, floors, features)

    def in_photo(self, found: Instances, view: View, pixels: UInt8[Any, "height width 3"]) -> Instances:
        """One view's instances in its photo's pixels, with log-odds for scores. They are NumPy's or JAX's arrays."""
        xp = found.boxes.__array_namespace__()
        boxes, hidden, unfamiliar = view.to_photo(found.boxes), found.occlusion, found.unfamiliar
        if hidden is not None:
            paintable = xp.asarray([part.form != "point" and not part.plain for part in self.parts])
            hidden = xp.maximum(hidden, paint.painted_share(pixels, boxes) * paintable[found.parts])
        if unfamiliar is not None and found.unexplained is not None and self.gaze.photographs:
            unfamiliar = unfamiliar | ((found.unexplained >= _UNEXPLAINED_IN_A_DRAWING) & paint.is_drawing(pixels))
        objects, frames = (None if own is None else view.to_photo(own) for own in (found.objects, found.mask_boxes))
        scores = self.calibration.logits(found.parts, found.scores)
        if found.doubt is not None:
            scores = self.calibration.doubted(scores, found.doubt)
        found = dataclasses.replace(found, boxes=boxes, objects=objects, mask_boxes=frames)
        return dataclasses.replace(found, scores=scores, doubt=None, occlusion=hidden, unfamiliar=unfamiliar)
