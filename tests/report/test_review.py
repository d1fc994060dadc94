"""The review of an evaluation, in a real browser."""

import itertools

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from tests.browser import browser, console_errors, viewport, wait_until  # noqa: F401
from tests.report import cases
from tests.report.cases import DOOR, WHEEL
from vcjax.report import page
from vcjax.store.workdir import Workdir

_CORNERS = """return [...document.querySelectorAll(arguments[0])]
    .map((found) => found.getBoundingClientRect()).map(({ left, top, right, bottom }) => [left, top, right, bottom]);"""


class Reader:
    def __init__(self, browser, report):  # noqa: F811
        self.browser = browser
        browser.get("about:blank")
        browser.get(report.as_uri())
        wait_until(browser, lambda: self.texts(".cards .name"))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)"
        return [" ".join(text.split()) for text in self.browser.execute_script(script, selector)]

    def corners(self, selector):
        return self.browser.execute_script(_CORNERS, selector)

    def choose(self, name, text):
        Select(self.find(f"[name={name}]")).select_by_visible_text(text)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    home, empty = Workdir(tmp_path_factory.mktemp("review")), [(cases.example(f"empty{i}"), []) for i in range(27)]
    cases.add(home, "evaluation-a", [cases.perfect(), *empty, cases.crowded(), cases.worst()])
    return home.report


@pytest.fixture
def reader(browser, report):  # noqa: F811
    yield Reader(browser, report)
    assert console_errors(browser) == []
    assert not browser.execute_script("return performance.getEntriesByType('resource').some((x) => x.transferSize)")


def test_every_photo_is_reached_worst_first_and_each_mark_has_a_sign(reader):
    first = reader.texts(".cards .name")
    assert first[:3] == ["worst <i>.jpg", "crowded.jpg", "perfect.jpg"]
    assert sorted(reader.texts(".cards .card:first-child .sign")) == sorted("✓✗✗✗=??" + 2 * "\N{EN DASH}")
    reader.find(".pager [value='1']").click()
    assert len({*first, *reader.texts(".cards .name")}) == 30
    assert DOOR in reader.texts("td") and WHEEL in reader.texts("option") and not reader.texts("i, td b")


def test_the_threshold_and_the_filters_change_the_marks_precision_and_recall(reader):
    def rates():
        return " ".join(reader.texts("[data-name=rates] b"))

    assert rates() == f"Precision {23 / 27:.1%} Recall {23 / 26:.1%}"
    reader.choose("part", DOOR)
    assert (rates(), reader.texts(".cards .sign")) == ("Precision 0.0% Recall 0.0%", ["✗", "?"])
    reader.find("[name=score]").send_keys(Keys.ARROW_LEFT)
    assert (rates(), reader.texts(".cards .sign")) == ("Precision 50.0% Recall 100.0%", ["✗", "✓"])
    reader.find("[data-name=reset]").click()
    reader.choose("hidden", "70% or more")
    assert (rates(), reader.texts(".cards .sign")) == ("Precision 50.0% Recall 100.0%", ["✓", "="])
    reader.browser.back()
    wait_until(reader.browser, lambda: len(reader.texts(".cards .name")) == 24)
    reader.choose("kind", "missed")
    assert reader.texts(".cards .name") == ["worst <i>.jpg", "crowded.jpg"]
    reader.find("[name=file]").send_keys("CROWD")
    assert (rates(), reader.texts(".cards .sign")) == (f"Precision 100.0% Recall {20 / 21:.1%}", ["?"])


def test_the_summary_leads_to_a_detection_without_a_label_and_a_click_explains_it(reader):
    right, wrong = reader.texts(".featured b")
    assert right == "This detection is right." and wrong.startswith("This detection is wrong")
    reader.find(".link[data-score]").click()
    assert reader.texts(".cards .sign") == ["✗"]
    reader.find(".cards .card").click()
    reader.find(".stage .target").click()
    for _ in range(2):
        (said,) = wait_until(reader.browser, lambda: reader.texts("dialog[open] [data-name=reason]"))
        assert f"no {DOOR} is labelled here" in said and "concept 1: 75% of the vote" in said
        assert len(reader.texts(".stage .vote")) == 2
        reader.browser.refresh()
    reader.browser.back()
    wait_until(reader.browser, lambda: reader.texts(".cards .sign") == ["✗"] and not reader.texts("dialog[open]"))


def test_masks_points_and_objects_lie_where_they_are_in_the_photo(reader):
    reader.find(".cards .card:nth-child(3)").click()
    ((left, top, right, _),) = reader.corners(".stage .scene")

    def in_photo(selector):
        (box,) = reader.corners(f".stage {selector}")
        return [(value - (left, top)[i % 2]) * 400 / (right - left) for i, value in enumerate(box)]

    for selector, box in {
        ".detection .mask": (160, 60, 240, 140),
        ".label .mask": (160, 60, 240, 140),
        ".detection circle.line": (302, 49, 304, 51),
        ".object.detection .line": (100, 20, 340, 180),
        ".object.label .line": (90, 10, 350, 190),
    }.items():
        assert in_photo(selector) == pytest.approx(box, abs=1.5), selector
    reader.find(".marks button").click()
    assert "3.0 pixels from the label's. It is a part of car 1." in reader.texts("[data-name=reason]")[0]


@pytest.mark.parametrize("width", [390, 1200])
def test_tags_stay_apart_and_on_the_screen(reader, width):
    with viewport(reader.browser, width, 800):
        assert reader.browser.execute_script("return document.documentElement.scrollWidth") <= width
        reader.find(".cards .card").click()
        for least in (8, 16):
            tags = reader.corners(".stage .chip")
            assert len(tags) >= least and all(0 <= x0 < x1 <= width and y1 - y0 > 15 for x0, y0, x1, y1 in tags)
            for a, b in itertools.combinations(tags, 2):
                assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1])
            ActionChains(reader.browser).send_keys(Keys.ARROW_RIGHT).perform()
        ActionChains(reader.browser).send_keys(Keys.ESCAPE).perform()
        assert not reader.texts("dialog[open]")


def test_a_full_page_drops_the_best_photos_pictures_evenly_and_says_so(browser, tmp_path, monkeypatch):  # noqa: F811
    home = Workdir(tmp_path)
    for stage in ("evaluation-a", "evaluation-b"):
        cases.add(home, stage, [cases.perfect(), cases.worst()])
    monkeypatch.setattr(page, "_MOST_BYTES", len(home.report.read_text("utf-8")) - 10_000)
    page.publish(home)
    reader = Reader(browser, home.report)
    expected = ["worst <i>.jpg", "perfect.jpg (picture left out)"] * 2
    wait_until(browser, lambda: reader.texts(".cards .name") == expected)
    assert "1 of the best photos" in reader.texts("[data-name=left-out]")[0]
    assert len(reader.texts(".cards .card:last-child .sign")) == 4
