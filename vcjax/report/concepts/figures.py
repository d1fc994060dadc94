"""The browser's pictures as matplotlib figures, for notebooks and experiments."""

from collections.abc import Mapping, Sequence

import matplotlib.collections
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vcjax.concepts import codes
from vcjax.dictionaries.atlas import Atlas, Portrait
from vcjax.dictionaries.scoring import PartScores
from vcjax.errors import InputError
from vcjax.report.concepts import colors
from vcjax.report.plots import Plot

_BLUE, _ORANGE, _GREY = "#2563a8", "#c2410c", "#8a919c"


def plot_patches(
    atlas: Atlas, concepts: Sequence[int] | None = None, *, patches: int = 8, subsets: bool = False
) -> Figure:
    """A row for each concept: where it fires, and its nearest patches (Figs. 6, 11 and 12), pale if it does not.

    By default they are eight varied concepts of the object. Each is named with the part that it detects best, or
    with `subsets`, with its best subset of parts.
    """
    concepts = _chosen(atlas, concepts, 8)
    patches = min(patches, len(atlas.portraits[0].patches))
    threshold = float(atlas.curve.threshold())
    figure, rows = _grid(len(concepts), [1] * patches + [1.5], 0.9)
    for concept, row in zip(concepts, rows, strict=True):
        portrait = atlas.portraits[concept]
        for axes, patch, score in zip(row[:-1], portrait.patches, portrait.scores, strict=False):
            axes.imshow(patch, alpha=1 if -score < threshold else 0.4)
        row[-1].imshow(atlas.places[concept], cmap=colors.HEAT, vmin=0, interpolation="bilinear")
        row[0].set_ylabel(
            _label(atlas, concept, subsets), rotation=0, ha="right", va="center", fontsize=9, parse_math=False
        )
    rows[0, 0].set_title("nearest patches", loc="left", fontsize=9)
    rows[0, -1].set_title("where it fires", fontsize=9)
    return figure


def plot_means(atlas: Atlas, concepts: Sequence[int] | None = None) -> Figure:
    """Fig. 8: the best patches of concepts, their mean and their mean edges, beside those of single filters."""
    concepts = _chosen(atlas, concepts, 4)
    figure, rows = _grid(3, [1] * 2 * len(concepts), 1.2)

    def column(index: int, title: str, portrait: Portrait, strongest: float) -> None:
        four = np.resize(portrait.patches, (2, 2, *portrait.patches.shape[1:]))
        rows[0, index].imshow(np.hstack(list(np.hstack(list(four)))))
        rows[0, index].set_title(title, fontsize=9)
        rows[1, index].imshow(colors.edge_picture(portrait.edges, strongest), interpolation="bicubic")
        rows[2, index].imshow(portrait.mean.astype(np.uint8), interpolation="bicubic")

    for index, concept in enumerate(concepts):
        own, rival = atlas.portraits[concept], atlas.filter_portraits[atlas.filters[concept]]
        strongest = max(own.edges.max(), rival.edges.max())
        column(index, f"concept {concept}", own, strongest)
        column(index + len(concepts), f"filter {atlas.filters[concept]}", rival, strongest)
    for axes, name in zip(rows[:, 0], ("patches", "mean edges", f"mean of {atlas.averaged}"), strict=True):
        axes.set_ylabel(name, fontsize=9)
    return figure


def plot_cover(atlas: Atlas, index: int = 0) -> Figure:
    """Fig. 7: `atlas.covers[index]` as a photo, as a map of concepts, and rebuilt from the concepts' mean patches."""
    cover = atlas.covers[index]
    pixels, (rows, columns) = cover.view.render(), cover.concepts.shape
    figure, (panels,) = _grid(1, [columns / rows] * 3, 4 * min(rows / columns, 1))
    extent = (0, columns, rows, 0)
    for axes, title in zip(panels, ("photo", "nearest concepts", "their mean patches"), strict=True):
        axes.imshow(pixels, extent=extent)
        axes.set_title(title, fontsize=9)
    panels[1].imshow(colors.of_concepts(atlas.dictionary)[cover.concepts], extent=extent, alpha=0.6)
    borders = [[(x + 1, y), (x + 1, y + 1)] for y, x in np.argwhere(np.diff(cover.concepts, axis=1))]
    borders += [[(x, y + 1), (x + 1, y + 1)] for y, x in np.argwhere(np.diff(cover.concepts, axis=0))]
    panels[1].add_collection(matplotlib.collections.LineCollection(borders, color="white", linewidth=0.5))
    panels[2].imshow(_rebuilt(atlas, cover.concepts), extent=extent, interpolation="bicubic")
    return figure


