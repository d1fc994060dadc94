"""Paints a design. Each function that paints a labelled part returns its outline."""

import math
import random

import numpy as np

from vcjax.data.vehicles.canvas import INK, WHITE, Canvas, Colour, bounds, mix, ring, rounded, slab
from vcjax.data.vehicles.design import GROUND, Design

PARTS = ("front_window", "headlight", "mirror", "tail_light", "wheel")

CHROME: Colour = (214, 221, 230)
TRIM: Colour = (52, 58, 72)
GLASSES = (((176, 222, 242), (92, 152, 196)), ((104, 142, 176), (40, 60, 92)), ((170, 220, 220), (70, 132, 148)))


def paint(canvas: Canvas, rng: random.Random, design: Design) -> list[tuple[str, np.ndarray]]:
    """Paints the vehicle, and returns the name and outline of each of its parts."""
    canvas.fill(slab(design.tail - 4, GROUND - 7, design.nose + 4, GROUND + 6, 60), (*INK, 90))
    _load(canvas, rng, design)
    windows = _window_outlines(design)
    with canvas.inside(design.outline):
        _panels(canvas, rng, design)
        _door(canvas, design, windows[-1])
        for axle in design.axles:
            canvas.fill(ring(axle, GROUND - design.wheel, design.wheel + 10), (*WHITE, 50))
            canvas.fill(ring(axle, GROUND - design.wheel, design.wheel + 6), mix(INK, (0, 0, 0), 0.4))
    _glaze(canvas, rng, design, windows)
    _bumpers(canvas, rng, design)
    return [
        ("front_window", windows[-1]),
        ("headlight", _headlight(canvas, rng, design)),
        ("mirror", _mirror(canvas, rng, design)),
        ("tail_light", _tail_light(canvas, rng, design)),
        *(("wheel", outline) for outline in _wheels(canvas, rng, design)),
    ]


def _load(canvas: Canvas, rng: random.Random, design: Design) -> None:
    """What some vehicles carry. The body, painted later, covers its lower edge."""
    cabin_back, roof_back, roof_front, _ = design.cabin
    if design.name == "pickup":
        canvas.fill(slab(design.tail + 2, design.belt - 5, cabin_back + 4, design.belt + 12, 5), TRIM)
    elif design.name in ("estate", "hatchback") and rng.random() < 0.6:
        canvas.fill(slab(roof_back + 22, design.roof - 11, roof_front - 26, design.roof - 6, 3), TRIM)
        for x in (roof_back + 38, roof_front - 46):
            canvas.fill(slab(x, design.roof - 8, x + 6, design.roof + 4), TRIM)


def _panels(canvas: Canvas, rng: random.Random, design: Design) -> None:
    lit, shaded = mix(design.paint, WHITE, 0.22), mix(design.paint, INK, 0.22)
    canvas.fade(design.roof - 1, design.sill + 1, lit, shaded)
    if rng.random() < 0.3:
        canvas.fade(design.roof - 1, design.belt + 2, (252, 250, 244), (226, 224, 218))
    canvas.fill(slab(0, design.belt + 7, canvas.width, design.belt + 11), (*WHITE, 70))
    if rng.random() < 0.4:
        top = design.belt + rng.uniform(32, 42)
        canvas.fill(slab(0, top, canvas.width, top + rng.uniform(5, 12)), (*rng.choice([WHITE, INK]), 170))
    canvas.fill(slab(0, design.sill - 11, canvas.width, design.sill + 1), (*INK, 110))


def _window_outlines(design: Design) -> list[np.ndarray]:
    """The side windows, from back to front. They follow the cabin's slopes, and the pillars between stand upright."""
    cabin_back, roof_back, roof_front, cabin_front = design.cabin
    top, bottom = design.roof + 11, min(design.belt - 1, design.roof + 74)
    cabin_length = cabin_front - cabin_back
    back = cabin_front - design.kind.glazed * cabin_length
    pillars = np.linspace(back, cabin_front - 0.04 * cabin_length, design.kind.windows + 1)
    backs, fronts = [(x + 5, x + 5) for x in pillars[:-1]], [(x - 5, x - 5) for x in pillars[1:]]
    fronts[-1] = (roof_front - 6, cabin_front - 14)
    if design.kind.glazed == 1:
        backs[0] = (roof_back + 11, cabin_back + 16)
    return [
        rounded([(rear[0], top), (front[0], top), (front[1], bottom), (rear[1], bottom)], [12, 14, 5, 5])
        for rear, front in zip(backs, fronts, strict=True)
    ]


def _glaze(canvas: Canvas, rng: random.Random, design: Design, windows: list[np.ndarray]) -> None:
    upper, lower = rng.choice(GLASSES)
    for window in windows:
        x0, y0, x1, y1 = bounds(window)
        glint = rng.uniform(x0 + 20, x1 - 10)
        with canvas.inside(window):
            canvas.fade(y0, y1, upper, lower)
            for x, width in ((glint, 14), (glint + 20, 5)):
                canvas.fill([(x, y0), (x + width, y0), (x + width - 34, y1), (x - 34, y1)], (*WHITE, 70))
        canvas.stroke(np.concatenate([window, window[:1]]), mix(design.paint, INK, 0.75), 2)


