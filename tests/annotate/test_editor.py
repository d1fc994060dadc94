"""Making and changing boxes, in a real browser."""

import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.annotate.test_page import DRAG, assert_boxes


@pytest.mark.parametrize(("x", "y"), [(0.5, 0.5), (0.985, 0), (0, 0.97)])
def test_a_tiny_box_can_be_moved_and_removed_anywhere(person, disk, x, y):
    person.drag((x, y), (x + 0.015, y + 0.03))
    for control in (".remove", *(f"[data-grip={grip}]" for grip in ("move", "nw", "n", "ne", "w", "e", "sw", "se"))):
        assert person.sees(control)
    person.find(".remove").click()
    assert not person.all("#canvas .box")
    person.press("z", holding=Keys.CONTROL)
    person.draw_and_save((x + 0.0075, y + 0.015), (0.2075, 0.215))
    assert_boxes(*disk.answers, [40, 20, 43, 23])


def test_no_drag_takes_a_box_out_of_the_photo(person, disk):
    person.drag(*DRAG)
    person.drag((0.65, 0.4), (1.04, -0.2))  # By its middle it keeps its size.
    person.drag((0.1, 0.6), (0.2, 0.8), shift=True)
    person.drag((0.1, 0.8), (-0.04, 1.2))
    person.press(Keys.ENTER)
    assert_boxes(*disk.answers, [[140, 0, 200, 40], [0, 60, 40, 100]])
    assert (np.min(disk.answers[0].boxes), np.max(disk.answers[0].boxes)) == (0, 200)


def test_the_wheel_zooms_about_the_pointer_and_boxes_keep_to_the_photos_pixels(person, disk):
    pointer = person.point(0.3, 0.5)
    person.send("dispatchMouseEvent", type="mouseWheel", deltaX=0, deltaY=-720, **pointer)
    person.wait_for("#fit", "8.0")
    assert person.point(0.3, 0.5) == pytest.approx(pointer, abs=8)  # A wheel reports whole pixels.
    target = person.point(0.32, 0.55)
    person.drag((0.3, 0.5), (0.32, 0.55), button="right")
    assert person.point(0.3, 0.5) == pytest.approx(target, abs=1.5)
    person.draw_and_save((0.28, 0.46), (0.29, 0.48))
    np.testing.assert_allclose(disk.answers[0].boxes, [(56, 46, 58, 48)], atol=0.1)
    assert person.text("#fit").startswith("1.0")


def test_two_fingers_zoom_and_draw_nothing(person):
    def fingers(*shares):
        return [person.point(x, 0.5) | {"id": index} for index, x in enumerate(shares)]

    steps = ("touchStart", fingers(0.4, 0.6)), ("touchMove", fingers(0.2, 0.8)), ("touchEnd", [])
    for kind, points in steps:
        person.send("dispatchTouchEvent", type=kind, touchPoints=points)
    person.wait_for("#fit", "3.0")
    assert not person.all("#canvas .box")


def test_the_keyboard_alone_makes_moves_resizes_and_removes_boxes(person, disk):
    pixel = 200 / (person.point(1, 0)["x"] - person.point(0, 0)["x"])
    person.press("b", "b", "b", Keys.DELETE, "c", Keys.ARROW_LEFT * 2)
    person.press(Keys.ARROW_DOWN, holding=Keys.SHIFT)
    person.press("c", Keys.ARROW_RIGHT * 40, Keys.ENTER)
    first, second = disk.answers[0].boxes
    np.testing.assert_allclose(first, np.array([-64, -48, 32, 56]) * pixel + (100, 50, 100, 50), atol=0.01)
    np.testing.assert_allclose(second[::2], (200 - 96 * pixel, 200), atol=0.01)
