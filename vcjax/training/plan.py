"""What `train` will learn from: the photos that it keeps aside, how it frames the others, and what their labels say."""

import collections
import dataclasses
import functools
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from vcjax.config.options import TrainOptions
from vcjax.data import Dataset, Example, Label
from vcjax.detection.framing import Framing
from vcjax.detection.parts import Form, Part
from vcjax.errors import InputError
from vcjax.features import framing
from vcjax.features.extractor import Extractor
from vcjax.features.views import CELL, OBJECT_SIDE, View
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes import safeguards
from vcjax.methods import Method, Sample
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.store import files
from vcjax.training import folds, layout
from vcjax.training.layout import labels
from vcjax.training.samples import Frame, mask_grid

_FEWEST_HELD_OUT = 10
_MOST_PHOTOS_FOR_COLOURS = 30
_CELLS_TRIED, _MOST_CELLS_TO_TRY_ALL = 15_000, 2500
_OFTEN = 0.2


@dataclasses.dataclass(frozen=True)
class Plan:
    """Photos are ordered by their content, so their names and order in DATA change nothing.

    Attributes:
        parts: The id of each part, by name.
        training: The photos to learn from.
        held_out: The photos to measure and calibrate on.
        framing: How they are seen.
        options: The config's section.
        octaves: At how many sizes `learned_votes` sees them.
        mirror_parts: The part that each becomes in a mirror, where the data says so.
    """

    parts: Mapping[str, int | str]
    training: Sequence[Example]
    held_out: Sequence[Example]
    framing: Framing
    options: TrainOptions
    octaves: int = 1
    mirror_parts: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def make(
        cls, dataset: Dataset, options: TrainOptions, method: Method | None = None, validation: Sequence[Example] = ()
    ) -> "Plan":
        """Any `validation` photos are the held-out ones."""
        aside = {example.photo.digest for example in validation}
        examples = [example for example in dataset.examples if example.labelled and example.photo.digest not in aside]
        examples = sorted(examples, key=lambda example: example.photo.digest)[: options.photos or None]
        counts = _count_parts(examples)
        if not counts:
            besides = ", besides those of data.validation" if aside else ""
            raise InputError(f"{dataset.source} has no labelled parts to learn from{besides}.")
        if missing := [name for name in dataset.parts if name not in counts]:
            raise InputError(
                f"{dataset.source} has no example of {', '.join(map(repr, missing))} in the photos to train on. "
                f"Label some, or name the other parts with --config.data.parts={','.join(counts)}"
            )
        few = options.folds and options.holdout * len(examples) < _FEWEST_HELD_OUT
        held_out = validation or (_hold_out(examples, options.holdout) if options.holdout and not few else [])
        if isinstance(method, LearnedVotes):
            seen, octaves = layout.of_scenes(examples, options.resolution)
        else:
            seen, octaves = layout.of_paper(examples, options.resolution), 1
        aside = {example.photo.digest for example in held_out}
        training = [example for example in examples if example.photo.digest not in aside]
        return cls(dataset.parts, training, held_out, seen, options, octaves, dataset.mirror_parts)

    @property
    def cross_validates(self) -> bool:
        return bool(self.options.folds and self.options.holdout and not self.held_out)

    @functools.cached_property
    def folds(self) -> "folds.Folds":
        return folds.deal(self.training, self.options.folds if self.cross_validates else 0)

    @property
    def most_tried(self) -> int | None:
        """How many photos of a fold there is time to detect in, if they are so large that it is not all."""
        cells = (self.framing.size / CELL) ** 2
        return math.ceil(_CELLS_TRIED / cells) if cells > _MOST_CELLS_TO_TRY_ALL else None

    @functools.cached_property
    def inside(self) -> bool:
        return layout.stay_inside(self.training)

    @property
    def has_large_boxes(self) -> bool:
        """Whether most span a third of their photo, and follow their parts' outlines: they vary, and stay inside."""
        sides = [box_ops.sizes(layout.tight(labels(e))) / min(e.photo.width, e.photo.height) for e in self.training]
        low, usual, high = np.quantile(np.concatenate(sides).max(-1), [0.1, 0.5, 0.9])
        return bool(self.inside and usual > 1 / 3 and high > 1.2 * low)

    def describe_parts(self, *, masks: bool) -> tuple[Part, ...]:
        """What the labels say of each part. Only a method that can learn `masks` gives them back."""
        every = [(example, label) for example in self.training for label in labels(example)]
        flat = collections.defaultdict(list)
        for example in (example for example in self.training[:_MOST_PHOTOS_FOR_COLOURS] if labels(example)):
            shares = safeguards.painted_share(example.photo.read(), np.array([a.box for a in labels(example)], float))
            for label, share in zip(labels(example), shares, strict=True):
                flat[label.name].append(share > 0)

        def described(name: str, id: int | str) -> Part:
            own = [(example, label) for example, label in every if label.name == name]
            is_point, has_mask = 2 * sum(a.point for _, a in own) > len(own), masks and any(a.mask for _, a in own)
            owners = collections.Counter(e.objects[a.instance].name for e, a in own if a.instance is not None)
            kinds = [kind for kind, _ in owners.most_common()] or [""]
            counts = collections.Counter((e.photo.digest, a.instance) for e, a in own).values()
            single = is_point and max(counts, default=0) == 1
            plain = bool(np.mean(flat[name] or [0]) > _OFTEN)
            form: Form = "point" if is_point else "mask" if has_mask else "box"
            return Part(name, id, form, kinds[0], plain, (*kinds[1:],), single, bool(self.inside and not is_point))

        return tuple(described(name, id) for name, id in self.parts.items())

    @functools.cached_property
    def photographs(self) -> bool:
        """Whether next to none of the pictures are drawn."""
        drawn = [safeguards.is_drawing(example.photo.read()) for example in self.training[:_MOST_PHOTOS_FOR_COLOURS]]
        return bool(np.mean(drawn) < _OFTEN)

    @functools.cached_property
    def fingerprint(self) -> str:
        def described(label: Label) -> list[object]:
            digest = None if (mask := mask_grid(label)) is None else zlib.crc32(mask.tobytes())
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
            "framing": vars(self.framing) | {"octaves": self.octaves},
            "folds": self.options.folds * self.cross_validates,
            "paste": self.options.paste,
            "views": self.options.views,
            "mirror": dict(self.mirror_parts) if self.options.mirror else None,
        }
        return files.fingerprint(inputs)

    def frames(self, *, cropped: bool) -> list[Frame]:
        """Each training photo or, if `cropped`, each of its objects."""
        is_lone, frames = layout.have_one_object(self.training), []
        for number, example in enumerate(self.training):
            hull = layout.hull(example) if is_lone and labels(example) and not example.objects else None
            for whole, parts in framing.frames(example, cropped=cropped):
                lone = whole.crop if self.framing.crops else hull
                view = self.framing.view(example.photo, whole.crop)
                frames.append(Frame(number, example, view, parts, lone, self.folds.of.get(number, -1)))
        return frames


def labelled_views(
    examples: Iterable[Example], parts: Mapping[str, int | str], extractor: Extractor, side: int = OBJECT_SIDE
) -> list[tuple[View, Sample]]:
    """The views of those examples that are labelled, as the paper frames them."""
    plan = Plan(parts, [example for example in examples if example.labelled], (), Framing(side), TrainOptions(folds=0))
    indices = {name: index for index, name in enumerate(parts)}
    return [
        (frame.view, frame.sample(extractor, frame.view, indices, len(parts))) for frame in plan.frames(cropped=True)
    ]


def _count_parts(examples: Sequence[Example]) -> collections.Counter[str]:
    owned = (part for example in examples for _, parts in framing.frames(example) for part in parts)
    return collections.Counter(part.name for part in owned if not part.ignore)


def _hold_out(examples: Sequence[Example], share: float) -> list[Example]:
    """The last photos that can be spared. Near-duplicates go together, and each part keeps most of its labels."""
    groups, _ = folds.groups([example.photo for example in examples], round(share * len(examples)))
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
