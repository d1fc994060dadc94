"""The labelled views that a method learns from."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from vcjax.backbones import layers
from vcjax.features.extractor import Extractor
from vcjax.features.views import CELL, View
from vcjax.methods import Method, Sample, scenes
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.methods.scenes import Scene
from vcjax.runtime.progress import log
from vcjax.training import augmentation, folds, layout, symmetry
from vcjax.training.augmentation import Variation
from vcjax.training.plan import Plan
from vcjax.training.samples import Frame
from vcjax.training.symmetry import Symmetry

_VIEWS = 3, 24
_LIKE_THE_PARTS = 0.7  # An unfinished photo's `resemblance`, over that of labelled ones.


@dataclasses.dataclass(frozen=True)
class Views:
    """The paper's: each object, or photo, once and as it is. `given` is the symmetry, if other photos have shown it."""

    plan: Plan
    extractor: Extractor
    method: Method
    given: Symmetry | None = None

    @staticmethod
    def of(plan: Plan, extractor: Extractor, method: Method) -> "Views":
        """Those that the method takes, with the fields that it leaves to the labels filled in."""
        if not isinstance(method, LearnedVotes):
            return Views(plan, extractor, method)
        detail = layers.detail_of(extractor.backbone, extractor.layer)
        every = [label for example in plan.training for label in example.parts]
        objects = any(label.instance is not None for label in every) or layout.have_one_object(plan.training)
        method = method.for_crops() if plan.framing.crops else method
        method = method if plan.framing.object_size else method.for_loose_parts(large=plan.has_large_boxes)
        masks = method.filled_boxes or any(label.mask for label in every)
        method = dataclasses.replace(
            method, parts=len(plan.parts), masks=masks, objects=objects, octaves=plan.octaves, detail=detail
        )
        return VariedViews(plan, Extractor(extractor.backbone, (extractor.layer, detail)), method)

    @functools.cached_property
    def frames(self) -> list[Frame]:
        return self.plan.frames(cropped=True)

    @functools.cached_property
    def plain(self) -> list[View]:
        return [frame.view for frame in self.frames]

    @functools.cached_property
    def symmetry(self) -> Symmetry:
        return Symmetry()

    def labelled(self) -> list[tuple[View, Sample]]:
        return [*zip(self.plain, self._plain_samples(), strict=True)]

    def unfinished(self) -> set[str]:
        """The digests of the photos that have no label, yet look just like those that have."""
        if all(frame.example.parts for frame in self.frames):
            return set()
        self.extractor.prepare(self.plain)
        samples = self._plain_samples()
        at, stride = np.flatnonzero([len(sample.parts) for sample in samples]), self.extractor.lattice().stride
        # Each labelled photo is measured by the half that it is not in, as the others are.
        halves = ([samples[index] for index in at[half::2]] or [samples[at[0]]] for half in (0, 1))
        peaks = np.array([scenes.resemblance(known, samples, stride, LearnedVotes.ridge) for known in halves])
        least = _LIKE_THE_PARTS * np.median(peaks[1 - np.arange(len(at)) % 2, at], axis=0)
        alike = itertools.compress(self.frames, np.all(peaks.mean(0) > least, axis=1))
        return {frame.example.photo.digest for frame in alike if not frame.example.parts}

    def _plain_samples(self) -> list[Sample]:
        pairs = zip(self.frames, self.plain, strict=True)
        return [frame.sample(self.extractor, view, self._numbers, len(self._numbers)) for frame, view in pairs]

    @property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.plan.parts)}


