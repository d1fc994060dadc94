"""The section that shows how a detector did on labelled photos."""

from collections.abc import Mapping, Sequence

import numpy as np

from vcjax import metrics
from vcjax.data import Example
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection
from vcjax.detection.evaluation import Evaluation, Ranking
from vcjax.report import drawing, explanations
from vcjax.report.page import Section
from vcjax.report.plots import Plot, literal

_PHOTOS_SHOWN = 12
_EXPLANATIONS_SHOWN = 6


def add_scores(section: Section, scores: Evaluation, rankings: dict[str, Ranking], threshold: float) -> None:
    section.metrics |= evaluation.to_metrics(scores)
    if not scores.average_precision:
        section.text("There are no labelled parts to score.", warning=True)
        return
    means = ", ".join(f"{name} {value:.1f}" for name, value in reversed(evaluation.means(scores).items()))
    section.text(f"{means} on {scores.photos} photos. A box counts from an IoU of 0.5.")
    scored, columns = {part: own for part, own in rankings.items() if own.total}, evaluation.columns(scores)
    rows = []
    for part, ranking in scored.items():
        hits = ranking.hits[ranking.scores >= threshold]
        precision, recall = 100 * hits.mean() if len(hits) else None, 100 * hits.sum() / ranking.total
        rows.append([part, ranking.total, *(column.get(part) for column in columns.values()), precision, recall])
    caption = f"In percent; precision and recall from a score of {threshold:.2f}"
    section.table("parts", caption, ["part", "labels", *columns, "precision", "recall"], rows)
    section.figure("precision_recall", "Precision against recall", _plot_curves(scored, list(rankings)))


def spread(examples: Sequence[Example]) -> Sequence[Example]:
    """The few examples to picture, evenly spaced."""
    return examples[:: max(len(examples) // _PHOTOS_SHOWN, 1)][:_PHOTOS_SHOWN]


def add_pictures(
    section: Section,
    examples: Sequence[Example],
    detections: Sequence[Sequence[Detection]],
    parts: Sequence[str],
    patches: np.ndarray | None,
) -> None:
    """Draws `detections`, and explains some of those that have explanations, from the least hidden to the most."""
    pairs = [*zip(examples, detections, strict=True)]
    section.heading("Detections")
    section.text("A dashed box is partly hidden, and a dotted one is inferred from its context.")
    section.gallery([(e.photo.name, drawing.draw_detections(e.photo.read(), d, parts, height=400)) for e, d in pairs])

    explained = [(example, detection) for example, found in pairs for detection in found if detection.explanation]
    if patches is None or not explained:
        return
    explained.sort(key=lambda pair: pair[1].occlusion or 0)
    section.heading("Why")
    section.text(
        "Green cells voted for the yellow box, crosses were switched off, and red is what no concept explains. "
        "Beside each are training patches of the concepts that gave the most support."
    )
    for number, index in enumerate(np.unique(np.linspace(0, len(explained) - 1, _EXPLANATIONS_SHOWN).astype(int))):
        example, detection = explained[index]
        plot = explanations.plot_explanation(example.photo.read(), detection, patches)
        section.figure(f"explanation_{number + 1}", example.photo.name, plot)


def _plot_curves(rankings: Mapping[str, Ranking], parts: Sequence[str]) -> Plot:
    plot = Plot(6.2, 3.4)
    axes = plot.subplots()
    for part, ranking in rankings.items():
        precision, recall, _ = metrics.precision_recall(ranking.scores, ranking.hits, ranking.total)
        color = drawing.part_color(part, parts)
        axes.plot(np.r_[0, recall], np.r_[1, precision], color=color, label=literal(part), drawstyle="steps-pre")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))
    if len(rankings) <= 20:
        plot.legend(loc="outside right upper", frameon=False, fontsize=7)
    return plot
