"""Training: a dictionary, a method fitted on it, and scores calibrated on photos that it had not seen."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jax

from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.detection.calibration import Calibration
from vcjax.detection.expert import Expert
from vcjax.detection.photos import Seen
from vcjax.dictionaries import exemplars
from vcjax.dictionaries.learning import dictionary_inputs, learn_dictionary
from vcjax.features.views import View
from vcjax.methods.base import Params, Sample, TrainingSet
from vcjax.methods.scenes import Scenes
from vcjax.runtime import checkpoint
from vcjax.runtime.driver import Curves, Driver
from vcjax.runtime.progress import log
from vcjax.store import files, migrations
from vcjax.training import waiting
from vcjax.training.plan import Plan
from vcjax.training.validation import Trial, curves_of
from vcjax.training.views import VariedViews, Views

_MOST_PHOTOS_TO_CALIBRATE = 50
_LABELLED_PER_GUESSED = 0.3
_VIEWS_OF_GUESSED = 3


class Learned(NamedTuple):
    """A calibrated expert, the parameters to store, how it did on any unseen photos, and its fits' curves."""

    expert: Expert
    params: Params
    trial: Trial | None
    curves: Curves


@dataclasses.dataclass(frozen=True)
class Training:
    """The steps of `train`, and the fingerprint of what decides each.

    Attributes:
        guessed: More photos to learn from, which a first model labelled. Nothing is measured on them.
        first_trial: That model's cross-validation. It is reported, as the guesses carry every label into every fold.
        start: A model to go on from, whose parts, framing and head are those of `views`.
    """

    config: Config
    views: Views
    guessed: Sequence[Example] = ()
    first_trial: Trial | None = None
    start: Expert | None = None

    @property
    def plan(self) -> Plan:
        return self.views.plan

    @property
    def dictionary_fingerprint(self) -> str:
        views, extractor = [view.key for own in self._views for view in own.plain], self.views.extractor
        features = {"backbone": extractor.backbone.fingerprint, "layer": extractor.layer}
        concepts = dictionary_inputs(self.config.concepts)
        return files.fingerprint({"seed": self.config.seed, "views": views, "concepts": concepts} | features)

    @property
    def model_fingerprint(self) -> str:
        method = {"method": self.config.method, "fields": vars(self.views.method), "format": migrations.MODEL_FORMAT}
        plans = [own.plan.fingerprint for own in self._views]
        return files.fingerprint({"dictionary": self.dictionary_fingerprint, "plans": plans} | method)

    def build_dictionary(self, driver: Driver) -> Callable[[Path], None]:
        views, extractor = [view for own in self._views for view in own.plain], self.views.extractor
        extractor.prepare(views)
        log.info("Learning concepts from %d views.", len(views))
        dictionary = jax.device_get(learn_dictionary(self.config.seed, extractor, views, self.config.concepts, driver))

        def write(folder: Path) -> None:
            checkpoint.save(folder / "arrays", {"concepts": dictionary.centers})
            exemplars.save(folder, exemplars.nearest_patches(extractor, dictionary, views))

        return write

    def learn(self, dictionary: Dictionary, driver: Driver) -> Learned:
        """Fits the method to all training photos, and calibrates it on photos that its like has not seen."""
        plan, method, extractor = self.plan, self.views.method, self.views.extractor
        samples = self._samples()
        photos = len(plan.training) + len(self.guessed)
        log.info("Training %s on %d views of %d photos.", self.config.method, len(samples), photos)
        training = TrainingSet(samples, extractor.lattice(), len(plan.parts), dictionary)
        if is_varied := isinstance(self.views, VariedViews):
            start = jax.device_get(self.start.params) if self.start else None
            training = Scenes(**vars(training), size_of=plan.framing.size_of, start=start)
        # The round trip frees the results from the mesh of all processes, each of which detects on its own devices.
        params, of_folds = jax.device_get(method.fit_folds(jax.random.key(self.config.seed), training, driver))

        expert = Expert(
            backbone=extractor.backbone,
            params=method.prepare(jax.device_put(params)),
            dictionary=dictionary,
            calibration=self.start.calibration if self.start else Calibration.none(len(plan.parts)),
            method=method,
            layer=extractor.layer,
            framing=plan.framing,
            parts=plan.describe_parts(masks=is_varied),
            trained_on=frozenset(e.photo.digest for e in plan.training)
            | (self.start.trained_on if self.start else set()),
            photographs=plan.photographs,
        )
        seen: Seen = {}
        curves, trial = curves_of(driver, expert, params, () if plan.most_tried else plan.held_out, seen), None
        experts = [dataclasses.replace(expert, params=method.prepare(jax.device_put(own))) for own in of_folds]
        for fold, own in enumerate(experts):
            name, is_watched = f"fold {fold + 1}", fold == 0 and not plan.most_tried  # One is enough.
            watched = [plan.training[at] for at, of in plan.folds.of.items() if of == fold and is_watched]
            curves |= {
                f"{name}/{k}": v for k, v in curves_of(driver.within(name), own, of_folds[fold], watched, seen).items()
            }
        if plan.held_out:
            trial = Trial.held_out(expert, plan.held_out[: plan.most_tried and 3 * plan.most_tried], seen)
        elif experts:
            trial = Trial.in_folds(experts, plan, seen)
        elif self.start:
            return Learned(expert, params, self.first_trial, curves)
        else:
            log.warning("No photo is held out, so scores are calibrated on training photos and will be too confident.")
            return Learned(calibrated(expert, plan), params, None, curves)
        calibration, trial = trial.calibrated([*plan.parts], leaked=bool(self.guessed and experts))
        return Learned(dataclasses.replace(expert, calibration=calibration), params, self.first_trial or trial, curves)

    def announce(self, unlabelled: int = 0) -> None:
        """Says how long it will take, with so many unlabelled photos."""
        if isinstance(self.views, VariedViews):
            log.info("This will take about %s.", waiting.describe(waiting.seconds(self.views, self.start, unlabelled)))

    @functools.cached_property
    def _views(self) -> list[Views]:
        if not self.guessed:
            return [self.views]
        views = min(self.plan.options.views or _VIEWS_OF_GUESSED, _VIEWS_OF_GUESSED)
        options = dataclasses.replace(self.plan.options, views=views, folds=0)
        guessed = dataclasses.replace(self.plan, training=self.guessed, held_out=(), options=options)
        return [self.views, dataclasses.replace(self.views, plan=guessed, given=self.views.symmetry)]

    def _samples(self) -> list[Sample]:
        """A person's labels are repeated until they have a fair share beside the guessed ones."""
        labelled, *more = [own.labelled() for own in self._views]
        views: list[View] = [view for own in (labelled, *more) for view, _ in own]
        self.views.extractor.prepare(views)
        guessed = [dataclasses.replace(s, photo=len(self.plan.training) + s.photo) for own in more for _, s in own]
        repeats = max(round(_LABELLED_PER_GUESSED * len(guessed) / len(labelled)), 1)
        return [sample for _, sample in labelled] * repeats + guessed


def calibrated(expert: Expert, plan: Plan, seen: Seen | None = None) -> Expert:
    """`expert`, with its scores calibrated on the photos that `plan` holds out, or else on some that it trained on."""
    trial = Trial.held_out(expert, plan.held_out or plan.training[: plan.most_tried or _MOST_PHOTOS_TO_CALIBRATE], seen)
    return dataclasses.replace(expert, calibration=trial.calibrated([*plan.parts])[0])
