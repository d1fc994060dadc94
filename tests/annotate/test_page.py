"""Answering on the page, in a real browser."""

import threading

import numpy as np
from selenium.webdriver import ActionChains, Keys

from tests.annotate.person import Person
from tests.asking.loops import open_loop, photos
from tests.browser import console_errors, viewport, wait_until
from vcjax.annotate import serving
from vcjax.annotate.server import usual_port
from vcjax.asking.answers import Kind
from vcjax.data import Example, Photo

DRAG, DRAWN = ((0.8, 0.6), (0.5, 0.2)), [(100, 20, 160, 60)]
THEIRS = [(10, 10, 50, 50)]


def assert_boxes(answer, boxes):
    np.testing.assert_allclose(np.reshape(answer.boxes, (-1, 4)), np.reshape(boxes, (-1, 4)), atol=1.5)


def card(question):
    return f".card[data-key='{question.key}']"


def test_the_whole_loop_by_mouse_and_keys(person, disk):
    def last(kind, boxes, template, mirrored=False):
        answer = disk.history().log[-1]
        assert (answer.kind, answer.template, answer.mirrored) == (kind, template, mirrored)
        assert_boxes(answer, boxes)

    assert person.text("#part") == disk.part
    assert person.text("#name") == disk.next().photo.name
    person.press(Keys.ENTER)  # There is nothing to accept yet.
    person.drag((0.4, 0.6), (0.1, 0.2))
    person.press(Keys.ENTER)
    last(Kind.NEW_TEMPLATE, [20, 20, 80, 60], 1)
    assert person.text("#notice") == "Saved."
    assert person.text("#source") == "The quick learner guessed these, from 1 answer."
    assert person.text("#advice").startswith("On the last answer the guesses found 0 of 1")
    assert len(person.all(".template .example")) == 1

    person.drag((0.7, 0.7), (0.7, 0.7))  # A click draws nothing.
    person.press(Keys.ENTER)
    last(Kind.CORRECT, [20, 20, 80, 60], 1)

    person.drag((0.4, 0.6), (0.5, 0.8))  # A corner,
    person.drag((0.3, 0.5), (0.4, 0.4))  # the middle,
    person.drag((0.7, 0.1), (0.9, 0.5), shift=True)  # and a second box.
    person.press(Keys.ENTER)
    last(Kind.WRONG_BOX, [[40, 10, 120, 70], [140, 10, 180, 50]], 1)

    person.drag((0.9, 0.9), (0.7, 0.7))
    person.press("n", Keys.ENTER)
    last(Kind.NEW_TEMPLATE, [140, 70, 180, 90], 2)

    person.drag((0.05, 0.7), (0.3, 0.9))
    person.press("2", "t", "t", "m", Keys.ENTER)
    last(Kind.WRONG_TEMPLATE, [10, 70, 60, 90], 2, mirrored=True)

    person.press("a")
    last(Kind.ABSENT, [], None)
    name = person.text("#name")
    person.press("s")
    last(Kind.SKIPPED, [], None)
    person.press("u")
    assert person.text("#name") == name

    other = next(question for question in disk.questions() if not question.answer and question.photo.name != name)
    person.click(card(other))
    person.press("a")
    assert disk.history().log[-1].key == other.key
    person.press(Keys.ENTER)
    assert person.find("#done").is_displayed()
    assert person.text("#tally") == "8 answers · 5 boxes drawn · pool of 8"
    assert not person.all("b")
    assert not console_errors(person.browser)


def test_a_double_click_or_a_second_tab_answers_once_and_a_reload_loses_nothing(person, disk):
    ActionChains(person.browser).double_click(person.find("#absent")).perform()
    person.wait()
    assert len(disk.answers) == 1

    disk.correct(disk.next(), [(10, 10, 50, 50)])  # As another tab would.
    person.press("a")
    assert [answer.kind for answer in disk.answers] == [Kind.ABSENT, Kind.NEW_TEMPLATE]
    assert "answered elsewhere. A marks it absent even so" in person.text("#notice")
    person.press(Keys.ESCAPE)
    assert person.text("#name") == disk.next().photo.name

    person = Person(person.browser, person.browser.current_url)
    assert (person.text("#name"), person.text("#tally")[:9]) == (disk.next().photo.name, "2 answers")


def test_boxes_are_offered_again_if_another_tab_answered_their_photo(person, disk):
    question = disk.next()
    disk.correct(question, THEIRS)
    person.draw_and_save(*DRAG)
    assert person.text("#notice").startswith("Not saved yet: this photo was answered")
    assert (person.text("#name"), len(person.all("#canvas .ghost"))) == (question.photo.name, 1)
    assert_boxes(*disk.answers, THEIRS)
    person.press(Keys.ENTER)
    assert_boxes(*disk.answers, DRAWN)


