"""One box, point or outline in a question or an answer, and how two of them compare."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pycocotools import mask as runs

from vcjax.data import polygons, shapes
from vcjax.data.example import Box, Label
from vcjax.data.photo import Photo
from vcjax.detection.detections import Detection
from vcjax.errors import InputError
from vcjax.geometry import boxes as box_ops

Shape = Literal["box", "point", "mask"]
Polygons = tuple[tuple[float, ...], ...]

MOST_MARKS = 1000
FOUND = 0.5  # The `overlap` from which a guess has found its part.
_NO_OVERLAP = 0.06  # The distance of two points, over their region's longer side.
_FAR = 1e6  # Pixels. No photo reaches so far.
_GRID = 64  # Two outlines are compared on so many pixels each way.


@dataclasses.dataclass(frozen=True)
class Mark:
    """One instance of a part, in pixels of the upright photo. Give a `box`, a `point` or `polygons`.

    >>> Mark("eye", point=(4, 9), hidden=True).box
    (4.0, 9.0, 4.0, 9.0)

    Attributes:
        part: Its name.
        box: Its corners (x0, y0, x1, y1). Those of a point or of polygons are filled in.
        point: Its (x, y).
        polygons: The pieces of its mask, each as x, y, x, y, and so on.
        hidden: Whether the point cannot be seen.
        score: A guess's confidence. What a person said has 1.
        drawn: Whether a person made or changed it.
    """

    part: str
    box: Box = shapes.NO_BOX
    point: tuple[float, float] | None = None
    polygons: Polygons = ()
    hidden: bool = False
    score: float = dataclasses.field(default=1.0, compare=False)
    drawn: bool = dataclasses.field(default=False, compare=False)

    def __post_init__(self) -> None:
        try:
            pieces = tuple(tuple(shapes.numbers(piece, "a polygon")) for piece in self.polygons)
            point = None if self.point is None else tuple(shapes.numbers(self.point, "a point", 2))
            if any(len(piece) < 6 or len(piece) % 2 for piece in pieces):
                raise ValueError("a polygon needs three or more pairs of x and y")
            corners = point or [value for piece in pieces for value in piece]
            box = shapes.box_around(corners) if corners else tuple(shapes.numbers(self.box, "a box", 4))
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"A mark of {self.part!r} cannot be used: {error}.") from None
        for name, value in {"box": box, "point": point, "polygons": () if point else pieces}.items():
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> Shape:
        return "point" if self.point else "mask" if self.polygons else "box"


class Tally(NamedTuple):
    """How some guesses did: how many found a part, how many there were, and how many parts there were."""

    found: float
    guessed: int
    true: int

    @property
    def f1(self) -> float:
        return 2 * self.found / max(self.guessed + self.true, 1)


def total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(Tally(0, 0, 0), *tallies, strict=True)))


def checked(given: Any, parts: Sequence[str], photo: Photo, region: Box) -> tuple[Mark, ...]:
    """What a caller gave, as marks that lie in the region. Where there is one part, four numbers are a box of it."""
    items = list(given) if isinstance(given, Iterable) else []
    if not 1 <= len(items) <= MOST_MARKS:
        raise InputError(f"{photo.name}: give a list of 1 to {MOST_MARKS} marks, or boxes as (x0, y0, x1, y1).")
    if len(parts) > 1 and not all(isinstance(item, Mark) for item in items):
        raise InputError(f"{photo.name}: several parts are asked about, so give each box as vcjax.Mark(part, box).")
    try:
        marks = tuple(item if isinstance(item, Mark) else Mark(parts[0], item) for item in items)
    except InputError as error:
        raise InputError(f"{photo.name}: {error}") from None
    for mark in marks:
        if mark.part not in parts:
            raise InputError(f"{photo.name}: {mark.part!r} is not among the parts asked about: {', '.join(parts)}.")
        if not (max(map(abs, mark.box)) < _FAR and lies_in(mark, region)):
            raise InputError(f"{photo.name}: {mark.box} does not lie within {region}. Boxes are (x0, y0, x1, y1).")
    return marks


def lies_in(mark: Mark, region: Box) -> bool:
    sides = np.minimum(mark.box[2:], region[2:]) - np.maximum(mark.box[:2], region[:2])
    return bool((sides >= 0).all() if mark.point else (sides > 0).all())


def to_plain(mark: Mark) -> dict[str, Any]:
    return {name: value for name, value in vars(mark).items() if value and name != "score"}


def from_plain(plain: Any, part: str) -> Mark:
    """Format 1 had only the corners of a box of `part`."""
    return Mark(**plain) if isinstance(plain, dict) else Mark(part, plain)


def of_label(label: Label) -> Mark:
    if label.point:
        return Mark(label.name, point=shapes.centre(label.box), hidden=bool(label.hidden))
    pieces: Any = shapes.polygons_of(label) or (_traced(label.mask()) if label.mask else ())
    return Mark(label.name, label.box, polygons=pieces)


def of_detection(found: Detection) -> Mark:
    pieces = () if (pixels := found.mask) is None else _traced(pixels)
    hidden = bool(found.point) and found.visibility == "inferred"
    return Mark(found.part, found.box, found.point, pieces, hidden, found.score)


def to_label(mark: Mark, photo: Photo, around: Box, **fields: Any) -> Label:
    """`around` is the box of its object, or of the photo."""
    if mark.point:
        box = shapes.keypoint_box(mark.box, around)
        return Label(mark.part, box, point=True, hidden=1.0 if mark.hidden else None, **fields)
    outline = shapes.Outline([*map(list, mark.polygons)], (photo.width, photo.height)) if mark.polygons else None
    return Label(mark.part, mark.box, mask=outline, **fields)


def stretched(outline: Mark, box: Sequence[float]) -> Polygons:
    """A mask's polygons, moved and resized to fill another box."""
    zoom = box_ops.sizes(np.array(box)) / box_ops.sizes(np.array(outline.box))
    pieces = ((np.reshape(piece, (-1, 2)) - outline.box[:2]) * zoom + box[:2] for piece in outline.polygons)
    return tuple(tuple(piece.round(2).ravel().tolist()) for piece in pieces)