def plot_firing_curve(curve: codes.FiringCurve) -> Figure:
    """Fig. 16: the share of cells in which no, few or many concepts fire, and the threshold chosen from it."""
    figure = Plot(6.4, 3.2)
    axes = _plain(figure.subplots(), "threshold on the squared distance", "share of cells")
    thresholds, shares, chosen = np.asarray(curve.thresholds), np.asarray(curve.shares), float(curve.threshold())
    lines = (("no concept", _GREY), ("one", _ORANGE), ("two", "#e8a33d"), ("three or more", _BLUE))
    for share, (name, color) in zip(shares.T, lines, strict=True):
        axes.plot(thresholds, share, color=color, label=name)
    axes.axvline(chosen, color="black", linestyle=":", label=f"$T_m$ = {chosen:.2f}")
    axes.set(xlim=(0, 1.8 * chosen), ylim=(0, 1.02))
    axes.legend(frameon=False, loc="center left")
    return figure


def plot_precisions(scores: PartScores, *, chance: PartScores | None = None) -> Figure:
    """Figs. 9 and 10: each concept's AP for its best part and its best subset, and the sizes of those subsets.

    `chance` is the same for detectors that fire at random, since a larger subset is easier to hit.
    """
    figure = Plot(9, 3.2)
    left, right = figure.subplots(1, 2, width_ratios=(2, 1))
    bins = np.linspace(0, 1, 26).tolist()
    for (name, values), color in zip(_best(scores).items(), (_BLUE, _ORANGE), strict=True):
        left.hist(values, bins, color=color, alpha=0.6, label=name)
        if chance:
            left.axvline(np.mean(_best(chance)[name]), color=color, linestyle=":", label="the same, by chance")
    _plain(left, "AP", "concepts").legend(frameon=False)
    _plain(right, "parts in the best subset", "concepts").bar(["1", "2", "3", "4"], scores.subset_sizes(), color=_BLUE)
    return figure


def _best(scores: PartScores) -> Mapping[str, np.ndarray]:
    return {"best part": scores.best, "best subset": scores.subset_precisions}


def _chosen(atlas: Atlas, concepts: Sequence[int] | None, count: int) -> list[int]:
    if concepts is None:
        return _varied(atlas, count)
    if len(concepts) == 0 or not all(0 <= concept < len(atlas.dictionary) for concept in concepts):
        raise InputError(f"concepts must be numbers from 0 to {len(atlas.dictionary) - 1}, not {list(concepts)}.")
    return list(concepts)


def _varied(atlas: Atlas, count: int) -> list[int]:
    """The object's concepts, each as tight and as unlike those before it as can be. The tightest are all wheels."""
    candidates = np.argsort(-atlas.objectness)[: max(len(atlas.dictionary) // 3, count)]
    centers = np.asarray(atlas.dictionary.centers)[candidates]
    apart, chosen = np.full(len(candidates), 2.0), []
    for _ in range(min(count, len(candidates))):
        chosen.append(int(np.argmax(apart * atlas.tightness[candidates])))
        apart = np.minimum(apart, np.linalg.norm(centers - centers[chosen[-1]], axis=1))
    return candidates[chosen].tolist()


def _label(atlas: Atlas, concept: int, subsets: bool) -> str:
    if (scores := atlas.parts) is None:
        return f"concept {concept}"
    names = [scores.names[part] for part in scores.subsets[concept][: None if subsets else 1]]
    precision = (scores.subset_precisions if subsets else scores.best)[concept]
    return "\n".join([f"concept {concept}, AP {100 * precision:.0f}", *names])


def _rebuilt(atlas: Atlas, concepts: np.ndarray) -> np.ndarray:
    """Each cell's mean patch, laid over its neighbours', and weighted towards its centre."""
    side = len(atlas.portraits[0].mean)
    step = side * atlas.lattice.stride / atlas.lattice.receptive_field
    window = np.outer(*[np.hanning(side + 2)[1:-1] ** 4] * 2)[..., None]
    height, width = (round(cells * step) for cells in concepts.shape)
    canvas = np.zeros((height + 2 * side, width + 2 * side, 4))
    for cell, concept in np.ndenumerate(concepts):
        top, left = (round((index + 0.5) * step + side / 2) for index in cell)
        canvas[top : top + side, left : left + side] += window * np.insert(atlas.portraits[concept].mean, 3, 1, axis=2)
    canvas = canvas[side:-side, side:-side]
    return (canvas[..., :3] / canvas[..., 3:]).astype(np.uint8)


def _grid(rows: int, widths: Sequence[float], inches: float) -> tuple[Figure, np.ndarray]:
    figure = Plot(inches * sum(widths) + 1, inches * rows + 0.3)
    figure.set_layout_engine("compressed", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    style = {"xticks": [], "yticks": [], "frame_on": False}
    return figure, figure.subplots(rows, len(widths), squeeze=False, width_ratios=widths, subplot_kw=style)


def _plain(axes: Axes, x: str, y: str) -> Axes:
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return axes
