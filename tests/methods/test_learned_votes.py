"""Learned votes, on made-up features of an object whose every cell shows where on the object it is."""

import dataclasses

import jax
import numpy as np
import pytest

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary, unit
from vcjax.errors import InputError
from vcjax.geometry import Lattice, boxes
from vcjax.methods import Sample, TrainingSet, head_fitting, learned_votes, occluders, windows
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.methods.table import Table
from vcjax.runtime.driver import Driver
from vcjax.voting import targets

LATTICE, SHAPE, OBJECT, CHANNELS = Lattice(16, 100), (9, 12), (5, 6), 96
PATTERNS = np.random.default_rng(0).normal(size=(32, CHANNELS))
BACKGROUND, OCCLUDER = 30, 31
PATTERNS[:BACKGROUND] += np.random.default_rng(3).normal(size=CHANNELS)  # The cells of one object are somewhat alike.
DICTIONARY = Dictionary(unit(PATTERNS[:OCCLUDER]))
PARTS = np.array([[12, 10, 36, 34], [45, 30, 95, 70]], np.float32)  # From the object's corner; off the cells' centres.
METHOD = LearnedVotes(steps=200)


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
    fields = {"labelled": np.ones(2, bool), "ignored": np.zeros((0, 4)), "photo": seed} | changes
    object_box = corner + np.array([0, 0, 96, 80])
    return Sample(SHAPE, lambda: features, PARTS + corner, np.arange(2), object_box=object_box, **fields)


def feature_map(*maps):
    return FeatureMap(np.stack(maps), np.ones((len(maps), *SHAPE), bool), LATTICE)


def training_set(samples):
    return TrainingSet(samples, LATTICE, 2, DICTIONARY)


predict = jax.jit(METHOD.predict)


@pytest.fixture(scope="module")
def params():
    return METHOD.fit(jax.random.key(0), training_set([scene(seed) for seed in range(32)]), Driver())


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
        assert boxes.iou(np.asarray(maps.objects[at])[None], sample.object_box[None]) > 0.7


def test_cells_that_no_concept_explains_find_nothing_unless_the_gate_is_off(params):
    strangers = [np.tile(np.random.default_rng(seed).normal(size=CHANNELS), (*SHAPE, 1)) for seed in (1, 2)]
    features = [feature_map(stranger.astype(np.float16)) for stranger in strangers]
    gated = [predict(params, DICTIONARY, each).scores for each in features]
    assert gated[0].max() < -2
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
    padded = predict(params, DICTIONARY, FeatureMap(values, np.pad(features.valid, margins), LATTICE))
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
    fitted = occluders.fit(jax.random.key(0), TrainingSet(samples, LATTICE, 2, memorised), Driver())
    new = feature_map(photo(50).read(), photo(51).read())
    on_object = DICTIONARY.cosines(np.stack([scene(50).read(), scene(51).read()])).argmax(-1) != BACKGROUND
    assert jax.jit(occluders.occlusion)(fitted, new)[on_object].mean() < 0.4


def test_a_batch_depends_on_its_key_and_index_alone():
    training = training_set([scene(seed) for seed in range(20)])
    first, second, other = (windows.Sampler(jax.random.key(seed), training, hide=True) for seed in (0, 0, 1))
    first(6)
    jax.tree.map(np.testing.assert_array_equal, first(7), second(7))
    assert not np.array_equal(*([window.kept for window in draw(7)] for draw in (first, other)))
    assert sorted(window.sample for index in range(5) for window in first(index)) == sorted([*range(20)] * 2)


def test_targets_follow_their_cells_into_the_window_and_an_empty_window_has_none():
    training = training_set([scene(seed) for seed in range(20)])
    artist = targets.Artist(np.ones((2, 2)), np.zeros(2, bool))

    def draw(sample):
        return artist.draw(windows.labels(sample, 16), SHAPE)

    table = Table(dict(enumerate(training.samples)), draw, artist.blank(), Driver())
    checked = empty = 0
    for batch in map(windows.Sampler(jax.random.key(0), training, hide=True), range(20)):
        (features, _, wanted), _, kept = jax.device_get(table.take(batch))
        for own, heat, shown in zip(features, wanted.heat[..., 0, 0, 1], kept.any((1, 2)), strict=True):
            assert shown or not heat.any()
            empty += not shown
            for center in own[heat > 0.999]:
                assert np.argmax(PATTERNS @ center) == 3 * 6 + 4
                checked += 1
    assert checked > 100 and empty


def test_views_that_do_not_fit_in_memory_take_turns(monkeypatch):
    held = []
    monkeypatch.setattr(head_fitting, "_MOST_TABLE_BYTES", 300_000)
    monkeypatch.setattr(head_fitting, "Table", lambda samples, *rest: held.append([*samples]) or Table(samples, *rest))
    head_fitting.fit(jax.random.key(0), training_set([scene(seed) for seed in range(32)]), Driver(), 8, 0.01, 48)
    assert len(held) > 1 and sorted(np.concatenate(held)) == [*range(32)]


