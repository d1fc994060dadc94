"""What `train` will learn from: the photos that it keeps aside, and the labelled views of the others."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vcjax.config.options import TrainOptions
from vcjax.data import Dataset, Example, Label
from vcjax.errors import InputError
from vcjax.features import framing
from vcjax.features.extractor import Extractor
from vcjax.features.views import OBJECT_SIDE, View
from vcjax.methods import Sample
from vcjax.store import files
from vcjax.training import duplicates
from vcjax.training.sides import mirrored_names

_VIEWS_WANTED = 400
_MOST_VIEWS_EACH = 6
_FEWEST_HELD_OUT = 10


@dataclasses.dataclass(frozen=True)
class Plan:
    """Photos are ordered by their content, so their names and order in DATA change nothing.

    Attributes:
        parts: The id of each part, by name.
        training: The photos to learn from.
        held_out: The photos to measure and calibrate on.
        resolution: The short side of a view.
        cropped: Whether a view is an object, rather than a scene.
    """

    parts: Mapping[str, int | str]
    training: Sequence[Example]
    held_out: Sequence[Example]
    resolution: int
    cropped: bool
    options: TrainOptions

    @classmethod
    def make(cls, dataset: Dataset, options: TrainOptions) -> "Plan":
        examples = sorted((example for example in dataset.examples if example.labelled), key=lambda e: e.photo.digest)
        examples = examples[: options.photos or None]
        counts = _count_parts(examples)
        if not counts:
            raise InputError(f"{dataset.source} has no labelled parts to learn from.")
        if missing := [name for name in dataset.parts if name not in counts]:
            raise InputError(
                f"{dataset.source} has no example of {', '.join(map(repr, missing))} in the photos to train on. "
                f"Label some, or name the other parts with --config.data.parts={','.join(counts)}"
            )
        few = options.folds and options.holdout * len(examples) < _FEWEST_HELD_OUT
        held_out = _hold_out(examples, options.holdout) if options.holdout and not few else []
        resolution = options.resolution or framing.choose_resolution(examples)
        cropped = resolution <= OBJECT_SIDE or all(example.objects for example in examples)
        aside = {example.photo.digest for example in held_out}
        training = [example for example in examples if example.photo.digest not in aside]
        return cls(dataset.parts, training, held_out, resolution, cropped, options)

    @property
    def twins(self) -> dict[str, str]:
        """The part that each becomes in a mirror, if that is known."""
        return {name: [*self.parts][index] for name, index in self._indices[True].items()}

    @property
    def cross_validates(self) -> bool:
        return bool(self.options.folds and self.options.holdout and not self.held_out)

    @property
    def fingerprint(self) -> str:
        labels = [
            (e.photo.digest, [(a.name, a.box, a.ignore, a.instance) for a in e.parts + e.objects], sorted(e.labelled))
            for e in (*self.training, *self.held_out)
        ]
        return files.fingerprint(list(self.parts.items()), labels, self.resolution, vars(self.options))

    def plain_views(self) -> list[View]:
        return [view for example in self.training for view, _ in framing.frames(example, self.resolution)]

    def samples(self, extractor: Extractor, *, augment: bool) -> tuple[list[View], list[Sample]]:
        frames = [
            (number, view, parts)
            for number, example in enumerate(self.training)
            for view, parts in framing.frames(example, self.resolution)
        ]
        count = self.options.views or int(np.clip(_VIEWS_WANTED // len(frames), 2, _MOST_VIEWS_EACH))
        views, samples = [], []
        for number, plain, parts in frames:
            for view in framing.variations(
                plain, count if augment else 1, mirror=self.options.mirror, cropped=self.cropped
            ):
                views.append(view)
                samples.append(self._sample(extractor, number, view, parts))
        return views, samples

    @functools.cached_property
    def _indices(self) -> dict[bool, dict[str, int]]:
        """Each part's index in a plain view, and in a mirrored one."""
        plain = {name: index for index, name in enumerate(self.parts)}
        return {False: plain, True: {name: plain[twin] for name, twin in mirrored_names([*plain]).items() if twin}}

    def _sample(self, extractor: Extractor, number: int, view: View, parts: list[Label]) -> Sample:
        example, indices = self.training[number], self._indices[view.mirror]
        own = [part for part in parts if not part.ignore and part.name in indices]
        # A neighbour's parts may show in this object's crop, and are no negatives.
        ignored = [part for part in example.parts if part.ignore or part not in parts]
        looked_for = [indices[name] for name in example.labelled if name in indices]
        return Sample(
            shape=extractor.shape(view),
            read=functools.partial(extractor.read, view),
            boxes=_boxes(view, own),
            parts=np.array([indices[part.name] for part in own], np.int32),
            labelled=np.isin(np.arange(len(self.parts)), looked_for),
            ignored=_boxes(view, ignored),
            object_box=np.array([0, 0, *view.size[::-1]], np.float32) if self.cropped else None,
            photo=number,
        )


def labelled_views(
    examples: Iterable[Example], parts: Mapping[str, int | str], extractor: Extractor, side: int = OBJECT_SIDE
) -> list[tuple[View, Sample]]:
    """The views of those examples that are labelled, as `train` would frame them."""
    plan = Plan(parts, [example for example in examples if example.labelled], (), side, True, TrainOptions())
    return list(zip(*plan.samples(extractor, augment=False), strict=True)) if plan.training else []


def _boxes(view: View, labels: list[Label]) -> np.ndarray:
    return view.from_photo(np.array([label.box for label in labels]).reshape(-1, 4)).astype(np.float32)


def _count_parts(examples: Sequence[Example]) -> collections.Counter[str]:
    owned = (part for example in examples for _, parts in framing.frames(example) for part in parts)
    return collections.Counter(part.name for part in owned if not part.ignore)


def _hold_out(examples: Sequence[Example], share: float) -> list[Example]:
    """The last photos that can be spared. Near-duplicates go together, and each part keeps most of its labels."""
    groups, _ = duplicates.groups([example.photo for example in examples], round(share * len(examples)))
    spare = {name: int(count * max(share, 0.4)) for name, count in _count_parts(examples).items()}
    held_out: list[Example] = []
    for group in ([examples[index] for index in indices] for indices in reversed(groups)):
        if len(held_out) >= round(share * len(examples)):
            break
        counts = _count_parts(group)
        if all(count <= spare[name] for name, count in counts.items()):
            held_out += group
            spare = {name: left - counts[name] for name, left in spare.items()}
    return held_out