def _door(canvas: Canvas, design: Design, window: np.ndarray) -> None:
    x0, _, x1, _ = bounds(window)
    seam = slab(x0 - 5, design.belt - 30, x1 + 3, design.sill - 11, 12)
    canvas.stroke(seam[len(seam) // 4 :], (*INK, 110), 1.5)
    canvas.stroke([(x0 - 5, design.sill - 22), (x0 - 5, design.roof + 8)], (*INK, 110), 1.5)
    canvas.fill(slab(x0 + 4, design.belt + 19, x0 + 26, design.belt + 26, 4), (*INK, 90))
    canvas.fill(slab(x0 + 4, design.belt + 17, x0 + 26, design.belt + 23, 4), CHROME)


def _bumpers(canvas: Canvas, rng: random.Random, design: Design) -> None:
    colour = rng.choice([CHROME, TRIM])
    for x0, x1 in ((design.tail - 5, design.tail + 30), (design.nose - 30, design.nose + 5)):
        canvas.fill(slab(x0, design.sill - 17, x1, design.sill + 1, 8), mix(colour, INK, 0.25))
        canvas.fill(slab(x0, design.sill - 17, x1, design.sill - 4, 7), colour)


def _headlight(canvas: Canvas, rng: random.Random, design: Design) -> np.ndarray:
    width, height = rng.uniform(34, 44), rng.uniform(28, 34)
    x1, y0 = design.nose + 1, design.belt + 0.1 * (design.nose - design.cabin[3]) + 9
    radii = rng.choice([(20, 20, 20, 20), (6, 16, 6, 24), (8, 12, 8, 8)])
    outline = slab(x1 - width, y0, x1, y0 + height, radii)
    canvas.fill(outline, TRIM)
    canvas.fill(slab(x1 - width + 2, y0 + 2, x1 - 2, y0 + height - 2, radii), (255, 226, 128))
    canvas.fill(ring(x1 - width / 2 + 2, y0 + height / 2, height * 0.32), (255, 246, 204))
    canvas.fill(ring(x1 - width / 2 + 3, y0 + height / 2, height * 0.19), WHITE)
    return outline


def _tail_light(canvas: Canvas, rng: random.Random, design: Design) -> np.ndarray:
    width, height = rng.uniform(28, 34), rng.uniform(30, 38)
    x0, y0 = design.tail - 1, design.belt + rng.uniform(11, 16)
    x1, y1, split = x0 + width, y0 + height, y0 + 0.62 * height
    outline = slab(x0, y0, x1, y1, (5, 11, 11, 5))
    canvas.fill(outline, TRIM)
    canvas.fill(slab(x0 + 2, y0 + 2, x1 - 2, split, (4, 9, 0, 0)), (232, 36, 48))
    canvas.fill(slab(x0 + 2, split + 1.5, x1 - 2, y1 - 2, (0, 0, 9, 4)), (255, 168, 56))
    canvas.fill(slab(x0 + 6, y0 + 6, x1 - 10, y0 + 10, 2), (*WHITE, 150))
    return outline


def _mirror(canvas: Canvas, rng: random.Random, design: Design) -> np.ndarray:
    width, height = rng.uniform(30, 36), rng.uniform(27, 32)
    x1, y1 = design.cabin[3] - rng.uniform(8, 14), design.belt + 6
    x0, y0 = x1 - width, y1 - height
    arm, shell = slab(x1 - 15, y1 - 12, x1, y1, 4), slab(x0, y0, x1 - 3, y1 - 6, (6, 18, 9, 7))
    canvas.fill(arm, INK)
    canvas.fill(shell, INK)
    canvas.fill(slab(x0 + 6, y0 + 2, x1 - 5, y1 - 9, (3, 16, 7, 3)), rng.choice([design.paint, CHROME]))
    canvas.fill(slab(x0 + 9, y0 + 5, x1 - 13, y0 + 8, 2), (*WHITE, 170))
    return np.concatenate([arm, shell])


def _wheels(canvas: Canvas, rng: random.Random, design: Design) -> list[np.ndarray]:
    y, rim, spokes = GROUND - design.wheel, design.wheel * rng.uniform(0.56, 0.7), rng.choice([5, 6, 8, 10])
    metal, has_spokes = rng.choice([CHROME, CHROME, (240, 236, 222), (168, 178, 192)]), rng.random() < 0.65
    tyres = [ring(x, y, design.wheel) for x in design.axles]
    for x, tyre in zip(design.axles, tyres, strict=True):
        canvas.fill(tyre, (46, 50, 62))
        canvas.fill(ring(x, y, rim + 4), INK)
        canvas.fill(ring(x, y, rim), metal)
        canvas.fill(ring(x, y, rim - 3), TRIM if has_spokes else mix(metal, INK, 0.15))
        for tip in ring(x, y, rim - 1, spokes, rng.uniform(0, math.tau)):
            if has_spokes:
                canvas.stroke([(x, y), tip], metal, 28 / spokes)
            else:
                canvas.fill(ring(x + 0.64 * (tip[0] - x), y + 0.64 * (tip[1] - y), rim * 0.11), TRIM)
        canvas.fill(ring(x, y, rim * 0.34), metal)
        canvas.fill(ring(x, y, rim * 0.14), TRIM)
    return tyres
