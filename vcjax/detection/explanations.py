"""From a method's evidence in a view to explanations in the photo's pixels."""

import numpy as np

from vcjax.detection.detections import Cue, Explanation
from vcjax.detection.finding import Finder, Peaks
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops

_MOST_CUES = 45
_SHARE_OF_SUPPORT = 0.95  # The weakest cues beyond it would only clutter.


def explain(finder: Finder, view: View, found: Peaks) -> list[Explanation | None]:
    answer = finder.explain(view, found)
    if answer is None:
        return [None] * len(found.parts)
    evidence, occluder = answer
    lattice = finder.extractor.lattice()
    centers = lattice.centers(*occluder.shape).reshape(-1, 2)
    cells = view.to_photo(box_ops.around(centers, lattice.stride)).tolist()

    def explanation(index: int) -> Explanation:
        support, concepts, off, expected = (
            np.asarray(maps[index]).ravel()
            for maps in (evidence.support, evidence.concepts, evidence.switched_off, evidence.expected)
        )
        support = support.clip(0)
        strongest = np.argsort(-support, kind="stable")[:_MOST_CUES]
        strongest = strongest[np.cumsum(support[strongest]) - support[strongest] < _SHARE_OF_SUPPORT * support.sum()]
        nearest = np.argsort(np.linalg.norm(centers - box_ops.centers(found.boxes[index]), axis=1), kind="stable")
        return Explanation(
            support=tuple(Cue(int(concepts[at]), tuple(cells[at]), float(support[at])) for at in strongest),
            switched_off=tuple(
                Cue(int(expected[at]), tuple(cells[at]), 0.0) for at in nearest[off[nearest]][:_MOST_CUES]
            ),
            region=view.crop,
            occluder=occluder,
        )

    return [explanation(index) for index in range(len(found.parts))]
