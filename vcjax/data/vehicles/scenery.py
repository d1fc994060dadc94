"""What lies behind a vehicle: a sky, a town or hills in the haze, and a road."""

import math
import random

import numpy as np

from vcjax.data.vehicles.canvas import WHITE, Canvas, Colour, mix, ring, slab

SKIES = (  # overhead, at the horizon, and the colour of what is far away
    ((132, 196, 242), (226, 242, 250), (112, 150, 190)),
    ((150, 214, 226), (244, 246, 226), (96, 160, 150)),
    ((250, 190, 160), (255, 238, 204), (190, 134, 138)),
    ((178, 176, 232), (253, 224, 214), (128, 120, 178)),
    ((190, 204, 218), (238, 241, 243), (126, 142, 162)),
)
ROADS = ((104, 112, 128), (128, 132, 140), (142, 134, 130))


def paint(canvas: Canvas, rng: random.Random) -> None:
    overhead, haze, distant = rng.choice(SKIES)
    horizon = rng.uniform(158, 174)
    canvas.fade(0, horizon, overhead, haze)
    for _ in range(rng.randint(1, 4)):
        _cloud(canvas, rng, mix(overhead, WHITE, 0.75))
    skyline = rng.choice([_town, _hills])
    skyline(canvas, rng, horizon, 130, mix(haze, distant, 0.35))
    skyline(canvas, rng, horizon, 85, mix(haze, distant, 0.62))
    road = rng.choice(ROADS)
    canvas.fade(horizon, canvas.height, mix(road, haze, 0.25), road)
    canvas.fill(slab(0, horizon - 2, canvas.width, horizon + 7), mix(road, haze, 0.7))
    for x in range(-rng.randrange(96), canvas.width, 96):
        canvas.fill(slab(x, canvas.height - 7, x + 52, canvas.height - 4), (*WHITE, 170))


def _cloud(canvas: Canvas, rng: random.Random, colour: Colour) -> None:
    x, y, size = rng.uniform(0, canvas.width), rng.uniform(18, 60), rng.uniform(9, 16)
    canvas.fill(slab(x - 2.6 * size, y, x + 2.6 * size, y + size, size), colour)
    canvas.fill(ring(x - 0.6 * size, y - 0.1 * size, size), colour)
    canvas.fill(ring(x + 0.8 * size, y + 0.1 * size, 0.75 * size), colour)


def _town(canvas: Canvas, rng: random.Random, horizon: float, tallest: float, colour: Colour) -> None:
    x = -rng.randrange(30)
    while x < canvas.width:
        width, top = 13 * rng.randint(2, 5) + 7, horizon - tallest * rng.uniform(0.4, 1.1)
        canvas.fill([(x, top), (x + width, top), (x + width, horizon), (x, horizon)], colour)
        for left in range(x + 7, x + width - 7, 13):
            for y in range(int(top) + 8, int(horizon) - 10, 16):
                canvas.stroke([(left, y + 4), (left + 6, y + 4)], mix(colour, WHITE, rng.uniform(0.1, 0.4)), 8)
        x += width + rng.randrange(18)


def _hills(canvas: Canvas, rng: random.Random, horizon: float, tallest: float, colour: Colour) -> None:
    x = np.linspace(0, canvas.width, 80)
    waves = sum(size * np.sin(x / rng.uniform(220, 340) / size + rng.uniform(0, math.tau)) for size in (0.24, 0.09))
    ridge = np.stack([x, horizon - tallest * (0.67 + waves)], axis=1)
    canvas.fill(np.concatenate([ridge, [(canvas.width, horizon), (0, horizon)]]), colour)
