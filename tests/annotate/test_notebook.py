"""The widget's own script and Python, in a real browser. The test carries their messages, as a notebook would."""

import sys

import pytest
from selenium.webdriver import Keys

from tests.annotate.person import Person
from tests.annotate.test_page import DRAG, DRAWN, assert_boxes
from tests.asking.loops import open_loop, photos
from tests.browser import console_errors
from vcjax import InputError, annotate

_NOTEBOOK = """const [source, state] = arguments;
window.sent = [];
const on = (_, hear) => (window.hear = hear);
const model = { get: (name) => state[name], send: (message) => sent.push(message), on };
return import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })))
    .then((widget) => void widget.default.render({ model, el: document.body }));"""


def test_the_page_answers_through_a_notebooks_messages_alone(browser, tmp_path, monkeypatch):
    loop = open_loop(tmp_path, photos(3))
    widget = annotate.widget(loop)
    monkeypatch.setattr(widget, "send", lambda reply: browser.execute_script("parent.hear(arguments[0])", reply))

    class Reader(Person):
        def all(self, selector):
            for message in browser.execute_script("return parent.sent.splice(0)"):
                widget._handle_custom_msg(message, [])
            return super().all(selector)

    (tmp_path / "notebook.html").write_text("<body style='margin: 0'>")
    browser.get((tmp_path / "notebook.html").as_uri())
    console_errors(browser)
    browser.execute_script(_NOTEBOOK, widget._esm, {"page": widget.page, "height": widget.height})
    browser.switch_to.frame(0)
    person = Reader(browser)
    person.draw_and_save(*DRAG)
    assert_boxes(*loop.answers, DRAWN)
    person.press(Keys.ENTER)
    assert person.text("#tally") == "2 answers · 1 box drawn · pool of 3"
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert not console_errors(browser)


def test_without_anywidget_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    with pytest.raises(InputError, match=r"needs anywidget.*vcjax\[notebook\]"):
        annotate.widget(open_loop(tmp_path, photos(1)))
