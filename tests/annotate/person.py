"""Someone at the question page."""

import time

from selenium.webdriver import ActionChains, Keys

from tests.browser import wait_until

_HURRY = "const wait = setTimeout; window.setTimeout = (then, ms, ...rest) => wait(then, ms / 20, ...rest);"
# Each in one step, since the page may be redrawn between finding an element and using it.
_CLICK = "const found = document.querySelector(arguments[0]); found?.click(); return Boolean(found);"
_CORNERS = """return [...document.querySelectorAll(arguments[0])]
    .map((found) => found.getBoundingClientRect()).map(({ left, top, right, bottom }) => [left, top, right, bottom]);"""
_IS_ON_TOP = """const found = document.querySelector(arguments[0]);
    const { x, y, width, height } = found.getBoundingClientRect();
    return found.contains(document.elementFromPoint(x + width / 2, y + height / 2));"""


class Person:
    def __init__(self, browser, address=None):
        self.browser = browser
        if address:
            browser.get(address)
        browser.execute_script(_HURRY)
        wait_until(browser, lambda: self.all("#tally:not(:empty)"))
        self.wait()

    def wait(self):
        wait_until(self.browser, lambda: self.all("body[aria-busy=false]"))

    def wait_for(self, selector, words):
        wait_until(self.browser, lambda: words in self.text(selector))
        self.wait()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def corners(self, selector):
        return self.browser.execute_script(_CORNERS, selector)

    def sees(self, selector):
        """Whether an element's middle is on the screen, with nothing over it."""
        return self.browser.execute_script(_IS_ON_TOP, selector)

    def press(self, *keys, holding=None):
        for key in keys:
            actions = ActionChains(self.browser, duration=0)
            if holding:
                actions.key_down(holding).send_keys(key).key_up(holding).perform()
            else:
                actions.send_keys(key).perform()
            self.wait()

    def hold_enter(self):
        for repeat in (False, True, True, True):
            self.send("dispatchKeyEvent", type="keyDown", key="Enter", text="\r", autoRepeat=repeat)
            self.wait()
        self.send("dispatchKeyEvent", type="keyUp", key="Enter")

    def focus(self, selector):
        self.browser.execute_script("document.querySelector(arguments[0]).focus()", selector)

    def click(self, selector):
        wait_until(self.browser, lambda: self.browser.execute_script(_CLICK, selector))
        self.wait()

    def point(self, x, y):
        """The place on the screen of a point that is given as shares of the photo's width and height."""
        ((left, top, right, bottom),) = self.corners("#canvas .photo")
        return {"x": left + x * (right - left), "y": top + y * (bottom - top)}

    def drag(self, start, end, *, shift=False, button="left"):
        """From one point to another, each given as shares of the photo."""
        first, last = self.point(*start), self.point(*end)
        for kind, place in (("mousePressed", first), ("mouseMoved", last), ("mouseReleased", last)):
            self.send("dispatchMouseEvent", type=kind, button=button, clickCount=1, modifiers=8 * shift, **place)

    def tap(self, *places):
        for place in places:
            self.drag(place, place)

    def touch(self, *places):
        """One finger, from the first place through the others."""
        for index, place in enumerate(places):
            self.send(
                "dispatchTouchEvent", type="touchMove" if index else "touchStart", touchPoints=[self.point(*place)]
            )
            self.browser.execute_async_script("requestAnimationFrame(arguments[0])")  # Or moves would be joined.
        time.sleep(0.1)  # A finger that is lifted on the move flings, and the next tap only stops that.
        self.send("dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def draw_and_save(self, start, end):
        self.drag(start, end)
        self.press(Keys.ENTER)

    def send(self, command, **event):
        self.browser.execute_cdp_cmd(f"Input.{command}", event)
