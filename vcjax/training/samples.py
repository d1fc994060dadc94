"""Carrying a photo's labels into a view of it."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from vcjax.data import Example, Label
from vcjax.features import pasting
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.methods import Sample
from vcjax.training import layout
from vcjax.training.layout import Layout

_MASK_SIDE = 64


@dataclasses.dataclass(frozen=True)
class Frame:
    """A photo, or an object in it.

    Attributes:
        number: The photo's place among those trained on.
        example: The photo, with all its labels.
        view: All of the frame.
        parts: The labels that belong there.
    """

    number: int
    example: Example
    view: View
    parts: Sequence[Label]

    @property
    def labels(self) -> list[Label]:
        return [part for part in self.parts if not part.ignore]

    @functools.cached_property
    def masks(self) -> list[np.ndarray | None]:
        return [mask_grid(label) for label in self.labels]

    def sample(self, extractor: Extractor, view: View, plan: Layout, indices: Mapping[str, int], parts: int) -> Sample:
        """One view of the frame. `indices` has the number of each part that is known in it, out of `parts`."""
        places = [place for place, label in enumerate(self.labels) if label.name in indices]
        own = [self.labels[place] for place in places]
        # A neighbour's parts may show in this object's crop, and are no negatives.
        mine = set(map(id, self.labels))
        ignored = [part.box for part in self.example.parts if id(part) not in mine]
        if not plan.cropped:
            ignored += [label.box for label in self.example.objects if label.ignore]
        sample = Sample(
            shape=extractor.shape(view),
            read=functools.partial(extractor.read, view),
            boxes=_in_view(view, [label.box for label in own]),
            parts=np.array([indices[label.name] for label in own], np.int32),
            labelled=np.isin(np.arange(parts), [indices[name] for name in self.example.labelled if name in indices]),
            ignored=_in_view(view, ignored),
            object_box=_in_view(view, [self.view.crop])[0] if plan.cropped else None,
            photo=self.number,
            hidden=_hidden(view.pasted, *extractor.shape(view)) if view.pasted else None,
        )
        if not plan.levels:
            return sample
        objects = np.array([self._object_of(label, plan.cropped) for label in own]).reshape(-1, 4)
        return dataclasses.replace(
            sample,
            detail=functools.partial(extractor.read, view, extractor.layers[1]),
            masks=[None if (mask := self.masks[place]) is None else view.oriented(mask) for place in places],
            points=np.array([label.point for label in own], bool),
            objects=_in_view(view, objects) * objects.any(-1, keepdims=True),
        )

    def _object_of(self, label: Label, cropped: bool) -> Sequence[float]:
        """The corners of a label's object, or zeros if that is unknown."""
        if cropped:
            return self.view.crop
        return self._lone_object if label.instance is None else self.example.objects[label.instance].box

    @functools.cached_property
    def _lone_object(self) -> Sequence[float]:
        if self.example.objects or not layout.shows_one_object(self.example):
            return 0, 0, 0, 0
        boxes = np.array([label.box for label in self.labels])
        return *boxes[:, :2].min(0), *boxes[:, 2:].max(0)


def mask_grid(label: Label) -> np.ndarray | None:
    """A label's mask on a square grid over its box, from 0 to 255."""
    if label.mask is None:
        return None
    box = np.array(label.box)
    (left, top), (right, bottom) = map(math.floor, box[:2]), map(math.ceil, box[2:])
    cut = Image.fromarray(label.mask()).crop((left, top, right, bottom)).convert("L")
    return np.asarray(cut.resize((_MASK_SIDE, _MASK_SIDE), Image.Resampling.BOX, tuple(box - (left, top, left, top))))


def _hidden(seed: int, rows: int, columns: int) -> np.ndarray:
    return (pasting.blobs(seed, 4 * rows, 4 * columns) > 0).reshape(rows, 4, columns, 4).mean((1, 3))


def _in_view(view: View, boxes: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    return view.from_photo(np.reshape(boxes, (-1, 4))).astype(np.float32)
