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
    from vcjax.asking.answers import Answer, StaleQuestionError
    from vcjax.asking.loop import Question
    from vcjax.config.resolving import default_config
    from vcjax.detection.detections import Cue, Detection, Explanation
    from vcjax.detection.evaluation import Evaluation
    from vcjax.workflows.ask import ask
    from vcjax.workflows.concepts import learn_concepts
    from vcjax.workflows.detect import detect
    from vcjax.workflows.evaluate import evaluate
    from vcjax.workflows.inspect import inspect
    from vcjax.workflows.interview import Interview
    from vcjax.workflows.model import Model, load
    from vcjax.workflows.occlude import occlude
    from vcjax.workflows.train import train

_HOMES = {
    "Answer": "asking.answers",
    "Cue": "detection.detections",
    "Detection": "detection.detections",
    "Evaluation": "detection.evaluation",
    "Explanation": "detection.detections",
    "Interview": "workflows.interview",
    "Model": "workflows.model",
    "Question": "asking.loop",
    "StaleQuestionError": "asking.answers",
    "ask": "workflows.ask",
    "default_config": "config.resolving",
    "detect": "workflows.detect",
    "evaluate": "workflows.evaluate",
    "learn_concepts": "workflows.concepts",
    "inspect": "workflows.inspect",
    "load": "workflows.model",
    "occlude": "workflows.occlude",
    "train": "workflows.train",
}

__all__ = [
    "Answer",
    "Cue",
    "Detection",
    "Evaluation",
    "Explanation",
    "InputError",
    "Interview",
    "Model",
    "Question",
    "StaleQuestionError",
    "ask",
    "default_config",
    "detect",
    "evaluate",
    "inspect",
    "learn_concepts",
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
