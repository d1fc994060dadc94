"""The quick learner of each method of `vcjax ask`, and the expert that its model makes."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from vcjax import data
from vcjax.asking.graph_learner import GraphLearner
from vcjax.asking.learner import Learner
from vcjax.asking.pool import Subject, make_pool
from vcjax.asking.probe_learner import ProbeLearner
from vcjax.concepts import Dictionary
from vcjax.config.resolving import Config
from vcjax.detection import framing
from vcjax.detection.calibration import Calibration
from vcjax.detection.expert import Expert
from vcjax.detection.parts import Part
from vcjax.errors import InputError
from vcjax.features.extractor import Extractor
from vcjax.methods.base import Params
from vcjax.methods.catalog import ASKED, DEFAULT


def quick(config: Config) -> Config:
    """The config of the learner that chooses the questions. The default method is too slow for that."""
    return dataclasses.replace(config, method="probe") if config.method == DEFAULT else config


def check(config: Config) -> None:
    if quick(config).method not in ASKED:
        raise InputError(f"ask has no method {config.method!r}. Name {DEFAULT}, {' or '.join(ASKED)}.")
    framing.of_asked(quick(config))


def load_extractor(config: Config) -> Extractor:
    backbone = config.backbone.load()
    return Extractor(backbone, framing.asked_layer(config, backbone).split(","))


def make_learner(config: Config, extractor: Extractor, pool: Sequence[Subject]) -> Learner:
    if config.method == "probe":
        return ProbeLearner(extractor, pool, uncropped=config.scale.search)
    background = data.load(config.questions.background).examples if config.questions.background else ()
    return GraphLearner(extractor, pool, config.extra["aog"], make_pool(background, whole=True))


def make_expert(config: Config, extractor: Extractor, part: Part, model: Params, trained_on: frozenset[str]) -> Expert:
    layer, seen, method = ",".join(extractor.layers), framing.of_asked(config), config.detection_method
    nothing = Dictionary(np.zeros((0, 0), np.float32))  # type: ignore[arg-type]
    return Expert(extractor.backbone, model, nothing, Calibration.none(1), method, layer, seen, (part,), trained_on)
