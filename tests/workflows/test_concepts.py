"""`vcjax concepts` from end to end, and its page in a real browser."""

import dataclasses
import functools
import json
import shutil

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from tests.browser import browser, console_errors, phone, tap, viewport, wait_until  # noqa: F401
from vcjax import cli
from vcjax.config.resolving import resolve
from vcjax.dictionaries.learning import dictionary_inputs, learn_dictionary
from vcjax.features.extractor import Extractor
from vcjax.report import concepts as figures
from vcjax.report.concepts.browser import section
from vcjax.report.page import publish
from vcjax.runtime.driver import Driver
from vcjax.store.workdir import Workdir

COUNT = 12
ODD_PART = "</script><img src=x onerror=alert(1)>$\\frac$"
ODD_PHOTO = "<b>&é\"'.jpg"


@pytest.fixture(scope="module")
def config(tiny_weights):
    return {"backbone.weights": str(tiny_weights), "concepts.count": COUNT}


@pytest.fixture(scope="module")
def run(tmp_path_factory, vehicles_data, config):
    """A workdir and its atlas, from labelled photos with names that look like markup."""
    folder = tmp_path_factory.mktemp("concepts")
    data = shutil.copytree(vehicles_data, folder / "data")
    labels = json.loads((data / "annotations.json").read_text())
    labels["categories"][0]["name"] = ODD_PART
    (data / labels["images"][0]["file_name"]).rename(data / ODD_PHOTO)
    labels["images"][0]["file_name"] = ODD_PHOTO
    (data / "annotations.json").write_text(json.dumps(labels))
    return folder / "workdir", vcjax.learn_concepts(data, folder / "workdir", config)


@pytest.fixture
def page(browser, run):  # noqa: F811
    browser.get("about:blank")
    browser.get((run[0] / "report.html").as_uri())
    wait_until(browser, lambda: cards(browser))
    yield browser
    assert console_errors(browser) == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def find(page, selector):
    return page.find_element("css selector", f"#concepts {selector}")


def cards(page):
    return page.execute_script("return [...document.querySelectorAll('.cards .card')].map(card => +card.value)")


def test_unlabelled_photos_give_the_same_dictionary_and_a_page(run, vehicles_data, config, tmp_path, capsys):
    shutil.copytree(vehicles_data, tmp_path / "photos", ignore=shutil.ignore_patterns("*.json"))
    workdir = shutil.copytree(run[0], tmp_path / "workdir")
    before = sorted(workdir.glob("concepts-*"))
    assert cli.main(["concepts", str(tmp_path / "photos"), "--workdir", str(workdir)]) == 0
    printed, cells = capsys.readouterr().out, sum(cover.concepts.size for cover in run[1].covers)
    assert f"{COUNT} concepts" in printed and f"saw {cells:,} cells, and clustered 1,200 of them" in printed
    assert sorted(workdir.glob("concepts-*")) == before
    assert 'data-name="part">' in (run[0] / "report.html").read_text()
    assert 'data-name="part">' not in (workdir / "report.html").read_text()


def test_another_run_can_take_the_dictionary_but_only_for_the_same_features(run, config, tmp_path):
    def taken(source, **fields):
        settings = resolve(config, {"concepts.source": str(source)}, fields)
        assert dictionary_inputs(settings.concepts) != dictionary_inputs(resolve(config).concepts)
        return learn_dictionary(0, Extractor.load(settings.backbone), [], settings.concepts, Driver())

    np.testing.assert_array_equal(taken(run[0]).centers, run[1].dictionary.centers)
    with pytest.raises(vcjax.InputError, match=r"--config\.backbone\.layer=norm"):
        taken(run[0], backbone={"layer": "block1"})
    with pytest.raises(vcjax.InputError, match="other weights"):
        taken(run[0], backbone={"weights": str(write_tiny_dinov2(tmp_path / "other", seed=1))})
    with pytest.raises(vcjax.InputError, match="not the workdir"):
        taken(tmp_path)


