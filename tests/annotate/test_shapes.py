"""Several parts, as boxes, points and masks, by mouse and by finger, in a real browser."""

import contextlib
import json

import numpy as np
import pytest
from selenium.webdriver import Keys

from tests.annotate.person import Person
from tests.asking.loops import open_loop, photos
from tests.browser import console_errors, phone, tap, wait_until
from vcjax import Mark
from vcjax.annotate import serving
from vcjax.asking.loop import guesser_of

PARTS = {"body": "box", "head": "box", "eye": "point", "<i>nose": "point", "ear": "mask"}
TRIANGLE = (0.6, 0.2), (0.9, 0.2), (0.6, 0.8)
CORNERS = [120, 20, 180, 20, 120, 80]


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page about some parts, and gives the person at it and its loop."""
    with contextlib.ExitStack() as stack:

        def open_page(parts=PARTS, *answered):
            loop = open_loop(tmp_path, photos(4), parts=parts)
            if answered:
                loop.correct(loop.next(), answered)
            return Person(browser, stack.enter_context(serving(loop))), loop

        yield open_page
        errors = [error for error in console_errors(browser) if "Failed to load resource" not in error]
        browser.get("about:blank")
    assert not errors


def assert_marks(answer, *expected):
    assert [mark.part for mark in answer.marks] == [part for part, _ in expected]
    for mark, (_, numbers) in zip(answer.marks, expected, strict=True):
        np.testing.assert_allclose(mark.point or (mark.polygons or [mark.box])[0], numbers, atol=1.5)


def test_every_shape_is_drawn_and_then_one_key_accepts_them_all(opened):
    person, loop = opened()
    person.drag((0.05, 0.1), (0.5, 0.9))
    person.press("2")
    person.drag((0.1, 0.2), (0.3, 0.6))  # Inside the body, which stays where it is.
    person.press("p")
    person.tap((0.2, 0.3), (0.2, 0.5))  # Each click goes on to the next point.
    person.press("h", "5")
    person.tap(*TRIANGLE)
    person.press(Keys.ENTER)
    assert not loop.answers  # That closed the outline.
    person.press(Keys.ENTER, Keys.ENTER)
    drawn = ("body", (10, 10, 100, 90)), ("head", (20, 20, 60, 60)), ("eye", (40, 30)), ("<i>nose", (40, 50))
    for answer in loop.answers:
        assert_marks(answer, *drawn, ("ear", CORNERS))
    assert [mark.hidden for mark in loop.answers[0].marks] == [False, False, False, True, False]
    assert person.text("#tally") == "2 answers · 5 shapes drawn · pool of 4" and not person.all("i")


def test_guesses_are_moved_renamed_redrawn_and_removed(opened):
    boxes = Mark("body", (10, 10, 100, 90)), Mark("head", (20, 20, 60, 60))
    person, loop = opened(PARTS, *boxes, Mark("eye", point=(80, 30)), Mark("ear", polygons=[CORNERS]))
    person.drag((0.4, 0.3), (0.45, 0.7))
    person.tap((0.2, 0.4))  # The smaller of two boxes.
    person.press("r", "c", "c", "c", Keys.DELETE, "5")
    person.tap((0.95, 0.1), (0.95, 0.9), (0.55, 0.9), (0.55, 0.1), (0.95, 0.1))
    person.press(Keys.ENTER)
    square = [190, 10, 190, 90, 110, 90, 110, 10]
    assert_marks(loop.answers[1], ("body", (20, 20, 60, 60)), ("eye", (90, 70)), ("ear", square))
    assert loop.answers[1].drawn == 2


def test_fingers_alone_place_points_and_draw_outlines_on_a_phone(opened, browser):
    with phone(browser):
        person, loop = opened({"eye": "point", "ear": "mask"})
        person.touch((0.2, 0.3))
        tap(browser, person.find("#cover"))
        person.touch((0.2, 0.3), (0.3, 0.6))
        tap(browser, person.all(".part")[1])
        person.touch(*TRIANGLE)
        assert person.sees("#accept") and browser.execute_script("return document.documentElement.scrollWidth") <= 390
        tap(browser, person.find("#accept"))
        person.wait_for("#notice", "Saved.")
    assert_marks(*loop.answers, ("eye", (60, 60)), ("ear", CORNERS))
    assert loop.answers[0].marks[0].hidden


def test_a_part_is_added_on_the_page_and_its_unfinished_outline_outlives_a_reload(opened):
    person, loop = opened({"head": "box"})
    person.find("#new-shape").send_keys("as m")
    person.find("#new-part").send_keys("a  sail", Keys.ENTER)  # Its letters are no keys.
    person.tap(*TRIANGLE[:2])
    person = Person(person.browser, person.browser.current_url)
    person.tap(TRIANGLE[2], TRIANGLE[0])
    person.press(Keys.ENTER)
    assert (loop.parts, len(loop.history().log)) == ({"head": "box", "a sail": "mask"}, 1)
    assert_marks(*loop.answers, ("a sail", CORNERS))


def test_a_photo_is_found_by_its_name_even_if_it_is_answered(opened):
    person, loop = opened({"head": "box"}, Mark("head", (20, 20, 60, 60)))
    person.find("#find").send_keys(name := loop.answers[0].name)
    wait_until(person.browser, lambda: len(person.all(".card")) == 1)
    person.click(".card")
    assert (person.text("#name"), person.text("#accept-label")) == (name, "Keep")


def test_new_guesses_fill_a_bare_photo_but_what_was_seen_is_what_is_accepted(opened, monkeypatch):
    person, loop = opened({"head": "box"})
    guesser = guesser_of(loop)
    for box in (20, 20, 60, 60), (120, 20, 160, 60):
        monkeypatch.setattr(guesser, "guess", lambda key, parts, old, box=box: ([Mark("head", box)], old.source))
        cards, guesser.version = person.all(".card"), guesser.version + 1
        wait_until(person.browser, lambda cards=cards: person.all(".card") != cards and person.all("#canvas .box"))
        person.wait()
    person.press(Keys.ENTER)
    assert (loop.answers[0].boxes, loop.answers[0].drawn) == (((20, 20, 60, 60),), 0)


def test_unsaved_boxes_of_the_first_release_are_offered(opened):
    person, loop = opened({"head": "box"})
    drafts = {loop.next().key: {"boxes": [[20, 20, 60, 60]], "template": "new", "mirrored": False}}
    person.browser.execute_script("localStorage['vcjax drafts of head'] = arguments[0]", json.dumps(drafts))
    Person(person.browser, person.browser.current_url).press(Keys.ENTER)
    assert_marks(*loop.answers, ("head", (20, 20, 60, 60)))
