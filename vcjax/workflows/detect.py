"""`vcjax detect`."""

from pathlib import Path
from typing import Literal

from vcjax.errors import InputError, require_range
from vcjax.pipeline import devices
from vcjax.pipeline.fields import Overrides
from vcjax.pipeline.progress import log
from vcjax.pipeline.workdir import Workdir
from vcjax.workflows import outputs
from vcjax.workflows.inputs import PathLike, announce_device, read_data
from vcjax.workflows.model import open_detector, select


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
) -> list[outputs.Result]:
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
    """
    if min_score != "auto":
        require_range("The least score", min_score, 0, 1)
    if out and csv and Path(out).resolve() == Path(csv).resolve():
        raise InputError(f"{out} cannot hold both the JSON and the CSV.")
    if out:
        outputs.check_results_path(Path(out))
    if csv:
        outputs.check_csv_path(Path(csv))
    settings, detector = open_detector(Workdir(workdir), config)
    dataset = read_data(data, settings.data)
    pictures = outputs.picture_paths(Path(draw), dataset.examples) if draw else []
    announce_device()

    least = detector.threshold if min_score == "auto" else min_score
    found = [select(own, least, visible_only) for own in detector.detect(dataset.examples, explain=explain)]
    ids = outputs.category_ids(dataset, detector.parts)
    results = [outputs.to_result(e, d, ids) for e, own in zip(dataset.examples, found, strict=True) for d in own]
    confident = sum(result["score"] >= detector.threshold for result in results)
    log.info("%d detections, of which %d reach the threshold of %.2f.", len(results), confident, detector.threshold)

    if out and devices.is_leader():
        outputs.write_results(Path(out), results)
    if csv and devices.is_leader():
        outputs.write_csv(Path(csv), results)
    if draw and devices.is_leader():
        from vcjax.report.drawing import draw_detections  # matplotlib is slow to import.

        shown = zip(dataset.examples, (select(own, least or detector.threshold, False) for own in found), strict=True)
        outputs.write_pictures(pictures, (draw_detections(e.photo.read(), own, [*detector.parts]) for e, own in shown))
    return results