def test_the_figures_show_the_atlas(run):
    atlas = run[1]
    figure = figures.plot_patches(
        dataclasses.replace(atlas, parts=dataclasses.replace(atlas.parts, subsets=((0,),) * COUNT)), [3], patches=2
    )
    np.testing.assert_array_equal(figure.axes[1].images[0].get_array(), atlas.portraits[3].patches[1])
    assert ODD_PART in figure.axes[0].get_ylabel()
    assert figure._repr_png_().startswith(b"\x89PNG")
    means = figures.plot_means(atlas, [3]).axes[4].images[0].get_array()
    np.testing.assert_allclose(means, atlas.portraits[3].mean, atol=1)
    np.testing.assert_array_equal(
        figures.plot_cover(atlas, 2).axes[0].images[0].get_array(), atlas.covers[2].view.render()
    )
    assert sum(bar.get_height() for bar in figures.plot_precisions(atlas.parts).axes[0].patches) == 2 * COUNT
    assert len({axes.get_ylabel() for axes in figures.plot_patches(atlas, patches=1).axes[::2]}) == 8
    with pytest.raises(vcjax.InputError, match="from 0 to 11"):
        figures.plot_patches(atlas, [COUNT])


def test_the_page_sorts_and_filters(page, run):
    atlas = run[1]

    def descends(values, count=COUNT):
        return len(cards(page)) == count and np.all(np.diff(values[cards(page)]) <= 1e-4)

    assert descends(atlas.objectness)
    for order, values in (("size", atlas.sizes), ("tightness", atlas.tightness), ("precision", atlas.parts.best)):
        Select(find(page, "[name=order]")).select_by_value(order)
        assert descends(values)
    find(page, "[data-name=search]").send_keys("3, 11")
    assert sorted(cards(page)) == [3, 11]
    find(page, "[data-name=search]").send_keys(Keys.BACKSPACE * 5)
    Select(find(page, "[data-name=part]")).select_by_visible_text("wheel")
    wheel = atlas.parts.precisions[:, atlas.parts.names.index("wheel")]
    assert descends(wheel, len(cards(page)))
    assert find(page, ".detail h3").text == f"Concept {wheel.argmax()}"
    assert f"{100 * wheel.max():.0f}" in find(page, ".bars").text.split()


def test_a_click_or_an_arrow_selects_a_concept_and_its_pictures_decode(page, run):
    order = cards(page)
    find(page, f".card[value='{order[1]}']").click()
    ActionChains(page).send_keys(Keys.ARROW_RIGHT).perform()
    assert find(page, ".detail h3").text == f"Concept {order[2]}"
    assert find(page, ".detail .tile").get_attribute("title").startswith(run[1].portraits[order[2]].names[0])
    wait_until(page, lambda: page.execute_script("return [...document.images].every(image => image.naturalWidth)"))


def test_a_click_on_a_photo_selects_the_concept_there_and_names_stay_text(page, run):
    assert ODD_PART in [option.text for option in Select(find(page, "[data-name=part]")).options]
    find(page, ".tabs [value=photos]").click()
    find(page, "[name=file]").send_keys("<b>")
    wait_until(page, lambda: page.find_elements("css selector", ".photos canvas"))
    assert find(page, ".photos figcaption").get_attribute("textContent") == ODD_PHOTO
    (concepts,) = (cover.concepts for cover in run[1].covers if cover.view.photo.name == ODD_PHOTO)
    canvas = find(page, ".photos canvas")
    for row, column in ((9, 6), (1, 20)):
        y, x = ((np.array([row, column]) + 0.5) / concepts.shape - 0.5) * (canvas.size["height"], canvas.size["width"])
        ActionChains(page, duration=0).move_to_element_with_offset(canvas, int(x), int(y)).click().perform()
        assert find(page, ".detail h3").text == f"Concept {concepts[row, column]}"


