import jax
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from vcjax.geometry import boxes as box_ops
from vcjax.probe import blobs, cells, questions, refinement, ridge

SHAPE = np.array([12, 20], np.int32)


def photo(values, length=256):
    values = np.float32(values).reshape(SHAPE.prod(), -1)
    return cells.Cells(np.pad(values, ((0, length - len(values)), (0, 0))), SHAPE)


def painted(*boxes):
    heat = np.zeros(SHAPE)
    for x0, y0, x1, y1 in boxes:
        heat[y0:y1, x0:x1] = 1
    return heat


def find(heat, length=256):
    batch = jax.tree.map(lambda leaf: leaf[None], photo(heat, length))
    return jax.tree.map(lambda leaf: np.asarray(leaf[0]), blobs.find_blobs(batch, np.float32([1]), count=3))


def test_the_basis_is_that_of_pca_and_ignores_padding():
    values = np.random.default_rng(0).normal(size=(240, 6)) * [5, 4, 3, 2, 1, 1] + 2
    basis = cells.fit_basis(cells.collect_scatter(photo(values)), dimensions=3)
    projected = np.asarray(cells.project(basis, photo(values)).values)
    expected = PCA(3).fit_transform(values / np.linalg.norm(values, axis=1, keepdims=True))[:, ::-1]
    np.testing.assert_allclose(
        abs(projected[:240, :3]), abs(expected) / np.sqrt((expected**2).sum(1).mean()), atol=1e-3
    )
    assert (projected[:240, 3] == 1).all()
    assert not projected[240:].any()


def test_the_ridge_is_scikit_learns():
    values = np.random.default_rng(0).normal(size=(2, 240, 5))
    answers = np.float32([[[2, 3, 8, 7], [12, 0, 15, 4]], [[0, 0, 0, 0]] * 2])  # Two boxes cover 0.15; then none.
    stats = jax.tree.map(np.add, *(ridge.collect_stats(photo(v), b) for v, b in zip(values, answers, strict=True)))
    targets = np.stack([painted(*answers[0].astype(int)), painted()]).ravel()
    expected = Ridge(3 * 2**0.6, fit_intercept=False).fit(values.reshape(-1, 5), targets).coef_
    np.testing.assert_allclose(ridge.solve(stats), expected, atol=1e-5)


@pytest.mark.parametrize("truth", [[(6, 3, 14, 8)], [(0, 0, 4, 6), (15, 8, 20, 12)], [(17, 0, 20, 3), (0, 7, 7, 12)]])
def test_each_blob_gets_a_box_of_its_own_size(truth):
    found = find(painted(*truth))
    # The boxes allow for blurred edges, so on a sharp blob they are a little loose.
    np.testing.assert_allclose(sorted(found.boxes[: len(truth)].tolist()), sorted(truth), atol=0.8)
    assert found.strengths[: len(truth)].min() > 0.6 > 0.1 > found.strengths[len(truth) :].max()


def test_blobs_do_not_depend_on_padding_and_are_finite_on_an_empty_map():
    heat = painted((12, 8, 20, 12)) + 0.2 * np.random.default_rng(0).random(SHAPE)
    np.testing.assert_allclose(find(heat).boxes, find(heat, 240).boxes, atol=1e-3)
    assert np.isfinite(find(painted()).boxes).all()
    assert not find(painted()).strengths.any()


def test_refinement_learns_that_a_person_draws_squares():
    rng = np.random.default_rng(0)
    centers, sizes = rng.uniform(5, 10, (60, 1, 2)), rng.uniform(2, 5, (60, 1, 2))
    found = blobs.Blobs(box_ops.around(centers, sizes), np.ones((60, 1)), np.ones((60, 1, 3)))
    wanted = box_ops.around(centers, 1.3 * np.sqrt(sizes.prod(-1, keepdims=True)))
    answers = np.concatenate([wanted, np.zeros_like(wanted)], axis=1) * (np.arange(60) < 40)[:, None, None]
    refined = np.asarray(refinement.refine(refinement.fit(found, answers, np.zeros(3)), found))
    assert box_ops.iou(refined, wanted)[40:].min() > 0.9 > 0.6 > box_ops.iou(found.boxes, wanted).max()


def test_the_opening_question_lowers_the_variance_most():
    values = np.random.default_rng(0).normal(size=(5, 8, 4)).astype(np.float32)
    gains = questions.opening_gains(questions.small_grams(cells.Cells(values, SHAPE)), np.arange(5) == 1)
    for index, gain in enumerate(gains):
        seen, pool = values[[1, index]].reshape(-1, 4), values.reshape(-1, 4)
        variances = np.diag(pool @ np.linalg.inv(seen.T @ seen + 3 * np.eye(4)) @ pool.T)
        assert gain == pytest.approx(-variances.sum() / 5, rel=1e-4)


def test_later_questions_go_to_a_common_look_that_has_no_answer():
    kinds = np.array([0, 0, 0, 0, 1, 2, 2, 2, 3, 3, 3])  # Answered, odd, common, and common but hardly the part.
    best = blobs.Blobs(np.float32([[0, 0, 3, 3]] * 11), np.where(kinds == 3, 0.1, 1.0), np.eye(4)[kinds])
    gains = questions.refinement_gains(best, 1.0, np.arange(11) < 3)
    assert kinds[np.argmax(gains)] == 2
    assert kinds[np.argmin(gains)] == 3


def test_a_later_question_gains_what_it_takes_off_the_variance():
    rng = np.random.default_rng(0)
    sizes, looks, asked = rng.uniform(1, 5, (9, 2)), rng.normal(size=(9, 4)), np.arange(9) < 2
    best = blobs.Blobs(np.c_[np.zeros((9, 2)), sizes], np.ones(9), looks)
    inputs = np.float64(refinement.inputs_of(best.boxes, looks, looks.mean(0), np.log(sizes).mean(0)))

    def variance(seen):
        return np.diag(inputs @ np.linalg.inv(inputs[seen].T @ inputs[seen] + 2 * np.eye(7)) @ inputs.T).mean()

    falls = [variance([0, 1]) - variance([0, 1, index]) for index in range(9)]
    np.testing.assert_allclose(questions.refinement_gains(best, 1.0, asked), falls, rtol=1e-3)


def test_choosing_among_10_000_holds_no_square_matrix():
    n, array = 10_000, jax.ShapeDtypeStruct
    best = blobs.Blobs(array((n, 4), "float32"), array((n,), "float32"), array((n, 257), "float32"))
    lowered = questions.refinement_gains.lower(best, 1.0, array((n,), bool))
    assert lowered.compile().memory_analysis().temp_size_in_bytes < n * n / 2
