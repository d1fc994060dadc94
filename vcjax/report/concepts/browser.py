"""The concept browser: one piece of HTML that holds its own style, script and pictures."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from PIL import Image

from vcjax.dictionaries import responses
from vcjax.dictionaries.atlas import MOST_SCORED, Atlas, Cover
from vcjax.features import batching
from vcjax.report import page, scripts
from vcjax.report.concepts import colors, figures
from vcjax.runtime.progress import track

EDITION = 3  # Of the page. One that a workdir holds is drawn again if it is older.
_COVER_PIXELS = 384
_FILTER_PATCHES = 4
_NEIGHBOURS = 6


def section(atlas: Atlas) -> page.Section:
    """The report's section on concepts."""
    result = page.Section("Visual concepts")
    result.metrics = {"concepts": len(atlas.dictionary), "threshold": float(atlas.curve.threshold())}
    result.html(_render(atlas))
    return result


def _render(atlas: Atlas) -> str:
    present = [] if atlas.parts is None else np.flatnonzero(~np.isnan(atlas.parts.precisions[0])).tolist()
    parts = [atlas.parts.names[part] for part in present] if atlas.parts else []
    names = sorted({name for portrait in atlas.portraits for name in portrait.names})
    threshold = float(atlas.curve.threshold())
    contents = {
        "concepts": _concepts(atlas, present, names, threshold),
        "filters": {
            str(channel): _sheet(portrait.patches[:_FILTER_PATCHES], _FILTER_PATCHES)
            for channel, portrait in atlas.filter_portraits.items()
        },
        "photos": list(batching.prefetch(_photo, track(atlas.covers, "Drawing photos"))),
        "parts": parts,
        "names": names,
        "views": atlas.views,
        "averaged": atlas.averaged,
        "grid": atlas.places.shape[1:],
        "heat": matplotlib.colormaps[colors.HEAT](np.arange(256), bytes=True).tolist(),
    }
    curve = io.BytesIO()
    figures.plot_firing_curve(atlas.curve).savefig(curve, format="png", dpi=170)
    firings = np.interp(threshold, atlas.curve.thresholds, atlas.curve.mean_firings)
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    return pages.get_template("browser.html").render(
        atlas=atlas,
        most_scored=MOST_SCORED,
        parts=parts,
        contents=contents,
        threshold=threshold,
        firings=firings,
        curve=page.data_url("png", curve.getvalue()),
        script=scripts.inline(Path(__file__).with_suffix(".js"), "concepts"),
    )


def _concepts(atlas: Atlas, present: list[int], names: Sequence[str], threshold: float) -> list[dict[str, Any]]:
    palette = colors.of_concepts(atlas.dictionary)
    apart = responses.distances(atlas.dictionary, np.asarray(atlas.dictionary.centers))
    np.fill_diagonal(apart, -1)
    neighbours = np.argsort(apart, axis=1)[:, 1 : 1 + _NEIGHBOURS]
    name_index = {name: index for index, name in enumerate(names)}

    def describe(concept: int) -> dict[str, Any]:
        own, rival = atlas.portraits[concept], atlas.filter_portraits[atlas.filters[concept]]
        strongest = max(own.edges.max(), rival.edges.max())
        means = [picture for p in (own, rival) for picture in (p.mean, colors.edge_picture(p.edges, strongest))]
        places = atlas.places[concept] / max(atlas.places[concept].max(), 1e-9)
        entry = {
            "color": matplotlib.colors.to_hex(palette[concept]),
            "size": round(atlas.sizes[concept], 6),
            "tightness": round(atlas.tightness[concept], 4),
            "photos": round(atlas.photos[concept], 4),
            "objectness": round(atlas.objectness[concept], 4),
            "patches": _sheet(own.patches, 3),
            "firing": int(np.sum(-own.scores < threshold)),
            "sources": [(name_index[n], round(-float(s), 3)) for n, s in zip(own.names, own.scores, strict=True)],
            "means": _sheet(np.stack(means).astype(np.uint8), 4),
            "filter": int(atlas.filters[concept]),
            "places": base64.b64encode((255 * places).astype(np.uint8).tobytes()).decode(),
            "neighbours": neighbours[concept].tolist(),
        }
        if atlas.parts:
            entry["precisions"] = atlas.parts.precisions[concept, present].round(4).tolist()
            entry["subset"] = [present.index(part) for part in atlas.parts.subsets[concept]]
            entry["together"] = round(atlas.parts.subset_precisions[concept], 4)
        return entry

    return list(batching.prefetch(describe, track(range(len(atlas.dictionary)), "Drawing concepts")))


def _photo(cover: Cover) -> dict[str, Any]:
    rows, columns = cover.concepts.shape
    small = Image.fromarray(cover.view.render())
    small.thumbnail((_COVER_PIXELS, _COVER_PIXELS))
    image = page.image_url(small, "webp", 50)
    cells = cover.concepts.ravel().tolist()
    return {"name": cover.view.photo.name, "image": image, "rows": rows, "columns": columns, "cells": cells}


def _sheet(patches: np.ndarray, columns: int) -> str:
    """Square patches as one picture, row by row. One picture is far smaller, and quicker, than a dozen."""
    side = patches.shape[1]
    filled = np.pad(patches, ((0, -len(patches) % columns), (0, 0), (0, 0), (0, 0)), constant_values=255)
    sheet = filled.reshape(-1, columns, side, side, 3).swapaxes(1, 2).reshape(-1, columns * side, 3)
    return page.image_url(Image.fromarray(sheet), "webp", 72)
