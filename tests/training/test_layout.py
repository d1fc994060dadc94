"""How the labels decide the views, and how they are carried into them."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from vcjax.config.options import BackboneOptions, TrainOptions
from vcjax.data import Dataset, Example, Label, Photo
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.training import layout, turning
from vcjax.training.layout import Layout
from vcjax.training.plan import Plan
from vcjax.training.samples import Frame


def scene(width, height, *sides):
    parts = tuple(Label(f"part{side}", (0, 0, side, side)) for side in sides)
    return Example(0, Photo("", width, height, bytes), parts, labelled=frozenset(part.name for part in parts))


def test_large_parts_of_a_cropped_object_need_no_detail():
    assert Layout.fine([scene(320, 224, 100, 90)]) == Layout(224, cropped=True, levels=0)


def test_specks_stay_half_a_cell_across_in_a_bounded_number_of_cells(caplog):
    found = Layout.fine([scene(4000, 3000, 10)])
    assert 10 * found.resolution / 3000 >= 7 and found.levels == 1 and not found.cropped and not caplog.text
    assert (Layout.fine([scene(8000, 6000, 2)]).resolution / 16) ** 2 * 4 / 3 < 1.02 * layout.MOST_CELLS
    assert "part2 will be under 6 pixels across" in caplog.text


def test_large_parts_beside_small_ones_add_levels():
    assert [Layout.fine([scene(800, 600, 20, large)]).levels for large in (60, 300, 590)] == [1, 2, 3]


def cornered(seed):
    """A photo that is black but for a triangle, and for a dot that is labelled as a point."""
    rng, pixels = np.random.default_rng(seed), np.zeros((300, 400, 3), np.uint8)
    left, top = rng.integers(40, 140, 2).tolist()
    pixels[top : top + 90, left : left + 90, 0] = 255 * np.tri(90)
    pixels[200:210, 300:310, 1] = 255
    triangle = Label("triangle", (left, top, left + 90, top + 90), mask=lambda: pixels[..., 0] > 0)
    parts = triangle, Label("dot", (295, 195, 315, 215), point=True)
    return Example(seed, Photo.from_array(pixels), parts, labelled=frozenset(["triangle", "dot"]))


def plan_of(examples):
    dataset = Dataset("DATA", "coco", tuple(examples), {"triangle": 1, "dot": 2})
    return Plan.make(dataset, TrainOptions(views=9, holdout=0), LearnedVotes())


def test_masks_and_points_lie_on_their_pixels_in_every_view(tiny_weights, monkeypatch):
    monkeypatch.setattr(turning, "may_turn", lambda *_: True)
    plan = plan_of([cornered(0), cornered(1)])
    assert (plan.masked, plan.points) == (("triangle",), ("dot",))
    extractor = plan.extractor(Extractor.load(BackboneOptions(weights=str(tiny_weights))))
    seen = set()
    for view, sample in zip(*plan.samples(extractor, augment=True), strict=True):
        pixels, inside = view.render(), np.all((sample.boxes >= 0) & (sample.boxes <= view.extent[::-1] * 2), axis=1)
        if inside[0]:
            cut = Image.fromarray(pixels[..., 0]).resize((64, 64), box=tuple(sample.boxes[0].tolist()))
            assert np.mean((np.asarray(cut) > 127) == (sample.masks[0] > 127)) > 0.93
            seen.add((view.mirror, view.turns))
        if inside[1]:
            center = np.argwhere(pixels[..., 1] > 127).mean(0)[::-1] + 0.5
            np.testing.assert_allclose(center, (sample.boxes[1, :2] + sample.boxes[1, 2:]) / 2, atol=0.6)
    assert len(seen) >= 5


def test_the_fingerprint_changes_with_a_mask():
    first = cornered(0)
    filled = dataclasses.replace(first.parts[0], mask=lambda: np.ones((300, 400), bool))
    second = dataclasses.replace(first, parts=(filled, first.parts[1]))
    assert plan_of([first]).fingerprint == plan_of([cornered(0)]).fingerprint != plan_of([second]).fingerprint


@pytest.mark.parametrize("turns", range(4))
def test_boxes_come_back_from_a_turned_and_mirrored_view(turns):
    view = dataclasses.replace(View.of(cornered(0).photo, (10, 20, 390, 250), mirror=True), turns=turns)
    boxes = np.array([[30.0, 40, 100, 75]])
    np.testing.assert_allclose(view.to_photo(view.from_photo(boxes)), boxes)


def test_a_pasted_view_says_which_cells_it_hides_and_the_switch_leaves_none(tiny_weights):
    photo = Photo.from_array(np.full((224, 320, 3), (255, 0, 255), np.uint8))
    example = Example(0, photo, (Label("door", (10, 10, 110, 110)),), labelled=frozenset(["door"]))
    extractor = Extractor.load(BackboneOptions(weights=str(tiny_weights)))

    def pasted(method, **options):
        plan = Plan.make(Dataset("DATA", "coco", (example,), {"door": 1}), TrainOptions(views=4, **options), method)
        return [pair for pair in zip(*plan.samples(extractor, augment=True), strict=True) if pair[0].pasted]

    assert len(pasted(LearnedVotes())) == 3 and not pasted(LearnedVotes(), paste=False) and not pasted(None)
    for view, sample in pasted(LearnedVotes()):
        changed = np.any(view.render() != (255, 0, 255), axis=-1).reshape(sample.shape[0], 16, -1, 16).mean((1, 3))
        assert 0.24 < changed.mean() < 0.81 and abs(changed - sample.hidden).mean() < 0.02


def test_parts_that_are_mostly_tall_are_not_turned(monkeypatch):
    monkeypatch.setattr(turning, "strangeness", lambda *_: 1.0)

    def frames(*sizes):
        return [Frame(0, None, None, [Label("part", (0, 0, *size))]) for size in sizes]

    assert turning.may_turn(None, frames((10, 30), (30, 10), (12, 25), (28, 11)), 224)
    assert not turning.may_turn(None, frames((10, 30), (11, 28), (12, 25), (14, 30)), 224)