def pair(guesses: Sequence[Mark], truths: Sequence[Mark], region: Box, least: float) -> dict[int, tuple[int, float]]:
    """By each truth's place, that of its guess and their overlap, if that reaches `least`. The closest go first."""
    limits = region[:2] * 2, region[2:] * 2
    corners = [np.reshape([mark.box for mark in own], (-1, 4)).clip(*limits) for own in (guesses, truths)]
    centers, reach = [*map(box_ops.centers, corners)], _NO_OVERLAP * box_ops.sizes(np.array(region)).max()
    nearness = 1 - np.linalg.norm(centers[0][:, None] - centers[1], axis=-1) / reach
    overlaps = np.where(np.array([bool(mark.point) for mark in truths], bool), nearness, box_ops.iou(*corners))
    candidates = [
        (_outlines_iou(guesses[g], truths[t]) if guesses[g].polygons and truths[t].polygons else overlaps[g, t], g, t)
        for g, t in np.argwhere(overlaps > 0).tolist()
        if guesses[g].part == truths[t].part
    ]
    pairs: dict[int, tuple[int, float]] = {}
    for overlap, guess, truth in sorted(candidates, reverse=True):
        if overlap >= least and truth not in pairs and all(guess != other for other, _ in pairs.values()):
            pairs[truth] = guess, float(overlap)
    return pairs


def agreement(guesses: Sequence[Mark], truths: Sequence[Mark], region: Box) -> Tally:
    """A guess counts by its overlap, which is steadier on a few photos than whether it was right."""
    return Tally(sum(overlap for _, overlap in pair(guesses, truths, region, 0).values()), len(guesses), len(truths))


def _outlines_iou(first: Mark, second: Mark) -> float:
    hull = np.array(shapes.box_around([*first.box, *second.box]))
    zoom = np.tile(_GRID / box_ops.sizes(hull), 2)
    placed = (stretched(mark, (mark.box - np.tile(hull[:2], 2)) * zoom) for mark in (first, second))
    packed = [[shapes.Outline([*map(list, pieces)], (_GRID, _GRID)).packed()] for pieces in placed]
    return float(runs.iou(packed[0], packed[1], [0])[0, 0])


def _traced(pixels: np.ndarray) -> Polygons:
    """Only the mask's own box is searched, which is far quicker in a large photo."""
    if not pixels.any():
        return ()
    rows, columns = (np.flatnonzero(pixels.any(axis)) for axis in (1, 0))
    pieces = polygons.of_mask(pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    return tuple(tuple(np.add(np.reshape(own, (-1, 2)), (columns[0], rows[0])).round(2).flat) for own in pieces)
