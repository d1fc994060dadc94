"""`vcjax occlude`: pastes occluders over the objects of any data set."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from vcjax.config.fields import Overrides
from vcjax.config.resolving import resolve
from vcjax.data import Dataset
from vcjax.data.export import files_at
from vcjax.data.occlusion import sources
from vcjax.data.occlusion.copying import write_copy
from vcjax.data.occlusion.severity import Severity
from vcjax.runtime.progress import log, track
from vcjax.workflows.inputs import PathLike, read_data


def occlude(
    data: PathLike,
    config: Overrides = None,
    *,
    occluders: PathLike,
    out: PathLike,
    level: int | None = None,
    count: int | None = None,
    hidden: tuple[float, float] | None = None,
    exclude: Sequence[str] = (),
    allow_lookalikes: bool = False,
) -> Dataset:
    """Writes a copy of `data` with occluders over its objects, as the paper's VehicleOcclusion was made.

    Args:
        data: The photos, with or without labels. One with no object label is occluded as a whole.
        config: As for `train`. Only `seed` and the `data` section are used.
        occluders: Labels with masks, a folder of VOC segmentations, or pictures with a transparent background.
        out: The folder for `images/`, `masks/` and `annotations.json`. Only an earlier copy there is replaced.
        level: 1, 5 or 9, for 2, 3 or 4 occluders that hide 20-40, 40-60 or 60-80% of each object.
        count: The number of occluders for each object, instead of the level's.
        hidden: The least and the most of each object to hide, from 0 to 1, instead of the level's range.
        exclude: Classes not to use as occluders.
        allow_lookalikes: Whether vehicles, and the classes of `data`'s own objects, may be occluders.

    Returns:
        The copy, with `data`'s ids. Every label says how much of it is `hidden`.

    Raises:
        InputError: If the range cannot be met, or a file in `out` is in the way. No file in `out` has then changed.
    """
    severity, settings = Severity.of(level, count, hidden), resolve(config)
    dataset = read_data(data, settings.data)
    objects = {label.name for example in dataset.examples for label in example.objects}
    stock = sources.without(
        sources.read(occluders, skip_bad=settings.data.skip_bad, tfds_dir=settings.data.tfds_dir),
        [exclude] if isinstance(exclude, str) else exclude,
        () if allow_lookalikes else {*sources.VEHICLES, *objects},
        os.fspath(occluders),
    )
    log.info("Using %d occluders of %d classes.", len(stock), len({occluder.name for occluder in stock}))
    if without_object := sum(not example.objects for example in dataset.examples):
        log.info("%d photos have no object label, so the whole photo counts as the object.", without_object)

    folder = Path(out).expanduser()
    progress = functools.partial(track, description="Occluding")
    inputs = [example.photo.path for example in dataset.examples if example.photo.path]
    inputs += files_at(occluders) if Path(occluders).expanduser().resolve().is_relative_to(folder.resolve()) else []
    seed, skip_bad = settings.seed, settings.data.skip_bad
    copy = write_copy(dataset, stock, severity, folder, seed=seed, inputs=inputs, skip_bad=skip_bad, progress=progress)
    for sentence in copy.skipped:
        log.warning("Skipped: %s", sentence)
    for source in (data, occluders):
        if folder.resolve().is_relative_to(Path(source).expanduser().resolve()):
            log.warning("%s lies inside %s, and will be read as part of it. Move it before using that.", out, source)
    return copy
