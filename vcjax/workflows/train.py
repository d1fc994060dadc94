"""`vcjax train`."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from vcjax.config.fields import Overrides
from vcjax.config.resolving import Config
from vcjax.data import Dataset, Example, naming
from vcjax.detection import evaluation
from vcjax.detection.evaluation import Evaluation
from vcjax.errors import InputError
from vcjax.methods import catalog
from vcjax.report import page
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import PREVIOUS, Workdir
from vcjax.training import continuing
from vcjax.training.fitting import Training
from vcjax.training.plan import Plan
from vcjax.training.views import Views
from vcjax.workflows import learning, revert
from vcjax.workflows.inputs import PathLike, announce_device, learning_config, read_data, read_unlabelled
from vcjax.workflows.opening import open_folder

_MOST_NAMED = 5


def train(data: PathLike, workdir: PathLike, config: Overrides = None, *, continued: bool = False) -> Evaluation:
    """Learns a detector for each part that is labelled in `data`, and leaves it in `workdir`.

    A stage that finished earlier with the same inputs is reused, and one that was interrupted resumes. A model that is
    replaced is kept for `revert`.

    Args:
        data: A folder, an annotation file, `tfds:NAME` or `bench:NAME/SPLIT`.
        workdir: Where the model and its report go.
        config: A config file, a ConfigDict, or a mapping such as `{"backbone.name": "vgg16"}`.
            `{"backbone": net}` gives a `Backbone` that you have tuned or built, of which the workdir keeps a copy.
        continued: Goes on from the workdir's model, with the labels as they now are, which is much quicker.

    Returns:
        The scores to expect on new photos, from photos that the scoring model had not learned from.
    """
    home = Workdir(workdir)
    settings = learning_config(home, config, default_method=catalog.DEFAULT, is_method=catalog.learns_from_labels)
    catalog.require_trainable(settings.method)
    dataset = read_data(data, settings.data)
    plan = Plan.make(
        dataset, settings.train, settings.detection_method, validation := _read_validation(settings, dataset)
    )
    pool = read_unlabelled(settings.data)
    if continued and not home.folder("model"):
        raise InputError(f"{home.path} holds no model to continue. Leave out --continue to train the first one.")
    with home.writing():
        announce_device()
        old = None
        with contextlib.suppress(InputError):  # A damaged model is neither compared nor kept.
            old = home.folder("model")
        training, remarks = _training(settings, dataset, plan, validation)
        if continued and old:
            training = continuing.from_model(training, *open_folder(old, settings).experts)
        log.info("Working at %s.", training.plan.framing.describe())
        fingerprint = training.model_fingerprint
        if training.start and old:
            concepts, fingerprint = old, files.fingerprint({"model": fingerprint, "start": home.fingerprint("model")})
            training.announce()
        else:
            if home.fingerprint("model") != fingerprint and not home.fingerprint("guesses"):
                training.announce(len(pool))
            training, concepts = learning.prepare(home, "", training, pool)
            fingerprint = training.model_fingerprint

        def build(driver: Driver) -> Callable[[Path], None]:
            learned = training.learn(
                training.start.dictionary if training.start else learning.concepts(concepts), driver
            )
            if old:
                tried = (learned.trial.examples, learned.trial.found) if learned.trial and plan.held_out else ((), ())
                remarks.extend(
                    [revert.comparison(old, *tried, settings)] if plan.held_out or not training.start else []
                )
                remarks.append("`vcjax revert` goes back to the previous model.")
            source = "" if dataset is data else naming.anchored(dataset.source)  # `ask` reads it again.
            return learning.model_writer(training, concepts, learned, remarks, source=source)

        model = home.stage("model", fingerprint, build, outdates=["evaluation"], keep_as=PREVIOUS)
        home.store_config(settings.to_dict(), detector="train")
        page.publish(home)
        return evaluation.from_metrics(json.loads((model / "metrics.json").read_bytes()))


def _training(
    config: Config, dataset: Dataset, plan: Plan, validation: Sequence[Example]
) -> tuple[Training, list[str]]:
    """Without the photos that nobody has labelled yet, which many tools export as empty ones; and a note on those."""
    extractor, method = learning.load_extractor(config), config.detection_method
    every = dataclasses.replace(plan, training=[*plan.training, *(() if validation else plan.held_out)], held_out=())
    if not (unfinished := Views.of(every, extractor, method).unfinished()):
        return Training(config, Views.of(plan, extractor, method)), []
    names = [example.photo.name for example in dataset.examples if example.photo.digest in unfinished]
    listed = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    log.warning(
        "%s", note := f"{len(names)} photos have no labels but look like the parts, so they are left out: {listed}."
    )
    rest = tuple(example for example in dataset.examples if example.photo.digest not in unfinished)
    plan = Plan.make(dataclasses.replace(dataset, examples=rest), config.train, method, validation)
    return Training(config, Views.of(plan, extractor, method)), [note]


def _read_validation(config: Config, dataset: Dataset) -> list[Example]:
    if not config.data.validation:
        return []
    read = read_data(config.data.validation, dataclasses.replace(config.data, split=""))
    if not any(label.name in dataset.parts for example in read.examples for label in example.parts):
        raise InputError(f"data.validation: {read.source} has no labels for {', '.join(dataset.parts)}.")
    return sorted((example for example in read.examples if example.labelled), key=lambda example: example.photo.digest)
