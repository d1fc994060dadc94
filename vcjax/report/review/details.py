"""What is heavy about a photo: its picture, its masks and its explanations. The page reads these only to show them."""

import base64
from typing import Any

import contourpy
import numpy as np
from PIL import Image

from vcjax.data import Photo
from vcjax.detection.detections import Explanation
from vcjax.geometry import boxes as box_ops
from vcjax.report import page
from vcjax.report.review.records import places
from vcjax.report.review.verdicts import Judged

LARGEST_SIDE = 1024
_MASK_CELLS = 20  # A mask is traced on a grid with one cell for so many pixels of the picture's side.
_OCCLUDER_CELLS = 64


def describe(judged: Judged, side: int) -> dict[str, Any]:
    """The picture has at most `side` pixels a side. Masks and explanations are listed by their owner's place."""
    photo, found = judged.example.photo, [verdict.detection for verdict in judged.verdicts]
    image = Image.fromarray(photo.read())
    image.thumbnail((side, side), Image.Resampling.HAMMING)
    cells = max(side // _MASK_CELLS, 12)
    explained = {place: detection.explanation for place, detection in enumerate(found) if detection.explanation}
    occluders = list({why.region: why for why in explained.values()}.values())
    regions = [why.region for why in occluders]
    return {
        # WebP is a third smaller than JPEG, which counts for thousands of pictures, and much slower to write.
        "image": page.image_url(image, "jpeg", 75) if side == LARGEST_SIDE else page.image_url(image, "webp", 50),
        "labelMasks": {i: outline(photo, x.mask(), cells) for i, x in enumerate(judged.example.parts) if x.mask},
        "masks": {i: outline(photo, mask, cells) for i, d in enumerate(found) if (mask := d.mask) is not None},
        "why": {i: _cues(photo, why) | {"occluder": regions.index(why.region)} for i, why in explained.items()},
        "occluders": [_occluder(photo, why) for why in occluders],
    }


def outline(photo: Photo, mask: np.ndarray, cells: int) -> str:
    """A mask's edges as an SVG path, traced on a grid of at most `cells` a side."""
    image = Image.fromarray(mask)
    if not (box := image.getbbox()):
        return ""
    size = box_ops.sizes(np.array(box))
    shape = np.minimum(size, cells)
    grid = np.asarray(image.crop(box).convert("L").resize(tuple(shape.tolist()), Image.Resampling.BOX))
    lines = contourpy.contour_generator(z=np.pad(grid, 1)).lines(grid.max() / 2)
    corners = (np.array(places(photo, box[:2] + (np.asarray(line) - 0.5) * size / shape)) for line in lines)
    steps = (np.diff(line[:-1], axis=0, prepend=0).ravel().tolist() for line in corners)
    return "".join(f"M{x} {y}l{' '.join(map(str, rest))}z" for x, y, *rest in steps).replace(" -", "-")


def _cues(photo: Photo, why: Explanation) -> dict[str, Any]:
    """Each supporting cue is a concept, its share of the support in thousandths, and its middle."""
    total = sum(cue.weight for cue in why.support) or 1
    cells = np.reshape([cue.box for cue in why.support + why.switched_off], (-1, 4))
    middles = places(photo, box_ops.centers(cells))
    return {
        "cell": places(photo, box_ops.sizes(cells).max(initial=0)),
        "support": [
            [cue.concept, round(1000 * cue.weight / total), *middle]
            for cue, middle in zip(why.support, middles, strict=False)
        ],
        "off": middles[len(why.support) :],
    }


def _occluder(photo: Photo, why: Explanation) -> dict[str, Any]:
    image = Image.fromarray((255 * why.occluder.clip(0, 1)).astype(np.uint8))
    image.thumbnail((_OCCLUDER_CELLS, _OCCLUDER_CELLS), Image.Resampling.BOX)
    return {"box": places(photo, why.region), "size": image.size, "cells": base64.b64encode(image.tobytes()).decode()}
