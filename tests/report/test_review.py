"""The review of an evaluation, in a real browser."""

import dataclasses
import itertools

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from tests.browser import browser, console_errors, phone, tap, viewport, wait_until  # noqa: F401
from tests.report import cases
from tests.report.cases import DOOR, WHEEL
from vcjax.report import page
from vcjax.store.workdir import Workdir

_CORNERS = """return [...document.querySelectorAll(arguments[0])]
    .map((found) => found.getBoundingClientRect()).map(({ left, top, right, bottom }) => [left, top, right, bottom]);"""


class Reader:
    def __init__(self, browser, report, address=""):  # noqa: F811
        self.browser = browser
        browser.get("about:blank")
        browser.get(report.as_uri() + address)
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
    assert (rates(), reader.texts(".cards .sign")) == ("Precision 50.0% Recall 100.0%", ["=", "✓"])
    reader.browser.back()
    wait_until(reader.browser, lambda: len(reader.texts(".cards .name")) == 24)
    reader.choose("kind", "missed")
    assert reader.texts(".cards .name") == ["worst <i>.jpg", "crowded.jpg"]
    reader.find("[name=file]").send_keys("CROWD")
    assert (rates(), reader.texts(".cards .sign")) == (f"Precision 100.0% Recall {20 / 21:.1%}", ["?"])


def test_the_summary_leads_to_a_detection_without_a_label_and_a_click_explains_it(reader):
    right, wrong = reader.texts(".featured b")
    assert right == "This detection is right." and wrong.startswith("This detection is wrong")
    reader.find(".link[data-order]").click()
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
        for least in (8, 16 if width > 390 else 8):
            tags = reader.corners(".stage .chip")
            assert len(tags) >= least and all(0 <= x0 < x1 <= width and y1 - y0 > 15 for x0, y0, x1, y1 in tags)
            for a, b in itertools.combinations(tags, 2):
                assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1])
            ActionChains(reader.browser).send_keys(Keys.ARROW_RIGHT).perform()
        ActionChains(reader.browser).send_keys(Keys.ESCAPE).perform()
        assert not reader.texts("dialog[open]")


def test_on_a_phone_tags_leave_the_parts_in_view_and_a_tap_shows_the_reason(reader):
    def area(a, b):
        return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)

    def most_hidden(frame, tag):
        tags = reader.corners(f"{frame} {tag}")
        return max(
            sum(area(tag, part) for tag in tags) / area(part, part) for part in reader.corners(f"{frame} .target")
        )

    with phone(reader.browser):
        crowded = ".cards .card:nth-child(2)"
        assert most_hidden(crowded, ".sign rect") < 0.1 and reader.texts(f"{crowded} .sign")[0] == "?"
        tap(reader.browser, reader.find(crowded))
        assert most_hidden(".stage", ".chip") < 0.1 and reader.texts(".stage .chip")[0] == "? 1"
        for selector, words in ((".marks button:last-of-type", "is right"), (".stage .missed .target", "is missed")):
            tap(reader.browser, reader.find(selector))
            ((_, top, _, bottom),) = reader.corners("dialog aside")
            row, reason = reader.corners(".marks [aria-expanded=true], [data-name=reason]")
            assert top - 1 <= row[1] < reason[3] <= bottom + 1 <= 741 and words in reader.texts("[data-name=reason]")[0]


def test_the_summary_opens_with_the_result_and_each_link_lists_what_it_counts(browser, tmp_path):  # noqa: F811
    home, forgotten = Workdir(tmp_path), [cases.forgotten(f"{score}.jpg", score) for score in (0.6, 0.95, 0.7)]
    cases.add(home, "evaluation-a", [*forgotten, cases.behind(0.7, 0.8, 1), cases.strange()])
    reader = Reader(browser, home.report)
    opening = "The model finds 4 of the 8 labelled parts in 5 photos, and makes 3 wrong detections."
    assert reader.texts("section > p")[0].startswith(opening)
    assert reader.texts(".summary li")[0].startswith("Most misses are hidden parts: 3 of 4 are 70% or more hidden")
    assert reader.texts(".recalls td")[:8] == ["up to 20%", "3", "0", "100.0", "70% or more", "3", "3", "0.0"]
    reader.find(".summary .link").click()
    assert reader.texts(".cards .sign") == ["?"] * 3
    reader.find(".recalls .link").click()
    assert "3 of 3 labels found" in reader.texts("[data-name=rates]")[0]
    reader.find(".link[data-order]").click()
    assert reader.texts(".cards .name") == ["0.95.jpg", "0.7.jpg", "0.6.jpg"]
    reader.find("[data-name=reset]").click()
    reader.choose("hidden", "unfamiliar")
    assert reader.texts(".cards .sign") == ["✓"] * 2
    reader.find(".cards .card").click()
    reader.find(".marks button").click()
    assert "cannot tell how much is hidden" in reader.texts("[data-name=reason]")[0]


def test_filters_outlast_a_heading_of_the_comparison_and_corrected_labels(browser, tmp_path):  # noqa: F811
    home, (photo, found) = Workdir(tmp_path), cases.worst()
    cases.add(home, "evaluation-a", [cases.perfect()])
    cases.add(home, "evaluation-b", [cases.behind(1, 1), (photo, found)])
    reader = Reader(browser, home.report)
    reader.choose("part", WHEEL)
    browser.execute_script("scrollTo(0, 0)")
    reader.find("#comparison a").click()
    assert reader.corners("#stage-evaluation-a")[0][1] == pytest.approx(0, abs=1)
    browser.back()
    wait_until(browser, lambda: browser.execute_script("return scrollY") == 0)
    reader.find(".cards .card").click()

    # The photo is no longer the worst, and the wheel is no longer the second part.
    corrected = dataclasses.replace(photo, parts=photo.parts[:1]), found[:1]
    cases.add(home, "evaluation-b", [cases.behind(1, 1), corrected])
    browser.refresh()
    assert wait_until(browser, lambda: reader.texts("dialog[open] [data-name=title]")) == ["worst <i>.jpg 2 of 2"]
    assert reader.find("[name=part]").get_attribute("value") == WHEEL


@pytest.mark.parametrize("value", ["abc", "999", "-1", "50.5", "length"])
def test_a_bad_value_in_the_address_is_passed_over(reader, report, value):
    expected = reader.texts("[data-name=rates]")
    fields = "&".join(f"evaluation-a.{name}={value}" for name in ("score", "part", "kind", "hidden", "order", "photo"))
    reader = Reader(reader.browser, report, f"#{fields}&evaluation-a.file=.jpg")
    assert len(reader.texts(".cards .name")) == 3 and reader.texts("[data-name=rates]") == expected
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
