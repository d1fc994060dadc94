"""What `train` will learn from: the photos that it keeps aside, and the labelled views of the others."""

import collections
import dataclasses
import functools
import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vcjax.config.options import TrainOptions
from vcjax.data import Dataset, Example, Label
from vcjax.detection import paint
from vcjax.errors import InputError
from vcjax.features import framing
from vcjax.features.extractor import Extractor
from vcjax.features.sight import Sight
from vcjax.features.views import CELL, OBJECT_SIDE, View
from vcjax.methods import Method, Sample
from vcjax.store import files
from vcjax.training import crops, duplicates, turning
from vcjax.training.layout import Layout, labels
from vcjax.training.samples import Frame, mask_grid
from vcjax.training.sides import mirrored_names

_FEWEST_HELD_OUT = 10
_MOST_PHOTOS_FOR_COLOURS = 30
_CELLS_TRIED, _MOST_CELLS_TO_TRY_ALL = 15_000, 2500  # In the squares on the views' short sides.
_OFTEN = 0.2
_FEWEST_TO_PROVE_SINGLE = 8


@dataclasses.dataclass(frozen=True)
class Plan:
    """Photos are ordered by their content, so their names and order in DATA change nothing.

    Attributes:
        parts: The id of each part, by name.
        training: The photos to learn from.
        held_out: The photos to measure and calibrate on.
        resolution: The short side of a view.
        cropped: Whether a view is an object, rather than a scene.
        options: The config's section.
        levels: As in `Layout`.
        mirror_parts: The part that each becomes in a mirror, where the data says so.
    """

    parts: Mapping[str, int | str]
    training: Sequence[Example]
    held_out: Sequence[Example]
    resolution: int
    cropped: bool
    options: TrainOptions
    levels: int = 0
    mirror_parts: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def make(cls, dataset: Dataset, options: TrainOptions, method: Method | None = None) -> "Plan":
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
        if method and method.looks_finely:
            layout = Layout.fine(examples, options.resolution)
        else:
            layout, options = Layout.coarse(examples, options.resolution), dataclasses.replace(options, paste=False)
        aside = {example.photo.digest for example in held_out}
        training = [example for example in examples if example.photo.digest not in aside]
        return cls(
            dataset.parts,
            training,
            held_out,
            layout.resolution,
            layout.cropped,
            options,
            layout.levels,
            dataset.mirror_parts,
        )

    @property
    def twins(self) -> dict[str, str]:
        """The part that each becomes in a mirror, if that is known."""
        return {name: [*self.parts][index] for name, index in self._indices[True].items()}

    @property
    def cross_validates(self) -> bool:
        return bool(self.options.folds and self.options.holdout and not self.held_out)

    @property
    def most_tried(self) -> int | None:
        """How many photos of a fold there is time to detect in, if they are so large that it is not all."""
        cells = (self.resolution / CELL) ** 2
        return max(int(_CELLS_TRIED / cells), 1) if cells > _MOST_CELLS_TO_TRY_ALL else None

    @property
    def layout(self) -> Layout:
        return Layout(self.resolution, self.cropped, self.levels)

    @property
    def points(self) -> tuple[str, ...]:
        """The parts that are mostly labelled as points."""
        return tuple(name for name, own in self._labels.items() if 2 * sum(label.point for label in own) > len(own))

    @property
    def masked(self) -> tuple[str, ...]:
        """The parts whose masks are learned."""
        return tuple(name for name, own in self._labels.items() if self.levels and any(label.mask for label in own))

    @property
    def kinds(self) -> dict[str, list[str]]:
        """The kinds of object that each part belongs to, the commonest first; or "" where the labels do not say."""
        owners = collections.defaultdict(list)
        for example in self.training:
            for part in labels(example):
                if part.instance is not None:
                    owners[part.name].append(example.objects[part.instance].name)
        return {
            name: [kind for kind, _ in collections.Counter(owners[name] or [""]).most_common()] for name in self.parts
        }

    @property
    def single_parts(self) -> set[str]:
        """The parts of which no object has two. A few objects are no proof of that, unless the part is a keypoint."""
        counts = collections.defaultdict(list)
        for example in self.training:
            for (name, _), count in collections.Counter((p.name, p.instance) for p in labels(example)).items():
                counts[name].append(count)
        proven = {*self.points, *(name for name, own in counts.items() if len(own) >= _FEWEST_TO_PROVE_SINGLE)}
        return {name for name in proven if max(counts[name]) == 1}

    @functools.cached_property
    def plain_parts(self) -> set[str]:
        """The parts that are often one flat colour."""
        flat = collections.defaultdict(list)
        for example in self.training[:_MOST_PHOTOS_FOR_COLOURS]:
            if own := labels(example):
                shares = paint.painted_share(example.photo.read(), np.array([label.box for label in own], float))
                for label, share in zip(own, shares, strict=True):
                    flat[label.name].append(share > 0)
        return {name for name, own in flat.items() if np.mean(own) > _OFTEN}

    @functools.cached_property
    def photographs(self) -> bool:
        """Whether next to none of the pictures are drawn."""
        drawn = [paint.is_drawing(example.photo.read()) for example in self.training[:_MOST_PHOTOS_FOR_COLOURS]]
        return bool(np.mean(drawn) < _OFTEN)

    @functools.cached_property
    def fingerprint(self) -> str:
        def described(label: Label) -> list[object]:
            mask = mask_grid(label) if self.levels else None
            digest = None if mask is None else zlib.crc32(mask.tobytes())
            return [label.name, [*map(float, label.box)], label.ignore, label.point, label.instance, digest]

        def photos(examples: Sequence[Example]) -> list[object]:
            return [
                [e.photo.digest, [*map(described, e.parts)], [*map(described, e.objects)], sorted(e.labelled)]
                for e in examples
            ]

        inputs = {
            "parts": [[name, id] for name, id in self.parts.items()],
            "training": photos(self.training),
            "held_out": photos(self.held_out),
            "layout": [self.resolution, self.cropped, self.levels],
            "folds": self.options.folds * self.cross_validates,
            "paste": self.options.paste,
            "views": self.options.views,
            "mirror": self._indices[True] if self.options.mirror else None,
        }
        return files.fingerprint(inputs)

    def sight(self, extractor: Extractor) -> Sight:
        if not self.levels:
            return Sight(extractor.layer)
        return Sight.in_detail(extractor.backbone, extractor.layer, self.levels)

    def extractor(self, extractor: Extractor) -> Extractor:
        """`extractor`, with all the layers that the samples read in its one pass."""
        return Extractor(extractor.backbone, self.sight(extractor).layers) if self.levels else extractor

    def plain_views(self) -> list[View]:
        if not self.levels:
            return [frame.view for frame in self._frames]
        return [crops.plain(frame.view, frame.labels, self.layout) for frame in self._frames]

    def samples(self, extractor: Extractor, *, augment: bool) -> tuple[list[View], list[Sample]]:
        """Every frame's views. `extractor` has been through `Plan.extractor`."""
        views, samples = [], []
        groups = self._variations(extractor) if augment else [[view] for view in self.plain_views()]
        for frame, own in zip(self._frames, groups, strict=True):
            views += own
            samples += [frame.sample(extractor, v, self.layout, self._indices[v.mirror], len(self.parts)) for v in own]
        return views, samples

    def _variations(self, extractor: Extractor) -> list[list[View]]:
        plain, mirror = self.plain_views(), self.options.mirror
        count = (self.options.views or crops.count(plain)) - 1
        if self.cropped and not self.levels:
            groups = [[view, *crops.jittered(view, count, mirror=mirror)] for view in plain]
            return [own + crops.occluded(own[1:]) * self.options.paste for own in groups]
        rarity = {name: 1 / len(own) for name, own in self._labels.items() if own}
        turn = mirror and count > 0 and turning.may_turn(extractor, self._frames, self.resolution)
        return [
            [view, *crops.varied(frame.view, frame.labels, self.layout, count, rarity, mirror=mirror, turn=turn)]
            for view, frame in zip(plain, self._frames, strict=True)
        ]

    @functools.cached_property
    def _frames(self) -> list[Frame]:
        return [
            Frame(number, example, view, parts)
            for number, example in enumerate(self.training)
            for view, parts in framing.frames(example, self.resolution, cropped=self.cropped or not self.levels)
        ]

    @functools.cached_property
    def _labels(self) -> dict[str, list[Label]]:
        every = [label for frame in self._frames for label in frame.labels]
        return {name: [label for label in every if label.name == name] for name in self.parts}

    @functools.cached_property
    def _indices(self) -> dict[bool, dict[str, int]]:
        """Each part's index in a plain view, and in a mirrored one."""
        plain = {name: index for index, name in enumerate(self.parts)}
        twins = mirrored_names([*plain]) | dict(self.mirror_parts)
        return {False: plain, True: {name: plain[twin] for name in plain if (twin := twins[name]) in plain}}


def labelled_views(
    examples: Iterable[Example], parts: Mapping[str, int | str], extractor: Extractor, side: int = OBJECT_SIDE
) -> list[tuple[View, Sample]]:
    """The views of those examples that are labelled, as `train` would frame them."""
    plan = Plan(parts, [example for example in examples if example.labelled], (), side, True, TrainOptions())
    return list(zip(*plan.samples(extractor, augment=False), strict=True)) if plan.training else []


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
