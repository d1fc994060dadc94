"""Puts one picture together: scenery, a vehicle, and perhaps props in front of it."""

import dataclasses
import random

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from vcjax.data.example import Label
from vcjax.data.vehicles import props, scenery, vehicle
from vcjax.data.vehicles.canvas import Canvas
from vcjax.data.vehicles.design import HEIGHT, KINDS, design


def draw(seed: int, number: int, *, occluded: bool) -> tuple[Image.Image, list[Label]]:
    rng = random.Random(f"{seed}/{number}")
    plan = design(rng, list(KINDS)[(number - 1) % len(KINDS)])  # in turn, so that a small set has every kind
    faces_left = rng.random() < 0.5
    canvas = Canvas("RGB", plan.kind.width, HEIGHT)
    scenery.paint(canvas, rng)
    parts = vehicle.paint(canvas, rng, plan)
    picture = canvas.finished()
    if occluded:
        body = Image.new("1", picture.size)
        ImageDraw.Draw(body).polygon(plan.outline.ravel().tolist(), 1)
        layer = props.in_front_of(rng, np.asarray(body))
        picture.paste(layer, mask=layer)
        parts = [_measured(part, props.covered(layer)) for part in parts]
    if faces_left:
        return ImageOps.mirror(picture), [_mirrored(part, picture.width) for part in parts]
    return picture, parts


def _measured(part: Label, cover: np.ndarray) -> Label:
    x0, y0, x1, y1 = map(round, part.box)
    return dataclasses.replace(part, hidden=round(float(cover[y0:y1, x0:x1].mean()), 4))


def _mirrored(part: Label, width: int) -> Label:
    x0, y0, x1, y1 = part.box
    return dataclasses.replace(part, box=(width - x1, y0, width - x0, y1))
