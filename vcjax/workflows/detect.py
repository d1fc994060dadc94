"""`vcjax detect`."""

import dataclasses
from collections.abc import Iterator
from typing import Literal

from vcjax.config.fields import Overrides
from vcjax.config.options import DataOptions
from vcjax.data import Dataset
from vcjax.detection import photos
from vcjax.errors import InputError, require_range
from vcjax.runtime.progress import log, track
from vcjax.store.workdir import Workdir
from vcjax.workflows.coco_results import Result, category_ids, to_result
from vcjax.workflows.inputs import PathLike, announce_device, read_data
from vcjax.workflows.model import select
from vcjax.workflows.opening import open_detector
from vcjax.workflows.outputs import Outputs


def detect(
    data: PathLike,
    workdir: PathLike,
    config: Overrides = None,
    *,
    out: PathLike | None = None,
    csv: PathLike | None = None,
    draw: PathLike | None = None,
    min_score: float | Literal["auto"] = 0.0,
    visible_only: bool = False,
    explain: bool = False,
) -> list[Result]:
    """Finds the model's parts in every photo of `data`.

    Args:
        data: A photo, a folder, an annotation file, or `tfds:NAME`. Of its labels, only objects are used.
        workdir: Where `train` or `ask` left the model.
        config: As for `train`, but only `data`, `scale`, `backbone.weights` and `backbone.precision` may change.
        out: A JSON file for the results.
        csv: A CSV file for the same.
        draw: A folder for the photos with detections drawn on them, from the model's threshold or `min_score`.
        min_score: Leaves out weaker detections. AP needs them all; "auto" is the model's threshold.
        visible_only: Leaves out those that are partly hidden or inferred.
        explain: Adds an explanation to those that reach the model's threshold.

    Returns:
        COCO results.

    Raises:
        InputError: For a photo that cannot be read, once the others' results are written; unless `data.skip_bad`.
    """
    return list(stream(data, workdir, config, Outputs.at(out, csv, draw), min_score, visible_only, explain))


def stream(
    data: PathLike,
    workdir: PathLike,
    config: Overrides,
    outputs: Outputs,
    min_score: float | Literal["auto"],
    visible_only: bool,
    explain: bool,
) -> Iterator[Result]:
    """`detect`, keeping nothing. The files take their place once it is exhausted."""
    if min_score != "auto":
        require_range("The least score", min_score, 0, 1)
    opened = open_detector(Workdir(workdir), config)
    detector, options = opened.detector, opened.config.data
    dataset, faults = _read_what_can_be(data, options)
    ids = category_ids(dataset, {name: part.id for name, part in detector.parts.items()})
    least = detector.threshold if min_score == "auto" else min_score
    total = confident = 0
    with outputs.writing(dataset.examples, [*detector.parts]) as write:
        announce_device()
        outcomes = photos.outcomes(detector, dataset.examples, explain=explain)
        for example, found in track(outcomes, "Detecting", len(dataset.examples)):
            if isinstance(found, InputError):
                faults.append(str(found))
                continue
            found = select(found, least, visible_only)
            results = [to_result(example, detection, ids) for detection in found]
            write(example, results, select(found, least or detector.threshold, False))
            total, confident = total + len(found), confident + len(select(found, detector.threshold, False))
            yield from results
    log.info("%d detections, of which %d reach the threshold of %.2f.", total, confident, detector.threshold)
    if faults and not options.skip_bad:
        raise InputError("\n".join([*faults, "The results leave that out, and hold all the rest."]))
    for fault in faults:
        log.warning("Skipped: %s", fault)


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
