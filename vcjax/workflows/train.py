"""`vcjax train`."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path

from vcjax.config.fields import Overrides
from vcjax.detection import evaluation
from vcjax.detection.evaluation import Evaluation
from vcjax.errors import InputError
from vcjax.methods import catalog
from vcjax.report import page
from vcjax.runtime.driver import Driver
from vcjax.store.workdir import PREVIOUS, Workdir
from vcjax.training.plan import Plan
from vcjax.workflows import learning, revert
from vcjax.workflows.inputs import PathLike, announce_device, learning_config, read_data, read_unlabelled


def train(data: PathLike, workdir: PathLike, config: Overrides = None) -> Evaluation:
    """Learns a detector for each part that is labelled in `data`, and leaves it in `workdir`.

    A stage that finished earlier with the same inputs is reused, and one that was interrupted resumes. A model that is
    replaced is kept for `revert`.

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
    plan = Plan.make(read_data(data, settings.data), settings.train, settings.detection_method)
    pool = read_unlabelled(settings.data)
    with home.writing():
        announce_device()
        training, dictionary = learning.prepare(home, "", settings, plan, pool)

        def build(driver: Driver) -> Callable[[Path], None]:
            old, remarks = None, []
            # Looked up first: later, a slow process would take the model that the leader has just stored for the old.
            with contextlib.suppress(InputError):  # A damaged model is neither compared nor kept.
                old = home.folder("model")
            learned = training.learn(dictionary, driver)
            if old:
                tried = (learned.trial.examples, learned.trial.found) if learned.trial and plan.held_out else ((), ())
                remarks.append(revert.comparison(old, *tried, settings))
                remarks.append("`vcjax revert` goes back to the previous model.")
            return learning.model_writer(training, dictionary, learned, remarks)

        model = home.stage("model", training.model_fingerprint, build, outdates=["evaluation"], keep_as=PREVIOUS)
        home.store_config(settings.to_dict(), detector="train")
        page.publish(home)
        return evaluation.from_metrics(json.loads((model / "metrics.json").read_bytes()))
