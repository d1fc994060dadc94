"""Someone at the question page."""

from selenium.webdriver import ActionChains, Keys

from tests.browser import wait_until


class Person:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address)
        wait_until(browser, lambda: self.text("#tally"))
        self.wait()

    def wait(self):
        wait_until(self.browser, lambda: self.find("body").get_attribute("aria-busy") == "false")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def press(self, *keys):
        for key in keys:
            ActionChains(self.browser).send_keys(key).perform()
            self.wait()

    def click(self, selector):
        wait_until(self.browser, lambda: self.browser.execute_script(_CLICK, selector))
        self.wait()

    def drag(self, start, end, *, shift=False):
        """From one point to another, each given as shares of the photo's width and height."""
        photo, actions = self.find("#canvas .photo"), ActionChains(self.browser, duration=0)
        width, height = photo.size["width"], photo.size["height"]
        first, last = ((round((x - 0.5) * width), round((y - 0.5) * height)) for x, y in (start, end))
        if shift:
            actions.key_down(Keys.SHIFT)
        actions.move_to_element_with_offset(photo, *first).click_and_hold()
        actions.move_to_element_with_offset(photo, *last).release().key_up(Keys.SHIFT).perform()


# In one step, since the gallery may be redrawn between finding an element and clicking it.
_CLICK = "const found = document.querySelector(arguments[0]); found?.click(); return Boolean(found);"
