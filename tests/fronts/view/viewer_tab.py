"""A browser tab with the viewer in it, read as a user reads it."""

import re
from urllib.parse import urlencode


def numbers(text):
    """The decimal numbers in a text, but for those in quoted tokens."""
    plain = re.sub("“.*?”", "", text).replace("−", "-")
    return [float(n) for n in re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?|(?<= )0$", plain, re.M)]


class Tab:
    def __init__(self, browser, url, state, script=""):
        self.complaints = []
        self.page = browser.new_page(viewport={"width": 1366, "height": 900})
        self.page.add_init_script(script)
        own = (url.partition("?")[0], "data:", "blob:")
        self.page.on("pageerror", self.complaints.append)
        self.page.on("console", lambda line: self.complaints.append(line.text))
        self.page.on("request", lambda r: r.url.startswith(own) or self.complaints.append(r.url))
        self.page.goto(f"{url}#{urlencode(state)}")
        self.settle()

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]", state="attached")
        self.page.wait_for_selector("[aria-busy=true]", state="detached")

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def choose(self, menu, value):
        self.page.get_by_label(menu, exact=True).select_option(str(value))
        self.settle()

    def press(self, key):
        self.page.keyboard.press(key)
        self.settle()

    def type_text(self, text):
        before = self.page.url
        self.page.fill("#text", text)
        self.page.wait_for_url(lambda url: url != before)
        self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def tips(self, selector):
        found = self.page.locator(selector)
        return found.evaluate_all("all => all.map(element => element.dataset.tip)")

    def values(self, selector):
        """The exact value in each element's tooltip."""
        return [numbers(tip)[-1] for tip in self.tips(selector)]

    def hover(self, selector, across, down=0.5):
        """The tooltip at a place in an element, each way from 0 to 1."""
        element = self.page.locator(selector)
        box = element.bounding_box()
        element.hover(position={"x": across * box["width"], "y": down * box["height"]})
        return self.page.text_content(".tooltip")

    def cell(self, figure, shape, row, col):
        return self.hover(f"#{figure} .surface", (col + 0.5) / shape[1], (row + 0.5) / shape[0])

    def strip(self, figure, index):
        """A place along one of a figure's vectors, and the number there."""
        tip = self.hover(f"#{figure} image[data-tip] >> nth={index}", 0.4)
        return int(re.search(r"number (\d+) of", tip)[1]), numbers(tip)[-1]
