import dataclasses
import itertools

import jax
import numpy as np
import pytest

from vcjax.concepts import detectors
from vcjax.errors import InputError
from vcjax.geometry import Lattice

LATTICE = Lattice(16, 100)
PARTS = 4


def random_photos(seed, count=6, maps=3):
    """Scores with ties, points beyond the edges, parts that nobody looked for, and crowds."""
    rng = np.random.default_rng(seed)
    photos = []
    for _ in range(count):
        rows, columns = rng.integers(1, 13, 2)
        points = rng.uniform(-20, [16 * columns + 20, 16 * rows + 20], (rng.integers(0, 7), 2))
        ignored = np.array([[0.0, 0, 60, 90]])[: rng.integers(2)]
        truth = detectors.Truth(points, rng.integers(PARTS, size=len(points)), rng.random(PARTS) < 0.85, ignored)
        photos.append((rng.integers(40, size=(rows, columns, maps)).astype(np.float32), truth))
    return photos


def slow_average_precision(found, total):
    if not total:
        return np.nan
    curve = []
    for threshold in sorted({score for score, _ in found}, reverse=True):
        hits = [hit for score, hit in found if score >= threshold]
        curve.append((sum(hits), sum(hits) / len(hits)))
    return sum(max((p for hits, p in curve if hits >= rank), default=0) for rank in range(1, total + 1)) / total


def slow_precision(photos, detector, parts, overlap=0.1):
    def iou(a, b):
        shared = max(100 - abs(a[0] - b[0]), 0) * max(100 - abs(a[1] - b[1]), 0)
        return shared / (20_000 - shared)

    found, total = [], 0
    for maps, truth in photos:
        if not all(truth.labelled[part] for part in parts):
            continue
        points = [point for point, part in zip(truth.points, truth.parts, strict=True) if part in parts]
        total += len(points)
        kept, taken = [], set()
        for row, column in sorted(np.ndindex(maps.shape[:2]), key=lambda cell: -maps[*cell, detector]):
            x, y = 16 * column + 8, 16 * row + 8
            if any(iou((x, y), other) > overlap for other in kept):
                continue
            kept.append((x, y))
            distance, index = min(((np.hypot(*(p - (x, y))), i) for i, p in enumerate(points)), default=(np.inf, 0))
            hit = distance <= 56 and index not in taken
            if hit:
                taken.add(index)
            if hit or not any(x0 <= x < x1 and y0 <= y < y1 for x0, y0, x1, y1 in truth.ignored):
                found.append((maps[row, column, detector], hit))
    return slow_average_precision(found, total)


@pytest.mark.parametrize(("seed", "overlap"), [(0, 0.1), (1, 0.1), (2, 0.0), (3, 0.5)])
def test_precisions_match_a_plain_loop(seed, overlap):
    photos = random_photos(seed)
    firings = detectors.fire(iter(photos), LATTICE, overlap=overlap)
    expected = [[slow_precision(photos, v, [part], overlap) for part in range(PARTS)] for v in range(3)]
    np.testing.assert_allclose(firings.precisions(), expected)
    assert np.nanmax(expected) > 0.1
    for parts in [*itertools.combinations(range(PARTS), 2), (3, 0, 1)]:
        np.testing.assert_allclose(firings.precision(0, parts), slow_precision(photos, 0, parts, overlap))


def planted_photos(fires_on):
    """Four parts, far apart, and a detector for each set of parts that fires on just those, equally."""
    rng = np.random.default_rng(0)
    photos = []
    for _ in range(8):
        columns = rng.permutation(PARTS) * 10 + 3
        maps = rng.random((6, 40, len(fires_on)), np.float32)
        for detector, parts in enumerate(fires_on):
            maps[2, columns[list(parts)], detector] += 5
        points = LATTICE.to_pixels(np.stack([columns, np.full(PARTS, 2)], axis=1))
        photos.append((maps, detectors.Truth(points, np.arange(PARTS), np.ones(PARTS, bool))))
    return photos


def test_the_best_subset_is_the_parts_that_a_detector_fires_on():
    fires_on = [(2,), (0, 3), (0, 1, 2)]
    firings = detectors.fire(planted_photos(fires_on), LATTICE)
    for detector, parts in enumerate(fires_on):
        subset, precision = firings.best_subset(detector)
        assert (sorted(subset), precision) == (list(parts), pytest.approx(1))
    assert firings.precisions()[1].max() < 0.9
    assert len(firings.best_subset(2, most=2)[0]) == 2


@pytest.mark.parametrize(("shift", "expected"), [(56.0, 1), (56.1, 0)])
def test_a_firing_counts_within_56_pixels(shift, expected):
    truth = detectors.Truth(np.array([[8 + shift, 8]]), np.array([0]), np.array([True]))
    assert detectors.fire([(np.ones((1, 1, 1)), truth)], LATTICE).precision(0, [0]) == expected


def test_patches_match_a_plain_loop_when_every_negative_is_taken():
    photos = random_photos(4)
    expected = np.zeros((3, PARTS))
    for detector, part in np.ndindex(expected.shape):
        found = []
        for maps, truth in (photo for photo in photos if photo[1].labelled[part]):
            cells = {(r, c): np.array([16 * c + 8, 16 * r + 8]) for r, c in np.ndindex(maps.shape[:2])}
            points = truth.points[truth.parts == part]
            found += [(maps[*min(cells, key=lambda at: np.hypot(*(cells[at] - p))), detector], True) for p in points]
            for cell, (x, y) in cells.items():
                crowded = len(truth.ignored) and x < 60 and y < 90
                if not crowded and all(abs(x - px) >= 100 or abs(y - py) >= 100 for px, py in points):
                    found.append((maps[*cell, detector], False))
        expected[detector, part] = slow_average_precision(found, sum(hit for _, hit in found))
    actual = detectors.patch_precisions(jax.random.key(0), photos, LATTICE, negatives=1000)
    np.testing.assert_allclose(actual, expected)
    assert np.nanmean(detectors.patch_precisions(jax.random.key(0), photos, LATTICE, negatives=1)) > np.nanmean(actual)


def test_a_part_that_nobody_labelled_has_no_precision_and_joins_no_subset():
    photos = [(m, dataclasses.replace(t, labelled=np.arange(PARTS) != 3)) for m, t in planted_photos([(0, 3)])]
    firings = detectors.fire(photos, LATTICE)
    assert np.isnan(firings.precisions()[0, 3])
    assert 3 not in firings.best_subset(0)[0]


def test_faults_are_named():
    maps, truth = random_photos(0)[0]
    with pytest.raises(InputError, match="no photos"):
        detectors.fire([], LATTICE)
    with pytest.raises(InputError, match="overlap"):
        detectors.fire([(maps, truth)], LATTICE, overlap=1)
    with pytest.raises(InputError, match="NaN"):
        detectors.fire([(maps * np.nan, truth)], LATTICE)
