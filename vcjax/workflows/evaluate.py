"""`vcjax evaluate`."""

import uuid

from vcjax.config.fields import Overrides
from vcjax.detection import evaluation, photos
from vcjax.detection.evaluation import Evaluation
from vcjax.errors import InputError
from vcjax.report import page, results
from vcjax.runtime.progress import log
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike, announce_device, read_data
from vcjax.workflows.model import select
from vcjax.workflows.opening import open_detector


def evaluate(data: PathLike, workdir: PathLike, config: Overrides = None) -> Evaluation:
    """Scores the workdir's model on labelled photos, and adds the result to its report.

    The arguments are those of `detect`. A labelled part that the model does not know scores 0.
    """
    home = Workdir(workdir)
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

    with home.writing():
        announce_device()
        parts = [*detector.parts, *unknown]
        detections = photos.detect(detector, examples)
        rankings = evaluation.rank(examples, detections, parts)
        scores = evaluation.summarise(examples, detections, rankings, detector.threshold)
        section = page.Section(f"Evaluation on {dataset.source}")
        for warning in warnings:
            section.text(warning, warning=True)
        results.add_scores(section, scores, rankings, detector.threshold)
        shown = results.spread(examples)
        found = [select(own, detector.threshold, False) for own in photos.detect(detector, shown, explain=True)]
        results.add_pictures(section, shown, found, parts, opened.patches)
        home.stage("evaluation", uuid.uuid4().hex, lambda driver: section.write)
        page.publish(home)
    return scores
