"""A sweep's combinations of values, and the one table and plot of their results."""

import collections
import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from vcjax.config.fields import items_of
from vcjax.errors import InputError
from vcjax.report.page import Section
from vcjax.report.plots import Plot, literal

Cell = dict[str, Any]  # The swept fields' values in one run.
Rows = list[dict[str, Any]]

_MOST_RUNS = 10_000
_MOST_PANELS = 4
_SPREAD = " sd"


def split(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[Cell]]:
    """The fields that are fixed, and every combination of those under `sweep`, if there are any."""
    fixed = {field: value for field, value in given.items() if field.partition(".")[0] != "sweep"}
    swept = dict(_leaves("", {field: value for field, value in given.items() if field not in fixed}))
    axes = {field.removeprefix("sweep."): values for field, values in swept.items()}
    if "sweep" in axes:
        raise InputError("sweep must be a mapping from fields to their values, such as {'seed': (0, 1, 2)}.")
    if empty := [field for field, values in axes.items() if not values]:
        raise InputError(f"sweep.{empty[0]} has no values.")
    if (count := math.prod(map(len, axes.values()))) > _MOST_RUNS:
        raise InputError(f"The sweep has {count} runs, and the limit is {_MOST_RUNS}.")
    cells = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return fixed, [*{describe(cell): cell for cell in cells if cell}.values()]


def describe(cell: Cell) -> str:
    return ", ".join(f"{field}={_text(value)}" for field, value in cell.items())


def summarise(cells: Sequence[Cell], outcomes: Sequence[Rows | str]) -> Section:
    """Each run gave a table, or says why it failed. Numbers are averaged over the runs that differ only in seed."""
    fields = [field for field in cells[0] if field.rpartition(".")[2] != "seed"]
    every = [row for rows in outcomes if not isinstance(rows, str) for row in rows]
    columns = [*dict.fromkeys(name for row in every for name in row if row[name] is not None)]
    labels = [name for name in columns if any(not isinstance(row.get(name), int | float | None) for row in every)]
    figures = [name for name in columns if name not in labels]

    groups: dict[tuple[int, tuple[str, ...]], Rows] = collections.defaultdict(list)
    for cell, rows in zip(cells, outcomes, strict=True):
        for place, row in enumerate([] if isinstance(rows, str) else rows):
            key = *(_text(cell[field]) for field in fields), *(_text(row.get(name, "")) for name in labels)
            groups[place, key].append(row)
    spreads = [
        (key, [_spread([row.get(name) for row in rows]) for name in figures]) for (_, key), rows in groups.items()
    ]

    section = Section(f"A sweep over {', '.join(cells[0])}")
    failed = [f"{describe(cell)}: {why}" for cell, why in zip(cells, outcomes, strict=True) if isinstance(why, str)]
    for sentence in failed:
        section.text(f"Failed with {sentence}", warning=True)
    header = [*fields, *labels, "runs", *(name + suffix for name in figures for suffix in ("", _SPREAD))]
    table = [
        [*key, len(rows), *itertools.chain(*pairs)] for (key, pairs), rows in zip(spreads, groups.values(), strict=True)
    ]
    section.table("sweep", "The mean over seeds, and the standard deviation (sd)", header, table, digits=3)
    if figures:
        section.figure("sweep", "The same, with a bar of one sd each way", _plot([*fields, *labels], figures, spreads))
    section.metrics["failed"] = failed
    return section


def _leaves(prefix: str, tree: Mapping[str, Any] | ConfigDict) -> Iterator[tuple[str, list[Any]]]:
    """A ConfigDict takes no dots in its keys, so a field may be written as nested mappings."""
    for name, value in tree.items():
        if isinstance(value, Mapping | ConfigDict):
            yield from _leaves(f"{prefix}{name}.", value)
        else:
            yield prefix + name, items_of(value)


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _spread(values: Sequence[float | None]) -> tuple[float, float]:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else math.nan, float(statistics.stdev(known)) if known[1:] else math.nan


def _plot(
    keys: Sequence[str], figures: Sequence[str], rows: Sequence[tuple[tuple[str, ...], list[tuple[float, float]]]]
) -> Plot:
    """The first key runs along each panel, and the others make a line each."""
    ticks = [*dict.fromkeys(key[:1] for key, _ in rows)]
    lines = collections.defaultdict(list)
    for key, pairs in rows:
        lines[", ".join(map("{}={}".format, keys[1:], key[1:]))].append((ticks.index(key[:1]), pairs))
    shown = figures[-_MOST_PANELS:]
    plot = Plot(2 + 4.5 * len(shown), 4 + 0.2 * len(lines))
    for axes, name in zip(plot.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for label, points in lines.items():
            places, means, deviations = zip(*((x, *pairs[figures.index(name)]) for x, pairs in points), strict=True)
            axes.errorbar(places, means, deviations, marker="o", capsize=3, label=literal(label))
        axes.set_xticks(range(len(ticks)), [literal("".join(tick)) for tick in ticks])
        axes.set(xlabel=literal("".join(keys[:1])), ylabel=literal(name), xlim=(-0.3, len(ticks) - 0.7))
    if keys[1:]:
        plot.legend(*axes.get_legend_handles_labels(), loc="outside lower center")
    return plot
