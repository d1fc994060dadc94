"""Training: a dictionary, a method fitted on it, and scores calibrated on held-out photos."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import jax
import numpy as np

from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.detection.calibration import Calibration
from vcjax.detection.expert import Expert
from vcjax.detection.gaze import Gaze
from vcjax.detection.instances import Part
from vcjax.detection.photos import Seen
from vcjax.dictionaries import exemplars
from vcjax.dictionaries.learning import dictionary_inputs, learn_dictionary
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.methods.base import Method, Params, Sample, TrainingSet
from vcjax.runtime import checkpoint
from vcjax.runtime.driver import Curves, Driver
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.training.plan import Plan
from vcjax.training.validation import Trial, curves_of

_MOST_PHOTOS_TO_CALIBRATE = 50
_LABELLED_PER_GUESSED = 0.3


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
    """

    config: Config
    plan: Plan
    extractor: Extractor
    guessed: Sequence[Example] = ()
    first_trial: Trial | None = None

    @property
    def dictionary_fingerprint(self) -> str:
        views = [view.key for view in self._plain_views]
        concepts = dictionary_inputs(self.config.concepts)
        features = {"backbone": self.extractor.backbone.fingerprint, "layer": self.extractor.layer}
        return files.fingerprint({"seed": self.config.seed, "views": views, "concepts": concepts} | features)

    @property
    def model_fingerprint(self) -> str:
        method = {"method": self.config.method, "fields": dataclasses.asdict(self.config.detection_method)}  # type: ignore[call-overload]
        plans = [plan.fingerprint for plan in self._plans]
        return files.fingerprint({"dictionary": self.dictionary_fingerprint, "plans": plans} | method)

    def build_dictionary(self, driver: Driver) -> Callable[[Path], None]:
        views = self._plain_views
        self.extractor.prepare(views)
        log.info("Learning concepts from %d views.", len(views))
        dictionary = learn_dictionary(self.config.seed, self.extractor, views, self.config.concepts, driver)
        dictionary = jax.device_get(dictionary)

        def write(folder: Path) -> None:
            checkpoint.save(folder / "arrays", {"concepts": dictionary.centers})
            exemplars.save(folder, exemplars.nearest_patches(self.extractor, dictionary, views))

        return write

    def learn(self, dictionary_folder: Path, driver: Driver) -> Learned:
        """Fits the method to all training photos, and calibrates it on photos that its like has not seen."""
        plan, method = self.plan, self.config.detection_method
        dictionary = Dictionary(jax.device_put(checkpoint.load(dictionary_folder / "arrays")["concepts"]))

        curves: Curves = {}
        most = plan.most_tried

        def fit_fold(number: int, left_out: set[int]) -> Expert:
            own = driver.within(f"fold {number}")
            expert, params = self.fit(method.brief(), dictionary, own, left_out)
            watched = [plan.training[index] for index in sorted(left_out) if number == 1 and not most]  # One is enough.
            curves.update({f"fold {number}/{k}": v for k, v in curves_of(own, expert, params, watched).items()})
            return expert

        trial = Trial.in_folds(fit_fold, plan.training, plan.options.folds, most) if plan.cross_validates else None
        expert, params = self.fit(method, dictionary, driver)
        curves |= curves_of(driver, expert, params, () if most else plan.held_out)
        if plan.held_out:
            trial = Trial.held_out(expert, plan.held_out[: most and 3 * most])
        if trial is None:
            log.warning("No photo is held out, so scores are calibrated on training photos and will be too confident.")
            return Learned(calibrated(expert, plan), params, None, curves)
        calibration, trial = trial.calibrated([*plan.parts])
        return Learned(dataclasses.replace(expert, calibration=calibration), params, self.first_trial or trial, curves)

    def fit(
        self, method: Method, dictionary: Dictionary, driver: Driver, left_out: Collection[int] = ()
    ) -> tuple[Expert, Params]:
        """An expert that is not calibrated, and the parameters to store. `left_out` counts among `plan.training`."""
        plan, samples = self.plan, [sample for sample in self._samples if sample.photo not in left_out]
        photos = [example.photo for number, example in enumerate(plan.training) if number not in left_out]
        log.info(
            "Training %s on %d views of %d photos.", self.config.method, len(samples), len(photos) + len(self.guessed)
        )
        known = np.unique(np.concatenate([sample.parts for sample in samples]))  # A fold may lack a rare part.
        samples = [
            dataclasses.replace(sample, parts=known.searchsorted(sample.parts), labelled=sample.labelled[known])
            for sample in samples
        ]
        training = TrainingSet(samples, self.extractor.lattice(), len(known), dictionary)
        # The round trip frees the result from the mesh of all processes, each of which detects on its own devices.
        params = jax.device_get(method.fit(jax.random.key(self.config.seed), training, driver))

        shape: Literal["scene", "side"] = "scene" if plan.levels and not plan.cropped else "side"
        return Expert(
            backbone=self.extractor.backbone,
            params=method.prepare(jax.device_put(params)),
            dictionary=dictionary,
            calibration=Calibration.none(len(known)),
            method=method,
            gaze=Gaze(plan.sight(self.extractor), plan.resolution, plan.cropped, shape, photographs=plan.photographs),
            parts=tuple(self._parts[index] for index in known),
            trained_on=frozenset(photo.digest for photo in photos),
        ), params

    @functools.cached_property
    def _parts(self) -> list[Part]:
        plan, kinds, single = self.plan, self.plan.kinds, self.plan.single_parts
        forms: dict[str, Literal["box", "mask", "point"]] = dict.fromkeys(plan.masked, "mask")
        forms |= dict.fromkeys(plan.points, "point")
        return [
            Part(
                name,
                id,
                forms.get(name, "box"),
                kinds[name][0],
                name in plan.plain_parts,
                (*kinds[name][1:],),
                name in single,
            )
            for name, id in plan.parts.items()
        ]

    @functools.cached_property
    def _plans(self) -> list[Plan]:
        options = dataclasses.replace(self.plan.options, views=min(self.plan.options.views or 2, 2))
        guessed = dataclasses.replace(self.plan, training=self.guessed, held_out=(), options=options)
        return [self.plan, guessed] if self.guessed else [self.plan]

    @functools.cached_property
    def _plain_views(self) -> list[View]:
        return [view for plan in self._plans for view in plan.plain_views()]

    @functools.cached_property
    def _samples(self) -> list[Sample]:
        """A person's labels are repeated until they have a fair share beside the guessed ones."""
        augment = self.config.detection_method.augments
        views, samples = zip(*(plan.samples(self.extractor, augment=augment) for plan in self._plans), strict=True)
        self.extractor.prepare([view for own in views for view in own])
        guessed = [dataclasses.replace(s, photo=len(self.plan.training) + s.photo) for own in samples[1:] for s in own]
        return samples[0] * max(round(_LABELLED_PER_GUESSED * len(guessed) / len(samples[0])), 1) + guessed


def calibrated(expert: Expert, plan: Plan, seen: Seen | None = None) -> Expert:
    """`expert`, with its scores calibrated on the photos that `plan` holds out, or else on some that it trained on."""
    trial = Trial.held_out(expert, plan.held_out or plan.training[: plan.most_tried or _MOST_PHOTOS_TO_CALIBRATE], seen)
    return dataclasses.replace(expert, calibration=trial.calibrated([*plan.parts])[0])
