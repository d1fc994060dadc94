"""A trained model at work: examples in, detections out."""

import dataclasses
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from vcjax.config.options import ScaleOptions
from vcjax.data import Example
from vcjax.detection import detections, explanations, paint, scale
from vcjax.detection.calibration import Calibration
from vcjax.detection.detections import Detection
from vcjax.detection.finding import Finder, Peaks
from vcjax.features import framing
from vcjax.features.views import View
from vcjax.geometry import peaks as peak_ops
from vcjax.runtime import devices
from vcjax.runtime.progress import track

_MOST_PER_PART = 100


@dataclasses.dataclass(frozen=True)
class PartDetector:
    """The `Detector` that `train` makes. With no calibration its scores are the method's raw ones."""

    finder: Finder
    parts: Mapping[str, int | str]
    resolution: int
    cropped: bool
    calibration: Calibration | None = None
    scale: ScaleOptions = dataclasses.field(default_factory=ScaleOptions)
    trained_on: frozenset[str] = frozenset()

    @property
    def threshold(self) -> float:
        return self.calibration.threshold if self.calibration else -np.inf

    def detect(self, examples: Sequence[Example], *, explain: bool = False) -> list[list[Detection]]:
        """Each example's detections, strongest first. `explain` covers those that reach the threshold."""
        views = self._views(devices.my_share(examples))
        peaks = iter(self._find([view for own in views for view in own], "Detecting"))
        photos = track(views, "Explaining") if explain else views
        found = [self._merge([(view, next(peaks)) for view in own], explain) for own in photos]
        if jax.process_count() == 1:
            return found
        plain = devices.gather([[detections.to_plain(detection) for detection in own] for own in found])
        return [[detections.from_plain(detection) for detection in own] for own in plain]

    def _views(self, examples: Sequence[Example]) -> list[list[View]]:
        if self.scale.search:
            photos = [example.photo for example in examples]
            return scale.search(self._find, photos, self.scale.sides, self.resolution, self.cropped)
        return [[view for view, _ in framing.frames(example, self.resolution)] for example in examples]

    def _find(self, views: Sequence[View], task: str = "Searching over scales") -> list[Peaks]:
        found = dict(track(self.finder.find(views), task, len(views)))
        ordered = [found[index] for index in range(len(views))]
        if self.calibration is None:
            return ordered
        return [peaks._replace(scores=self.calibration(peaks.parts, peaks.scores)) for peaks in ordered]

    def _merge(self, found: list[tuple[View, Peaks]], explain: bool) -> list[Detection]:
        """One photo's detections, from all its views."""
        every = [detection for view, peaks in found for detection in self._describe(view, peaks, explain)]
        every.sort(key=lambda detection: -detection.score)
        if len(found) < 2:
            return every
        by_part = ([detection for detection in every if detection.part == part] for part in self.parts)
        kept = [detection for own in by_part for detection in _suppress(own, self.finder.method.overlap)]
        return sorted(kept, key=lambda detection: -detection.score)

    def _describe(self, view: View, peaks: Peaks, explain: bool) -> list[Detection]:
        why = {}
        if explain:
            shown = np.flatnonzero(peaks.scores >= self.threshold)
            why = dict(zip(shown.tolist(), explanations.explain(self.finder, view, peaks.select(shown)), strict=True))
        names, boxes = list(self.parts), view.to_photo(peaks.boxes.astype(float)).round(2).tolist()
        hidden = peaks.hidden
        if not np.isnan(hidden).all():
            hidden = np.maximum(hidden, paint.painted_share(view.photo.read(), np.reshape(boxes, (-1, 4))))
        return [
            Detection(
                part=names[part],
                box=tuple(boxes[index]),
                score=float(peaks.scores[index]),
                occlusion=None if np.isnan(hidden[index]) else round(float(hidden[index]), 4),
                explanation=why.get(index),
                scale=view.scale[0],
            )
            for index, part in enumerate(peaks.parts)
        ]


def _suppress(ranked: list[Detection], overlap: float) -> list[Detection]:
    ranked = ranked[:_MOST_PER_PART]
    boxes, ranks = np.zeros((_MOST_PER_PART, 4), np.float32), np.full(_MOST_PER_PART, -np.inf, np.float32)
    boxes[: len(ranked)] = np.reshape([detection.box for detection in ranked], (-1, 4))
    ranks[: len(ranked)] = -np.arange(len(ranked))
    return [ranked[index] for index in np.flatnonzero(_jitted_suppress(boxes, ranks, overlap))]


_jitted_suppress = jax.jit(peak_ops.suppress)
