"""Names on a picture, each placed where it covers neither another name nor anything small."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from vcjax.geometry import boxes as box_ops
from vcjax.report import fonts

_RINGS = (0, 1.1, 2.2, 3.3, 4.4)  # How far a caption may stand from what it names, in its own heights.
_SMALL = 8  # In the same unit.

_font = functools.cache(ImageFont.truetype)


@dataclasses.dataclass(frozen=True)
class Caption:
    """Some `text` in the `color` of the thing in `box`."""

    text: str
    color: str
    box: np.ndarray


def write(image: Image.Image, captions: Sequence[Caption], size: int) -> None:
    """The first captions get the best places. One that finds no room is left out, unless its colour is unexplained."""
    canvas, boxes = ImageDraw.Draw(image), np.reshape([caption.box for caption in captions], (-1, 4))
    taken = boxes[box_ops.sizes(boxes).max(-1) < _SMALL * size]
    margin, placed, explained = size // 5, [], set()
    for caption in captions:
        font, text = _font(fonts.covering(caption.text).fname, size), " ".join(caption.text.splitlines())
        places, rings = _places(caption.box, round(font.getlength(text)) + 2 * margin, size + 2 * margin, image.size)
        covered = box_ops.intersection(places, taken).sum(1) + rings * (caption.color in explained)
        best = covered.argmin()
        if covered[best] and caption.color in explained:
            continue
        if rings[best]:
            start = box_ops.centers(places[best]).clip(caption.box[:2], caption.box[2:])
            canvas.line([*start, *start.clip(places[best, :2], places[best, 2:])], caption.color, max(size // 10, 1))
        taken = np.concatenate([taken, places[best, None]])
        explained.add(caption.color)
        placed.append((places[best].tolist(), text, font, caption.color))
    for (x0, y0, x1, y1), text, font, color in reversed(placed):
        canvas.rectangle((x0, y0, x1 - 1, y1 - 1), fill=color)
        ink = "black" if np.dot(ImageColor.getrgb(color), (0.3, 0.6, 0.1)) > 150 else "white"
        canvas.text((x0 + margin, (y0 + y1) / 2), text, ink, font, anchor="lm")


def _places(box: np.ndarray, width: int, height: int, frame: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Where a caption may go, the best first, and how far each place is from `box`."""
    (x0, y0), (x1, y1) = np.floor(box[:2]), np.ceil(box[2:])
    middle, corners = (y0 + y1 - height) / 2, []
    for gap in np.multiply(_RINGS, height):
        corners += [(x, y) for y in (y0 - height - gap, y1 + gap) for x in (x0, x1 - width)]
        corners += [(x1 + gap, middle), (x0 - width - gap, middle)]
    first = np.minimum(corners, np.subtract(frame, (width, height))).clip(0)
    return np.hstack([first, first + np.array([width, height])]), np.repeat(_RINGS, len(first) // len(_RINGS))
