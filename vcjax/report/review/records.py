"""A photo's labels and verdicts as the rows that records.js reads. They are terse, since a page holds 100,000."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vcjax.data import Photo
from vcjax.geometry import boxes as box_ops
from vcjax.report.review import occlusion
from vcjax.report.review.verdicts import Judged, Kind, scored_labels

KINDS, BANDS = list(Kind), list(occlusion.Band)
_LONGEST_SIDE = 2000  # Places are whole numbers, in a frame of this size.


def places(photo: Photo, pixels: ArrayLike) -> Any:
    return np.rint(np.multiply(pixels, _LONGEST_SIDE / max(photo.width, photo.height))).astype(int).tolist()


def hundredths(score: float, threshold: float) -> int:
    """A score, rounded down, except that it stays on its side of the rounded threshold."""
    own, bar = math.floor(100 * score), round(100 * threshold)
    return max(own, bar) if score >= threshold else min(own, bar - 1)


def describe(judged: Judged, numbers: Mapping[str, int], threshold: float) -> dict[str, Any]:
    """`numbers` has each part's. What is unknown or absent is -1."""
    example, photo = judged.example, judged.example.photo
    found = [verdict.detection for verdict in judged.verdicts]
    objects = {d.object_id: (d.object or "object", d.object_box) for d in found if d.object_box}
    object_numbers = {key: number for number, key in enumerate(objects)}

    def framed(boxes: Sequence[Any], points: Sequence[Any] = ()) -> list[list[int]]:
        corners = box_ops.clip(np.reshape(boxes, (-1, 4)), photo.width, photo.height)
        rows = places(photo, corners)
        for row, point in zip(rows, points, strict=False):
            row += [] if point is None else places(photo, point)
        return rows

    points = [box_ops.centers(np.array(label.box)) if label.point else None for label in example.parts]
    label_places = framed([x.box for x in example.parts], points)
    of_labels, of_found = ([(BANDS.index(x.band), int(x.unfamiliar)) for x in xs] for xs in occlusion.of_marks(judged))
    labels = zip(example.parts, scored_labels(example), of_labels, label_places, strict=True)
    verdicts = zip(judged.verdicts, of_found, framed([d.box for d in found], [d.point for d in found]), strict=True)
    return {
        "name": photo.name,
        "size": places(photo, (photo.width, photo.height)),
        "width": photo.width,
        "labels": [
            [numbers[x.name], int(scored), _percent(x.hidden), *band, *place] for x, scored, band, place in labels
        ],
        "found": [
            [
                numbers[verdict.detection.part],
                hundredths(verdict.detection.score, threshold),
                KINDS.index(verdict.kind),
                -1 if verdict.label is None else verdict.label,
                math.floor(100 * verdict.overlap),
                _percent(verdict.detection.occlusion),
                object_numbers.get(verdict.detection.object_id, -1),
                *band,
                *place,
            ]
            for verdict, band, place in verdicts
        ],
        "objects": [[name, *framed([box])[0]] for name, box in objects.values()],
        "labelledObjects": [[x.name, *framed([x.box])[0]] for x in example.objects],
    }


def _percent(share: float | None) -> int:
    return -1 if share is None else round(100 * share)
