"""Going on from a model, rather than starting afresh."""

import dataclasses

from vcjax.detection import evaluation, photos
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.runtime.progress import log
from vcjax.training.fitting import Training
from vcjax.training.validation import Trial
from vcjax.training.views import VariedViews

_SHAPE = "width dilations subdivisions fine_width fine_dilations pixel_width masks objects detail"


def from_model(training: Training, model: Expert) -> Training:
    """`training` as a few more steps of `model`, on which it first says how that does in the photos that are new to it.

    It stays a fresh fit if the model's head cannot learn these labels.
    """
    views, plan, names = training.views, training.plan, [part.name for part in model.parts]
    trial = None
    if new := [example for example in plan.training if example.photo.digest not in model.trained_on]:
        found = photos.detect(Detector((model,)), new)
        scores = evaluation.summarise(new, found, evaluation.rank(new, found, names), model.calibration.threshold)
        figures = ", ".join(f"{name} {value:.1f}" for name, value in evaluation.means(scores).items())
        log.info(
            "On the %d newly labelled photos, which it never saw, the model scores %s.", len(new), figures or "nothing"
        )
        basis = f"{len(new)} newly labelled photos, as the model found them before it went on"
        trial = Trial(new, found, [[at] for at in range(len(new))], basis)
    if reason := _obstacle(training, model):
        log.info("%s, so it is fitted afresh.", reason)
        return training
    assert isinstance(model.method, LearnedVotes)
    parts, options = {name: plan.parts[name] for name in names}, dataclasses.replace(plan.options, folds=0)
    framing = dataclasses.replace(model.framing, search=())
    plan = dataclasses.replace(plan, parts=parts, options=options, octaves=model.method.octaves, framing=framing)
    return Training(
        training.config,
        views.of(plan, views.extractor, training.config.detection_method),
        first_trial=trial,
        start=model,
    )


def _obstacle(training: Training, model: Expert) -> str:
    views = training.views
    if not isinstance(views, VariedViews) or type(model.method) is not type(views.method):
        return "Only learned_votes can go on from a model"
    if {part.name for part in model.parts} != {*training.plan.parts}:
        return "The labels have other parts than the model"
    if (model.backbone.checksum, model.layer) != (views.extractor.backbone.checksum, views.extractor.layer):
        return "The model has another backbone"
    is_alike = all(getattr(model.method, field) == getattr(views.method, field) for field in _SHAPE.split())
    return "" if is_alike else "The model's head has another shape"
