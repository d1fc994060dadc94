"""Losses and validation scores over a fit's steps: a figure for the report, and an event file for TensorBoard."""

import collections
import contextlib
import importlib.util
import time
from pathlib import Path

from vcjax.report.page import Section
from vcjax.report.plots import Plot, literal
from vcjax.runtime.driver import Curves

_EVENTS = "events.out.tfevents.vcjax"  # TensorBoard reads the files with "tfevents" in their names.
_MOST_MARKED = 20


def add_curves(section: Section, curves: Curves) -> None:
    """A panel for each figure, with a line for each fit. A curve's name is `figure`, or `fit/figure`."""
    panels = collections.defaultdict(list)
    for name in sorted(curves, key=lambda name: "/" in name):
        panels[name.rpartition("/")[2]].append(name)
    fits = sorted({name.rpartition("/")[0] for name in curves})
    plot = Plot(4.5 * len(panels), 3.2)
    for axes, (figure, names) in zip(plot.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name in names:
            fit, points = name.rpartition("/")[0], sorted(curves[name].items())
            style = f"{'o' * (len(points) <= _MOST_MARKED)}-C{fits.index(fit) % 10}"
            label = literal(fit or "the model")
            axes.plot(*zip(*points, strict=True), style, label=label, linewidth=1, zorder=2 if fit else 3)
        axes.set(xlabel="step", ylabel=literal(figure), xlim=(0, None))
        axes.locator_params("x", integer=True)
        axes.legend()
    section.figure("curves", "Training, step by step.", plot)


def write_events(folder: Path, curves: Curves) -> None:
    if not importlib.util.find_spec("tensorboardX"):
        return
    # `SummaryWriter` would write from a thread, where a full disk goes unreported.
    from tensorboardX import RecordWriter
    from tensorboardX.proto.event_pb2 import Event

    with contextlib.closing(RecordWriter(str(folder / _EVENTS))) as writer:
        writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
        for name, curve in curves.items():
            for step, value in sorted(curve.items()):
                summary = {"value": [{"tag": name.replace(" ", "_"), "simple_value": float(value)}]}
                writer.write(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())
