import dataclasses

import numpy as np
import pytest

from tests.dictionaries.planted import COLORS, ColorExtractor, noisy_views, unit, view_of
from vcjax.concepts import Dictionary
from vcjax.dictionaries import objectness, patches, ranking
from vcjax.dictionaries.atlas import survey
from vcjax.dictionaries.trials import Picks
from vcjax.geometry import Lattice

EXTRACTOR = ColorExtractor()
DICTIONARY = Dictionary(np.float32(unit(COLORS) * [[0.9], [1], [0.8], [0.95]]))
VIEWS = noisy_views(15)


@pytest.fixture(scope="module")
def atlas():
    return survey(VIEWS, EXTRACTOR, DICTIONARY, border=0)


def distances(view):
    return np.sum((unit(EXTRACTOR.read(view))[:, :, None] - DICTIONARY.centers) ** 2, axis=-1)


def test_size_and_tightness_are_those_of_the_nearest_cells(atlas):
    cells = unit(np.concatenate([EXTRACTOR.read(view).reshape(-1, 3) for view in VIEWS]))
    labels = np.concatenate([distances(view).argmin(axis=2).ravel() for view in VIEWS])
    np.testing.assert_allclose(atlas.sizes, np.bincount(labels) / len(labels))
    expected = [np.mean(cells[labels == v] @ unit(COLORS[v])) for v in range(4)]
    np.testing.assert_allclose(atlas.tightness, expected, atol=1e-5)
    for cover in atlas.covers:
        np.testing.assert_array_equal(cover.concepts, distances(cover.view).argmin(axis=2))


def test_the_patches_are_the_best_cell_of_the_best_photos(atlas):
    for concept, portrait in enumerate(atlas.portraits):
        best = sorted(VIEWS, key=lambda view: distances(view)[..., concept].min())[:12]
        assert portrait.names == tuple(view.photo.name for view in best)
        cells = [EXTRACTOR.read(view).reshape(-1, 3)[distances(view)[..., concept].argmin()] for view in best]
        np.testing.assert_array_equal(portrait.patches[:, 36, 36], cells)


def test_a_mean_is_of_the_best_cells_of_all(atlas):
    cells = np.concatenate([EXTRACTOR.read(view).reshape(-1, 3) for view in VIEWS]).astype(float)
    every = np.concatenate([distances(view).reshape(-1, 4) for view in VIEWS])
    assert atlas.averaged == len(cells) // 100 > 1
    for concept, portrait in enumerate(atlas.portraits):
        best = cells[np.argsort(every[:, concept])[: atlas.averaged]]
        np.testing.assert_allclose(portrait.mean[20, 20], best.mean(axis=0), atol=1e-3)
        assert portrait.edges[20, 20] == 0 < portrait.edges[20, 0]
    assert atlas.filters[:3].tolist() == [0, 1, 2]
    assert atlas.filter_portraits[2].mean[20, 20, 2] == pytest.approx(np.sort(cells[:, 2])[-atlas.averaged :].mean())


def test_two_objects_in_one_photo_and_a_copy_of_it_give_one_patch():
    first = VIEWS[0]
    half = dataclasses.replace(first, crop=(0, 0, 48, 96), size=(96, 48))
    copy = view_of(EXTRACTOR.read(first), "copy.png")
    atlas = survey([first, VIEWS[1], half, copy], EXTRACTOR, DICTIONARY, border=0)
    assert {len(portrait.patches) for portrait in atlas.portraits} == {2}
    assert atlas.photos.max() == 1


def test_where_it_fires():
    cells = np.zeros((6, 9), int)
    cells[:2, -3:] = 1
    places = survey([view_of(COLORS[cells])], EXTRACTOR, DICTIONARY, border=0).places
    np.testing.assert_allclose(places[1][[0, 0, -1, -1], [0, -1, 0, -1]], [0, 1, 0, 0], atol=1e-6)


def test_a_patch_is_the_receptive_field_about_its_cell():
    cells = np.random.default_rng(0).integers(256, size=(6, 7, 3))
    view, places = view_of(cells), ranking.places(0, (6, 7))[[2, 0], [3, 0]]
    inner, corner = patches.cut([view], Lattice(16, 48), places, 48)
    np.testing.assert_array_equal(inner, view.render()[16:64, 32:80])
    np.testing.assert_array_equal(corner[16:, 16:], view.render()[:32, :32])
    assert np.all(corner[:16] == 128)


def test_a_ranking_of_many_batches_equals_one_sort():
    scores, best = np.random.default_rng(0).random((30, 200, 3)), ranking.Leaderboard(7)
    for view, batch in enumerate(scores):
        best.offer(batch, ranking.places(view, (200, 1)))
    top, places = best.best()
    np.testing.assert_array_equal(top, -np.sort(-scores.reshape(-1, 3), axis=0)[:7].T)
    np.testing.assert_array_equal(scores[places["view"], places["row"], np.arange(3)[:, None]], top)


def test_a_detector_is_picked_without_seeing_the_test_photos():
    picks = Picks(train=np.array([[0.9, 0.1], [0.5, 0.2]]), test=np.array([[0.3, 0.4], [0.8, 0.6]]))
    assert (picks.on_train.tolist(), picks.on_test.tolist()) == ([0.3, 0.6], [0.8, 0.6])


def test_the_concepts_of_a_wandering_object_come_before_those_of_its_backgrounds():
    rng, maps = np.random.default_rng(0), []
    for _ in range(40):
        labels = rng.choice(rng.choice(np.arange(21, 60), 4), (14, 20))
        labels[:2] = 20
        top, left = rng.integers([2, 0], [7, 11])
        labels[top : top + 8, left : left + 10] = np.arange(20).reshape(4, 5).repeat(2, axis=0).repeat(2, axis=1)
        maps.append(labels)
    scores = objectness.guess(maps, 61)
    assert scores[:20].min() > scores[21:].max()
    assert np.quantile(scores[:20], 0.25) > scores[20]  # A sky in every photo rivals the object's outermost concepts.
    assert scores[60] == scores.min()  # It is in no photo.
