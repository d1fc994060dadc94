"""`vcjax evaluate`."""

import dataclasses
import uuid
from collections.abc import Sequence

from vcjax.config.fields import Overrides
from vcjax.data import Example, naming
from vcjax.detection import evaluation, photos
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.evaluation import Evaluation
from vcjax.errors import InputError
from vcjax.report import evaluations, page, results, review
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike, announce_device, read_data
from vcjax.workflows.opening import open_detector
from vcjax.writers import coco_scores


def evaluate(data: PathLike, workdir: PathLike, config: Overrides = None) -> Evaluation:
    """Scores the workdir's model on labelled photos, and adds the result to its report, beside those on other data.

    The arguments are those of `detect`. A labelled part that the model does not know scores 0.
    A file from `export` has no report.
    """
    home = Workdir(workdir)
    if home.path.is_file():
        return _evaluate(data, home, config, has_report=False)
    home.detector()  # A folder without a model is refused before anything is written in it.
    with home.writing():  # From before the model is read, so that no other can take its place and its scores.
        return _evaluate(data, home, config, has_report=True)


def _evaluate(data: PathLike, home: Workdir, config: Overrides, *, has_report: bool) -> Evaluation:
    opened = open_detector(home, config)
    detector, dataset = opened.detector, read_data(data, opened.config.data)
    examples = [example for example in dataset.examples if example.labelled]
    labelled = {part.name for example in examples for part in example.parts if not part.ignore}
    if labelled.isdisjoint(detector.parts):
        raise InputError(
            f"{dataset.source} has no labels for the model's parts ({', '.join(detector.parts)}). "
            + ("Match the names with --config.data.rename=old=new." if labelled else "`vcjax detect` needs none.")
        )
    warnings = []
    if seen := sum(example.photo.digest in detector.trained_on for example in examples):
        warnings.append(f"The model was trained on {seen} of these {len(examples)} photos, so the scores are too high.")
    if unknown := sorted(labelled - detector.parts.keys()):
        warnings.append(f"The model does not know {', '.join(unknown)}. --config.data.parts can leave them out.")
    for warning in warnings:
        log.warning("%s", warning)

    announce_device()
    found = _detect_and_explain(detector, examples) if has_report else photos.detect(detector, examples)
    rankings = evaluation.rank(examples, found, [*detector.parts, *unknown])
    scores = evaluation.summarise(examples, found, rankings, detector.threshold)
    scores = dataclasses.replace(scores, coco=coco_scores.average_precisions(examples, found, detector.parts))
    if not has_report:
        return scores
    section = page.Section(f"Evaluation on {dataset.source}")
    section.metrics["data"] = dataset.source
    for warning in warnings:
        section.text(warning, warning=True)
    results.add_scores(section, scores, rankings, detector.threshold)
    command = review.correcting(naming.anchored(dataset.source), home.path)
    review.add_review(section, examples, found, detector.threshold, opened.patches, command)
    home.stage(_stage_name(dataset.source, examples), uuid.uuid4().hex, lambda driver: section.write)
    page.publish(home)
    return scores


def _detect_and_explain(detector: Detector, examples: Sequence[Example]) -> list[list[Detection]]:
    """Explaining is slow, so of many photos only the worst are explained, in a second pass."""
    if len(examples) <= review.MOST_EXPLAINED:
        return photos.detect(detector, examples, explain=True)
    found, threshold = photos.detect(detector, examples), detector.threshold
    believed = ([detection for detection in own if detection.score >= threshold] for own in found)
    worst = review.worst_first([*map(review.judge, examples, believed)], threshold)[: review.MOST_EXPLAINED]
    for index, own in zip(worst, photos.detect(detector, [examples[i] for i in worst], explain=True), strict=True):
        found[index] = own
    return found


def _stage_name(source: str, examples: Sequence[Example]) -> str:
    """Data is the same if its place, photos and parts are. So correcting its labels replaces its evaluation."""
    parts = sorted({part for example in examples for part in example.labelled})
    identity = {
        "place": str(path.resolve()) if (path := naming.path_of(source)) else source,
        "photos": sorted(e.photo.digest for e in examples),
        "parts": parts,
    }
    return f"{evaluations.STAGE}-{files.fingerprint(identity)[:8]}"
