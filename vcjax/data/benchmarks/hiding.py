"""Harder copies of a split: its objects under COCO's, or far away in COCO's scenes."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.spatial import ConvexHull

from vcjax.data.benchmarks.building import Build, Json
from vcjax.data.benchmarks.sources import open_photo
from vcjax.data.occlusion.severity import LEVELS
from vcjax.data.shapes import Outline, Size
from vcjax.runtime.progress import track

SCENE, _FAR_SCENE = (512, 384), (1280, 960)
# Tests get other photos of COCO than what constants are chosen on.
_COCO_SPLITS = {"test": "val2017", "val": "train2017"}
_SMALLEST_OCCLUDER, _MOST_FAR_PHOTOS = 2500, 40


class Occluder(NamedTuple):
    picture: Image.Image
    area: int


def filled(size: Size, polygons: Sequence[np.ndarray | list[float]]) -> Image.Image:
    mask = Image.new("L", size)
    for corners in polygons:
        ImageDraw.Draw(mask).polygon(np.ravel(corners).tolist(), fill=255)
    return mask


def hull(size: Size, points: np.ndarray) -> Image.Image:
    return filled(size, [points[ConvexHull(points).vertices]])


def original(build: Build) -> None:
    """COCO's own labels, for `vcjax occlude`."""
    repository, folder = build.repository("coco"), f"{build.split}2017"
    document = repository.json(f"tiny_coco/annotations/instances_{folder}.json")
    build.copy(document, repository.fetch(f"tiny_coco/{folder}/{image['file_name']}" for image in document["images"]))


def occluders(build: Build, without: Collection[str] = ()) -> list[Occluder]:
    """No vehicle or person is among them, and nothing of the supercategories `without`."""
    document, photos = _coco(build)
    banned = {kind["id"] for kind in document["categories"] if kind["supercategory"] in {"vehicle", "person", *without}}
    found = []
    for thing in document["annotations"]:
        if thing["category_id"] not in banned and not thing["iscrowd"] and thing["area"] >= _SMALLEST_OCCLUDER:
            picture = photos[thing["image_id"]].copy()
            picture.putalpha(mask := filled(picture.size, thing["segmentation"]))
            found.append(Occluder(picture.crop(mask.getbbox()), int(np.count_nonzero(np.asarray(mask)))))
    return found


def scenes(build: Build) -> list[Image.Image]:
    """The photos with no vehicle."""
    document, photos = _coco(build)
    vehicles = {kind["id"] for kind in document["categories"] if kind["supercategory"] == "vehicle"}
    banned = {thing["image_id"] for thing in document["annotations"] if thing["category_id"] in vehicles}
    return [ImageOps.fit(photo, SCENE) for id, photo in photos.items() if id not in banned]


def cover(
    photo: Image.Image,
    thing: np.ndarray,
    within: Sequence[int],
    stock: list[Occluder],
    level: int,
    rng: np.random.Generator,
) -> tuple[Image.Image, np.ndarray]:
    """A photo with a level's share of `thing` hidden, and where that is. The occluders are centred `within` a box."""
    count, least, most = dataclasses.astuple(LEVELS[level])
    x0, y0, x1, y1 = within
    while True:
        result, cover = photo.copy(), Image.new("L", photo.size)
        for picture, area in (stock[index] for index in rng.choice(len(stock), count, replace=False)):
            scale = (thing.sum() * (least + most) / 2 / count * rng.uniform(0.8, 2.6) / area) ** 0.5
            width, height = (max(1, round(side * scale)) for side in picture.size)
            picture = picture.resize((width, height), Image.Resampling.BICUBIC)
            at = int(rng.integers(x0, x1)) - width // 2, int(rng.integers(y0, y1)) - height // 2
            solid = Image.fromarray(np.asarray(picture)[..., 3] > 127)
            result.paste(picture.convert("RGB"), at, solid)
            cover.paste(255, at, solid)
        if least <= (hidden := np.asarray(cover) > 0)[thing].mean() < most:
            return result, hidden


