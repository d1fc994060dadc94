"""A workdir's model, for use from Python."""

import numbers
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from vcjax.config.fields import Overrides
from vcjax.data import Example, Label, Photo
from vcjax.data.example import Box
from vcjax.data.photo import ImageLike
from vcjax.detection import photos
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.errors import InputError, require_range
from vcjax.geometry import boxes as box_ops
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.methods.voting import Voting
from vcjax.store.workdir import Workdir
from vcjax.voting import evidence
from vcjax.workflows.inputs import PathLike
from vcjax.workflows.opening import Opened, open_detector

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def load(workdir: PathLike, config: Overrides = None) -> "Model":
    """Opens the model in a workdir, or in a file from `export`. `config` may set `scale` and the backbone's weights."""
    return Model(open_detector(Workdir(workdir), config))


class Model:
    """Detects, explains and plots. Get one from `vcjax.load`.

    An image is a path, the bytes of an image file, an open file, a Pillow image, or a uint8 array of shape
    (height, width, 3). Detection writes nothing to disk.
    """

    def __init__(self, opened: Opened) -> None:
        self._opened, self._detector = opened, opened.detector

    @property
    def detector(self) -> Detector:
        """The model as a pytree and a pure function of a uint8 batch, for `jit`, `vmap` and `jax.export`.

        It sees each photo whole and at one scale: it takes no second look at an object of an unusual size.
        """
        return self._detector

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
            object_box: The object's (x0, y0, x1, y1), if that is known and the image is not cropped to it.
            min_score: Leaves out weaker detections. By default it is `threshold`.
            visible_only: Keeps only those whose visibility is `visible`.
        """
        return select(self._find(image, object_box), self._least(min_score), visible_only)

    def detect_all(
        self, images: Iterable[ImageLike] | np.ndarray, *, min_score: float | None = None, visible_only: bool = False
    ) -> Iterator[list[Detection]]:
        """What `detect` gives for each of any number of images, lazily and in order. It reads a few ahead."""
        single = isinstance(images, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(images, "read")
        if single or getattr(images, "ndim", 4) not in (1, 4) or not isinstance(images, Iterable):
            raise InputError("detect_all takes an iterable of images, or a 4-D array. For one image, use `detect`.")
        least, faults = self._least(min_score), []

        def examples() -> Iterator[Example]:
            try:
                yield from (Example(1, Photo.of(image)) for image in images)
            except InputError as error:
                faults.append(error)  # The images before it come first.

        def found() -> Iterator[list[Detection]]:
            for _, outcome in photos.outcomes(self._detector, examples()):
                yield select(photos.checked(outcome), least, visible_only)
            if faults:
                raise faults[0]

        return found()

    def explain(self, image: ImageLike, *, object_box: Box | None = None) -> list[Detection]:
        """Like `detect`, with each detection's `explanation`, if the method gives them. Boxes are (x0, y0, x1, y1)."""
        return select(self._find(image, object_box, explain=True), self.threshold, False)

    def plot(self, image: ImageLike, detections: list[Detection] | None = None) -> Image.Image:
        """The image, with `detections` drawn on it; by default those of `detect`."""
        from vcjax.report import drawing  # Here and below: matplotlib is slow to import.

        pixels = Photo.of(image).read()
        return drawing.draw_detections(pixels, self.detect(pixels) if detections is None else detections, self.parts)

    def plot_explanation(self, image: ImageLike, detection: Detection) -> "Figure":
        """Shows what voted for one of the detections of `explain`, and what was switched off (Figs. 13 and 15)."""
        from vcjax.report import explanations

        if detection.explanation is None:
            raise InputError("This detection has no explanation. `explain` gives them for voting and learned_votes.")
        return explanations.plot_explanation(Photo.of(image).read(), detection, self._opened.patches)

    def plot_evidence(self, part: str, concept: int | None = None) -> "Figure":
        """Fig. 14 for a part of a `voting` model and any concept; by default its best supporter."""
        from vcjax.report import explanations

        if part not in self.parts:
            raise InputError(f"The model has no part {part!r}. Its parts are {', '.join(self.parts)}.")
        expert = next(expert for expert in self._detector.experts if part in (own.name for own in expert.parts))
        if not isinstance(method := expert.method, Voting):
            raise InputError("Only method=voting has offset maps and likelihood ratios.")
        params, index = expert.params, [own.name for own in expert.parts].index(part)
        concept = int(params["voters"].concepts[index, 0]) if concept is None else concept
        require_range("concept", concept, 0, len(expert.dictionary) - 1)
        frequency, target, reference = (params[name][index, concept] for name in ("frequency", "target", "reference"))
        ratio = evidence.log_ratio(target, reference, epsilon=method.epsilon)
        curves = map(np.asarray, (frequency, target, reference, ratio))
        return explanations.plot_pair(f"Concept {concept} and {part}", *curves)

    def _least(self, min_score: float | None) -> float:
        if not isinstance(min_score, numbers.Real | None):
            raise InputError(f"min_score must be a number, or None for the threshold, not {min_score!r}.")
        return self.threshold if min_score is None else min_score

    def _find(self, image: ImageLike, object_box: Box | None, *, explain: bool = False) -> list[Detection]:
        objects = () if object_box is None else (Label("object", _corners(object_box), instance=0),)
        example = Example(1, Photo.of(image), objects=objects)
        ((_, outcome),) = photos.outcomes(self._detector, [example], explain=explain)
        found = photos.checked(outcome)
        if objects and any(
            not expert.framing.crops and isinstance(expert.method, LearnedVotes) for expert in self._detector.experts
        ):
            shared = box_ops.intersection(np.reshape([d.box for d in found], (-1, 4)), np.array([objects[0].box]))[:, 0]
            return [d for d, area in zip(found, shared, strict=True) if 2 * area > box_ops.area(np.array(d.box))]
        return found


def select(detections: list[Detection], min_score: float, visible_only: bool) -> list[Detection]:
    if visible_only and any(detection.occlusion is None for detection in detections):
        raise InputError("This model's method cannot tell which parts are visible. voting and learned_votes can.")
    return [d for d in detections if d.score >= min_score and (not visible_only or d.visibility == "visible")]


def _corners(box: Box) -> Box:
    try:
        x0, y0, x1, y1 = map(float, box)
    except (TypeError, ValueError):
        raise InputError(f"object_box is four numbers, the corners (x0, y0, x1, y1), not {box!r}.") from None
    if not (x0 < x1 and y0 < y1):
        raise InputError(f"object_box is corners (x0, y0, x1, y1), and {box} has no area.")
    return x0, y0, x1, y1
