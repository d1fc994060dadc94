"""Trying a method on photos that it has not learned from, for the score to expect and for calibration."""

import dataclasses
import functools
import math
import operator
from collections.abc import Collection, Sequence
from typing import Any

import jax
import numpy as np

from vcjax.data import Example
from vcjax.detection import detections, evaluation, photos
from vcjax.detection.calibration import Calibration, log_odds
from vcjax.detection.detections import Detection
from vcjax.detection.detector import Detector
from vcjax.detection.expert import Expert
from vcjax.methods.base import Params
from vcjax.runtime.driver import Curves, Driver
from vcjax.training import folds
from vcjax.training.plan import Plan

_RESAMPLES = 300
_MOST_WATCHED = 16
_FEWEST_LABELS, _FEWEST_PHOTOS = 10, 4  # Of a part, for its AP to mean something.


@dataclasses.dataclass(frozen=True)
class Trial:
    """What uncalibrated experts found in labelled photos.

    Attributes:
        examples: The photos.
        found: The detections in each.
        groups: The indices of each group of near-duplicates among them.
        basis: Says how the experts were kept from those photos.
    """

    examples: Sequence[Example]
    found: Sequence[Sequence[Detection]]
    groups: Sequence[Sequence[int]]
    basis: str

    @classmethod
    def held_out(cls, expert: Expert, examples: Sequence[Example], seen: photos.Seen | None = None) -> "Trial":
        groups, _ = folds.groups([example.photo for example in examples], 1)
        return cls(examples, _detect(expert, examples, seen), groups, f"{len(examples)} held-out photos")

    @classmethod
    def in_folds(cls, experts: Sequence[Expert], plan: Plan, seen: photos.Seen) -> "Trial":
        """Each fold's photos, as found by the expert that has not seen them."""
        examples, (of, groups, is_one_scene) = plan.training, plan.folds
        found: dict[int, list[Detection]] = {}
        for fold, expert in enumerate(experts):
            tried = sorted((at for at in of if of[at] == fold), key=lambda at: not examples[at].parts)[
                : plan.most_tried
            ]
            found.update(
                zip(tried, _detect(expert, [examples[at] for at in tried], None if fold else seen), strict=True)
            )
        basis = f"{len(found)} photos, each found by a model that learned from the other folds of {len(experts)}"
        if is_one_scene:
            basis += ". Most of them show one scene, so the score holds for that scene alone"
        elif repeats := len(examples) - len(groups):
            basis += f". Near-duplicates stayed in one fold: {repeats} of the photos repeat another"
        places = {index: place for place, index in enumerate(sorted(found))}
        groups = [own for group in groups if (own := [places[index] for index in group if index in places])]
        return cls([examples[index] for index in places], [found[index] for index in places], groups, basis)

    def calibrated(self, parts: Sequence[str], *, leaked: bool = False) -> tuple[Calibration, "Trial"]:
        """The calibration that fits, and the same trial with its scores.

        If the labels `leaked` to the experts, a new photo is taken to go as well only by Laplace's rule of succession.
        """
        trust = (len(self.groups) + 1) / (len(self.groups) + 2) if leaked else 1
        rankings = evaluation.rank(self.examples, self.found, parts, pieces=True).values()
        calibration = Calibration.fit(
            [dataclasses.replace(own, scores=log_odds(own.scores)) for own in rankings], trust
        )

        def rescored(own: Sequence[Detection]) -> list[Detection]:
            numbers = np.array([parts.index(detection.part) for detection in own], int)
            scores = calibration(numbers, log_odds(np.array([detection.score for detection in own])))
            return [dataclasses.replace(own[at], score=float(scores[at])) for at in np.argsort(-scores, kind="stable")]

        return calibration, dataclasses.replace(self, found=[*map(rescored, self.found)])

    def to_plain(self, among: Sequence[Example]) -> dict[str, Any]:
        """As JSON holds it, with each photo as its place `among` some examples. `from_plain` reverses that."""
        found = [[*map(detections.to_plain, own)] for own in self.found]
        return vars(self) | {"examples": [*map(among.index, self.examples)], "found": found}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], among: Sequence[Example]) -> "Trial":
        found = [[*map(detections.from_plain, own)] for own in plain["found"]]
        return cls([among[place] for place in plain["examples"]], found, plain["groups"], plain["basis"])

    def interval(self, parts: Collection[str]) -> tuple[float, float] | None:
        """The range of 95% of the mAPs that come of drawing the groups again, with replacement."""
        if len(self.groups) < 3:
            return None
        by_group = [
            evaluation.rank([self.examples[at] for at in group], [self.found[at] for at in group], parts)
            for group in self.groups
        ]
        means = []
        for drawn in np.random.default_rng(0).integers(len(by_group), size=(_RESAMPLES, len(by_group))):
            pooled = [functools.reduce(operator.add, (by_group[at][part] for at in drawn)) for part in parts]
            if precisions := [ranking.average_precision for ranking in pooled if ranking.total]:
                means.append(np.mean(precisions))
        return (float(np.quantile(means, 0.025)), float(np.quantile(means, 0.975))) if means else None

    def notes(self, parts: Collection[str], interval: tuple[float, float] | None) -> list[str]:
        """What the score rests on, in sentences."""
        labels, pictured = folds.count_labels(self.examples)
        spread = f"{interval[0]:.1f} to {interval[1]:.1f}" if interval else "unknown"
        notes = [f"The 95% interval of mAP is {spread}. It rests on {labels.total()} labels in {self.basis}."]
        if rare := [part for part in parts if labels[part] < _FEWEST_LABELS or pictured[part] < _FEWEST_PHOTOS]:
            counted = ", ".join(f"{part} ({labels[part]} in {pictured[part]} photos)" for part in rare)
            notes.append(f"Too few examples to score well: {counted}.")
        return notes


def curves_of(driver: Driver, expert: Expert, params: Params, unseen: Sequence[Example], seen: photos.Seen) -> Curves:
    """The figures of the fit that gave `expert`, and the mAP of its snapshots on a few of `unseen`."""
    curves, unseen = jax.device_get(driver.curves), unseen[:: math.ceil(len(unseen) / _MOST_WATCHED) or 1]
    for step, state in driver.snapshots.items() if unseen else ():
        if learned := {name: value for name, value in state.items() if name in params}:
            then = dataclasses.replace(expert, params=expert.method.prepare(jax.device_put(params | learned)))
            rankings = evaluation.rank(unseen, _detect(then, unseen, seen), [part.name for part in expert.parts])
            if precisions := [ranking.average_precision for ranking in rankings.values() if ranking.total]:
                curves.setdefault("validation mAP", {})[step] = np.mean(precisions)
    return curves


def _detect(expert: Expert, examples: Sequence[Example], seen: photos.Seen | None = None) -> list[list[Detection]]:
    raw = dataclasses.replace(expert, calibration=Calibration.none(len(expert.parts)))
    return photos.detect(Detector((raw,)), examples, seen=seen)
