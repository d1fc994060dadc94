"""How the labels decide the views, and how they are carried into them."""

import dataclasses

import numpy as np
import pytest
from PIL import Image

from vcjax.config.options import BackboneOptions, TrainOptions
from vcjax.data import Dataset, Example, Label, Photo
from vcjax.features.extractor import Extractor
from vcjax.geometry import boxes
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.training import layout
from vcjax.training.plan import Plan
from vcjax.training.symmetry import Symmetry
from vcjax.training.views import Views


def scene(width, height, *sides):
    parts = tuple(Label(f"part{side}", (0, 0, side, side)) for side in sides)
    return Example(0, Photo("", width, height, bytes), parts, labelled=frozenset(part.name for part in parts))


def test_an_object_that_fills_its_photo_is_seen_as_the_paper_sees_it():
    framing, octaves = layout.of_scenes([scene(320, 224, 300, 100)])
    assert (framing.size, framing.measure, framing.crops, octaves) == (224, "short", True, 1)


def test_specks_stay_half_a_cell_across_in_a_bounded_number_of_cells(caplog):
    def view_of(example):
        return layout.of_scenes([example])[0].view(example.photo)

    assert 10 * view_of(scene(4000, 3000, 10)).scale[0] >= 7 and not caplog.text
    assert np.prod(view_of(scene(8000, 6000, 2)).size) / 16**2 < 50_000
    assert "part2 will be under 6 pixels across" in caplog.text


def test_only_a_part_of_many_sizes_adds_octaves():
    def octaves(*sides):
        parts = tuple(Label("a", (0, 0, side, side)) for side in sides)
        return layout.of_scenes([dataclasses.replace(scene(800, 600), parts=parts)])[1]

    assert [octaves(20, 20, 22), octaves(20, 20, 20, 200, 200), octaves(20, 20, 20, 590, 590)] == [1, 2, 3]


@pytest.mark.parametrize(("box", "inside"), [((0, 0, 50, 50), True), ((-20, 0, 30, 50), False)])
def test_boxes_stay_inside_only_if_the_labels_do(box, inside):
    assert layout.stay_inside([dataclasses.replace(scene(200, 100), parts=(Label("a", box),))]) == inside


def cornered(seed):
    """A photo that is black but for a triangle, and for a dot that is labelled as a point."""
    rng, pixels = np.random.default_rng(seed), np.zeros((300, 400, 3), np.uint8)
    left, top = rng.integers(40, 140, 2).tolist()
    pixels[top : top + 90, left : left + 90, 0] = 255 * np.tri(90)
    pixels[200:210, 300:310, 1] = 255
    triangle = Label("triangle", (left, top, left + 90, top + 90), mask=lambda: pixels[..., 0] > 0)
    parts = triangle, Label("dot", (295, 195, 315, 215), point=True)
    return Example(seed, Photo.from_array(pixels), parts, labelled=frozenset(["triangle", "dot"]))


def plan_of(examples, **options):
    parts = {label.name: number for number, label in enumerate(examples[0].parts)}
    options = TrainOptions(**{"views": 24, "holdout": 0} | options)
    return Plan.make(Dataset("DATA", "coco", tuple(examples), parts), options, LearnedVotes())


def labelled_views(plan, weights):
    views = Views.of(
        plan, Extractor.load(BackboneOptions(weights=str(weights))), LearnedVotes(colour=1, resized_views=0)
    )
    return dataclasses.replace(views, given=Symmetry({name: name for name in plan.parts}, turn=True)).labelled()


def test_masks_and_points_lie_on_their_pixels_in_every_view(tiny_weights):
    seen = set()
    for view, sample in labelled_views(plan_of([cornered(0), cornered(1)], paste=False), tiny_weights):
        pixels = view.render().astype(int)
        red, green = ((pixels[..., at] > 127) & (pixels.sum(-1) - pixels[..., at] < 20) for at in (0, 1))
        masks = [mask for mask in sample.masks(16) if mask is not None]
        if (triangles := np.max(masks, axis=0) > 0.5).sum() > 1000:
            assert (red & triangles).sum() / (red | triangles).sum() > 0.85, view
            seen.add((view.mirror, round(view.degrees / 90), bool(view.paired)))
        for center in boxes.centers(sample.boxes[sample.parts == 1]):
            if np.all((center > 12) & (center < np.subtract(view.size[::-1], 12))) and not view.paired:
                np.testing.assert_allclose(np.argwhere(green).mean(0)[::-1] + 0.5, center, atol=0.8)
    assert len({kind[:2] for kind in seen}) == 8 and any(kind[2] for kind in seen)


def test_the_fingerprint_changes_with_a_mask():
    first = cornered(0)
    filled = dataclasses.replace(first.parts[0], mask=lambda: np.ones((300, 400), bool))
    second = dataclasses.replace(first, parts=(filled, first.parts[1]))
    assert plan_of([first]).fingerprint == plan_of([cornered(0)]).fingerprint != plan_of([second]).fingerprint


def test_a_covered_view_says_which_cells_it_hides_and_the_switch_leaves_none(tiny_weights):
    photo = Photo.from_array(np.full((224, 320, 3), (255, 0, 255), np.uint8))
    example = Example(0, photo, (Label("door", (10, 10, 310, 210)),), labelled=frozenset(["door"]))

    def covered(**options):
        return [pair for pair in labelled_views(plan_of([example], views=10, **options), tiny_weights) if pair[0].hull]

    assert 5 <= len(covered()) <= 7 and not covered(paste=False)
    for view, sample in covered():
        changed = np.any(view.render() != dataclasses.replace(view, hull=()).render(), axis=-1)
        changed = np.asarray(Image.fromarray(changed.astype(np.float32)).reduce(16))
        assert 0.2 < changed.mean() < 0.85 and abs(changed - sample.hidden()).mean() < 0.02


@pytest.mark.parametrize(
    ("sides", "large"),
    [((90, 120, 160), True), ((20, 30, 40), False), ((100, 100, 100), False), ((90, 120, 260), False)],
    ids=["varied", "small", "all alike", "sticking out"],
)
def test_only_large_boxes_that_follow_their_parts_are_filled(sides, large):
    plan = Plan({}, [scene(320, 224, side) for side in sides], (), None, TrainOptions())
    assert plan.has_large_boxes == large
