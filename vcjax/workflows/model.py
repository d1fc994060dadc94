"""A workdir's model, for use from Python."""

import functools
import os
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from vcjax.config.fields import Overrides, flatten
from vcjax.config.resolving import Config, resolve
from vcjax.data import Example, Label, Photo
from vcjax.data.example import Box
from vcjax.detection import storage
from vcjax.detection.detections import Detection, Detector
from vcjax.detection.detector import PartDetector
from vcjax.errors import InputError, require_range
from vcjax.methods.voting import Voting
from vcjax.store.workdir import Workdir
from vcjax.voting import evidence
from vcjax.workflows.inputs import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ImageLike = PathLike | Image.Image | np.ndarray

_DETECTION_FIELDS = ("data.", "scale.", "backbone.weights", "backbone.precision")


def open_detector(workdir: Workdir, overrides: Overrides) -> tuple[Config, Detector]:
    """The workdir's detector. Nothing is retrained, so a field that decides training cannot be changed."""
    command, latest = workdir.detector()
    folder = workdir.folder("model") if command == "train" else None
    free = {field: value for field, value in flatten(latest).items() if field.startswith(_DETECTION_FIELDS[:2])}
    trained = resolve(storage.describe(folder)["config"] if folder else latest, free)
    # A split is one of the training data's, and may not exist in this data.
    config = trained.updated({"data.split": ""}).updated(overrides)
    before, after = flatten(trained.to_dict()), flatten(config.to_dict())
    for field, value in before.items():
        if after.get(field) != value and not field.startswith(_DETECTION_FIELDS):
            raise InputError(
                f"The model in {workdir.path} was trained with {field}={value!r}. "
                f"To change that, run `vcjax {command}` again."
            )
    if folder:
        return config, storage.load(folder, config)
    from vcjax.asking.detection import load_detector  # The question loop is slow to import.

    return config, load_detector(workdir, config)


def concept_patches(workdir: Workdir, detector: Detector) -> np.ndarray | None:
    from vcjax.dictionaries import exemplars  # It imports SciPy, which plain detection does without.

    folder = workdir.folder("model") if isinstance(detector, PartDetector) else None
    return exemplars.load(folder) if folder else None


def load(workdir: PathLike, config: Overrides = None) -> "Model":
    """Opens the model that `train` or `ask` left in a workdir. `config` may set `scale` and `backbone.weights`."""
    home = Workdir(workdir)
    return Model(home, open_detector(home, config)[1])


class Model:
    """Detects, explains and plots. Get one from `vcjax.load`.

    An image is a path, a Pillow image, or a uint8 array of shape (height, width, 3).
    """

    def __init__(self, workdir: Workdir, detector: Detector) -> None:
        self._workdir, self._detector = workdir, detector

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(self._detector.parts)

    @property
    def threshold(self) -> float:
        """The score from which a detection is worth showing, chosen on held-out photos."""
        return self._detector.threshold

    def detect(
        self,
        image: ImageLike,
        *,
        object_box: Box | None = None,
        min_score: float | None = None,
        visible_only: bool = False,
    ) -> list[Detection]:
        """The parts in an image, strongest first.

        Args:
            image: The image.
            object_box: The corners of the object, if they are known and the image is not cropped to it.
            min_score: Leaves out weaker detections. By default it is `threshold`.
            visible_only: Leaves out those that are partly hidden or inferred.
        """
        found = self._detector.detect([_example(image, object_box)])[0]
        return select(found, self.threshold if min_score is None else min_score, visible_only)

    def explain(self, image: ImageLike, *, object_box: Box | None = None) -> list[Detection]:
        """Like `detect`, with each detection's `explanation`, if the method gives them."""
        return select(self._detector.detect([_example(image, object_box)], explain=True)[0], self.threshold, False)

    def plot(self, image: ImageLike, detections: list[Detection] | None = None) -> Image.Image:
        """The image, with `detections` drawn on it; by default those of `detect`."""
        from vcjax.report import drawing  # Here and below: matplotlib is slow to import.

        found = self.detect(image) if detections is None else detections
        return drawing.draw_detections(_photo(image).read(), found, self.parts)

    def plot_explanation(self, image: ImageLike, detection: Detection) -> "Figure":
        """Shows what voted for one of the detections of `explain`, and what was switched off (Figs. 13 and 15)."""
        from vcjax.report import explanations

        if detection.explanation is None or self._patches is None:
            raise InputError("This detection has no explanation. `explain` gives them for voting and learned_votes.")
        return explanations.plot_explanation(_photo(image).read(), detection, self._patches)

    def plot_evidence(self, part: str, concept: int | None = None) -> "Figure":
        """Fig. 14 for a part of a `voting` model and any concept; by default its best supporter."""
        from vcjax.report import explanations

        detector = self._detector
        if not (isinstance(detector, PartDetector) and isinstance(method := detector.finder.method, Voting)):
            raise InputError("Only method=voting has offset maps and likelihood ratios.")
        if part not in self.parts:
            raise InputError(f"The model has no part {part!r}. Its parts are {', '.join(self.parts)}.")
        params, index = detector.finder.params, self.parts.index(part)
        concept = int(params["voters"].concepts[index, 0]) if concept is None else concept
        require_range("concept", concept, 0, len(detector.finder.dictionary) - 1)
        frequency, target, reference = (params[name][index, concept] for name in ("frequency", "target", "reference"))
        ratio = evidence.log_ratio(target, reference, epsilon=method.epsilon)
        curves = map(np.asarray, (frequency, target, reference, ratio))
        return explanations.plot_pair(f"Concept {concept} and {part}", *curves)

    @functools.cached_property
    def _patches(self) -> np.ndarray | None:
        return concept_patches(self._workdir, self._detector)


def select(detections: list[Detection], min_score: float, visible_only: bool) -> list[Detection]:
    if visible_only and any(detection.occlusion is None for detection in detections):
        raise InputError("This model's method cannot tell which parts are visible. voting and learned_votes can.")
    return [d for d in detections if d.score >= min_score and (not visible_only or d.visibility == "visible")]


def _photo(image: ImageLike) -> Photo:
    return Photo.from_path(image) if isinstance(image, str | os.PathLike) else Photo.from_array(image)


def _example(image: ImageLike, object_box: Box | None) -> Example:
    if object_box is not None and not (object_box[0] < object_box[2] and object_box[1] < object_box[3]):
        raise InputError(f"object_box is corners (x0, y0, x1, y1), and {object_box} has no area.")
    objects = () if object_box is None else (Label("object", tuple(object_box), instance=0),)  # type: ignore[arg-type]
    return Example(1, _photo(image), objects=objects)
