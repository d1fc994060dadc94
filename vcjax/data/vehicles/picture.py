"""Puts one picture together: scenery, a vehicle, and perhaps props in front of it."""

import dataclasses
import random

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from vcjax.data import shapes
from vcjax.data.example import Label
from vcjax.data.vehicles import props, scenery, vehicle
from vcjax.data.vehicles.canvas import Canvas, bounds
from vcjax.data.vehicles.design import HEIGHT, KINDS, design

_MASKS, _POINTS = ("front_window", "wheel"), ("headlight",)


def draw(seed: int, number: int, *, occluded: bool, mixed: bool = False) -> tuple[Image.Image, list[Label]]:
    rng = random.Random(f"{seed}/{number}")
    plan = design(rng, list(KINDS)[(number - 1) % len(KINDS)])  # in turn, so that a small set has every kind
    faces_left = rng.random() < 0.5
    canvas = Canvas("RGB", plan.kind.width, HEIGHT)
    scenery.paint(canvas, rng)
    outlines = vehicle.paint(canvas, rng, plan)
    picture = canvas.finished()
    parts = [_label(name, outline, picture.size, mixed) for name, outline in outlines]
    if occluded:
        body = Image.new("1", picture.size)
        ImageDraw.Draw(body).polygon(plan.outline.ravel().tolist(), 1)
        layer = props.in_front_of(rng, np.asarray(body))
        picture.paste(layer, mask=layer)
        parts = [_measured(part, props.covered(layer)) for part in parts]
    if faces_left:
        return ImageOps.mirror(picture), [_mirrored(part, picture.size) for part in parts]
    return picture, parts


def _label(name: str, outline: np.ndarray, size: shapes.Size, mixed: bool) -> Label:
    if mixed and name in _MASKS:
        return shapes.polygon(name, outline.ravel().round(2).tolist(), size)
    if mixed and name in _POINTS:
        return Label(name, shapes.keypoint_box(bounds(outline), (0, 0, *size)), point=True)
    return Label(name, bounds(outline))


def _measured(part: Label, cover: np.ndarray) -> Label:
    x0, y0, x1, y1 = map(round, part.box)
    x, y = map(int, shapes.centre(part.box))
    under = cover[part.mask()] if part.mask else cover[y, x] if part.point else cover[y0:y1, x0:x1]
    return dataclasses.replace(part, hidden=round(float(under.mean()), 4))


def _mirrored(part: Label, size: shapes.Size) -> Label:
    (x0, y0, x1, y1), width = part.box, size[0]
    polygons = [[v if i % 2 else round(width - v, 2) for i, v in enumerate(each)] for each in shapes.polygons_of(part)]
    mask = shapes.Outline(polygons, size) if polygons else None
    return dataclasses.replace(part, box=(width - x1, y0, width - x0, y1), mask=mask)
