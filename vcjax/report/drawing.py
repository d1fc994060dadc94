"""Detections, drawn on their photo."""

import dataclasses
import itertools
from collections.abc import Sequence

import matplotlib
import numpy as np
from PIL import Image, ImageDraw

from vcjax.detection.detections import Detection
from vcjax.detection.masks import Mask
from vcjax.detection.objects import UNNAMED
from vcjax.geometry import boxes as box_ops
from vcjax.report import captions
from vcjax.report.captions import Caption

_TAB20 = [matplotlib.colors.to_hex(color) for color in matplotlib.colormaps["tab20"](np.arange(20))]
_PALETTE = _TAB20[::2] + _TAB20[1::2]
_DASH = {"partly hidden": 0.7, "inferred": 0.35}  # The share of the outline that is inked.
_TINT = 90  # How opaque the inside of a mask is, out of 255.


def part_color(part: str, parts: Sequence[str]) -> str:
    return _PALETTE[parts.index(part) % len(_PALETTE)]


def draw_detections(
    pixels: np.ndarray, detections: Sequence[Detection], parts: Sequence[str], *, height: int | None = None
) -> Image.Image:
    """Draws each detection in its part's colour, as a box, a mask or a dot, and a white frame round each object.

    What is partly hidden gets a dashed box, and what is inferred a dotted one. A point that is either is a ring.

    Args:
        pixels: The photo.
        detections: Strongest first.
        parts: All the model's parts, so that each keeps its colour from photo to photo.
        height: Resizes the photo first.
    """
    image = Image.fromarray(pixels)
    zoom = (height or image.height) / image.height
    image = image.resize((max(round(image.width * zoom), 1), round(image.height * zoom)), Image.Resampling.LANCZOS)
    canvas, line = ImageDraw.Draw(image), max(round(min(image.size) / 140), 2)

    def inside(box: Sequence[float]) -> np.ndarray:
        return np.clip(np.multiply(box, zoom), 0, np.subtract(image.size * 2, 1))

    for detection in reversed(detections):
        if mask := detection._mask:
            resized = dataclasses.replace(mask, box=tuple(np.multiply(mask.box, zoom)), size=image.size)
            _tint(image, resized, part_color(detection.part, parts), line - line // 3)
    objects = {d.object_id: (d.object, inside(d.object_box)) for d in detections if d.object_box}
    if [kind for kind, _ in objects.values()] == [UNNAMED]:  # Its frame would say nothing.
        objects = {}
    for _, box in objects.values():
        _outline(canvas, box, "black", line + 1, 1)
        _outline(canvas, box, "white", line - 1, 1)
    names = []
    for detection in detections:
        color, inked = part_color(detection.part, parts), _DASH.get(detection.visibility or "", 1)
        box = inside(detection.box)
        if detection.point:
            box = box_ops.around(np.multiply(detection.point, zoom), 3 * line + 1)
            canvas.ellipse((box + np.array([-1, -1, 1, 1])).tolist(), outline="white")
            canvas.ellipse(box.tolist(), color if inked == 1 else None, color, line)
        elif inked < 1 or not detection._mask:
            _outline(canvas, box, color, line, inked)
        names.append(Caption(f"{detection.part} {detection.score:.2f}", color, box))
    names += [Caption(f"{kind or UNNAMED} {number}", "white", box) for number, (kind, box) in objects.items()]
    captions.write(image, names, max(round(min(image.size) / 36), 10))
    return image


def _tint(image: Image.Image, mask: Mask, color: str, line: int) -> None:
    """Shades a mask and draws its edge, which tells two that touch apart."""
    left, top, pixels = mask.cut_out()
    if not pixels.size:
        return
    (height, width), padded, core = pixels.shape, np.pad(pixels, line), pixels.copy()
    for row, column in itertools.product((0, line, 2 * line), repeat=2):
        core &= padded[row : row + height, column : column + width]
    image.paste(color, (left, top), Image.fromarray(pixels * np.where(core, np.uint8(_TINT), np.uint8(255))))


def _outline(canvas: ImageDraw.ImageDraw, box: np.ndarray, color: str, line: int, inked: float) -> None:
    corners = box[[0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(5, 2)
    for start, end in itertools.pairwise(corners):
        dashes = max(round(abs(end - start).sum() / (5 * line)), 1)
        for dash in range(dashes):
            ends = start + (end - start) * (dash + np.array([[0], [inked]])) / dashes
            canvas.line(ends.ravel().tolist(), color, line)
