"""Photos in, detections out: framing, batching and describing, around the functions that `Detector` calls."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.data import Example, Label, Photo
from vcjax.detection import detections, explanations, instances, objects, scale
from vcjax.detection.calibration import probabilities
from vcjax.detection.decoding import MOST_PEAKS
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.detection.instances import Instances
from vcjax.detection.masks import Mask
from vcjax.errors import InputError
from vcjax.features import batching
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops
from vcjax.runtime import devices
from vcjax.runtime.progress import log, track

# The features of views that have been seen: their batch, and their place in it.
Seen = dict[tuple[object, ...], tuple[FeatureMap, int]]
Outcome = list[Detection] | InputError

_PHOTOS_AT_ONCE = {"cpu": 4}  # For each device. An accelerator takes more, to fill its batches.
_PIXELS_AT_ONCE = 10**7
_PHOTOS_BETWEEN_GATHERINGS = 256


def detect(
    detector: Detector, examples: Sequence[Example], *, explain: bool = False, seen: Seen | None = None
) -> list[list[Detection]]:
    """`outcomes` as a list, with progress. A photo that cannot be read stops it."""
    every = outcomes(detector, examples, explain=explain, seen=seen)
    return [checked(outcome) for _, outcome in track(every, "Detecting", len(examples))]


def checked(outcome: Outcome) -> list[Detection]:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def outcomes(
    detector: Detector, examples: Iterable[Example], *, explain: bool = False, seen: Seen | None = None
) -> Iterator[tuple[Example, Outcome]]:
    """Each example with its detections, strongest first and weak ones included, or with why it cannot be read.

    It is lazy, keeps the order, and never looks at the labelled parts. Processes share the work, so all must call it.

    Args:
        detector: The model.
        examples: The photos, and any boxes of their objects.
        explain: Whether to explain the detections that reach the threshold.
        seen: Keeps features in memory, for a caller that tries several models on the same photos.
    """
    if jax.process_count() == 1:
        yield from _outcomes_here(detector, examples, explain, seen)
        return
    pending = iter(examples)
    while group := list(itertools.islice(pending, _PHOTOS_BETWEEN_GATHERINGS)):
        mine = (own for _, own in _outcomes_here(detector, devices.my_share(group), explain, seen))
        plain = [str(own) if isinstance(own, InputError) else [*map(detections.to_plain, own)] for own in mine]
        for example, own in zip(group, devices.gather(plain), strict=True):
            yield example, InputError(own) if isinstance(own, str) else [*map(detections.from_plain, own)]


def _outcomes_here(
    detector: Detector, examples: Iterable[Example], explain: bool, seen: Seen | None
) -> Iterator[tuple[Example, Outcome]]:
    def detected(group: list[tuple[Example, Any]]) -> list[tuple[Example, Outcome]]:
        readable = [example for example, pixels in group if not isinstance(pixels, InputError)]
        pixels = {example.photo: own for example, own in group if not isinstance(own, InputError)}
        found = iter(_Group(detector, pixels, {} if seen is None else seen).detect(readable, explain))
        return [(example, own if isinstance(own, InputError) else next(found)) for example, own in group]

    # One group keeps the device busy while Python frames or describes another. Several devices need one order of work.
    groups = _groups(batching.prefetch(_decoded, examples))
    for done in batching.prefetch(detected, groups, threads=2) if jax.device_count() == 1 else map(detected, groups):
        yield from done


def _decoded(example: Example) -> tuple[Example, np.ndarray | InputError]:
    try:
        return example, example.photo.read()
    except InputError as error:
        return example, error


def _groups(decoded: Iterable[tuple[Example, Any]]) -> Iterator[list[tuple[Example, Any]]]:
    group, count = [], jax.local_device_count()
    for item in decoded:
        group.append(item)
        pixels = sum(example.photo.width * example.photo.height for example, _ in group)
        if len(group) >= count * _PHOTOS_AT_ONCE.get(jax.default_backend(), 256) or pixels >= count * _PIXELS_AT_ONCE:
            yield group
            group = []
    if group:
        yield group


@dataclasses.dataclass(frozen=True)
class _Group:
    """A few photos, decoded. Experts that look at them alike share one pass of their backbone."""

    detector: Detector
    pixels: dict[Photo, np.ndarray]
    seen: Seen

    def detect(self, examples: Sequence[Example], explain: bool) -> list[list[Detection]]:
        found: list[list[Detection]] = [[] for _ in examples]
        for index, expert in enumerate(self.detector.experts):
            views = self._views(expert, examples)
            own = iter(self._find(expert, [view for views_of_one in views for view in views_of_one]))
            for example, detected, views_of_one in zip(examples, found, views, strict=True):
                looks = [(view, next(own)) for view in views_of_one]
                detected += self._describe(index, looks, expert.gaze.framed(example), explain)
        return [
            objects.gathered(sorted(own, key=lambda detection: -detection.score), self.detector.parts, example.photo)
            for example, own in zip(examples, found, strict=True)
        ]

    def _views(self, expert: Expert, examples: Sequence[Example]) -> list[list[View]]:
        if not expert.gaze.search or expert.gaze.shape == "cells":
            return [expert.gaze.views(example) for example in examples]
        photos = [example.photo for example in examples]
        return scale.search(lambda views: self._find(expert, views), photos, expert.gaze)

    def _find(self, expert: Expert, views: Sequence[View]) -> list[Instances]:
        """Each view's instances, in its photo's pixels and with probabilities for scores."""
        places = self._see(expert, views)
        batches = {id(features): features for features, _ in places}
        decoded = jax.device_get({key: expert.decode(features) for key, features in batches.items()})
        found = []
        for view, (features, place) in zip(views, places, strict=True):
            own = decoded[id(features)][place]
            own = expert.in_photo(own[own.valid], view, self.pixels[view.photo])
            found.append(dataclasses.replace(own, scores=probabilities(own.scores)))
        return found

    def _see(self, expert: Expert, views: Sequence[View]) -> list[tuple[FeatureMap, int]]:
        backbone, gaze = expert.backbone, expert.gaze
        way = backbone.fingerprint, gaze.sight, gaze.shape
        new = [view for view in dict.fromkeys(views) if (*way, view) not in self.seen]
        for bucket in batching.buckets(new):
            shape = round(bucket.size[0] * backbone.zoom), round(bucket.size[1] * backbone.zoom)
            rendered = [self._in_memory(new[index]).render(backbone.zoom) for index in bucket.indices]
            features = gaze.see(backbone, *devices.shard(batching.stack(rendered, bucket.length, shape), local=True))  # type: ignore[arg-type]
            self.seen.update({(*way, new[index]): (features, place) for place, index in enumerate(bucket.indices)})
        return [self.seen[(*way, view)] for view in views]

    def _in_memory(self, view: View) -> View:
        photo = view.photo
        return dataclasses.replace(view, photo=Photo(photo.name, photo.width, photo.height, self.pixels[photo]))

    def _describe(
        self, index: int, views: list[tuple[View, Instances]], framed: list[Label], explain: bool
    ) -> list[Detection]:
        """One expert's detections in one photo. `framed` is the object of each view, if those were given."""
        if not views:
            return []
        expert, threshold, photo = self.detector.experts[index], self.detector.threshold, views[0][0].photo
        found = instances.join([own for _, own in views])
        sources = np.repeat(np.arange(len(views)), [len(own.valid) for _, own in views])
        kept = _not_repeated(found, sources, np.array([view.crop for view, _ in views]), expert.method.overlap)
        kept &= self.detector.numbers(index)[found.parts] >= 0
        found, sources = found[kept], sources[kept]
        if expert.gaze.search and expert.gaze.cropped:
            found = scale.snapped(found, [view for view, _ in views])
        if np.bincount(found.parts[found.scores >= threshold], minlength=1).max() > 0.9 * MOST_PEAKS:
            log.warning("%s may hold more than the %d of one part that can be found.", photo.name, MOST_PEAKS)

        why: dict[int, detections.Explanation | None] = {}
        for source, (view, _) in enumerate(views if explain else []):
            shown = np.flatnonzero((sources == source) & (found.scores >= threshold))
            ((features, place),) = self._see(expert, [view])
            why.update(zip(shown, explanations.explain(expert, view, features, place, found[shown]), strict=True))
        described = [_detection(expert, found, slot, views[at][0], why.get(slot)) for slot, at in enumerate(sources)]
        if not framed:
            return described
        return [
            dataclasses.replace(own, object_id=at + 1, object=framed[at].name, object_box=framed[at].box)
            for own, at in zip(described, sources.tolist(), strict=True)
        ]


