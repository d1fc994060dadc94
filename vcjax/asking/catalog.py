"""The methods of `vcjax ask`, and what each is built from."""

from collections.abc import Sequence

from vcjax import backbones, data
from vcjax.asking import graph_learner, probe_learner
from vcjax.asking.learner import Finder, Learner
from vcjax.asking.pool import Subject, make_pool
from vcjax.config.resolving import Config
from vcjax.errors import InputError
from vcjax.features.extractor import Extractor
from vcjax.methods.base import Params

METHODS = ("probe", "aog")
DEFAULT = "probe"

_GRAPH_LAYERS = {"vgg16": [f"conv{stage}_{index}" for stage in (3, 4, 5) for index in (1, 2, 3)]}
_PROBE_LAYERS = {"vgg16": "relu5_2"}


def check(config: Config) -> None:
    if config.method not in METHODS:
        raise InputError(f"ask has no method {config.method!r}. Name {' or '.join(METHODS)}.")
    if config.method == "aog" and config.scale.search:
        raise InputError("method=aog needs cropped objects or object boxes. With scale.search, use method=probe.")


def load_extractor(config: Config) -> Extractor:
    """The probe's one layer, or the graph's several: `backbone.layer` may list those, with commas."""
    options = config.backbone
    if config.method == "probe":
        return Extractor.load(options, _PROBE_LAYERS)
    backbone = backbones.load(options.name, options.weights or None, precision=options.precision)
    named = [name.strip() for name in options.layer.split(",") if name.strip()]
    layers = named or _GRAPH_LAYERS.get(options.name) or backbone.layers[-4:]
    for layer in layers:
        backbone.lattice(layer)  # It names the layers there are, if this is not one.
    return Extractor(backbone, [layer for layer in backbone.layers if layer in layers])


def make_learner(config: Config, extractor: Extractor, pool: Sequence[Subject]) -> Learner:
    if config.method == "probe":
        return probe_learner.ProbeLearner(extractor, pool, uncropped=config.scale.search)
    background = data.load(config.questions.background).examples if config.questions.background else ()
    return graph_learner.GraphLearner(extractor, pool, config.aog, make_pool(background, whole=True))


def restore_finder(config: Config, extractor: Extractor, subjects: Sequence[Subject], model: Params) -> Finder:
    """A finder for a saved model, without the pool that it was learned on."""
    if config.method == "probe":
        return probe_learner.restore_finder(extractor, subjects, model, uncropped=config.scale.search)
    return graph_learner.restore_finder(extractor, subjects, model, config.aog)
