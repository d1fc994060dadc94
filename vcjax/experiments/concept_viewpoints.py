"""Pictures of one kind of object, clustered into viewpoints by their sparse codes (section 6)."""

import collections
import dataclasses
from pathlib import Path

import jax
import numpy as np

from vcjax.config.resolving import Config
from vcjax.data import Example, Label
from vcjax.errors import InputError
from vcjax.experiments import _codes
from vcjax.experiments._concepts import dictionary_of, read_split
from vcjax.experiments.base import ExperimentOptions
from vcjax.features import framing
from vcjax.features.extractor import Extractor
from vcjax.report.page import Section
from vcjax.workflows.concepts import views_of

_RARE = 0.05


@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    """The clusters are compared with the objects' azimuths, in eight sectors, or else with the parts that show.

    Attributes:
        split: The split of `data`.
        markers: For data with no azimuths: a viewpoint is which of these parts are labelled, from left to right.
        blur: As in `bernoulli.fit`.
    """

    split: str = "train"
    markers: tuple[str, ...] = ()
    blur: float = 0.5


def run(config: Config, options: Options, folder: Path) -> Section:
    dataset = read_split(config, options.data, options.split, folder)
    views = views_of(dataset, config)
    names = [name for example in dataset.examples for name in _viewpoints(example, options.markers)]
    common = {name: count for name, count in collections.Counter(names).most_common() if count >= _RARE * len(names)}
    kept = [index for index, name in enumerate(names) if name in common]
    if len(common) < 2:
        raise InputError(f"{dataset.source} has no azimuths, and experiment.markers tells no viewpoints apart.")

    extractor = Extractor.load(config.backbone)
    dictionary = dictionary_of(config, extractor, views, folder)
    encoded = _codes.encode(
        [views[i] for i in kept], extractor, dictionary, _codes.threshold(views, extractor, dictionary)
    )
    section = Section(f"Viewpoints of {len(kept)} pictures: {config.backbone.name} {extractor.layer}")
    _codes.add_clustering(section, jax.random.key(config.seed), encoded, np.array(names)[kept], options.blur)
    section.table("viewpoints", "The viewpoints that are not rare", ["viewpoint", "pictures"], [*common.items()])
    return section


def _viewpoints(example: Example, markers: tuple[str, ...]) -> list[str]:
    """A name for the viewpoint of each of an example's frames."""
    objects = [label for label in example.objects if not label.ignore]
    if objects and not markers:
        return [f"{round(label.viewpoint[0] / 45) % 8 * 45}°" if label.viewpoint else "unknown" for label in objects]
    return [_layout(parts, markers) for _, parts in framing.frames(example)]


def _layout(parts: list[Label], markers: tuple[str, ...]) -> str:
    """The markers that show, from left to right."""
    ordered = sorted(parts, key=lambda part: part.box[0] + part.box[2])
    return ", ".join(dict.fromkeys(part.name for part in ordered if part.name in markers)) or "none"
