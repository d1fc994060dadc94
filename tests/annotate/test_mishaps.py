"""What a person's hands, a second tab or a small window might spoil, in a real browser."""

import pytest
from selenium.webdriver import Keys

from tests.annotate.test_page import DRAG, DRAWN, THEIRS, assert_boxes, card
from tests.browser import viewport, wait_until
from vcjax.asking.answers import Kind

THREE = [[10, 10, 40, 40], [60, 10, 90, 40], [110, 10, 140, 40]]
_LOSE_A_REPLY = """const real = fetch;
const lose = () => { window.fetch = real; throw new TypeError(); };
window.fetch = (path, options) => (options ? real(path, options).then(lose) : real(path));"""
_CUT = """return [...document.querySelectorAll("#hint, button, .note")].filter((own) => own.checkVisibility())
    .filter((own) => own.scrollWidth > own.clientWidth + 1 || own.getBoundingClientRect().right > innerWidth)
    .map((own) => own.textContent);"""


def draw(person, *boxes, **options):
    for x0, y0, x1, y1 in boxes:
        person.drag((x0 / 200, y0 / 100), (x1 / 200, y1 / 100), **options)


def test_undone_boxes_outlive_a_second_undo_and_a_look_elsewhere(person, disk):
    person.press("a")
    question = disk.next()
    draw(person, *THREE)
    person.press(Keys.ENTER, "u", "u")
    person.click(card(question))
    person.press(Keys.ENTER)
    assert_boxes(*disk.answers, THREE)


def test_a_drag_adds_or_moves_a_box_and_never_replaces_drawn_ones(person, disk):
    draw(person, *THREE)
    person.click("#add")
    draw(person, [15, 15, 30, 30], [65, 35, 65, 85])
    person.press(Keys.ENTER)
    assert_boxes(*disk.answers, [THREE[0], [60, 60, 90, 90], THREE[2], [15, 15, 30, 30]])


def test_a_box_can_start_on_a_neighbours_controls(person, disk):
    draw(person, *THREE[:2], [40, 40, 55, 60])
    for control, shift in ((".remove", False), ("[data-grip=se]", True)):
        ((left, top, right, bottom),), ((x0, y0, x1, y1),) = map(person.corners, (control, "#canvas .photo"))
        x, y = ((left + right) / 2 - x0) / (x1 - x0), ((top + bottom) / 2 - y0) / (y1 - y0)
        person.drag((x, y), (x + 0.1, y + 0.2), shift=shift)
    person.press(Keys.ENTER)
    assert_boxes(disk.answers[0], [*THREE[:2], [40, 40, 55, 60], *disk.answers[0].boxes[3:]])
    assert len(disk.answers[0].boxes) == 5


def test_no_instruction_is_cut_at_any_size(person):
    person.drag(*DRAG)
    for size in (1024, 768), (990, 500), (320, 568):
        with viewport(person.browser, *size):
            assert "Shift" in person.text("#hint") and not person.browser.execute_script(_CUT)


def test_keep_says_that_the_answer_was_undone_elsewhere_and_can_save_it_again(person, disk):
    question = disk.next()
    person.draw_and_save(*DRAG)
    person.find("#showing").send_keys("My")
    person.click(card(question))
    disk.undo()
    person.press(Keys.ENTER)
    assert "undone elsewhere" in person.text("#notice") and not disk.answers
    person.press(Keys.ENTER)
    assert_boxes(*disk.answers, DRAWN)


def test_an_accept_whose_reply_was_lost_is_already_saved(person, disk):
    person.draw_and_save(*DRAG)
    person.browser.execute_script(_LOSE_A_REPLY)
    person.press(Keys.ENTER, Keys.ENTER)
    assert (person.text("#notice"), len(disk.history().log)) == ("That was already saved.", 2)


@pytest.mark.parametrize(("key", "boxes"), [("a", []), (Keys.ENTER, DRAWN)], ids=["absent", "accept"])
def test_a_second_tab_chooses_between_its_answer_and_the_first(person, disk, key, boxes):
    person.draw_and_save(*DRAG)
    disk.correct(disk.next(), THEIRS)
    person.press(key)
    assert person.text("#notice").startswith("Not saved yet")
    assert_boxes(disk.answers[1], THEIRS)
    person.press(key)
    assert_boxes(disk.answers[1], boxes)


def test_a_key_acts_only_on_a_photo_that_is_seen(person, disk):
    other = next(question for question in disk.questions() if question.key != disk.next().key)
    with viewport(person.browser, 480, 700):
        wait_until(person.browser, lambda: person.all(".card"))
        person.click("#to-gallery")
        person.focus(card(other))
        person.press("a")
        assert not disk.answers and person.sees("#canvas .photo")
        person.press("a")
    assert [(answer.key, answer.kind) for answer in disk.answers] == [(other.key, Kind.ABSENT)]
