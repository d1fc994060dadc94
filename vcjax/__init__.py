"""Visual concepts and compositional voting in JAX.

>>> import vcjax
>>> vcjax.train("labelled/", "runs/cars")  # doctest: +SKIP
>>> model = vcjax.load("runs/cars")  # doctest: +SKIP
>>> model.detect("street.jpg")  # doctest: +SKIP

The names here are imported on first use, so that the pure packages, such as `vcjax.cluster`, stay light.
"""

import importlib
from typing import TYPE_CHECKING, Any

from vcjax.errors import InputError

if TYPE_CHECKING:
    from vcjax.pipeline.config import default_config
    from vcjax.pipeline.detections import Cue, Detection, Explanation
    from vcjax.pipeline.evaluation import Evaluation
    from vcjax.workflows.concepts import learn_concepts
    from vcjax.workflows.detect import detect
    from vcjax.workflows.evaluate import evaluate
    from vcjax.workflows.inspect import inspect
    from vcjax.workflows.model import Model, load
    from vcjax.workflows.occlude import occlude
    from vcjax.workflows.train import train

_HOMES = {
    "Cue": "pipeline.detections",
    "Detection": "pipeline.detections",
    "Evaluation": "pipeline.evaluation",
    "Explanation": "pipeline.detections",
    "Model": "workflows.model",
    "default_config": "pipeline.config",
    "detect": "workflows.detect",
    "evaluate": "workflows.evaluate",
    "learn_concepts": "workflows.concepts",
    "inspect": "workflows.inspect",
    "load": "workflows.model",
    "occlude": "workflows.occlude",
    "train": "workflows.train",
}

__all__ = [
    "Cue",
    "Detection",
    "Evaluation",
    "Explanation",
    "InputError",
    "Model",
    "default_config",
    "detect",
    "evaluate",
    "learn_concepts",
    "inspect",
    "load",
    "occlude",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vcjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"vcjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
