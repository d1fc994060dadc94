"""What stands in front of a vehicle: bushes, trees, signs, crates and fences."""

import itertools
import math
import random

import numpy as np
from PIL import Image

from vcjax.data.vehicles.canvas import INK, WHITE, Canvas, Colour, mix, ring, rounded, slab

HIDDEN = (0.3, 0.6)
FOOT = 221  # nearer than the vehicle's wheels
LEAVES = ((54, 138, 78), (84, 152, 62), (38, 122, 96), (206, 124, 44))
WOODS = ((204, 152, 92), (176, 124, 76), (222, 184, 128))


def in_front_of(rng: random.Random, body: np.ndarray) -> Image.Image:
    """A clear layer with props on it, which hide a share of the mask `body` that lies within `HIDDEN`."""
    height, width = body.shape
    wanted = rng.uniform(HIDDEN[0], HIDDEN[1] - 0.12)  # leaves room for the last prop
    layer, hidden = Image.new("RGBA", (width, height)), 0.0
    places: list[float] = []
    painters = itertools.cycle(rng.sample([_bush, _tree, _sign, _crates, _fence], 5))
    while hidden < wanted:
        # The freest of a few places, so that props spread out rather than pile up.
        candidates = [rng.uniform(0.06, 0.94) * width for _ in range(3)]
        x = max(candidates, key=lambda x: min((abs(x - place) for place in places), default=0))
        canvas = Canvas("RGBA", width, height)
        next(painters)(canvas, rng, x)
        trial = Image.alpha_composite(layer, canvas.finished())
        share = covered(trial)[body].mean()
        if share <= HIDDEN[1]:
            layer, hidden = trial, share
            places.append(x)
    return layer


def covered(layer: Image.Image) -> np.ndarray:
    return np.asarray(layer.getchannel("A")) > 127


def _foliage(canvas: Canvas, rng: random.Random, x: float, y: float, half_width: float, half_height: float) -> None:
    """Clumps of leaves, lighter towards the top left."""
    leaf = rng.choice(LEAVES)
    for spread, colour in ((1.0, mix(leaf, INK, 0.3)), (0.8, leaf), (0.45, mix(leaf, (236, 240, 140), 0.25))):
        centre = np.array([x, y]) - (1 - spread) * np.array([0.3 * half_width, 0.5 * half_height])
        reach = spread * np.array([half_width - 14, half_height - 14])
        rim = centre + reach * ring(0, 0, 1, 13, rng.uniform(0, math.tau))
        canvas.fill(rim, colour)
        for clump_x, clump_y in rim:
            canvas.fill(ring(clump_x, clump_y, rng.uniform(14, 21) * math.sqrt(spread)), colour)
    for _ in range(40):
        angle, distance = rng.uniform(0, math.tau), 0.85 * math.sqrt(rng.random())
        spot = x + distance * half_width * math.cos(angle), y + distance * half_height * math.sin(angle)
        canvas.fill(ring(*spot, rng.uniform(2.5, 4.5), 5, angle), mix(leaf, rng.choice([WHITE, INK]), 0.22))


def _bush(canvas: Canvas, rng: random.Random, x: float) -> None:
    half_height = rng.uniform(48, 68)
    _foliage(canvas, rng, x, FOOT + 14 - half_height, rng.uniform(52, 76), half_height)


def _tree(canvas: Canvas, rng: random.Random, x: float) -> None:
    y, bark = rng.uniform(48, 84), (112, 78, 56)
    canvas.fill([(x - 7, y), (x + 7, y), (x + 11, FOOT), (x - 11, FOOT)], bark)
    canvas.fill([(x + 2, y), (x + 7, y), (x + 11, FOOT), (x + 3, FOOT)], mix(bark, INK, 0.3))
    _foliage(canvas, rng, x, y, rng.uniform(50, 68), rng.uniform(48, 62))


def _sign(canvas: Canvas, rng: random.Random, x: float) -> None:
    y, size = rng.uniform(68, 116), rng.uniform(44, 56)
    canvas.fill(slab(x - 4, y, x + 4, FOOT), (150, 158, 170))
    canvas.fill(slab(x - 13, FOOT - 6, x + 13, FOOT + 1, 4), (96, 104, 118))
    boards: list[tuple[int, Colour, Colour]] = [
        (4, (252, 200, 40), INK),
        (8, (212, 44, 52), WHITE),
        (32, (32, 102, 200), WHITE),
    ]
    corners, face, mark = rng.choice(boards)
    turn, size = (0, 1.2 * size) if corners == 4 else (math.pi / 8, size)
    for share, colour in ((1, face), (0.93, mark), (0.85, face)):
        canvas.fill(rounded(ring(x, y, share * size, corners, turn), 8), colour)
    arrow = [(-4, -1), (1, -1), (1, -3), (5, 0), (1, 3), (1, 1), (-4, 1)]
    bar = [(-5, -1.2), (5, -1.2), (5, 1.2), (-5, 1.2)]
    symbol = np.array(bar if corners == 8 else arrow) * (rng.choice([-1, 1]), 1)
    canvas.fill((x, y) + symbol * size / 9, mark)


def _crates(canvas: Canvas, rng: random.Random, x: float) -> None:
    bottom: float = FOOT
    for size in (rng.uniform(80, 100), rng.uniform(58, 76)):
        wood, left = rng.choice(WOODS), x - size / 2 + rng.uniform(-9, 9)
        x0, y0, x1, y1 = left + 9, bottom - size + 9, left + size - 9, bottom - 9
        canvas.fill(slab(left, bottom - size, left + size, bottom, 3), mix(wood, INK, 0.45))
        canvas.fill(slab(x0 - 7.5, y0 - 7.5, x1 + 7.5, y1 + 7.5, 2), wood)
        canvas.fill(slab(x0, y0, x1, y1), mix(wood, INK, 0.2))
        for y in np.linspace(y0, y1, 5):
            canvas.stroke([(x0, y), (x1, y)], mix(wood, INK, 0.45), 1.3)
        canvas.stroke([(x0, y1), (x1, y0)], wood, 9)
        bottom -= size


def _fence(canvas: Canvas, rng: random.Random, x: float) -> None:
    wood, top, planks = rng.choice(WOODS), rng.uniform(84, 124), rng.randint(4, 6)
    left = x - 12 * planks
    for y in (top + 26, FOOT - 30):
        canvas.fill(slab(left - 4, y, left + 24 * planks + 1, y + 10), mix(wood, INK, 0.4))
    for x0 in left + 24 * np.arange(planks):
        plank = [(x0, top + 10), (x0 + 10.5, top), (x0 + 21, top + 10), (x0 + 21, FOOT), (x0, FOOT)]
        canvas.fill(plank, mix(wood, WHITE, rng.uniform(0, 0.2)))
        canvas.fill(slab(x0 + 17, top + 10, x0 + 21, FOOT), mix(wood, INK, 0.18))
        for y in (top + 31, FOOT - 25):
            canvas.fill(ring(x0 + 9, y, 1.6, 8), mix(wood, INK, 0.6))
