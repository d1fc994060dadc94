"""A detector's scores on labelled photos, in a section."""

from vcjax.detection import evaluation
from vcjax.detection.evaluation import Evaluation, Ranking
from vcjax.report.page import Section

_TERMS = (
    "A detection is right if it overlaps a label of its part by at least 0.5, where the overlap (IoU) is the area that "
    "two boxes share over the area that they cover. Its score says how sure the model is, and those that reach a "
    "threshold are believed. Precision is the share of them that are right, and recall is the share of labels that "
    "they find. Average precision (AP) sums up all thresholds: it is 100 if every label is found, and ahead of every "
    "wrong detection. mAP is its mean over the parts."
)
_MORE_TERMS = {
    "mIoU": "The table's IoU is the overlap of a part's masks with its labelled masks, and mIoU is the mean of those.",
    "PCK": "A point is right if it is close to its label. PCK is the share of labelled points that the model places "
    "within 1.25% of the photo's longer side, whatever their score.",
}


def add_scores(section: Section, scores: Evaluation, rankings: dict[str, Ranking], threshold: float) -> None:
    section.metrics |= evaluation.to_metrics(scores)
    if not scores.average_precision:
        section.text("There are no labelled parts to score.", warning=True)
        return
    means = ", ".join(f"{name} {value:.1f}" for name, value in reversed(evaluation.means(scores).items()))
    section.text(f"{means} on {scores.photos} photos.")
    section.text(" ".join([_TERMS, *(words for name, words in _MORE_TERMS.items() if name in section.metrics)]))
    scored, columns = {part: own for part, own in rankings.items() if own.total}, evaluation.columns(scores)
    rows = []
    for part, ranking in scored.items():
        hits = ranking.hits[ranking.scores >= threshold]
        precision, recall = 100 * hits.mean() if len(hits) else None, 100 * hits.sum() / ranking.total
        rows.append([part, ranking.total, *(column.get(part) for column in columns.values()), precision, recall])
    caption = f"In percent. The threshold is {threshold:.2f}"
    section.table("parts", caption, ["part", "labels", *columns, "precision", "recall"], rows)
