"""`vcjax export`."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import jax

from vcjax import extras
from vcjax.config.fields import Overrides
from vcjax.data import decoding
from vcjax.detection import bundle
from vcjax.detection.detector import Detector
from vcjax.errors import InputError
from vcjax.exporters import stablehlo as portable
from vcjax.runtime.progress import log
from vcjax.store import guard
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike
from vcjax.workflows.opening import read_model


def export(
    workdir: PathLike,
    out: PathLike,
    config: Overrides = None,
    *,
    stablehlo: tuple[int, int] | None = None,
    onnx: tuple[int, int] | None = None,
    patches: bool = False,
) -> None:
    """Writes a model and its backbone as one file, which `load` and `detect` open with no network and no workdir.

    Args:
        workdir: Where `train` or `ask` left the model, or an earlier export.
        out: The file.
        config: As for `detect`. The file keeps `scale` and `backbone.precision`.
        stablehlo: A (height, width). The file is then a serialised `jax.export` function of uint8 photos of that size.
        onnx: A (height, width). The file is then an ONNX model of uint8 photos of that size.
        patches: Also stores the patches that explanations show. Together they may cover the training photos.
    """
    home, path = Workdir(workdir), Path(out).expanduser()
    sizes = {"stablehlo": stablehlo, "onnx": onnx}
    match [kind for kind, size in sizes.items() if size is not None]:
        case []:
            _write_model(home, path, config, patches)
        case [_] if patches:
            raise InputError("A StableHLO or ONNX function gives no explanations, so it has no use for patches.")
        case [kind]:
            _write_function(home, path, config, kind, _checked_size(kind, sizes[kind]))
        case _:
            raise InputError("A file is either StableHLO or ONNX. Export once for each.")


def _write_model(home: Workdir, path: Path, config: Overrides, patches: bool) -> None:
    outputs, model = guard.Outputs([(path, "model")], [home.path]), read_model(home, config)
    if patches and not model.sheet:
        log.warning("The model in %s has no patches to store.", home.path)
    with outputs.replacing(path) as file:
        file.write(bundle.encode(model if patches else dataclasses.replace(model, sheet=b"")))


def _write_function(home: Workdir, path: Path, config: Overrides, kind: str, size: tuple[int, int]) -> None:
    serialize = _serializer(kind)
    outputs, detector = guard.Outputs([(path, kind)], [home.path]), read_model(home, config).detector()
    if any(expert.framing.search for expert in detector.experts):
        log.warning("The function sees each photo whole and at one scale, so it ignores scale.search.")
    if kind == "onnx" and (rounded := {own.backbone.precision for own in detector.experts} - {"float32"}):
        log.warning(
            "In %s each runtime rounds differently, so some boxes will lie a few pixels from vcjax's. "
            "With --config.backbone.precision=float32, here and in `detect`, they agree.",
            min(rounded),
        )
    with outputs.replacing(path) as file, _without_source_paths():
        file.write(serialize(detector, *size))
    parts = ", ".join(f"{number} {name}" for number, name in enumerate(detector.parts))
    log.info("Its parts are %s. Scores from %.3f are worth showing.", parts, detector.threshold)


def _serializer(kind: str) -> Callable[[Detector, int, int], bytes | bytearray]:
    if kind == "onnx":
        with extras.needed("Writing ONNX"):
            import onnx  # noqa: F401
        from vcjax.exporters.onnx import serialize

        return serialize
    with extras.needed("Writing StableHLO"):
        import flatbuffers  # noqa: F401 (JAX would miss it only after the tracing)
    return portable.serialize


@contextlib.contextmanager
def _without_source_paths() -> Iterator[None]:
    """JAX notes in a program the file that each operation came from, which shows this machine's folders."""
    option = "jax_traceback_in_locations_limit"
    before = jax.config.values[option]
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)


def _checked_size(kind: str, size: object) -> tuple[int, int]:
    match size:
        case (int(height), int(width)):
            decoding.check_size(width, height, kind)
            return height, width
    raise InputError(f"{kind} is two whole numbers, a height and a width, not {size!r}.")
