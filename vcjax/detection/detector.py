"""A model as a value: photos in, instances out, under `jit`, `vmap` and `jax.export`."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt8

from vcjax.backbones.batching import photo_by_photo
from vcjax.data import Photo
from vcjax.detection import instances, objects
from vcjax.detection.expert import Expert
from vcjax.detection.instances import Instances, Part
from vcjax.detection.resizing import resize
from vcjax.errors import InputError
from vcjax.features import batching
from vcjax.geometry import boxes as box_ops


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

    def numbers(self, index: int) -> np.ndarray:
        """The place in `parts` of each of one expert's parts, or -1 where an earlier expert finds it."""
        taken, names = {part.name for expert in self.experts[:index] for part in expert.parts}, list(self.parts)
        return np.array([-1 if part.name in taken else names.index(part.name) for part in self.experts[index].parts])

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
        view, zoom = expert.gaze.view(frame), expert.backbone.zoom
        (bucket,) = batching.buckets([view])
        size, padded = np.rint(np.multiply([view.size, bucket.size], zoom)).astype(int)
        rendered = jnp.pad(resize(images, tuple(size)), [(0, 0), *((0, more) for more in padded - size), (0, 0)])
        found = expert.decode(expert.gaze.see(expert.backbone, rendered, jnp.tile(size, (len(images), 1))))
        found = jax.vmap(expert.in_photo, (0, None, 0))(found, view, images)
        parts = jnp.asarray(detector.numbers(index))[found.parts]
        groups.append(dataclasses.replace(found, parts=parts, valid=found.valid & (parts >= 0), positions=None))
    found = jax.vmap(_ranked)(groups)
    if found.objects is None:
        return found
    found = jax.vmap(lambda own: objects.group(own, (*detector.parts.values(),)))(found)
    return dataclasses.replace(found, objects=box_ops.clip(jnp.asarray(found.objects), frame.width, frame.height))


def _ranked(groups: list[Instances]) -> Instances:
    found = instances.join(groups)
    found = found[jnp.argsort(jnp.where(found.valid, -found.scores, jnp.inf), stable=True)]
    found = dataclasses.replace(found, scores=jax.nn.sigmoid(found.scores))
    return jax.tree.map(lambda field: jnp.where(found.valid, field.T, jnp.zeros((), field.dtype)).T, found)
