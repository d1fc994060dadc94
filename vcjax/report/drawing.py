"""Detections, drawn on their photo."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vcjax.detection.detections import Detection

_TAB20 = [matplotlib.colors.to_hex(color) for color in matplotlib.colormaps["tab20"](np.arange(20))]
_PALETTE = _TAB20[::2] + _TAB20[1::2]
_DASH = {"partly hidden": 0.7, "inferred": 0.35}  # The share of the outline that is inked.


def part_color(part: str, parts: Sequence[str]) -> str:
    return _PALETTE[parts.index(part) % len(_PALETTE)]


def draw_detections(
    pixels: np.ndarray, detections: Sequence[Detection], parts: Sequence[str], *, height: int | None = None
) -> Image.Image:
    """Outlines each detection in its part's colour, dashed if it is partly hidden and dotted if it is inferred.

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
    font = _font(5 * line + 1)
    boxes = [np.clip(np.multiply(d.box, zoom), 0, np.subtract(image.size * 2, 1)) for d in detections]
    for detection, box in zip(detections, boxes, strict=True):
        _outline(canvas, box, part_color(detection.part, parts), line, _DASH.get(detection.visibility or "", 1))
    for detection, (x, y, _, _) in reversed([*zip(detections, boxes, strict=True)]):
        label, color = f"{detection.part} {detection.score:.2f}", part_color(detection.part, parts)
        width, tall = font.getlength(label) + 2 * line, font.size + 2 * line
        x, y = max(min(x, image.width - width), 0), max(y - tall, 0)
        canvas.rectangle((x, y, x + width, y + tall), fill=color)
        ink = "black" if np.dot(matplotlib.colors.to_rgb(color), (0.3, 0.6, 0.1)) > 0.6 else "white"
        canvas.text((x + line, y + tall / 2), " ".join(label.splitlines()), ink, font, anchor="lm")
    return image


def _outline(canvas: ImageDraw.ImageDraw, box: np.ndarray, color: str, line: int, inked: float) -> None:
    corners = box[[0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(5, 2)
    for start, end in itertools.pairwise(corners):
        dashes = max(round(abs(end - start).sum() / (5 * line)), 1)
        for dash in range(dashes):
            ends = start + (end - start) * (dash + np.array([[0], [inked]])) / dashes
            canvas.line(ends.ravel().tolist(), color, line)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
