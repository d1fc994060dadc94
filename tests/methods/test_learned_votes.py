"""Learned votes, on made-up features of an object whose every cell shows where on the object it is."""

import dataclasses

import jax
import numpy as np
import pytest

from vcjax import learned_votes
from vcjax.concepts import Dictionary, unit
from vcjax.errors import InputError
from vcjax.geometry import Lattice, boxes
from vcjax.methods import head_fitting, occluders, windows
from vcjax.methods.learned_votes import LearnedVotes, Pyramid
from vcjax.methods.scenes import Scene, Scenes, cells_of
from vcjax.runtime.driver import Driver

LATTICE, SHAPE, OBJECT, CHANNELS = Lattice(16, 100), (9, 12), (5, 6), 96
PATTERNS = np.random.default_rng(0).normal(size=(32, CHANNELS))
BACKGROUND, OCCLUDER = 30, 31
PATTERNS[:BACKGROUND] += np.random.default_rng(3).normal(size=CHANNELS)  # The cells of one object are somewhat alike.
DICTIONARY = Dictionary(unit(PATTERNS[:OCCLUDER]))
PARTS = np.array([[12, 10, 36, 34], [45, 30, 95, 70]], np.float32)  # From the object's corner; off the cells' centres.
METHOD = LearnedVotes(steps=250, parts=2, objects=True, subdivisions=1, width=32, fine_width=16, fine_dilations=(1,))
NO_PIXELS = np.zeros((*SHAPE, 432), np.float16)


def scene(seed, *, hide=None, **changes):
    """A view of the object. `hide` is the rows and columns of it that an occluder covers."""
    rng = np.random.default_rng(seed)
    top, left = rng.integers(np.subtract(SHAPE, OBJECT) + 1)
    patterns = np.full(SHAPE, BACKGROUND)
    on_object = patterns[top : top + OBJECT[0], left : left + OBJECT[1]]
    on_object[:] = np.arange(30).reshape(OBJECT)
    if hide:
        on_object[hide] = OCCLUDER
    features = (PATTERNS[patterns] + 0.3 * rng.normal(size=(*SHAPE, CHANNELS))).astype(np.float16)
    corner = 16.0 * np.array([left, top, left, top])
    own, object_box = PARTS + corner, corner + np.array([0, 0, 96, 80])
    labels = learned_votes.Labels(own / 16, np.arange(2), np.zeros(2, bool), objects=np.tile(object_box / 16, (2, 1)))
    fields = {"labelled": np.ones(2, bool), "ignored": np.zeros((0, 4)), "photo": seed, "labels": labels} | changes
    fields |= {"detail": lambda: NO_PIXELS, "masks": lambda fine: [None, None]}
    return Scene(SHAPE, lambda: features, own, np.arange(2), object_box=object_box, **fields)


def feature_map(*maps, valid=None):
    values = np.stack(maps)
    valid = np.ones(values.shape[:3], bool) if valid is None else valid
    return Pyramid(values, valid, LATTICE, [cells_of(values, np.zeros((*valid.shape, 432)), valid)])


def fit(method, samples, **more):
    return method.fit_folds(jax.random.key(0), Scenes(samples, LATTICE, 2, DICTIONARY, **more), Driver())


predict = jax.jit(METHOD.predict)


@pytest.fixture(scope="module")
def params():
    return fit(METHOD, [scene(seed) for seed in range(32)])[0]


def peak(maps, part):
    return np.unravel_index(np.argmax(maps.scores[0, ..., part]), SHAPE)


@pytest.mark.parametrize("hide", [None, np.s_[:3, :3], np.s_[1:, 2:]], ids=["clear", "small hidden", "large hidden"])
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_each_part_is_found_at_its_own_size_even_when_hidden(params, seed, hide):
    sample = scene(seed, hide=hide)
    maps = predict(params, DICTIONARY, feature_map(sample.read()))
    for part in range(2):
        at = (0, *peak(maps, part))
        assert maps.scores[at][part] > -1
        assert boxes.iou(np.asarray(maps.boxes[at]), sample.boxes)[part, part] > 0.7
        assert boxes.iou(np.asarray(maps.objects[at])[None], sample.object_box[None]) > 0.6


def test_cells_that_no_concept_explains_find_nothing_unless_the_gate_is_off(params):
    strangers = [np.tile(np.random.default_rng(seed).normal(size=CHANNELS), (*SHAPE, 1)) for seed in (1, 2)]
    features = [feature_map(stranger.astype(np.float16)) for stranger in strangers]
    gated = [predict(params, DICTIONARY, each).scores for each in features]
    assert gated[0].max() < -1
    np.testing.assert_array_equal(*gated)
    ungated = jax.jit(dataclasses.replace(METHOD, gate=False).predict)
    assert not np.allclose(*(ungated(params, DICTIONARY, each).scores for each in features), atol=0.01)


