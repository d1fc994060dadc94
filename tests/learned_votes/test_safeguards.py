import numpy as np

from vcjax.learned_votes.safeguards import is_drawing, painted_share


def test_only_a_box_that_is_mostly_one_colour_counts_as_painted():
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(100, 200, 3), dtype=np.uint8)
    pixels[:40, 160:] = rng.integers(-1, 2, (40, 40, 3)) + np.array([200, 30, 90])
    exact, past_the_edge, mostly, partly, elsewhere = (
        [160, 0, 200, 40],
        [170, -50, 260, 30],
        [150, 0, 190, 40],
        [130, 0, 170, 40],
        [0, 50, 40, 90],
    )
    shares = painted_share(pixels, np.array([exact, past_the_edge, mostly, partly, elsewhere], float))
    np.testing.assert_allclose(shares, [1, 1, 0.75, 0, 0])
    assert painted_share(pixels, np.zeros((0, 4))).shape == (0,)


def test_a_drawing_is_flat_in_many_colours_and_a_painted_photo_in_one():
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(100, 200, 3), dtype=np.uint8)
    pixels[:, :170] = 255
    assert not is_drawing(pixels)
    assert is_drawing(random.integers(256, size=(5, 10, 3), dtype=np.uint8).repeat(20, 0).repeat(20, 1))
