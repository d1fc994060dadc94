"""Figs. 13 to 15, and measures of whether explanations tell the truth."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vcjax import extras
from vcjax.config.resolving import Config
from vcjax.data import Example, Photo
from vcjax.data.example import Box
from vcjax.detection import photos
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.dictionaries.sampling import spread
from vcjax.experiments.splits import Benchmark, BenchmarkOptions
from vcjax.geometry import boxes as box_ops
from vcjax.report.page import Section
from vcjax.workflows.model import load, select

with extras.needed("This experiment"):
    import sklearn.datasets
    import sklearn.metrics

_GREY = 128
_HIDDEN, _CLEAR = 0.5, 0.1


@dataclasses.dataclass(frozen=True)
class Options(BenchmarkOptions):
    """The first of `tests` is clear, and the others say how hidden each part is.

    Attributes:
        methods: The methods whose explanations to measure.
        photos: How many clear photos to paint on.
        cells: How many of a detection's strongest cues to paint out.
    """

    methods: tuple[str, ...] = ("voting", "learned_votes")
    photos: int = 40
    cells: int = 15


def run(config: Config, options: Options, folder: Path) -> Section:
    benchmark = Benchmark(config, options, folder)
    clear = benchmark.read(options.tests[0]).examples[: options.photos]
    occluded = [example for name in options.tests[1:] for example in benchmark.read(name).examples]
    section, rows = Section(f"Explanations, on {config.backbone.name}"), []
    for method in options.methods:
        detector = benchmark.trained(method, config.seed)
        rng = np.random.default_rng(config.seed)
        rows.append([method, _auroc(detector, occluded), *_paint_out(detector, clear, options.cells, rng)])

        model, shown = load(benchmark.workdir(method, config.seed), benchmark.code(method)), spread(occluded, 12)[-3:]
        section.heading(method)
        for number, (example, found) in enumerate(
            zip(shown, photos.detect(detector, shown, explain=True), strict=True)
        ):
            if explained := [detection for detection in photos.checked(found) if detection.explanation]:
                hidden = max(explained, key=lambda detection: detection.occlusion or 0)
                section.figure(
                    f"{method}_{number}", example.photo.name, model.plot_explanation(example.photo.read(), hidden)
                )
        if method == "voting":
            section.figure("pair", "A concept and a part (Fig. 14)", model.plot_evidence(model.parts[0]))
    section.heading("Measures")
    header = [
        "method",
        "occlusion AUROC",
        "score",
        "support painted",
        "random cells painted",
        "painted parts called visible",
        "textured parts called visible",
    ]
    section.table("explanations", "Mean scores of one confident detection in each photo", header, rows, digits=3)
    return section


def _auroc(detector: Detector, examples: Sequence[Example]) -> float:
    """How well `occlusion` tells hidden parts from clear ones, on the strongest detection of each."""
    pairs = [
        (part.hidden > _HIDDEN, match.occlusion)
        for example, found in zip(examples, photos.detect(detector, examples), strict=True)
        for part in example.parts
        if part.hidden is not None and not _CLEAR <= part.hidden <= _HIDDEN
        if (match := _match(found, part.name, part.box))
    ]
    return sklearn.metrics.roc_auc_score(*zip(*pairs, strict=True)) if len({h for h, _ in pairs}) == 2 else np.nan


def _paint_out(detector: Detector, examples: Sequence[Example], cells: int, rng: np.random.Generator) -> np.ndarray:
    """A detection's mean score as it is, without its support and without as many random cells; and the share of
    detections that are still called visible once their box is painted grey, and once a real texture covers it."""
    rows, textures = [], sklearn.datasets.load_sample_images().images  # A temple among trees, and a flower.
    for example, found in zip(examples, photos.detect(detector, examples, explain=True), strict=True):
        explained = [detection for detection in select(found, detector.threshold, False) if detection.explanation]
        if not explained:
            continue
        chosen = explained[rng.integers(len(explained))]
        assert chosen.explanation is not None
        support, region = np.array([cue.box for cue in chosen.explanation.support[:cells]]), chosen.explanation.region
        scattered = box_ops.around(rng.uniform(region[:2], region[2:], (len(support), 2)), box_ops.sizes(support))
        painted = [_painted(example, boxes, _GREY) for boxes in (support, scattered, np.array([chosen.box]))]
        texture = _texture(textures[rng.integers(len(textures))], example.photo, rng)
        painted.append(_painted(example, np.array([chosen.box]), texture))
        again = [_match(found, chosen.part, chosen.box) for found in photos.detect(detector, painted)]
        visible = (match is not None and match.visibility == "visible" for match in again[2:])
        rows.append([chosen.score, *(match.score if match else 0 for match in again[:2]), *visible])
    return np.mean(rows, axis=0) if rows else np.full(5, np.nan)


def _texture(picture: np.ndarray, photo: Photo, rng: np.random.Generator) -> np.ndarray:
    """`picture` at a random offset, repeated to the photo's size."""
    rows, columns = (
        (np.arange(length) + rng.integers(side)) % side
        for length, side in zip((photo.height, photo.width), picture.shape, strict=False)
    )
    return picture[np.ix_(rows, columns)]


def _painted(example: Example, boxes: np.ndarray, paint: np.ndarray | int) -> Example:
    pixels = example.photo.read()
    cover = np.broadcast_to(paint, pixels.shape)
    for x0, y0, x1, y1 in boxes.round().clip(0).astype(int):
        pixels[y0:y1, x0:x1] = cover[y0:y1, x0:x1]
    return dataclasses.replace(example, photo=Photo.from_array(pixels))


def _match(ranked: Sequence[Detection], part: str, box: Box) -> Detection | None:
    return next((d for d in ranked if d.part == part and box_ops.iou(np.array([d.box]), np.array([box])) >= 0.5), None)
