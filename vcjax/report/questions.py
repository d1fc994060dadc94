"""Tables and curves of localisation against questions asked."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.stats
from jaxtyping import Float
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vcjax.report.page import Section
from vcjax.report.plots import Plot

# By method and order: PCP, distance and boxes drawn, after each answer.
Runs = Mapping[tuple[str, str], Float[np.ndarray, "categories seeds questions 3"]]

_TABULATED = (1, 3, 5, 10, 20, 30)


def describe(part: str, categories: Sequence[str], runs: Runs) -> Section:
    section = Section(f"Learning {part} from questions")
    asked = next(iter(runs.values())).shape[2]
    rows = []
    for (method, order), scores in runs.items():
        mean, margin = interval(scores.mean(0))
        for count in sorted({count for count in _TABULATED if count < asked} | {asked}):
            (pcp, distance, drawn), (pcp_margin, distance_margin, _) = mean[count - 1], margin[count - 1]
            rows.append([method, order, count, drawn, pcp, pcp_margin, distance, distance_margin])
    header = ["method", "order", "questions", "boxes drawn", "PCP", "PCP margin", "distance", "distance margin"]
    section.table("questions", "Means over categories and seeds, with 95% margins over seeds", header, rows, digits=4)
    rows = [
        [*run, category, *scores[index, :, -1, :2].mean(0)]
        for run, scores in runs.items()
        for index, category in enumerate(categories)
    ]
    header = ["method", "order", "category", "PCP", "distance"]
    section.table("categories", f"Each category, after {asked} questions", header, rows, digits=4)
    section.figure("curves", "Bands are 95% intervals over seeds", plot_curves(runs))
    return section


def interval(samples: Float[np.ndarray, "seeds *rest"]) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the half-width of Student's 95% interval, which one seed leaves unknown."""
    if len(samples) == 1:
        return samples[0], np.full_like(samples[0], np.nan)
    return samples.mean(0), scipy.stats.t.ppf(0.975, len(samples) - 1) * scipy.stats.sem(samples)


def plot_curves(runs: Runs) -> Figure:
    figure = Plot(10, 7.5)
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    methods = list(dict.fromkeys(method for method, _ in runs))
    for (method, order), scores in runs.items():
        mean, margin = interval(scores.mean(0))
        color, line = f"C{methods.index(method)}", "-" if order == "active" else "--"
        for row, measure in zip(grid, (1, 0), strict=True):
            for axes, costs in zip(row, (np.arange(1, len(mean) + 1), mean[:, 2]), strict=True):
                values, margins = mean[:, measure], margin[:, measure]
                axes.plot(costs, values, line, color=color, label=f"{method}, {order}")
                axes.fill_between(costs, values - margins, values + margins, color=color, alpha=0.15, linewidth=0)
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
                axes.grid(True, which="both", alpha=0.3)
    grid[0, 0].set(ylabel="Normalised distance", yscale="log")
    grid[0, 0].yaxis.set_major_formatter("{x:g}")
    grid[0, 0].yaxis.set_minor_formatter("{x:g}")
    grid[1, 0].set(xlabel="Questions", ylabel="PCP (%)", ylim=(0, 100))
    grid[1, 1].set(xlabel="Boxes drawn")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(runs))
    return figure
