"""Trying a method on photos that it has not learned from, for the score to expect and for calibration."""

import collections
import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Collection, Sequence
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
from vcjax.runtime.progress import log
from vcjax.training import duplicates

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
        groups, _ = duplicates.groups([example.photo for example in examples], 1)
        return cls(examples, _detect(expert, examples, seen), groups, f"{len(examples)} held-out photos")

    @classmethod
    def in_folds(
        cls, fit: Callable[[int, set[int]], Expert], examples: Sequence[Example], count: int, most: int | None = None
    ) -> "Trial | None":
        """Cross-validation, if there are photos enough, on at `most` so many of each fold.

        `fit` takes a fold's number, and the photos to leave out.
        """
        groups, is_one_scene = duplicates.groups([e.photo for e in examples], math.ceil(len(examples) / count))
        folds = deal(groups, examples, count)
        if not folds:
            return None
        found: dict[int, list[Detection]] = {}
        for number, fold in enumerate(folds, 1):
            log.info("Cross-validating: fold %d of %d.", number, len(folds))
            tried = sorted(fold, key=lambda index: not examples[index].parts)[:most]
            found.update(zip(tried, _detect(fit(number, {*fold}), [examples[index] for index in tried]), strict=True))
        basis = f"{len(found)} photos, each found by a model that learned from the other folds of {len(folds)}"
        if is_one_scene:
            basis += ". Most of them show one scene, so the score holds for that scene alone"
        elif repeats := len(examples) - len(groups):
            basis += f". Near-duplicates stayed in one fold: {repeats} of the photos repeat another"
        places = {index: place for place, index in enumerate(sorted(found))}
        groups = [own for group in groups if (own := [places[index] for index in group if index in places])]
        return cls([examples[index] for index in places], [found[index] for index in places], groups, basis)

    def calibrated(self, parts: Sequence[str]) -> tuple[Calibration, "Trial"]:
        """The calibration that fits, and the same trial with its scores."""
        rankings = evaluation.rank(self.examples, self.found, parts).values()
        calibration = Calibration.fit([dataclasses.replace(own, scores=log_odds(own.scores)) for own in rankings])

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
        labels, pictured = _counts(self.examples)
        spread = f"{interval[0]:.1f} to {interval[1]:.1f}" if interval else "unknown"
        notes = [f"The 95% interval of mAP is {spread}. It rests on {labels.total()} labels in {self.basis}."]
        if rare := [part for part in parts if labels[part] < _FEWEST_LABELS or pictured[part] < _FEWEST_PHOTOS]:
            counted = ", ".join(f"{part} ({labels[part]} in {pictured[part]} photos)" for part in rare)
            notes.append(f"Too few examples to score well: {counted}.")
        return notes


def curves_of(driver: Driver, expert: Expert, params: Params, unseen: Sequence[Example]) -> Curves:
    """The figures of the fit that gave `expert`, and the mAP of its snapshots on a few of `unseen`."""
    curves, unseen = jax.device_get(driver.curves), unseen[:: math.ceil(len(unseen) / _MOST_WATCHED) or 1]
    seen: photos.Seen = {}
    for step, state in driver.snapshots.items() if unseen else ():
        if learned := {name: value for name, value in state.items() if name in params}:
            then = dataclasses.replace(expert, params=expert.method.prepare(jax.device_put(params | learned)))
            rankings = evaluation.rank(unseen, _detect(then, unseen, seen), [part.name for part in expert.parts])
            if precisions := [ranking.average_precision for ranking in rankings.values() if ranking.total]:
                curves.setdefault("validation mAP", {})[step] = np.mean(precisions)
    return curves


def deal(groups: Sequence[Sequence[int]], examples: Sequence[Example], count: int) -> list[list[int]]:
    """At most `count` folds of whole groups, about equal in size, with each part spread among them.

    There are none unless two of them have labels.
    """
    parts = [_counts([examples[index] for index in group])[1] for group in groups]
    total = sum(parts, collections.Counter())
    rarest = [min((total[part] for part in own), default=len(examples)) for own in parts]
    folds: list[list[int]] = [[] for _ in range(count)]
    held = [collections.Counter[str]() for _ in folds]
    for at in sorted(range(len(groups)), key=lambda at: (-len(groups[at]), rarest[at])):
        crowding = [
            sum(own[part] / total[part] for part in parts[at]) / max(len(parts[at]), 1) + len(fold) / len(examples)
            for own, fold in zip(held, folds, strict=True)
        ]
        emptiest = int(np.argmin(crowding))
        folds[emptiest] += groups[at]
        held[emptiest] += parts[at]
    return [sorted(fold) for fold in folds if fold] if sum(map(bool, held)) > 1 else []


def _counts(examples: Sequence[Example]) -> tuple[collections.Counter[str], collections.Counter[str]]:
    """How many labels each part has, and in how many photos."""
    names = [[label.name for label in example.parts if not label.ignore] for example in examples]
    return collections.Counter(n for own in names for n in own), collections.Counter(n for own in names for n in {*own})


def _detect(expert: Expert, examples: Sequence[Example], seen: photos.Seen | None = None) -> list[list[Detection]]:
    raw = dataclasses.replace(expert, calibration=Calibration.none(len(expert.parts)))
    return photos.detect(Detector((raw,)), examples, seen=seen)
