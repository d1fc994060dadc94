"""Reading a PyTorch model's safetensors file, with a message for each way in which it can be wrong."""

import json
import os
import re
import shlex
import zlib
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors

from vcjax.backbones import hub
from vcjax.errors import InputError

CONFIG_FILE = "config.json"
PREPROCESSOR_FILE = "preprocessor_config.json"
SAVED = "vcjax_backbone"  # In the metadata of weights that vcjax saved.
_WEIGHTS_FILE = "model.safetensors"
_PICKLE_SUFFIXES = (".pth", ".pt", ".bin", ".ckpt")
_CONVERSION = (
    "import sys, torch, safetensors.torch as s; "
    's.save_file(torch.load(sys.argv[1], "cpu", weights_only=True), sys.argv[2])'
)
# What DataParallel, torch.compile and transformers' task models put before a tensor's name.
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.|dinov2(_with_registers)?\.)+")
_SUPPLY = "Pass a safetensors file with --config.backbone.weights=FILE, or leave that unset to use the hub's."


class Checkpoint:
    """The tensors in one file, each read when asked for.

    Attributes:
        checksums: Of each tensor read so far. They do not depend on how a network lays its weights out.
        preprocessor: The preprocessor_config.json to follow, if any.
        saved: The description of a backbone that vcjax saved, if it is one.
    """

    def __init__(self, backbone: str, path: Path, remedy: str = _SUPPLY) -> None:
        self.backbone = backbone
        self.path = path
        self.checksums: dict[str, int] = {}
        self.preprocessor: dict[str, Any] = {}
        self._remedy = remedy
        try:
            self._file = safetensors.safe_open(path, framework="numpy")
            self.saved: dict[str, Any] | None = json.loads((self._file.metadata() or {}).get(SAVED, "null"))
        except (safetensors.SafetensorError, OSError, ValueError) as error:
            raise self.fault(f"it is truncated, unreadable or not a safetensors file ({error})") from error
        self._keys = {_WRAPPERS.sub("", key): key for key in self._file.keys()}  # noqa: SIM118 (it is no dict)

    @classmethod
    def from_hub(cls, backbone: str, repository: str, revision: str) -> Self:
        path = hub.fetch(repository, _WEIGHTS_FILE, revision)
        return cls(backbone, path, f"Delete {path.resolve()} to download it again.")

    @classmethod
    def from_path(cls, backbone: str, weights: str | os.PathLike[str]) -> Self:
        path = Path(weights).expanduser()
        if not path.exists():
            raise InputError(f"The weights for {backbone}, {path}, do not exist. {_SUPPLY}")
        if path.is_dir():
            path = _weights_in(path)
        if path.suffix.lower() in _PICKLE_SUFFIXES:
            converted = f"{Path(backbone).name}.safetensors"
            command = shlex.join(["python", "-c", _CONVERSION, str(path), converted])
            raise InputError(
                f"{path} is a PyTorch pickle, which vcjax does not open because it can run code. Convert it with\n"
                f"  {command}\nand pass --config.backbone.weights={converted}."
            )
        return cls(backbone, path)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def stored(self, key: str) -> np.ndarray:
        return self._file.get_tensor(self._keys[key])

    def tensor(self, key: str, *shape: int | None) -> np.ndarray:
        """A tensor as float32, which must have this shape. `None` stands for any length."""
        if key not in self:
            raise self.fault(f"it has no tensor {key}")
        tensor = self.stored(key).astype(np.float32, copy=False)
        if tensor.ndim != len(shape) or any(
            want not in (None, got) for want, got in zip(shape, tensor.shape, strict=True)
        ):
            raise self.fault(f"{key} has shape {tensor.shape}, not {shape}")
        if not np.isfinite(tensor).all():
            raise self.fault(f"{key} holds NaN or infinity")
        self.checksums[key] = zlib.crc32(tensor.data)
        return tensor

    def config(self, name: str = CONFIG_FILE) -> dict[str, Any]:
        """The JSON of that name beside the file; empty if there is none."""
        path = self.path.with_name(name)
        return read_config(path) if path.exists() else {}

    def fault(self, cause: str) -> InputError:
        return InputError(f"Cannot load {self.backbone} from {self.path}: {cause}. {self._remedy}")


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except (ValueError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return config


def _weights_in(folder: Path) -> Path:
    if (folder / _WEIGHTS_FILE).exists():
        return folder / _WEIGHTS_FILE
    files = list(folder.glob("*.safetensors"))
    if len(files) != 1:
        raise InputError(f"{folder} has no {_WEIGHTS_FILE}, and {len(files)} other safetensors files. {_SUPPLY}")
    return files[0]