def test_the_cells_under_a_drawn_occluder_are_never_read():
    hidden = np.broadcast_to(np.arange(SHAPE[1]) < 5, SHAPE).astype(float)
    draw = windows.Sampler(jax.random.key(0), training_set([scene(0, hidden=hidden)]), hide=True)
    alone = [window for index in range(10) for window in draw(index) if not window.neighbour]
    assert not any(np.any(window.cut(hidden) * window.kept) for window in alone)
    assert np.mean([window.kept.mean() for window in alone]) > 0.3


def test_negative_steps_are_refused():
    with pytest.raises(InputError, match=r"learned_votes\.steps"):
        LearnedVotes(steps=-1)


def test_a_view_is_doubted_only_if_nothing_in_it_is_like_the_parts(params):
    hidden, gone = (scene(100, hide=hide).read() for hide in (np.s_[:, 3:], np.s_[:, :]))
    maps = predict(params, DICTIONARY, feature_map(scene(100).read(), hidden, gone))
    assert maps.doubt.tolist() == [0, 0, 1]
    padded = FeatureMap(feature_map(gone).values.copy(), np.indices((1, *SHAPE))[1] < 2, LATTICE)
    padded.values[0, 2:] = PATTERNS[15]
    assert predict(params, DICTIONARY, padded).doubt == 1, "padding is no evidence"


def test_a_view_is_unfamiliar_only_if_nothing_in_it_stands_out(params):
    clear, hidden = scene(100).read(), scene(100).read().copy()
    hidden[:, :7] = PATTERNS[OCCLUDER]
    restyled = clear + np.float16(3) * PATTERNS[OCCLUDER].astype(np.float16)
    views = feature_map(clear, hidden, restyled)
    assert (occluders.occlusion(params["gate"], views).mean((1, 2)) > 0.5).tolist() == [False, True, True]
    assert predict(params, DICTIONARY, views).unfamiliar.tolist() == [False, False, True]
    padded = FeatureMap(hidden[None], np.indices((1, *SHAPE))[2] < 7, LATTICE)
    assert predict(params, DICTIONARY, padded).unfamiliar, "padding is no evidence"


def test_a_training_step_has_no_scatter_add_and_no_product_in_an_accelerators_default_precision(monkeypatch):
    programs, step = [], head_fitting._step

    def record(head, state, *arguments):
        programs.append(str(step.trace(head, state, *arguments).jaxpr))
        return state

    monkeypatch.setattr(head_fitting, "_step", record)
    head_fitting.fit(jax.random.key(0), training_set([scene(seed) for seed in range(32)]), Driver(), 1, 0.01, 48)
    (program,) = programs
    products = program.count("dot_general[") + program.count("conv_general_dilated[")
    assert 0 < products == program.count("precision=(Precision.HIGHEST, Precision.HIGHEST)")
    assert "scatter-add" not in program


def test_the_rate_and_the_width_reach_the_head(monkeypatch):
    rates = []
    monkeypatch.setattr(head_fitting, "_step", lambda head, state, *rest: rates.append(rest[-1]) or state)
    method = LearnedVotes(steps=2, learning_rate=0.5, width=8)
    fitted = method.fit(jax.random.key(0), training_set([scene(seed) for seed in range(32)]), Driver())
    assert max(rates) == 0.5 and fitted["head"]["kernels"].shape[-1] == 8
    assert jax.eval_shape(method.predict, fitted, DICTIONARY, feature_map(scene(0).read())).scores.shape[-1] == 2


def test_few_views_are_shared_by_several_heads_whose_votes_are_averaged(monkeypatch):
    monkeypatch.setattr(learned_votes, "_FEWEST_STEPS", 10)
    monkeypatch.setattr(learned_votes, "_MOST_STEPS", 25)
    few, many = (training_set([scene(seed) for seed in range(count)]) for count in (8, 32))
    assert len(LearnedVotes().fit(jax.random.key(0), many, Driver())["head"]["kernels"]) == 1
    both, features = LearnedVotes().fit(jax.random.key(0), few, Driver()), feature_map(scene(100).read())
    first, second = (
        predict(both | {"head": jax.tree.map(lambda weights, at=at: weights[at], both["head"])}, DICTIONARY, features)
        for at in range(2)
    )
    assert not np.allclose(first.scores, second.scores, atol=0.01)
    together = predict(both, DICTIONARY, features)
    np.testing.assert_allclose(together.scores, (first.scores + second.scores) / 2, atol=1e-4)
    np.testing.assert_allclose(together.boxes, (first.boxes + second.boxes) / 2, atol=1e-2)
