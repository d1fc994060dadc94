"""What concepts look like: Figs. 6, 7, 8 and 16."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vcjax.config.resolving import Config
from vcjax.dictionaries.atlas import Atlas, Portrait, survey
from vcjax.experiments._concepts import dictionary_of, read_split
from vcjax.experiments.base import ExperimentOptions
from vcjax.features.extractor import Extractor
from vcjax.report import concepts as figures
from vcjax.report.page import Section
from vcjax.workflows.concepts import views_of


@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    """What to draw.

    Attributes:
        split: The split of `data`.
        layers: The layers to draw. By default, the config's.
    """

    split: str = "train"
    layers: tuple[str, ...] = ()


def run(config: Config, options: Options, folder: Path) -> Section:
    views = views_of(read_split(config, options.data, options.split, folder), config)
    loaded = Extractor.load(config.backbone)
    layers = options.layers or loaded.layers
    Extractor(loaded.backbone, layers).prepare(views)
    section, rows = Section(f"Concepts of {config.backbone.name}, in {len(views)} pictures"), []
    for layer in layers:
        extractor = Extractor(loaded.backbone, [layer])
        atlas = survey(views, extractor, dictionary_of(config, extractor, views, folder), config.concepts.border)
        section.heading(layer)
        section.figure(f"figure_6_{layer}", "Fig. 6: concepts", figures.plot_patches(atlas))
        section.figure(f"figure_7_{layer}", "Fig. 7: coverage", figures.plot_cover(atlas))
        section.figure(f"figure_8_{layer}", "Fig. 8: concepts and single filters", figures.plot_means(atlas))
        section.figure(f"figure_16_{layer}", "Fig. 16: firing", figures.plot_firing_curve(atlas.curve))
        rows.append([layer, *_facts(atlas)])
    header = ["layer", "concepts", "median length", "T_m", "firings a cell", "concepts' contrast", "filters' contrast"]
    caption = "The centres, the threshold of Fig. 16, and the deviation within a mean edge map of Fig. 8"
    section.table("facts", caption, header, rows, digits=2)
    return section


def _facts(atlas: Atlas) -> list[float]:
    def contrast(portraits: Iterable[Portrait]) -> float:
        # The middle, since the edge of a picture would give the rest a contrast of its own.
        middle = slice(len(atlas.portraits[0].edges) // 4, -len(atlas.portraits[0].edges) // 4)
        return float(np.mean([portrait.edges[middle, middle].std() for portrait in portraits]))

    threshold = float(atlas.curve.threshold())
    return [
        len(atlas.dictionary),
        np.median(np.linalg.norm(atlas.dictionary.centers, axis=1)),
        threshold,
        np.interp(threshold, atlas.curve.thresholds, atlas.curve.mean_firings),
        contrast(atlas.portraits),
        contrast(atlas.filter_portraits.values()),
    ]
