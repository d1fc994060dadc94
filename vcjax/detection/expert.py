"""One fitted method on its backbone, and its pass over a batch of views. Most detectors are a single one."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Int, UInt8

from vcjax.backbones import Backbone, FeatureMap
from vcjax.concepts import Dictionary
from vcjax.detection.calibration import Calibration
from vcjax.detection.framing import Framing
from vcjax.detection.parts import Part
from vcjax.features.views import View
from vcjax.learned_votes import safeguards
from vcjax.learned_votes.glance import Glance
from vcjax.methods.base import Method, Params
from vcjax.methods.decoding import Peaks
from vcjax.methods.instances import Instances

_LIKELY = 0.1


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
        layer: The backbone's layer that the method reads.
        framing: How it looks at a photo.
        parts: What it finds, in the order of the method's maps.
        trained_on: The digests of the photos whose labels it has seen.
        photographs: Whether it is known to have learned from no drawings.
    """

    backbone: Backbone
    params: Params = dataclasses.field(repr=False)
    dictionary: Dictionary = dataclasses.field(repr=False)
    calibration: Calibration = dataclasses.field(repr=False)
    method: Method = dataclasses.field(metadata={"static": True})
    layer: str = dataclasses.field(metadata={"static": True})
    framing: Framing = dataclasses.field(metadata={"static": True})
    parts: tuple[Part, ...] = dataclasses.field(metadata={"static": True})
    trained_on: frozenset[str] = dataclasses.field(default=frozenset(), repr=False, metadata={"static": True})
    photographs: bool = dataclasses.field(default=False, metadata={"static": True})

    def observe(self, images: UInt8[Array, "n height width 3"], sizes: Int[Array, "n 2"], cells: int) -> FeatureMap:
        """The features of rendered views of at most so many `cells`, padded to one shape."""
        return _observe(self.method, self.layer, self.backbone.packing(cells), images, sizes)

    def find(self, features: FeatureMap) -> tuple[Instances, Glance | None]:
        """Each view's instances, in its working frame and with raw scores; and the method's glance."""
        chances = _LIKELY, self.method.faintest * self.calibration.threshold
        likely, faint = (self.calibration.raw(chance) if chance else None for chance in chances)
        forms = tuple(part.form for part in self.parts)
        return _find(self.method, forms, self.params, self.dictionary, features, likely, faint)

    def in_photo(self, found: Instances, view: View, pixels: UInt8[Any, "height width 3"]) -> Instances:
        """One view's instances in its photo's pixels, with log-odds for scores. They are NumPy's or JAX's arrays."""
        xp = found.boxes.__array_namespace__()
        boxes, hidden, unfamiliar = view.to_photo(found.boxes), found.occlusion, found.unfamiliar
        if hidden is not None:
            paintable = xp.asarray([part.form != "point" and not part.plain for part in self.parts])
            hidden = xp.maximum(hidden, safeguards.painted_share(pixels, boxes) * paintable[found.parts])
        if unfamiliar is not None and found.unexplained is not None and self.photographs:
            unexplained = found.unexplained >= safeguards.UNEXPLAINED_IN_A_DRAWING
            unfamiliar = unfamiliar | (unexplained & safeguards.is_drawing(pixels))
        objects, frames = (None if own is None else view.to_photo(own) for own in (found.objects, found.mask_boxes))
        scores = self.calibration.logits(found.parts, found.scores)
        if found.doubt is not None:
            scores = self.calibration.doubted(scores, found.doubt)
        found = dataclasses.replace(found, boxes=boxes, objects=objects, mask_boxes=frames)
        return dataclasses.replace(found, scores=scores, doubt=None, occlusion=hidden, unfamiliar=unfamiliar)


# These are two programs, since many shapes of view that cost the backbone differently share one shape of maps.
@functools.partial(jax.jit, static_argnames=("method", "layer"))
def _observe(method: Method, layer: str, backbone: Backbone, images: Array, sizes: Array) -> FeatureMap:
    return method.observe(backbone, layer, images, sizes)


@functools.partial(jax.jit, static_argnames=("method", "forms"))
def _find(
    method: Method,
    forms: tuple[str, ...],
    params: Params,
    dictionary: Dictionary,
    features: FeatureMap,
    likely: Array,
    faint: Array | None,
) -> tuple[Instances, Glance | None]:
    found = method.find(params, dictionary, features, Peaks(likely, faint, np.array(forms)))
    return found, method.glance(params, features)
