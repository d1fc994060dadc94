"""Training: a dictionary, a method fitted on it, and scores calibrated on held-out photos."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import jax

from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.detection import evaluation
from vcjax.detection.calibration import Calibration
from vcjax.detection.detector import PartDetector
from vcjax.detection.finding import Finder
from vcjax.dictionaries import exemplars
from vcjax.dictionaries.learning import dictionary_inputs, learn_dictionary
from vcjax.features.extractor import Extractor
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
        features = self.extractor.backbone.fingerprint, self.extractor.layer
        return files.fingerprint(self.config.seed, features, views, dictionary_inputs(self.config.concepts))

    @property
    def model_fingerprint(self) -> str:
        method = self.config.method, self.config.detection_method
        return files.fingerprint(self.dictionary_fingerprint, self.plan.fingerprint, method)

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

    def fit(self, dictionary_folder: Path, driver: Driver) -> tuple[PartDetector, Params]:
        """The detector, and the parameters to store."""
        plan, method = self.plan, self.config.detection_method
        dictionary = Dictionary(jax.device_put(checkpoint.load(dictionary_folder / "arrays")["concepts"]))
        views, samples = plan.samples(self.extractor, augment=method.augments)
        self.extractor.prepare(views)
        log.info("Training %s on %d views of %d photos.", self.config.method, len(views), len(plan.training))
        training = TrainingSet(samples, self.extractor.lattice(), len(plan.parts), dictionary)
        # The round trip frees the result from the mesh of all processes, each of which detects on its own devices.
        params = jax.device_get(method.fit(jax.random.key(self.config.seed), training, driver))

        finder = Finder(self.extractor, method, method.prepare(jax.device_put(params)), dictionary)
        trained_on = frozenset(example.photo.digest for example in plan.training)
        detector = PartDetector(finder, plan.parts, plan.resolution, plan.cropped, trained_on=trained_on)
        if not plan.held_out:
            log.warning("No photo is held out, so scores are calibrated on training photos and will be too confident.")
        return calibrated(detector, plan), params


def calibrated(detector: PartDetector, plan: Plan) -> PartDetector:
    """`detector`, with its raw scores calibrated on the photos that `plan` holds out."""
    raw = dataclasses.replace(detector, calibration=None)
    rankings = evaluation.measure(raw, plan.held_out or plan.training[:_MOST_PHOTOS_TO_CALIBRATE], plan.parts)
    return dataclasses.replace(detector, calibration=Calibration.fit([*rankings.values()]))
