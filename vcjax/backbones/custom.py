"""A user's own backbone, named as "package.module:function"."""

import inspect
import os
import pkgutil
from pathlib import Path

from vcjax.backbones.network import Network, Params
from vcjax.errors import InputError


def build(name: str, weights: str | os.PathLike[str] | None) -> tuple[Network, Params]:
    """Calls `function(weights=...)`, with a path or None, for a network and its parameters."""
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the backbone {name}: {error}. Its module must be installed, or on PYTHONPATH."
        ) from error
    try:
        inspect.signature(function).bind(weights=None)
    except (TypeError, ValueError) as error:
        raise InputError(f"The backbone {name} must be a function of one argument, called weights.") from error

    match function(weights=Path(weights).expanduser() if weights else None):
        case (Network() as network, params):
            return network, params
    raise InputError(f"The backbone {name} must return a vcjax.backbones.Network and its parameters.")
