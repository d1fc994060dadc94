"""`vcjax export`."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import jax

from vcjax import extras
from vcjax.config.fields import Overrides
from vcjax.data import decoding
from vcjax.detection import bundle
from vcjax.detection import stablehlo as portable
from vcjax.errors import InputError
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
    patches: bool = False,
) -> None:
    """Writes a model and its backbone as one file, which `load` and `detect` open with no network and no workdir.

    Args:
        workdir: Where `train` or `ask` left the model, or an earlier export.
        out: The file.
        config: As for `detect`. The file keeps `scale` and `backbone.precision`.
        stablehlo: A (height, width). The file is then a serialised `jax.export` function of uint8 photos of that size.
        patches: Also stores the patches that explanations show. Together they may cover the training photos.
    """
    home, path = Workdir(workdir), Path(out).expanduser()
    size = None if stablehlo is None else _checked_size(stablehlo)
    if size and patches:
        raise InputError("A StableHLO function gives no explanations, so it has no use for patches.")
    if size:
        with extras.needed("Writing StableHLO"):
            import flatbuffers  # noqa: F401 (JAX would miss it only after the tracing)
    outputs = guard.Outputs([(path, "stablehlo" if size else "model")], [home.path])
    model = read_model(home, config)
    if size is None:
        if patches and not model.sheet:
            log.warning("The model in %s has no patches to store.", home.path)
        with outputs.replacing(path) as file:
            file.write(bundle.encode(model if patches else dataclasses.replace(model, sheet=b"")))
        return
    detector = model.detector()
    if any(expert.framing.search for expert in detector.experts):
        log.warning("The function sees each photo whole and at one scale, so it ignores scale.search.")
    with outputs.replacing(path) as file, _without_source_paths():
        file.write(portable.serialize(detector, *size))
    parts = ", ".join(f"{number} {name}" for number, name in enumerate(detector.parts))
    log.info("Its parts are %s. Scores from %.3f are worth showing.", parts, detector.threshold)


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


def _checked_size(size: tuple[int, int]) -> tuple[int, int]:
    match size:
        case (int(height), int(width)):
            decoding.check_size(width, height, "stablehlo")
            return height, width
    raise InputError(f"stablehlo is two whole numbers, a height and a width, not {size!r}.")