def test_find_lists_only_concepts_that_detect_a_part_and_says_what_it_does_not_know(page, run):
    wheel = run[1].parts.precisions[:, run[1].parts.names.index("wheel")]
    find(page, "[name=search]").send_keys("Wheel, 99")
    assert sorted(cards(page)) == np.flatnonzero(wheel >= wheel.max() / 2).tolist()
    assert find(page, ".cards .soft").text == f"AP {100 * wheel[cards(page)[0]]:.0f} · wheel"
    assert find(page, ".detail h3").text == f"Concept {cards(page)[0]}"
    assert "No concept or part is called “99”. Concepts are numbered 0 to 11." in find(page, ".count").text


def test_a_concept_lights_up_on_photos_and_back_or_a_reload_keeps_the_state(page, run):
    find(page, "[name=search]").send_keys("3 5")
    find(page, ".card[value='5']").click()
    find(page, "[data-name=light]").click()
    covers = [cover for cover in run[1].covers if (cover.concepts == 5).any()]
    most = max(covers, key=lambda cover: (cover.concepts == 5).mean())
    opacity_of_cells = """const canvas = document.querySelector(".photos canvas"), side = canvas?.width / arguments[1];
        const at = (row, column) => canvas.getContext("2d").getImageData(side * column, side * row, 1, 1).data[3];
        return canvas && arguments[0].map(([row, column]) => at(row + 0.5, column + 0.5));"""
    for _ in range(2):
        cells = [*np.ndindex(most.concepts.shape)], most.concepts.shape[1]
        opacity = wait_until(page, functools.partial(page.execute_script, opacity_of_cells, *cells))
        np.testing.assert_array_equal(np.equal(opacity, 0), most.concepts.ravel() == 5)
        assert find(page, ".count").text.startswith(f"{len(covers)} of 12 pictures")
        page.refresh()
    page.back()
    wait_until(page, lambda: sorted(cards(page)) == [3, 5])
    assert (find(page, "[name=search]").get_attribute("value"), find(page, ".detail h3").text) == ("3 5", "Concept 5")


def test_in_a_narrow_window_the_panel_fills_the_screen_until_back(page):
    with viewport(page, 390, 700):
        assert not find(page, ".detail").is_displayed()
        find(page, ".cards .card").click()
        assert find(page, ".detail").size["height"] == 700
        page.back()
        wait_until(page, lambda: not find(page, ".detail").is_displayed())
        assert page.execute_script("return document.documentElement.scrollWidth") <= 390


def test_a_card_shows_only_patches_on_which_its_concept_fires(browser, run, tmp_path):  # noqa: F811
    atlas, home = run[1], Workdir(tmp_path)
    # Concept v fires on its first v patches.
    distances = float(atlas.curve.threshold()) + 0.01 * (np.arange(12) - np.arange(COUNT)[:, None] + 0.5)
    portraits = [dataclasses.replace(own, scores=-row) for own, row in zip(atlas.portraits, distances, strict=True)]
    atlas = dataclasses.replace(atlas, portraits=portraits, covers=())
    with home.writing():
        home.stage("browser", "", lambda driver: section(atlas).write)
        publish(home)
    browser.get(f"{home.report.as_uri()}#concepts.order=id&concepts.concept=length")
    patches = "return [...document.querySelectorAll('.sheet')].map((sheet) => sheet.querySelectorAll('img').length)"
    wait_until(browser, lambda: browser.execute_script(patches) == [min(v, 6) for v in range(COUNT)])
    assert "No patch" in find(browser, ".sheet").text and find(browser, ".detail h3").text == "Concept 0"
    assert [axes.images[0].get_alpha() for axes in figures.plot_patches(atlas, [1], patches=2).axes[:2]] == [1, 0.4]


def test_back_returns_to_the_same_place_in_the_list_and_in_the_panel(page):
    def place():
        return page.execute_script("return [scrollY, document.querySelector('.detail').scrollTop]")

    with phone(page, height=400):
        tap(page, find(page, ".cards .card:last-child"))
        page.execute_script("document.querySelector('.detail').scrollTop = 1e4")
        before = place()
        assert min(before) > 100
        for away in (".detail .tiles button", "[data-name=light]"):
            tap(page, find(page, away))
            assert place() != before
            page.back()
            wait_until(page, lambda: place() == before)
