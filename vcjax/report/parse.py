"""The picture of an And-Or graph's parse (Fig. 1 of its paper)."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from vcjax.asking.graph_explanation import ParseExplanation, Sighting
from vcjax.report.interview import ANSWERED, PREDICTED, outline
from vcjax.report.plots import Plot, literal

_PATCH = 64


def plot_parse(parse: ParseExplanation) -> Figure:
    """Above, the box and its template's examples. Below, a column for each layer: its patterns, and what they find."""
    figure = Plot(max(1.55 * len(parse.layers), 9), 8.6)
    top, bottom = figure.subfigures(2, 1, height_ratios=[1, 1.7], squeeze=False)[:, 0]
    pixels = parse.view.render()
    panels = top.subplots(1, 4)
    panels[0].imshow(pixels)
    for layer in parse.layers:
        panels[0].scatter(*layer.votes.T, s=5, color="white", edgecolors="black", linewidths=0.3)
    outline(panels[0], parse.box, PREDICTED)
    panels[0].set(xlim=(0, pixels.shape[1]), ylim=(pixels.shape[0], 0))
    panels[0].set_title(f"Template {parse.template}{', mirrored' * parse.view.mirror}: box and votes", fontsize=10)
    for axes, example in zip(panels[1:], parse.examples, strict=False):
        axes.imshow(example.view.render())
        outline(axes, example.box, ANSWERED)
        axes.set_title("An answer of that template", fontsize=10)

    bottom.suptitle(
        "The active patterns' regions. For two of them: the patch here (top left), and the strongest in the pool.",
        fontsize=10,
    )
    colors = matplotlib.colormaps["tab10"]([3, 9, 8, 6])
    grid = bottom.subplots(1 + max(len(layer.strongest) for layer in parse.layers), len(parse.layers), squeeze=False)
    for column, layer in zip(grid.T, parse.layers, strict=True):
        column[0].imshow(pixels)
        column[0].autoscale(False)
        column[0].set_title(f"{literal(layer.name)}\n{layer.count} patterns", fontsize=9)
        for region in layer.regions:
            outline(column[0], region, "white", 0.5, 0.6)
        for axes, sightings, color in zip(column[1:], layer.strongest, colors, strict=False):
            outline(column[0], sightings[0].box, color, 1.5)
            patches = [_patch(sighting) for sighting in sightings]
            patches += [np.full_like(patches[0], 255)] * (4 - len(patches))
            axes.imshow(np.vstack([np.hstack(patches[:2]), np.hstack(patches[2:])]))
            outline(axes, (-0.5, -0.5, 2 * _PATCH - 0.5, 2 * _PATCH - 0.5), color, 4)
    for axes in figure.get_axes():
        axes.set_axis_off()
    return figure


def _patch(sighting: Sighting) -> np.ndarray:
    corners = np.round(sighting.box).astype(int)
    return np.asarray(Image.fromarray(sighting.view.render()).crop(tuple(corners)).resize((_PATCH, _PATCH)))
