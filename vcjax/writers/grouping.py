"""Detections, gathered by the object that they belong to."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from vcjax.data import shapes
from vcjax.data.example import Box
from vcjax.detection.detections import Detection, xywh
from vcjax.detection.parts import Part


@dataclasses.dataclass(frozen=True)
class Group:
    """One object: its kind, its parts from the strongest on, and its box if the model gave one."""

    kind: str
    members: list[Detection]
    box: Box | None = None

    @property
    def points(self) -> dict[str, Detection]:
        """The strongest of each part that is a point."""
        return {member.part: member for member in reversed(self.members) if member.point}

    def pose(self, names: Sequence[str]) -> dict[str, object]:
        """As in COCO's keypoint results: each named point's x, y and score or else zeros, and their mean score."""
        points = self.points
        rows = [(*(own.point or ()), own.score) if (own := points.get(name)) else (0, 0, 0) for name in names]
        score = sum(row[-1] for row in rows) / len(rows)
        return {"keypoints": [value for row in rows for value in row], "score": score, "bbox": [*xywh(self.extent)]}

    @property
    def extent(self) -> Box:
        """Its box, or else the one round its points, or round its other parts."""
        points = [value for member in self.points.values() for value in member.point or ()]
        return self.box or shapes.box_around(points or [value for member in self.members for value in member.box])


def by_object(detections: Sequence[Detection], parts: Mapping[str, Part]) -> list[Group]:
    """A detection without an object joins the nearest of its kind. If there is none, all such make one together."""
    groups: dict[int | str | None, Group] = {}
    for detection in detections:
        if detection.object_box:
            kind = detection.object or parts[detection.part].object
            groups.setdefault(detection.object_id, Group(kind, [], detection.object_box)).members.append(detection)
    boxed = list(groups.values())
    for detection in (detection for detection in detections if not detection.object_box):
        part, place = parts[detection.part], np.array(shapes.centre(detection.box))
        near = [group for group in boxed if not part.object or group.kind in part.kinds]
        near = near or [groups.setdefault(part.object, Group(part.object, []))]
        apart = [np.linalg.norm(place - shapes.centre(group.box or detection.box)) for group in near]
        near[np.argmin(apart)].members.append(detection)
    return [dataclasses.replace(g, members=sorted(g.members, key=lambda d: -d.score)) for g in groups.values()]
