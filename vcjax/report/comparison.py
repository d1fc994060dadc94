"""Pictures that compare detection methods."""

from collections.abc import Mapping, Sequence

import numpy as np

from vcjax import metrics
from vcjax.detection.evaluation import Ranking
from vcjax.report.plots import Plot, literal

_RECALLS = np.linspace(0, 1, 101)


def plot_against_occlusion(splits: Sequence[str], scores: Mapping[str, np.ndarray]) -> Plot:
    plot = Plot(7, 3.6)
    axes = plot.subplots()
    for method, values in scores.items():
        axes.plot([*map(literal, splits)], values, marker="o", label=literal(method))
    axes.set(ylabel="mAP", ylim=(0, 100))
    plot.legend(loc="outside right upper", frameon=False, fontsize=8)
    return plot


def plot_curves(splits: Sequence[str], rankings: Mapping[str, Sequence[Mapping[str, Ranking]]]) -> Plot:
    """One panel for each split. `rankings` are by method, split and part."""
    plot = Plot(2.1 * len(splits) + 2, 2.7)
    panels = plot.subplots(1, len(splits), sharey=True, squeeze=False)[0]
    for method, by_split in rankings.items():
        for axes, by_part in zip(panels, by_split, strict=True):
            axes.plot(_RECALLS, np.mean([*map(_envelope, by_part.values())], axis=0), label=literal(method))
    for axes, split in zip(panels, splits, strict=True):
        axes.set(xlabel="recall", xlim=(0, 1), ylim=(0, 1.02))
        axes.set_title(literal(split), fontsize=9)
    panels[0].set_ylabel("precision")
    plot.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize=8)
    return plot


def _envelope(ranking: Ranking) -> np.ndarray:
    """The best precision at each recall or more."""
    precision, recall, _ = metrics.precision_recall(ranking.scores, ranking.hits, ranking.total)
    return np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1][np.searchsorted(recall, _RECALLS)]
