"""Carrying a photo's labels into a view of it."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from vcjax.data import Example, Label
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes import Labels
from vcjax.methods import Sample, scenes
from vcjax.training.augmentation import Variation

_MASK_SIDE, _MASK_SAMPLES = 96, 3
_LEAST_IN_VIEW = 0.3


@dataclasses.dataclass(frozen=True)
class Frame:
    """A photo, or an object in it.

    Attributes:
        number: The photo's place among those trained on.
        example: The photo, with all its labels.
        view: All of the frame, as detection sees it.
        parts: The labels that belong there.
        object_box: The corners of the object that all of them belong to, if there is one.
        fold: As in `Sample`.
    """

    number: int
    example: Example
    view: View
    parts: Sequence[Label]
    object_box: Sequence[float] | np.ndarray | None = None
    fold: int = -1

    @property
    def labels(self) -> list[Label]:
        return [part for part in self.parts if not part.ignore]

    def sample(self, extractor: Extractor, view: View, indices: Mapping[str, int], parts: int) -> Sample:
        """One view of the frame. `indices` has the number of each part that is known in it, out of `parts`."""
        own, mine = [label for label in self.labels if label.name in indices], set(map(id, self.labels))
        # A neighbour's parts may show in this object's crop, and are no negatives.
        ignored = [part.box for part in self.example.parts if id(part) not in mine]
        ignored += [label.box for label in self.example.objects if label.ignore and self.object_box is None]
        return Sample(
            shape=extractor.shape(view),
            read=functools.partial(extractor.read, view),
            boxes=_in_view(view, [label.box for label in own]),
            parts=np.array([indices[label.name] for _ in _copies(view) for label in own], np.int32),
            labelled=np.isin(np.arange(parts), [indices[name] for name in self.example.labelled if name in indices]),
            ignored=_in_view(view, ignored),
            object_box=None if self.object_box is None else _in_view(view, [self.object_box])[0],
            photo=self.number,
            fold=self.fold,
        )

    def scene(
        self, extractor: Extractor, view: Variation, indices: Mapping[str, int], points: np.ndarray, inside: bool
    ) -> scenes.Scene:
        """`sample`, with all that `learned_votes` reads. Boxes that stay `inside` photos are cut to the view too."""
        sample, stride = self.sample(extractor, view, indices, len(points)), extractor.lattice().stride
        own = [label for label in self.labels if label.name in indices]
        boxes, ignored = sample.boxes / stride, sample.ignored / stride
        if inside:
            cut = np.where(points[sample.parts, None], boxes, box_ops.clip(boxes, *sample.shape[::-1]))
            shown = box_ops.area(cut) >= _LEAST_IN_VIEW * box_ops.area(boxes)
            boxes, ignored = np.where(shown[:, None], cut, boxes), np.concatenate([ignored, boxes[~shown]])
        lone = (0, 0, 0, 0) if self.object_box is None else self.object_box
        objects = np.reshape(
            [lone if a.instance is None else self.example.objects[a.instance].box for a in own], (-1, 4)
        )
        objects = _in_view(view, objects) * np.resize(objects.any(-1), (len(boxes), 1)) / stride

        def masks(fine: int) -> list[np.ndarray | None]:
            return [self._mask(label, copy, fine / stride) for copy in view.copies for label in own]

        def covered() -> np.ndarray:
            return np.asarray(
                Image.fromarray(view.covered().astype(np.float32)).resize(sample.shape[::-1], Image.Resampling.BOX)
            )

        return scenes.Scene(
            **vars(sample) | {"ignored": ignored * stride},
            labels=Labels(boxes, sample.parts, points, objects=objects),
            detail=functools.partial(extractor.read, view, extractor.layers[1]),
            masks=masks,
            hidden=covered if view.hull else None,
        )

    def _mask(self, label: Label, view: Variation, zoom: float) -> np.ndarray | None:
        if (grid := self._grids[id(label)]) is None:
            return None
        drawn = view.warp(Image.fromarray(grid), np.array(label.box), zoom * _MASK_SAMPLES, Image.Resampling.BILINEAR)
        return np.asarray(drawn.reduce(_MASK_SAMPLES)) / 255

    @functools.cached_property
    def _grids(self) -> dict[int, np.ndarray | None]:
        return {id(label): mask_grid(label) for label in self.labels}


def mask_grid(label: Label) -> np.ndarray | None:
    """A label's mask on a square grid over its box, from 0 to 255."""
    if label.mask is None:
        return None
    box = np.array(label.box)
    (left, top), (right, bottom) = map(math.floor, box[:2]), map(math.ceil, box[2:])
    cut = Image.fromarray(label.mask()).crop((left, top, right, bottom)).convert("L")
    return np.asarray(cut.resize((_MASK_SIDE, _MASK_SIDE), Image.Resampling.BOX, tuple(box - (left, top, left, top))))


def _in_view(view: View, boxes: Sequence[Sequence[float] | np.ndarray] | np.ndarray) -> np.ndarray:
    return np.concatenate([copy.from_photo(np.array(boxes).reshape(-1, 4)) for copy in _copies(view)], dtype=np.float32)


def _copies(view: View) -> Sequence[View]:
    return view.copies if isinstance(view, Variation) else [view]
