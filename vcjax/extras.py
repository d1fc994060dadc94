"""The packages that only some jobs need, and the message for one that is missing."""

import contextlib
from collections.abc import Iterator

from vcjax.errors import InputError

# By the module's name: its package, and the extra that installs it.
EXTRAS = {
    "anywidget": ("anywidget", "notebook"),
    "av": ("PyAV", "video"),
    "flatbuffers": ("flatbuffers", "stablehlo"),
    "h5py": ("h5py", "matlab"),
    "onnx": ("onnx", "onnx"),
    "pillow_heif": ("pillow-heif", "heic"),
    "sklearn": ("scikit-learn", "sklearn"),
    "tensorflow_datasets": ("TensorFlow Datasets", "tfds"),
}


class MissingExtraError(InputError, ImportError):
    pass


@contextlib.contextmanager
def needed(job: str) -> Iterator[None]:
    """Put it round an extra's import. `job` starts the message."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (module := str(error.name).partition(".")[0]) not in EXTRAS:
            raise
        package, extra = EXTRAS[module]
        raise MissingExtraError(f"{job} needs {package}. Install it with: pip install 'vcjax[{extra}]'") from None
