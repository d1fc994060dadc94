"""Pictures of why a part was detected (Figs. 13 to 15)."""

import collections

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from vcjax.detection.detections import Detection
from vcjax.geometry import boxes as box_ops
from vcjax.report.plots import Plot, literal
from vcjax.voting import evidence

_CONCEPTS_SHOWN = 4
_SUPPORT, _OFF, _PART = "#19d86b", "#ffffff", "#ffd400"


def plot_explanation(pixels: np.ndarray, detection: Detection, patches: np.ndarray | None) -> Plot:
    """The photo with a detection's cues and the occluders, beside training patches of the strongest concepts."""
    why = detection.explanation
    assert why is not None
    plot = Plot(6.0, 2.6)
    grid = plot.add_gridspec(_CONCEPTS_SHOWN, 2, width_ratios=(3.2, 1))
    axes = plot.add_subplot(grid[:, 0])
    x0, y0, x1, y1 = why.region
    axes.imshow(pixels, extent=(0, pixels.shape[1], pixels.shape[0], 0))
    tint = np.concatenate(
        [np.broadcast_to((0.9, 0.1, 0.2), (*why.occluder.shape, 3)), 0.45 * why.occluder[..., None]], -1
    )
    axes.imshow(tint, extent=(x0, x1, y1, y0), interpolation="nearest")
    _draw_cues(axes, detection)
    state = f", {detection.visibility}" if detection.visibility else ""
    axes.set_title(f"{literal(detection.part)} {detection.score:.2f}{state}", fontsize=10, loc="left")
    axes.set(xlim=(x0, x1), ylim=(y1, y0))
    axes.set_axis_off()

    weights: dict[int, float] = collections.defaultdict(float)
    for cue in why.support:
        weights[cue.concept] += cue.weight
    for row, concept in enumerate(sorted(weights, key=lambda concept: -weights[concept])[:_CONCEPTS_SHOWN]):
        axes = plot.add_subplot(grid[row, 1])
        if patches is not None:
            axes.imshow(np.concatenate(patches[concept], axis=1))
        axes.set_title(f"concept {concept}: {weights[concept] / sum(weights.values()):.0%}", fontsize=7, pad=1)
        axes.set_axis_off()
    return plot


def _draw_cues(axes: Axes, detection: Detection) -> None:
    assert detection.explanation is not None
    support, box = detection.explanation.support, np.array(detection.box)
    for cue in support:
        cell, strength = np.array(cue.box), (cue.weight / support[0].weight) ** 0.5
        axes.add_patch(Rectangle(tuple(cell[:2]), *box_ops.sizes(cell), fill=False, color=_SUPPORT, lw=1.6 * strength))
        axes.plot(*np.stack([box_ops.centers(cell), box_ops.centers(box)]).T, color=_SUPPORT, lw=strength, alpha=0.6)
    off = box_ops.centers(np.reshape([cue.box for cue in detection.explanation.switched_off], (-1, 4)))
    axes.scatter(off[:, 0], off[:, 1], s=9, marker="x", color=_OFF, linewidths=0.7)
    axes.add_patch(Rectangle(tuple(box[:2]), *box_ops.sizes(box), fill=False, color=_PART, lw=2, zorder=5))


def plot_pair(
    title: str, frequency: np.ndarray, target: np.ndarray, reference: np.ndarray, log_ratio: np.ndarray
) -> Plot:
    """Fig. 14: the offset map, F+ and F-, and the log-likelihood ratio of one concept for one part."""
    plot = Plot(9.5, 2.9)
    plot.suptitle(literal(title), fontsize=11)
    offsets, distributions, ratio = plot.subplots(1, 3)
    edge = len(frequency) / 2
    plot.colorbar(offsets.imshow(frequency, extent=(-edge, edge, edge, -edge), cmap="magma"))
    offsets.set(title="Offset to the part", xlabel="cells")
    edges = np.linspace(0, evidence.LARGEST_DISTANCE, len(target) + 1)
    distributions.stairs(target, edges, fill=True, alpha=0.6, label="F+, at the part")
    distributions.stairs(reference, edges, fill=True, alpha=0.6, label="F-, elsewhere")
    distributions.set(title="Distributions", xlabel="squared distance")
    distributions.legend(frameon=False, fontsize=8)
    ratio.stairs(log_ratio, edges)
    ratio.axhline(0, color="grey", lw=0.5)
    ratio.set(title="Log-likelihood ratio", xlabel="squared distance")
    return plot
