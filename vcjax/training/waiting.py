"""An early estimate of how long `learned_votes` will train, from the time that one view takes on this machine."""

import math
import time

import jax

from vcjax.detection.expert import Expert
from vcjax.features.views import CELL
from vcjax.methods import head_fitting
from vcjax.training import guessing
from vcjax.training.views import VariedViews

# Measured on a CPU, in the time that DINOv2-small takes over a cell in float32.
_STEP, _CONCEPTS_AND_COMPILING = 0.065, 60_000
_SMALL_BACKBONE = 22e6  # Its weights.


def seconds(views: VariedViews, start: Expert | None, unlabelled: int) -> float:
    extractor, config, plan, view = views.extractor, views.method, views.plan, views.plain[0]
    extractor.compute(view)  # This compiles.
    began = time.perf_counter()
    extractor.compute(view)
    cell = (time.perf_counter() - began) * CELL**2 / math.prod(view.size)
    weights = sum(leaf.size for leaf in jax.tree.leaves(extractor.backbone.params))
    usual = cell * min(_SMALL_BACKBONE / weights, 1) * (1 if extractor.backbone.precision == "float32" else 2)

    cells, of_photo = math.prod(view.size) / CELL**2, (plan.framing.size / CELL) ** 2
    missing = views.count * min(cells, config.view_cells) * sum(not extractor.has(own) for own in views.plain)
    tried = min(len(plan.held_out or plan.folds.of), 3 * (plan.most_tried or math.inf)) * of_photo
    pool = 4 * min(unlabelled * cells, guessing.MOST_CELLS)  # Each is seen about four times.
    folds, params = len({*plan.folds.of.values()}), start.params if start else None
    windows = config.batch * math.prod(head_fitting.schedule(config, views.count * len(views.plain), folds, params))
    fit = _STEP * windows * min(config.window**2, cells) + _CONCEPTS_AND_COMPILING
    return cell * (missing + tried + pool) + usual * fit * (2 if pool else 1)


def describe(seconds: float) -> str:
    return f"{10 * math.ceil(seconds / 10)} seconds" if seconds < 100 else f"{round(seconds / 60)} minutes"
