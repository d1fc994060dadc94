"""A stored config is data. It may come from anybody, so the code that it names runs only if the user names it too."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vcjax.config.fields import flatten
from vcjax.errors import InputError

_FIELDS = ("method", "backbone.name")


def code_in(config: Mapping[str, Any]) -> dict[str, str]:
    """The fields that name a module to import."""
    return {field: str(value) for field, value in flatten(config).items() if field in _FIELDS and ":" in str(value)}


def require_named(stored: Iterable[Any], given: Mapping[str, Any], where: Path) -> dict[str, Any]:
    """Call it before resolving `stored` configs. It returns `given`, less the fields that only repeat their names."""
    needed: dict[str, set[str]] = {}
    for config in stored:
        if not isinstance(config, dict):  # Text would be taken for a config file, and run.
            raise InputError(f"{where} holds a damaged config.")
        for field, name in code_in(config).items():
            needed.setdefault(field, set()).add(name)
    if any(not names <= {*str(given.get(field)).split(",")} for field, names in needed.items()):
        code = ", ".join(repr(name) for names in needed.values() for name in sorted(names))
        flags = shlex.join(f"--config.{field}={','.join(sorted(names))}" for field, names in needed.items())
        raise InputError(f"{where} needs the code of {code}. If you trust it, name it again: {flags}")
    return {field: value for field, value in given.items() if field not in needed}
