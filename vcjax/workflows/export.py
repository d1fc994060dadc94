"""`vcjax export`."""

from pathlib import Path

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
    workdir: PathLike, out: PathLike, config: Overrides = None, *, stablehlo: tuple[int, int] | None = None
) -> None:
    """Writes a model and its backbone as one file, which `load` and `detect` open with no network and no workdir.

    Args:
        workdir: Where `train` or `ask` left the model, or an earlier export.
        out: The file.
        config: As for `detect`. The file keeps `scale` and `backbone.precision`.
        stablehlo: A (height, width). The file is then a serialised `jax.export` function of uint8 photos of that size.
    """
    home, path = Workdir(workdir), Path(out).expanduser()
    size = None if stablehlo is None else _checked_size(stablehlo)
    outputs = guard.Outputs([(path, "stablehlo" if size else "model")], [home.path])
    model = read_model(home, config)
    if size is None:
        with outputs.replacing(path) as file:
            file.write(bundle.encode(model))
        return
    detector = model.detector()
    if any(expert.gaze.search for expert in detector.experts):
        log.warning("The function sees each photo whole and at one scale, so it ignores scale.search.")
    with outputs.replacing(path) as file:
        file.write(portable.serialize(detector, *size))
    parts = ", ".join(f"{number} {name}" for number, name in enumerate(detector.parts))
    log.info("Its parts are %s. Scores from %.3f are worth showing.", parts, detector.threshold)


def _checked_size(size: tuple[int, int]) -> tuple[int, int]:
    match size:
        case (int(height), int(width)):
            decoding.check_size(width, height, "stablehlo")
            return height, width
    raise InputError(f"stablehlo is two whole numbers, a height and a width, not {size!r}.")
