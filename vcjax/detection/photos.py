"""Photos in, detections out: cutting them into views, and batching those for the detector's forward pass."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.data import Example, Photo
from vcjax.detection import describing, detections, scale
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.detection.scale import Look
from vcjax.errors import InputError
from vcjax.features import batching
from vcjax.features.views import View
from vcjax.runtime import devices
from vcjax.runtime.progress import track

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
    for group in _groups(batching.prefetch(_decoded, examples)):
        readable = [example for example, pixels in group if not isinstance(pixels, InputError)]
        pixels = {example.photo: own for example, own in group if not isinstance(own, InputError)}
        found = iter(_Group(detector, pixels, {} if seen is None else seen).detect(readable, explain))
        yield from ((example, own if isinstance(own, InputError) else next(found)) for example, own in group)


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
        by_expert = [self._look(index, examples) for index in range(len(self.detector.experts))]
        looks = ([look for own in of_photo for look in own] for of_photo in zip(*by_expert, strict=True))
        return [describing.describe(self.detector, own, explain) for own in looks]

    def _look(self, index: int, examples: Sequence[Example]) -> list[list[Look]]:
        """Runs each photo's `scale.looks`, with the views that they want next in shared batches."""
        plans = [scale.looks(self.detector, index, example) for example in examples]
        wanted, done = dict(enumerate(map(next, plans))), {}
        while wanted:
            found = iter(self._find(index, [view for views in wanted.values() for view in views]))
            for at, views in [*wanted.items()]:
                try:
                    wanted[at] = plans[at].send([next(found) for _ in views])
                except StopIteration as end:
                    done[at] = end.value
                    del wanted[at]
        return [done[at] for at in range(len(examples))]

    def _find(self, index: int, views: Sequence[View]) -> list[Look]:
        expert = self.detector.experts[index]
        places = self._observe(expert, views)
        batches = jax.device_get(
            {key: expert.find(features) for key, features in {id(f): f for f, _ in places}.items()}
        )
        looks = []
        for view, (features, place) in zip(views, places, strict=True):
            found, glance = jax.tree.map(lambda field, place=place: field[place], batches[id(features)])
            found = expert.in_photo(found[found.valid], view, self.pixels[view.photo])
            looks.append(Look(index, view, self.detector.numbered(index, found), glance, features, place))
        return looks

    def _observe(self, expert: Expert, views: Sequence[View]) -> list[tuple[FeatureMap, int]]:
        method = expert.method
        way = expert.backbone.fingerprint, expert.layer, type(method).observe, getattr(method, "octaves", 1)
        new = [view for view in dict.fromkeys(views) if (*way, view) not in self.seen]
        in_memory = [dataclasses.replace(view, photo=self._in_memory(view.photo)) for view in new]
        for bucket in batching.buckets(new, expert.backbone):
            images, sizes = devices.shard(bucket.render(in_memory, expert.backbone.zoom), local=True)
            features = expert.observe(images, sizes, bucket.cells)  # type: ignore[arg-type]
            self.seen.update({(*way, new[index]): (features, place) for place, index in enumerate(bucket.indices)})
        return [self.seen[(*way, view)] for view in views]

    def _in_memory(self, photo: Photo) -> Photo:
        return Photo(photo.name, photo.width, photo.height, self.pixels[photo])
