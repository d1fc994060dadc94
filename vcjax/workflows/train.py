"""`vcjax train`."""

import dataclasses
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from vcjax.config.fields import Overrides
from vcjax.detection import evaluation, storage
from vcjax.detection.evaluation import Evaluation
from vcjax.dictionaries import exemplars
from vcjax.dictionaries.storage import backbone_options
from vcjax.features.extractor import Extractor
from vcjax.methods import catalog
from vcjax.report import page, results
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log
from vcjax.store.workdir import Workdir
from vcjax.training.fitting import Training
from vcjax.training.plan import Plan
from vcjax.workflows.inputs import PathLike, announce_device, learning_config, read_data


def train(data: PathLike, workdir: PathLike, config: Overrides = None) -> Evaluation:
    """Learns a detector for each part that is labelled in `data`, and leaves it in `workdir`.

    A stage that finished earlier with the same inputs is reused, and one that was interrupted resumes.

    Args:
        data: A folder, an annotation file, or `tfds:NAME`.
        workdir: Where the model and its report go.
        config: A config file, a ConfigDict, or a mapping such as `{"backbone.name": "vgg16"}`.

    Returns:
        The scores to expect on new photos, from those that it held out or from cross-validation.
    """
    home = Workdir(workdir)
    settings = learning_config(home, config, default_method=catalog.DEFAULT, is_method=catalog.learns_from_labels)
    catalog.require_trainable(settings.method)
    method = settings.detection_method
    plan = Plan.make(read_data(data, settings.data), settings.train)
    with home.writing():
        announce_device()
        extractor = Extractor.load(backbone_options(settings.backbone, settings.concepts), method.layers)
        training = Training(settings, plan, extractor)
        log.info("Working at a short side of %d pixels.", plan.resolution)
        dictionary = home.stage("dictionary", training.dictionary_fingerprint, training.build_dictionary)
        model = home.stage(
            "model",
            training.model_fingerprint,
            lambda driver: _build_model(training, dictionary, driver),
            outdates=["evaluation"],
        )
        home.store_config(settings.to_dict(), detector="train")
        page.publish(home)
        scores = json.loads((model / "metrics.json").read_bytes())
    return evaluation.from_metrics(scores)


def _build_model(training: Training, dictionary: Path, driver: Driver) -> Callable[[Path], None]:
    config, plan = training.config, training.plan
    expert, params, trial = training.learn(dictionary, driver)
    examples, found = (trial.examples, trial.found) if trial else ((), ())
    threshold, interval = expert.calibration.threshold, trial.interval(plan.parts) if trial else None
    notes = trial.notes(plan.parts, interval) if trial else []

    def write(folder: Path) -> None:
        storage.save(folder, config, expert, params)
        shutil.copy(dictionary / exemplars.FILE, folder)
        section = page.Section("Training, scored on photos that it had not seen")
        section.text(
            f"{config.method} on {config.backbone.name} ({training.extractor.layer}), learned from "
            f"{len(plan.training)} photos at a short side of {plan.resolution} pixels. {' '.join(notes)}"
        )
        rankings = evaluation.rank(examples, found, plan.parts)
        scores = evaluation.summarise(examples, found, rankings, threshold)
        results.add_scores(
            section, dataclasses.replace(scores, interval=interval, notes=(*notes,)), rankings, threshold
        )
        if shown := results.spread(examples):
            confident = [[d for d in found[examples.index(example)] if d.score >= threshold] for example in shown]
            results.add_pictures(section, shown, confident, list(plan.parts), None)
        section.write(folder)

    return write
