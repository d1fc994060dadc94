"""`vcjax run`."""

import importlib
import pkgutil
import uuid

from vcjax.errors import InputError
from vcjax.pipeline.config import resolve
from vcjax.pipeline.fields import Overrides, flatten
from vcjax.pipeline.workdir import Workdir
from vcjax.report import page
from vcjax.workflows import experiments
from vcjax.workflows.inputs import PathLike


def run(config: Overrides, workdir: PathLike) -> page.Section:
    """Runs the experiment that `config` describes, and writes its tables and figures to the workdir's report."""
    given = flatten(config)
    kinds = [module.name for module in pkgutil.iter_modules(experiments.__path__) if module.name != "base"]
    if (kind := given.get("experiment.kind")) not in kinds:
        raise InputError(f"run needs --config=FILE, with experiment.kind one of {', '.join(kinds)}; not {kind!r}.")
    module = importlib.import_module(f"{experiments.__name__}.{kind}")
    settings = resolve(given, extra={"experiment": module.Options})
    with Workdir(workdir).writing() as home:
        # What the experiment runs knows nothing of its section.
        inner = resolve({field: value for field, value in given.items() if not field.startswith("experiment.")})
        section = module.run(inner, settings.extra["experiment"], home.path / "runs")
        home.stage("experiment", uuid.uuid4().hex, lambda driver: section.write)
        home.store_config(settings.to_dict())
        page.publish(home)
    return section
