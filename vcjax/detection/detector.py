"""A model as a value: photos in, instances out, under `jit`, `vmap` and `jax.export`.

The forward pass is `Expert.observe`, `find` and `in_photo`, and then `merge`. `photos.py` only feeds it other views.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from vcjax.backbones.batching import photo_by_photo
from vcjax.data import Photo
from vcjax.detection import objects
from vcjax.detection.expert import Expert
from vcjax.detection.parts import Part
from vcjax.detection.resizing import resize
from vcjax.errors import InputError
from vcjax.features import batching
from vcjax.geometry import boxes as box_ops
from vcjax.geometry import suppress
from vcjax.methods import instances
from vcjax.methods.instances import Instances


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Detector:
    """A pytree of all that a model has learned. Pass it to `jit` as an argument, so that its weights are no constants.

    Attributes:
        experts: A part that several of them know is found by the first.
    """

    experts: tuple[Expert, ...]

    @property
    def parts(self) -> dict[str, Part]:
        """By name, in the order that `Instances.parts` counts."""
        parts: dict[str, Part] = {}
        for expert in self.experts:
            parts |= {part.name: part for part in expert.parts if part.name not in parts}
        return parts

    @property
    def threshold(self) -> float:
        """The score from which detections are worth showing."""
        return self.experts[0].calibration.threshold

    @property
    def trained_on(self) -> frozenset[str]:
        return frozenset().union(*(expert.trained_on for expert in self.experts))

    def numbered(self, index: int, found: Instances) -> Instances:
        """One expert's instances, counted as in `parts`. Those of a part that an earlier expert finds are emptied."""
        taken, names = {part.name for expert in self.experts[:index] for part in expert.parts}, list(self.parts)
        numbers = [-1 if part.name in taken else names.index(part.name) for part in self.experts[index].parts]
        parts = found.boxes.__array_namespace__().asarray(numbers)[found.parts]
        return dataclasses.replace(found, parts=parts, valid=found.valid & (parts >= 0))

    def merge(
        self, found: Instances, crops: Float[Any, "slots 4"], size: Any
    ) -> tuple[Instances, Int[Array, " slots"]]:
        """One photo's instances without repeats, grouped into objects, strongest first; and the slots they came from.

        Args:
            found: From any views and experts, in the photo's pixels and with log-odds for scores.
            crops: The corners of each one's view.
            size: The photo's (width, height).
        """
        overlaps = {part.name: own.method.overlap for own in reversed(self.experts) for part in own.parts}
        return _merge((*self.parts.values(),), np.array([overlaps[name] for name in self.parts]), found, crops, size)

    def __call__(self, images: UInt8[Array | np.ndarray, "*photos height width 3"]) -> Instances:
        """The instances in whole photos, strongest first, in their pixels. It compiles once for each shape."""
        shape, dtype = [*getattr(images, "shape", ())], getattr(images, "dtype", type(images).__name__)
        if len(shape) < 3 or shape[-1] != 3 or 0 in shape[-3:] or dtype != np.uint8:
            raise InputError(f"images must be uint8 of shape (n, height, width, 3), not {dtype} of {tuple(shape)}.")
        return _detect(self, images)


@jax.jit
def _detect(detector: Detector, images: Array) -> Instances:
    found = photo_by_photo(functools.partial(_detect_batch, detector), images.reshape(-1, *images.shape[-3:]))
    return jax.tree.map(lambda field: field.reshape(*images.shape[:-3], *field.shape[1:]), found)


def _detect_batch(detector: Detector, images: Array) -> Instances:
    frame = Photo("", images.shape[2], images.shape[1], bytes)  # A view's geometry needs only its photo's size.
    groups = []
    for index, expert in enumerate(detector.experts):
        view, zoom = expert.framing.view(frame), expert.backbone.zoom
        (bucket,) = batching.buckets([view], expert.backbone)
        size, padded = np.rint(np.multiply([view.size, bucket.size], zoom)).astype(int)
        rendered = jnp.pad(resize(images, tuple(size)), [(0, 0), *((0, more) for more in padded - size), (0, 0)])
        found, _ = expert.find(expert.observe(rendered, jnp.tile(size, (len(images), 1)), bucket.cells))
        groups.append(detector.numbered(index, jax.vmap(expert.in_photo, (0, None, 0))(found, view, images)))

    def merged(groups: list[Instances]) -> Instances:
        found = dataclasses.replace(instances.join(groups), positions=None)
        crops = np.tile(np.array(view.crop, np.float32), (len(found.valid), 1))
        found, _ = detector.merge(found, crops, (frame.width, frame.height))
        found = dataclasses.replace(found, scores=jax.nn.sigmoid(found.scores))
        return jax.tree.map(lambda field: jnp.where(found.valid, field.T, jnp.zeros((), field.dtype)).T, found)

    return jax.vmap(merged)(groups)


@functools.partial(jax.jit, static_argnames="parts")
def _merge(
    parts: tuple[Part, ...], overlaps: Array, found: Instances, crops: Array, size: Any
) -> tuple[Instances, Array]:
    # Two that each lie outside the other's view are like parts of two neighbours, however close they are.
    centers = box_ops.centers(found.boxes)[:, None]
    shown = jnp.all((centers >= crops[:, :2]) & (centers <= crops[:, 2:]), axis=-1) | (crops[:, None] == crops).all(-1)
    rivals = (found.parts[:, None] == found.parts) & (shown | shown.T)
    scores = jnp.where(found.valid, found.scores, -jnp.inf)
    kept = suppress(found.boxes, scores, jnp.where(rivals, overlaps[found.parts], jnp.inf))
    _, order = jax.lax.top_k(jnp.where(kept, scores, -jnp.inf), len(scores))
    found, limits = dataclasses.replace(found, valid=kept)[order], jnp.tile(jnp.asarray(size), 2)
    if found.objects is not None:
        ids, boxes = objects.group(found, parts)
        found = dataclasses.replace(found, object_ids=ids, objects=boxes.clip(0, limits))
    if any(part.inside for part in parts):
        cut = jnp.array([part.inside for part in parts])[found.parts, None]
        boxes = jnp.where(cut, found.boxes.clip(0, limits), found.boxes)
        found = dataclasses.replace(
            found, boxes=boxes, whole_boxes=found.boxes, valid=found.valid & (box_ops.area(boxes) > 0)
        )
    return found, order
