"""Public benchmarks by name. Each split is built in the cache, on first use, from repositories at pinned commits."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import filelock

from vcjax.data.benchmarks import ade, animals, boxes, cars, hiding
from vcjax.data.benchmarks.building import ANNOTATIONS, Build
from vcjax.errors import InputError
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.cache import cache_folder

_VERSION = "v1"  # Raise it when a recipe changes, so that caches do not keep the old sets.
_THREE = ("train", "val", "test")

Recipe = Callable[[Build], None]


def _each(name: str, splits: tuple[str, ...], recipe: Recipe) -> dict[str, Recipe]:
    return {f"{name}/{split}": recipe for split in splits}


_COVERED = ("val-l5", "val-l9", "test-l5", "test-l9")
RECIPES: dict[str, Recipe] = {
    **_each("car-bench", ("train", "test", "test-l1", "test-l5", "test-l9"), cars.cropped),
    **_each("car-bench", ("test-scaled",), cars.scaled),
    **_each("car-bench", ("ten-a", "ten-b", "ten-c"), cars.ten),
    **_each("car-parts", ("train", "test"), cars.original),
    **_each("cars", _THREE, cars.masks),
    **_each("cars", _COVERED, hiding.covered),
    **_each("cars", ("val-far", "test-far"), hiding.far),
    **_each("cattle", (*_THREE, "val-bars", "test-bars"), animals.cattle),
    **_each("cattle", _COVERED, partial(hiding.covered, also_without=("animal",))),
    **_each("open-field", _THREE, animals.open_field),
    **_each("treadmill", _THREE, animals.treadmill),
    **_each("steel", _THREE, boxes.steel),
    **_each("cells", _THREE, boxes.cells),
    **_each("workers", _THREE, boxes.workers),
    **_each("doors", _THREE, boxes.doors),
    **_each("toilets", _THREE, ade.toilets),
    **_each("lamps", _THREE, ade.lamps),
    **{f"head-bench/{kind}/{split}": animals.heads for kind in animals.SYNSETS for split in ("pool", "test")},
    **_each("occluders", ("train", "val"), hiding.original),
}


def below(name: str) -> list[str]:
    """What may follow a name: the benchmarks, the kinds of one, or its splits."""
    start = f"{name}/".lstrip("/")
    return list(dict.fromkeys(known.removeprefix(start).split("/")[0] for known in RECIPES if known.startswith(start)))


def locate(name: str, split: str = "") -> Path:
    """The folder of `NAME/SPLIT`, which is built if need be. `split` serves if the name has none."""
    if (name := name.strip("/")) not in RECIPES and (name := f"{name}/{split}".strip("/")) not in RECIPES:
        known = name
        while not below(known):
            known = known.rpartition("/")[0]
        choices = ", ".join(f"{known}/{each}".lstrip("/") for each in below(known))
        raise InputError(f"bench:{name}: it is not a benchmark's split, as in bench:cars/train. Choose from {choices}")
    root = cache_folder().absolute() / "benchmarks"
    if _is_whole(folder := root / _VERSION / name):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if not _is_whole(folder):  # Another run may have built it meanwhile.
            log.info("Building bench:%s in %s.", name, folder)
            files.sweep(folder.parent)
            with files.naming(folder), files.partial(folder.parent) as aside:
                RECIPES[name](Build(name, aside, root / "sources", locate))
                shutil.rmtree(folder, ignore_errors=True)
                aside.rename(folder)
    return folder


def _is_whole(folder: Path) -> bool:
    """Anything in a cache may have been deleted."""
    try:
        images = json.loads((folder / ANNOTATIONS).read_bytes())["images"]
    except (OSError, ValueError):
        return False
    return all((folder / image["file_name"]).is_file() for image in images)
