import numpy as np
import pytest
from PIL import Image, ImageDraw

from vcjax.data import Example, Label, Photo
from vcjax.data.occlusion import scene
from vcjax.data.occlusion.occluder import Occluder
from vcjax.data.occlusion.placement import Stock
from vcjax.data.occlusion.severity import LEVELS, MAX_COUNT, Severity
from vcjax.errors import InputError


def shape(width, height, *, outline=0):
    """A red ellipse. Photos here have no red in them, so the red channel shows what was pasted."""
    image = Image.new("RGBA", (width, height))
    paint = {"outline": "red", "width": outline} if outline else {"fill": "red"}
    ImageDraw.Draw(image).ellipse((0, 0, width - 1, height - 1), **paint)
    return Occluder("blob", "drawn", width * height, lambda: image)


STOCK = Stock([shape(40, 60), shape(300, 120), shape(90, 90, outline=25)])


def example(width, height, *objects):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    pixels[..., 0] = 0
    return Example(1, Photo.from_array(pixels), objects=objects)


def pasted(example, severity, seed=0, stock=STOCK):
    result = scene.occlude(seed, example.photo, scene.targets(example), stock, severity)
    red = result.pixels[..., 0] > 0
    assert np.array_equal(red, result.cover)
    assert np.array_equal(result.pixels[~red], example.photo.read()[~red])
    return red, result.occluders


@pytest.mark.parametrize(
    "severity",
    [
        *LEVELS.values(),
        Severity(1, 0.49, 0.5),
        Severity(2, 0, 0.05),
        Severity(3, 0.95, 1),
        Severity(MAX_COUNT, 0.4, 0.6),
    ],
    ids=str,
)
def test_any_box_ends_in_range_under_the_right_count(severity):
    rng = np.random.default_rng(1)
    for seed in range(6):
        (x0, y0), (x1, y1) = rng.integers(-30, 100, 2), rng.integers(150, 430, 2)
        red, occluders = pasted(example(400, 260, Label("car", (x0, y0, x1, y1))), severity, seed)
        assert severity.low <= red[max(y0, 0) : y1, max(x0, 0) : x1].mean() <= severity.high
        assert len(occluders) == severity.count


def test_an_object_with_a_mask_is_measured_on_it():
    mask = np.zeros((200, 300), bool)
    mask[:, :40] = mask[-40:] = True
    label = Label("car", (0, 0, 300, 200), mask=lambda: mask)
    for seed in range(5):
        red, _ = pasted(example(300, 200, label), Severity(3, 0.6, 0.65), seed)
        assert 0.6 <= red[mask].mean() <= 0.65
        assert scene.measured(label, example(300, 200).photo, red).hidden == pytest.approx(red[mask].mean(), abs=1e-4)


def test_fractions_spread_over_the_range():
    fractions = [pasted(example(80, 60), LEVELS[5], seed)[0].mean() for seed in range(40)]
    assert np.histogram(fractions, bins=3, range=(0.4, 0.6))[0].min() >= 6


@pytest.mark.parametrize("level", LEVELS)
def test_each_of_many_touching_and_nested_objects_ends_in_range(level):
    row = [(x, 10, x + 50, 70) for x in range(0, 300, 50)]
    boxes = [*row, (20, 80, 280, 200), (21, 81, 280, 200), (100, 120, 130, 150)]
    for seed in range(3):
        red, _ = pasted(example(300, 200, *(Label("car", box) for box in boxes)), LEVELS[level], seed)
        for x0, y0, x1, y1 in boxes:
            assert LEVELS[level].low <= red[y0:y1, x0:x1].mean() <= LEVELS[level].high


def test_a_crowd_is_not_a_target():
    crowd, car = Label("car", (0, 0, 100, 100), ignore=True), Label("car", (100, 0, 200, 50))
    assert [region.area for region in scene.targets(example(200, 100, crowd, car))] == [5000]


def test_what_was_known_to_be_hidden_stays_so():
    label = Label("eye", (0, 0, 10, 10), hidden=1.0)
    assert scene.measured(label, example(20, 20).photo, np.zeros((20, 20), bool)).hidden == 1


@pytest.mark.parametrize(
    ("photo", "severity", "stock"),
    [
        (example(2, 2), Severity(1, 0.3, 0.4), STOCK),
        (example(100, 100), Severity(1, 0.8, 0.9), Stock([shape(200, 200, outline=2)])),
        (example(100, 100), LEVELS[1], Stock([Occluder("empty", "drawn", 1, lambda: None)])),
    ],
    ids=["no such number of pixels", "occluders too thin", "empty masks"],
)
def test_a_range_that_cannot_be_met_is_an_error(photo, severity, stock):
    with pytest.raises(InputError, match="found no way"):
        pasted(photo, severity, stock=stock)


@pytest.mark.parametrize(
    "arguments",
    [
        (3, None, None),
        (None, 2, None),
        (1, 0, None),
        (1, 10**9, None),
        (1, None, (20, 40)),
        (1, None, (0.5, 0.5)),
        (1, None, (float("nan"), 1)),
    ],
)
def test_senseless_severities_are_refused(arguments):
    with pytest.raises(InputError):
        Severity.of(*arguments)


def test_levels_are_the_papers_and_can_be_overridden():
    assert [Severity.of(level, None, None) for level in (1, 5, 9)] == [
        Severity(2, 0.2, 0.4),
        Severity(3, 0.4, 0.6),
        Severity(4, 0.6, 0.8),
    ]
    assert Severity.of(9, 1, None) == Severity(1, 0.6, 0.8)
