"""A mask as polygons with few corners, which a person can drag."""

import contourpy
import numpy as np

_TOLERANCE = 0.75  # pixels
_LEVEL = 0.35  # A little outside the edge, as cutting corners shrinks a shape.


def of_mask(mask: np.ndarray) -> list[list[float]]:
    """One for each piece. COCO's have no holes, so each runs into its holes and back, along a cut of no width."""
    generator = contourpy.contour_generator(z=np.pad(mask, 1), fill_type="OuterOffset")
    polygons = []
    for points, starts in zip(*generator.filled(_LEVEL, 2), strict=True):
        outer, *holes = (_simplified(ring - 0.5) for ring in np.split(points, starts[1:-1]))
        for hole in (hole[:-1] for hole in holes if len(hole) > 3):
            at, to = divmod(int(np.linalg.norm(outer[:, None] - hole, axis=-1).argmin()), len(hole))
            outer = np.concatenate([outer[: at + 1], hole[to:], hole[: to + 1], outer[at:]])
        polygons += [outer[:-1].clip(0, mask.shape[::-1]).round(2).ravel().tolist()] if len(outer) > 3 else []
    return polygons


def _simplified(line: np.ndarray) -> np.ndarray:
    """Douglas and Peucker's method. A ring keeps its first point at both ends."""
    kept, spans = {0, len(line) - 1}, [(0, len(line) - 1)]
    while spans:
        start, end = spans.pop()
        points, chord = line[start:end] - line[start], line[end] - line[start]
        along = np.clip(points @ chord / (chord @ chord or 1), 0, 1)
        distances = np.linalg.norm(points - along[:, None] * chord, axis=1)
        if distances.max() >= _TOLERANCE:
            kept.add(farthest := start + int(distances.argmax()))
            spans += [(start, farthest), (farthest, end)]
    return line[sorted(kept)]
