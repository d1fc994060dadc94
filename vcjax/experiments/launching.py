"""`vcjax run`."""

import dataclasses
import importlib
import inspect
import json
import os
import pkgutil
import re
import traceback
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from vcjax.config.fields import Overrides, flatten
from vcjax.config.resolving import Config, resolve
from vcjax.data.export import files_at
from vcjax.errors import PATH_FAULTS, InputError
from vcjax.experiments import sweeps
from vcjax.experiments.base import ExperimentOptions
from vcjax.report import page
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike

_STAGE = "experiment"
_SECTION = "experiment."
_NOT_KINDS = ("base", "launching", "splits", "sweeps")


def launch(config: Overrides, workdir: PathLike) -> page.Section:
    """Runs the experiment or the sweep that `config` describes, and writes its tables and figures to the workdir.

    Returns:
        Its section of the report. `metrics` holds each table as rows, and under "failed" a sweep's runs that did.
    """
    given, cells = sweeps.split(flatten(config))
    if cells:
        return _sweep({"experiment.kind": "training"} | given, cells, Workdir(workdir))
    experiment = _Experiment.of(given)
    with Workdir(workdir).writing() as home:
        return experiment.run(home, uuid.uuid4().hex)


@dataclasses.dataclass(frozen=True)
class _Experiment:
    function: Callable[..., Any]
    config: Config

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "_Experiment":
        function, options = _kind(str(given.get("experiment.kind") or ""))
        return cls(function, resolve(given, extra={"experiment": options}))

    def run(self, home: Workdir, fingerprint: str) -> page.Section:
        values, options = self.config.to_dict(), self.config.extra["experiment"]
        # What the experiment runs knows nothing of its section.
        result = self.function(resolve(values | {"experiment": {}}), options, home.path / "runs")
        section = result if isinstance(result, page.Section) else _as_section(options.kind, result)
        _publish(home, section, fingerprint, values)
        return section

    def first_table(self, home: Workdir) -> sweeps.Rows:
        """Runs it, unless it has finished with the same config, code and data."""
        values = flatten(self.config.to_dict())
        named = [values[field] for field in values if field.startswith((_SECTION, "data.unlabelled"))]
        sources = [text for value in named for text in (value if isinstance(value, tuple) else [value])]
        paths = [path for source in sources if isinstance(source, str) for path in _files_named(source)]
        data = [[str(path), path.stat().st_size, path.stat().st_mtime_ns] for path in paths]
        code = files.digest(Path(getattr(inspect.getmodule(self.function), "__file__", "")))
        fingerprint = files.fingerprint({"config": values, "code": code, "data": data})
        with home.writing():
            if home.fingerprint(_STAGE) != fingerprint:
                self.run(home, fingerprint)
        metrics = json.loads((home.path / "metrics.json").read_bytes())[_STAGE]
        if tables := [rows for rows in metrics.values() if rows and isinstance(rows, list)]:
            return tables[0]
        raise InputError("It gave no table.")


def _sweep(given: dict[str, Any], cells: list[sweeps.Cell], workdir: Workdir) -> page.Section:
    experiments = [_attempt(_Experiment.of, given | cell) for cell in cells]
    sound = [experiment for experiment in experiments if isinstance(experiment, _Experiment)]
    if not sound:
        raise InputError(experiments[0])
    outcomes: list[sweeps.Rows | str] = []
    with workdir.writing() as home:
        for number, (cell, experiment) in enumerate(zip(cells, experiments, strict=True), 1):
            log.info("Run %d of %d: %s", number, len(cells), sweeps.describe(cell))
            words = re.sub(r"[^\w.=-]+", "_", sweeps.describe(cell))[:80]
            own = Workdir(home.path / "runs" / f"{words}-{files.fingerprint(sweeps.describe(cell))[:6]}")
            outcomes.append(experiment if isinstance(experiment, str) else _attempt(experiment.first_table, own))
            if isinstance(outcomes[-1], str):
                log.warning("It failed: %s", outcomes[-1])
        section = sweeps.summarise(cells, outcomes)
        _publish(home, section, uuid.uuid4().hex, sound[0].config.to_dict())
    return section


def _attempt(function: Callable[[Any], Any], argument: Any) -> Any:
    """The result, or why there is none. A fault of the disk would fail every later run too, so it ends the sweep."""
    try:
        return function(argument)
    except InputError as error:
        return str(error)
    except Exception as error:
        if isinstance(error, OSError) and not isinstance(error, PATH_FAULTS):
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"


def _publish(home: Workdir, section: page.Section, fingerprint: str, config: dict[str, Any]) -> None:
    home.stage(_STAGE, fingerprint, lambda driver: section.write)
    home.store_config(config)
    page.publish(home)


def _files_named(text: str) -> list[Path]:
    """The files of DATA, if that is what a field holds."""
    return sorted(path for path in files_at(text) if os.path.isfile(path)) if text else []  # noqa: PTH113


def _kind(kind: str) -> tuple[Callable[..., Any], type]:
    """The function of a kind of experiment, and its options."""
    module_name, colon, name = kind.partition(":")
    if not colon:
        if kind not in (known := _known_kinds()):
            raise InputError(
                f"experiment.kind is {kind!r}. Give one of {', '.join(known)}, or your own as module:function."
            )
        module_name, name = f"{__package__}.{kind}", "run"
    try:
        module = importlib.import_module(module_name)
        function = getattr(module, name)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"experiment.kind is {kind!r}, which cannot be imported: {error}") from error
    options = getattr(module, "Options", ExperimentOptions)
    try:
        inspect.signature(function).bind("config", "options", "folder")
    except TypeError:
        raise InputError(f"{kind} must be a function of (config, options, folder).") from None
    if not (isinstance(options, type) and issubclass(options, ExperimentOptions)):
        raise InputError(f"Options in {module_name} must derive from vcjax.experiments.ExperimentOptions.")
    return function, options


def _known_kinds() -> list[str]:
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    return [name for name in names if not name.startswith("_") and name not in _NOT_KINDS]


def _as_section(kind: str, result: Any) -> page.Section:
    rows = [result] if isinstance(result, Mapping) else result
    if not (rows and isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)):
        raise InputError(f"{kind} must return a dict of figures, a list of those, or a Section, not {result!r:.80}.")
    section, header = page.Section(kind), [*dict.fromkeys(name for row in rows for name in row)]
    section.table("results", kind, header, [[row.get(name) for name in header] for row in rows], digits=3)
    return section
