"""`vcjax detect`."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from vcjax.config.fields import Overrides
from vcjax.config.options import DataOptions
from vcjax.data import Dataset, Example
from vcjax.data.video import Video, is_video
from vcjax.detection import photos
from vcjax.detection.detections import Detection
from vcjax.errors import InputError, require_range
from vcjax.runtime.progress import log, track
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike, announce_device, read_data
from vcjax.workflows.model import select
from vcjax.workflows.opening import open_detector
from vcjax.writers import catalog
from vcjax.writers.base import Found, Job, Result
from vcjax.writers.results import category_ids, to_result

_MOST_NAMED = 3  # Unfamiliar photos.


def detect(
    data: PathLike,
    workdir: PathLike,
    config: Overrides = None,
    *,
    out: PathLike | None = None,
    csv: PathLike | None = None,
    draw: PathLike | None = None,
    write: Mapping[str, PathLike] | None = None,
    min_score: float | Literal["auto"] = 0.0,
    visible_only: bool = False,
    explain: bool = False,
) -> list[Result]:
    """Finds the model's parts in every photo of `data`.

    Args:
        data: A photo, a video, a folder, an annotation file, or `tfds:NAME`. Of its labels, only objects are used.
        workdir: Where `train` or `ask` left the model, or a file from `export`.
        config: As for `train`, but only `data`, `scale`, and the backbone's weights and precision may change.
        out: A JSON file for the results.
        csv: A CSV file for the same.
        draw: A folder for the photos with detections drawn on them, from the model's threshold or `min_score`.
            For a video it may be an MP4 file.
        write: More files, by format: `keypoints` for COCO's keypoint results, `deeplabcut` for a CSV with a row for
            each frame, and `dataset` for the confident detections as COCO labels to correct.
        min_score: Leaves out weaker detections. AP needs them all; "auto" is the model's threshold.
        visible_only: Keeps only those whose visibility is `visible`.
        explain: Adds an explanation to those that reach the model's threshold.

    Returns:
        COCO results.

    Raises:
        InputError: For a photo that cannot be read, once the others' results are written; unless `data.skip_bad`.
    """
    outputs = catalog.named([("results", out), ("table", csv), ("pictures", draw), *(write or {}).items()])
    return list(stream(data, workdir, config, outputs, min_score, visible_only, explain))


def stream(
    data: PathLike,
    workdir: PathLike,
    config: Overrides,
    outputs: catalog.Wanted,
    min_score: float | Literal["auto"],
    visible_only: bool,
    explain: bool,
) -> Iterator[Result]:
    """`detect`, keeping nothing. The files take their place once it is exhausted."""
    if min_score != "auto":
        require_range("The least score", min_score, 0, 1)
    opened = open_detector(Workdir(workdir), config)
    detector, options = opened.detector, opened.config.data
    path = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    video = Video.at(path) if path and is_video(path) else None
    dataset, faults = (Dataset(str(data), "video", ()), []) if video else _read_what_can_be(data, options)
    examples, count = (_frames(video, faults), video.length) if video else (dataset.examples, len(dataset.examples))
    ids = category_ids(dataset, {name: part.id for name, part in detector.parts.items()})
    job = Job(dataset, detector.parts, ids, video, any(not expert.framing.crops for expert in detector.experts))
    least = detector.threshold if min_score == "auto" else min_score
    total = confident = unfamiliar = 0
    with catalog.writing(outputs, job) as write:
        announce_device()
        outcomes = photos.outcomes(detector, examples, explain=explain)
        for example, found in track(outcomes, "Detecting", count):
            if isinstance(found, InputError):
                faults.append(str(found))
                continue
            if _is_unfamiliar(found, detector.threshold) and (unfamiliar := unfamiliar + 1) <= _MOST_NAMED:
                log.warning("%s is unlike the training photos as a whole, so expect less of it.", example.photo.name)
            found = select(found, least, visible_only)
            results = [to_result(example, detection, ids) for detection in found]
            write(Found(example, found, results, select(found, least or detector.threshold, False)))
            total, confident = total + len(found), confident + len(select(found, detector.threshold, False))
            yield from results
    log.info("%d detections, of which %d reach the threshold of %.2f.", total, confident, detector.threshold)
    if unfamiliar > _MOST_NAMED:
        log.warning("In all, %d photos are unlike the training photos. Label a few of them too.", unfamiliar)
    if faults and not options.skip_bad:
        raise InputError("\n".join([*faults, "The results leave that out, and hold all the rest."]))
    for fault in faults:
        log.warning("Skipped: %s", fault)


def _is_unfamiliar(found: list[Detection], threshold: float) -> bool:
    """New surroundings are not worth a warning, as long as the parts in them are recognised."""
    best = select(found, threshold, False) or found[:1]
    return bool(best) and 3 * sum(detection.visibility == "unfamiliar" for detection in best) >= len(best)


def _frames(video: Video, faults: list[str]) -> Iterator[Example]:
    """The frames up to any damage, which joins `faults`."""
    try:
        yield from video.frames()
    except InputError as error:
        faults.append(str(error))


def _read_what_can_be(data: PathLike, options: DataOptions) -> tuple[Dataset, list[str]]:
    """DATA, and why any of it cannot be read."""
    try:
        return read_data(data, options), []
    except InputError as error:
        try:
            rest = read_data(data, dataclasses.replace(options, skip_bad=True), quiet=True)
        except InputError:
            raise error from None
        return rest, [*rest.skipped] or [str(error)]
