"""Headless Chromium, for the tests of pages: `from tests.browser import browser  # noqa: F401`."""

import contextlib
import functools
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = (
    "--headless=new",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    # Chromium still calls home now and then, so no name resolves but loopback's.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)


@contextlib.contextmanager
def chromium(width=1280, height=900):
    """Yields a Selenium driver, or skips the test if there is no Chromium."""
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("chromium and chromedriver are not both on the PATH (apt-get install chromium chromium-driver)")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*_FLAGS, f"--window-size={width},{height}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # The sandbox refuses to start as root.
    # Given the driver's path, Selenium does not try to download one.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@functools.cache
def _shared_chromium(config):
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(chromium())


@pytest.fixture(scope="module")
def browser(pytestconfig):
    """One Chromium serves the whole run. Each file of tests finds it blank, and at its first size."""
    session = _shared_chromium(pytestconfig)
    size = session.get_window_size()
    yield session
    session.get("about:blank")
    session.set_window_size(**size)
    console_errors(session)


@contextlib.contextmanager
def viewport(browser, width, height):
    """Shows the page at a size, which may be narrower than a window can be."""
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


@contextlib.contextmanager
def phone(browser, width=390, height=740):
    """A narrow touch screen, for `tap`."""
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    try:
        with viewport(browser, width, height):
            yield
    finally:
        browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})


def tap(browser, element):
    """Touches an element's middle with a finger, and waits for the click that follows."""
    aim = """arguments[0].scrollIntoView({ block: "nearest" });
        window.tapped = false;
        addEventListener("click", () => (window.tapped = true), { once: true, capture: true });
        const { x, y, width, height } = arguments[0].getBoundingClientRect();
        return { x: x + width / 2, y: y + height / 2 };"""
    for kind, points in (("touchStart", [browser.execute_script(aim, element)]), ("touchEnd", [])):
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    wait_until(browser, lambda: browser.execute_script("return tapped"))


def wait_until(browser, condition):
    """Polls `condition()` until it is true, and returns it. The limit only keeps a broken page from hanging."""
    return WebDriverWait(browser, timeout=12, poll_frequency=0.02).until(lambda _: condition())


def console_errors(browser):
    """What the page has logged as an error since the last call, including files that did not load."""
    return [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
