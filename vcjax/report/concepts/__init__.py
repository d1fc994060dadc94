"""The concept browser, and its pictures as matplotlib figures."""

from vcjax.dictionaries.atlas import Atlas
from vcjax.report.concepts.figures import plot_cover, plot_firing_curve, plot_means, plot_patches, plot_precisions

__all__ = ["Atlas", "plot_cover", "plot_firing_curve", "plot_means", "plot_patches", "plot_precisions"]