def test_the_occlusion_map_is_the_occluder(params):
    clear, hidden = scene(100).read(), scene(100, hide=np.s_[1:4, 2:5]).read()
    found = jax.jit(METHOD.occlusion)(params, DICTIONARY, feature_map(clear, hidden))
    np.testing.assert_allclose(found, [np.zeros(SHAPE), (clear != hidden).any(-1)], atol=0.05)


def test_padding_changes_nothing(params):
    features = feature_map(scene(100, hide=np.s_[:2]).read())
    margins = [(0, 0), (0, 3), (0, 4)]
    values = np.pad(features.values, [*margins, (0, 0)], constant_values=7)
    alone = predict(params, DICTIONARY, features)
    padded = predict(params, DICTIONARY, feature_map(*values, valid=np.pad(features.valid, margins)))
    np.testing.assert_allclose(padded.scores[:, :9, :12], alone.scores, atol=1e-3)
    np.testing.assert_allclose(padded.boxes[:, :9, :12], alone.boxes, atol=1e-2)
    assert np.isneginf(padded.scores[:, 9:]).all() and np.isneginf(padded.scores[:, :, 12:]).all()


def test_hiding_the_support_lowers_the_score_more_than_hiding_other_cells(params):
    values = scene(100, hide=np.s_[1:, 2:]).read()
    hidden = (values != scene(100).read()).any(-1)
    at = peak(predict(params, DICTIONARY, feature_map(values)), 1)
    evidence = jax.jit(METHOD.explain)(params, DICTIONARY, feature_map(values), np.array([1]), np.array([at]))
    np.testing.assert_array_equal(evidence.switched_off[0], hidden)
    assert not np.any(evidence.support[0][hidden])

    def score_without(cells):
        changed = values.reshape(-1, CHANNELS).copy()
        changed[cells] = PATTERNS[OCCLUDER]
        return predict(params, DICTIONARY, feature_map(changed.reshape(values.shape))).scores[(0, *at, 1)]

    rng = np.random.default_rng(0)
    at_random = np.mean([score_without(rng.choice(np.flatnonzero(~hidden), 12, replace=False)) for _ in range(8)])
    ranked = np.argsort(-evidence.support[0].ravel())
    assert score_without(ranked[:12]) < min(at_random, score_without(ranked[-12:]))


def test_the_threshold_spares_new_photos_when_the_dictionary_has_memorised_the_old():
    def photo(seed):  # Each has a look of its own.
        values = scene(seed).read() + 0.9 * np.random.default_rng([1, seed]).normal(size=CHANNELS).astype(np.float16)
        return dataclasses.replace(scene(seed), read=lambda: values)

    samples = [photo(seed) for seed in range(8)]
    memorised = Dictionary(unit(np.concatenate([sample.read().reshape(-1, CHANNELS) for sample in samples])))
    gate, _ = occluders.fit(METHOD, Scenes(samples, LATTICE, 2, memorised))
    new = feature_map(photo(50).read(), photo(51).read())
    on_object = DICTIONARY.cosines(np.stack([scene(50).read(), scene(51).read()])).argmax(-1) != BACKGROUND
    assert jax.jit(METHOD.occlusion)({"gate": vars(gate)}, memorised, new)[on_object].mean() < 0.4


def batches(monkeypatch, samples, method=METHOD):
    """The batches of a fit of 20 steps."""
    seen = []
    monkeypatch.setattr(learned_votes, "step", lambda *args: seen.append(jax.device_get(args[4])) or (args[3], 0.0))
    fit(dataclasses.replace(method, steps=20), samples)
    return seen


def test_targets_follow_their_cells_into_the_window_and_a_fit_repeats(monkeypatch):
    samples, checked = [scene(seed) for seed in range(20)], 0
    first, second = (batches(monkeypatch, samples, dataclasses.replace(METHOD, window=7)) for _ in range(2))
    jax.tree.map(np.testing.assert_array_equal, first, second)
    for batch in first:
        for center in batch.cells.features[batch.targets.heatmaps[..., 1] > 0.999]:
            assert np.argmax(PATTERNS @ center) == 3 * 6 + 4
            checked += 1
    assert checked > 40


def test_views_that_do_not_fit_in_memory_take_turns(monkeypatch):
    held, view = [], windows.Sampler._view
    monkeypatch.setattr(windows, "_MOST_CELLS_IN_MEMORY", 8 * np.prod(SHAPE))
    monkeypatch.setattr(windows.Sampler, "_view", lambda self, at: (view(self, at), held.append([*self._views]))[0])
    batches(monkeypatch, [scene(seed) for seed in range(32)])
    assert max(map(len, held)) == 8 and {*np.concatenate(held)} == {*range(32)}


