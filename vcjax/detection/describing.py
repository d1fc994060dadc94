"""From the looks at one photo to its detections."""

from collections.abc import Sequence

import numpy as np

from vcjax.detection import explanations, objects
from vcjax.detection.calibration import probabilities
from vcjax.detection.detections import Detection, Explanation
from vcjax.detection.detector import Detector
from vcjax.detection.masks import Mask
from vcjax.detection.scale import Look, merged
from vcjax.geometry import boxes as box_ops
from vcjax.methods.decoding import MOST_PEAKS
from vcjax.methods.instances import Instances
from vcjax.runtime.progress import log


def describe(detector: Detector, looks: Sequence[Look], explain: bool) -> list[Detection]:
    """Strongest first, with their objects numbered in that order."""
    if not looks:
        return []
    (found, sources), photo, parts = merged(detector, looks), looks[0].view.photo, [*detector.parts.values()]
    scores = probabilities(found.scores)
    if np.sum(scores >= detector.threshold) > 0.9 * MOST_PEAKS:
        log.warning("%s may hold more than the %d parts that can be found in one view.", photo.name, MOST_PEAKS)
    why = _explain(detector, looks, found, sources, scores >= detector.threshold) if explain else {}

    # What is found in an object's box, given or looked for, belongs to that object.
    voted = np.zeros(len(scores), int) if found.object_ids is None else found.object_ids
    keys = [looks[source].object or int(number) for source, number in zip(sources, voted, strict=True)]
    owners: dict[object, dict] = {0: {}}
    for slot, key in enumerate(keys):
        if key not in owners:
            members = [(parts[found.parts[at]], scores[at]) for at in range(slot, len(keys)) if keys[at] == key]
            box, name = (found.objects[slot], "") if isinstance(key, int) else (np.array(key.box, float), key.name)  # type: ignore[index]
            name = objects.kind(members) if name in ("", objects.UNNAMED) else name
            box = box_ops.clip(box, photo.width, photo.height)
            owners[key] = {"object_id": len(owners), "object": name, "object_box": _rounded(box)}

    def detection(slot: int) -> Detection:
        part, box, mask = parts[found.parts[slot]], _rounded(found.boxes[slot]), None
        whole = box if found.whole_boxes is None else _rounded(found.whole_boxes[slot])
        if part.form == "mask" and found.masks is not None and found.mask_boxes is not None:
            frame = tuple(found.mask_boxes[slot].tolist())
            mask = Mask(found.masks[slot].astype(np.float16), frame, (photo.width, photo.height))
        return Detection(
            part=part.name,
            box=box,
            score=float(scores[slot]),
            occlusion=None if found.occlusion is None else round(float(found.occlusion[slot]), 4),
            explanation=why.get(slot),
            scale=looks[sources[slot]].view.scale[0],
            point=_rounded(box_ops.centers(found.boxes[slot])) if part.form == "point" else None,
            unexplained=None if found.unexplained is None else round(float(found.unexplained[slot]), 4),
            unfamiliar=found.unfamiliar is not None and bool(found.unfamiliar[slot]),
            whole_box=None if whole == box else whole,
            _mask=mask,
            **owners[keys[slot]],
        )

    return [*map(detection, range(len(scores)))]


def _explain(
    detector: Detector, looks: Sequence[Look], found: Instances, sources: np.ndarray, shown: np.ndarray
) -> dict[int, Explanation | None]:
    why: dict[int, Explanation | None] = {}
    for source, look in enumerate(looks):
        expert, slots = detector.experts[look.expert], np.flatnonzero(shown & (sources == source))
        own, names = found[slots], [part.name for part in expert.parts]
        parts = np.array([names.index([*detector.parts][number]) for number in own.parts], int)
        why.update(
            zip(slots, explanations.explain(expert, look.view, look.features, look.place, own, parts), strict=True)
        )
    return why


def _rounded(values: np.ndarray) -> tuple:
    return tuple(values.astype(float).round(2).tolist())