def _not_repeated(found: Instances, sources: np.ndarray, crops: np.ndarray, overlap: float) -> np.ndarray:
    """Which instances no stronger one from another view repeats. Within a view, the decoder has seen to that.

    Two that each lie outside the other's view are like parts of two neighbours, however close they are.
    """
    kept, centers = np.ones(len(sources), bool), box_ops.centers(found.boxes)[:, None]
    in_view = np.all((centers >= crops[:, :2]) & (centers <= crops[:, 2:]), axis=-1)
    for slot in np.argsort(-found.scores, kind="stable") if sources.any() else []:
        if kept[slot]:
            others = (found.parts == found.parts[slot]) & (sources != sources[slot])
            others &= in_view[slot, sources] | in_view[:, sources[slot]]
            kept[others] &= box_ops.iou(found.boxes[slot, None], found.boxes[others])[0] <= overlap
    return kept


def _detection(
    expert: Expert, found: Instances, slot: int, view: View, why: detections.Explanation | None
) -> Detection:
    part, box, mask = expert.parts[found.parts[slot]], found.boxes[slot], None
    vote = None if found.objects is None else found.objects[slot]
    if part.form == "mask" and found.masks is not None and found.mask_boxes is not None:
        size = view.photo.width, view.photo.height
        mask = Mask(found.masks[slot].astype(np.float16), tuple(found.mask_boxes[slot].tolist()), size)
    return Detection(
        part=part.name,
        box=tuple(box.round(2).tolist()),
        score=float(found.scores[slot]),
        occlusion=None if found.occlusion is None else round(float(found.occlusion[slot]), 4),
        explanation=why,
        scale=view.scale[0],
        point=tuple(box_ops.centers(box).round(2).tolist()) if part.form == "point" else None,
        unexplained=None if found.unexplained is None else round(float(found.unexplained[slot]), 4),
        unfamiliar=found.unfamiliar is not None and bool(found.unfamiliar[slot]),
        object_box=tuple(vote.tolist()) if vote is not None and box_ops.area(vote) > 0 else None,
        _mask=mask,
    )