@dataclasses.dataclass(frozen=True)
class VariedViews(Views):
    """Those of `learned_votes`."""

    method: LearnedVotes

    @functools.cached_property
    def frames(self) -> list[Frame]:
        return self.plan.frames(cropped=self.plan.framing.crops)

    @functools.cached_property
    def plain(self) -> list[View]:
        return [self._plain(frame) for frame in self.frames]

    @property
    def count(self) -> int:
        """The views of each frame: as many as the backbone has time for."""
        cells = sum(min(math.prod(view.size) / CELL**2, self.method.view_cells) for view in self.plain)
        return self.plan.options.views or int(np.clip(round(self.method.all_cells / cells), *_VIEWS))

    @functools.cached_property
    def symmetry(self) -> Symmetry:
        if self.given or not self.plan.options.mirror or self.count < 2:
            return self.given or Symmetry()
        names, frames = [*self.plan.parts], [frame for frame in self.frames if frame.labels]
        frames = frames[:: math.ceil(len(frames) / symmetry.MOST_FRAMES)]

        def seen(frames: Sequence[Frame], **change: int) -> list[Scene]:
            views = [self._plain(frame, **change) for frame in frames]  # type: ignore[arg-type]
            self.extractor.prepare(views)
            return [self._scene(frame, view, self._numbers) for frame, view in zip(frames, views, strict=True)]

        plain, mirrored = seen(frames), seen(frames, mirror=True)
        turn = len(frames) >= symmetry.FEWEST_PHOTOS
        turn = turn and symmetry.turns_well(plain, mirrored, seen(frames[: symmetry.MOST_TURNED], turns=1))
        if self.plan.mirror_parts or len(names) == 1:
            twins = {name: twin for name in names if (twin := self.plan.mirror_parts.get(name, name)) in names}
        else:
            twins = {names[part]: names[twin] for part, twin in symmetry.twins(plain, mirrored, turn).items()}
        log.info("%s", (found := Symmetry(twins, turn)).describe(names))
        return found

    def labelled(self) -> list[tuple[View, Sample]]:
        config, numbers = self.method, self._numbers
        mirrored = {name: numbers[twin] for name, twin in self.symmetry.twins.items()}
        every: list[tuple[View, Sample]] = [
            (view, self._scene(frame, view, mirrored if view.mirror else numbers))
            for frame in self.frames
            for view in self._views_of(frame)
        ]
        frames = [frame for frame in self.frames if frame.labels]
        for index in range(0 if self.given else min(config.resized_views, len(frames) * (self.count - 1) // 3)):
            frame = frames[index % len(frames)]
            view = augmentation.resized(config, frame.view, layout.tight(frame.labels), index)
            every.append((view, dataclasses.replace(self._scene(frame, view, numbers, inside=False), resized=True)))
        return every

    def _views_of(self, frame: Frame) -> list[Variation]:
        config, count, mirror, turn = self.method, self.count, bool(self.symmetry.twins), self.symmetry.turn
        boxes, chances = layout.tight(frame.labels), np.array([1 / self._totals[a.name] for a in frame.labels])
        views = [self._plain(frame), self._plain(frame, mirror=True)][: min(count, 1 + mirror)]
        # The first views are clear. Of the rest, so many are covered that all views have their share.
        covered = self.plan.options.paste * config.covered * count / max(count - 2, 1)
        start = int(frame.view.photo.digest[-4:], 16) / 16**4
        for index in range(len(views), count):
            is_paired = frame.object_box is not None and (start + index * 0.414) % 1 < config.paired
            paired = np.array(frame.object_box) if is_paired else None
            view = augmentation.varied(config, frame.view, boxes, chances, index, mirror, turn, paired)
            views.append(augmentation.covering(config, view, boxes) if (index - 2) * 0.618 % 1 < covered else view)
        return views

    @functools.cached_property
    def _totals(self) -> collections.Counter[str]:
        return folds.count_labels(self.plan.training)[0]

    def _plain(self, frame: Frame, *, mirror: bool = False, turns: int = 0) -> Variation:
        return augmentation.plain(self.method, frame.view, layout.tight(frame.labels), mirror=mirror, turns=turns)

    def _scene(self, frame: Frame, view: Variation, numbers: Mapping[str, int], *, inside: bool = True) -> Scene:
        return frame.scene(self.extractor, view, numbers, self._points, inside and self.plan.inside)

    @functools.cached_property
    def _points(self) -> np.ndarray:
        every = [label for frame in self.frames for label in frame.labels]
        return np.array([sum(2 * a.point - 1 for a in every if a.name == name) > 0 for name in self.plan.parts])
