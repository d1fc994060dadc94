"""A whole model in one safetensors file, which holds its format's version and the SHA-256 of all its own bytes."""

import hashlib
import re
from pathlib import Path
from typing import Any

from vcjax.errors import InputError
from vcjax.store import arrays

FORMAT_VERSION = 1

# How every format begins. The hash is that of the file with zeros in its place.
_START = rb'.{8}\{"__metadata__":\{"vcjax":"\[\{\\"vcjax_model\\": (\d+), \\"sha256\\": \\"(\w{64})'
_UNHASHED = b"0" * 64


def encode(tree: dict[str, Any], description: dict[str, Any]) -> bytes:
    content = arrays.encode(tree, {"vcjax_model": FORMAT_VERSION, "sha256": _UNHASHED.decode()} | description)
    return content.replace(_UNHASHED, hashlib.sha256(content).hexdigest().encode(), 1)


def load(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays and their description."""
    with path.open("rb") as file:
        if not (start := re.match(_START, file.read(256), re.DOTALL)):
            raise InputError(f"{path} is neither a workdir nor a model file from `vcjax export`, or it is damaged.")
        file.seek(start.end())
        before = hashlib.sha256(start[0].removesuffix(start[2]) + _UNHASHED)
        if hashlib.file_digest(file, lambda: before).hexdigest().encode() != start[2]:
            raise InputError(f"{path} is cut off, or was changed after it was exported. Copy or export it again.")
    if int(start[1]) > FORMAT_VERSION:
        raise InputError(f"The model file {path} has format {int(start[1])}, which needs a newer vcjax.")
    return arrays.load(path)
