"""Drawn occluders, for training views. They are blobs filled with overlapping shapes, and show no real thing."""

import functools

import numpy as np
from jaxtyping import Bool, Int, UInt8
from PIL import Image, ImageDraw

_BLOBS = 2, 4
_HARMONICS = np.arange(2, 9)
_RAGGEDNESS = 0.4
_SHAPES = 120
_TEXTURES, _SIDE = 64, 256  # Drawing one takes far longer than varying it.


def blobs(
    random: np.random.Generator, thing: Bool[np.ndarray, "height width"], hidden: float
) -> Int[np.ndarray, "height width"]:
    """The number of the blob at each pixel, from 1; or 0. They hide a share of a thing, and some round it."""
    (height, width), on_it, distances = thing.shape, np.argwhere(thing), []
    places = (np.arange(width) + 1j * np.arange(height)[:, None]).astype(np.complex64)
    for _ in range(random.integers(_BLOBS[0], _BLOBS[1] + 1)):
        y, x = random.uniform(on_it.min(0), on_it.max(0) + 1)
        offsets = (places - complex(x, y)) * complex(np.exp(2j * np.pi * random.random()))
        stretch = float(np.exp(random.normal(0, 0.4)))
        offsets = offsets.real * stretch + 1j * offsets.imag / stretch
        angles = np.linspace(-np.pi, np.pi, 181)
        waves = np.cos(angles[:, None] * _HARMONICS + random.uniform(0, 2 * np.pi, len(_HARMONICS)))
        radii = np.exp(waves @ random.normal(0, _RAGGEDNESS / _HARMONICS) + random.normal(0, 0.2))
        distances.append(abs(offsets) / np.interp(np.angle(offsets), angles, radii))
    nearest = np.min(distances, axis=0)
    return (1 + np.argmin(distances, axis=0)) * (nearest < np.quantile(nearest[thing], hidden))


def paste(
    seed: int, pixels: UInt8[np.ndarray, "height width 3"], numbers: np.ndarray
) -> UInt8[np.ndarray, "height width 3"]:
    """Fills each blob with a texture of its own. The blobs' `numbers` may have any size."""
    (height, width), pixels = pixels.shape[:2], pixels.copy()
    numbers = np.asarray(Image.fromarray(numbers.astype(np.uint8)).resize((width, height), Image.Resampling.NEAREST))
    for number in range(1, numbers.max() + 1):
        random = np.random.default_rng([seed, number])
        texture = np.rot90(_texture(random.integers(_TEXTURES)), int(random.integers(4)))[..., random.permutation(3)]
        piece = (*random.uniform(0, 0.3 * _SIDE, 2), *random.uniform(0.7 * _SIDE, _SIDE, 2))
        resized = Image.fromarray(texture).resize((width, height), Image.Resampling.BILINEAR, piece)
        np.copyto(pixels, np.asarray(resized), where=(numbers == number)[..., None])
    return pixels


@functools.cache
def _texture(seed: int) -> UInt8[np.ndarray, "side side 3"]:
    """Ever smaller shapes in a few colours, under noise of every scale: a photo's statistics, without its meaning."""
    random = np.random.default_rng(seed)
    palette = random.uniform(20, 235, (4, 1)) + random.normal(0, 35, (4, 3)) + random.normal(0, 25, 3)
    canvas = Image.new("RGB", (_SIDE, _SIDE), tuple(palette[0].clip(0, 255).astype(int).tolist()))
    draw = ImageDraw.Draw(canvas)
    for rank in range(1, random.integers(_SHAPES // 10, _SHAPES)):
        center, radius = random.random(2) * _SIDE, 0.5 * _SIDE / rank**0.6
        colour = tuple((random.choice(palette) + random.normal(0, 15)).clip(0, 255).astype(int).tolist())
        if random.random() < 0.5:
            reach = radius * random.uniform(0.3, 1, 2)
            draw.ellipse([*(center - reach), *(center + reach)], colour)
        else:
            draw.polygon((center + random.normal(0, radius, (4, 2))).ravel().tolist(), colour)
    pixels = np.asarray(canvas, np.float32)
    for side in (4, 12, 36, 108):
        noise = Image.fromarray(random.normal(0, random.uniform(0, 20), (side, side)).astype(np.float32))
        pixels = pixels + np.asarray(noise.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))[..., None]
    return pixels.clip(0, 255).astype(np.uint8)
