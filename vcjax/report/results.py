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
    scored, columns = {part: own for part, own in rankings.items() if own.total}, evaluation.columns(scores)
    believed = {part: ranking.hits[ranking.scores >= threshold] for part, ranking in rankings.items()}
    right, wrong = sum(hits.sum() for hits in believed.values()), sum((~hits).sum() for hits in believed.values())
    labels = sum(ranking.total for ranking in scored.values())
    means = ", ".join(f"{name} {value:.1f}" for name, value in reversed(evaluation.means(scores).items()))
    section.text(
        f"The model finds {right:,} of the {_count(labels, 'labelled part')} in {_count(scores.photos, 'photo')}, and "
        f"makes {_count(wrong, 'wrong detection')}. It scores {means}."
    )
    terms = [_TERMS, *(words for name, words in _MORE_TERMS.items() if name in section.metrics)]
    section.folded("What the figures mean", " ".join(terms))
    rows = []
    for part, ranking in scored.items():
        hits = believed[part]
        precision, recall = 100 * hits.mean() if len(hits) else None, 100 * hits.sum() / ranking.total
        rows.append([part, ranking.total, *(column.get(part) for column in columns.values()), precision, recall])
    caption = f"In percent. The threshold is {threshold:.2f}"
    section.table("parts", caption, ["part", "labels", *columns, "precision", "recall"], rows)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
