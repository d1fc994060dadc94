"""Labelling unlabelled photos with a first model, keeping only what it is sure of, for a second model to learn from."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vcjax.data import Example, Label, Photo
from vcjax.data.example import Box
from vcjax.detection import detections, photos
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.errors import InputError
from vcjax.features.views import CELL
from vcjax.geometry import boxes as box_ops
from vcjax.runtime.progress import track
from vcjax.store import files
from vcjax.training.plan import Plan
from vcjax.training.validation import Trial
from vcjax.training.views import Views

_MOST_PHOTOS, MOST_CELLS = 400, 150_000
_OTHER_SCALE = 1.15
_SAME_PART = 0.5  # The IoU of its boxes in the two views.
# Over the model's threshold. A part seen from a new side scores very low, and must not be taught as absent.
_SURE, _LIKELY, _DOUBTFUL = 1.0, 0.5, 0.06
_CLEAR = 0.9  # The quantile of the labelled photos that are no less familiar than a clear one.
_MOST_HIDDEN = 0.5

# A photo's sure detections, and the parts of which it has no other. JSON can hold it.
Guess = dict[str, Any]
Advised = Mapping[str, Mapping[str, Sequence[Box]]]  # Another model's boxes, by part and then by photo's digest.


def sample(pool: Iterable[Example], plan: Plan) -> list[Example]:
    """As many readable photos as there is time for, without their parts, and none of them labelled in `plan`."""
    taken, cells = {example.photo.digest for example in (*plan.training, *plan.held_out)}, 0.0
    chosen: list[Example] = []
    for example in sorted(pool, key=lambda example: files.fingerprint(example.photo.name)):
        if len(chosen) >= _MOST_PHOTOS or cells >= MOST_CELLS:
            break
        try:
            digest = example.photo.digest
        except InputError:
            continue
        if digest not in taken:
            taken.add(digest)
            chosen.append(Example(example.id, example.photo, objects=example.objects))
            crops: Sequence[Box | None] = [label.box for label in plan.framing.given(example)] or [None]
            cells += sum(math.prod(plan.framing.view(example.photo, box).size) for box in crops) / CELL**2
    return sorted(chosen, key=lambda example: example.photo.digest)


def guess(
    expert: Expert, trial: Trial | None, views: Views, pool: Sequence[Example], advised: Advised
) -> dict[str, Guess]:
    """By digest, for the photos that clearly show a part. Others would teach the gate that occluders are familiar.

    The `advised` parts are not left to `expert`.
    """
    plan, twins = views.plan, views.symmetry.twins
    seen_alone = [max(d.unexplained or 0 for d in own) for own in (trial.found if trial else ()) if own]
    strangest, threshold = np.quantile(seen_alone or [1], _CLEAR), expert.calibration.threshold
    guesses = {}
    for example, first, second in track(_in_two_views(expert, twins, pool), "Labelling other photos", len(pool)):
        is_familiar = all((d.unexplained or 0) <= strangest for d in first)
        first, second = ([d for d in own if d.part not in advised] for own in (first, second))
        sure, doubted = _judge(first, second, threshold)
        sure, crowded = _within_layout(sure, plan)
        told = {part: boxes.get(example.photo.digest) for part, boxes in advised.items()}
        sure += [Detection(part, box, 1.0) for part, boxes in told.items() for box in boxes or ()]
        doubted |= {part for part, boxes in told.items() if not boxes}
        hidden = max((d.occlusion or 0 for d in first if d.score >= _LIKELY * threshold), default=0)
        if sure and is_familiar and hidden <= _MOST_HIDDEN:
            labelled = sorted(plan.parts.keys() - doubted - crowded)
            guesses[example.photo.digest] = {"found": [*map(detections.to_plain, sure)], "labelled": labelled}
    return guesses


def labelled(pool: Sequence[Example], guesses: dict[str, Guess]) -> list[Example]:
    """The photos that have a guess, with it for their labels."""

    def label(example: Example, found: Detection) -> Label:
        inside = box_ops.intersection(np.array([found.box]), np.reshape([o.box for o in example.objects], (-1, 4)))[0]
        mask = found._mask.draw if found._mask else None
        instance = int(inside.argmax()) if inside.any() else None
        return Label(found.part, found.box, mask=mask, point=bool(found.point), instance=instance, predicted=True)

    return [
        dataclasses.replace(
            example,
            parts=tuple(label(example, detections.from_plain(plain)) for plain in own["found"]),
            labelled=frozenset(own["labelled"]),
        )
        for example in pool
        if (own := guesses.get(example.photo.digest))
    ]


def _in_two_views(
    expert: Expert, twins: Mapping[str, str], pool: Sequence[Example]
) -> Iterator[tuple[Example, list[Detection], list[Detection]]]:
    """Each readable photo's detections as it is, and in a mirror; or enlarged, if it may not be mirrored."""
    mirror = len(twins) == len(expert.parts)
    larger = dataclasses.replace(expert.framing, size=round(expert.framing.size * _OTHER_SCALE))
    other = Detector((expert if mirror else dataclasses.replace(expert, framing=larger),))
    for example, first in photos.outcomes(Detector((expert,)), pool):
        if isinstance(first, InputError):
            continue
        width = example.photo.width

        def flipped(item: Any, width: int = width) -> Any:
            return dataclasses.replace(item, box=(width - item.box[2], item.box[1], width - item.box[0], item.box[3]))

        seen = example
        if mirror:
            seen = Example(
                example.id, Photo.of(example.photo.read()[:, ::-1]), objects=(*map(flipped, example.objects),)
            )
        ((_, outcome),) = photos.outcomes(other, [seen])
        second = photos.checked(outcome)
        yield (
            example,
            first,
            [dataclasses.replace(flipped(d), part=twins[d.part]) for d in second] if mirror else second,
        )


def _judge(first: list[Detection], second: list[Detection], threshold: float) -> tuple[list[Detection], set[str]]:
    """The detections that both views are sure of, averaged; and the parts that have doubtful ones too."""
    sure, doubted, left = [], set(), [d for d in second if d.score >= _DOUBTFUL / 2 * threshold]
    for one in (d for d in first if d.score >= _DOUBTFUL / 2 * threshold):
        twin = next((d for d in left if d.part == one.part and _iou(one, d) >= _SAME_PART), None)
        left = [d for d in left if d is not twin]
        score = (one.score + (twin.score if twin else 0)) / 2
        if twin and score >= _SURE * threshold:
            box = one.box if one._mask else tuple(np.mean([one.box, twin.box], axis=0).tolist())
            sure.append(dataclasses.replace(one, box=box, score=score))
        elif score >= _DOUBTFUL * threshold:
            doubted.add(one.part)
    return sure, doubted | {d.part for d in left if d.score / 2 >= _DOUBTFUL * threshold}


def _within_layout(found: list[Detection], plan: Plan) -> tuple[list[Detection], set[str]]:
    """Leaves out, and names, the parts that belong to no object or are more numerous than in any labelled photo."""
    most = collections.Counter[str]()
    for example in plan.training:
        most |= collections.Counter(label.name for label in example.parts if not label.ignore)
    counts = collections.Counter((d.part, d.object_id) for d in found)
    odd = {part for (part, _), count in counts.items() if count > most[part]}
    if any(d.object_id is not None for d in found):
        odd |= {d.part for d in found if d.object_id is None}
    return [d for d in found if d.part not in odd], odd


def _iou(first: Detection, second: Detection) -> float:
    return float(box_ops.iou(np.array([first.box]), np.array([second.box]))[0, 0])
