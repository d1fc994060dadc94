import numpy as np
import pytest

from tests.dictionaries.planted import COLORS, ColorExtractor, noisy_views, unit, view_of
from vcjax.config.concepts import ALGORITHMS, ConceptOptions
from vcjax.dictionaries import sampling
from vcjax.dictionaries.learning import learn_dictionary
from vcjax.errors import InputError
from vcjax.geometry import Lattice
from vcjax.runtime.driver import Driver

EXTRACTOR = ColorExtractor()
VIEWS = noisy_views(60)


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    """Room for two cells of each view, so that the rest must stream."""
    monkeypatch.setattr(sampling, "MOST_IN_MEMORY", 120)


def learn(views, **options):
    return np.asarray(learn_dictionary(0, EXTRACTOR, views, ConceptOptions(**options), Driver()).centers)


def in_order_of_colors(centers):
    return centers[np.argsort(np.argmax(centers @ unit(COLORS).T, axis=1))]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_gives_the_means_of_all_the_planted_cells(algorithm):
    cells = unit(np.concatenate([EXTRACTOR.read(view).reshape(-1, 3) for view in VIEWS]))
    planted = np.argmax(cells @ unit(COLORS).T, axis=1)
    expected = [cells[planted == color].mean(axis=0) for color in range(4)]
    np.testing.assert_allclose(in_order_of_colors(learn(VIEWS, count=4, algorithm=algorithm)), expected, atol=1e-5)


def test_merging_joins_the_pieces_of_a_planted_concept():
    merged = learn(VIEWS, count=6, merge=True, overlap=0.05)
    np.testing.assert_allclose(in_order_of_colors(merged), unit(COLORS), atol=0.03)


def test_the_order_of_the_views_changes_nothing():
    np.testing.assert_array_equal(learn(VIEWS, count=4, cells=9), learn(VIEWS[::-1], count=4, cells=9))


def test_concepts_that_the_photos_cannot_fill_are_dropped_with_a_warning(caplog):
    flat = view_of(COLORS[np.indices((10, 12)).sum(axis=0) % 2])
    np.testing.assert_allclose(in_order_of_colors(learn([flat], count=4, cells=120)), unit(COLORS[:2]), atol=1e-5)
    assert "only 2 of 4 concepts" in caplog.text


@pytest.mark.parametrize("views", [2, 60])
def test_the_sample_is_bounded_and_the_batches_hold_every_chosen_cell_once(views):
    cells = sampling.Cells(0, EXTRACTOR, VIEWS[:views], ConceptOptions(count=1, border=16))
    streamed = np.concatenate([rows[weights > 0] for rows, weights in cells.batches()])
    inner = np.concatenate([EXTRACTOR.read(view)[1:-1, 1:-1].reshape(-1, 3) for view in VIEWS[:views]])
    assert sorted(streamed.tolist()) == sorted(inner.tolist())
    assert len(cells.sample) == min(len(inner), 120)


def test_a_small_map_keeps_its_middle():
    assert np.argwhere(sampling.interior((3, 4), Lattice(16, 100), border=32)).tolist() == [[1, 1], [1, 2]]


@pytest.mark.parametrize("fault", [{"count": 0}, {"algorithm": "em"}, {"overlap": 2.0}, {"border": -1}])
def test_a_bad_option_is_named(fault):
    with pytest.raises(InputError, match=f"concepts.{next(iter(fault))}"):
        ConceptOptions(**fault)