def test_what_is_on_the_screen_is_saved_if_another_tab_answered_another_photo(person, disk):
    def elsewhere(boxes):
        disk.correct(next(q for q in disk.questions() if not q.answer and q.key != disk.next().key), boxes)

    elsewhere(THEIRS)
    person.draw_and_save(*DRAG)
    assert_boxes(disk.answers[1], DRAWN)
    guess = disk.next().boxes
    elsewhere([(150, 50, 200, 100)])
    assert disk.next().boxes != guess
    person.press(Keys.ENTER)
    assert_boxes(disk.answers[3], guess)
    elsewhere(THEIRS)
    person.press("u")
    assert (len(disk.answers), person.text("#notice")[:18]) == (5, "Nothing was undone")


def test_only_a_deliberate_press_answers(person, disk):
    person.draw_and_save(*DRAG)
    person.press(Keys.ENTER, holding=Keys.SHIFT)
    person.focus("#showing")
    person.press(Keys.ARROW_DOWN, "a", "s", "u", Keys.ENTER, Keys.ENTER)
    person.focus(".template")
    person.press(Keys.ENTER, Keys.ENTER)
    assert len(disk.history().log) == 1
    for focused, answers in (("#stage", 2), ("#absent", 3), ("#undo", 2)):
        person.focus(focused)
        person.hold_enter()
        assert len(disk.history().log) == answers


def test_skip_leaves_an_answer_and_undo_offers_its_boxes_again(person, disk):
    question = disk.next()
    person.draw_and_save(*DRAG)
    person.find("#showing").send_keys("My")
    person.click(card(question))
    person.press("s")
    assert person.text("#notice").endswith("stays.")
    assert (len(disk.history().log), person.text("#name")) == (1, disk.next().photo.name)
    person = Person(person.browser, person.browser.current_url)
    person.press("u", "a", "u")
    assert not disk.answers
    person.press(Keys.ENTER)
    assert_boxes(*disk.answers, DRAWN)


def test_unsaved_boxes_outlive_a_look_at_another_photo_and_a_reload(person, disk):
    first, second = [question for question in disk.questions() if question.key != disk.next().key][:2]
    person.click(card(first))
    person.drag(*DRAG)
    person.click(card(second))
    assert (person.all("#canvas .box"), person.find(card(first)).get_attribute("textContent")) == ([], "unsaved")
    person = Person(person.browser, person.browser.current_url)
    person.press(Keys.ENTER)
    assert disk.answers[0].key == first.key
    assert_boxes(*disk.answers, DRAWN)


def test_a_slow_answer_shows_that_it_is_being_saved(person, server, monkeypatch):
    proceed, absent = threading.Event(), server[1].absent
    monkeypatch.setattr(server[1], "absent", lambda question: proceed.wait(60) and absent(question))
    ActionChains(person.browser).send_keys("a").perform()
    waiting = person.text("#notice")
    proceed.set()
    person.wait_for("#notice", "Saved.")
    assert waiting == "Saving…"


def test_in_a_narrow_window_the_gallery_and_the_photo_picked_from_it_come_on_screen(person, disk):
    with viewport(person.browser, 390, 700):
        wait_until(person.browser, lambda: person.sees("#accept") and person.all(".card"))
        person.click("#to-gallery")
        assert person.sees(".card") and person.sees("#tally") and not person.sees("#stage")
        person.click(card(disk.questions()[-1]))
        assert person.sees("#canvas .photo")
        assert person.browser.execute_script("return document.documentElement.scrollWidth") <= 390


def test_the_page_says_that_its_server_stopped_and_reconnects_with_its_boxes(browser, tmp_path):
    def start(part="head"):
        return serving(open_loop(tmp_path, photos(3), part=part), port=usual_port(str(tmp_path)))

    with start() as address:
        person = Person(browser, address)
        person.drag(*DRAG)
        photo = person.corners("#canvas .photo")
    person.wait_for("#lost", "vcjax ask has stopped")
    assert person.corners("#canvas .photo") == photo
    person.press(Keys.ENTER)
    with start("tail"):
        person.wait_for("#part", "tail")
        assert not person.all("#canvas .box")
    with start():
        person.wait_for("#notice", "Reconnected. Your unsaved marks")
        assert not person.find("#lost").is_displayed()
        person.press(Keys.ENTER)
    assert_boxes(*open_loop(tmp_path, photos(3)).answers, DRAWN)


def test_a_page_whose_server_has_another_token_says_so(browser, tmp_path, monkeypatch):
    loop, port = open_loop(tmp_path, photos(3)), usual_port(str(tmp_path))
    with serving(loop, port=port) as address:
        person = Person(browser, address)
    monkeypatch.setattr("vcjax.annotate.server.token_for", lambda port: "another")
    with serving(loop, port=port):
        person.wait_for("#lost", "vcjax ask has a new address")
        person.press("a")
    assert not loop.answers


def test_a_photo_that_is_gone_is_named_and_can_only_be_skipped(browser, tmp_path):
    (path := tmp_path / "gone.png").write_bytes(photos(1)[0].photo.encoded())
    loop = open_loop(tmp_path, [Example(0, Photo.from_path(path))])
    path.unlink()
    with serving(loop) as address:
        person = Person(browser, address)
        assert person.text("#done").startswith("gone.png cannot be shown")
        person.press("a", "b", Keys.ENTER, "s")
    assert [answer.kind for answer in loop.history().log] == [Kind.SKIPPED]
