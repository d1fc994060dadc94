"""Training: a dictionary, a method fitted on it, and scores calibrated on held-out photos."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np

from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.data import Example
from vcjax.detection import evaluation, photos
from vcjax.detection.calibration import Calibration, log_odds
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.detection.gaze import Gaze
from vcjax.detection.instances import Part
from vcjax.dictionaries import exemplars
from vcjax.dictionaries.learning import dictionary_inputs, learn_dictionary
from vcjax.features.extractor import Extractor
from vcjax.features.sight import Sight
from vcjax.methods.base import Params, TrainingSet
from vcjax.runtime import checkpoint
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.training.plan import Plan

_MOST_PHOTOS_TO_CALIBRATE = 50


@dataclasses.dataclass(frozen=True)
class Training:
    """The steps of `train`, and the fingerprint of what decides each."""

    config: Config
    plan: Plan
    extractor: Extractor

    @property
    def dictionary_fingerprint(self) -> str:
        views = [view.key for view in self.plan.plain_views()]
        concepts = dictionary_inputs(self.config.concepts)
        features = {"backbone": self.extractor.backbone.fingerprint, "layer": self.extractor.layer}
        return files.fingerprint({"seed": self.config.seed, "views": views, "concepts": concepts} | features)

    @property
    def model_fingerprint(self) -> str:
        method = {"method": self.config.method, "fields": dataclasses.asdict(self.config.detection_method)}  # type: ignore[call-overload]
        return files.fingerprint({"dictionary": self.dictionary_fingerprint, "plan": self.plan.fingerprint} | method)

    def build_dictionary(self, driver: Driver) -> Callable[[Path], None]:
        views = self.plan.plain_views()
        self.extractor.prepare(views)
        log.info("Learning concepts from %d views.", len(views))
        dictionary = learn_dictionary(self.config.seed, self.extractor, views, self.config.concepts, driver)
        dictionary = jax.device_get(dictionary)

        def write(folder: Path) -> None:
            checkpoint.save(folder / "arrays", {"concepts": dictionary.centers})
            exemplars.save(folder, exemplars.nearest_patches(self.extractor, dictionary, views))

        return write

    def fit(self, dictionary_folder: Path, driver: Driver) -> tuple[Expert, Params]:
        """The expert, not yet calibrated, and the parameters to store."""
        plan, method = self.plan, self.config.detection_method
        dictionary = Dictionary(jax.device_put(checkpoint.load(dictionary_folder / "arrays")["concepts"]))
        views, samples = plan.samples(self.extractor, augment=method.augments)
        self.extractor.prepare(views)
        log.info("Training %s on %d views of %d photos.", self.config.method, len(views), len(plan.training))
        training = TrainingSet(samples, self.extractor.lattice(), len(plan.parts), dictionary)
        # The round trip frees the result from the mesh of all processes, each of which detects on its own devices.
        params = jax.device_get(method.fit(jax.random.key(self.config.seed), training, driver))

        return Expert(
            backbone=self.extractor.backbone,
            params=method.prepare(jax.device_put(params)),
            dictionary=dictionary,
            calibration=Calibration.none(len(plan.parts)),
            method=method,
            gaze=Gaze(Sight(self.extractor.layer), plan.resolution, plan.cropped),
            parts=tuple(Part(name, id) for name, id in plan.parts.items()),
            trained_on=frozenset(example.photo.digest for example in plan.training),
        ), params


def calibrated(expert: Expert, plan: Plan, seen: photos.Seen | None = None) -> tuple[Expert, list[list[Detection]]]:
    """`expert`, with its scores calibrated on the photos that `plan` holds out, and what it finds in those."""
    if not plan.held_out:
        log.warning("No photo is held out, so scores are calibrated on training photos and will be too confident.")
    examples = plan.held_out or plan.training[:_MOST_PHOTOS_TO_CALIBRATE]
    raw = dataclasses.replace(expert, calibration=Calibration.none(len(plan.parts)))
    calibration, found = calibrate(examples, photos.detect(Detector((raw,)), examples, seen=seen), [*plan.parts])
    return dataclasses.replace(expert, calibration=calibration), found[: len(plan.held_out)]


def calibrate(
    examples: Sequence[Example], found: Sequence[Sequence[Detection]], parts: Sequence[str]
) -> tuple[Calibration, list[list[Detection]]]:
    """The calibration that fits what uncalibrated experts found, and their detections with its scores."""
    rankings = evaluation.rank(examples, found, parts).values()
    calibration = Calibration.fit([dataclasses.replace(own, scores=log_odds(own.scores)) for own in rankings])

    def rescored(own: Sequence[Detection]) -> list[Detection]:
        numbers = np.array([parts.index(detection.part) for detection in own], int)
        scores = calibration(numbers, log_odds(np.array([detection.score for detection in own])))
        return [dataclasses.replace(own[at], score=float(scores[at])) for at in np.argsort(-scores, kind="stable")]

    return calibration, [*map(rescored, found)]