def covered(build: Build, also_without: Collection[str] = ()) -> None:
    """Hides part of the hull of each photo's labels, and says of every label how much of it that hides."""
    split, level = build.split.split("-l")
    (folder, document), stock = build.sibling(split), occluders(build, also_without)
    rng = np.random.default_rng(int(level))
    for image in track(document["images"], f"Building {build.name}"):
        labels, photo = _labels_of(image, document), open_photo(folder / image["file_name"])
        thing = hull(photo.size, _points_in(labels))
        photo, hidden = cover(photo, np.asarray(thing) > 0, thing.getbbox() or (), stock, int(level), rng)
        build.save(photo, image["file_name"], quality=88)
        for label in labels:
            if "keypoints" in label:
                points = np.reshape(label["keypoints"], (-1, 3))
                x, y = np.clip(points[:, :2].astype(int), 0, np.subtract(photo.size, 1)).T
                points[(points[:, 2] > 0) & hidden[y, x], 2] = 1
                label["keypoints"] = points.ravel().tolist()
            else:
                label["occluded_fraction"] = round(float(hidden[_mask(label)].mean()), 2)
    build.finish(document)


def far(build: Build) -> None:
    """Sets each object in a scene, at 15 to 35% of its width."""
    (folder, document), backgrounds = build.sibling(build.split.removesuffix("-far")), scenes(build)
    rng, images, kept = np.random.default_rng(0), document["images"][:_MOST_FAR_PHOTOS], []
    for number, image in enumerate(track(images, f"Building {build.name}")):
        labels, photo = _labels_of(image, document), open_photo(folder / image["file_name"])
        points = _points_in(labels)
        scale = rng.uniform(0.15, 0.35) * _FAR_SCENE[0] / np.ptp(points, axis=0).max()
        size, points = (round(photo.width * scale), round(photo.height * scale)), points * scale
        left, top = rng.integers(20 - points.min(0), np.subtract(_FAR_SCENE, 20) - points.max(0)).tolist()
        soft = hull(size, points).filter(ImageFilter.MaxFilter(21)).filter(ImageFilter.GaussianBlur(4))
        scene = ImageOps.fit(backgrounds[number % len(backgrounds)], _FAR_SCENE)
        scene.paste(photo.resize(size, Image.Resampling.LANCZOS), (left, top), soft)
        build.save(scene, image["file_name"], quality=82)
        image["width"], image["height"] = _FAR_SCENE
        for label in labels:
            small = Image.fromarray(_mask(label)).convert("L").resize(size, Image.Resampling.BILINEAR)
            (mask := Image.new("L", _FAR_SCENE)).paste(small, (left, top))
            bbox = np.multiply(label["bbox"], scale) + (left, top, 0, 0)  # noqa: RUF005, since it is a sum
            place = {"bbox": bbox.round(1).tolist(), "area": round(bbox[2] * bbox[3], 1)}
            kept.append(label | place | {"segmentation": Outline.of(np.asarray(mask) > 127).segmentation})
    build.finish(document | {"images": images, "annotations": kept})


def _coco(build: Build) -> tuple[Json, dict[int, Image.Image]]:
    repository, folder = build.repository("coco"), _COCO_SPLITS[build.split.partition("-")[0]]
    document = repository.json(f"tiny_coco/annotations/instances_{folder}.json")
    paths = {image["id"]: f"tiny_coco/{folder}/{image['file_name']}" for image in document["images"]}
    return document, dict(zip(paths, repository.photos(paths.values()), strict=True))


def _labels_of(image: Json, document: Json) -> list[Json]:
    return [label for label in document["annotations"] if label["image_id"] == image["id"]]


def _mask(label: Json) -> np.ndarray:
    return Outline(runs := label["segmentation"], runs["size"][::-1])()


def _points_in(labels: list[Json]) -> np.ndarray:
    """The labelled keypoints, or every seventh pixel of the masks."""
    if "keypoints" in labels[0]:
        points = np.concatenate([np.reshape(label["keypoints"], (-1, 3)) for label in labels])
        return points[points[:, 2] > 0, :2]
    return np.concatenate([np.argwhere(_mask(label))[::7, ::-1] for label in labels])
