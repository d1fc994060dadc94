"""`vcjax run`."""

import importlib
import pkgutil
import uuid
from types import ModuleType

from vcjax import experiments
from vcjax.config.fields import Overrides, flatten
from vcjax.config.resolving import resolve
from vcjax.errors import InputError
from vcjax.report import page
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike


def launch(config: Overrides, workdir: PathLike) -> page.Section:
    """Runs the experiment that `config` describes, and writes its tables and figures to the workdir's report."""
    given = flatten(config)
    module = _experiment(given.get("experiment.kind"))
    settings = resolve(given, extra={"experiment": module.Options})
    with Workdir(workdir).writing() as home:
        # What the experiment runs knows nothing of its section.
        inner = resolve({field: value for field, value in given.items() if not field.startswith("experiment.")})
        section = module.run(inner, settings.extra["experiment"], home.path / "runs")
        home.stage("experiment", uuid.uuid4().hex, lambda driver: section.write)
        home.store_config(settings.to_dict())
        page.publish(home)
    return section


def _experiment(kind: object) -> ModuleType:
    if kind in [module.name for module in pkgutil.iter_modules(experiments.__path__)]:
        module = importlib.import_module(f"{experiments.__name__}.{kind}")
        if hasattr(module, "run"):
            return module
    raise InputError(f"experiment.kind is {kind!r}, which is no experiment. Give --config=experiments/NAME.py.")
