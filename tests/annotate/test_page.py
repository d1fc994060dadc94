import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from tests.annotate.person import Person
from tests.asking.loops import open_loop, photos
from tests.browser import browser, console_errors  # noqa: F401
from vcjax.annotate import serving
from vcjax.asking.answers import Kind

MARKUP = "<b>bold</b><img src=x>"


@pytest.fixture
def page(browser, tmp_path):  # noqa: F811
    """A person at the page, and a second loop that reads what reaches the disk."""
    examples = photos(8, [f"{MARKUP}{index}" for index in range(8)])
    with serving(open_loop(tmp_path, examples, part=MARKUP)) as address:
        yield Person(browser, address), open_loop(tmp_path, examples, part=MARKUP)


def test_the_whole_loop_by_mouse_and_keys(page):
    person, disk = page

    def last(kind, boxes, template, mirrored=False):
        answer = disk.history().log[-1]
        assert (answer.kind, answer.template, answer.mirrored) == (kind, template, mirrored)
        np.testing.assert_allclose(np.reshape(answer.boxes, (-1, 4)), np.reshape(boxes, (-1, 4)), atol=1.5)

    assert person.text("#part") == MARKUP
    assert person.text("#name") == disk.next().photo.name
    person.press(Keys.ENTER)  # There is nothing to accept yet.
    person.drag((0.4, 0.6), (0.1, 0.2))
    person.press(Keys.ENTER)
    last(Kind.NEW_TEMPLATE, [20, 20, 80, 60], 1)
    assert person.text("#notice") == "Saved. That changed 7 predictions."
    assert len(person.all(".template .example")) == 1

    person.drag((0.7, 0.7), (0.7, 0.7))  # A click draws nothing.
    person.press(Keys.ENTER)
    last(Kind.CORRECT, [20, 20, 80, 60], 1)

    person.drag((0.4, 0.6), (0.5, 0.8))  # A corner,
    person.drag((0.3, 0.5), (0.4, 0.4))  # the middle,
    person.drag((0.7, 0.1), (0.9, 0.5), shift=True)  # and a second box.
    person.press(Keys.ENTER)
    last(Kind.WRONG_BOX, [[40, 10, 120, 70], [140, 10, 180, 50]], 1)

    person.drag((0.7, 0.7), (0.9, 0.9))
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
    person.click(f".card[data-key='{other.key}']")
    person.press("a")
    assert disk.history().log[-1].key == other.key
    person.press(Keys.ENTER)
    assert person.find("#done").is_displayed()
    assert person.text("#tally") == "8 answers · 5 boxes drawn · pool of 8"
    assert not person.all("b")
    assert not console_errors(person.browser)


def test_a_double_click_or_a_second_tab_answers_once_and_a_reload_loses_nothing(page):
    person, disk = page
    ActionChains(person.browser).double_click(person.find("#absent")).perform()
    person.wait()
    assert len(disk.answers) == 1

    disk.correct(disk.next(), [(10, 10, 50, 50)])  # As another tab would.
    person.press("a")
    assert [answer.kind for answer in disk.answers] == [Kind.ABSENT, Kind.NEW_TEMPLATE]
    assert "not recorded" in person.text("#notice")
    assert person.text("#name") == disk.next().photo.name

    person = Person(person.browser, person.browser.current_url)
    assert (person.text("#name"), person.text("#tally")[:9]) == (disk.next().photo.name, "2 answers")