def test_the_cells_under_a_drawn_occluder_are_mostly_switched_off(monkeypatch):
    hidden = np.broadcast_to(np.arange(SHAPE[1]) < 5, SHAPE).astype(float)
    samples, method = [scene(0), *[scene(1, hidden=hidden.copy)] * 19], dataclasses.replace(METHOD, gated=0, loose=0)
    kept = np.concatenate([batch.kept for batch in batches(monkeypatch, samples, method)])
    assert kept[..., 5:].all() and 0.05 < kept[..., :5].mean() < 0.35


def test_what_looks_like_a_part_but_has_no_label_is_no_negative(monkeypatch):
    none = learned_votes.Labels(np.zeros((0, 4)), np.zeros(0, int), np.zeros(2, bool), objects=np.zeros((0, 4)))
    forgotten = dataclasses.replace(scene(99), boxes=none.boxes, parts=none.parts, labels=none, masks=lambda fine: [])
    seen = batches(monkeypatch, [*map(scene, range(7)), forgotten], dataclasses.replace(METHOD, loose=0))
    windows = [
        (b.cells.features[at], b.targets, at) for b in seen for at in range(4) if not b.targets.heatmaps[at].any()
    ]
    assert windows
    for features, targets, at in windows:
        patterns, weights = (features @ PATTERNS.T).argmax(-1), targets.heatmap_weights[at, ..., 1]
        assert not weights[patterns == 3 * 6 + 4].any() and weights[patterns == BACKGROUND].all()


def test_negative_steps_are_refused():
    with pytest.raises(InputError, match=r"learned_votes\.steps"):
        LearnedVotes(steps=-1)


def test_a_view_is_doubted_only_if_nothing_in_it_is_like_the_parts(params):
    hidden, gone = (scene(100, hide=hide).read() for hide in (np.s_[:, 3:], np.s_[:, :]))
    maps = predict(params, DICTIONARY, feature_map(scene(100).read(), hidden, gone))
    assert maps.doubt.tolist() == [0, 0, 1]
    gone[2:] = PATTERNS[15]
    padded = feature_map(gone, valid=np.indices((1, *SHAPE))[1] < 2)
    assert predict(params, DICTIONARY, padded).doubt == 1, "padding is no evidence"


def test_a_view_is_unfamiliar_only_if_nothing_in_it_stands_out(params):
    clear, hidden = scene(100).read(), scene(100).read().copy()
    hidden[:, :7] = PATTERNS[OCCLUDER]
    restyled = clear + np.float16(3) * PATTERNS[OCCLUDER].astype(np.float16)
    views = feature_map(clear, hidden, restyled)
    assert (METHOD.occlusion(params, DICTIONARY, views).mean((1, 2)) > 0.5).tolist() == [False, True, True]
    assert predict(params, DICTIONARY, views).unfamiliar.tolist() == [False, False, True]
    padded = feature_map(hidden, valid=np.indices((1, *SHAPE))[2] < 7)
    assert predict(params, DICTIONARY, padded).unfamiliar, "padding is no evidence"


def test_a_training_step_has_no_product_in_an_accelerators_default_precision(monkeypatch):
    programs, step = [], learned_votes.step
    monkeypatch.setattr(learned_votes, "step", lambda *args: programs.append(step.trace(*args)) or (args[3], 0.0))
    fit(dataclasses.replace(METHOD, steps=1), [scene(seed) for seed in range(32)])
    program = str(programs[0].jaxpr)
    products = program.count("dot_general[") + program.count("conv_general_dilated[")
    assert 0 < products == program.count("precision=(Precision.HIGHEST, Precision.HIGHEST)")


def test_each_fold_has_a_head_that_never_saw_it_and_the_model_averages_them(monkeypatch):
    samples, drawn, batches = [scene(seed, fold=seed % 2) for seed in range(32)], [], windows.Sampler.batches
    monkeypatch.setattr(windows.Sampler, "batches", lambda *args: drawn.append(args[2]) or batches(*args))
    monkeypatch.setattr(head_fitting, "schedule", lambda *_: (2, 20))
    (both, of_folds), features = fit(METHOD, samples), feature_map(scene(100).read())
    assert [{at % 2 for at in among} for among in drawn] == [{1}, {0}, {0, 1}, {0, 1}] and len(of_folds) == 2
    first, second = (predict(both | {"heads": [head]}, DICTIONARY, features) for head in both["heads"])
    assert not np.allclose(first.scores, second.scores, atol=0.01)
    np.testing.assert_allclose(
        predict(both, DICTIONARY, features).scores, (first.scores + second.scores) / 2, atol=1e-4
    )


def test_a_fit_goes_on_from_an_earlier_one(params, monkeypatch):
    monkeypatch.setattr(head_fitting, "schedule", lambda *_: (1, 2))
    continued, sample = fit(METHOD, [scene(seed) for seed in range(40, 72)], start=params)[0], scene(100)
    maps = predict(continued, DICTIONARY, feature_map(sample.read()))
    assert boxes.iou(np.asarray(maps.boxes[(0, *peak(maps, 1))]), sample.boxes)[1, 1] > 0.6
