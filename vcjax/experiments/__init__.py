"""Experiments: what `vcjax run` runs, once or as a sweep.

`experiment.kind` names a module of this package, or your own `module:function`. The function, `run` here, takes
`(config, options, folder)`. `options` is the module's dataclass `Options`, which derives from `ExperimentOptions`. What
it keeps in `folder` is there for the next run. It returns rows of a table, or a `vcjax.report.page.Section`.
"""

from vcjax.experiments.base import ExperimentOptions
from vcjax.experiments.launching import launch

__all__ = ["ExperimentOptions", "launch"]
