"""Occludes one photo, so that the hidden share of each of its objects is in range."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from vcjax.data.example import Example, Label
from vcjax.data.occlusion.occluder import Occluder, opaque
from vcjax.data.occlusion.placement import Stock, propose
from vcjax.data.occlusion.region import Region
from vcjax.data.occlusion.severity import Severity
from vcjax.data.photo import Photo
from vcjax.errors import InputError

_FRESH_STARTS = 4
_DRAWS_FOR_AN_OBJECT = 25


@dataclasses.dataclass(frozen=True)
class Scene:
    """A photo's pixels with occluders on them, the mask `cover` of those, and which they are."""

    pixels: np.ndarray
    cover: np.ndarray
    occluders: tuple[Occluder, ...] = ()


def targets(example: Example) -> list[Region]:
    """What to hide: the photo's objects, or the whole photo if it has none, as a cropped one does not."""
    regions = (Region.of(label, example.photo) for label in example.objects if not label.ignore)
    return [region for region in regions if region] or [Region.whole(example.photo)]


def occlude(seed: int, photo: Photo, regions: Sequence[Region], stock: Stock, severity: Severity) -> Scene:
    """The result depends on the photo's content, and not on its name or on the other photos."""
    rng = np.random.default_rng([seed, int(photo.digest, 16)])
    clear = Scene(photo.read(), np.zeros((photo.height, photo.width), bool))
    regions = sorted(regions, key=lambda region: region.area)
    for start in range(_FRESH_STARTS):
        scene, free = clear, np.ones_like(clear.cover)
        for place, region in enumerate(regions):
            if (next_scene := _hide(rng, stock, severity, scene, regions[: place + 1], free)) is None:
                break
            scene = next_scene
            if start > 0:  # Neighbours get in each other's way, so let later occluders pass behind this object.
                free[region.window] &= ~region.inside
        else:
            return scene
    height, width = region.inside.shape
    raise InputError(
        f"{photo.path or photo.name}: found no way for {severity.count} occluders to hide {severity.low:g} to "
        f"{severity.high:g} of its object of {width}x{height} pixels. Widen the range, change the count, "
        "or use more solid occluders; or set data.skip_bad to leave such photos out."
    )


def measured(label: Label, photo: Photo, cover: np.ndarray) -> Label:
    """The label with its hidden share. One that was already known to be more hidden stays so."""
    if (region := Region.of(label, photo)) is None:
        return label
    return dataclasses.replace(label, hidden=max(round(region.hidden(cover), 4), label.hidden or 0.0))


def _hide(
    rng: np.random.Generator,
    stock: Stock,
    severity: Severity,
    scene: Scene,
    regions: Sequence[Region],
    free: np.ndarray,
) -> Scene | None:
    """Brings the last of `regions` into range and keeps the others there, judged on the photo's own pixels."""
    already = regions[-1].hidden(scene.cover)
    if already >= severity.high:
        return scene if severity.allows(already) else None
    for _ in range(_DRAWS_FOR_AN_OBJECT):
        if (pastes := propose(rng, stock, severity, regions[-1], scene.cover, free)) is None:
            continue
        pixels, cover = scene.pixels.copy(), scene.cover.copy()
        for paste in pastes:
            window, image = paste.on(cover.shape)
            solid = opaque(image.getchannel("A")) & free[window]
            np.copyto(pixels[window], np.asarray(image)[..., :3], where=solid[..., None])
            cover[window] |= solid
        if all(severity.allows(region.hidden(cover)) for region in regions):
            return Scene(pixels, cover, scene.occluders + tuple(paste.occluder for paste in pastes))
    # An object that mostly overlaps another may have no room for more occluders, and no need of them.
    return scene if already > 0 and severity.allows(already) else None
